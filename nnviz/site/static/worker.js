// Runs Python, away from the page's own thread. Each message gets one answer, in order.
// Before this, the build puts downloads.js, snapshot.js, and LIBRARIES: the .so files in python.bin.

import { loadPyodide } from "./pyodide.js";
import createPyodideModule from "./pyodide.asm.js";

const HERE = new URL(".", import.meta.url).href;
const PACKAGES = "/lib/python3.14/site-packages";
const files = fetch("python.bin").then(filesIn);

// It returns Pyodide, with site/starting.py imported.
async function imported(snapshot) {
  const pyodide = await loadPyodide({
    indexURL: HERE,
    _makeSnapshot: !snapshot,
    _loadSnapshot: snapshot,
    createPyodideModule: async (settings) => {
      // A snapshot points into NumPy's compiled code, which must lie at the same addresses each
      // time. It does if Emscripten links it before Python starts.
      settings.dynamicLibraries = LIBRARIES.map((name) => `${PACKAGES}/${name}`);
      const module = await createPyodideModule(settings);
      if (snapshot?.length > module.HEAP8.length) module.growMemory(snapshot.length);
      return module;
    },
  });
  for (const [name, bytes] of await files) {
    const path = `${PACKAGES}/${name}`;
    pyodide.FS.mkdirTree(path.replace(/\/[^/]*$/, ""));
    // Python only has to find a library that is linked already, and would copy it into its memory.
    pyodide.FS.writeFile(path, name.endsWith(".so") ? "" : bytes, { canOwn: true });
  }
  pyodide.runPython("import gc, sys; gc.disable(); sys.dont_write_bytecode = True");
  pyodide.runPython("import nnviz.site.starting");
  return pyodide;
}

async function start() {
  const snapshot = await keptSnapshot().catch(() => undefined);
  // A snapshot that does not start is replaced.
  let pyodide = snapshot && (await imported(snapshot).catch(console.warn));
  if (!pyodide) {
    pyodide = await imported();
    keepSnapshot(pyodide).catch(() => {});
  }
  return pyodide.pyimport("nnviz.site.starting").start(downloadAtOnce);
}

const started = Promise.race([start(), givenUp]);

self.onmessage = async ({ data }) => {
  try {
    const host = await started;
    postMessage({ awaited: null });
    postMessage({ frame: host.answer(data) });
  } catch (error) {
    postMessage({ failure: String(error.message ?? error), fix: error.fix ?? DAMAGED });
  }
};
