// "Copy link" and "Present". Only the browser knows the whole link, with the player's position.

// navigator.clipboard exists only on HTTPS and localhost; this also works on a classroom's HTTP.
function copyText(text) {
  const put = (event) => {
    event.clipboardData.setData("text/plain", text);
    event.preventDefault();
  };
  document.addEventListener("copy", put);
  const copied = document.execCommand("copy");
  document.removeEventListener("copy", put);
  return copied;
}

// A presenter's clicker sends Page Up and Page Down. Where a page takes them, the player does not.
function listenToClicker() {
  const pressed = (event) => {
    const direction = { PageUp: -1, PageDown: 1 }[event.key];
    if (!direction || !window.nnvizClicker) return;
    event.preventDefault();
    event.stopPropagation();
    window.nnvizClicker(direction);
  };
  addEventListener("keydown", pressed, true);
}

// Another part of a lesson is read from its start. Each host scrolls another element, and
// scrollIntoView would also move a page that embeds this one.
function startAtTop(inside, part) {
  const { dataset } = document.body;
  if ((dataset.lessonPart ?? part) !== part)
    for (let each = inside; each; each = each.parentElement) each.scrollTop = 0;
  dataset.lessonPart = part;
}

// `data` is from Visit.toolbar, and what goes to `send` is for Visit.hear.
function showToolbar(parent, data, send) {
  let bar = parent.querySelector(".nv-toolbar");
  if (!bar) {
    bar = parent.appendChild(
      Object.assign(document.createElement("div"), { className: "nv nv-toolbar" }),
    );
    bar.innerHTML = `<button class="nv-to-tabs"></button><button>Copy link</button><button></button>`;
  }
  startAtTop(parent, data.part);
  showMenu(parent, data.menu, (page) => send({ page }));
  document.body.classList.toggle("nv-has-menu", Boolean(data.menu));
  window.nnvizClicker = data.clicker ? (direction) => send({ clicker: direction }) : null;
  const [toTabs, share, present] = bar.children;
  Object.assign(toTabs, { hidden: !data.tabs, textContent: `${data.tabs} ↓` });
  toTabs.onclick = () =>
    document.querySelector("[role=tab][aria-selected=true]")?.scrollIntoView({ block: "start" });
  document.body.classList.toggle("nv-presenting", data.presenting);
  document.body.classList.toggle("nv-embedded", data.embedded);
  document.body.classList.toggle("nv-no-sidebar", !data.sidebar);
  present.textContent = data.presenting ? "Leave presenter mode" : "Present";
  present.hidden = !data.presentable;
  present.onclick = () => send({ present: !data.presenting });
  share.onclick = () => {
    document.dispatchEvent(new Event("nnviz:flush"));
    send({ share: location.href, copied: copyText(location.href) });
  };
  if (data.toCopy && data.toCopy !== bar.toCopy)
    send({ share: data.toCopy, copied: copyText(data.toCopy), again: true });
  bar.toCopy = data.toCopy;
}
