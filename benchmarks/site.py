"""The static site in Chromium, beside an earlier release's: how soon it answers, and its size."""

import gzip
import io
import subprocess
import sys
import tarfile
import tempfile
from collections import defaultdict
from contextlib import suppress
from pathlib import Path
from urllib.parse import urlsplit

import numpy as np
import psutil
from playwright.sync_api import Browser, BrowserContext, Page

from benchmarks import chromium
from benchmarks.report import duration, megabytes, table
from benchmarks.server import serving_files

RELEASE = "178823c"
ROOT = Path(__file__).parents[1]
ROUNDS = 7
_SHOWN = 'stopwatch.sinceOpening(() => document.querySelector("[data-step]"))'
_ANSWERED = 'stopwatch.sinceOpening(() => document.body?.dataset.python === "ready")'
_FOLLOWED = """async (address) => {
    const start = performance.now();
    follow(address);
    const ends = [() => !isWaiting(), () => document.body.dataset.python === "ready"];
    return (await Promise.all(ends.map(stopwatch.sinceOpening))).map((end) => (end - start) / 1000);
}"""
_EMBEDDED = "lstm/?weights=latch&t=9&embed=1"
Times = dict[str, float]  # These are in seconds, by what was waited for.


def _build(project: Path, site: Path, *flags: str) -> None:
    command = [sys.executable, "-m", "nnviz", "site", str(site), *flags]
    subprocess.run(command, cwd=project, check=True, stdout=subprocess.DEVNULL)


def _build_both(folder: Path) -> None:
    archive = subprocess.run(["git", "archive", RELEASE], cwd=ROOT, stdout=subprocess.PIPE)
    if archive.returncode:
        raise SystemExit(f"This needs commit {RELEASE}; run it in a git clone with its history.")
    with tarfile.open(fileobj=io.BytesIO(archive.stdout)) as files:
        files.extractall(folder / "source", filter="data")
    _build(folder / "source", folder / "released")
    (links := folder / "links.txt").write_text(_EMBEDDED, "utf-8")
    _build(ROOT, folder / "present", "--links", str(links))


def _pythons_processor_time() -> float:
    """Of the browser's threads that run workers, as Linux reports it."""
    seconds = 0.0
    for process in psutil.Process().children(recursive=True):
        with suppress(psutil.NoSuchProcess, FileNotFoundError, ProcessLookupError):
            for thread in process.threads():
                name = Path(f"/proc/{process.pid}/task/{thread.id}/comm").read_text()
                if name.startswith("DedicatedWorker"):
                    seconds += thread.user_time + thread.system_time
    return seconds


def _open(context: BrowserContext, address: str, until: str) -> tuple[Page, float, float]:
    """A new tab, the seconds to `until`, and the processor time that Python's thread has taken."""
    for other in context.pages:
        other.close()
    page = context.new_page()
    while _pythons_processor_time():  # The closed tab's worker has yet to end.
        page.wait_for_timeout(200)
    page.goto(address, wait_until="commit")
    return page, page.evaluate(until) / 1000, _pythons_processor_time()


def _repaint(page: Page) -> float:
    units, repaints = page.locator("#Control-hidden_size"), []
    for value in [5, 3, 6, 2, 7, 4, 8]:
        page.wait_for_timeout(100)
        units.fill(str(value))
        page.evaluate("stopwatch.repaintSite()")
        page.keyboard.press("Enter")
        repaints.append(page.evaluate("stopwatch.result") / 1000)
    return float(np.median(repaints))


def _new_visitor(browser: Browser) -> BrowserContext:
    context = browser.new_context(viewport={"width": 1366, "height": 768})
    context.add_init_script(path=Path(__file__).with_name("browser.js"))
    return context


def _visits(browser: Browser, site: str, asked: set[str]) -> Times:
    """`asked` gains the addresses that a first answer needs."""
    times: Times = {}

    def time_answer(title: str, link: str) -> Page:
        page, times[title], spent = _open(context, site + link, _ANSWERED)
        times[f"{title}: processor time of Python's thread"] = spent
        return page

    with _new_visitor(browser) as context:
        loaded: list[str] = []
        context.on("request", lambda request: request.service_worker or loaded.append(request.url))
        page = time_answer("Empty cache, to the answer for a new link", "lstm/?hidden_size=4")
        asked.update(loaded)
        page.evaluate("SITE.offline && navigator.serviceWorker.ready.then(() => {})")
        page.wait_for_selector(".js-plotly-plot .nv-cursor", state="attached")
        times["A change of an option, to its repaint"] = _repaint(page)
        for name in "gru", "language":
            shown, answered = page.evaluate(_FOLLOWED, f"{name}/")
            times[f"From the menu to the view of `{name}/`"] = shown
            times[f"From the menu to Python's answer on `{name}/`"] = answered
        time_answer("Second visit, to the answer for a new link", "gru/?hidden_size=3")
        seen = "Second visit, to the view of the first visit's link"
        times[seen] = _open(context, f"{site}lstm/?hidden_size=4", _SHOWN)[1]
    for title, link in [
        ("Empty cache, to an embedded view from `--links`", _EMBEDDED),
        ("Empty cache, to a lesson's third part", "lessons/?lesson=lstm&step=3"),
    ]:
        with _new_visitor(browser) as context:
            times[title] = _open(context, site + link, _SHOWN)[1]
    return times


def _row(title: str, released: list[float], present: list[float]) -> list[str]:
    gains = np.divide(released, present)
    gain = f"**{np.median(gains):.2f}×** ({gains.min():.2f}–{gains.max():.2f})"
    return [title, *(duration(float(np.median(each))) for each in (released, present)), gain]


def _gzipped(files: list[Path]) -> str:
    return megabytes(
        sum(len(gzip.compress(each.read_bytes(), 6)) for each in files if each.is_file())
    )


def compare(folder: Path) -> None:
    """`folder` holds the two sites."""
    sites = ["released", "present"]
    rounds: dict[str, list[Times]] = defaultdict(list)
    asked: dict[str, set[str]] = defaultdict(set)
    with chromium.launched() as browser, serving_files(folder) as server:
        for lap in range(ROUNDS):
            for site in sites[::-1] if lap % 2 else sites:
                rounds[site].append(_visits(browser, f"{server.address}/{site}/", asked[site]))
        rows = [
            _row(title, *([times[title] for times in rounds[site]] for site in sites))
            for title in rounds["present"][0]
        ]
        first = [[folder / urlsplit(url).path[1:] for url in asked[site]] for site in sites]
        whole = [list((folder / site).rglob("*")) for site in sites]
        rows.append(["Gzipped, for the first answer", *map(_gzipped, first), ""])
        rows.append(["Gzipped, the whole folder", *map(_gzipped, whole), ""])
        title = f"The static site, in Chromium {browser.version}"
        table(title, ["Wait", f"`{RELEASE}`", "Now", "Gain"], rows)


def main() -> None:
    with tempfile.TemporaryDirectory() as name:
        _build_both(Path(name))
        compare(Path(name))


if __name__ == "__main__":
    main()
