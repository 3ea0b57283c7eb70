"""Driving the app in Chromium."""

import os
import shutil
import socket
import subprocess
import sys
import time
import urllib.request
from contextlib import contextmanager, suppress

from tests.support.app import ROOT


def find_chromium():
    names = [os.environ.get("CHROMIUM", ""), "chromium", "chromium-browser", "google-chrome"]
    return next(filter(None, map(shutil.which, names)), None)


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


@contextmanager
def serving(port):
    """The app on loopback; yields its address."""
    flags = f"--server.port {port} --server.address 127.0.0.1 --server.headless true".split()
    command = [sys.executable, "-m", "streamlit", "run", "app.py", *flags]
    process = subprocess.Popen(command, cwd=ROOT, stdout=subprocess.DEVNULL)
    address = f"http://127.0.0.1:{port}"
    try:
        for _ in range(300):
            with suppress(OSError), urllib.request.urlopen(f"{address}/_stcore/health"):
                break
            time.sleep(0.2)
        yield address
    finally:
        process.terminate()
        process.wait()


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
