// The map of a whole model. Its cursor follows the player through the scene's `raw_spans`, which
// hold the first and the last raw step that each of the open layer's steps takes in, and its
// `raw_middles`, which say where each step stands. A scene lacks whichever is not known.
// A click on another layer is sent up the page as the event "nnviz:open", for the host to answer.

function rawSpan({ data, shape: [steps] }, t) {
  const step = Math.min(t, steps - 1);
  return [data[2 * step], data[2 * step + 1]];
}

function nearestIndex(count, placeOf, at) {
  let best = 0;
  for (let index = 1; index < count; index++) {
    if (Math.abs(placeOf(index) - at) < Math.abs(placeOf(best) - at)) best = index;
  }
  return best;
}

const stepAt = ({ raw_middles: { data } = { data: [] } }, at) =>
  nearestIndex(data.length, (t) => data[t], at);

function stretchWords(map, first, last) {
  map.tokens ??= JSON.parse(map.querySelector(".nv-input").dataset.tokens);
  const tokens = map.tokens.slice(first, last + 1);
  const { rate, start, first: heard } = map.dataset;
  // Times are those of the sound's own file, before which the model may get silence.
  const seconds = (step) => (+start + Math.max(step - heard, 0) / rate).toFixed(3);
  if (last < 0) return "no step of the input";
  if (tokens.length && tokens.length < 9) return `“${tokens.join(" ")}”`;
  if (rate && last < heard)
    return `silence that was put before the sound (${last + 1 - first} samples)`;
  if (rate)
    return `${seconds(first)} to ${seconds(last + 1)} s of the recording (${last + 1 - first} samples)`;
  return first === last ? `input step ${first}` : `input steps ${first} to ${last}`;
}

function lightLayer(map, open) {
  for (const layer of map.querySelectorAll(".nv-layer"))
    layer.classList.toggle("nv-lit", layer === open);
  for (const block of map.querySelectorAll(".nv-group")) block.open ||= block.contains(open);
  const list = map.querySelector(".nv-layers");
  const above = open.offsetTop - list.scrollTop;
  if (above < 0 || above + open.offsetHeight > list.clientHeight)
    list.scrollTop = open.offsetTop - list.clientHeight / 2;
}

// The scene of a long attention holds only a stretch of its steps.
const stepInLayer = (arrays, t) => t + (arrays.first_step?.data[0] ?? 0);

function stepWords(map, open, { arrays, html }, t) {
  const { title, unknown } = open.dataset;
  const step = stepInLayer(arrays, t);
  const own = open.querySelector(".nv-own");
  if (open.querySelector(".nv-untimed")) {
    return unknown === undefined
      ? `${title} has no steps along the input.`
      : `Whether ${title} has steps is not known.`;
  }
  if (arrays.raw_spans)
    return `Step ${step} of ${title} takes in ${stretchWords(map, ...rawSpan(arrays.raw_spans, t))}.`;
  if (own && unknown === undefined)
    return `Step ${step} of ${title} is one of its own ${own.dataset.steps}, not a step of the input.`;
  return html || unknown !== undefined
    ? `What step ${step} of ${title} takes in is not known.`
    : "";
}

function drawOverview({ scene, position }) {
  lightHead({ scene, position });
  const { t } = position;
  const map = document.querySelector(".nv-map");
  const { part, raw_spans: spans, raw_middles: middles } = scene.arrays;
  const open = part && map?.querySelector(`[data-part="${part.data[0]}"]`);
  if (!open) return;
  if (!map.isRestored) restoreMap(map);
  if (!open.classList.contains("nv-lit")) lightLayer(map, open);
  const [steps, ownSteps] = [+map.dataset.steps, open.querySelector(".nv-own")?.dataset.steps];
  const [first, last] = spans && middles ? rawSpan(spans, t) : [0, -1];
  if (middles) map.at = valueAt(middles, t, 0);
  if (ownSteps) map.own = stepInLayer(scene.arrays, t);
  const at = middles ? map.at / steps : 1;
  const own = (stepInLayer(scene.arrays, t) + 0.5) / (ownSteps ?? 1);
  // Each mark is placed by itself, since a variable on the map would restyle all that is in it.
  for (const cursor of map.querySelectorAll(".nv-now"))
    cursor.style.left = `${100 * (cursor.closest(".nv-own") ? own : at)}%`;
  for (const { style } of map.querySelectorAll(".nv-read")) {
    style.left = `${(100 * Math.max(first, 0)) / steps}%`;
    style.right = `${100 - (100 * (last + 1)) / steps}%`;
  }
  // Each cursor shows only on the axis that the open layer is on.
  map.classList.toggle("nv-off-input", !middles);
  map.classList.toggle("nv-unlit", last < 0);
  for (const strip of map.querySelectorAll(".nv-own"))
    strip.classList.toggle("nv-followed", strip.dataset.steps === ownSteps);

  setText(map.querySelector(".nv-reading span"), stepWords(map, open, scene, t));
  const answer = map.querySelector(".nv-belief");
  if (answer) {
    const readings = (answer.readings ??= JSON.parse(answer.dataset.readings));
    const isFollowed = answer.querySelector(".nv-own")?.dataset.steps === ownSteps;
    const cursor = ownSteps ? own : at;
    const [, words] = readings[nearestIndex(readings.length, (n) => readings[n][0], cursor)];
    // A model may answer only at its last few steps, and then it has no answer before them.
    const [[start], [next] = [Infinity]] = readings;
    const hasBegun = next < start || cursor >= start - (next - start);
    setText(answer.querySelector("output"), isFollowed && hasBegun ? words : "");
  }
}

// What a click asks for: a layer, a unit, and a place on the input's axis or a layer's own step.
function pickedOnMap({ target, clientX }, map) {
  const { part, place, unit, at } = target.closest("[data-part], [data-at]")?.dataset ?? {};
  const picked = { part, place, unit, at: at && +at };
  const along = target.closest(".nv-along");
  if (!along) return picked;
  const frame = along.getBoundingClientRect();
  const [share, ownSteps] = [
    (clientX - frame.left) / frame.width,
    along.closest(".nv-own")?.dataset.steps,
  ];
  return ownSteps
    ? { ...picked, own: Math.floor(share * ownSteps) }
    : { ...picked, at: share * map.dataset.steps };
}

function listenToOverview(player, signal) {
  const goTo = (at) =>
    player.scene.arrays.raw_middles && player.go({ t: stepAt(player.scene.arrays, at) });
  const clicked = (event) => {
    const [{ target }, map] = [event, document.querySelector(".nv-map")];
    if (
      !player.scene.arrays.part ||
      !target.closest?.(".nv-map, .nv-finding") ||
      target.closest(".nv-tools")
    )
      return;
    const { part, place, unit, at, own } = pickedOnMap(event, map);
    if (target.closest("summary .nv-along")) event.preventDefault(); // Only a block's name folds it.
    player.pause();
    // On a map that leads to another page, the lit layer is not open yet either.
    const isOpen =
      +part === player.scene.arrays.part.data[0] && !target.closest("[data-leads-away]");
    if (part !== undefined && (place !== undefined || !isOpen)) {
      const detail = { part, place, unit, at: at ?? map?.at, own: own ?? map?.own };
      target.dispatchEvent(new CustomEvent("nnviz:open", { bubbles: true, detail }));
    } else if (at !== undefined) goTo(at);
    else if (own !== undefined && target.closest(".nv-followed"))
      player.go({ t: own - stepInLayer(player.scene.arrays, 0) });
    if (target.closest(".nv-finding button"))
      map?.scrollIntoView({ behavior: "smooth", block: "nearest" });
  };
  // While the clip plays, the cursor keeps time with it.
  const played = ({ target: clip }) => {
    const map = clip.closest(".nv-overview")?.querySelector(".nv-map");
    const follow = () => {
      if (signal.aborted || !clip.isConnected) return;
      goTo(clip.currentTime * map.dataset.rate);
      if (!clip.paused) requestAnimationFrame(follow);
    };
    if (!map) return;
    player.pause();
    follow();
  };
  listenToMapTools(signal);
  listenToHeads(player, signal);
  document.addEventListener("click", clicked, { signal });
  document.addEventListener("play", played, { capture: true, signal });
}
