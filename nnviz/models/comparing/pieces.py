"""A run as a list of pieces, whose arrays are all (rows, steps, units) in the input's row order."""

import math
import re
from collections.abc import Container, Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from nnviz.core.arrays import Array
from nnviz.display.trace import Axes
from nnviz.layers.stage import Recorded, Stage
from nnviz.models.checking import PRECISIONS
from nnviz.models.comparing.findings import title_of
from nnviz.models.record import RunRecord
from nnviz.models.run_layer import RunLayer
from nnviz.models.structure.clocks import Clock, by_row_and_step

# Keras's and ONNX's words, so that a MaxPooling1D is known for the same kind as a MaxPool1d.
_SPELLINGS = {r"1d$|[^a-z]": "", "pooling": "pool", "average": "avg", "normalization": "norm"}


@dataclass(frozen=True, eq=False)
class Piece:
    """One stage of one layer."""

    layer: RunLayer
    stage: Stage
    kinds: frozenset[str]
    input: Array | None  # It is None if it is not known how its axes lie.
    output: Array
    is_real: Array  # It is (rows, steps), and false at padding.
    tolerance: float  # Rounding, here and in the layers before, explains this share of a value.
    is_hooked: bool
    is_first: bool  # Whether its input is the whole layer's.
    covers: tuple["Piece", ...] = ()  # If it stands for two pieces at once, these are they.

    @property
    def title(self) -> str:
        return title_of(self.layer.name or self.layer.kind, self.stage.part)

    @property
    def has_steps(self) -> bool:
        return self.layer.clock.axes.steps is not None

    @cached_property
    def term_size(self) -> float:
        """A weighted sum may cancel to nearly 0, but keeps the rounding of its terms."""
        weight = self.stage.weights.get("weight")
        if weight is None or self.input is None or self.input.dtype.kind != "f":
            return 0.0
        return largest(self.input) * largest(weight.values) * min(1, weight.values.ndim - 1) / 100

    def steps_read(self, row: int) -> Array:
        """True at each step that it worked on. One that is not told of padding reads that too."""
        if self.stage.idle is None:
            return np.ones_like(self.is_real[row])
        return ~in_order(self.stage.idle, self.layer.clock)[row]

    def recorded(self) -> list[Recorded]:
        clock = self.layer.clock
        return [each._replace(values=in_order(each.values, clock)) for each in self.stage.inner()]


def largest(array: Array) -> float:
    """The largest finite magnitude, or 0."""
    array = array if array.dtype.kind == "f" else array.astype(float)
    return float(np.abs(array).max(initial=0, where=np.isfinite(array)))


def arranged(array: Array, axes: Axes) -> Array:
    """As (rows, steps, units). A complex number counts as two units."""
    moved = by_row_and_step(array, axes)
    return np.concatenate([moved.real, moved.imag], 2) if np.iscomplexobj(moved) else moved


def in_order(by_row: Array, clock: Clock) -> Array:
    """A model may have sorted its rows by length."""
    return by_row[list(clock.order)] if clock.order and len(clock.order) == len(by_row) else by_row


def real_steps(clock: Clock, rows: int, steps: int) -> Array:
    lengths = clock.lengths if clock.lengths and len(clock.lengths) == rows else [steps] * rows
    return np.arange(steps) < np.array(lengths, int)[:, None]


def tolerance_for(array: Array) -> float:
    return PRECISIONS.get(array.dtype.name, PRECISIONS["float64"]).tolerance


def is_vague(clock: Clock) -> bool:
    """Whether the array has room for steps and units, but its run cannot tell which is time."""
    free = [size for axis, size in enumerate(clock.shape) if axis != clock.axes.rows and size > 1]
    return clock.axes.steps is None and len(free) > 1


def pieces_of(run: RunRecord, other: RunRecord, shut: Container[str] = ()) -> list[Piece]:
    """The layers that `shut` names count by their outputs alone."""
    pieces: list[Piece] = []
    clear = [each for each in other.layers.values() if not is_vague(each.clock)]
    known = {each.output.shape: Clock(each.clock.shape, each.clock.axes) for each in clear}
    forces = run.forcing.forces if run.forcing else ()
    hooked = {name for name, _ in (*run.hooked, *forces)}
    # Half precision is recorded as float32, so only an opened layer's tolerance shows it.
    tolerance = next((each.tolerance for each in run.layers.values() if each.tolerance), 0.0)
    tolerance = max(tolerance, tolerance_for(run.input))
    # A step that one layer passed over stays padding in the layers that follow.
    is_read: dict[tuple[int, ...], Array] = {}
    for layer in run.layers.values():
        # The copy's trace is freed afterwards, which a saved run needs.
        layer = replace(layer, recipe=None) if layer.name in shut else replace(layer)
        if is_vague(layer.clock):  # The other run may know how an array of this shape lies.
            layer = replace(layer, clock=known.get(layer.output.shape, layer.clock))
        tolerance = max(tolerance, layer.tolerance, tolerance_for(layer.output))
        for index, (stage, kinds) in enumerate(_stages(layer)):
            output = _laid_out(stage.output, layer)
            assert output is not None
            shape = output.shape[:2]
            if stage.idle is not None and stage.idle.shape == shape:
                is_read[shape] = ~in_order(stage.idle, layer.clock)
            is_real = real_steps(layer.clock, *shape) & is_read.get(shape, True)
            x = None if stage.input is None else _laid_out(stage.input, layer)
            flags = layer.name in hooked, index == 0
            pieces.append(Piece(layer, stage, kinds, x, output, is_real, tolerance, *flags))
    return pieces


def _stages(layer: RunLayer) -> Iterator[tuple[Stage, frozenset[str]]]:
    """The last stage has what the framework itself returned, and the framework's word for it."""
    *others, last = layer.trace.stages()
    for stage in others:
        yield stage, frozenset([_plain_kind(stage.kind)])
    yield replace(last, output=layer.output), frozenset(map(_plain_kind, (last.kind, layer.kind)))


def _plain_kind(kind: str) -> str:
    kind = kind.lower()
    for pattern, plain in _SPELLINGS.items():
        kind = re.sub(pattern, plain, kind)
    return kind


def _laid_out(array: Array, layer: RunLayer) -> Array | None:
    """The clock is the output's, so it serves another array only if that has the same axes."""
    clock, shape = layer.clock, layer.output.shape
    if array.shape == shape:
        array = array.reshape(clock.shape)
    elif shape[:-1] in (array.shape, array.shape[:-1]) and clock.shape[-1] == shape[-1]:
        if len(clock.shape) - 1 in clock.axes and not (layer.is_opened and layer.trace.time_axes):
            return None
        width = math.prod(array.shape[len(shape) - 1 :])
        array = array.reshape(*clock.shape[:-1], width)
    elif not (layer.is_opened and array.ndim == len(shape) and clock.shape == shape):
        return None
    return in_order(arranged(array, clock.axes), clock)
