"""Running hooks on a matrix memory's values, and remembering where they replaced one."""

from collections.abc import Callable
from functools import partial

import numpy as np

from nnviz.core.arrays import Array
from nnviz.core.hooks import HookRegistry

# It takes a quantity's name and value, and returns that value or a hook's replacement.
Tap = Callable[[str, Array], Array]


def _untouched(name: str, value: Array) -> Array:
    return value


class Taps:
    """For one call. Its arrays start with (batch, heads), or only with batch if `heads` is None."""

    def __init__(self, hooks: HookRegistry, heads: int | None, steps: int) -> None:
        self.replaced: dict[str, Array] = {}  # By quantity, which (heads, steps) a hook replaced.
        self.replacements: dict[tuple[str, int], Array] = {}  # By quantity and step, the new value.
        self._hooked = hooks.names()
        self._has_heads, self._shape = heads is not None, (heads or 1, steps)
        self._by_head = [hooks.for_sweep(head, reverse=False) for head in range(heads or 1)]

    def at(self, step: int) -> Tap:
        return partial(self._tap, step) if self._hooked else _untouched

    def throughout(self, name: str, value: Array) -> Array:
        """For a quantity that is no part of the recurrence, and so is known for all steps."""
        if name not in self._hooked:
            return value
        axis = 2 if self._has_heads else 1
        by_step = enumerate(np.moveaxis(value, axis, 0))
        return np.stack([self._tap(step, name, now) for step, now in by_step], axis)

    def _tap(self, step: int, name: str, value: Array) -> Array:
        if name not in self._hooked:
            return value
        value = value.copy()
        by_head = value if self._has_heads else value[:, None]
        for head, hooks in enumerate(self._by_head):
            if (new := hooks[name](step, by_head[:, head])) is not None:
                by_head[:, head] = new
                if name not in self.replaced:
                    self.replaced[name] = np.zeros(self._shape, bool)
                self.replaced[name][head, step], self.replacements[name, step] = True, value
        return value
