// The build runs this with Node.js, after boot.js, and names one of the two tasks at its end.
// The folder has Pyodide and the site's Python. The results are the files in `results`.

import { readdirSync, readFileSync, statSync, writeFileSync } from "node:fs";

const folder = `.${PACKAGES}`;
const files = new Map(
  readdirSync(folder, { recursive: true })
    .filter((name) => statSync(`${folder}/${name}`).isFile())
    .map((name) => [name.replaceAll("\\", "/"), new Uint8Array(readFileSync(`${folder}/${name}`))]),
);
// With this name, no path of the builder's computer enters the snapshot.
const settings = { files, indexURL: ".", env: { PYTHONHASHSEED: "0" }, _sysExecutable: "python" };

async function compile() {
  const pyodide = await boot(settings);
  pyodide.pyimport("nnviz.site.rehearsal").rehearse("/compiled.zip");
  writeFileSync("results/compiled.zip", pyodide.FS.readFile("/compiled.zip"));
}

// Pyodide calls snapshots experimental, so try them again with a new version.
async function snapshot() {
  let blank;
  const pyodide = await boot({
    ...settings,
    libraries: JSON.parse(readFileSync("libraries.json")),
    prepare: (_, memory) => (blank = memory),
    _makeSnapshot: true,
  });
  const loaded = pyodide.runPython("from nnviz.site.rehearsal import warm_up; warm_up()");
  const memory = pyodide.makeMemorySnapshot();
  xorWithBlank(memory, blank);
  writeFileSync("results/memory", memory);
  writeFileSync("results/loaded.txt", loaded);
}

await { compile, snapshot }[process.argv[2]]();
