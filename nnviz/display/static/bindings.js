// The attributes by which markup follows the player:
//   data-value="name"     the text is that array's value, in data-format
//   data-word="name"      the text is the word of that number, from the list named in data-words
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

// Changing a text node in place is cheaper than replacing it.
function setText(element, text) {
  if (!element.firstChild) element.textContent = text;
  else if (element.firstChild.data !== text) element.firstChild.data = text;
}

function onChange(array, show) {
  let shown;
  return ({ t }, column) => {
    const value = valueAt(array, t, column);
    if (!Object.is(value, shown)) show((shown = value));
  };
}

const BINDINGS = {
  value(element, value) {
    const text = FORMATS[element.dataset.format ?? ""](value);
    // A result's sign is drawn as − but written as a hyphen, so that a copy of it reads as a number.
    if (element.dataset.quantity && text.includes("−")) {
      element.innerHTML = text.replaceAll("−", '<span class="nv-minus">-</span>');
    } else if (element.firstElementChild) element.textContent = text;
    else setText(element, text);
  },
  word(element, value) {
    const holder = element.closest(".nv-scene").querySelector("[data-word-lists]");
    holder.lists ??= JSON.parse(holder.dataset.wordLists);
    setText(element, holder.lists[element.dataset.words][value]);
  },
  wire(element, value) {
    element.style.setProperty("--level", wireLevel(value, element.dataset.format));
    for (const sign of ["nv-nan", "nv-negative", "nv-positive"])
      element.classList.toggle(sign, sign === signClass(value));
  },
  level(element, value) {
    element.classList.toggle("nv-nan", Number.isNaN(value));
    element.style.setProperty("--level", wireLevel(value, element.dataset.format));
  },
};

// Returns a function of (position, column) that brings everything under `root` up to date.
function bind(root, arrays) {
  const updates = [];
  for (const [attribute, show] of Object.entries(BINDINGS)) {
    for (const element of root.querySelectorAll(`[data-${attribute}]`)) {
      const array = arrays[element.dataset[attribute]];
      updates.push(onChange(array, (value) => show(element, value)));
    }
  }
  for (const element of root.querySelectorAll("[data-case]")) {
    const [name, wanted] = element.dataset.case.split("=");
    updates.push(onChange(arrays[name], (value) => (element.hidden = value !== +wanted)));
  }
  for (const element of root.querySelectorAll("[data-position]")) {
    updates.push((position) => setText(element, String(position[element.dataset.position])));
  }
  return (position, column) => updates.forEach((update) => update(position, column));
}

function light(position) {
  for (const element of document.querySelectorAll("[data-lit]")) {
    element.nnvizLit ??= Object.entries(pairsIn(element.dataset.lit));
    const lit = element.nnvizLit.every(([key, values]) =>
      values.split("|").includes(String(position[key])),
    );
    element.classList.toggle("nv-lit", lit);
  }
}
