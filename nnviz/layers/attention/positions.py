"""Two ways to tell attention where each step stands. Without one, it sees a bag of steps.

Both give each pair of units an angle that grows with the step: quickly for the first pair, and
ever more slowly for the later ones, like the hands of a clock.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from nnviz.core.arrays import Array
from nnviz.core.errors import UserError
from nnviz.core.options import Options, option
from nnviz.display.scripts.plain import PlainScript, number
from nnviz.display.trace import AxisNames
from nnviz.display.working import Excerpt, Working
from nnviz.layers.feedforward import Feedforward
from nnviz.layers.scripted import ScriptedTrace
from nnviz.layers.trace import Gradients

BASE = 10_000.0


def angles(shape: tuple[int, ...], base: float = BASE) -> Array:
    """For an array of (..., steps, width). Units 2i and 2i + 1 share t / base^(2i / width)."""
    steps, width = shape[-2:]
    return np.arange(steps)[:, None] / base ** (np.arange(width) // 2 * 2 / width)


def sinusoids(shape: tuple[int, ...], base: float = BASE) -> Array:
    """(steps, width): the sine of each pair's angle, and then its cosine."""
    turned = angles(shape, base)
    return np.where(np.arange(shape[-1]) % 2, np.cos(turned), np.sin(turned))


def quarter_turn(x: Array) -> Array:
    """Each pair (a, b) along the last axis becomes (−b, a)."""
    return np.stack([-x[..., 1::2], x[..., ::2]], axis=-1).reshape(x.shape)


def rotate(x: Array, base: float = BASE, back: bool = False) -> Array:
    """Turn each pair of (..., steps, width) by its angle, or back by it.

    A query and a key that are both turned have a product that depends only on their distance.
    """
    turned = angles(x.shape, base) * (-1 if back else 1)
    return x * np.cos(turned).astype(x.dtype) + quarter_turn(x) * np.sin(turned).astype(x.dtype)


def _angle_lines(shape: tuple[int, ...], base: float) -> list[str]:
    """A script's lines for the angles, as (steps, pairs)."""
    steps, width = shape[-2:]
    return [
        f"pairs = torch.arange(0, {width}, 2).to(torch.float64)",
        f"angles = torch.arange({steps}).unsqueeze(1) / torch.pow({number(base)}, pairs / {width})",
    ]


def rotation_lines(x: str, shape: tuple[int, ...], dtype: str, base: float = BASE) -> list[str]:
    """A script's lines that turn the variable `x`, as `rotate` does."""
    turned = "a * angles.cos() - b * angles.sin(), a * angles.sin() + b * angles.cos()"
    return [
        "# Each pair of units (a, b) turns by an angle that grows with the step.",
        *_angle_lines(shape, base),
        f"a = {x}[..., 0::2]",
        f"b = {x}[..., 1::2]",
        f"turned = torch.stack([{turned}], -1)",
        f"{x} = turned.flatten(-2).to(torch.{dtype})",
    ]


@dataclass(frozen=True)
class _PositionsOptions(Options):
    batch_first: bool = option(bool, "The input is (batch, steps, features).", False)
    base: float = option(float, "The slowest pair turns about 1/base a step.", BASE, minimum=1)

    def time_axis(self, x: Array) -> int:
        return 0 if x.ndim == 3 and not self.batch_first else x.ndim - 2


class PositionsTrace(ScriptedTrace):
    has_torch_twin = False
    is_chained = True

    def axis_names(self) -> tuple[AxisNames, AxisNames]:
        names = ["batch", "heads"][: self.input.ndim - 2]
        names.insert(self.options.time_axis(self.input), "steps")
        return [*names, "features"], [*names, "features"]

    def kept_axes(self) -> dict[int, int]:
        return {axis: axis for axis in range(self.input.ndim)}

    def _by_step(self, table: Callable[[tuple[int, ...], float], Array]) -> Array:
        """A table of (steps, width), with axes that broadcast to the input."""
        axis = self.options.time_axis(self.input)
        values = table(self.input.swapaxes(axis, -2).shape, self.options.base)
        return values if axis == self.input.ndim - 2 else values[:, None]

    def _lines(self, shape: tuple[int, ...], dtype: str) -> list[str]:
        raise NotImplementedError

    def plain_lines(self, script: PlainScript) -> None:
        axis = self.options.time_axis(self.input)
        swap = [] if axis == self.input.ndim - 2 else ["x = x.transpose(0, 1)"]
        script.add(*swap, *self._lines(self.input.swapaxes(axis, -2).shape, script.dtype), *swap)


class _Positions(Feedforward[Any]):
    """A subclass works on (..., steps, width), and this class brings time to that place."""

    has_weights = False

    def _along_time(self, x: Array, base: float) -> Array:
        raise NotImplementedError

    def _compute(self, x: Array, weights: Mapping[str, Array]) -> Array:
        if x.ndim not in (2, 3, 4):
            axes = "batch, steps" if self.options.batch_first else "steps, batch"
            raise UserError(
                f"{self.name()} takes ({axes}, features), (steps, features) or (batch, heads, "
                f"steps, features), but the input has shape {x.shape}."
            )
        axis = self.options.time_axis(x)
        return self._along_time(x.swapaxes(axis, -2), self.options.base).swapaxes(axis, -2)


@dataclass(frozen=True)
class SinusoidalPositionsOptions(_PositionsOptions):
    """The options of `SinusoidalPositions`.

    >>> SinusoidalPositionsOptions().base
    10000.0
    """


class SinusoidalTrace(PositionsTrace):
    def working(self, shown: Excerpt) -> Working:
        code = self._by_step(sinusoids)
        values = {"x": shown.of(self.input), "position": shown.of(code)}
        total = shown.added_up({"x": [self.input], "position": [code]}, self.output)
        note = "The position is the sine of its pair's angle in an even unit, and else the cosine."
        return Working("{x} + {position}", values, total, note)

    def _lines(self, shape: tuple[int, ...], dtype: str) -> list[str]:
        code = "torch.stack([angles.sin(), angles.cos()], -1).flatten(1)"
        return [
            *_angle_lines(shape, self.options.base),
            f"x = x + {code}[:, :{shape[-1]}].to(torch.{dtype})",
        ]


class SinusoidalPositions(_Positions):
    """Adds a fixed code for each step, as the first Transformer does.

    y[t, 2i] = x[t, 2i] + sin(t / base^(2i/d)), and y[t, 2i + 1] has the cosine. It takes
    (steps, batch, d), (batch, steps, d) with `batch_first`, (steps, d) or (batch, heads, steps, d).

    >>> SinusoidalPositions()(np.zeros((2, 2))).round(2)
    array([[0.  , 1.  ],
           [0.84, 0.54]])
    """

    options_type = SinusoidalPositionsOptions
    trace_type = SinusoidalTrace

    def _along_time(self, x: Array, base: float) -> Array:
        return x + sinusoids(x.shape, base).astype(x.dtype)

    def _gradients(self, trace: PositionsTrace, grad: Array) -> Gradients:
        return Gradients(grad.copy(), {})


@dataclass(frozen=True)
class RotaryPositionsOptions(_PositionsOptions):
    """The options of `RotaryPositions`.

    >>> RotaryPositionsOptions().base
    10000.0
    """


class RotaryTrace(PositionsTrace):
    def mixed_axes(self) -> tuple[int, ...]:
        return (self.input.ndim - 1,)

    def working(self, shown: Excerpt) -> Working:
        turned, x = self._by_step(angles), self.input
        arrays = {"x": x, "cos": np.cos(turned), "partner": quarter_turn(x), "sin": np.sin(turned)}
        terms = {"x × cos": [x, arrays["cos"]], "partner × sin": [arrays["partner"], arrays["sin"]]}
        values = {name: shown.of(each) for name, each in arrays.items()}
        note = "In a pair (a, b) that turns by this step's angle, a's partner is −b and b's is a."
        total = shown.added_up(terms, self.output)
        return Working("{x} × {cos} + {partner} × {sin}", values, total, note)

    def _lines(self, shape: tuple[int, ...], dtype: str) -> list[str]:
        return rotation_lines("x", shape, dtype, self.options.base)


class RotaryPositions(_Positions):
    """Turns units 2i and 2i + 1 of step t by the angle t / base^(2i/d), as RoFormer does.

    It is meant for queries and keys. `MultiheadAttention(..., rotary=True)` applies it to both.
    It takes (steps, batch, d), (batch, steps, d) with `batch_first`, (steps, d) or (batch, heads,
    steps, d), where d is even.

    >>> RotaryPositions()([[1.0, 0.0], [1.0, 0.0]]).round(2)
    array([[1.  , 0.  ],
           [0.54, 0.84]])
    """

    options_type = RotaryPositionsOptions
    trace_type = RotaryTrace

    def _along_time(self, x: Array, base: float) -> Array:
        if x.shape[-1] % 2:
            raise UserError(
                f"RotaryPositions turns pairs of units, so the input's last axis must be even, "
                f"but its shape is {x.shape}."
            )
        return rotate(x, base)

    def _gradients(self, trace: PositionsTrace, grad: Array) -> Gradients:
        axis = trace.options.time_axis(grad)
        turned_back = rotate(grad.swapaxes(axis, -2), trace.options.base, back=True)
        return Gradients(turned_back.swapaxes(axis, -2), {})
