// Reads what `_as_bytes` in components.py wrote: a block's data, and what the host adds to it.

function dataIn(bytes) {
  return Object.assign(...JSON.parse(new TextDecoder().decode(bytes)));
}
