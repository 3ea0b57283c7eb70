"""The average pooling layer: each window gives the mean of its samples."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from nnviz.core.arrays import Array
from nnviz.core.options import extent_option, option
from nnviz.core.printing import printed
from nnviz.display.markup import equation, number, readout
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
class AvgPool1dOptions(PoolOptions):
    """The options of `AvgPool1d`.

    >>> AvgPool1dOptions(2).padding
    0
    """

    kernel_size: int = extent_option("Samples in each window.")
    stride: int | None = pool_stride_option()
    padding: int = extent_option("Zeros added at each end.", 0, minimum=0)
    ceil_mode: bool = ceil_mode_option()
    count_include_pad: bool = option(bool, "Count the padding's zeros in the mean.", True)
    padding_right: int | None = padding_right_option()
    dilation: int = extent_option("The distance between taps, as ONNX allows.", 1, in_pytorch=False)

    def _check_together(self) -> None:
        self.check_padding()

    def window(self) -> Window:
        right = self.padding if self.padding_right is None else self.padding_right
        stride, sides = self.stride or self.kernel_size, (self.padding, right)
        return Window(self.kernel_size, stride, self.dilation, *sides, ceil_mode=self.ceil_mode)

    def counts(self, x: Array) -> Array:
        """What each window's sum is divided by. What hangs over the padded end never counts."""
        window, length = self.window(), x.shape[-1]
        if self.count_include_pad:
            starts = np.arange(window.count(length)) * window.stride
            room = window.left + length + window.right - starts
            counts = np.minimum(window.size, -(-room // window.dilation))
        else:
            counts = (window.sources(length) != NOTHING).sum(axis=1)
        return counts.astype(x.dtype)


class AvgPoolTrace(PoolTrace):
    rule = "y = Σ x / count, where the padding holds zeros."

    def explanation(self, where: Position) -> Explanation:
        x = self.open_input(where)
        counts = self.options.counts(x)[:, None]
        arrays = {"sum": self.window.read(x, 0).sum(axis=-1).T, "count": counts}
        numbers = f"= {number('sum')} / {number('count', 'd')} = {readout('output', 'output')}"
        row = equation(
            "output", "one window", "y = Σ x / count", numbers, "var(--nv-accent)", "output"
        )
        drawing = self.pool_drawing(where, "x / count", x) | {"scale": 1 / counts}
        return Explanation(arrays, row, reading_phrase(self.window, self.steps, "zeros"), drawing)

    def output_sum(self, where: Position) -> Sum:
        x, result = self.open_input(where), self.open_output(where)
        taps = self.tap_terms("x[{}]", x, ("t", 1 / self.options.counts(x)))
        return Sum([taps], result, None, result)

    def mixings(self, where: Position) -> list[Mixing]:
        x = self.open_input(where)
        shares = np.ones((len(x), 1, self.window.size)) / self.options.counts(x)[:, None]
        return pool_mixings(self, where, shares, "Each sample in the window weighs 1 / count.")


class AvgPool1d(WindowLayer[AvgPool1dOptions]):
    """y[c, t] = mean_k x[c, t × stride + k × dilation − padding], the mean of each window.

    It takes (batch, channels, length) or (channels, length). The new length is as for `Conv1d`,
    or rounded up with `ceil_mode`.

    >>> AvgPool1d(2)([[1.0, 3.0, 4.0, 8.0]])
    array([[2., 6.]])
    """

    options_type = AvgPool1dOptions
    trace_type = AvgPoolTrace

    def _option(self, name: str) -> Any:
        """PyTorch keeps this layer's distances as tuples of one."""
        window = self.options.window()
        distances = {"kernel_size": window.size, "stride": window.stride, "padding": window.left}
        return (distances[name],) if name in distances else super()._option(name)

    def _compute(self, x: Array, weights: Mapping[str, Array]) -> Array:
        return self._window_over(x).read(x, 0).sum(axis=-1) / self.options.counts(x)

    def _gradients(self, trace: AvgPoolTrace, grad: Array) -> Gradients:
        share = grad / trace.options.counts(trace.input)
        shares = np.repeat(share[..., None], trace.window.size, axis=-1)
        return Gradients(trace.window.read_backward(shares, trace.steps), {})

    def _arguments(self, libtorch: bool) -> str:
        named = {"kernel_size": self.kernel_size, "stride": self.stride, "padding": self.padding}
        return printed(libtorch, **named, **self.options.beyond_pytorch())
