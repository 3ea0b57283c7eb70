// One query's way through one head: a row for each key, from its token to what it adds to the read.

const FLOW = {
  width: 790,
  row: 23,
  mostRows: 9,
  label: 82,
  gap: 13,
  head: 44,
  weightColour: "#009e73",
};

// Each column's place. The vectors share what the single numbers leave.
function flowColumns(flow) {
  const singles = { products: flow.products && 52, mask: flow.mask && 42, scores: 52, weights: 84 };
  const vectors = { tokens: flow.tokens && 0.62, keys: flow.keys && 1, values: 1, weighted: 1 };
  const order = [
    "tokens",
    "keys",
    "products",
    "mask",
    "scores",
    "weights",
    "values",
    "weighted",
  ].filter((name) => singles[name] || vectors[name]);
  const total = (sizes) => Object.values(sizes).reduce((sum, size) => sum + (size || 0), 0);
  const share =
    (FLOW.width - FLOW.label - FLOW.gap * order.length - total(singles)) / total(vectors);
  let x = FLOW.label;
  return Object.fromEntries(
    order.map((name) => {
      const width =
        singles[name] ||
        Math.min(share * vectors[name], 56 * (flow[name] ?? flow.values).units.length);
      x += width + FLOW.gap;
      return [name, { x: x - width - FLOW.gap, width }];
    }),
  );
}

// All the keys if they fit, and otherwise the heaviest, in their order, with one whose sum is open.
function shownKeys(flow, { t, why }) {
  const all = flow.key_names.map((_, key) => key);
  if (all.length <= FLOW.mostRows) return all;
  const opened = /^(scores|weights|keys|values):(\d+)/.exec(why)?.[2];
  const weight = (key) => (key === +opened ? Infinity : valueAt(flow.weights, t, key) || 0);
  return all
    .toSorted((a, b) => weight(b) - weight(a) || a - b)
    .slice(0, FLOW.mostRows - 1)
    .sort((a, b) => a - b);
}

function tokenLabel(picture, name, y, more) {
  const place = { x: 0, y, width: FLOW.label - 8, align: "right" };
  picture.box({ ...place, text: shortened(name, 11), title: name, fontSize: 13, ...more });
}

function queryRow(picture, flow, at, t, y) {
  const remark = (x, text) => picture.add(svgText(x, y + 14, text, 'class="nv-soft"'));
  tokenLabel(picture, flow.query_names[t], y, { is: "query", isBold: true, fontSize: 13.5 });
  if (flow.query_tokens) {
    picture.add(
      vectorHead("its token x", flow.query_tokens, at.tokens, y),
      flowArrow(at.keys.x - FLOW.gap + 2, y),
    );
    picture.vector(flow.query_tokens, t, at.tokens, y, (unit) => ({
      is: "x",
      title: flow.query_tokens.names[unit] || `x[${unit}]`,
    }));
  }
  if (!flow.queries) return remark(FLOW.label, "The model gives this query a score for each key.");
  picture.add(vectorHead("its query q", flow.queries, at.keys, y));
  picture.vector(flow.queries, t, at.keys, y, (unit) => ({
    why: flow.tokens && `queries:${unit}`,
    is: "q",
    uses: "x",
    title: `q[${unit}]`,
  }));
  remark(
    at.keys.x + at.keys.width + FLOW.gap,
    "is compared with each key below, and reads the values of those that match.",
  );
}

function keyRow(picture, flow, at, t, key, y) {
  const weight = valueAt(flow.weights, t, key);
  const isFaint = valueAt(flow.scores, t, key) === -Infinity;
  const single = (name, more) =>
    picture.number({
      ...at[name],
      y,
      value: valueAt(flow[name], t, key),
      limit: largestOf(flow[name]),
      why: flow.keys && `scores:${key}`,
      isFaint,
      ...more,
    });
  const projected = (name, letter) =>
    picture.vector(flow[name], key, at[name], y, (unit) => ({
      why: flow.tokens && `${name}:${key}:${unit}`,
      is: `${letter}${key} ${letter}${key}.${unit}`,
      uses: `x${key}`,
      title: `${letter}[${unit}]`,
      isFaint,
    }));
  const arrowAfter = ({ x, width }) => picture.add(flowArrow(x + width + 2, y));
  const signBefore = ({ x }, sign) => picture.add(svgText(x - FLOW.gap / 2, y + 14, sign));

  tokenLabel(picture, flow.key_names[key], y, { is: `x${key} w${key}` });
  if (flow.tokens) {
    picture.vector(flow.tokens, key, at.tokens, y, (unit) => ({
      is: `x${key}`,
      title: flow.tokens.names[unit] || `x[${unit}]`,
      isFaint,
    }));
    arrowAfter(at.tokens);
  }
  if (flow.keys) {
    projected("keys", "k");
    arrowAfter(at.keys);
  }
  if (flow.products)
    single("products", { is: `p${key}`, uses: `q k${key}`, title: flow.product_title });
  if (flow.mask) single("mask", { is: `m${key}`, title: "mask" });
  single("scores", { is: `s s${key}`, uses: `q k${key} p${key} m${key}`, title: "score" });
  arrowAfter(at.scores);
  picture.box({
    ...at.weights,
    y,
    text: fixed(weight),
    isBold: true,
    colour: FLOW.weightColour,
    shade: 0.55,
    filled: clamp(weight || 0, 0, 1),
    why: `weights:${key}`,
    is: `w${key}`,
    uses: "s",
    isFaint,
  });
  signBefore(at.values, "×");
  projected("values", "v");
  signBefore(at.weighted, "=");
  const weighted = (unit) => ({
    why: `read:${unit}`,
    is: `wv${unit}`,
    uses: `w${key} v${key}.${unit}`,
    title: `weight × v[${unit}]`,
    isFaint,
  });
  picture.vector(flow.values, key, at.weighted, y, weighted, weight);
}

function lighterKeysRow(picture, flow, at, t, shown, y) {
  const others = [...flow.key_names.keys()].filter((key) => !shown.includes(key));
  const rest = others.reduce((sum, key) => sum + valueAt(flow.weights, t, key), 0);
  const words = `${others.length} lighter keys together`;
  picture.add(svgText(at.weights.x - FLOW.gap, y + 14, words, 'text-anchor="end" class="nv-soft"'));
  picture.box({ ...at.weights, y, text: fixed(rest), fontSize: 13 });
}

function readRow(picture, flow, at, { t, layer }, y) {
  const { x, width } = at.weighted;
  picture.add(
    `<path class="nv-axis" d="M${x - 6} ${y - 3.5}h${width + 10}"/>`,
    svgText(
      x - 8,
      y + 14,
      `their sum is what head ${layer} reads`,
      'text-anchor="end" class="nv-title"',
    ),
  );
  picture.vector(flow.read, t, at.weighted, y, (unit) => ({
    why: `read:${unit}`,
    is: `r${unit}`,
    uses: `wv${unit}`,
    title: `read[${unit}]`,
  }));
}

function keyHeads(flow, at, y) {
  const single = (name, title, below = "") =>
    at[name]
      ? svgText(
          at[name].x + at[name].width / 2,
          y - 17,
          title,
          'text-anchor="middle" class="nv-title"',
        ) +
        svgText(
          at[name].x + at[name].width / 2,
          y - 4,
          below,
          'text-anchor="middle" class="nv-soft nv-tiny"',
        )
      : "";
  return [
    flow.tokens ? vectorHead("each token", flow.tokens, at.tokens, y) : "",
    flow.keys ? vectorHead("its key k", flow.keys, at.keys, y) : "",
    single("products", "match", flow.product_title),
    single("mask", "mask", "is added"),
    single("scores", "score", flow.products ? "their sum" : flow.product_title),
    single("weights", "weight", "softmax"),
    vectorHead("its value v", flow.values, at.values, y),
    vectorHead("weight × v", flow.values, at.weighted, y),
  ].join("");
}

// The heads' reads side by side, and the projection that mixes them.
function joinedRow(picture, flow, at, { t, layer }, y) {
  const right = at.weighted.x + at.weighted.width;
  const half = (right - 120) / 2;
  const pitch = half / flow.heads.length;
  flow.heads.forEach((read, head) => {
    const [place, go] = [{ x: 4 + head * pitch, width: pitch - 4 }, `layer=${head}`];
    const look = `text-anchor="middle" class="${head === layer ? "nv-title" : "nv-soft"}" data-go="${go}"`;
    picture.add(
      svgText(place.x + place.width / 2, y - 5, pitch > 48 ? `head ${head}` : head, look),
    );
    picture.vector(read, t, place, y, (unit) => ({
      title: `head ${head}'s read[${unit}]`,
      ...(head === layer
        ? { why: `read:${unit}`, is: `j j${unit}`, uses: `r${unit}` }
        : { go, is: "j" }),
    }));
  });
  const place = { x: half + 120, width: half };
  picture.add(
    svgText(half + 52, y + 14, "joined, out_proj", 'text-anchor="middle" class="nv-soft"'),
    flowArrow(place.x - FLOW.gap, y),
    vectorHead("output", flow.output, place, y),
  );
  const about = (unit) => ({ why: `output:${unit}`, is: "y", uses: "j", title: `output[${unit}]` });
  picture.vector(flow.output, t, place, y, about);
}

function drawAttention(flow, position, _scene, _available, _column, element) {
  const [{ t }, at, keys] = [position, flowColumns(flow), shownKeys(flow, position)];
  const picture = new NumberPicture(
    FLOW.width,
    "One query, from its token through the keys and the values to the output",
  );
  let y = flow.queries ? 30 : 2;
  picture.add(`<rect class="nv-band" width="${FLOW.width}" height="${y + FLOW.row + 2}" rx="6"/>`);
  queryRow(picture, flow, at, t, y);
  y += FLOW.row + FLOW.head - 6;
  picture.add(keyHeads(flow, at, y));
  for (const key of keys) {
    keyRow(picture, flow, at, t, key, y);
    y += FLOW.row;
  }
  if (keys.length < flow.key_names.length) {
    lighterKeysRow(picture, flow, at, t, keys, y);
    y += FLOW.row;
  }
  y += 4;
  readRow(picture, flow, at, position, y);
  if (flow.output) {
    y += FLOW.row + 30;
    joinedRow(picture, flow, at, position, y);
  }
  return picture.showIn(element, y + FLOW.row, position);
}
