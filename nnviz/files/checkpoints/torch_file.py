"""What `torch.save` writes: a zip archive since PyTorch 1.6, a run of pickles before."""

import io
from collections import defaultdict, deque
from collections.abc import Iterator
from functools import partial
from typing import Any

from nnviz.core.errors import UserError
from nnviz.core.listing import listed
from nnviz.files import archive, limits
from nnviz.files.checkpoints import number_types, torch_tensors
from nnviz.files.checkpoints.contents import NOT_A_TENSOR, Contents, Unusable, Wrappers
from nnviz.files.checkpoints.torch_tensors import Storages, StorageView
from nnviz.files.checkpoints.unpickle import Placeholder, Unpickler
from nnviz.files.source import Source, Stream, damaged, parsing
from nnviz.files.stored import Region, Tensor

_LEGACY_MAGIC = (0x1950A86A20F9469CFC6C).to_bytes(10, "little")
_SAVE_WEIGHTS = "Save its weights instead: torch.save(model.state_dict(), path)."


def read(source: Source) -> Contents | None:
    head = source.head(32)
    if head.startswith(b"\x80") and _LEGACY_MAGIC in head:
        return _read_legacy(source)
    if head.startswith(archive.MAGIC):
        zipped = archive.Archive(source)
        for name in zipped.members:
            if name.partition("/")[2] == "data.pkl":
                return _read_zip(zipped, name.removesuffix("data.pkl"))
    return None


def _read_zip(zipped: archive.Archive, folder: str) -> Contents:
    """One folder holds a pickle, and a file for each storage."""
    if folder + "constants.pkl" in zipped.members:
        raise UserError(
            "This file is a TorchScript archive, which is a program. Save its weights instead: "
            "torch.save(torch.jit.load(path).state_dict(), new_path)."
        )

    def record(name: str) -> memoryview:
        limits.check_index(zipped.members[folder + name].file_size, limits.PICKLE_BYTES)
        return zipped.whole(folder + name)

    storages = Storages()
    with parsing("its pickle"):
        root = Unpickler(torch_tensors.MAKERS, storages.refer).load(io.BytesIO(record("data.pkl")))
    regions = {
        name.removeprefix(folder + "data/"): Region(
            member.file_size, partial(zipped.read, name), zipped.is_packed(name)
        )
        for name, member in zipped.members.items()
    }
    big_endian = folder + "byteorder" in zipped.members and bytes(record("byteorder")) == b"big"
    return _contents(root, storages, regions, big_endian)


def _read_legacy(source: Source) -> Contents:
    """Five pickles come first, then each storage as its number of elements and its bytes."""
    storages, stream = Storages(), Stream(source, limits.PICKLE_BYTES)
    unpickler = Unpickler(torch_tensors.MAKERS, storages.refer)
    whole, regions = Region(source.size, source.read), {}
    with parsing("its pickle"):
        _magic, _version, _system, root, keys = [unpickler.load(stream) for _ in range(5)]
        position = stream.tell()
        if not isinstance(keys, list) or not all(isinstance(key, str) for key in keys):
            raise damaged("its list of storages cannot be read")
        for key in keys:
            size = int.from_bytes(source.read(position, 8), "little") * storages.widths[key]
            regions[key] = whole.part(position + 8, size)
            position += 8 + size
    if position > source.size:
        raise damaged(f"it ends after {source.size:,} of {position:,} bytes")
    return _contents(root, storages, regions, big_endian=False)


def _contents(
    root: object, storages: Storages, regions: dict[str, Region], big_endian: bool
) -> Contents:
    if missing := storages.widths.keys() - regions.keys():
        raise damaged(f"the data of storage {min(missing)!r} is missing")
    if _is_module(root):
        raise UserError(
            "This file is a whole pickled model, from torch.save(model), and loading one runs "
            f"code. {_SAVE_WEIGHTS}"
        )
    state_dicts: dict[Wrappers, dict[str, Tensor]] = defaultdict(dict)
    modules, plain = [], set()
    for wrappers, key, value, in_object in _leaves(root):
        if not in_object:
            plain.add(wrappers)
        if _is_module(value):
            modules.append(".".join([*wrappers, key]))
        elif isinstance(value, StorageView):
            state_dicts[wrappers][key] = number_types.tensor(
                value.kind, regions[value.key], value.shape, value.strides, value.offset, big_endian
            )
        else:
            state_dicts[wrappers][key] = torch_tensors.unusable(value) or NOT_A_TENSOR
    note = (
        f"Left out {listed(modules)}: loading a whole pickled model, or one of its modules, runs "
        f"code. {_SAVE_WEIGHTS}"
    )
    in_objects = frozenset(state_dicts.keys() - plain)
    return Contents(dict(state_dicts), notes=(note,) if modules else (), in_objects=in_objects)


def _leaves(root: object) -> Iterator[tuple[Wrappers, str, Any, bool]]:
    """Each value that is not looked into, with the keys that lead to it, its own key, and whether
    the way to it goes through an attribute of an object.

    A container is visited once, however often the pickle shares it or makes it contain itself.
    Attributes come last, so that one which an object shares is found in its plain place.
    """
    plain: deque[tuple[Wrappers, str, Any]] = deque()
    in_objects: deque[tuple[Wrappers, str, Any]] = deque()
    seen = {id(root)}

    def look_into(node: Any, wrappers: Wrappers, in_object: bool) -> None:
        attributes = node.attributes if isinstance(node, Placeholder) else ()
        for key, child in node.items() if isinstance(node, dict) else enumerate(node):
            queue = in_objects if in_object or key in attributes else plain
            queue.append((wrappers, str(key), child))

    if _is_container(root):
        look_into(root, (), False)
    while plain or in_objects:
        in_object = not plain
        wrappers, key, child = (plain or in_objects).popleft()
        if _is_container(child) and id(child) not in seen and len(wrappers) < limits.NESTING:
            seen.add(id(child))
            if _is_worth_opening(child):
                look_into(child, (*wrappers, key), in_object)
                continue
        yield wrappers, key, child, in_object


def _is_module(value: object) -> bool:
    return isinstance(value, Placeholder) and value.is_module


def _is_container(value: object) -> bool:
    """Whether this is a dict, a list, or an object such as a dataclass, with values inside."""
    is_closed = _is_module(value) or torch_tensors.unusable(value) is not None
    return isinstance(value, dict | list | tuple) and not is_closed


def _is_worth_opening(container: Any) -> bool:
    """Plain values, such as a vocabulary or a list of losses, count as a single key."""
    values = container.values() if isinstance(container, dict) else container
    return any(isinstance(each, StorageView | Unusable | dict | list | tuple) for each in values)
