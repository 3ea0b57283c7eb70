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

// A page completes its address as it opens. If that made a history entry, Back would return to the
// bare address, which would be completed again, and so never leave the page.
function keepBackWorking() {
  const push = history.pushState.bind(history);
  let acted = false;
  for (const type of ["pointerdown", "keydown", "change", "popstate"]) {
    addEventListener(type, () => (acted = type !== "popstate"), true);
  }
  history.pushState = (state, title, url) => {
    const { pathname, search } = new URL(url, location);
    // A fast page's keys can arrive before its path, which then belongs in the same entry.
    const completes = pathname === location.pathname ? !acted : search && search === location.search;
    if (completes) history.replaceState(state, title, url);
    else push(state, title, url);
    acted = false;
  };
}

// A new server knows no widget until it has run the page, and would drop the first change.
function rerunOnReconnecting() {
  const app = document.querySelector("[data-test-connection-state]");
  const changed = () => {
    if (app.dataset.testConnectionState === "CONNECTED") document.querySelector(".nv-toolbar")?.send("message", {});
  };
  new MutationObserver(changed).observe(app, { attributeFilter: ["data-test-connection-state"] });
}

export default function ({ data, parentElement, setTriggerValue }) {
  if (!window.nnvizStarted) {
    window.nnvizStarted = true;
    keepBackWorking();
    rerunOnReconnecting();
  }
  let bar = parentElement.querySelector(".nv-toolbar");
  if (!bar) {
    bar = parentElement.appendChild(Object.assign(document.createElement("div"), { className: "nv nv-toolbar" }));
    bar.innerHTML = `<button class="nv-to-tabs">Shapes, weights, what if? ↓</button><button>Copy link</button><button></button>`;
  }
  bar.send = setTriggerValue;
  const [toTabs, share, present] = bar.children;
  toTabs.hidden = !data.tabs;
  toTabs.onclick = () => document.querySelector("[role=tab][aria-selected=true]")?.scrollIntoView({ block: "start" });
  document.body.classList.toggle("nv-presenting", data.presenting);
  document.body.classList.toggle("nv-no-sidebar", !data.sidebar);
  present.textContent = data.presenting ? "Leave presenter mode" : "Present";
  present.hidden = !data.presentable;
  present.onclick = () => setTriggerValue("message", { present: !data.presenting });
  share.onclick = () => {
    document.dispatchEvent(new Event("nnviz:flush"));
    setTriggerValue("message", { share: location.href, copied: copyText(location.href) });
  };
}
