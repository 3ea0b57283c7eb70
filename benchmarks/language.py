"""In Chromium: the Language page's repaint on 1,000 characters, beside the LSTM page's."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple
from urllib.parse import urlencode

import numpy as np
from playwright.sync_api import Page

from benchmarks import chromium
from benchmarks.browser import Tally, timing_context
from benchmarks.classroom import VIEWS
from benchmarks.report import table
from benchmarks.server import Server, processor_time, serving
from nnviz.learn.language.model import shipped

CHARACTERS = 1000
ROUNDS = 3  # The cases take turns, so that a slow minute does not fall on one of them.
_NUMBERS = ["5", "3", "6", "2", "7", "4", "8"]


class Case(NamedTuple):
    title: str
    path: str
    field: str  # This selects the box that is typed into.
    values: Sequence[str]
    key: str = "Enter"


def _cases() -> list[Case]:
    """The first is the one that the others are held against."""
    samples = "\n".join(shipped().about.samples)
    first, *texts = (samples[100 * n :][:CHARACTERS] for n in range(len(_NUMBERS) + 1))
    link, option = VIEWS["lstm"]
    lstm, language = f"lstm?{urlencode(link)}", f"language?{urlencode({'text': first})}"
    return [
        Case(f"`/lstm`, {link['length']} steps: a new size", lstm, f"{option} input", _NUMBERS),
        Case("`/language`: another unit", language, "unit input", _NUMBERS),
        Case("`/language`: another text", language, "text textarea", texts, "Control+Enter"),
    ]


def _repaints(page: Page, server: Server, case: Case, tally: Tally) -> None:
    """The tally's work counts the server's processor time too."""
    page.goto(f"{server.address}/{case.path}")
    page.wait_for_selector(".js-plotly-plot .nv-cursor, .nv-framed", state="attached")
    page.wait_for_timeout(1000)

    def changes() -> Iterator[float]:
        for value in case.values:
            page.locator(f".st-key-{case.field}").fill(value)
            page.evaluate("stopwatch.repaint()")
            page.keyboard.press(case.key)
            yield page.evaluate("stopwatch.result")
            page.wait_for_timeout(100)

    before = processor_time([server])
    tally.take(page, changes())
    tally.work += 1000 * (processor_time([server]) - before)


def main() -> None:
    cases = [(case, Tally(case.title)) for case in _cases()]
    with serving() as server, chromium.launched() as browser:
        context = timing_context(browser)
        for case, tally in cases * ROUNDS:
            with context.new_page() as page:
                _repaints(page, server, case, tally)
    figures = np.array([[np.median(each.times), each.work / len(each.times)] for _, each in cases])
    table(
        f"Repainting a text of {CHARACTERS:,} characters",
        ["Change", "Median wait", "Ratio", "CPU of server and page", "Ratio"],
        (
            [case.title, f"{wait:.0f} ms", f"{waits:.2f}×", f"{work:.0f} ms", f"{works:.2f}×"]
            for (case, _), (wait, work), (waits, works) in zip(
                cases, figures, figures / figures[0], strict=True
            )
        ),
    )


if __name__ == "__main__":
    main()
