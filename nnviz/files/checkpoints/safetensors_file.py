"""safetensors: a length, a JSON header, then the data.

The library of that name would copy every tensor of an upload, and gives NumPy no bfloat16.
"""

import math
from collections.abc import Mapping
from typing import Any

from nnviz.core import saved_file
from nnviz.core.convert import as_seed
from nnviz.core.safetensors_header import NUMPY_TYPES, header_length, read_header
from nnviz.files import limits
from nnviz.files.checkpoints import mlx, number_types
from nnviz.files.checkpoints.contents import Contents, Described
from nnviz.files.source import Source, damaged, parsing
from nnviz.files.stored import Region, Tensor, integers, row_major

_KINDS = NUMPY_TYPES | {"BF16": "bfloat16", "F8_E4M3": "float8_e4m3fn", "F8_E5M2": "float8_e5m2"}


def read(source: Source) -> Contents | None:
    if source.head(9)[4:] != b"\0\0\0\0{":
        return None
    if (length := header_length(source.head(8))) <= source.size:  # A longer one is damage.
        limits.check_index(length, limits.INDEX_BYTES)
    with parsing("its safetensors header"):
        metadata, entries, start = read_header(source.read)
        data = Region(source.size, source.read).part(start, source.size - start)
        tensors = {name: _tensor(name, entry, data) for name, entry in entries.items()}
    if not all(isinstance(value, str) for value in metadata.values()):
        raise damaged("its metadata is not text")
    # safetensors' save_model writes a tied tensor once, and lists its other names as metadata.
    tensors |= {
        name: tensors[kept]
        for name, kept in metadata.items()
        if kept in tensors and name not in tensors
    }
    says_mlx = metadata.get("format") == "mlx"
    if says_mlx or (not metadata and mlx.has_its_keys(tensors)):
        return mlx.contents(tensors, says_mlx)
    description = saved_file.description_in(metadata)
    return Contents({(): saved_file.unmarked(tensors, description)}, _described(description))


def _tensor(name: str, entry: Mapping[str, Any], data: Region) -> Tensor:
    begin, end = integers(entry["data_offsets"])
    if not 0 <= begin <= end <= data.size:
        raise damaged(f"it ends before the data of {name!r:.80} does")
    kind, shape = _KINDS.get(entry["dtype"], str(entry["dtype"])), integers(entry["shape"])
    width = number_types.width(kind)
    if width and math.prod(shape) * width != end - begin:
        raise damaged(f"the shape of {name!r:.80} does not match its bytes")
    return number_types.tensor(kind, data.part(begin, end - begin), shape, row_major(shape))


def _described(description: Any) -> dict[str, Described]:
    """The layers of a file that nnviz saved, by prefix."""
    described, waiting = {}, [("", description)] if description else []
    with parsing("its description of the module"):
        while waiting:
            prefix, node = waiting.pop()
            if "options" in node:
                layer = Described(str(node["class"]), dict(node["options"]), as_seed(node["seed"]))
                described[prefix.removesuffix(".")] = layer
            if len(prefix) <= limits.NAME_CHARACTERS:
                waiting += [(f"{prefix}{key}.", child) for key, child in node["children"]]
    return described
