"""Marks that belong to memory, not to arrays. Views share their memory, so they cost nothing."""

import math
from collections.abc import MutableMapping
from typing import Any, NamedTuple

import numpy as np
from numpy.lib.stride_tricks import as_strided

from nnviz.models.structure import shadow as sh
from nnviz.models.structure.follower import Making, Mark, common_making
from nnviz.models.structure.shadow import NOWHERE, Strided


class Location(NamedTuple):
    """Where an array lies."""

    memory: Any
    size: int  # The memory holds this many elements.
    view: Strided
    unit: int  # Each has this many bytes. The real parts of complex numbers lie in smaller ones.

    def in_units(self, unit: int) -> "Location":
        """With one more axis, for the parts of each element."""
        parts = self.unit // unit
        return Location(self.memory, self.size * parts, _split(self.view, parts), unit)


class _Held(NamedTuple):
    # This is None once parts of the memory have been written. Fields then have every element.
    owner: Strided | None
    mark: Mark
    unit: int

    def in_units(self, unit: int) -> "_Held":
        parts, (shadow, making) = self.unit // unit, self.mark
        if self.owner is None:
            fields = {key: field.repeat(parts, 0) for key, field in shadow.items()}
            return _Held(None, Mark(fields, making), unit)
        shadow = sh.unsqueezed(shadow, len(self.owner.shape), -1)
        return _Held(_split(self.owner, parts), Mark(shadow, making), unit)


def _split(view: Strided, parts: int) -> Strided:
    strides = [stride * parts for stride in view.strides]
    return Strided((*view.shape, parts), (*strides, 1), view.offset * parts)


class Memories:
    def __init__(self, held: MutableMapping[Any, Any]) -> None:
        self._held: MutableMapping[Any, _Held] = held

    def __contains__(self, memory: Any) -> bool:
        return memory in self._held

    def read(self, place: Location) -> Mark | None:
        if (held := self._held.get(place.memory)) is None:
            return None
        if held.unit < place.unit:
            shadow, making = self.read(place.in_units(held.unit)) or held.mark
            return Mark(sh.reduced(shadow, len(place.view.shape) + 1, [-1], False), making)
        held = held.in_units(place.unit) if held.unit > place.unit else held
        if held.owner == place.view:
            return held.mark
        if held.owner is not None:
            return Mark(sh.viewed(held.mark.shadow, held.owner, place.view), held.mark.making)
        fields = held.mark.shadow.items()
        shadow = {key: sh.compact(_part(field, place.view)).copy() for key, field in fields}
        return Mark(shadow, held.mark.making)

    def making_in(self, memory: Any) -> Making:
        return self._held[memory].mark.making

    def write(self, place: Location, mark: Mark) -> None:
        if math.prod(place.view.shape) == place.size and _fills_its_memory(place.view):
            self._held[place.memory] = _Held(place.view, mark, place.unit)
            return
        held = self._held.get(place.memory) or _Held(None, Mark({}), place.unit)
        if held.unit < place.unit:
            mark = mark._replace(shadow=sh.unsqueezed(mark.shadow, len(place.view.shape), -1))
            place = place.in_units(held.unit)
        held = held.in_units(place.unit) if held.unit > place.unit else held
        fields = held.mark.shadow
        if held.owner is not None:
            whole = sh.viewed(fields, held.owner, Strided.dense((place.size,)))
            fields = {
                key: np.array(np.broadcast_to(f, (place.size, 6))) for key, f in whole.items()
            }
        making = common_making([held.mark, mark])
        for key in fields | mark.shadow:
            if key not in fields:
                fields[key] = np.tile(NOWHERE, (place.size, 1))
            _part(fields[key], place.view)[...] = mark.shadow.get(key, NOWHERE)
        self._held[place.memory] = _Held(None, Mark(fields, making), place.unit)

    def rename(self, memory: Any, making: Making) -> None:
        if held := self._held.get(memory):
            self._held[memory] = _Held(held.owner, Mark(held.mark.shadow, making), held.unit)


def _fills_its_memory(view: Strided) -> bool:
    filled = 1
    for stride, size in sorted(zip(view.strides, view.shape, strict=True)):
        if size > 1 and stride != filled:
            return False
        filled *= size
    return view.offset == 0


def _part(field: Any, view: Strided) -> Any:
    strides = [stride * field.strides[0] for stride in view.strides]
    return as_strided(field[view.offset :], (*view.shape, 6), (*strides, field.itemsize))
