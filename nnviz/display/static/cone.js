// A stack of window layers: all that one position reads below it, and all it reaches above.

// The positions one row down that a position reads; padding is -1 and left out.
function sourcesOf({ sources: { data, shape } }, position) {
  return data
    .subarray(position * shape[1], (position + 1) * shape[1])
    .filter((source) => source >= 0);
}

function coneOf(rows, chosenRow, position) {
  const lit = rows.map((_, row) => new Set(row === chosenRow ? [position] : []));
  const edges = rows.map(() => []);
  for (let row = chosenRow; row > 0; row--) {
    for (const above of lit[row]) {
      for (const source of sourcesOf(rows[row], above)) {
        lit[row - 1].add(source);
        edges[row].push([source, above]);
      }
    }
  }
  for (let row = chosenRow + 1; row < rows.length; row++) {
    for (let above = 0; above < rows[row].length; above++) {
      for (const source of sourcesOf(rows[row], above).filter((each) => lit[row - 1].has(each))) {
        lit[row].add(above);
        edges[row].push([source, above]);
      }
    }
  }
  return { lit, edges };
}

function coneSentence(rows, lit, chosenRow, t) {
  const extent = (set) => `${Math.min(...set)} to ${Math.max(...set)}`;
  const [inputs, outputs] = [lit[0], lit.at(-1)];
  const reaches = outputs.size
    ? `reaches ${outputs.size} of ${rows.at(-1).length} outputs (${extent(outputs)})`
    : "reaches no output";
  if (chosenRow === 0) return `Input ${t} ${reaches}.`;
  const holes = inputs.size ? Math.max(...inputs) - Math.min(...inputs) + 1 - inputs.size : 0;
  const ahead = rows[chosenRow].future
    ? [...inputs].filter((input) => input >= (t + 1) * rows[chosenRow].jump).length
    : null;
  return [
    `Position ${t} of layer ${chosenRow - 1} reads ${inputs.size} input${inputs.size === 1 ? "" : "s"}`,
    inputs.size ? ` (${extent(inputs)}${holes ? `, with ${holes} holes` : ""})` : "",
    chosenRow < rows.length - 1 ? ` and ${reaches}.` : ".",
    ahead === null
      ? ""
      : ahead
        ? ` ${ahead} of them ${ahead === 1 ? "lies" : "lie"} in its future.`
        : " None lies in its future.",
  ].join("");
}

function drawCone(cone, { t, layer }, _scene, available, _column, element) {
  const { rows } = cone;
  const width = Math.max(available, 320);
  const left = width > 600 ? 210 : 56;
  const low = Math.min(...rows.map((row) => row.origin));
  const high = Math.max(...rows.map((row) => row.origin + (row.length - 1) * row.jump));
  const pitch = (width - left - 16) / (high - low + 1);
  const gap = clamp(cone.height / rows.length, 24, 64);
  const x = (row, i) =>
    (left + (rows[row].origin + i * rows[row].jump - low + 0.5) * pitch).toFixed(1);
  const y = (row) => 14 + (rows.length - 1 - row) * gap;
  const chosenRow = layer + 1;
  const { lit, edges } = coneOf(rows, chosenRow, t);
  const dots = (row, places) => places.map((i) => `M${x(row, i)} ${y(row)}h0`).join("");
  let [lines, nodes] = ["", ""];

  rows.forEach((each, row) => {
    const side = row > chosenRow ? "nv-above" : "nv-below";
    const size = clamp(0.7 * pitch * each.jump, 1.5, 10);
    const all = Array.from({ length: each.length }, (_, i) => i);
    const stride = Math.ceil(edges[row].length / 3000);
    const drawn = edges[row].filter((_, index) => index % stride === 0);
    lines += `<path class="nv-edges ${side}" d="${drawn.map(([a, b]) => `M${x(row - 1, a)} ${y(row - 1)}L${x(row, b)} ${y(row)}`).join("")}"/>`;
    nodes += `<path class="nv-dots" stroke-width="${size}" d="${dots(row, all)}"/>
      <path class="nv-dots ${side}" stroke-width="${size + 1.5}" d="${dots(row, [...lit[row]])}"/>
      ${svgText(0, y(row) + 4, left > 100 ? each.title : each.title.split(" ")[0], row === chosenRow ? 'font-weight="700"' : "")}`;
    if (each.future && row === rows.length - 1) {
      const marks = all
        .filter((i) => each.future.data[i])
        .map((i) => `M${x(row, i) - 2} ${y(row) - 13}l5 3l-5 3z`);
      nodes += `<path class="nv-future" d="${marks.join("")}"/>`;
    }
  });
  nodes += `<circle class="nv-chosen" cx="${x(chosenRow, t)}" cy="${y(chosenRow)}" r="8"/>`;
  if (rows[chosenRow].future)
    lines += `<path class="nv-guide" d="M${x(chosenRow, t)} ${y(chosenRow)}V${y(0) + 10}"/>`;
  const tick = 2 ** Math.ceil(Math.log2(Math.max(1, 44 / pitch)));
  for (let i = 0; i < rows[0].length; i += tick)
    nodes += svgText(x(0, i), y(0) + 22, i, 'text-anchor="middle" class="nv-soft"');

  element.dataset.reads = [...lit[0]].sort((a, b) => a - b);
  element.dataset.reaches = [...lit.at(-1)].sort((a, b) => a - b);
  cone.pick = (point) => {
    const row = clamp(rows.length - 1 - Math.round((point.y - 14) / gap), 0, rows.length - 1);
    const place = ((point.x - left) / pitch - 0.5 + low - rows[row].origin) / rows[row].jump;
    return { layer: row - 1, t: clamp(Math.round(place), 0, rows[row].length - 1) };
  };
  const sentence = `${cone.title ? `<b>${escapeText(cone.title)}.</b> ` : ""}${coneSentence(rows, lit, chosenRow, t)}`;
  return `${svgPicture(width, y(0) + 28, "The cone of influence", lines + nodes)}<p class="nv-sentence">${sentence}</p>`;
}
