// Shows HTML from Python, sends back what is typed, opened or chosen in it, and saves the timeline's picture.

async function savePicture(format, background) {
  const frame = document.querySelector(".nv-chart[data-chart=timeline]");
  await frame.ready;
  const { data, layout } = structuredClone(frame.figure); // This still has the rows' labels.
  const { template, width } = frame.firstElementChild.layout;
  const options = {
    format,
    width,
    height: layout.height,
    scale: format === "png" ? 2 : 1,
    filename: "timeline",
  };
  Plotly.downloadImage(
    { data, layout: { ...layout, template, paper_bgcolor: background } },
    options,
  );
}

const addressOf = (cell) => cell.dataset.address ?? cell.dataset.edit;
const isTextCell = (element) => element?.matches?.("input[data-edit]:not([type=radio])");

function startPanel(parent) {
  const root = parent.appendChild(
    Object.assign(document.createElement("div"), { className: "nv nv-html" }),
  );
  // By address, what a person has typed and Python's HTML does not show. An entry has its `text`,
  // and once it is sent the `id` of that action.
  root.entries = new Map();
  const enter = (cell) => {
    const entry = root.entries.get(addressOf(cell));
    if (entry && !entry.id) entry.id = root.send({ [addressOf(cell)]: entry.text });
  };
  // Asking for a place while the page is being redrawn would force a layout, so it is noted here.
  const noteScroll = ({ target }) => (target.scrolledTo = [target.scrollLeft, target.scrollTop]);
  root.addEventListener("scroll", noteScroll, true);
  root.addEventListener("input", ({ target }) => {
    if (isTextCell(target)) root.entries.set(addressOf(target), { text: target.value });
    else root.send({ [addressOf(target)]: target.value });
  });
  root.addEventListener(
    "focusout",
    ({ target }) => isTextCell(target) && !root.redrawing && enter(target),
  );
  root.addEventListener("nnviz:open", ({ detail }) => root.send(detail));
  root.addEventListener("focusin", ({ target }) => target.select?.());
  root.addEventListener("click", ({ target }) => {
    if (target.dataset.picture)
      savePicture(target.dataset.picture, getComputedStyle(root).getPropertyValue("--nv-page"));
    if (target.role === "tab") root.send(target.value);
    const row = target.closest("[data-open-row]")?.dataset.openRow;
    if (row) root.send({ row });
    if (row)
      document
        .querySelector(".nv-overview")
        ?.scrollIntoView({ behavior: "smooth", block: "nearest" });
  });
  root.addEventListener("keydown", ({ key, target }) => {
    if (target.role === "tab")
      ({ ArrowLeft: target.previousElementSibling, ArrowRight: target.nextElementSibling })[
        key
      ]?.focus();
    if (isTextCell(target) && key === "Enter") enter(target);
    if (isTextCell(target) && key === "Escape" && root.entries.delete(addressOf(target))) {
      Object.assign(target, { value: target.defaultValue, ariaInvalid: null, title: "" }).select();
    }
  });
  return root;
}

// An entry ends when Python has taken it in. A refused list stays, so that it can be put right,
// whereas a single word is quoted in the notice. It returns whether anything changed.
function settleEntries({ entries }, confirmed, refused) {
  const answered = [...entries].filter(([, entry]) => entry.id <= confirmed && !entry.isRefused);
  for (const [address, entry] of answered) {
    entry.isRefused = refused.includes(entry.id) && /[\s,;]/.test(entry.text.trim());
    if (!entry.isRefused) entries.delete(address);
  }
  return answered.length > 0;
}

// `send` takes a value for the panel's block, and returns the number of that action.
function showPanel(parent, { html, confirmed = 0, refused = [] }, send) {
  const root = parent.querySelector(".nv-html") ?? startPanel(parent);
  root.send = send;
  if (!settleEntries(root, confirmed, refused) && root.html === html) return;
  const focused = root.contains(document.activeElement) ? document.activeElement : null;
  const scrolls = [...root.querySelectorAll(".nv-scroll")].map((each) => each.scrolledTo);
  const caret = focused && [
    focused.selectionStart,
    focused.selectionEnd,
    focused.selectionDirection,
  ];
  Object.assign(root, { redrawing: true, html, innerHTML: html });
  // Scrolling forces a layout, so only what had been scrolled is scrolled again.
  root.querySelectorAll(".nv-scroll").forEach((each, index) => {
    each.scrolledTo = scrolls[index];
    if (each.scrolledTo) each.scrollTo(...each.scrolledTo);
  });
  const cells = new Map(
    [...root.querySelectorAll("[data-edit]")].map((cell) => [addressOf(cell), cell]),
  );
  for (const [address, { text, isRefused }] of root.entries) {
    const mark = isRefused && {
      ariaInvalid: "true",
      title: "This was not taken. Put it right, or press Esc.",
    };
    Object.assign(cells.get(address) ?? {}, { value: text }, mark);
  }
  const twin = focused && (cells.get(addressOf(focused)) ?? document.getElementById(focused.id));
  twin?.focus({ preventScroll: true });
  if (isTextCell(twin) && twin.value === focused.value) twin.setSelectionRange(...caret);
  root.redrawing = false;
}
