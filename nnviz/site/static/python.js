// The page's line to site/host.py, which runs in a worker. Messages wait until it has loaded.

const ASSETS = new URL(".", document.currentScript.src);
// After this many seconds of silence, the page says that something is wrong.
const PATIENCE = { download: 30, startUp: 120 };
const LATEST_START = 5; // Python starts after this many seconds, even if the page has not asked.

class Python {
  // `failed(reason, fix)` is called if Python cannot load, or stops. After a stall it may yet answer.
  constructor(failed) {
    Object.assign(this, { failed, ready: false, unanswered: [], turn: Promise.resolve() });
  }

  // Loading takes the network and the processor, so the page first shows what it can without it.
  start() {
    if (this.worker) return;
    this.worker = new Worker(new URL("worker.js", ASSETS), { type: "module" });
    this.expect(["Python's scripts"]);
    // A browser does not say why it refused a script.
    const fix =
      "Check your connection and reload, or try a newer browser. If neither helps, ask the site's owner to check that its .js files are served as JavaScript.";
    this.worker.onerror = ({ message }) =>
      this.fail(message ?? "Python's scripts could not be loaded.", fix);
    this.worker.onmessage = ({ data }) => {
      if ("awaited" in data) return this.hasStopped || this.expect(data.awaited);
      this.hasStopped = "failure" in data;
      if (this.hasStopped) return this.fail(data.failure, data.fix);
      Object.assign(this, { ready: true, failure: null });
      this.unanswered.shift().then(JSON.parse(data.frame));
    };
    for (const { message } of this.unanswered) this.worker.postMessage(JSON.stringify(message));
  }

  // Later messages wait for this, and keep their order.
  waitFor(promise) {
    this.turn = this.turn.then(() => promise);
  }

  ask(message, then) {
    this.unanswered.push({ message, then });
    if (this.worker) this.turn.then(() => this.worker.postMessage(JSON.stringify(message)));
    else setTimeout(() => this.start(), 1000 * LATEST_START);
    // The page is about to say that it is waiting, so it is told again.
    if (this.failure) queueMicrotask(() => this.failed(...this.failure));
  }

  // The worker waits for these downloads, or with none for Python to start. With null it waits no more.
  expect(downloads) {
    clearTimeout(this.timer);
    if (!downloads) return;
    const seconds = downloads.length ? PATIENCE.download : PATIENCE.startUp;
    const reason = downloads.length
      ? `Still waiting for ${downloads.join(", ")} after ${seconds} seconds.`
      : `Python has not started in ${seconds} seconds.`;
    const fix = downloads.length
      ? "Wait, or check your connection and reload."
      : "Wait, or close other tabs and reload.";
    this.timer = setTimeout(() => this.fail(reason, fix), 1000 * seconds);
  }

  fail(reason, fix) {
    clearTimeout(this.timer);
    this.failure = [reason, fix];
    this.failed(reason, fix);
  }
}
