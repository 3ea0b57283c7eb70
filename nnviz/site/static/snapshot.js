// A first visit keeps a snapshot of Python's memory once NumPy and nnviz are imported, and later
// visits begin from it. It is taken before any message is read, so nothing of the visitor's is in it.
// Pyodide calls snapshots experimental, so try them again with a new version.

const SNAPSHOT = "snapshot"; // It lies with its build's files, so that it goes when they do.

async function keptSnapshot() {
  const kept = await caches.match(SNAPSHOT, { cacheName: HERE });
  // Python notes at its start what the browser can do, and another version may do less.
  if (kept?.headers.get("Made-By") === navigator.userAgent)
    return new Uint8Array(await kept.arrayBuffer());
}

async function keepSnapshot(pyodide) {
  if (!self.caches) return;
  const memory = pyodide.makeMemorySnapshot();
  const cache = await caches.open(HERE);
  await cache.put(SNAPSHOT, new Response(memory, { headers: { "Made-By": navigator.userAgent } }));
}
