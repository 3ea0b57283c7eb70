// Shows HTML from Python, sends back what is typed, opened or chosen in it, and saves the timeline's picture.

async function savePicture(format, background) {
  const frame = document.querySelector(".nv-chart[data-chart=timeline]");
  await frame.ready;
  const { data, layout } = structuredClone(frame.figure); // This still has the rows' labels.
  const { template, width } = frame.firstElementChild.layout;
  const options = { format, width, height: layout.height, scale: format === "png" ? 2 : 1, filename: "timeline" };
  Plotly.downloadImage({ data, layout: { ...layout, template, paper_bgcolor: background } }, options);
}

function startPanel(parent) {
  const root = parent.appendChild(Object.assign(document.createElement("div"), { className: "nv nv-html" }));
  root.addEventListener("change", ({ target }) => {
    if (root.redrawing) return;
    // Quick edits can overtake each other, so each message repeats those not yet answered.
    root.unanswered[target.dataset.edit] = target.value;
    root.send(root.unanswered);
  });
  root.addEventListener("nnviz:open", ({ detail }) => root.send(detail));
  root.addEventListener("focusin", ({ target }) => target.select?.());
  root.addEventListener("click", ({ target }) => {
    if (target.dataset.picture) savePicture(target.dataset.picture, getComputedStyle(root).getPropertyValue("--nv-page"));
    if (target.role === "tab") root.send(target.value);
  });
  root.addEventListener("keydown", ({ key, target }) => {
    if (target.role === "tab") ({ ArrowLeft: target.previousElementSibling, ArrowRight: target.nextElementSibling })[key]?.focus();
  });
  return root;
}

function showPanel(parent, html, send) {
  const root = parent.querySelector(".nv-html") ?? startPanel(parent);
  root.send = send;
  if (root.html === html) return;
  const typing = root.contains(document.activeElement) ? document.activeElement : null;
  const scrolls = [...root.querySelectorAll(".nv-scroll")].map((each) => each.scrollLeft);
  const answered = root.unanswered ?? {};
  Object.assign(root, { redrawing: true, html, innerHTML: html, unanswered: {} });
  // Scrolling forces a layout, so only what had been scrolled is scrolled again.
  root.querySelectorAll(".nv-scroll").forEach((each, index) => scrolls[index] && (each.scrollLeft = scrolls[index]));
  const cell = typing?.dataset.edit && root.querySelector(`[data-edit="${typing.dataset.edit}"]`);
  (cell || document.getElementById(typing?.id))?.focus({ preventScroll: true });
  // Retyping a half-typed number, rather than assigning it, keeps the cell's change event coming.
  if (cell && typing.value !== typing.defaultValue && answered[typing.dataset.edit] !== typing.value) {
    document.execCommand("insertText", false, typing.value);
  }
  root.redrawing = false;
}
