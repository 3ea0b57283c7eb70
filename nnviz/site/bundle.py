"""The Python that the browser runs, as archives: NumPy, nnviz and a few plain libraries.

`snapshot.bin` and `python.bin` have what every page needs. The rest is in packs, which `on_demand`
fetches.
"""

import gzip
import json
import zipfile
from collections import defaultdict
from collections.abc import Iterator, Mapping
from fnmatch import fnmatch
from importlib import metadata
from pathlib import Path, PurePosixPath

import nnviz
from nnviz.core.errors import UserError
from nnviz.display.scene import asset
from nnviz.site import ahead, supplies
from nnviz.site.ahead import Compiled, Snapshot
from nnviz.site.archives import joined, unzipped, zipped
from nnviz.site.starting import PACKS
from nnviz.site.supplies import STANDARD_LIBRARY

_PACKAGE = Path(nnviz.__file__).parent
# None of these needs a compiler.
_LIBRARIES = (
    *("markdown-it-py", "mdurl", "pygments", "segno"),
    *("beautifulsoup4", "soupsieve", "typing-extensions"),
)
_STAND_INS = {
    "safetensors/numpy.py": "safetensors_numpy",
    "nnviz/__init__.py": "package",
    "plotly/offline.py": "plotly_offline",
}
_LEFT_OUT = (
    *("../*", "*/__pycache__/*", "*.pyi", "*.a", "*.h", "*.pxd", "*/RECORD"),
    *("*/tests/*", "*_tests.*", "numpy/f2py/*", "numpy/testing/*"),
    *("nnviz/app/*", "nnviz/_app/*", "nnviz/site/static/*", "pygments/lexers/*"),
)
# The Code tab writes Python and C++.
_KEPT = [f"pygments/lexers/{name}.py" for name in ("__init__", "_mapping", "python", "c_cpp")]
_COMPILED = (".so", ".pyd")  # An installed library may have these, for this computer only.
_FIRST = "python.bin"
_STANDARD_PACK = "pack-standard.zip"
_STANDARD_PLACE = "../../python314.zip"  # Seen from the packages, Python looks for it here.
_WEIGHTS_AND_SOUNDS = (".safetensors", ".wav")
_SMALL = 2000  # Weights of fewer bytes are not worth a download of their own.
_BYTECODE = "cpython-314.pyc"  # This is how Pyodide's Python ends the name of a module's bytecode.


def python_files(more: Mapping[str, bytes]) -> dict[str, bytes]:
    """Pyodide, the archives and the worker's script, by name. `more` goes into `python.bin`."""
    sources = {name: data for name, data in _files() if _is_needed(name)}
    compiled = ahead.compiled(sources)
    shipped = {name: _shipped(PurePosixPath(name), sources[name], compiled) for name in sources}
    contents, pack_of = _packed(shipped, compiled)
    files = supplies.pyodide()
    standard = unzipped(files[STANDARD_LIBRARY])
    for name, bytecode in compiled.standard.items() if compiled else ():
        del standard[name]
        standard[f"{name}c"] = bytecode

    libraries = [name for name in contents[_FIRST] if compiled and name.endswith(".so")]
    everything = {name: data for forms in shipped.values() for name, data in forms.items()}
    if snapshot := compiled and ahead.snapshot(everything, standard, libraries):
        files["snapshot.bin"] = gzip.compress(snapshot.memory, 6, mtime=0)
        contents[_FIRST] = _not_in(snapshot, contents[_FIRST])
        # Python has started, so what is left of its standard library can wait in a pack.
        left, standard = _not_in(snapshot, standard), {}
        contents[_STANDARD_PACK] = {_STANDARD_PLACE: zipped(left)}
        pack_of |= {_module_in(PurePosixPath(name)): _STANDARD_PACK for name in left}

    contents[_FIRST] |= {**more, PACKS: json.dumps(pack_of, sort_keys=True).encode()}
    contents[STANDARD_LIBRARY] = standard
    files |= {name: (joined if name == _FIRST else zipped)(each) for name, each in contents.items()}
    return files | {"worker.js": _worker(libraries, len(snapshot.memory) if snapshot else 0)}


def _packed(
    shipped: Mapping[str, dict[str, bytes]], compiled: Compiled | None
) -> tuple[dict[str, dict[str, bytes]], dict[str, str]]:
    """The files of each archive, and the pack of each module or file that `python.bin` lacks."""
    contents: dict[str, dict[str, bytes]] = defaultdict(dict)
    pack_of = {}
    for name, forms in shipped.items():
        path = PurePosixPath(name)
        pack = _pack_for(path, sum(map(len, forms.values())), compiled)
        contents[pack] |= forms
        if pack != _FIRST and path.suffix in _WEIGHTS_AND_SOUNDS:
            pack_of[name] = pack
            contents[_FIRST][name] = b""  # With this in its place, its folder can be listed.
        elif pack != _FIRST and path.suffix in (".py", ".so"):
            pack_of[_module_in(path)] = pack
    return contents, pack_of


def _not_in(snapshot: Snapshot, files: Mapping[str, bytes]) -> dict[str, bytes]:
    return {name: data for name, data in files.items() if name not in snapshot.loaded}


def _worker(libraries: list[str], snapshot_size: int) -> bytes:
    built = json.dumps({"libraries": libraries, "snapshotSize": snapshot_size})
    scripts = [asset(name, "nnviz.site") for name in ("boot.js", "downloads.js", "worker.js")]
    return "\n".join([f"const BUILT = {built};", *scripts]).encode()


def _pack_for(path: PurePosixPath, size: int, compiled: Compiled | None) -> str:
    if path.suffix in _WEIGHTS_AND_SOUNDS:
        return _FIRST if size < _SMALL else f"pack-{'.'.join(path.parent.parts)}.zip"
    if not compiled:
        return _FIRST
    library = path.parts[0]
    if path.suffix not in (".py", ".so"):
        # A library's data arrives with its code, unless some of that code is there from the start.
        is_loaded = f"{library}/__init__.py" in compiled.first_used_by
        return _FIRST if is_loaded or library.endswith(".dist-info") else f"pack-{library}.zip"
    if (page := compiled.first_used_by.get(str(path))) is None:
        return f"pack-{library}.zip"
    return f"pack-for-{page}.zip" if page else _FIRST


def _shipped(path: PurePosixPath, data: bytes, compiled: Compiled | None) -> dict[str, bytes]:
    name = str(path)
    if not compiled or name not in compiled.other:
        return {name: data}
    if path.parts[0] != "nnviz":
        return {f"{name}c": compiled.other[name]}
    # nnviz keeps its source too, since the Code tab shows some of it.
    return {name: data, f"{path.parent}/__pycache__/{path.stem}.{_BYTECODE}": compiled.other[name]}


def _module_in(path: PurePosixPath) -> str:
    return ".".join([*path.parent.parts, path.name.partition(".")[0]]).removesuffix(".__init__")


def _is_needed(name: str) -> bool:
    return name in _KEPT or not any(fnmatch(name, pattern) for pattern in _LEFT_OUT)


def _files() -> Iterator[tuple[str, bytes]]:
    with zipfile.ZipFile(supplies.fetched(supplies.NUMPY)) as wheel:
        yield from ((name, wheel.read(name)) for name in wheel.namelist() if name[-1] != "/")
    for path in filter(Path.is_file, _PACKAGE.rglob("*")):
        yield path.relative_to(_PACKAGE.parent).as_posix(), path.read_bytes()
    for library in _LIBRARIES:
        if not (files := metadata.files(library)):
            raise UserError(f"{library} has no list of its files. Install it with pip.")
        for file in files:
            if file.suffix not in _COMPILED and _is_needed(str(file)):
                yield str(file), file.read_binary()
    yield "nnviz/public.py", (_PACKAGE / "__init__.py").read_bytes()
    for name, module in _STAND_INS.items():
        yield name, (_PACKAGE / "site" / "stand_ins" / f"{module}.py").read_bytes()
    yield "safetensors/__init__.py", b"from safetensors.numpy import SafetensorError\n"
    yield "plotly/__init__.py", b""
