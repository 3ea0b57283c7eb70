"""Archives, to and from dictionaries of their files."""

import gzip
import io
import json
import zipfile
from collections.abc import Mapping


def zipped(files: Mapping[str, bytes], method: int = zipfile.ZIP_DEFLATED) -> bytes:
    """The same files always give the same bytes, so that a browser can keep what it has."""
    with zipfile.ZipFile(buffer := io.BytesIO(), "w") as archive:
        for name in sorted(files):
            archive.writestr(zipfile.ZipInfo(name), files[name], method)
    return buffer.getvalue()


def joined(files: Mapping[str, bytes]) -> bytes:
    """Gzipped, a line of JSON with each file's name and size, and then the files' bytes.

    A browser unpacks this itself while Python starts. For a zip file, it would need Python.
    """
    names = sorted(files)
    sizes = json.dumps([[name, len(files[name])] for name in names])
    contents = b"".join(files[name] for name in names)
    return gzip.compress(f"{sizes}\n".encode() + contents, 6, mtime=0)


def unzipped(data: bytes, folder: str = "") -> dict[str, bytes]:
    """The files within `folder`, by their paths from there."""
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        names = [name for name in archive.namelist() if name.startswith(folder) and name[-1] != "/"]
        return {name.removeprefix(folder): archive.read(name) for name in names}
