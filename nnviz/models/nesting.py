"""Values as models take and return them: arrays within tuples, lists, dicts and dataclasses."""

import copy
from collections import UserDict
from collections.abc import Callable, Iterable, Mapping, MutableMapping
from dataclasses import fields, is_dataclass
from types import SimpleNamespace
from typing import Any

import numpy as np

Path = tuple[Any, ...]


def is_array(value: object) -> bool:
    return isinstance(value, np.ndarray)


def mapped(
    value: Any, change: Callable[[Any], Any], is_leaf: Callable[[Any], bool] = is_array
) -> Any:
    """The same nesting, with `change(leaf)` in place of each leaf. Anything else stays."""
    if is_leaf(value):
        return change(value)
    if isinstance(value, Mapping):
        return _mapping_like(
            value, {key: mapped(each, change, is_leaf) for key, each in value.items()}
        )
    if isinstance(value, tuple | list):
        items = [mapped(each, change, is_leaf) for each in value]
        return type(value)(*items) if hasattr(value, "_fields") else type(value)(items)
    if attributes := named_parts(value):
        twin = copy.copy(value)
        for name, each in attributes.items():
            object.__setattr__(twin, name, mapped(each, change, is_leaf))
        return twin
    return value


def _mapping_like(old: Mapping[Any, Any], items: dict[Any, Any]) -> Any:
    """A model may need the type, as it does to write `batch.ids` for a tokenizer's result."""
    if type(old) is dict:
        return items
    if not isinstance(old, MutableMapping):
        return type(old)(items)  # type: ignore[call-arg]
    twin = copy.copy(old) if isinstance(old, dict | UserDict) else copy.deepcopy(old)
    for key, each in items.items():
        twin[key] = each
    if getattr(old, "__dict__", None) is old:  # Its attributes are its items.
        twin.__dict__ = twin  # type: ignore[assignment]
    return twin


def named_parts(value: Any) -> Mapping[Any, Any] | None:
    """What a mapping, a dataclass or a namespace holds. It is None for anything else."""
    if isinstance(value, Mapping):
        return value
    if is_dataclass(value) and not isinstance(value, type):
        return {field.name: getattr(value, field.name) for field in fields(value)}
    return vars(value) if isinstance(value, SimpleNamespace) else None


def named_leaves(value: Any, is_leaf: Callable[[Any], bool] = is_array) -> list[tuple[Path, Any]]:
    """Each leaf with the keys and positions that lead to it, in the order of `mapped`."""
    if is_leaf(value):
        return [((), value)]
    parts: Iterable[tuple[Any, Any]]
    if isinstance(value, tuple | list):
        parts = zip(getattr(value, "_fields", range(len(value))), value, strict=True)
    else:
        parts = (named_parts(value) or {}).items()
    return [
        ((key, *path), leaf) for key, each in parts for path, leaf in named_leaves(each, is_leaf)
    ]


def leaves(value: Any, is_leaf: Callable[[Any], bool] = is_array) -> list[Any]:
    if isinstance(value, tuple | list) and not is_leaf(value):  # This is quicker without the paths.
        return [leaf for each in value for leaf in leaves(each, is_leaf)]
    return [value] if is_leaf(value) else [leaf for _, leaf in named_leaves(value, is_leaf)]
