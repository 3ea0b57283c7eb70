// Starts Pyodide in the same way for the worker and for the build, which runs it under Node.js.

import createPyodideModule from "./pyodide.asm.js";
import { loadPyodide } from "./pyodide.js";

const PACKAGES = "/lib/python3.14/site-packages";

// `files` maps paths among the packages to bytes, and `libraries` lists those that NumPy loads.
// `prepare(module, blank)` is given a copy of the memory from before any code has run.
async function boot({ files, libraries = [], prepare, ...settings }) {
  const pyodide = await loadPyodide({
    ...settings,
    createPyodideModule: async (emscripten) => {
      // A snapshot points into NumPy's compiled code, which must lie at the same addresses each
      // time. It does if Emscripten links it before Python starts.
      emscripten.dynamicLibraries = libraries.map((name) => `${PACKAGES}/${name}`);
      let blank;
      emscripten.preRun.push((module) => (blank = module.HEAP32.slice()));
      const module = await createPyodideModule(emscripten);
      await prepare?.(module, blank);
      return module;
    },
  });
  for (const [name, bytes] of await files) {
    const path = `${PACKAGES}/${name}`;
    pyodide.FS.mkdirTree(path.replace(/\/[^/]*$/, ""));
    // Python only has to find a library that is linked already, and would copy it into its memory.
    pyodide.FS.writeFile(path, libraries.includes(name) ? "" : bytes, { canOwn: true });
  }
  pyodide.runPython("import sys; sys.dont_write_bytecode = True");
  return pyodide;
}

// A snapshot travels as its exclusive or with the blank memory, and a second one restores it.
// What Python has not changed then compresses to nothing. It also keeps the value that it has in the
// browser, as it must: one word says whether the engine has WebAssembly's newer instructions.
function xorWithBlank(snapshot, blank) {
  const [, headerSize] = new Uint32Array(snapshot.buffer, 0, 2);
  const memory = new Int32Array(snapshot.buffer, headerSize);
  for (let at = 0; at < blank.length; at++) memory[at] ^= blank[at];
}
