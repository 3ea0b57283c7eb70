"""Records the README's animation from the running app: `make demo`."""

import io
from pathlib import Path

from PIL import Image

from benchmarks import chromium
from benchmarks.server import serving
from tests.support.browser import settle

SIZE = {"width": 1366, "height": 768}
COLOURS = 128


def record(address: str) -> list[tuple[Image.Image, int]]:
    """Each frame, and how many milliseconds it stays."""
    frames = []
    with chromium.launched() as browser:
        page = browser.new_page(viewport=SIZE)

        def shoot(milliseconds: int) -> None:
            frames.append((Image.open(io.BytesIO(page.screenshot())).convert("RGB"), milliseconds))

        page.goto(f"{address}/lstm?t=12")
        page.wait_for_selector(".nv-cursor")
        page.wait_for_timeout(1000)
        for step in range(12, 73):
            shoot(600 if 17 <= step <= 21 or step >= 71 else 90)  # slow at each beat
            page.keyboard.press("ArrowRight")
        page.locator("[data-quantity=forget_gate]").click()
        page.wait_for_selector("[data-term]")
        settle(page)
        for _ in range(4):
            shoot(1200)
            page.keyboard.press("ArrowRight")
    return frames


if __name__ == "__main__":
    with serving() as server:
        images, durations = zip(*record(server.address), strict=True)
    # One palette for all frames lets each frame store only what changed.
    both = Image.new("RGB", (SIZE["width"], 2 * SIZE["height"]))
    both.paste(images[0])
    both.paste(images[-1], (0, SIZE["height"]))
    palette = both.quantize(COLOURS, Image.Quantize.FASTOCTREE)
    first, *rest = (image.quantize(palette=palette, dither=Image.Dither.NONE) for image in images)
    target = Path(__file__).with_name("demo.gif")
    first.save(target, save_all=True, append_images=rest, duration=list(durations), loop=0)
    print(f"Wrote {target.name}: {target.stat().st_size / 1e6:.1f} MB")
