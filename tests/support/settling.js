// Runs before the app's own scripts, and tells `settle` in browser.py what a page is still doing.

window.nnvizWatch ??= (() => {
  const all = (selector) => [...document.querySelectorAll(selector)];
  // The server merges or drops some requests that wait behind a run, and says nothing of it. So once
  // an answer has come after the last request, the others are given up after this much silence.
  const SILENCE_MS = 1000;
  // A training run moves only at its timer's ticks, so a test can hold it back with `ticksLeft`.
  const watch = { requests: 0, ticksLeft: Infinity, busyWith };
  let [shown, shownAtRequest, awaited, lastActive] = [0, 0, 1, 0];

  // Each answer ends with a hidden widget that holds its number; see nnviz/app/answers.py.
  function readNumber() {
    for (const { textContent } of all(".st-key-app-stamp [aria-current]")) {
      const number = Number(textContent);
      // A new session counts on from a number of its own, which may be far lower.
      if (number < shown - 10_000) [shown, shownAtRequest, awaited] = [0, 0, 1];
      if (number > shown) [shown, lastActive] = [number, performance.now()];
    }
  }

  // In Streamlit's protocol, a request for a run is field 11. A timer's has `is_auto_rerun` after
  // its fragment's id, and its answer has no number.
  const asksForARun = (bytes) => bytes[0] === ((11 << 3) | 2);
  const isATick = (bytes) =>
    /\x2a\x20[0-9a-f]{32}\x30\x01/.test(new TextDecoder("latin1").decode(bytes));

  const { send } = WebSocket.prototype;
  WebSocket.prototype.send = function (data) {
    const bytes = new Uint8Array(data);
    if (isATick(bytes)) {
      if (watch.ticksLeft-- <= 0) return;
    } else if (asksForARun(bytes)) {
      readNumber();
      watch.requests++;
      [shownAtRequest, awaited, lastActive] = [
        shown,
        Math.max(awaited, shown) + 1,
        performance.now(),
      ];
    }
    send.call(this, data);
  };
  const { postMessage } = Worker.prototype;
  Worker.prototype.postMessage = function (...message) {
    watch.requests++;
    postMessage.apply(this, message);
  };

  const isMounted = (holder) =>
    holder.closest(".st-key-app-outbox")
      ? window.nnvizOutbox?.send
      : holder.closest(".st-key-app-record")
        ? window.nnvizRecord?.toldAt === holder
        : holder.querySelector(".nv");
  const isDrawn = ({ clientWidth, firstElementChild: plot }) =>
    !clientWidth || plot._fullLayout?.width === clientWidth;
  // A playing player is never still, and neither is a spinner.
  const willEnd = ({ effect, playState }) =>
    playState === "running" &&
    effect.getComputedTiming().endTime < Infinity &&
    !effect.target.closest(".nv");

  // It returns nothing when the page is at rest.
  function busyWith(plotly) {
    readNumber();
    if (!all("[data-test-script-state=notRunning]").length) {
      lastActive = performance.now();
      return "a run";
    }
    if (shown > shownAtRequest && performance.now() - lastActive > SILENCE_MS) awaited = shown;
    if (shown < awaited) return "a request that has no answer";
    if (window.nnvizOutbox?.unconfirmed.length) return "an action in the outbox";
    if (all("[data-testid=stSkeleton]").length) return "loading a widget's script";
    if (!all("[data-testid=stBidiComponentRegular]").every(isMounted))
      return "mounting a component";
    if (plotly && !all(".nv-chart").every(isDrawn)) return "drawing a chart";
    if (document.fonts.status !== "loaded") return "loading a font";
    if (document.getAnimations().some(willEnd)) return "an animation";
  }

  return watch;
})();
