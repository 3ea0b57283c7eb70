"""What a sweep asks of a cell's maths, whether that is tuned or runs the plain step.

Axis letters: T steps, B batch rows, I inputs, H units, G gates. A kernel works on (T, width, B)
buffers in the order that the steps are taken, so that each gate is contiguous.
"""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np

from nnviz.core.arrays import Array

Buffers = dict[str, Array]
# It is called with (step, quantity, value) as soon as a value is known, and may write into it.
StepHook = Callable[[int, str, Array], None]


class Weights(NamedTuple):
    """One direction of one layer, under PyTorch's names and in its order.

    A layer has only some of them. The others are None.
    """

    weight_ih: Array
    weight_hh: Any = None
    bias_ih: Array | None = None
    bias_hh: Array | None = None
    weight_hr: Array | None = None

    def biases(self) -> tuple[Array, Array]:
        """Both biases, with zeros for one that the layer does not have."""
        if self.bias_ih is not None and self.bias_hh is not None:
            return self.bias_ih, self.bias_hh
        zeros = np.zeros(len(self.weight_ih), self.weight_ih.dtype)
        return zeros if self.bias_ih is None else self.bias_ih, zeros


class History(NamedTuple):
    """What a forward pass left for the backward pass."""

    weights: Weights
    x: Array  # It is (T, B, I).
    values: Buffers  # Every quantity is here, and each state again as "previous_<name>".
    replaced: Mapping[str, Array]  # The steps at which a hook replaced each quantity.

    def unless_forced(self, gradient: Array, *names: str) -> Array:
        """`gradient`, zeroed in place at the steps where a hook made one of `names` a constant."""
        for name in names:
            if name in self.replaced:
                gradient[self.replaced[name]] = 0
        return gradient


class BackwardPass(NamedTuple):
    """A backward pass that is ready to run.

    `step(t)` is called for each step, from the last. It updates the carried gradients. Then
    `finish()` gives the gradients of the input and of the weights.
    """

    step: Callable[[int], None]
    finish: Callable[[], tuple[Array, Weights]]


class Kernel(NamedTuple):
    forward: Callable[[Array, Weights, list[Array], StepHook | None], Buffers]
    # It takes the gradients of each step's states, and those that are carried from step to step.
    backward: Callable[[History, Buffers, list[Array]], BackwardPass]
    # The gradients on the wires of the cell's circuit, from those that the backward pass left.
    wire_gradients: Callable[[History, Buffers], Buffers]
