// One step of a matrix memory, from left to right: the old matrix fades, loses what the key held,
// gains an outer product, and is read by the query. number_boxes.js explains the tags.

const MEMORY = { width: 1020, label: 70, sign: 26, top: 66, keep: "#e69f00", write: "#009e73" };

function drawMemory(memory, position, _scene, _available, _column, element) {
  const { symbols, sums, held } = memory;
  const { t } = position;
  const [rows, columns] = [memory.rows.units, memory.columns.units];
  const hasOwnDecays = memory.decay.shape[1] > 1 || memory.gate.shape[1] > 1;
  const boxes =
    (hasOwnDecays ? 4 : 3) * columns.length +
    (held ? columns.length + 2 : 0) +
    (hasOwnDecays ? 3 : 4);
  const across = Math.min(
    54,
    (MEMORY.width - MEMORY.label - MEMORY.sign * (held ? 5 : 4) - (held ? 44 : 24)) / boxes,
  );
  const down = clamp(200 / rows.length, 12, 30);
  const [top, height] = [MEMORY.top + down, down * rows.length];
  const entry = (i, j) => i * columns.length + j;
  // A wide Mamba's channels differ so much in size that on one scale nearly all would be blank.
  const scalesRows = hasOwnDecays && across < 24;
  const sizesIn = (i) =>
    [t, t + 1].flatMap((step) =>
      columns.map((j) => Math.abs(valueAt(memory.memory, step, entry(i, j)))),
    );
  const limits = rows.map(
    (_, i) =>
      (scalesRows && Math.max(0, ...sizesIn(i).filter(Number.isFinite))) ||
      largestOf(memory.memory),
  );
  const picture = new NumberPicture(
    MEMORY.width,
    "The memory fades, is written by an outer product, and is read by a query",
  );
  picture.add(
    `<rect class="nv-band" y="${top + down * rows.indexOf(position.unit)}" width="${MEMORY.width}" height="${down}"/>`,
  );
  let x = MEMORY.label;

  const box = (left, y, about) =>
    picture.number({ x: left, y, width: across, height: down, ...about });
  const centred = (left, y, text, look) =>
    picture.add(svgText(left, y, text, `text-anchor="middle" class="${look}"`));
  // It stands over all that was drawn since `from`.
  const heading = (from, title, below) => {
    centred((from + x) / 2, 14, title, "nv-title");
    centred((from + x) / 2, 29, below, "nv-soft");
  };
  const sign = (text) => {
    centred(x + MEMORY.sign / 2, top + height / 2 + 7, text, "nv-sign");
    x += MEMORY.sign;
  };
  const column = (title, about) => {
    centred(x + across / 2, top - 6, title, "nv-title");
    rows.forEach((row, i) => box(x, top + i * down, about(i, row)));
    x += across + 4;
  };
  const matrix = (about) => {
    rows.forEach((row, i) =>
      columns.forEach((j) => box(x + j * across, top + i * down, about(i, j, row))),
    );
    x += across * columns.length;
  };
  const columnNames = (y) => {
    if (across < 24) return;
    memory.columns.names.forEach((name, j) =>
      centred(x + (j + 0.5) * across, y, shortened(name, 7), "nv-soft nv-tiny"),
    );
  };
  // A key or a query lies along the top of the matrix that it acts on.
  const along = (name, letter) => {
    for (const j of columns)
      box(x + j * across, MEMORY.top - 8, {
        value: valueAt(memory[name], t, j),
        limit: largestOf(memory[name]),
        why: `${sums[name]}:${j}`,
        is: `${name}${j}`,
        uses: "x",
        title: `${letter}[${j}]`,
      });
    columnNames(MEMORY.top - 12);
    picture.add(
      svgText(
        x + across * columns.length + 4,
        MEMORY.top - 4 + down / 2,
        letter,
        'class="nv-title"',
      ),
    );
  };
  const gateOf = (i) => valueAt(memory.gate, t, i);
  const gates = () =>
    column(symbols.gate, (i, row) => ({
      value: gateOf(i),
      limit: Math.max(1, largestOf(memory.gate)),
      why: `${sums.gate}:${hasOwnDecays ? row : 0}`,
      is: `g${i}`,
      uses: "x",
      title: symbols.gate,
      colour: MEMORY.write,
    }));

  rows.forEach((row, i) => {
    const name = memory.rows.names[i];
    const label = name ? `“${shortened(name, 9)}”` : `${symbols.row} ${row}`;
    const look = `text-anchor="end" class="nv-tiny" data-go="unit=${row}"`;
    picture.add(svgText(MEMORY.label - 6, top + (i + 0.5) * down + 4, label, look));
  });
  let start = x;
  if (hasOwnDecays)
    matrix((i, j) => ({
      value: valueAt(memory.decay, t, entry(i, j)),
      limit: 1,
      why: `decay:${entry(i, j)}`,
      is: `d${entry(i, j)}`,
      uses: `g${i}`,
      title: symbols.decay,
      colour: MEMORY.keep,
    }));
  else {
    box(x, top + (height - down) / 2, {
      value: valueAt(memory.decay, t, 0),
      limit: 1,
      why: memory.decay_has_sum && "decay:0",
      is: "d",
      uses: "x",
      title: symbols.decay,
      colour: MEMORY.keep,
    });
    x += across;
  }
  heading(start, "decay", symbols.decay);
  sign("×");
  start = x;
  columnNames(top - 6);
  matrix((i, j, row) => ({
    value: valueAt(memory.memory, t, entry(i, j)),
    limit: limits[i],
    why: t > 0 && `memory:${t - 1}:${entry(i, j)}`,
    is: `o${entry(i, j)}`,
    title: `old ${symbols.memory}[${row}, ${j}]`,
  }));
  heading(
    start,
    "old memory",
    columns.length < memory.columns.count
      ? `${columns.length} of ${memory.columns.count} columns`
      : symbols.memory,
  );

  const outerProduct = (title, values, letter, tag, about) => {
    start = x;
    gates();
    const margin = letter.length > 1 ? Math.max(0, 15 - across / 2) : 0; // A word is wider than a narrow column.
    x += margin;
    column(letter, (i, row) => ({
      value: valueAt(values, t, i),
      limit: largestOf(values),
      is: `${tag}v${i}`,
      title: `${letter}[${row}]`,
      ...about(i, row),
    }));
    x += margin;
    along("key", symbols.key);
    matrix((i, j) => ({
      value: gateOf(i) * valueAt(values, t, i) * valueAt(memory.key, t, j),
      limit: limits[i],
      why: `memory:${entry(i, j)}`,
      is: `${tag}${entry(i, j)}`,
      uses: `g${i} ${tag}v${i} key${j}`,
      title,
    }));
    heading(start, title, `${symbols.gate} × ${letter} × ${symbols.key}`);
  };
  if (held) {
    sign("−");
    outerProduct("erased", held, "held", "e", (i) => ({
      why: `held:${rows[i]}`,
      uses: columns.map((j) => `o${entry(i, j)} key${j}`).join(" "),
    }));
  }
  sign("+");
  outerProduct("written", memory.value, symbols.value, "w", (_, row) => ({
    why: `${sums.value}:${row}`,
    uses: "x",
  }));
  sign("=");
  start = x;
  along("query", symbols.query);
  matrix((i, j, row) => {
    const at = entry(i, j);
    return {
      value: valueAt(memory.memory, t + 1, at),
      limit: limits[i],
      why: `memory:${at}`,
      is: `n${i}`,
      uses: `d d${at} o${at} e${at} w${at}`,
      title: `${symbols.memory}[${row}, ${j}]`,
    };
  });
  heading(start, "new memory", `read by ${symbols.query}`);
  picture.add(flowArrow(x + 8, top + height / 2 - 10));
  x += MEMORY.sign;
  const queries = columns.map((j) => `query${j}`).join(" ");
  column("read", (i, row) => ({
    value: valueAt(memory.rows.values, t, i),
    limit: largestOf(memory.rows.values),
    why: `read:${row}`,
    is: "r",
    uses: `n${i} ${queries}`,
    title: `read[${row}]`,
  }));

  if (scalesRows) {
    const remark = "Each row of the memory has its own colour scale at each step.";
    picture.add(svgText(MEMORY.label, top - 8, remark, 'class="nv-soft nv-tiny"'));
  }
  const y = top + height + 38;
  const strip = (vector, left) => ({ x: left, width: Math.min(54 * vector.units.length, 400) });
  const [token, output] = [strip(memory.token, MEMORY.label), strip(memory.output, 0)];
  output.x = Math.max(x - 4 - output.width, token.x + token.width + 30);
  picture.add(
    vectorHead("this step's input", memory.token, token, y),
    vectorHead("its output, made from the reads", memory.output, output, y),
  );
  picture.vector(memory.token, t, token, y, (unit) => ({ is: "x", title: `input[${unit}]` }));
  picture.vector(memory.output, t, output, y, (unit) => ({
    why: `output:${unit}`,
    is: "y",
    uses: "r",
    title: `output[${unit}]`,
  }));
  return picture.showIn(element, y + BOX_HEIGHT + 3, position);
}
