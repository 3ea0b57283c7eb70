"""Driving the app in Chromium."""

import sys

import pytest

from benchmarks import chromium
from tests.support.app import ROOT

STREAMLIT_RUN = (sys.executable, "-m", "streamlit", "run", str(ROOT / "app.py"))


def need_chromium():
    if chromium.find() is None:
        pytest.skip(chromium.MISSING)


def settle(page):
    """Wait until the run that an action started has ended."""
    page.wait_for_timeout(250)
    page.wait_for_selector("[data-test-script-state=notRunning]", state="attached")


def player(page):
    return page.get_by_test_id("player")


def readout(page):
    pairs = page.locator("[data-quantity]").evaluate_all(
        "all => all.map(each => [each.dataset.quantity, each.textContent])"
    )
    return {name: float(text) for name, text in pairs}
