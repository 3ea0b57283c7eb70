"""How an array lies in time and in the batch, read off its shadow."""

import math
from collections.abc import Hashable
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from nnviz.core.arrays import Array
from nnviz.display.trace import Axes
from nnviz.models.structure import shadow as sh
from nnviz.models.structure.shadow import (
    DOUBT,
    HOME,
    NONE,
    NOWHERE,
    OWN_STEPS,
    REACH,
    SPAN,
    Key,
    Shadow,
    Shape,
)


@dataclass(frozen=True, eq=False)
class Clock:
    """How a layer's output, or the model's answer, lies in time.

    The three tables are (steps, 2), with the first and the last raw step, or -1 for none. They are
    None if the array has no steps, or if they are not known.
    """

    shape: Shape  # This is the array's, except that rows folded into another axis are unfolded.
    axes: Axes = Axes(None, None)
    # These reach a step without passing through a state or an attention.
    spans: Array | None = None
    reach: Array | None = None  # A step can depend on these at all.
    # A step stands for these. It is also None for steps of their own, such as a decoder's.
    homes: Array | None = field(default=None, repr=False)
    is_exact: bool = False  # Whether the way from the input to here was followed.
    order: tuple[int, ...] | None = None  # This gives each raw row's place, if that is another.
    lengths: tuple[int, ...] | None = None  # These are each raw row's steps, if any has padding.

    @property
    def steps(self) -> int:
        return 1 if self.axes.steps is None else self.shape[self.axes.steps]

    @property
    def has_own_steps(self) -> bool:
        """Whether it has steps that cannot be drawn along the raw input."""
        return self.axes.steps is not None and self.homes is None

    def place_of(self, row: int) -> int:
        """Where a row of the raw input is on this array's batch axis."""
        place = self.order[row] if self.order else row
        return 0 if self.axes.rows is None else min(place, self.shape[self.axes.rows] - 1)

    def length(self, row: int) -> int:
        return self.lengths[row] if self.lengths else self.steps


class RawAxes(NamedTuple):
    """The sequence among the model's inputs."""

    input: int
    shape: Shape
    axes: Axes
    is_time_known: bool = True  # An input may also be known to have just one step.
    # For each other sequence among the inputs, such as a decoder's, the keys of its time and rows.
    others: tuple[tuple[Key, Key | None], ...] = ()

    @property
    def rows(self) -> int:
        return 1 if self.axes.rows is None else self.shape[self.axes.rows]

    @property
    def steps(self) -> int:
        return 1 if self.axes.steps is None else self.shape[self.axes.steps]

    def key(self, axis: int | None) -> Key:
        """No shadow has the key of a missing axis."""
        return Key(self.input, len(self.shape) if axis is None else axis)


def clock_of(shadow: Shadow, shape: Shape, raw: RawAxes, declared: Axes | None = None) -> Clock:
    """`declared` are the axes that the layer itself names."""
    is_exact = raw.is_time_known and Key(raw.input, DOUBT) not in shadow
    if 0 in shape:
        return Clock(shape, is_exact=is_exact)
    if declared is None:
        shadow, shape = _unfolded(shadow, shape, raw)
    time, rows = (shadow.get(raw.key(axis), NOWHERE) for axis in raw.axes)
    own = shadow.get(OWN_STEPS, NOWHERE)
    if not any(key.input == raw.input for key in shadow):
        for their_time, their_rows in raw.others:
            own = own if OWN_STEPS in shadow else shadow.get(their_time, own)
            rows = shadow.get(their_rows, rows) if their_rows else rows
    if (axes := declared) is None:
        batch = _batch_axis(rows, shape, raw.rows)
        axes = Axes(_step_axis([time, own], shape, batch), batch)
    order = None if axes.rows is None else _order(along(rows, shape, axes.rows)[:, HOME], raw.rows)
    if axes.steps is None:
        return Clock(shape, axes, is_exact=is_exact, order=order)
    table = along(time, shape, axes.steps)
    if shadow and raw.is_time_known and raw.steps == 1 and raw.key(raw.axes.steps) not in shadow:
        table = np.zeros_like(table)  # A shadow has no field for an axis of one.
    spans, reach, homes = (_first_and_last(table[:, part]) for part in (SPAN, REACH, HOME))
    is_on_input = (len(table) == 1 and homes[0, 1] >= 0) or sh.varies(table, 1, 0)
    lengths = _lengths(np.maximum(time[..., 1], own[..., 1]) != NONE, shape, axes, order, raw.rows)
    clock = Clock(shape, axes, None, None, homes if is_on_input else None, is_exact, order, lengths)
    return replace(clock, spans=spans, reach=reach) if is_exact else clock


class Clocks:
    """Most layers of a deep model lie in time alike, so each clock is worked out once."""

    def __init__(self, raw: RawAxes) -> None:
        self._raw = raw
        self._known: dict[Hashable, Clock] = {}

    def of(self, shadow: Shadow, shape: Shape, declared: Axes | None) -> Clock:
        fields = frozenset((key, each.shape, each.tobytes()) for key, each in shadow.items())
        if (likeness := (fields, shape, declared)) not in self._known:
            self._known[likeness] = clock_of(shadow, shape, self._raw, declared)
        return self._known[likeness]


def along(field: Array, shape: Shape, axis: int) -> Array:
    """(length, 6): the ranges at each place on one axis, over all the others."""
    others = tuple(other for other in range(len(shape)) if other != axis)
    return np.broadcast_to(sh.widened(field, len(shape)).max(others), (shape[axis], 6))


def _first_and_last(ranges: Array) -> Array:
    return np.where(ranges[:, 1:] == NONE, -1, ranges * [-1, 1])


def row_homes(shadow: Shadow, shape: Shape, raw: RawAxes, axis: int) -> Array:
    """(length, 2): the first and the last raw row that each place on an axis stands for."""
    return _first_and_last(along(shadow.get(raw.key(raw.axes.rows), NOWHERE), shape, axis)[:, HOME])


def _unfolded(shadow: Shadow, shape: Shape, raw: RawAxes) -> tuple[Shadow, Shape]:
    """Splits an axis such as that of (steps × batch, words)."""
    for axis, size in enumerate(shape):
        if size > raw.rows > 1 and size % raw.rows == 0:
            homes = row_homes(shadow, shape, raw, axis)
            for sizes, inner in (
                ((raw.rows, size // raw.rows), 1),
                ((size // raw.rows, raw.rows), 0),
            ):
                table = homes.reshape(*sizes, 2)
                rows = table.max((inner, 2), keepdims=True)
                if ((table == rows) | (table < 0)).all() and len(np.unique(rows)) == raw.rows:
                    new = (*shape[:axis], *sizes, *shape[axis + 1 :])
                    return sh.reshaped(shadow, shape, new), new
    return shadow, shape


def _batch_axis(field: Array, shape: Shape, rows: int) -> int | None:
    """The first axis along which the raw rows move, or else on which all but one are padding."""
    for axis in range(len(shape)):
        if sh.varies(field, len(shape), axis):
            return axis
    for axis, size in enumerate(shape):
        if size == rows > 1:
            homes = along(field, shape, axis)[:, 1]
            if (homes == np.arange(rows)).sum() == (homes != NONE).sum() == 1:
                return axis
    return None


def _step_axis(fields: list[Array], shape: Shape, batch: int | None) -> int | None:
    """The first axis along which the raw input's time moves, or else a layer's own."""
    free = [axis for axis, size in enumerate(shape) if size > 1 and axis != batch]
    for each in fields:
        for axis in (axis for axis in free if sh.varies(each, len(shape), axis)):
            homes = np.hstack([along(other, shape, axis)[:, HOME] for other in fields])
            repeats = (homes[1:] == homes[:-1]).all(1) & (homes[1:] != NONE).any(1)
            # A flattened sequence, or a first and a last step side by side, is one vector.
            if len(free) > 1 or not repeats.any():
                return axis
    return None


def _order(homes: Array, rows: int) -> tuple[int, ...] | None:
    is_one_row = homes[:, 1] == -homes[:, 0]
    found, places = np.unique(np.where(is_one_row, homes[:, 1], rows), return_index=True)
    order = tuple(places[:rows].tolist())
    has_every_row = found[:rows].tolist() == list(range(rows))
    return order if has_every_row and order != tuple(range(rows)) else None


def _lengths(
    is_real: Array, shape: Shape, axes: Axes, order: tuple[int, ...] | None, rows: int
) -> tuple[int, ...] | None:
    """A row ends with the last step that stands for anything."""
    if is_real.all() or not is_real.any():
        return None
    assert axes.steps is not None
    is_real = is_real.reshape((1,) * (len(shape) - is_real.ndim) + is_real.shape)
    others = tuple(axis for axis in range(len(shape)) if axis not in axes)
    counts = np.arange(1, shape[axes.steps] + 1).reshape(-1, *[1] * (len(shape) - 1 - axes.steps))
    ends = (is_real.any(others, keepdims=True) * counts).max(axes.steps).ravel()
    lengths = tuple(max(1, int(ends[min(place, len(ends) - 1)])) for place in order or range(rows))
    return None if min(lengths) == shape[axes.steps] else lengths


def by_row_and_step(array: Array, axes: Axes) -> Array:
    """As (rows, steps, units). An array without one of those axes has one row, or one step."""
    leading = [axis for axis in (axes.rows, axes.steps) if axis is not None]
    moved = np.moveaxis(array, leading, range(len(leading)))
    sizes = [1 if axis is None else array.shape[axis] for axis in (axes.rows, axes.steps)]
    return moved.reshape(*sizes, math.prod(moved.shape[len(leading) :]))


def by_step(array: Array, axes: Axes, row: int) -> Array:
    """One batch row as (steps, units). An array without a time axis has one step."""
    if axes.rows is not None:
        row = min(row, array.shape[axes.rows] - 1)
        array = array[(slice(None),) * axes.rows + (slice(row, row + 1),)]
    if axes.steps is None:
        return array.reshape(1, array.size)
    moved = np.moveaxis(array, axes.steps, 0)
    return moved.reshape(len(moved), math.prod(moved.shape[1:]))


def row_of(array: Array, clock: Clock, row: int) -> Array:
    """What belongs to one row of the raw input, as (steps, units)."""
    return by_step(array.reshape(clock.shape), clock.axes, clock.place_of(row))
