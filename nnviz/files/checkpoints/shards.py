"""A checkpoint that is split over several files, with a JSON index that says which has a key."""

import json
import re
from collections import defaultdict
from dataclasses import replace
from pathlib import Path

from nnviz.core.errors import UserError
from nnviz.core.listing import listed
from nnviz.files import limits
from nnviz.files.checkpoints import formats
from nnviz.files.checkpoints.contents import Contents, Unusable, Wrappers
from nnviz.files.source import PathOrBytes, Source
from nnviz.files.stored import Tensor
from nnviz.models.foreign.onnx_external import Fetch

_SHARD_NAME = re.compile(r"-(\d{1,9})-of-(\d{1,9})\.")
_JOIN = "nnviz.read_checkpoint joins the shards when they lie in one folder with their index."


def read_whole(origin: PathOrBytes, file_name: str, beside: Fetch) -> Contents:
    """The contents of a file or, for a shard or an index on disk, of all the shards."""
    source = Source(origin, beside)
    index = _index_in(source)
    if isinstance(origin, bytes | bytearray | memoryview):
        if index:
            raise UserError(f"This is the index of a sharded checkpoint, without weights. {_JOIN}")
    else:
        path = Path(origin)
        file_name = path.name
        if index := index or _index_beside(path):
            return _joined(path.parent, index)
    contents = formats.read(source)
    if (match := _SHARD_NAME.search(file_name)) and int(match[2]) > 1:
        note = (
            f"This is only shard {int(match[1])} of {int(match[2])}, so a layer may lack its bias, "
            f"its upper layers or its backward direction. {_JOIN}"
        )
        return replace(contents, notes=(note, *contents.notes))
    return contents


def _index_in(source: Source) -> dict[str, str]:
    """The name of the shard for each key. It is empty if this file is no index."""
    if source.size > limits.INDEX_BYTES or not source.head(16).lstrip().startswith(b"{"):
        return {}
    try:
        weight_map = json.loads(source.whole())["weight_map"]
        return {key: str(shard) for key, shard in weight_map.items()}
    except (ValueError, KeyError, AttributeError, RecursionError):
        return {}


def _index_beside(shard: Path) -> dict[str, str]:
    for path in sorted(shard.parent.glob("*index*.json")):
        try:
            index = _index_in(Source(path))
        except (OSError, UserError):  # An unreadable neighbour must not stop this file.
            continue
        if shard.name in index.values():
            return index
    return {}


def _joined(folder: Path, index: dict[str, str]) -> Contents:
    state_dicts: dict[Wrappers, dict[str, Tensor]] = defaultdict(dict)
    notes: list[str] = []
    unread: dict[str, list[str]] = defaultdict(list)  # It has the names of shards by cause.
    for name in dict.fromkeys(index.values()):
        try:
            shard = _shard(folder, name)
        except UserError as error:
            unread[str(error)].append(name)
            continue
        notes += shard.notes
        for wrappers, tensors in shard.state_dicts.items():
            # If two shards have one key, the index says which of them counts.
            kept = state_dicts[wrappers]
            kept |= {k: v for k, v in tensors.items() if k not in kept or index.get(k) == name}
    present = {key for tensors in state_dicts.values() for key in tensors}
    for key, name in index.items():
        if key not in present:
            state_dicts[()][key] = Unusable(f"was not found in the shard {name!r:.80}.")
    failures = [
        f"Of the shards, {listed(names)} went unread. {why}" for why, names in unread.items()
    ]
    return Contents(dict(state_dicts), notes=tuple(dict.fromkeys(failures + notes)))


def _shard(folder: Path, name: str) -> Contents:
    # An index comes from someone else, so it may not point outside its own folder.
    try:
        if Path(name).name != name or not (folder / name).is_file():
            raise UserError("Put every shard in the folder of the index.")
        return formats.read(Source(folder / name))
    except OSError as error:
        raise UserError(f"{error.strerror}.") from None
