// The attributes by which markup follows the player:
//   data-value="name"     the text is that array's value, in data-format
//   data-wire="name"      the stroke shows its sign and size
//   data-level="name"     --level is its size, from 0 to 1
//   data-case="name=2"    shown only while the array has that value
//   data-position="unit"  the text is that part of the position
//   data-lit="unit=3 why=cell|hidden"   has the class nv-lit while the position matches
//   data-go="t=4 layer=1" and data-why="name"   a click moves there, or opens that sum

function pairsIn(text) {
  return Object.fromEntries(text.split(" ").map((pair) => pair.split("=")));
}

// Gradients span many powers of ten, so their wires follow the logarithm.
function wireLevel(value, format) {
  const size = Math.abs(value);
  return clamp(format === "e" ? 1 + Math.log10(size) / 6 : size, 0, 1) || 0;
}

const BINDINGS = {
  value(element, value) {
    const text = FORMATS[element.dataset.format ?? ""](value);
    if (element.textContent !== text) element.textContent = text;
  },
  wire(element, value) {
    element.style.setProperty("--level", wireLevel(value, element.dataset.format));
    element.setAttribute("class", `nv-wire ${signClass(value)}`);
  },
  level(element, value) {
    element.style.setProperty("--level", wireLevel(value));
  },
};

// Returns a function of (position, column) that brings everything under `root` up to date.
function bind(root, arrays) {
  const updates = [];
  for (const [attribute, show] of Object.entries(BINDINGS)) {
    for (const element of root.querySelectorAll(`[data-${attribute}]`)) {
      const array = arrays[element.dataset[attribute]];
      updates.push(({ t }, column) => show(element, valueAt(array, t, column)));
    }
  }
  for (const element of root.querySelectorAll("[data-case]")) {
    const [name, wanted] = element.dataset.case.split("=");
    updates.push(({ t }, column) => (element.hidden = valueAt(arrays[name], t, column) !== +wanted));
  }
  for (const element of root.querySelectorAll("[data-position]")) {
    updates.push((position) => (element.textContent = position[element.dataset.position]));
  }
  return (position, column) => updates.forEach((update) => update(position, column));
}

function light(position) {
  for (const element of document.querySelectorAll("[data-lit]")) {
    element.nnvizLit ??= Object.entries(pairsIn(element.dataset.lit));
    const lit = element.nnvizLit.every(([key, values]) => values.split("|").includes(String(position[key])));
    element.classList.toggle("nv-lit", lit);
  }
}
