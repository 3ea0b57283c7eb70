"""Running one of the tasks of static/ahead.js, in Pyodide under Node.js."""

import shutil
import subprocess
import sys
import tempfile
import zipfile
from collections.abc import Mapping
from pathlib import Path

from nnviz.core import saved_file
from nnviz.display.scene import asset
from nnviz.site import supplies
from nnviz.site.archives import unzipped, zipped
from nnviz.site.publishing import checksum

PACKAGES = "lib/python3.14/site-packages"
_RESULTS_KEPT = 3  # The cache has this many for each task.
_PATIENCE = 600  # This is in seconds.


def results_of(task: str, given: Mapping[str, bytes]) -> dict[str, bytes] | None:
    """`given` has the files that it works on. If Node.js fails, this says so and returns None."""
    script = "\n".join(asset(name, "nnviz.site") for name in ("boot.js", "ahead.js"))
    files = {**given, "task.js": script.encode(), "package.json": b'{"type": "module"}'}
    contents = b"".join(name.encode() + files[name] for name in sorted(files))
    version = checksum(supplies.PYODIDE.sha256.encode() + contents)
    cached = supplies.cache_folder() / f"{task}-{version}.zip"
    try:
        return unzipped(cached.read_bytes())
    except (OSError, zipfile.BadZipFile):
        pass  # It is missing or damaged, so it is made anew.
    if (results := _run(task, files)) is None:
        return None
    try:
        saved_file.write(cached, zipped(results))
        kept = sorted(cached.parent.glob(f"{task}-*.zip"), key=lambda old: old.stat().st_mtime)
        for old in kept[:-_RESULTS_KEPT]:
            old.unlink()
    except OSError:
        pass  # A cache that cannot be written to only makes the next build slower.
    return results


def _run(task: str, files: Mapping[str, bytes]) -> dict[str, bytes] | None:
    if not (node := shutil.which("node")):
        _warn("Node.js is not installed")
        return None
    with tempfile.TemporaryDirectory() as folder:
        for name, data in {**supplies.pyodide(), **files}.items():
            (path := Path(folder, name)).parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(data)
        (results := Path(folder, "results")).mkdir()
        try:
            command = [node, "task.js", task]
            subprocess.run(command, cwd=folder, capture_output=True, check=True, timeout=_PATIENCE)
        except (subprocess.CalledProcessError, subprocess.TimeoutExpired) as error:
            said = (error.stderr or b"").decode(errors="replace").strip()[-1000:]
            _warn(f"Node.js could not run Pyodide ({said})")
            return None
        return {each.name: each.read_bytes() for each in results.iterdir()}


def _warn(cause: str) -> None:
    print(
        f"The site's Python was not prepared ahead, since {cause}. The site works, but starts more "
        "slowly. To mend that, install Node.js 20 or later and build it again.",
        file=sys.stderr,
    )
