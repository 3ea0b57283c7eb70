"""Reading what is given as a checkpoint. An ONNX model may come as several files, in any order."""

from dataclasses import dataclass

from nnviz.core.errors import UserError, naming_file
from nnviz.core.listing import listed
from nnviz.files.checkpoints.onnx_parts import UploadedParts, is_data, plain_name
from nnviz.files.checkpoints.reading import FoundLayers, scan
from nnviz.models import run_file
from nnviz.views.uploads import Upload, Uploads

_BYTES_TO_LIST = 2000  # The objects that stand for one tensor take this much, however tiny it is.


@dataclass(frozen=True)
class Incomplete:
    """An ONNX model without all its files of weights, or such files without their model."""

    model: bytes | None
    files: dict[str, bytes]
    missing: list[str]
    found: FoundLayers | None = None  # These layers have all their weights already.

    @property
    def wanted(self) -> str:
        return self.missing[0] if self.model else "the .onnx file"

    def explanation(self, name: str) -> str:
        if self.model is None:
            return f"{name} holds only weights. Add the .onnx file that was exported with it."
        return (
            f"{name} keeps weights in {listed(self.missing)}, which the exporter wrote beside it. "
            "Add that too, in the same place. A zip archive of them all works as well."
        )


def read_upload(uploads: Uploads, data: bytes, name: str) -> Upload:
    """Files of weights are kept only until their model is whole, so that no later one gets them."""
    held = uploads.get("checkpoint")
    waiting = held.content if held and isinstance(held.content, Incomplete) else None
    files = waiting.files if waiting else {}
    if held and waiting and waiting.model:
        if plain_name(name) in waiting.missing:
            return _checkpoint(waiting.model, held.name, files | {name: data})
        if is_data(data, name):
            raise UserError(f"{held.name} needs {listed(waiting.missing)}, and not {name!r}.")
        files = {}  # Another model takes its place.
    if is_data(data, name):
        files = files | {name: data}
        return Upload(name, Incomplete(None, files, []), sum(map(len, files.values())))
    if run_file.is_run(data):
        with naming_file(name):
            return Upload(name, run_file.decode(data), 2 * len(data))  # Its weights are copied.
    return _checkpoint(data, name, files)


def _checkpoint(data: bytes, name: str, files: dict[str, bytes]) -> Upload:
    parts, found, size = UploadedParts(files), None, len(data)
    try:
        found = scan(data, name, parts)
        tensors = sum(len(layer.tensors) for layer in found.values())
        size += found.bytes_held + _BYTES_TO_LIST * tensors
    except UserError as error:
        if not parts.missing:
            raise UserError(f"{name}, as a checkpoint: {error}") from None
    if not parts.missing:
        return Upload(name, found, size)
    size += sum(map(len, files.values()))
    return Upload(name, Incomplete(data, files, parts.missing, found), size)
