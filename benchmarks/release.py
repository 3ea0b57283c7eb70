"""The app against its first release: the server's time, a repaint, a cold page and a class.

Both are served at once, from the same libraries, and take turns.
"""

import asyncio
import io
import subprocess
import sys
import tarfile
import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import numpy as np
from playwright.sync_api import Browser

from benchmarks import browser as in_browser
from benchmarks import chromium, load
from benchmarks.classroom import VIEWS
from benchmarks.report import duration, reached, table
from benchmarks.server import Server, processor_time, serving
from benchmarks.timing import ratio
from benchmarks.visitor import visiting
from nnviz.core.arrays import Array

RELEASE = "a4194c3"
ROOT = Path(__file__).parents[1]
CLASS_SECONDS = 16
Measure = Callable[[Server, int], float | Sequence[float]]  # The number counts the rounds.


@contextmanager
def _both_served() -> Iterator[tuple[Server, Server]]:
    """Streamlit puts a script's folder first on the path, so each app imports its own nnviz."""
    archive = subprocess.run(["git", "archive", RELEASE], cwd=ROOT, stdout=subprocess.PIPE)
    if archive.returncode:
        raise SystemExit(f"This needs commit {RELEASE}; run it in a git clone with its history.")
    run = [sys.executable, "-m", "streamlit", "run"]
    with tempfile.TemporaryDirectory() as folder:
        with tarfile.open(fileobj=io.BytesIO(archive.stdout)) as files:
            files.extractall(folder, filter="data")
        with (
            serving([*run, f"{folder}/app.py"]) as released,
            serving([*run, f"{ROOT}/app.py"]) as present,
        ):
            yield released, present


def _in_turns(servers: Sequence[Server], measure: Measure, rounds: int) -> Array:
    """The measures, with a row for each server and a column for each round."""
    found: list[list[float | Sequence[float]]] = [[] for _ in servers]
    for lap in range(rounds):
        for index in np.roll(np.arange(len(servers)), lap):
            found[index].append(measure(servers[index], lap))
    return np.array(found)


def _server_seconds(shared: bool, server: Server, lap: int) -> float:
    """For one change. With `shared`, a teacher has just made the same one."""
    values, spent = (5, 3, 6, 2, 7, 8), 0.0

    async def visit(page: str) -> None:
        nonlocal spent
        link, option = VIEWS[page]
        link = link | {"start": 2 * lap + shared}  # Nobody has seen this view before.
        async with visiting(server.address) as teacher, visiting(server.address) as student:
            for each in teacher, student:
                await each.open(page, link)
            for value in values:
                if shared:
                    await teacher.set_number(option, value)
                before = processor_time([server])
                await student.set_number(option, value)
                spent += processor_time([server]) - before

    for page in VIEWS:
        asyncio.run(visit(page))
    return spent / len(values) / len(VIEWS)


def _repaint_seconds(browser: Browser, name: str, server: Server, lap: int) -> float:
    with in_browser.timing_context(browser) as context:
        in_browser.repaint(context.new_page(), server.address, tally := in_browser.Tally(name))
    return float(np.median(tally.times)) / 1000


def _cold_seconds(browser: Browser, server: Server, lap: int) -> Sequence[float]:
    """Until the timeline is first on screen, and until Plotly has drawn it."""
    with in_browser.timing_context(browser) as context:
        page = context.new_page()
        page.goto(f"{server.address}/lstm", wait_until="commit")
        return [each / 1000 for each in page.evaluate("stopwatch.timeline()")]


def _row(work: str, seconds: Array, floor: float, aim: float) -> list[str]:
    speed, in_words = ratio(*seconds)
    times = [duration(float(each)) for each in np.median(seconds, axis=1)]
    return [work, *times, in_words, f"{floor}×", f"{aim}×", reached(speed, floor, aim)]


def _server_rows(servers: Sequence[Server]) -> Iterator[list[str]]:
    for shared, words in (False, "a view that is new"), (True, "a view that someone else has open"):
        seconds = _in_turns(servers, partial(_server_seconds, shared), rounds=7)
        yield _row(f"Server time for a change, to {words}", seconds, 2, 4)


def _browser_rows(servers: Sequence[Server]) -> Iterator[list[str]]:
    with chromium.launched() as browser:
        for name in in_browser.PAGES:
            seconds = _in_turns(servers, partial(_repaint_seconds, browser, name), rounds=3)
            yield _row(f"Change to repaint on `/{name}`", seconds, 1.6, 3)
        seconds = _in_turns(servers, partial(_cold_seconds, browser), rounds=7)
        yield _row("Cold `/lstm` to the timeline's first picture", seconds[..., 0], 1.5, 3)
        yield _row("Cold `/lstm` to Plotly's timeline", seconds[..., 1], 1.5, 3)


def _class_rows(servers: Sequence[Server]) -> Iterator[list[str]]:
    costs = _in_turns(servers, lambda each, lap: load.measure([each], load.CLASS, 10).cost, 3)
    yield _row(f"Server time for a change, in a class of {load.CLASS}", costs, 2, 4)
    old, new = (
        load.largest(load.classes_tried([server], cost, CLASS_SECONDS))
        for server, cost in zip(servers, np.median(costs, axis=1), strict=True)
    )
    gain = f"**{new / old:.2f}×**" if old else ""
    yield [
        "Largest class under 1 s",
        str(old),
        str(new),
        gain,
        "2×",
        "100",
        reached(new, 2 * old, 100),
    ]


PARTS = {"browser": _browser_rows, "server": _server_rows, "class": _class_rows}


def main(parts: Sequence[str]) -> None:
    header = ["Work", f"`{RELEASE}`", "Now", "Gain", "Floor", "Aim", "Reached"]
    with _both_served() as servers:
        for server in servers:
            load.warm_up(server)
        rows = (row for part in parts for row in PARTS[part](servers))
        table("Against the first release", header, rows)


if __name__ == "__main__":
    main(sys.argv[1:] or list(PARTS))
