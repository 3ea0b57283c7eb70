"""In Chromium: the time for a step, the frame rate of playing, and the repaint after a change."""

from collections.abc import Iterator
from pathlib import Path
from urllib.parse import urlencode

import numpy as np
from playwright.sync_api import Page

from benchmarks import chromium
from benchmarks.classroom import VIEWS
from benchmarks.report import table, verdict
from benchmarks.server import serving

PAGES = ("lstm", "gru", "conv1d", "lppool1d")
STEPS = 500
_LENGTHS = {"conv1d": STEPS + 3, "lppool1d": STEPS * 4}  # that give as many outputs


def _open(page: Page, address: str, name: str, **changes: int) -> None:
    page.goto(f"{address}/{name}?{urlencode(VIEWS[name][0] | changes)}")
    page.wait_for_selector(".nv-cursor", state="attached")
    page.wait_for_timeout(500)


def _timed(page: Page, stopwatch: str, key: str) -> float:
    page.evaluate(f"stopwatch.{stopwatch}()")
    page.keyboard.press(key)
    return page.evaluate("stopwatch.result")


def _columns(page: Page, actions: Iterator[float], limit: float) -> list[str]:
    """The actions' times, and the processor time of the page's thread, which load barely moves."""
    devtools = page.context.new_cdp_session(page)
    devtools.send("Performance.enable", {"timeDomain": "threadTicks"})
    times = list(actions)
    metrics = devtools.send("Performance.getMetrics")["metrics"]
    work = next(each["value"] for each in metrics if each["name"] == "TaskDuration")
    median, p95 = np.percentile(times, [50, 95])
    spread = [f"{each:.1f} ms" for each in (median, p95, 1000 * work / len(times))]
    return [*spread, verdict(median < limit)]


def _stepping(page: Page, address: str, name: str) -> list[object]:
    sent: list[object] = []
    page.on("websocket", lambda socket: socket.on("framesent", lambda frame: sent.append(frame)))
    _open(page, address, name, length=_LENGTHS.get(name, STEPS))
    if (steps := page.get_by_test_id("player").get_attribute("data-steps")) != str(STEPS):
        raise RuntimeError(f"/{name} has {steps} steps, not {STEPS}.")
    sent.clear()

    def presses() -> Iterator[float]:
        for index in range(51):
            page.wait_for_timeout(index % 17)  # so that presses fall all over a frame
            yield _timed(page, "step", "ArrowRight")

    columns = _columns(page, presses(), 20)
    page.locator("[data-key=speed]").select_option("fast")
    page.locator("[data-action=play]").click()
    rate = page.evaluate("stopwatch.playing(3000)")
    return [f"`/{name}`", *columns, f"{rate:.1f}", len(sent)]


def _repainting(page: Page, address: str, name: str) -> list[object]:
    _open(page, address, name)
    option = VIEWS[name][1]

    def changes() -> Iterator[float]:
        for value in [5, 3, 6, 2, 7, 4, 8] * 2:
            page.locator(f".st-key-{option} input").fill(str(value))
            yield _timed(page, "repaint", "Enter")
            page.wait_for_timeout(100)

    return [f"`/{name}`", f"`{option}`", *_columns(page, changes(), 300)]


def main() -> None:
    with serving() as server, chromium.launched() as browser:

        def pages() -> Iterator[tuple[Page, str, str]]:
            for name in PAGES:
                with context.new_page() as page:
                    yield page, server.address, name

        context = browser.new_context(viewport={"width": 1366, "height": 768})
        context.add_init_script(path=Path(__file__).with_suffix(".js"))
        times = ["Median", "95th percentile", "Page's CPU"]
        table(
            f"Stepping and playing {STEPS} steps, in Chromium {browser.version}",
            ["Page", *times, "Under 20 ms", "Frames a second", "Messages sent"],
            (_stepping(*each) for each in pages()),
        )
        table(
            "Repainting after a change",
            ["Page", "Option", *times, "Under 300 ms"],
            (_repainting(*each) for each in pages()),
        )


if __name__ == "__main__":
    main()
