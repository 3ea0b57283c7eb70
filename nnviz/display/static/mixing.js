// The mixing map: a row for each step's result, and a column for each step that it is made from.
// It lies outside the player, and follows it. Its numbers are the scene's `mixing`.

const MIXING = {
  side: 280, // This is also the most boxes on a side.
  left: 58,
  top: 58,
  closeUp: 20, // A map with more than twice this many steps has a close-up beside it.
  mostWork: 4e7, // A map that takes more products than this shows only a stretch of its rows.
};
const IDENTITY =
  "The sum is an identity for this input, and not a cause: where gates or scores make the weights, those depend on other steps too.";

const mixingShade = (weight, largest) => Math.sqrt(Math.min(1, Math.abs(weight) / (largest || 1)));

function mixingBoxes({ boxes, places, wide, high }, largest, width, height) {
  if (boxes.length > MAP.mostBoxes) {
    const href = pixelImage(wide, high, (at) => [
      ...(boxes[at] < 0 ? [47, 126, 216] : [224, 80, 60]),
      255 * mixingShade(boxes[at], largest),
    ]);
    return `<image width="${wide * width}" height="${high * height}" preserveAspectRatio="none" href="${href}"/>`;
  }
  return Array.from(boxes, (weight, at) => {
    const [row, column] = [Math.floor(at / wide), at % wide];
    const number =
      width >= 30 && height >= 14
        ? svgText((column + 0.5) * width, (row + 0.5) * height + 4, fixed(weight, 2))
        : "";
    const box = `<rect x="${column * width}" y="${row * height}" width="${width}" height="${height}" fill-opacity="${0.85 * mixingShade(weight, largest)}"/>`;
    return weight
      ? `<g class="nv-weight-box ${signClass(weight)}"><title>${places[2 * at]} ← ${places[2 * at + 1]}: ${FORMATS.e(weight)}</title>${box}${number}</g>`
      : "";
  }).join("");
}

// Draws a part of the map, and gives the element what a click and the cursor need to know.
function drawMixingPart(element, part, largest, scene, caption) {
  const [across, down] = [part.wide * part.across, part.high * part.down].map((count) =>
    Math.min(46, MIXING.side / count),
  );
  const names = (known, first, count) =>
    Array.from({ length: count }, (_, n) => known?.[first + n] ?? first + n);
  // Words are shown wherever they fit, but steps' numbers need not all be.
  const labels = (known, first, count, pitch, label) =>
    mapLabels(names(known, first, count), pitch, label, first, known ? 7 : 20);
  const rows = labels(scene.labels, part.top, part.rows, down, (text, n, size) =>
    svgText(-5, (n + 0.5) * down + 3.5, text, `text-anchor="end" ${size}`),
  );
  const columns = labels(scene.mixing.sources, part.left, part.columns, across, (text, n, size) => {
    const [x, isUpright] = [(n + 0.5) * across, !size || String(text).length * 6.5 <= across];
    return svgText(
      x,
      -5,
      text,
      `${size} ${isUpright ? 'text-anchor="middle"' : `transform="rotate(-60 ${x + 3} -5)"`}`,
    );
  });
  const [width, height] = [part.columns * across, part.rows * down];
  const body = `${mixingBoxes(part, largest, across * part.across, down * part.down)}${rows}${columns}
    <rect class="nv-map-frame" width="${width}" height="${height}"/><rect class="nv-mixing-cursor" width="${width}"/><rect class="nv-mixing-mark"/>`;
  const [left, top] = [scene.labels ? MIXING.left : 36, scene.mixing.sources ? MIXING.top : 34];
  const picture = svgPicture(
    left + MIXING.side + 16,
    top + height + 4,
    "The weight that each step's result gives each step",
    `<g transform="translate(${left} ${top})">${body}</g>`,
  );
  element.innerHTML = `${picture}<small>${caption}</small>`;
  Object.assign(element, { shown: part, across, down });
}

function markOnMixing(element, t, s) {
  const { shown: part, across, down } = element;
  const [cursor, mark] = element.querySelectorAll(".nv-mixing-cursor, .nv-mixing-mark");
  const place = (rect, sizes) =>
    Object.entries(sizes).forEach(([name, size]) => rect.setAttribute(name, size));
  const [width, height] = [Math.max(across, 6), Math.max(down, 6)];
  const y = (t - part.top + 0.5) * down - height / 2;
  place(cursor, { y, height });
  place(mark, {
    x: (s - part.left + 0.5) * across - width / 2,
    y,
    height,
    width: s >= part.left && s < part.left + part.columns ? width : 0,
  });
}

// The entry under a click. In a box that stands for many, it is the one whose weight is drawn.
function pickedOnMixing(event) {
  const element = event.target.closest("svg")?.parentElement;
  if (!element?.shown) return null;
  const { shown: part, across, down } = element;
  const { x, y } = pointIn(element.querySelector("g"), event);
  const [row, column] = [Math.floor(y / down), Math.floor(x / across)];
  if (row < 0 || row >= part.rows || column < 0 || column >= part.columns) return null;
  const at = Math.floor(row / part.down) * part.wide + Math.floor(column / part.across);
  return part.boxes[at]
    ? part.places.slice(2 * at, 2 * at + 2)
    : [part.top + row, part.left + column];
}

function drawWholeMixing(element, mix, scene, t) {
  const most = Math.max(1, Math.floor(MIXING.mostWork / MIXING_FORMS[mix.form].work(mix)));
  const top = Math.floor(t / most) * most;
  if (element.mix === mix && element.shown.top === top) return;
  const part = pooledWeights(
    mix,
    { top, rows: Math.min(most, scene.steps - top), left: 0, columns: mix.columns },
    MIXING.side,
  );
  const key = (sign, word) =>
    `<i class="nv-swatch ${signClass(sign)}"></i> ${word}${Number(part.largest.toPrecision(2))}`;
  const signs = [1, -1].filter((sign) => part.boxes.some((weight) => weight * sign > 0));
  const over = [
    part.down * part.across > 1 && `${part.down}×${part.across} steps`,
    mix.terms && "the channels",
  ].filter(Boolean);
  const caption = [
    signs.length
      ? `Full colour: ${signs.map((sign) => key(sign, sign < 0 ? "−" : "")).join(" ")}.`
      : "Every weight is 0.",
    over.length ? `A box has the largest weight over ${over.join(" and ")}.` : "",
    part.rows < scene.steps ? `These are rows ${top} to ${top + part.rows - 1}.` : "",
  ];
  drawMixingPart(element, part, part.largest, scene, caption.join(" "));
  element.mix = mix;
}

const tapsAt = (mix, t) => [...bySource(mix, t, mix.weights).keys()].sort((a, b) => a - b);

function drawCloseUp(element, mix, scene, t, source, largest) {
  const rows = Math.min(MIXING.closeUp, scene.steps);
  const covered = mix.offsets
    ? mix.starts.data[rows - 1] + mix.offsets.data.at(-1) + 1
    : MIXING.closeUp;
  const columns = Math.min(covered, mix.columns);
  const top = scrolled(element.shown?.top, t - 5, t + 5, rows, scene.steps);
  // The columns are those on the diagonal, or under a band, unless one elsewhere has been clicked.
  const under = (row) => (mix.offsets ? (tapsAt(mix, row).at(0) ?? 0) : row);
  const beside = scrolled(
    under(top),
    under(t),
    mix.offsets ? (tapsAt(mix, t).at(-1) ?? 0) : t,
    columns,
    mix.columns,
  );
  const isAway = source !== undefined && (source < beside || source >= beside + columns);
  const left = isAway ? scrolled(undefined, source, source, columns, mix.columns) : beside;
  if (element.mix === mix && element.shown.top === top && element.shown.left === left) return;
  drawMixingPart(
    element,
    pooledWeights(mix, { top, rows, left, columns }, MIXING.side),
    largest,
    scene,
    `A close-up at the cursor.${columns > MIXING.side ? " It is pooled too." : ""}`,
  );
  element.mix = mix;
}

function mixingTitle({ scene, position }) {
  const { name, words } = scene.mixing;
  const place = [
    scene.layers > 1 && `${scene.layer_word} ${position.layer}`,
    position.reverse && "backward",
    scene.rows > 1 && `batch row ${position.row}`,
  ];
  const whose = [name, ...place, `${scene.unit_word} ${position.unit}`].filter(Boolean).join(", ");
  return `<b>${escapeText(whose)}.</b> Each row ↓ is the ${escapeText(words.result)} at one ${scene.step_word}, as a weighted sum of every step's ${escapeText(words.value)} →.
    Click an entry${words.keep ? " for the gates that made it" : " to go there"}.`;
}

function drawMixing(player) {
  const [root, { scene, position }] = [document.querySelector(".nv-mixing"), player];
  if (!root) return;
  const { mixing } = scene;
  const mix = mixing?.units?.[position.unit];
  if (root.scene !== scene || root.unit !== position.unit) {
    const waiting =
      mixing && (mixing.refusal ?? `The map of ${scene.unit_word} ${position.unit} is on its way.`);
    root.innerHTML = !mix
      ? `<p class="nv-prose">${escapeText(waiting ?? "")}</p>`
      : `<p class="nv-mixing-title">${mixingTitle(player)}</p>
        <div class="nv-mixing-parts"><div class="nv-whole"></div><div class="nv-close-up" hidden></div><div class="nv-mixing-sum"></div></div>
        <div class="nv-chain"></div><p class="nv-mixing-rule">${escapeText(mixing.words.rule)} ${IDENTITY}</p>`;
    Object.assign(root, { scene, unit: position.unit, drawn: "" });
    // A heavy map comes one unit at a time. A scene that is on its way will ask again if it must.
    if (mixing?.units && !mix && !player.awaited) player.host.request(position);
  }
  const [{ t }, source] = [position, root.source < mix?.columns ? root.source : undefined];
  if (!mix || root.drawn === `${t} ${source}`) return;
  root.drawn = `${t} ${source}`;
  const [whole, closeUp, sum, chain] = root.querySelectorAll(
    ".nv-whole, .nv-close-up, .nv-mixing-sum, .nv-chain",
  );
  const terms = mixingTerms(mix, t);
  const chosen = source ?? terms[0]?.s ?? Math.min(t, mix.columns - 1);
  drawWholeMixing(whole, mix, scene, t);
  closeUp.hidden = scene.steps <= 2 * MIXING.closeUp && mix.columns <= MIXING.side;
  if (!closeUp.hidden) drawCloseUp(closeUp, mix, scene, t, source, whole.shown.largest);
  for (const map of closeUp.hidden ? [whole] : [whole, closeUp]) markOnMixing(map, t, chosen);
  const hadFocus = sum.contains(document.activeElement);
  sum.innerHTML = mixingSum(mix, mixing, t, chosen, terms, `${scene.step_word} ${t}`);
  if (hadFocus) sum.querySelector(".nv-picked button")?.focus({ preventScroll: true });
  if (mixing.words.keep) chain.innerHTML = mixingChain(mix, mixing.words, t, chosen);
}

function listenToMixing(player, signal) {
  const clicked = (event) => {
    const root = event.target.closest?.(".nv-mixing");
    const listed = root && event.target.closest("[data-source]");
    const picked = listed
      ? [player.position.t, +listed.dataset.source]
      : root && pickedOnMixing(event);
    if (!picked) return;
    root.source = picked[1];
    player.step(picked[0] - player.position.t);
  };
  document.addEventListener("click", clicked, { signal });
}
