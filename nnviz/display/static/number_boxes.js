// Numbers as coloured boxes, for the pictures that show many of them.
//
// A number carries two lists of tags. It "is" the first, and it "uses" the second. Pointing at it,
// or opening its sum, lights what it is made from and what is made from it; see pointing.js.

const BOX_HEIGHT = 20;

// As many decimals as fit in a box of this width.
function brief(value, width) {
  if (!Number.isFinite(value)) return isNaN(value) ? "NaN" : value > 0 ? "∞" : "−∞";
  const size = Math.abs(value);
  if (size >= 1e4) return withMinus(value.toExponential(0).replace("+", ""));
  const digits = (width < 34 ? 1 : 2) - (size >= 10) - (size >= 100);
  return Number.isInteger(value) ? withMinus(String(value)) : fixed(value, Math.max(0, digits));
}

function shortened(text, most) {
  const letters = [...text];
  return letters.length > most ? `${letters.slice(0, most - 1).join("")}…` : text;
}

// One step's picture. What changes with the step goes into `boxes`, and the rest into `markup`,
// which is SVG. number_canvas.js shows it.
class NumberPicture {
  markup = "";
  boxes = [];

  constructor(width, description) {
    Object.assign(this, { width, description });
  }

  add(...markup) {
    this.markup += markup.join("");
  }

  // A box has a place, a `text` and its tags. With a `shade`, from 0 to 1, it is framed and coloured.
  // It may also have a `title` for its tooltip, and a `why` and a `go` as in bindings.js.
  box(box) {
    box.height ??= BOX_HEIGHT;
    this.boxes.push(box);
  }

  // The box of a `value`, whose colour is fullest at the size `limit`.
  number(box) {
    this.box(box);
    const { value, limit, width, height } = box;
    const hasRoom = width >= 24 || (width >= 8 && limit === 1 && value === 1);
    box.text = hasRoom && height >= 14 ? brief(value, width) : "";
    box.shade = Number.isFinite(value) ? Math.min(1, Math.abs(value) / limit) / 2 : 0;
    box.isSoft = !value;
  }

  // One step of an array as a row of boxes. `about(unit)` gives each box's sum and tags.
  vector({ units, values }, step, { x, width }, y, about, times = 1) {
    const [pitch, limit] = [width / units.length, largestOf(values)];
    units.forEach((unit, column) => {
      const value = times * valueAt(values, step, column);
      this.number({ x: x + column * pitch, y, width: pitch, value, limit, ...about(unit) });
    });
  }

  boxAt({ x, y }) {
    return this.boxes.find(
      (box) => box.x <= x && x < box.x + box.width && box.y <= y && y < box.y + box.height,
    );
  }

  showIn(element, height, { why }) {
    this.height = height;
    element.numbers ??= new NumberCanvas(element);
    element.numbers.show(this, why);
    return null;
  }
}

function vectorHead(title, vector, { x, width }, y) {
  const pitch = width / vector.units.length;
  const isNamed = pitch >= 24 && vector.names.some(Boolean);
  const most = Math.floor(pitch / 5.4);
  const fitted = (text) =>
    shortened(text.length > most ? text.replace(/^channel (?=\d+$)/, "ch ") : text, most);
  const name = (text, column) =>
    svgText(
      x + (column + 0.5) * pitch,
      y - 4,
      fitted(text),
      'text-anchor="middle" class="nv-soft nv-tiny"',
    );
  const part =
    vector.units.length < vector.count ? `${vector.units.length} of ${vector.count} units` : "";
  if (!isNamed && !part)
    return svgText(x + width / 2, y - 5, title, 'text-anchor="middle" class="nv-title"');
  const below = isNamed
    ? vector.names.map(name).join("")
    : svgText(x + width / 2, y - 4, part, 'text-anchor="middle" class="nv-soft nv-tiny"');
  return (
    svgText(
      x + width / 2,
      y - 17,
      isNamed && part ? `${title}: ${part}` : title,
      'text-anchor="middle" class="nv-title"',
    ) + below
  );
}

const flowArrow = (x, y) => `<path class="nv-arrow" d="M${x + 1} ${y + 6}l7 4l-7 4z"/>`;
