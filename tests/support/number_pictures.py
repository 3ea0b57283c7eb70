"""The pictures of attention and the memories, whose numbers are painted on a canvas."""

_BOXES = """(element) => {
    const { picture, svg, canvas } = element.numbers;
    const frame = canvas.getBoundingClientRect();
    const onScreen = (x, y) => new DOMPoint(x, y).matrixTransform(svg.getScreenCTM());
    const painted = ({ x, y }) => {
        const place = [x - frame.left, y - frame.top].map((each) => each * devicePixelRatio);
        return [...canvas.getContext("2d").getImageData(...place, 1, 1).data];
    };
    return picture.boxes.map(({ x, y, width, height, why = "", is = "", text }) => {
        const middle = onScreen(x + width / 2, y + height / 2);
        const [inside, edge] = [y + 3, y].map((top) => painted(onScreen(x + width / 2, top)));
        return { why: why || "", is, text, middle: [middle.x, middle.y], inside, edge };
    });
}"""


def picture(page):
    return page.locator(".nv-number-picture")


def boxes(page):
    """Each has its middle on the screen, and the RGBA that is painted inside it and on its edge."""
    page.evaluate("new Promise((done) => requestAnimationFrame(() => setTimeout(done)))")
    return picture(page).evaluate(_BOXES)


def box(page, why):
    """The last box that opens this sum."""
    return [each for each in boxes(page) if each["why"] == why][-1]
