// Stopwatches that run in the page, so that the driver's own delays are left out.

const shownPlayer = () => document.querySelector("[data-testid=player]");
const nextFrame = () => new Promise(requestAnimationFrame);

const nextChange = () =>
  new Promise((wake) => {
    const observer = new MutationObserver(() => wake(observer.disconnect()));
    observer.observe(document, { subtree: true, childList: true, attributes: true });
  });

// A message posted from a frame's callback arrives once that frame has been painted.
async function painted() {
  await nextFrame();
  await new Promise((resolve) => {
    const { port1, port2 } = new MessageChannel();
    port1.onmessage = resolve;
    port2.postMessage(null);
  });
  return performance.now();
}

window.stopwatch = {
  // From the next key press to the paint of the first frame in which `done()` holds.
  start(done) {
    this.result = new Promise((resolve, reject) => {
      const pressed = async ({ timeStamp }) => {
        let end;
        do end = await painted();
        while (!done() && end - timeStamp < 20_000);
        if (done()) resolve(end - timeStamp);
        else reject(new Error("The page did not change."));
      };
      addEventListener("keydown", pressed, { capture: true, once: true });
    });
  },

  step() {
    const next = Number(shownPlayer().dataset.step) + 1;
    this.start(() => Number(shownPlayer().dataset.step) === next);
  },

  // Done when the player has a new scene, Plotly has drawn any timeline, and the run has ended.
  // A page without a player has changed once its address has.
  repaint() {
    const shown = () => window.nnvizPlayer?.scene ?? location.search;
    const chart = () => document.querySelector(".st-key-chart-timeline .js-plotly-plot");
    const [scene, data] = [shown(), chart()?._fullData];
    const drawn = () =>
      chart()?._fullData?.length && chart()._fullData !== data && !chart()._promises?.length;
    const idle = () => document.querySelector("[data-test-script-state=notRunning]");
    this.start(() => shown() !== scene && (!data || drawn()) && idle());
  },

  // The same on the static site.
  repaintSite() {
    const chart = document.querySelector("#Chart-timeline .js-plotly-plot");
    const data = chart._fullData;
    this.start(
      () =>
        chart._fullData !== data &&
        !chart._promises?.length &&
        document.body.dataset.python === "ready",
    );
  },

  // Milliseconds from the start of the page's load to the first paint after `done()` holds.
  async sinceOpening(done) {
    // Asking for every frame would take the processor from the Python that is loading.
    // A timer would wake late, after work that follows the paint, such as starting Plotly.
    while (!done()) await nextChange();
    return painted();
  },

  // Frames a second that showed a new step.
  async playing(milliseconds) {
    const start = await nextFrame();
    let [now, shown, step] = [start, 0, shownPlayer().dataset.step];
    while (now - start < milliseconds) {
      now = await nextFrame();
      shown += shownPlayer().dataset.step !== step;
      step = shownPlayer().dataset.step;
    }
    return (1000 * shown) / (now - start);
  },

  // The same for a blank page that shows only a counter: the most that this machine gives.
  bare(milliseconds) {
    document.body.innerHTML = '<p data-testid="player"></p>';
    (async () => {
      for (let step = 0; ; step++) {
        await nextFrame();
        shownPlayer().textContent = shownPlayer().dataset.step = step;
      }
    })();
    return this.playing(milliseconds);
  },
};
