"""Gate hooks: functions that observe or replace a layer's values as it runs."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from nnviz.core.arrays import Array
from nnviz.core.convert import as_array
from nnviz.core.errors import UserError


@dataclass(frozen=True, eq=False)
class GateEvent:
    """One quantity at one step. `value` is a (B, H) copy; `step` counts in the input's order.

    In attention, `layer` is the head.
    """

    name: str
    layer: int
    reverse: bool
    step: int
    value: Array


GateHook = Callable[[GateEvent], ArrayLike | None]
# The hooks of one layer and direction, by quantity. Each takes a step and its (B, H) value, and
# returns a replacement or None.
Hooks = Mapping[str, Callable[[int, Array], Array | None]]


EVERY = range(2**31)  # As a force's units or steps, this stands for all of them.


@dataclass(frozen=True)
class Force:
    """A gate hook that sets one quantity for some units and steps, in every batch row."""

    name: str
    value: float
    units: range
    steps: range
    layer: int = 0
    reverse: bool = False

    def __call__(self, event: GateEvent) -> Array | None:
        if (event.layer, event.reverse) != (self.layer, self.reverse):
            return None
        if event.step not in self.steps:
            return None
        event.value[:, self.units.start : self.units.stop] = self.value
        return event.value


@dataclass(frozen=True, eq=False)
class HookHandle:
    """Removes its hook on `remove()`, or at the end of a `with` block."""

    _registry: "HookRegistry"
    _name: str
    _fn: GateHook

    def remove(self) -> None:
        self._registry.handles = [each for each in self._registry.handles if each is not self]

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.remove()


class HookRegistry:
    def __init__(self) -> None:
        self.handles: list[HookHandle] = []

    def __reduce__(self) -> tuple[type, tuple[()]]:
        """A copied or pickled module starts without hooks."""
        return HookRegistry, ()

    def add(self, name: str, fn: GateHook) -> HookHandle:
        self.handles = [*self.handles, HookHandle(self, name, fn)]
        return self.handles[-1]

    def pairs(self) -> list[tuple[str, GateHook]]:
        return [(each._name, each._fn) for each in self.handles]

    def names(self) -> set[str]:
        return {handle._name for handle in self.handles}

    def forces(self) -> tuple[Force, ...]:
        """The hooks that a script can write out. Any other is a function that it cannot see."""
        if not self.handles:
            return ()
        return tuple(each._fn for each in self.handles if isinstance(each._fn, Force))

    def other_hooks(self) -> tuple[str, ...]:
        """The quantities that have any other hook."""
        if not self.handles:
            return ()
        return tuple(each._name for each in self.handles if not isinstance(each._fn, Force))

    def for_sweep(self, layer: int, reverse: bool) -> Hooks:
        return {name: partial(self._call, name, layer, reverse) for name in self.names()}

    def _call(self, name: str, layer: int, reverse: bool, step: int, value: Array) -> Array | None:
        """Run the hooks in order of registration; each sees what the one before returned."""
        replaced = False
        for handle in (each for each in self.handles if each._name == name):
            result = handle._fn(GateEvent(name, layer, reverse, step, value.copy()))
            if result is None:
                continue
            new = as_array(result, f"The result of the hook on {name}", value.dtype)
            try:
                value, replaced = np.broadcast_to(new, value.shape), True
            except ValueError:
                raise UserError(
                    f"The hook on {name} returned shape {new.shape}, but must return "
                    f"{value.shape}, which is (batch, units), or None."
                ) from None
        return value if replaced else None
