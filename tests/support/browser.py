"""Driving the app in Chromium."""

import sys
import time
from contextlib import contextmanager
from pathlib import Path

import pytest
from playwright.sync_api import TimeoutError as PlaywrightTimeout

from benchmarks import chromium
from nnviz.views.menu import PAGES
from tests.support.app import ROOT

STREAMLIT_RUN = (sys.executable, "-m", "streamlit", "run", str(ROOT / "app.py"))
WATCH = Path(__file__).with_name("settling.js").read_text("utf-8")
PATIENCE = 60  # These are seconds. Only a failing test waits this long.
PRESENTED = [f"{name}?" for name, page in PAGES.items() if page.presentable]
PRESENTED += [f"{name}?compare=1&" for name in ("rnn", "gru", "lppool1d", "stack")]
PRESENTED += [
    "model?model=forecaster&",
    "model?part=0&",
    "language?model=transformer&",
    "model?model=dates&",
    "lstm?panels=timeline&",
    "gru?why=hidden&",
    "attention?question=block&",
]


def need_chromium():
    if chromium.find() is None:
        pytest.skip(chromium.MISSING)


def settle(page, plotly=True):
    """Wait until the app has answered every request, and all that it sent is mounted and drawn.

    Streamlit and React pass work on through timers, which fire in order. So a page that is at rest
    at several turns of a timer of ours has nothing left in theirs.
    """
    at_rest = "look => (look.calm = nnvizWatch.busyWith(look.plotly) ? 0 : look.calm + 1) > 3"
    look = {"calm": 0, "plotly": plotly}
    try:
        page.wait_for_function(at_rest, arg=look, polling=20, timeout=1000 * PATIENCE)
    except PlaywrightTimeout:
        cause = page.evaluate("plotly => nnvizWatch.busyWith(plotly)", plotly)
        pytest.fail(f"{page.url} is still busy with {cause}.")


@contextmanager
def sending(page):
    """Wait at the block's end until the page has sent its Python a request, in either host."""
    before = page.evaluate("nnvizWatch.requests")
    yield
    page.wait_for_function("before => nnvizWatch.requests > before", arg=before)


def wait_until(page, condition, seconds=PATIENCE):
    """Wait for what one of the test's own handlers does. They run only during a call to a page."""
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "What the test waits for has not happened."
        page.wait_for_timeout(20)


def upload(page, label, file):
    """Each upload replaces its uploader, and the old one stays in the page until the run ends."""
    settle(page)
    uploader = page.get_by_test_id("stFileUploader").filter(has_text=label)
    uploader.locator("input").set_input_files(file)


def player(page):
    return page.get_by_test_id("player")


def readout(page):
    pairs = page.locator("[data-quantity]").evaluate_all(
        "all => all.map(each => [each.dataset.quantity, each.textContent])"
    )
    return {name: float(text) for name, text in pairs}
