// Runs Python, away from the page's own thread. Each message gets one answer, in order.
// Before this, the build puts BUILT, boot.js and downloads.js.

const files = filesIn("python.bin");
files.catch((error) => giveUp(String(error), DAMAGED)); // Emscripten would wait for its libraries.

// Pyodide wants the array before it compiles its WebAssembly, and reads it only afterwards.
function fromSnapshot() {
  const snapshot = new Uint8Array(BUILT.snapshotSize);
  const filled = fill(snapshot, "snapshot.bin");
  async function prepare(module, blank) {
    await filled;
    xorWithBlank(snapshot, blank);
    if (snapshot.length > module.HEAP8.length) module.growMemory(snapshot.length);
  }
  return { _loadSnapshot: snapshot, prepare };
}

async function start() {
  const pyodide = await boot({
    files,
    libraries: BUILT.libraries,
    indexURL: new URL(".", import.meta.url).href,
    ...(BUILT.snapshotSize ? fromSnapshot() : {}), // A build without Node.js has none.
  });
  const starting = pyodide.pyimport("nnviz.site.starting");
  return { host: starting.start(downloadAtOnce), drawAPage: starting.draw_a_page };
}

// A browser optimises WebAssembly once it has run for a while, which takes a core for a second.
// These drawings bring that on while the visitor reads, and not during their first changes.
let warmUpsLeft = 32;
let warmUpTimer;
function warmUp(drawAPage) {
  if (warmUpsLeft-- <= 0) return;
  drawAPage();
  warmUpTimer = setTimeout(warmUp, 0, drawAPage); // A message that has come meanwhile goes first.
}

const started = Promise.race([start(), givenUp]);

self.onmessage = async ({ data }) => {
  try {
    const { host, drawAPage } = await started;
    clearTimeout(warmUpTimer);
    postMessage({ awaited: null });
    postMessage({ frame: host.answer(data) });
    warmUpTimer = setTimeout(warmUp, 200, drawAPage); // The page draws the answer first.
  } catch (error) {
    postMessage({ failure: String(error.message ?? error), fix: error.fix ?? DAMAGED });
  }
};
