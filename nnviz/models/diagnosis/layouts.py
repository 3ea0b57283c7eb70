"""Which row and which step each number of an array is meant for.

A clock says where the numbers came from, and in a broken model that is just what is wrong. So here
a number belongs to the place where it stands.
"""

from dataclasses import dataclass, replace
from itertools import product
from typing import NamedTuple

import numpy as np

from nnviz.core.arrays import Array
from nnviz.display.trace import Axes
from nnviz.models.structure import shadow as sh
from nnviz.models.structure.clocks import Clock, RawAxes, by_row_and_step, clock_of, row_homes
from nnviz.models.structure.shadow import DOUBT, Key, Shadow, Shape


class Watch(NamedTuple):
    """The results that an experiment must leave as they were."""

    steps: Array  # As (rows, raw steps), it is for an array that has steps.
    rows: Array  # This is for one that has none.


@dataclass(frozen=True, eq=False)
class ArrayLayout:
    shape: Shape  # Rows that were folded into another axis are unfolded.
    axes: Axes
    times: Array | None  # Each step stands for this raw step.
    order: tuple[int, ...] | None = None  # Within a model, the rows may be sorted.
    is_followed: bool = False  # If not, the axes were told by their lengths.
    is_scrambled: bool = False  # Some row's place holds numbers of another.
    paired: int | None = None  # An answer for each pair of steps has them on this axis too.

    def table(self, array: Array) -> Array:
        """The largest of each row and step, as (rows, steps)."""
        table = by_row_and_step(array, self.axes).max(2, initial=0)
        return np.asarray(table[list(self.order)] if self.order else table)

    def watched(self, watch: Watch) -> Array:
        """It has the shape of `table`."""
        table, count = watch.rows[:, None], watch.steps.shape[1]
        if self.times is not None:
            table = watch.steps[:, np.minimum(self.times, count - 1)] & (self.times < count)
        return np.asarray(table.all(0, keepdims=True) if self.axes.rows is None else table)

    def spread(self, table: Array) -> Array:
        """The inverse of `table`, as an array that broadcasts to `shape`."""
        table = table[np.argsort(self.order)] if self.order else table
        rows, steps = (
            0 if axis is None else np.indices(self.shape, sparse=True)[axis]
            for axis in self.axes[::-1]
        )
        return np.asarray(table[rows, steps])

    def without_idle_pairs(self, moved: Array, watch: Watch) -> Array:
        """A watched step's score for a step that is not watched, such as padding, may move."""
        if self.paired is None:
            return moved
        watched, other = self.watched(watch), replace(self, axes=Axes(self.paired, self.axes.rows))
        return np.asarray(moved * (other.spread(watched) | ~self.spread(watched)))

    def difference(self, before: Array, after: Array) -> Array | None:
        """How far each number moved, or 0 where one of the two is missing or not finite."""
        if self.shape != before.shape:
            shape = [-1 if n == self.axes.steps else size for n, size in enumerate(self.shape)]
            if after.size != before.size and self.axes.steps is None:
                return None
            before, after = before.reshape(self.shape), after.reshape(shape)
        if after.ndim != before.ndim:
            return None
        common = tuple(slice(min(sizes)) for sizes in zip(before.shape, after.shape, strict=True))
        moved = np.zeros(self.shape, np.float32)
        with np.errstate(all="ignore"):
            change = np.abs(after[common] * np.float32(1) - before[common])
        moved[common] = np.where(np.isfinite(change), change, 0)
        return moved


def layouts_of(
    shadow: Shadow, shape: Shape, raw: RawAxes, is_answer: bool = False
) -> list[ArrayLayout]:
    """Where the trail is lost, there is one for each axis that could be meant."""
    clock, is_lost = clock_of(shadow, shape, raw), Key(raw.input, DOUBT) in shadow
    shadow, shape = sh.reshaped(shadow, shape, clock.shape), clock.shape
    time = shadow.get(raw.key(raw.axes.steps), sh.NOWHERE)
    has_rows = clock.axes.rows is not None and shape[clock.axes.rows] == raw.rows and not is_lost
    rows = [clock.axes.rows] if has_rows else _as_long_as(raw.rows, shape)

    has_steps = clock.homes is not None and clock.axes.steps not in rows and not is_lost
    has_features = sum(size > 1 for size in shape) > 1 + (raw.rows > 1)
    could_have_steps = is_lost or (is_answer and has_features and not clock.has_own_steps)
    steps = _as_long_as(raw.steps, shape) if could_have_steps else [None]
    if has_steps:
        others = (axis for axis in range(len(shape)) if axis not in (*rows, clock.axes.steps))
        # A table of scores has every pair of steps, also those that a mask hides afterwards.
        if not is_answer and any(sh.varies(time, len(shape), axis) for axis in others):
            return []
        steps = [clock.axes.steps]

    found = []
    for row_axis, step_axis in product(rows, steps):
        step_axis = None if step_axis == row_axis and len(steps) == 1 else step_axis
        if step_axis != row_axis or step_axis is None:
            times = None if step_axis is None else np.arange(shape[step_axis])
            order = clock.order if has_rows and not is_answer else None
            is_scrambled = not is_lost and _is_scrambled(shadow, shape, raw, row_axis, order)
            is_followed = (has_rows or raw.rows == 1) and not is_lost and not _is_reversed(clock)
            times = _times(clock) if has_steps else times
            axes = Axes(step_axis, row_axis)
            paired = _paired(shape, axes, raw) if is_answer else None
            found.append(ArrayLayout(shape, axes, times, order, is_followed, is_scrambled, paired))
    return found


def _paired(shape: Shape, axes: Axes, raw: RawAxes) -> int | None:
    """The trail follows only one step of a pair, so the other's axis is told by its length."""
    fitting = _as_long_as(raw.steps, shape)
    return next((n for n in fitting if n not in axes), None) if axes.steps in fitting else None


def _as_long_as(length: int, shape: Shape) -> list[int | None]:
    found: list[int | None] = [n for n, size in enumerate(shape) if size == length > 1]
    return found or [None]


def _is_reversed(clock: Clock) -> bool:
    homes = clock.homes
    return homes is not None and bool((np.diff(homes[homes[:, 1] >= 0, 1]) < 0).any())


def _is_scrambled(
    shadow: Shadow, shape: Shape, raw: RawAxes, axis: int | None, order: tuple[int, ...] | None
) -> bool:
    if axis is None or order is not None:
        return False
    homes = row_homes(shadow, shape, raw, axis)
    return bool(((homes != np.arange(raw.rows)[:, None]) & (homes >= 0)).any())


def _times(clock: Clock) -> Array:
    """Fewer or more steps may be lined up with the input at either end. The later place counts."""
    assert clock.homes is not None
    ends, counts = np.unique(clock.homes[clock.homes[:, 1] >= 0, 1], return_counts=True)
    if len(ends) < 2:
        return np.full(clock.steps, clock.homes.max())
    stride, number = np.median(np.diff(ends)) / np.median(counts), np.arange(clock.steps)
    if clock.steps == ends[-1] + 1:
        return number
    from_the_end = ends[-1] - (clock.steps - 1 - number) * stride
    # The last window may hang over the end, by less than a stride.
    widths = np.ptp(clock.homes, axis=1)
    if widths[0] == widths.max():  # One that hangs over both ends is centred, and looks ahead.
        from_the_end += max(0, stride - (ends[-1] - ends[-2]))
    times = np.maximum(np.minimum(from_the_end, ends[-1]), (number + 1) * stride - 1)
    return np.asarray(np.ceil(times).astype(int))
