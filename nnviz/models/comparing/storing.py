"""A comparison in a run file's description. Anyone can write such a file, so reading checks it."""

import math
from collections.abc import Callable
from dataclasses import is_dataclass
from functools import cache
from types import NoneType, UnionType
from typing import Any, get_args, get_origin, get_type_hints

from nnviz.models.comparing.findings import BASES, CAUSES, MOST_STRETCHES, ComparisonFindings

MOST_KEPT = 8  # A run keeps this many of its latest comparisons.
_fields: Callable[[Any], dict[str, Any]] = cache(get_type_hints)


def read(said: Any) -> list[ComparisonFindings]:
    """It raises ValueError, TypeError or LookupError if `said` is no list of comparisons."""
    _require(isinstance(said, list) and len(said) <= MOST_KEPT)
    return list(map(_checked, said))


def _checked(said: Any) -> ComparisonFindings:
    found: ComparisonFindings = _as(ComparisonFindings, said)
    pairs, every = list(found.pairs), [found.inputs, found.answers]
    if parting := found.parting:
        pairs += [parting.pair] if parting.pair else []
        every += parting.within
        _require(set(parting.causes) <= set(CAUSES) and parting.within)
        _require(parting.pair is None or any(same(parting.pair, each) for each in found.pairs))
    _require(all(each.basis in BASES for each in pairs))
    for gaps in filter(None, [*every, *(each.gaps for each in pairs)]):
        _require(len(gaps.by_step) == min(gaps.steps, MOST_STRETCHES))
        _require(0 <= gaps.tolerance < math.inf and not any(gap < 0 for gap in gaps.by_step))
    return found


def same(first: object, second: object) -> bool:
    """Equality in which a NaN equals a NaN."""
    return repr(first) == repr(second)


def _require(is_true: object) -> None:
    if not is_true:
        raise ValueError("a comparison does not fit together")


def _as(kind: Any, said: Any) -> Any:
    """`said`, from JSON, as the type that a field of the findings is annotated with."""
    parts = get_args(kind)
    if isinstance(kind, UnionType):
        return None if said is None and NoneType in parts else _as(parts[0], said)
    if get_origin(kind) is tuple:
        _require(isinstance(said, list))
        kinds = parts[:1] * len(said) if parts[-1] is Ellipsis else parts
        return tuple(_as(each, part) for each, part in zip(kinds, said, strict=True))
    if is_dataclass(kind):
        return kind(**{name: _as(each, said[name]) for name, each in _fields(kind).items()})  # type: ignore[operator]
    if issubclass(kind, tuple):
        return kind(*_as(tuple[*_fields(kind).values()], said))  # type: ignore[misc]
    _require(type(said) is kind and (kind is not int or 0 <= said < 2**31))
    return said
