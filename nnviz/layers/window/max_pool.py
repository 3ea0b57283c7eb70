"""The max pooling layer: each window gives its largest sample."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from nnviz.core.arrays import Array
from nnviz.core.errors import UserError
from nnviz.core.options import extent_option, option
from nnviz.core.printing import printed
from nnviz.display.markup import equation, readout
from nnviz.display.mixing import Mixing
from nnviz.display.scene import Position
from nnviz.display.terms import Sum
from nnviz.layers.feedforward_trace import NOTHING
from nnviz.layers.trace import Gradients
from nnviz.layers.window.mixing import pool_mixings
from nnviz.layers.window.module import WindowLayer
from nnviz.layers.window.pooling import (
    PoolOptions,
    PoolTrace,
    ceil_mode_option,
    padding_right_option,
    pool_stride_option,
)
from nnviz.layers.window.trace import Explanation
from nnviz.layers.window.windows import Window
from nnviz.layers.window.wording import reading_phrase


@dataclass(frozen=True, repr=False)
class MaxPool1dOptions(PoolOptions):
    """The options of `MaxPool1d`.

    >>> MaxPool1dOptions(2).dilation
    1
    """

    kernel_size: int = extent_option("Samples in each window.")
    stride: int | None = pool_stride_option()
    padding: int = extent_option("Positions added at each end. They never win.", 0, minimum=0)
    dilation: int = extent_option("The distance between taps.", 1)
    # It is declared so that ceil_mode has the same place among the arguments as in PyTorch.
    return_indices: bool = option(bool, "nnviz does not return them.", False, rare=True)
    ceil_mode: bool = ceil_mode_option()
    padding_right: int | None = padding_right_option()

    def _check_together(self) -> None:
        self.check_padding()
        if self.return_indices:
            raise UserError("MaxPool1d cannot return its indices here. Leave return_indices off.")

    def window(self) -> Window:
        right = self.padding if self.padding_right is None else self.padding_right
        stride, sides = self.stride or self.kernel_size, (self.padding, right)
        return Window(self.kernel_size, stride, self.dilation, *sides, ceil_mode=self.ceil_mode)


def winners(x: Array, window: Window) -> Array:
    """(..., windows, taps), true for each window's largest sample.

    As in PyTorch, the first of equals wins, and the last NaN beats every number.
    """
    taps = window.read(x, -np.inf)
    is_largest = taps == taps.max(axis=-1, keepdims=True)  # Beside a NaN, none is.
    is_largest &= window.sources(x.shape[-1]) != NOTHING
    is_nan = np.isnan(taps)
    is_last_nan = is_nan & (is_nan.cumsum(axis=-1) == is_nan.sum(axis=-1, keepdims=True))
    return is_last_nan | (is_largest & (is_largest.cumsum(axis=-1) == 1))


class MaxPoolTrace(PoolTrace):
    rule = "y = the largest x in the window. Padding never counts."

    def explanation(self, where: Position) -> Explanation:
        x = self.open_input(where)
        drawing = self.pool_drawing(where, "largest", x)
        drawing["input"] = self.window.pad(x, -np.inf)
        drawing["picked"] = winners(x, self.window).argmax(axis=-1).T
        result = f"= {readout('output', 'output')}"
        row = equation("output", "one window", "y = max(x)", result, "var(--nv-accent)", "output")
        return Explanation({}, row, reading_phrase(self.window, self.steps, "−∞"), drawing)

    def output_sum(self, where: Position) -> Sum:
        """The largest sample counts once, and the others not at all."""
        x, result = self.open_input(where), self.open_output(where)
        counted = winners(x, self.window).transpose(1, 0, 2)
        return Sum([self.tap_terms("x[{}]", x, ("tuk", counted))], result, None, result)

    def mixings(self, where: Position) -> list[Mixing]:
        rule = "The window's largest sample weighs 1, and the others 0."
        return pool_mixings(self, where, winners(self.open_input(where), self.window), rule)


class MaxPool1d(WindowLayer[MaxPool1dOptions]):
    """y[c, t] = max_k x[c, t × stride + k × dilation − padding], the largest of each window.

    It takes (batch, channels, length) or (channels, length). The new length is as for `Conv1d`,
    or rounded up with `ceil_mode`.

    >>> MaxPool1d(2)([[1.0, 3.0, 8.0, 4.0]])
    array([[3., 8.]])
    """

    options_type = MaxPool1dOptions
    trace_type = MaxPoolTrace

    def _compute(self, x: Array, weights: Mapping[str, Array]) -> Array:
        return self._window_over(x).read(x, -np.inf).max(axis=-1)

    def _gradients(self, trace: MaxPoolTrace, grad: Array) -> Gradients:
        shares = np.where(winners(trace.input, trace.window), grad[..., None], 0)
        return Gradients(trace.window.read_backward(shares, trace.steps), {})

    def _arguments(self, libtorch: bool) -> str:
        named = self.options.as_dict() | {"stride": self.options.window().stride}
        del named["return_indices"]
        return printed(libtorch, **named)
