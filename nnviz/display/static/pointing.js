// Pointing at a term, a wire or a row of the timeline lights the other two.

const STANDS_FOR_A_QUANTITY =
  "[data-wire], .nv-gate, .nv-valve, .nv-equation[data-why], .nv-numbers span[data-value]:not([data-quantity])";

// A name such as "gru.update_gate" or "grad.cell" has a prefix, and "cell.input" is only a part of a sum.
function quantityOf({ dataset: { about, wire, level, why, value } }) {
  return (about ?? wire ?? level ?? why ?? value).split(".").at(-1);
}

function bandsOf(chart) {
  return chart.layout.meta.nnviz.bands.map(({ axis, top, height, units, about }) => {
    const yaxis = axisOf(chart, axis);
    return { about, top: pixelOf(yaxis, top), bottom: pixelOf(yaxis, top + height * units.length) };
  });
}

function quantityAt(event, root) {
  const element = event.target.closest?.(STANDS_FOR_A_QUANTITY);
  if (element && root.contains(element)) {
    const row = element.closest(".nv-equation");
    const isAPart = element.dataset.value?.includes(".");
    return quantityOf(isAPart && row?.dataset.why ? row : element);
  }
  const chart = followedCharts().find((each) => each.contains(event.target));
  const y = chart && event.clientY - chart.getBoundingClientRect().top;
  return chart && bandsOf(chart).find(({ top, bottom }) => top <= y && y <= bottom)?.about;
}

function listenToPointing(root, signal) {
  let lit;
  const point = (event) => {
    const name = quantityAt(event, root);
    if (name === lit) return;
    lit = name;
    for (const each of root.querySelectorAll(STANDS_FOR_A_QUANTITY))
      each.classList.toggle("nv-pointed", quantityOf(each) === name);
    document.querySelectorAll(".nv-pointed-row").forEach((each) => each.remove());
    for (const chart of name ? followedCharts() : []) {
      for (const { top, bottom } of bandsOf(chart).filter(({ about }) => about === name)) {
        const frame = chart.appendChild(
          Object.assign(document.createElement("i"), { className: "nv-pointed-row" }),
        );
        Object.assign(frame.style, { top: `${top - 4}px`, height: `${bottom - top + 8}px` });
      }
    }
  };
  document.addEventListener("pointermove", point, { signal, passive: true });
}

// In a picture of many numbers, one lights those that it is made from and those made from it.
// A number is a box, or an element's dataset. Either has tags for what it `is` and what it `uses`.
function relatedTo(chosen) {
  if (!chosen?.is) return () => false;
  const tags = (text) => text?.split(" ") ?? [];
  const [is, uses] = [tags(chosen.is), tags(chosen.uses)];
  return (each) =>
    (each.is === chosen.is && each.why === chosen.why) ||
    tags(each.is).some((tag) => uses.includes(tag)) ||
    tags(each.uses).some((tag) => is.includes(tag));
}

const numbersOf = (root) => root.querySelector(".nv-number-picture")?.numbers;

// Without a number under the pointer, the one whose sum is open is chosen.
function lightRelated(root, chosen = numbersOf(root)?.open) {
  const isRelated = relatedTo(chosen);
  numbersOf(root)?.light(chosen);
  for (const each of root.querySelectorAll("[data-is], .nv-related"))
    each.classList.toggle("nv-related", isRelated(each.dataset));
}

function listenToNumbers(root, signal) {
  const numberAt = (event) =>
    event.target.closest(".nv-number-picture")?.numbers.boxAt(event) ??
    event.target.closest("[data-is]")?.dataset;
  for (const type of ["pointerover", "pointermove"])
    root.addEventListener(type, (event) => lightRelated(root, numberAt(event)), { signal });
  root.addEventListener("pointerleave", () => lightRelated(root), { signal });
}
