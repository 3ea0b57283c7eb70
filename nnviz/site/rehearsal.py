"""What the build runs in Pyodide, under Node.js: compiling, and the start before the snapshot.

Bytecode suits only the version of Python that made it, so the build's own Python cannot do this.
"""

import gc
import json
import marshal
import sys
import zipfile
from importlib import util
from pathlib import Path
from typing import Any

from nnviz.site import starting
from nnviz.site.archives import unzipped, zipped
from nnviz.views.menu import PAGES
from nnviz.views.resolve import page_function

_FOLDER = Path(starting.__file__).parents[2]
_LIBRARY = next((each for each in sys.path if each.endswith(".zip")), "")
# The flags say that Python need not compare the bytecode with its source.
_HEADER = util.MAGIC_NUMBER + (1).to_bytes(4, "little") + bytes(8)
# These use much of the others' code. They come last, so that no other page needs their packs.
_LARGE_PAGES = ("model", "modules", "inspect", "home", "lessons")


def _draw_a_page() -> None:
    starting.draw_a_page()
    unzipped(zipped({"a": b""}))  # Opening a pack must not need a module that is in one.


def warm_up() -> str:
    """Does what every visit would. It returns the files of bytecode that this has read."""
    _draw_a_page()
    gc.collect()
    gc.freeze()  # What has been imported never becomes garbage, so later collections skip it.
    files = [_short(spec.cached) for spec in _loaded_specs() if spec.cached]
    return "\n".join(each.removeprefix(f"{_LIBRARY}/") for each in files)


def rehearse(result: str) -> None:
    """Learns which page first needs each module, and writes the zip file that `ahead` reads."""
    _draw_a_page()
    first_used_by = dict.fromkeys(_loaded_files(), "")
    for page in [*(each for each in PAGES if each not in _LARGE_PAGES), *_LARGE_PAGES]:
        page_function(page)
        first_used_by = dict.fromkeys(_loaded_files(), page) | first_used_by

    own = map(str, (_FOLDER / "nnviz").rglob("*.py"))
    with zipfile.ZipFile(result, "w") as written, zipfile.ZipFile(_LIBRARY) as standard:
        for file in sorted({*first_used_by, *own}):
            if file.startswith(_LIBRARY):
                name = file.removeprefix(f"{_LIBRARY}/")
                written.writestr(f"standard/{name}", _compiled(standard.read(name), file))
            elif file.endswith(".py"):
                written.writestr(f"other/{_short(file)}", _compiled(Path(file).read_bytes(), file))
        pages = {_short(file): page for file, page in first_used_by.items()}
        written.writestr("used/pages.json", json.dumps(pages))


def _short(file: str) -> str:
    return file.removeprefix(f"{_FOLDER}/")


def _loaded_specs() -> list[Any]:
    specs = [getattr(module, "__spec__", None) for module in list(sys.modules.values())]
    return [spec for spec in specs if spec and spec.has_location]


def _loaded_files() -> list[str]:
    return [spec.origin for spec in _loaded_specs()]


def _compiled(source: bytes, file: str) -> bytes:
    # Nobody reads a library's docstrings in the browser, and they are much of its size.
    level = 0 if _short(file).startswith("nnviz/") else 2
    return _HEADER + marshal.dumps(compile(source, file, "exec", dont_inherit=True, optimize=level))
