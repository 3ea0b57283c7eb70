// Runs Python, away from the page's own thread. Each message gets one answer, in order.
// The build puts downloads.js and snapshot.js before this.

import { loadPyodide } from "./pyodide.js";
import createPyodideModule from "./pyodide.asm.js";

const HERE = new URL(".", import.meta.url).href;
const PACKAGES = "/lib/python3.14/site-packages";

// A snapshot points into NumPy's compiled code, so that code must lie at the same addresses each time.
// It does if Emscripten links it before Python starts.
async function linkedModule(settings, files) {
  const libraries = (await files).filter(([name]) => name.endsWith(".so"));
  const addresses = new Map(
    libraries.map(([name, bytes]) => [
      `${PACKAGES}/${name}`,
      URL.createObjectURL(new Blob([bytes])),
    ]),
  );
  settings.dynamicLibraries = [...addresses.keys()];
  settings.locateFile = (library) => addresses.get(library);
  const module = await createPyodideModule(settings);
  addresses.forEach((address) => void URL.revokeObjectURL(address));
  return module;
}

// It returns Pyodide, with site/starting.py imported.
async function imported(files, snapshot) {
  const pyodide = await loadPyodide({
    indexURL: HERE,
    _makeSnapshot: !snapshot,
    _loadSnapshot: snapshot,
    createPyodideModule: async (settings) => {
      const module = await linkedModule(settings, files);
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
  const files = fetch("python.bin").then(filesIn);
  const snapshot = await keptSnapshot().catch(() => undefined);
  // A snapshot that does not start is replaced.
  let pyodide = snapshot && (await imported(files, snapshot).catch(console.warn));
  if (!pyodide) {
    pyodide = await imported(files);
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
