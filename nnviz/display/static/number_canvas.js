// Shows a NumberPicture: its words as SVG, and its boxes on a canvas above them. Hundreds of boxes
// change at each step, and as elements they would take the browser a whole frame to lay out.

class NumberCanvas {
  constructor(element) {
    element.classList.add("nv-number-picture");
    element.innerHTML = '<div><svg role="img"></svg><canvas aria-hidden="true"></canvas></div>';
    [this.element, this.svg, this.canvas] = [element, ...element.firstChild.children];
    new ResizeObserver(([{ contentRect }]) => {
      this.room = contentRect;
      this.restyle();
    }).observe(element.firstChild);
    // attention.css gives the colour a transition, which is how a change of theme is heard.
    this.canvas.addEventListener("transitionend", () => this.restyle());
    for (const type of ["pointermove", "click"])
      element.addEventListener(type, (event) => this.standFor(this.boxAt(event)));
    if (document.fonts.status === "loading") document.fonts.ready.then(() => this.paint());
  }

  show(picture, why) {
    if (picture.markup !== this.picture?.markup) {
      this.svg.setAttribute("viewBox", `0 0 ${picture.width} ${picture.height}`);
      this.svg.setAttribute("aria-label", picture.description);
      this.svg.innerHTML = picture.markup;
    }
    this.picture = picture;
    this.open = this.chosen = why ? picture.boxes.findLast((box) => box.why === why) : undefined;
    if (this.pointed) this.standFor(picture.boxAt(this.pointed));
    this.paint();
  }

  light(chosen) {
    if (chosen === this.chosen) return;
    this.chosen = chosen;
    this.paint();
  }

  boxAt(event) {
    return this.picture.boxAt(pointIn(this.svg, event));
  }

  // The element takes on the tooltip and the bindings of the box under the pointer.
  standFor(box) {
    this.pointed = box && { x: box.x + box.width / 2, y: box.y + box.height / 2 };
    const title =
      box && (box.value === undefined ? box.title : `${box.title} = ${fixed(box.value)}`);
    for (const [name, value] of Object.entries({
      title,
      "data-why": box?.why,
      "data-go": box?.go,
    })) {
      if (value) this.element.setAttribute(name, value);
      else this.element.removeAttribute(name);
    }
  }

  // Reading styles is dear, so it is not done at each step.
  restyle() {
    const style = getComputedStyle(this.canvas);
    this.look = {
      text: style.color,
      soft: style.fill,
      line: style.stroke,
      accent: style.outlineColor,
      negative: style.getPropertyValue("--nv-negative"),
      positive: style.getPropertyValue("--nv-positive"),
      font: style.fontFamily,
    };
    this.paint();
  }

  // A blank canvas, whose coordinates are those of the SVG.
  freshPen() {
    const { canvas, picture, room } = this;
    const [width, height] = [room.width, room.height].map((size) =>
      Math.floor(size * devicePixelRatio),
    );
    if (canvas.width !== width || canvas.height !== height) {
      Object.assign(canvas, { width, height });
      canvas.style.width = `${width / devicePixelRatio}px`;
    }
    const pen = canvas.getContext("2d");
    pen.resetTransform();
    pen.clearRect(0, 0, width, height);
    const scale = Math.min(room.width / picture.width, room.height / picture.height);
    pen.scale(devicePixelRatio, devicePixelRatio);
    pen.translate(
      (room.width - scale * picture.width) / 2,
      (room.height - scale * picture.height) / 2,
    );
    pen.scale(scale, scale);
    pen.textRendering = "geometricPrecision";
    return pen;
  }

  paint() {
    if (!this.room?.width) return;
    const {
      look,
      open,
      picture: { boxes },
    } = this;
    const related = new Set(boxes.filter(relatedTo(this.chosen)));
    const framed = boxes.filter((box) => box.shade !== undefined);
    const pen = this.freshPen();
    const opacity = (box) => (box.isFaint && !related.has(box) ? 0.62 : 1);
    const outline = (chosen, strokeStyle, lineWidth) => {
      Object.assign(pen, { strokeStyle, lineWidth });
      for (const box of chosen) {
        pen.globalAlpha = opacity(box);
        pen.strokeRect(box.x, box.y, box.width, box.height);
      }
    };

    for (const box of framed.filter((each) => each.shade)) {
      pen.fillStyle = box.value < 0 ? look.negative : (box.colour ?? look.positive);
      pen.globalAlpha = box.shade * opacity(box);
      pen.fillRect(box.x, box.y, box.width * (box.filled ?? 1), box.height);
    }
    outline(framed, look.line, 0.6);
    outline(
      framed.filter((box) => related.has(box)),
      look.accent,
      2.2,
    );
    if (open)
      outline(
        framed.filter((box) => box.why === open.why),
        look.text,
        2.2,
      );

    for (const box of boxes.filter((each) => each.text)) {
      // A label has no frame to light, so its words light up.
      const isLit = box.shade === undefined && related.has(box);
      pen.font = `${box.isBold || isLit ? 700 : 400} ${box.fontSize ?? 12.5}px ${look.font}`;
      pen.fillStyle = isLit ? look.accent : box.isSoft ? look.soft : look.text;
      pen.globalAlpha = opacity(box);
      pen.textAlign = box.align ?? "center";
      const x = box.x + (box.align === "right" ? box.width : box.width / 2);
      pen.fillText(box.text, x, box.y + box.height / 2 + 4);
    }
  }
}
