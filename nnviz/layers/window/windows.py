"""Which input positions a sliding window reads."""

from dataclasses import dataclass

import numpy as np

from nnviz.core.arrays import Array
from nnviz.core.options import Options
from nnviz.layers.feedforward_trace import NOTHING

_NUMPY_MODES = {"reflect": "reflect", "replicate": "edge", "circular": "wrap"}


@dataclass(frozen=True)
class Window:
    """A window of `size` taps, `dilation` apart, that moves by `stride` over a padded input."""

    size: int = 1
    stride: int = 1
    dilation: int = 1
    left: int = 0
    right: int = 0
    mode: str = "zeros"
    ceil_mode: bool = False

    @property
    def span(self) -> int:
        return self.dilation * (self.size - 1) + 1

    def workload(self, length: int, rows: int) -> dict[str, int]:
        """What sliding over so many rows would take, under the names of the app's limits."""
        padded, taps = length + self.left + self.right, max(0, self.count(length)) * self.size
        return {"padded samples": padded, "taps": taps, "padded values": padded * rows}

    def count(self, length: int) -> int:
        """How many windows an input of this length gives; below 1 if it is too short."""
        room = length + self.left + self.right - self.span
        if not self.ceil_mode:
            return room // self.stride + 1
        # Rounding up must not add a window that starts past the last sample.
        return min(-(-room // self.stride), (length + self.left - 1) // self.stride) + 1

    def padded_sources(self, length: int) -> Array:
        """For each position of the padded input, the input position that it copies."""
        positions, sides = np.arange(length), (self.left, self.right)
        if self.mode == "zeros":
            return np.pad(positions, sides, constant_values=NOTHING)
        return np.pad(positions, sides, _NUMPY_MODES[self.mode])  # type: ignore[call-overload]

    def sources(self, length: int) -> Array:
        """(windows, size): the input position that each tap reads."""
        starts = np.arange(self.count(length))[:, None] * self.stride
        taps = starts + np.arange(self.size) * self.dilation
        padded = np.append(self.padded_sources(length), NOTHING)
        return padded[np.minimum(taps, len(padded) - 1)]

    def read(self, x: Array, filler: float) -> Array:
        """(..., windows, size): what each tap reads, with `filler` where it reads no sample."""
        sources = self.sources(x.shape[-1])
        return np.where(sources == NOTHING, filler, x[..., sources])

    def read_backward(self, shares: Array, length: int) -> Array:
        """The gradient of `read`: each tap hands its share to the sample that it read."""
        totals = np.zeros((*shares.shape[:-2], length + 1), shares.dtype)
        by_sample, by_tap = np.moveaxis(totals, -1, 0), np.moveaxis(shares, (-2, -1), (0, 1))
        np.add.at(by_sample, self.sources(length), by_tap)
        return totals[..., :-1]  # The shares of NOTHING landed in the spare last place.

    def pad(self, x: Array, value: float = 0) -> Array:
        """`x` with its last axis padded."""
        if self.left == self.right == 0:
            return x
        length = x.shape[-1]
        if self.mode != "zeros":
            return x.take(self.padded_sources(length), axis=-1)
        padded = np.full((*x.shape[:-1], self.left + length + self.right), value, x.dtype)
        padded[..., self.left : self.left + length] = x
        return padded

    def unpad(self, grad: Array) -> Array:
        """The gradient of `pad`: each copy hands its share to its source."""
        length = grad.shape[-1] - self.left - self.right
        inner = grad[..., self.left : self.left + length].copy()
        if self.mode != "zeros":
            edges = np.r_[: self.left, self.left + length : grad.shape[-1]]
            sources = self.padded_sources(length)[edges]
            np.add.at(np.moveaxis(inner, -1, 0), sources, np.moveaxis(grad[..., edges], -1, 0))
        return inner

    def tap(self, index: int, count: int) -> slice:
        """The padded positions that one tap visits over `count` windows."""
        first = index * self.dilation
        return slice(first, first + (count - 1) * self.stride + 1, self.stride)


@dataclass(frozen=True)
class WindowOptions(Options):
    """The options of any layer that has a window."""

    def window(self) -> Window:
        raise NotImplementedError
