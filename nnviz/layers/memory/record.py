"""What the records of both matrix memories share, and their gradients."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from nnviz.core.arrays import Array
from nnviz.core.hooks import Force
from nnviz.layers.trace import Gradients, LayerTrace


@dataclass(frozen=True, eq=False, repr=False)
class MemoryRecord(LayerTrace):
    has_heads: ClassVar[bool]  # Its quantities then have an axis for them, after the batch.
    states_start_with_batch = True

    forces: tuple[Force, ...]
    other_hooks: tuple[str, ...]  # These quantities had a hook that is no force.
    replaced: Mapping[str, Array]  # By quantity, which (heads, steps) a hook replaced.

    def stopped(self, name: str, grad: Array, step: int | slice = slice(None)) -> Array:
        """A gradient, with 0 where a hook replaced the value, since that is then a constant."""
        if name not in self.replaced:
            return grad
        where = self.replaced[name][:, step]
        where = where[None] if self.has_heads else where
        return np.where(where.reshape(where.shape + (1,) * (grad.ndim - where.ndim)), 0, grad)


@dataclass(frozen=True, eq=False)
class MemoryGradients(Gradients):
    state: Any  # This is the gradient of the initial state, in that state's form.
