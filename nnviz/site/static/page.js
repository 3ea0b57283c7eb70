// Opens the address, shows the frames that Python answers with, and keeps the browser's history.
// The build puts SITE before this: the pages' addresses, and the frames that it has worked out.

const byId = (id) => document.getElementById(id);
const base = document.querySelector("base");
base.href = base.href; // Made absolute, it holds when the address changes.

const python = new Python(failed);
// Sites may share a host, so the record's name has this one's path.
const record = new StoredRecord(
  `nnviz.lessons ${new URL(base.href).pathname.replace(/\/+/g, "/")}`,
  recordChanged,
);
const pagesOpened = new Set();
const buttonOf = new WeakMap(); // By message, the button that sent it.
let busyButtons = [];
let latestClick;
let tickTimer;
let actionsSent = 0;
let owed = {}; // What the frames that were overtaken still ask for: a move, or an entry in the history.

// While the page waits, what is on it belongs to another link, and is hidden.
const isWaiting = () => document.body.classList.contains("waiting");

// A button is busy until its message is answered, or until a prebuilt frame shows where it leads.
function markBusyButtons() {
  for (const button of busyButtons) button.removeAttribute("aria-busy");
  const shown = python.unanswered.findLastIndex(({ message }) => message.isOnScreen);
  busyButtons = python.unanswered
    .slice(shown + 1)
    .flatMap(({ message }) => buttonOf.get(message) ?? []);
  for (const button of busyButtons) button.setAttribute("aria-busy", "true");
}

function showStatus() {
  markBusyButtons();
  const busy = python.unanswered.some(({ message }) => !message.tick);
  byId("status").textContent = !busy ? "" : python.ready ? "Working…" : "Loading Python…";
  document.body.dataset.python = !busy ? "ready" : python.ready ? "working" : "loading";
}

function failed(reason, fix = "Reload the page, or try a newer browser.") {
  console.error(reason);
  byId("status").textContent = `Python cannot answer. ${reason} ${fix}`;
  document.body.dataset.python = "failed";
}

function toast(text) {
  const note = byId("toasts").appendChild(
    Object.assign(document.createElement("p"), { textContent: text }),
  );
  setTimeout(() => note.remove(), 8000);
}

function recordChanged() {
  if (pageAt(location) === "lessons") send({ stored: record.report() });
}

function save({ name, base64 }) {
  const href = URL.createObjectURL(
    new Blob([Uint8Array.from(atob(base64), (each) => each.charCodeAt(0))]),
  );
  Object.assign(document.createElement("a"), { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60000);
}

// charts.js calls this when the first chart is on screen.
function loadPlotly() {
  return new Promise((onload, onerror) => {
    document.head.append(
      Object.assign(document.createElement("script"), {
        src: new URL("plotly.js", ASSETS),
        onload,
        onerror,
      }),
    );
  });
}

function show(frame, moved, isOpening = false) {
  if (byId("page").dataset.page !== frame.page) {
    for (const id of Object.keys(frame.parts))
      Object.assign(byId(id), { innerHTML: "", html: null });
    byId("page").dataset.page = frame.page;
  }
  if (moved && byId("headline").html !== frame.parts.headline) scrollTo(0, 0); // This is another subject.
  document.title = frame.title;
  document.body.classList.remove("waiting");
  showToolbar(byId("toolbar"), frame.toolbar, (asked) =>
    asked.page ? follow(SITE.pages[asked.page]) : send({ toolbar: asked }),
  );
  for (const [id, html] of Object.entries(frame.parts)) morph(byId(id), html);
  for (const [id, panel] of Object.entries(frame.panels))
    showPanel(byId(id), panel, (value) => send({ block: id, value }));
  showPlayer(frame.player, moved);
  for (const [id, chart] of Object.entries(frame.charts)) showChart(byId(id), chart, isOpening);
}

function answered(frame, message) {
  owed.moved ||= frame.moved && !message.isOnScreen;
  owed.entry ||= Boolean(message.block || message.toolbar || message.undo);
  // A change's own notices also pop up, since its widget may be far down the page.
  frame.toasts.forEach(toast);
  if (frame.file) save(frame.file);
  if (frame.keep) record.keep(frame.keep);
  // A visit's first answer depends on its link alone, unless it is a lesson's.
  if (message.id === 1 && frame.player && frame.page !== "lessons" && !frame.parts.notices) {
    keepView(frame, message.query).catch(() => {});
  }
  // These download the rest of the site, so they wait for the first answer.
  keepSite().catch(() => {});
  if (frame.toolbar.menu) fetchMenusFrames();
  if (frame.share) {
    byId("share").innerHTML = frame.share;
    document.querySelector("dialog").showModal();
  }
  if (!python.unanswered.length) {
    const address = new URL(frame.address + (frame.query && `?${frame.query}`), base.href);
    const isNew =
      owed.entry &&
      (address.pathname !== location.pathname ||
        keysOf(address.search) !== keysOf(location.search));
    // Browsers limit how often the address may be written, and a training run answers often.
    if (address.href !== location.href)
      history[isNew ? "pushState" : "replaceState"](null, "", address);
    show(frame, owed.moved || isWaiting());
    flushPosition();
    owed = {};
    if (frame.tick) tickTimer = setTimeout(() => send({ tick: true }), 1000 * frame.tick);
  }
  showStatus();
}

// It returns the number of the action.
function send(message) {
  clearTimeout(tickTimer);
  // After an unanswered change, the player's position may be that of a view which is gone.
  if (
    !message.open &&
    player &&
    !player.demo &&
    python.unanswered.every((each) => each.message.open)
  ) {
    flushPosition();
    message.looking = location.search.slice(1);
  }
  Object.assign(message, {
    id: ++actionsSent,
    hurried: python.unanswered.some((each) => !each.message.tick),
  });
  // An event has a phase only while it is being handled.
  if (latestClick?.eventPhase) buttonOf.set(message, latestClick.target.closest("button"));
  python.ask(message, (frame) => answered(frame, message));
  showStatus();
  return message.id;
}

function pageAt({ origin, pathname }) {
  const address = origin + pathname.replace(/index\.html$/, "").replace(/\/?$/, "/");
  return Object.keys(SITE.pages).find(
    (page) => new URL(SITE.pages[page], base.href).href === address,
  );
}

// It shows the frame for `link` until Python has answered the message.
async function showOpening(message, link = message) {
  const step = new URLSearchParams(link.query).get("t");
  const frame = /^\d*$/.test(step ?? "") && (await openingFor(link, record));
  if (!frame) return;
  if (python.unanswered.at(-1)?.message !== message) return; // It has been overtaken.
  if (step && frame.player) frame.player.position.t = +step;
  owed.moved = false;
  message.isOnScreen = true;
  show(frame, true, true);
  markBusyButtons();
  for (const [lesson, byProgress] of Object.entries(frame.waysIn)) {
    const { place, isFinished } = record.progressIn(lesson);
    const row = document.querySelector(`[data-box="ways_${lesson}"]`);
    row.innerHTML = byProgress[`${place} ${isFinished}`] ?? row.innerHTML;
  }
}

// While Python loads, a button such as a lesson's Next shows where it leads.
async function showPreview(message, query) {
  const keys = new URLSearchParams(location.search);
  // The prebuilt frames are those of whole pages.
  if (python.ready || keys.has("present") || keys.has("embed")) return;
  await showOpening(message, { open: pageAt(location), query });
}

function openAddress() {
  const message = { open: pageAt(location), query: location.search.slice(1) };
  if (message.open === "lessons") message.stored = record.report();
  player?.pause();
  document.body.classList.add("waiting");
  // Python is slow on a page's first opening too, since it may have to fetch the page's code.
  const isSlow = !python.ready || !pagesOpened.has(message.open);
  // On a small computer, the ready frame would take twice as long with Python at work beside it.
  if (isSlow && python.ready) python.waitFor(nextPaint());
  send(message);
  if (isSlow)
    showOpening(message)
      .catch(console.warn)
      .finally(() => python.start());
  pagesOpened.add(message.open);
}

// Unlike a plain link, this keeps Python loaded, and with it the visitor's files.
function follow(address) {
  flushPosition();
  history.pushState(null, "", new URL(address, base.href));
  openAddress();
}

document.addEventListener("click", (event) => {
  const link = event.target.closest("a.page-link[href]");
  if (!link || event.ctrlKey || event.metaKey || event.shiftKey) return;
  event.preventDefault();
  follow(link.href);
});
addEventListener("click", (event) => (latestClick = event), true);
byId("options").onclick = ({ target }) => (target.ariaExpanded = target.ariaExpanded !== "true");
addEventListener("popstate", openAddress);
listenToClicker();
if (location.protocol === "file:")
  failed(
    "A browser does not run it from a file.",
    "Serve this folder, as python -m http.server does.",
  );
else openAddress();
