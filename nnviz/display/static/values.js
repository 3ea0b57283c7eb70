// Reading a scene's arrays, and writing numbers and markup.

const TYPED = { f4: Float32Array, f8: Float64Array, i4: Int32Array, u1: Uint8Array };

function decodeArray({ dtype, bdata, shape }) {
  const text = atob(bdata);
  const bytes = new Uint8Array(text.length);
  for (let i = 0; i < text.length; i++) bytes[i] = text.charCodeAt(i);
  return { data: new TYPED[dtype](bytes.buffer), shape: shape.split(",").map(Number) };
}

function decodeScene({ pool, ...scene }) {
  const arrays = pool.map(decodeArray);
  const revive = (value) => {
    if (value === null || typeof value !== "object") return value;
    if (Array.isArray(value)) return value.map(revive);
    if ("pooled" in value) return arrays[value.pooled];
    return Object.fromEntries(Object.entries(value).map(([key, each]) => [key, revive(each)]));
  };
  return revive(scene);
}

// An axis of length 1 holds for every step, or for every unit.
function valueAt({ data, shape: [steps, width] }, step, column) {
  return data[(steps > 1 ? step : 0) * width + (width > 1 ? column : 0)];
}

function largestOf(array) {
  array.largest ??= array.data.reduce(
    (most, v) => (Number.isFinite(v) ? Math.max(most, Math.abs(v)) : most),
    0,
  );
  return array.largest || 1;
}

const withMinus = (text) => text.replaceAll("-", "−");

// Raises what follows each ^ in text that is already escaped. In an SVG, `tag` is "tspan".
function withPowers(text, tag = "sup") {
  const look = tag === "sup" ? "" : ' baseline-shift="super" font-size="0.75em"';
  return text.replace(
    /\^(?:\(([^)]*)\)|([-+.\de]+))/g,
    (_, inner, bare) => `<${tag}${look}>${withMinus(inner ?? bare)}</${tag}>`,
  );
}

function fixed(value, digits = 3) {
  if (!Number.isFinite(value)) return isNaN(value) ? "NaN" : value > 0 ? "inf" : "−inf";
  if (Math.abs(value) >= 1e7) return withMinus(value.toExponential(digits));
  return withMinus(value.toFixed(digits).replace(/^-(0\.0*)$/, "$1"));
}

const FORMATS = {
  "": fixed,
  d: String,
  "-": (v) => (isNaN(v) ? "–" : fixed(v)), // Here NaN stands for a value that does not exist.
  e: (v) =>
    v === 0
      ? "0"
      : Number.isFinite(v) && (Math.abs(v) < 0.01 || Math.abs(v) >= 1e3)
        ? withMinus(v.toExponential(2))
        : fixed(v),
  "+": (v) => (fixed(v).startsWith("−") ? ` − ${fixed(-v)}` : ` + ${fixed(v)}`),
  "(": (v) => (fixed(v).startsWith("−") ? `(${fixed(v)})` : fixed(v)),
  "%": (v) => `${fixed(100 * v, (v > 0.99 && v < 0.9995) || (v < 0.01 && v >= 0.0005) ? 1 : 0)}%`,
};

const clamp = (value, low, high) => Math.max(low, Math.min(high, value));
const escapeText = (text) => String(text).replace(/[&<>"]/g, (c) => `&#${c.charCodeAt(0)};`);
const signClass = (value) => (isNaN(value) ? "nv-nan" : value < 0 ? "nv-negative" : "nv-positive");

function svgText(x, y, text, attributes = 'text-anchor="middle"') {
  return `<text x="${x}" y="${y}" ${attributes}>${escapeText(text)}</text>`;
}

function svgPicture(width, height, label, body) {
  return `<svg viewBox="0 0 ${width} ${height}" role="img" aria-label="${label}">${body}</svg>`;
}

// Where a pointer is, in the coordinates of an SVG or of a group in one.
function pointIn(svg, { clientX, clientY }) {
  return new DOMPoint(clientX, clientY).matrixTransform(svg.getScreenCTM().inverse());
}

// Where a view of `room` places starts so that it holds [first, last]. It moves only when it must,
// so that what is followed is seen to slide.
function scrolled(start, first, last, room, total) {
  if (start === undefined) start = Math.round((first + last + 1 - room) / 2);
  if (last >= start + room) start = last + 1 - room;
  return clamp(Math.min(start, first), 0, Math.max(0, total - room));
}
