// The player: it holds a position in a scene and shows the scene's numbers there.
// It knows nothing of its host, which is told of moves and asked for other scenes:
//   host.moved(position)    after every move
//   host.request(position)  when the position needs another layer, direction or row, or the sums
//   host.keepsKeys          optionally, a selector of the controls whose keys are never the player's

const DRAWINGS = {
  grid: drawGrid,
  window: drawWindow,
  cone: drawCone,
  bars: drawBars,
  attention: drawAttention,
  weight_map: drawWeightMap,
  memory: drawMemory,
  text: drawText,
  guesses: drawGuesses,
};
const PLACE_KEYS = ["layer", "reverse", "row"]; // Each has a scene of its own.
const SPEEDS = { slow: 2, normal: 8, fast: 60 }; // These are steps a second.
const ICONS = {
  first: "M3 3h2v10H3zM13 3v10L6 8z",
  back: "M11 2.5L5 8l6 5.5l1.3-1.4L7.9 8l4.4-4.1z",
  play: "M4 2v12l10-6z",
  pause: "M3.5 2.5h3v11h-3zM9.5 2.5h3v11h-3z",
  next: "M5 2.5L11 8l-6 5.5l-1.3-1.4L8.1 8L3.7 3.9z",
  last: "M11 3h2v10h-2zM3 3v10l7-5z",
};

function iconButton(name, label) {
  return `<button data-action="${name}" aria-label="${label}" title="${label}">
    <svg viewBox="0 0 16 16" aria-hidden="true"><path d="${ICONS[name]}"/></svg></button>`;
}

function selectMarkup(key, label, choices) {
  const options = choices.map(([value, text]) => `<option value="${value}">${text}</option>`);
  return choices.length > 1
    ? `<select data-key="${key}" aria-label="${label}">${options.join("")}</select>`
    : "";
}

class Player {
  constructor(parent, host) {
    this.host = host;
    this.root = parent.appendChild(document.createElement("div"));
    Object.assign(this.root, { className: "nv nv-player", tabIndex: -1 });
    this.root.dataset.testid = "player";
    this.root.innerHTML = `<div class="nv-bar" role="group" aria-label="Player">
        ${iconButton("first", "First step")}${iconButton("back", "Step back")}${iconButton("play", "Play")}
        ${iconButton("next", "Step forward")}${iconButton("last", "Last step")}
        <input type="range" min="0" data-key="t" aria-label="Step"><span class="nv-where"><b class="nv-step"></b> <small class="nv-count"></small></span>
        <span class="nv-selects"></span>
        ${selectMarkup(
          "speed",
          "Speed",
          Object.keys(SPEEDS).map((name) => [name, name]),
        )}
        <button data-action="help" aria-label="Keyboard keys" title="Keyboard keys">?</button></div>
      <div class="nv-scene"></div><div class="nv-hidden" role="status"></div>
      <div class="nv-help" popover><b>Keys</b><dl>${KEYS.map(([key, use]) => `<dt>${key}</dt><dd>${use}</dd>`).join("")}</dl></div>`;
    this.help = this.find(".nv-help");
    this.find("[data-key=speed]").value = "normal";
    this.closing = new AbortController();
  }

  find(selector) {
    return this.root.querySelector(selector);
  }

  // Shows a scene at `position`, or as near to where the player stands as the scene allows.
  show(encoded, position = this.position) {
    const firstTime = !this.scene;
    const scene = (this.scene = decodeScene(encoded));
    const { layer, reverse, row, units } = scene.where;
    if (this.awaited && PLACE_KEYS.every((key) => +scene.where[key] === this.awaited[key])) {
      [position, this.awaited] = [this.awaited, null];
    }
    const unit = units.includes(position.unit) ? position.unit : units[0];
    const why = !scene.sums || sumAt(scene, { ...position, t: 0, unit }) ? position.why : "";
    this.position = {
      t: clamp(position.t, 0, scene.steps - 1),
      unit,
      why,
      layer,
      reverse: +reverse,
      row,
    };
    if (scene.html !== this.html) this.find(".nv-scene").innerHTML = this.html = scene.html;
    this.update = bind(this.root, scene.arrays);
    Object.assign(this.root.dataset, {
      steps: scene.steps,
      picture: scene.drawings[0]?.type ?? "",
    });
    this.find("[data-key=t]").max = scene.steps - 1;
    setText(
      this.find(".nv-count"),
      `· ${scene.steps} ${scene.steps > 1 ? scene.steps_word || `${scene.step_word}s` : scene.step_word}`,
    );
    this.drawSelects();
    if (firstTime) this.listen();
    this.draw();
  }

  drawSelects() {
    const { scene } = this;
    const counted = (word, count) => Array.from({ length: count }, (_, n) => [n, `${word} ${n}`]);
    const layers = [
      ...(scene.input_is_a_layer ? [[-1, "input"]] : []),
      ...counted(scene.layer_word, scene.layers),
    ];
    const html = [
      selectMarkup(
        "layer",
        scene.layer_word.replace(/^./, (first) => first.toUpperCase()),
        layers,
      ),
      selectMarkup(
        "reverse",
        "Direction",
        [
          [0, "forward"],
          [1, "backward"],
        ].slice(0, scene.directions),
      ),
      selectMarkup("row", "Batch row", counted("row", scene.rows)),
      selectMarkup(
        "unit",
        scene.unit_word,
        scene.where.units.map((unit) => [unit, `${scene.unit_word} ${unit}`]),
      ),
    ].join("");
    if (html !== this.selects) this.find(".nv-selects").innerHTML = this.selects = html;
  }

  listen() {
    const { signal } = this.closing;
    const actions = {
      first: () => this.step(-Infinity),
      back: () => this.step(-1),
      play: () => this.toggle(),
      next: () => this.step(1),
      last: () => this.step(Infinity),
      help: () => this.help.showPopover(),
    };
    const clicked = (event) => {
      const { action, why, go } =
        event.target.closest?.("[data-action], [data-why], [data-go]")?.dataset ?? {};
      const drawing = event.target.closest?.("[data-drawing]");
      const svg = event.target.closest?.("svg");
      const pick = this.scene.drawings[this.drawingElements().indexOf(drawing)]?.pick;
      const move = Object.fromEntries(
        Object.entries(go ? pairsIn(go) : {}).map(([key, value]) => [key, +value]),
      );
      const isOpen =
        why === this.position.why &&
        Object.keys(move).every((key) => move[key] === this.position[key]);
      if (action && this.root.contains(event.target)) actions[action]();
      else if (why !== undefined) this.go({ ...move, why: isOpen ? "" : why });
      else if (go) this.go(move);
      else if (pick && svg) this.go(pick(pointIn(svg, event)));
    };
    const pressed = (event) => {
      const picked = event.button === 0 && pickedOnChart(event);
      if (picked) this.go(picked);
    };
    const chosen = ({ target }) =>
      target.dataset.key in this.position && this.go({ [target.dataset.key]: +target.value });
    document.addEventListener("click", clicked, { signal });
    document.addEventListener("pointerdown", pressed, { capture: true, signal });
    this.root.addEventListener("input", chosen, { signal });
    listenToKeys(this, signal);
    listenToPointing(this.root, signal);
    listenToNumbers(this.root, signal);
    listenToOverview(this, signal);
    listenToMixing(this, signal);
    watchPage(() => this.drawOnPage(), signal);
    const resized = new ResizeObserver(([{ contentRect }]) => {
      if (contentRect.width !== this.width) requestAnimationFrame(() => this.draw());
      this.width = contentRect.width;
    });
    resized.observe(this.root);
    signal.addEventListener("abort", () => resized.disconnect());
  }

  close() {
    this.pause();
    this.closing.abort();
    this.root.remove();
  }

  go(change) {
    const wanted = { ...this.position, ...change };
    if (PLACE_KEYS.some((key) => wanted[key] !== this.position[key])) {
      this.awaited = wanted; // Its step may lie beyond the present scene.
      this.host.request(wanted);
      return;
    }
    if (!this.scene.where.units.includes(wanted.unit)) wanted.unit = this.position.unit;
    const opened = Boolean(wanted.why) !== Boolean(this.position.why);
    if (wanted.t !== this.position.t) this.flow();
    this.position = { ...wanted, t: clamp(wanted.t, 0, this.scene.steps - 1) };
    // A unit or a sum that is chosen while another scene is on its way holds there too.
    if (this.awaited) Object.assign(this.awaited, { unit: wanted.unit, why: wanted.why });
    this.draw();
    if (opened && wanted.why && !this.scene.sums) this.host.request(this.position);
  }

  // Values run along the wires for a moment after each step. The animation is dear to draw, and
  // between quick steps it would only flicker, so it waits to see whether another step follows.
  flow() {
    const set = (flowing) => this.root.classList.toggle("nv-flowing", flowing);
    this.flowTimers?.forEach(clearTimeout);
    set(Boolean(this.playing) && this.find("[data-key=speed]").value !== "fast");
    this.flowTimers = [setTimeout(set, 150, true), setTimeout(set, 1000, false)];
  }

  step(by) {
    this.pause();
    this.go({ t: this.position.t + by });
  }

  nextUnit(by) {
    const { units } = this.scene.where;
    this.go({ unit: units.at((units.indexOf(this.position.unit) + by) % units.length) });
  }

  toggle() {
    if (this.playing) this.pause();
    else this.play();
  }

  play({ loop = false } = {}) {
    const ends = () =>
      this.scene.plays_backward ? [this.scene.steps - 1, 0] : [0, this.scene.steps - 1];
    let due = performance.now();
    const frame = (now) => {
      this.playing = requestAnimationFrame(frame);
      if (now < due - 4) return;
      const [start, end] = ends();
      due = Math.max(due + 1000 / SPEEDS[this.find("[data-key=speed]").value], now);
      this.go({ t: this.position.t === end ? start : this.position.t + Math.sign(end - start) });
      if (this.position.t === end && !loop) this.pause();
    };
    this.setPlaying(requestAnimationFrame(frame));
  }

  pause() {
    cancelAnimationFrame(this.playing);
    if (this.playing) this.setPlaying(0);
  }

  setPlaying(request) {
    const button = this.find("[data-action=play]");
    this.playing = request;
    button.title = button.ariaLabel = request ? "Pause" : "Play";
    button.querySelector("path").setAttribute("d", request ? ICONS.pause : ICONS.play);
    this.announce();
  }

  drawingElements() {
    return [...this.root.querySelectorAll("[data-drawing]")];
  }

  draw() {
    const { scene, position } = this;
    const column = scene.where.units.indexOf(position.unit);
    const label = scene.labels ? ` “${scene.labels[position.t]}”` : "";
    this.width ||= this.root.clientWidth; // Measuring forces a layout, so it is done once.
    this.drawingElements().forEach((element, index) => {
      const drawing = scene.drawings[index];
      const html = DRAWINGS[drawing.type](drawing, position, scene, this.width, column, element);
      if (html !== null) element.innerHTML = html;
    });
    this.root.dataset.step = position.t;
    setText(this.find(".nv-step"), `${scene.step_word} ${position.t}${label}`);
    for (const control of this.root.querySelectorAll("[data-key]:not([data-key=speed])")) {
      if (control.value !== String(position[control.dataset.key]))
        control.value = position[control.dataset.key];
    }
    this.update(position, column);
    this.drawWhy();
    this.drawOnPage();
    lightRelated(this.root);
    this.announce();
    this.host.moved(position);
  }

  drawWhy() {
    const { scene, position } = this;
    const [panel, opened] = [this.find(".nv-why"), sumAt(scene, position)];
    if (!panel) return;
    panel.hidden = !opened;
    this.root.classList.toggle("nv-asking", Boolean(opened));
    if (!opened) return;
    const { name, sum, step, column, number } = opened;
    const holds = (array) => scene.arrays[array] && valueAt(scene.arrays[array], step, column);
    const about =
      sum.about ||
      `${name.replace(/[_.]/g, " ")} of ${scene.unit_word} {column} at ${scene.step_word} {step}`;
    const title = about
      .replace("{step}", step)
      .replace("{column}", sum.column_names?.[column] ?? number);
    drawSum(
      panel,
      `Why: ${title}`,
      { ...sum, forced: holds(`${name}.forced`), ended: holds("idle"), masked: holds("masked") },
      step,
      column,
    );
  }

  drawOnPage() {
    light(this.position);
    drawOverview(this);
    drawMixing(this);
    for (const chart of followedCharts()) drawCursor(chart, this.position);
  }

  // Screen readers hear the readout once the player comes to rest.
  announce() {
    clearTimeout(this.announcing);
    if (this.playing) return;
    this.announcing = setTimeout(() => {
      const words = (selector, read) =>
        [...this.root.querySelectorAll(selector)]
          .filter((each) => !each.closest("[hidden]"))
          .map(read);
      const results = words(".nv-result", (result) => result.textContent).join(", ");
      // biome-ignore lint/performance/useDomNodeTextContent: Hidden words must not be read out.
      const sentences = words(".nv-sentence", (sentence) => sentence.innerText).join(" ");
      this.find("[role=status]").textContent =
        `${this.find(".nv-step").textContent}. ${sentences} ${results}`;
    }, 400);
  }
}
