// The map of one head's weights: a row for each query, and a column for each key.

const MAP = { width: 250, left: 62, top: 62, mostBoxes: 1024 };

// A large map is one image. `colourAt` gives each pixel's red, green, blue and opacity, row by row.
function pixelImage(columns, rows, colourAt) {
  const canvas = Object.assign(document.createElement("canvas"), { width: columns, height: rows });
  const image = new ImageData(columns, rows);
  for (let at = 0; at < rows * columns; at++) image.data.set(colourAt(at), 4 * at);
  canvas.getContext("2d").putImageData(image, 0, 0);
  return canvas.toDataURL();
}

function mapImage({ weights, scores }, rows, columns) {
  return pixelImage(columns, rows, (at) => {
    const weight = weights.data[at];
    const shade =
      scores.data[at] === -Infinity
        ? [128, 128, 128, 46]
        : [0, 158, 115, 255 * Math.sqrt(clamp(weight, 0, 1))];
    return isNaN(weight) ? [224, 80, 60, 110] : shade;
  });
}

function mapBoxes(map, across, down) {
  const box = (_, query) => (_, key) => {
    const [weight, x, y] = [
      valueAt(map.weights, query, key),
      MAP.left + key * across,
      MAP.top + query * down,
    ];
    const kind = isNaN(weight)
      ? "nv-undefined"
      : valueAt(map.scores, query, key) === -Infinity
        ? "nv-masked"
        : "";
    const words = kind === "nv-masked" ? "×" : isNaN(weight) ? "NaN" : fixed(weight, 2);
    return `<g class="nv-map-box ${kind}" data-go="t=${query}" data-why="weights:${key}">
      <title>${escapeText(`${map.query_names[query]} → ${map.key_names[key]}`)}: ${fixed(weight)}</title>
      <rect x="${x}" y="${y}" width="${across}" height="${down}" fill-opacity="${kind ? 0.16 : 0.75 * Math.sqrt(clamp(weight, 0, 1))}"/>
      ${across >= 26 && down >= 14 ? svgText(x + across / 2, y + down / 2 + 4, words, 'text-anchor="middle" class="nv-tiny"') : ""}</g>`;
  };
  return map.query_names.flatMap((name, query) => map.key_names.map(box(name, query))).join("");
}

// Labels that do not fit give way to every so many steps' numbers, since half a text would mislead.
// `names` start at the step `first`, and each takes at least `room`.
function mapLabels(names, pitch, label, first = 0, room = 7) {
  const digits = String(first + names.length).length;
  const every =
    pitch >= room
      ? 1
      : ([5, 10, 20, 50, 100, 200, 500, 1000, 2000, 5000].find(
          (n) => n * pitch >= 12 + 7 * digits,
        ) ?? 1e4);
  const size = `font-size="${clamp(pitch + 1, 8, 11.5)}"`;
  return names
    .map((name, step) =>
      (first + step) % every
        ? ""
        : label(
            every > 1 ? first + step : shortened(String(name), 10),
            step,
            every > 1 ? "" : size,
          ),
    )
    .join("");
}

function drawWeightMap(map, { t }, _scene, _available, _column, element) {
  const [rows, columns, room] = [
    map.query_names.length,
    map.key_names.length,
    MAP.width - MAP.left - 4,
  ];
  const [across, down] = [Math.min(46, room / columns), Math.min(46, (room + 30) / rows)];
  if (element.nnvizMap !== map) {
    const [width, height] = [across * columns, down * rows];
    const frame = `x="${MAP.left}" y="${MAP.top}" width="${width}" height="${height}"`;
    const isSmall = rows * columns <= MAP.mostBoxes;
    const body = isSmall
      ? mapBoxes(map, across, down)
      : `<image ${frame} preserveAspectRatio="none" href="${mapImage(map, rows, columns)}"/>`;
    const queries = mapLabels(map.query_names, down, (text, step, size) =>
      svgText(
        MAP.left - 5,
        MAP.top + (step + 0.5) * down + 3.5,
        text,
        `text-anchor="end" ${size} data-go="t=${step}"`,
      ),
    );
    const keys = mapLabels(map.key_names, across, (text, step, size) => {
      const [x, y] = [MAP.left + (step + 0.5) * across, MAP.top - 5];
      const isUpright = String(text).length * 6 <= across || String(text).length === 1;
      return svgText(
        x,
        y,
        text,
        `${size} data-is="w${step}" ${isUpright ? 'text-anchor="middle"' : `transform="rotate(-60 ${x + 3} ${y})"`}`,
      );
    });
    const titles =
      svgText(0, 12, "weights", 'class="nv-title"') +
      svgText(0, 38, "keys →", 'class="nv-soft"') +
      svgText(0, 54, "queries ↓", 'class="nv-soft"');
    const cursor = `<rect class="nv-map-frame" ${frame}/><rect class="nv-map-cursor" x="${MAP.left}" width="${width}" height="${Math.max(down, 2)}"/>`;
    element.innerHTML = svgPicture(
      MAP.width + 12,
      MAP.top + height + 3,
      "The weight that each query gives each key",
      body + queries + keys + titles + cursor,
    );
    element.nnvizMap = map;
    map.pick = ({ y }) => (y < MAP.top ? {} : { t: Math.floor((y - MAP.top) / down) });
  }
  element.querySelector(".nv-map-cursor").setAttribute("y", MAP.top + t * down);
  // Only the open query's weights are those of the picture beside the map.
  for (const box of element.querySelectorAll(".nv-map-box[data-is]"))
    for (const name of ["is", "uses"]) delete box.dataset[name];
  element
    .querySelectorAll(`.nv-map-box[data-go="t=${t}"]`)
    .forEach((box, key) => Object.assign(box.dataset, { is: `w${key}`, uses: `s${key}` }));
  return null;
}
