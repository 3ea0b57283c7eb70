"""The pinned packages that a site is made of. pip and npm fetch them, with the user's settings."""

import hashlib
import os
import shutil
import subprocess
import sys
import tarfile
import tempfile
from pathlib import Path
from typing import IO, NamedTuple, cast

import platformdirs

from nnviz.core import saved_file
from nnviz.core.errors import UserError


class Supply(NamedTuple):
    requirement: str  # This is how npm or pip is asked for it.
    file_name: str
    sha256: str


PYODIDE = Supply(
    "pyodide@314.0.8",
    "pyodide-314.0.8.tgz",
    "9a52704e0ae5b07aaacb8e4fed9f1658e8024694a078695ea45ac79dee4cefcb",
)
STANDARD_LIBRARY = "python_stdlib.zip"
# The wheel must be one for this Pyodide's Python and platform, as the flags below say.
NUMPY = Supply(
    "numpy==2.6.0",
    "numpy-2.6.0-cp314-cp314-pyemscripten_2026_0_wasm32.whl",
    "25d2d483a1f15de63ea4a840f2ba0995bcf6e752a51394d67d3460632022a7fc",
)
_WHEEL_FLAGS = ("--platform=pyemscripten_2026_0_wasm32", "--python-version=3.14")
# It has only the flat kinds of chart, and a third of the whole library's size.
PLOTLY = Supply(
    "plotly.js-cartesian-dist-min@4.1.1",
    "plotly.js-cartesian-dist-min-4.1.1.tgz",
    "c5f9a84666b97e571a04de689e09319869e60900e265c89eac2f71d0b5a0de88",
)
IDIOMORPH = Supply(
    "idiomorph@0.8.0",
    "idiomorph-0.8.0.tgz",
    "c2b48584153f0167b5c98cb815576338ccd82a97378e53fbf29d139dfd67207e",
)
FONT = Supply(
    "@fontsource-variable/source-sans-3@5.3.1",
    "fontsource-variable-source-sans-3-5.3.1.tgz",
    "dfa23bee63f9cc5c2871149a453215093bd8f1b694a5c1d999ecdc7560435fcf",
)


def cache_folder() -> Path:
    return Path(os.environ.get("NNVIZ_CACHE") or platformdirs.user_cache_dir("nnviz")).absolute()


def fetched(supply: Supply) -> Path:
    """Its file in the cache. One that is missing or damaged is downloaded."""
    path = cache_folder() / supply.file_name
    if not _is_whole(path, supply):
        path.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory() as folder:
            _download(supply, folder)
            if not _is_whole(new := Path(folder, supply.file_name), supply):
                raise UserError(
                    f"The {supply.requirement} that arrived does not have the expected SHA-256, "
                    "so it was not used. Check which registry pip and npm are set to use."
                )
            saved_file.write(path, new.read_bytes())
    return path


def file_in(supply: Supply, name: str) -> bytes:
    """One file of an npm package."""
    with tarfile.open(fetched(supply)) as archive:
        return cast(IO[bytes], archive.extractfile(f"package/{name}")).read()


def pyodide() -> dict[str, bytes]:
    """Its files. Not every server knows the ending .mjs, and a browser then refuses the script."""
    names = "pyodide.mjs", "pyodide.asm.mjs", "pyodide.asm.wasm", "pyodide-lock.json"
    return {
        name.replace(".mjs", ".js"): file_in(PYODIDE, name) for name in (*names, STANDARD_LIBRARY)
    }


def _is_whole(path: Path, supply: Supply) -> bool:
    return path.is_file() and hashlib.sha256(path.read_bytes()).hexdigest() == supply.sha256


def _download(supply: Supply, folder: str) -> None:
    if supply.file_name.endswith(".whl"):
        command = [sys.executable, "-m", "pip", "download", "--no-deps", "--only-binary=:all:"]
        command += [*_WHEEL_FLAGS, "--dest", folder]
    elif npm := shutil.which("npm"):
        command = [npm, "pack", "--loglevel=error", "--pack-destination", folder]
    else:
        raise _unavailable(supply, "npm is not installed. Install Node.js, which brings it")
    print(f"Fetching {supply.requirement}", file=sys.stderr)
    done = subprocess.run([*command, supply.requirement], capture_output=True, text=True)
    if done.returncode:
        said = done.stderr.strip()[-600:]
        raise _unavailable(supply, f"its download failed:\n{said}\nTry again when you are online")


def _unavailable(supply: Supply, cause_and_fix: str) -> UserError:
    return UserError(
        f"The site needs {supply.requirement}, and {cause_and_fix}. Or build a site once on "
        f"another computer, and copy the files of its nnviz cache into {cache_folder()}."
    )
