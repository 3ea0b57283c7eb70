// The worker's downloads. It tells the page what it is waiting for, so that the page can notice a stall.

const CONNECTION = "Check your connection, and reload.";
const HOST = "Reload. If that does not help, ask the site's owner to copy the whole site again.";
const DAMAGED =
  "Reload, or try a newer browser. If neither helps, ask the site's owner to copy the whole site again.";

const downloading = new Set();
const tellProgress = () => postMessage({ awaited: [...downloading] });

// Pyodide only logs some failures, and then waits for ever. So they are reported where they arise.
let giveUp;
const givenUp = new Promise(
  (_, reject) => (giveUp = (reason, fix) => reject(Object.assign(new Error(reason), { fix }))),
);

async function readToEnd(response) {
  for (const reader = response.body.getReader(); !(await reader.read()).done; ) tellProgress();
}

// Pyodide takes no other way to download, so it is given this in place of the browser's own.
const plainFetch = fetch;
self.fetch = async (address, options) => {
  const library = BUILT.libraries.find((each) => String(address).endsWith(each));
  if (library) return new Response((await files).get(library));
  const name = String(address).split("/").at(-1);
  const lost = () => giveUp(`${name} could not be downloaded.`, CONNECTION);
  downloading.add(name);
  tellProgress();
  const response = await plainFetch(address, options).catch(lost);
  if (response && !response.ok) giveUp(`The site answered ${response.status} for ${name}.`, HOST);
  if (!response?.ok) return givenUp;
  readToEnd(response.clone()).then(() => {
    downloading.delete(name);
    tellProgress();
  }, lost);
  // A browser compiles WebAssembly only under its own content type, which not every server knows.
  const type = "application/wasm";
  const isMislabelled = name.endsWith(".wasm") && response.headers.get("Content-Type") !== type;
  return isMislabelled
    ? new Response(response.body, { headers: { "Content-Type": type } })
    : response;
};

const instantiate = WebAssembly.instantiateStreaming;
WebAssembly.instantiateStreaming = (...given) =>
  instantiate(...given).catch((error) => {
    giveUp(String(error), DAMAGED);
    throw error;
  });

// A view cannot wait for a promise, and a worker may block.
function downloadAtOnce(name) {
  const request = Object.assign(new XMLHttpRequest(), { responseType: "arraybuffer" });
  request.open("GET", name, false);
  postMessage({ awaited: [name] });
  try {
    request.send();
  } catch {
    return undefined;
  } finally {
    postMessage({ awaited: null });
  }
  return request.status === 200 ? request.response : undefined;
}

const gunzipped = async (name) =>
  (await fetch(name)).body.pipeThrough(new DecompressionStream("gzip"));

async function fill(bytes, name) {
  let at = 0;
  const write = (chunk) => {
    bytes.set(chunk, at);
    at += chunk.length;
  };
  await (await gunzipped(name)).pipeTo(new WritableStream({ write }));
}

// site/archives.py describes the format.
async function filesIn(name) {
  const bytes = new Uint8Array(await new Response(await gunzipped(name)).arrayBuffer());
  let at = bytes.indexOf("\n".charCodeAt(0)) + 1;
  const sizes = JSON.parse(new TextDecoder().decode(bytes.subarray(0, at)));
  return new Map(sizes.map(([name, size]) => [name, bytes.subarray(at, (at += size))]));
}
