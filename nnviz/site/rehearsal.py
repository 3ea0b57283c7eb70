"""What the build runs in Pyodide, under Node.js: it learns which modules load, and compiles them.

Bytecode suits only the version of Python that made it, so the build's own Python cannot do this.
"""

import json
import marshal
import sys
import zipfile
from importlib import util
from pathlib import Path

from nnviz.site import starting
from nnviz.site.host import Host
from nnviz.views.memory import Memory
from nnviz.views.menu import PAGES
from nnviz.views.resolve import page_function

_FOLDER = Path(starting.__file__).parents[2]
# The flags say that Python need not compare the bytecode with its source.
_HEADER = util.MAGIC_NUMBER + (1).to_bytes(4, "little") + bytes(8)


def rehearse(result: str) -> None:
    """Writes the zip file that `compiling` reads."""
    # The LSTM's page stands for what every page needs.
    Host(Memory()).answer(json.dumps({"open": "lstm", "query": ""}))
    first_used_by = dict.fromkeys(_loaded_files(), "")
    # Some pages show pieces of others. They come last, so that the others' packs stay small.
    for page in sorted(PAGES, key=lambda page: page in ("home", "lessons")):
        page_function(page)
        first_used_by = dict.fromkeys(_loaded_files(), page) | first_used_by

    own = map(str, (_FOLDER / "nnviz").rglob("*.py"))
    library = next(each for each in sys.path if each.endswith(".zip"))
    with zipfile.ZipFile(result, "w") as written, zipfile.ZipFile(library) as standard:
        for file in sorted({*first_used_by, *own}):
            if file.startswith(library):
                name = file.removeprefix(f"{library}/")
                written.writestr(f"standard/{name}", _compiled(standard.read(name), file))
            elif file.endswith(".py"):
                written.writestr(f"other/{_short(file)}", _compiled(Path(file).read_bytes(), file))
        pages = {_short(file): page for file, page in first_used_by.items()}
        written.writestr("pages.json", json.dumps(pages))


def _short(file: str) -> str:
    return file.removeprefix(f"{_FOLDER}/")


def _loaded_files() -> list[str]:
    specs = [getattr(module, "__spec__", None) for module in list(sys.modules.values())]
    return [spec.origin for spec in specs if spec and spec.has_location]


def _compiled(source: bytes, file: str) -> bytes:
    # Nobody reads a library's docstrings in the browser, and they are much of its size.
    level = 0 if _short(file).startswith("nnviz/") else 2
    return _HEADER + marshal.dumps(compile(source, file, "exec", dont_inherit=True, optimize=level))
