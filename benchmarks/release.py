"""Each page against the LSTM's page of the last release: a step, a repaint and a class.

Both apps are served at once, from the same libraries, and the pages take turns.
"""

import argparse
import asyncio
import io
import itertools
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
from benchmarks.classroom import PAUSE, VIEWS, WITHOUT_A_PLAYER
from benchmarks.report import duration, table, verdict
from benchmarks.server import Server, processor_time, serving
from benchmarks.timing import ratio
from benchmarks.visitor import visiting
from nnviz.core.arrays import Array

RELEASE = "178823c"
ROOT = Path(__file__).parents[1]
PAGES = (*in_browser.PAGES, "attention", "linear_attention", "mamba", "recall", "model")
CLASS = 100
LIMIT = 4 / 3  # A page may take this many times as long as the release's.
_VISITS = itertools.count(2)
Rival = tuple[Server, str]  # It is a page on a server.
Measure = Callable[[Server, str], float | Sequence[float]]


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


def _in_turns(rivals: Sequence[Rival], measure: Measure, rounds: int) -> Array:
    """The measures, with a row for each rival and a column for each round."""
    found: list[list[float | Sequence[float]]] = [[] for _ in rivals]
    for lap in range(rounds):
        # The order is drawn anew, so that no rival always follows the same one.
        for index in np.random.default_rng(lap).permutation(len(rivals)):
            found[index].append(measure(*rivals[index]))
    return np.array(found)


def _unseen(name: str) -> dict[str, int]:
    """A key that gives views which no visit has had, since a server remembers its work."""
    key = {"lppool1d": "start", "recall": "example", "model": "scale"}.get(name, "seed")
    return {key: next(_VISITS)}


def _browser_seconds(browser: Browser, server: Server, name: str) -> Sequence[float]:
    """Processor time for a step and for a repaint, and the repaint's time by the clock."""
    steps, repaints = in_browser.Tally(name), in_browser.Tally(name)
    with in_browser.timing_context(browser) as context:
        in_browser.open_page(page := context.new_page(), server.address, name, **_unseen(name))
        if name not in WITHOUT_A_PLAYER:
            in_browser.step(page, steps, 17)
        before = processor_time([server])
        in_browser.repaint(page, repaints, 1)
        served = processor_time([server]) - before
    return (
        steps.work / 1000 / len(steps.times) if steps.times else np.nan,
        (repaints.work / 1000 + served) / len(repaints.times),
        float(np.median(repaints.times)) / 1000,
    )


def _change_seconds(server: Server, name: str) -> float:
    """The server's processor time for a change, to a view that nobody has seen."""
    link, option = VIEWS[name]
    values = (5, 3, 6, 2, 7, 8)

    async def visit() -> float:
        async with visiting(server.address) as student:
            await student.open(name, link | _unseen(name))
            before = processor_time([server])
            for value in values:
                await student.set_number(option, value)
            return (processor_time([server]) - before) / len(values)

    # The system counts processor time in hundredths of a second, so one visit is too coarse.
    return float(np.mean([asyncio.run(visit()) for _ in range(2)]))


def _class_seconds(server: Server, name: str) -> float:
    """The same in a class, where those who chose the same value share a view."""
    return load.measure([server], CLASS, 3 * PAUSE, pages=[name]).cost


def _show(title: str, rivals: Sequence[Rival], seconds: Array) -> None:
    released, *present = seconds
    rows = [[f"`/lstm` of `{RELEASE}`", duration(float(np.median(released))), "", ""]]
    for (_, name), own in zip(rivals[1:], present, strict=True):
        if not np.isnan(own).any():
            times, in_words = ratio(own, released)
            time = duration(float(np.median(own)))
            rows.append([f"`/{name}`", time, in_words, verdict(times <= LIMIT)])
    table(title, ["Page", "Time", "Ratio", f"At most {LIMIT:.2f}×"], rows)


def _in_the_browser(rivals: Sequence[Rival], rounds: int) -> None:
    with chromium.launched() as browser:
        seconds = _in_turns(rivals, partial(_browser_seconds, browser), rounds)
    _show("A step: the page's processor time", rivals, seconds[..., 0])
    _show("A repaint: the page's and the server's processor time", rivals, seconds[..., 1])
    _show("A repaint: from the key to the paint", rivals, seconds[..., 2])


def _alone(rivals: Sequence[Rival], rounds: int) -> None:
    _show(
        "A change to a new view: the server's processor time",
        rivals,
        _in_turns(rivals, _change_seconds, rounds),
    )


def _in_a_class(rivals: Sequence[Rival], rounds: int) -> None:
    title = f"A change in a class of {CLASS} on one page: the server's processor time"
    _show(title, rivals, _in_turns(rivals, _class_seconds, rounds))


PARTS = {"browser": _in_the_browser, "server": _alone, "class": _in_a_class}


def main(parts: Sequence[str], rounds: int, pages: Sequence[str] = PAGES) -> None:
    with _both_served() as (released, present):
        rivals = [(released, "lstm"), *((present, name) for name in pages)]
        _in_turns(rivals, _change_seconds, 1)  # The first visit to a page imports its modules.
        for part in parts:
            PARTS[part](rivals, rounds)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=list(PARTS))
    parser.add_argument("--pages", nargs="+", choices=PAGES, default=PAGES)
    parser.add_argument("--rounds", type=int, default=3)
    main(**vars(parser.parse_args()))
