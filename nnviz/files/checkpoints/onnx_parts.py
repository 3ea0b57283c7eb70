"""An ONNX model and its files of weights, when they come as uploads or in a zip archive."""

import posixpath
import re
from collections.abc import Mapping

from nnviz.core.errors import UserError
from nnviz.files.archive import Archive
from nnviz.files.kinds import kind_of
from nnviz.files.source import Source
from nnviz.models.foreign.onnx_external import Fetch


def is_data(data: bytes, name: str) -> bool:
    """The bare weights have no signature, so only the name can tell such a file."""
    if re.search(r"(?i)\.onnx[._]data(_\d+)?$", plain_name(name)):
        return True
    return name.endswith(".data") and kind_of(Source(data)) is None


def plain_name(name: str) -> str:
    """Without its folder, and without the " (1)" that a browser adds to a second download."""
    return re.sub(r" ?\(\d+\)", "", re.split(r"[/\\]", name)[-1])


class UploadedParts:
    """Fetches from these files, by name, and remembers which others were asked for."""

    def __init__(self, files: Mapping[str, bytes]) -> None:
        self._files = {plain_name(name): data for name, data in files.items()}
        self.missing: list[str] = []

    def __call__(self, location: str, offset: int, size: int) -> bytes:
        if (name := plain_name(location)) in self._files:
            return self._files[name][offset : offset + size]
        if name not in self.missing:
            self.missing.append(name)
        raise UserError("which has not been added yet.")


def model_in(zipped: Archive) -> str | None:
    """The name of the archive's ONNX model. macOS adds a hidden file of nearly the same name."""
    models = [name for name in zipped.members if re.search(r"(^|/)[^./][^/]*\.onnx$", name)]
    if len(models) > 1:
        raise UserError(f"This zip archive holds {len(models)} ONNX models. Zip only one.")
    return models[0] if models else None


def in_archive(zipped: Archive, model: str) -> Fetch:
    def fetch(location: str, offset: int, size: int) -> bytes:
        name = posixpath.normpath(posixpath.join(posixpath.dirname(model), location))
        if name not in zipped.members:
            raise UserError("which is missing. Put it into the archive, beside the .onnx file.")
        if offset + size > zipped.members[name].file_size:
            return b""
        if name not in unpacked:  # A packed member would be unpacked again for each tensor.
            unpacked[name] = zipped.whole(name)
        return bytes(unpacked[name][offset : offset + size])

    unpacked: dict[str, memoryview] = {}
    return fetch
