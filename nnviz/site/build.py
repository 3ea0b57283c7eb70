"""Writing the site's folder: a page for each view, and everything that they load."""

import json
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from html import escape
from pathlib import Path
from string import Template

from nnviz.display.scene import CHART_SCRIPTS, asset, player_script, player_style
from nnviz.site import bundle, openings, supplies
from nnviz.site.course import read_course
from nnviz.site.drawing import address_of
from nnviz.site.publishing import ASSETS, check_replaceable, checksum, publish, sealed
from nnviz.site.starting import COURSE
from nnviz.views.menu import PAGES, window_title

_SHARED_SCRIPTS = ("address.js", "menu.js", "toolbar.js", "panel.js", "record.js", *CHART_SCRIPTS)
_SHARED_STYLES = ("panels.css", "menu.css", "page.css", "lesson.css", "recall.css")
_OWN_SCRIPTS = ("python.js", "stored.js", "openings.js", "player.js", "widgets.js", "page.js")
OFFLINE = "nnviz-offline.js"  # A service worker serves only its own folder, so it lies at the top.
_SUPPLIED = {
    "plotly.js": (supplies.PLOTLY, "plotly-cartesian.min.js"),
    "plotly-licence.txt": (supplies.PLOTLY, "LICENSE"),
    "latin.woff2": (supplies.FONT, "files/source-sans-3-latin-wght-normal.woff2"),
    "greek.woff2": (supplies.FONT, "files/source-sans-3-greek-wght-normal.woff2"),
    "font-licence.txt": (supplies.FONT, "LICENSE"),
}


def build(
    folder: Path, lessons: Sequence[Path] = (), runs: Sequence[Path] = (), links: Sequence[str] = ()
) -> list[str]:
    """Returns the addresses of the teacher's own files. Other files in the folder stay."""
    pages = {page: folder / address_of(page) / "index.html" for page in PAGES}
    check_replaceable(pages.values())
    course, files = read_course(lessons, runs)
    new_memory = partial(course.memory, files.__getitem__)
    asked = openings.teachers_openings(links, new_memory)
    files |= _code()
    with ThreadPoolExecutor(1) as pool:  # Node.js compiles while Python works the views out.
        python = pool.submit(bundle.python_files, {COURSE: json.dumps(course).encode()})
        usual = openings.usual_openings(course, new_memory())
        frames, rows = openings.frames([*usual, *asked], new_memory)
        files |= python.result()
    # Python can make any view again, so the frames are not needed offline. A run may be large.
    kept = [name for name in files if name not in course.runs.values()]
    files |= frames

    addresses = {page: address_of(page) for page in PAGES}
    site = {"pages": addresses, "openings": rows, "offline": OFFLINE}
    files["site.js"] = f"const SITE = {json.dumps(site)};\n".encode() + files["site.js"]
    # The folder is named after its contents, so a browser never mixes the files of two builds.
    assets = f"{ASSETS}/{checksum(b''.join(files.values()))}"
    written = {path: sealed(_page_html(page, assets).encode()) for page, path in pages.items()}
    written[folder / OFFLINE] = _service_worker(assets, kept, addresses)
    publish(folder / assets, files, written)
    return [f"{address_of(page)}?{query}" for page, query in openings.own_openings(course)]


def _service_worker(assets: str, kept: Sequence[str], addresses: Mapping[str, str]) -> bytes:
    stored = {"assets": assets, "files": kept, "pages": list(addresses.values())}
    return f"const STORED = {json.dumps(stored)};\n{_own('offline.js')}".encode()


def _code() -> dict[str, bytes]:
    scripts = [
        supplies.file_in(supplies.IDIOMORPH, "dist/idiomorph.min.js").decode(),
        player_script(),
        *map(asset, _SHARED_SCRIPTS),
        *map(_own, _OWN_SCRIPTS),
    ]
    styles = [_own("site.css"), player_style(), *map(asset, _SHARED_STYLES)]
    return {
        "site.js": "\n".join(scripts).encode(),
        "site.css": "\n".join([*styles, _own("boxes.css")]).encode(),
        **{name: supplies.file_in(*source) for name, source in _SUPPLIED.items()},
    }


def _own(name: str) -> str:
    return asset(name, "nnviz.site")


def _page_html(page: str, assets: str) -> str:
    return Template(_own("page.html")).substitute(
        base="./" if page == "home" else "../",
        assets=assets,
        title=escape(window_title(page)),
        about=escape(PAGES[page].about),
    )
