"""What every trace has. What only some can do is in `abilities.py`."""

import math
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from nnviz.core.arrays import Array
from nnviz.core.errors import UserError
from nnviz.display.shapes import Shape, shape_of
from nnviz.display.tables import Values

# A name for each axis of an array, or None where the layer cannot know what the axis means.
AxisNames = Sequence[str | None]

# Only these names have a meaning, and any other is a caption. A convolution's time is its length.
BATCH_NAMES = ("batch",)
TIME_NAMES = ("steps", "length")


class Axes(NamedTuple):
    """Which axis of an array counts the steps, and which the batch rows. None if it has none."""

    steps: int | None
    rows: int | None

    @classmethod
    def named(cls, names: AxisNames) -> "Axes":
        def first(wanted: Sequence[str]) -> int | None:
            return next((axis for axis, name in enumerate(names) if name in wanted), None)

        return cls(first(TIME_NAMES), first(BATCH_NAMES))


class Trace(ABC):
    """One call of a module. It never changes, and every picture is a function of it.

    A subclass names its axes, and the rest follows from those names.
    """

    name: str
    options: Any
    parameters: Mapping[str, Array]
    input: Array
    output: Array

    @abstractmethod
    def axis_names(self) -> tuple[AxisNames, AxisNames]:
        """The input's and the output's, such as ("batch", "steps", "features")."""

    @property
    def batch(self) -> int:
        """The number of batch rows in the input, or 1 if no axis is known to count them."""
        axis = Axes.named(self.axis_names()[0]).rows
        return 1 if axis is None else int(self.input.shape[axis])

    @property
    def steps(self) -> int:
        """The length of the input, or 1 if no axis is known to be time."""
        axis = Axes.named(self.axis_names()[0]).steps
        return 1 if axis is None else int(self.input.shape[axis])

    def checked_row(self, row: int) -> int:
        """A batch row that a caller asks for, as an index."""
        if row not in range(self.batch):
            raise UserError(f"There is no row {row!r}: the batch has {self.batch}, from 0.")
        return int(row)

    def arrays(self) -> dict[str, Array]:
        """Every array in its own shape."""
        return {"input": self.input, "output": self.output, **self.parameters}

    def table(self) -> list[Values]:
        """Every value by row, step and unit, the input first, for a spreadsheet."""
        given, returned = self.axis_names()
        return [table_part("input", self.input, given), table_part("output", self.output, returned)]

    def shapes(self) -> list[Shape]:
        """What went in and came out, with named axes."""
        given, returned = self.axis_names()
        return [shape_of("input", self.input, given), shape_of("output", self.output, returned)]

    def shapes_note(self, row: int) -> str:
        """HTML that says how those shapes relate, if there is more to say."""
        return ""

    def why_unmixed(self) -> str:
        """Why its result has no weighted sum over steps, if it lacks the ability `Mixes`."""
        return "Only gates, windows, attention and matrix memories give each step a weight."


def by_row_and_step(array: Array, names: AxisNames) -> Array:
    """As (rows, steps, units). Every axis besides the batch and time counts as units."""
    steps, rows = Axes.named(names)
    leading = [axis for axis in (rows, steps) if axis is not None]
    moved = np.moveaxis(array, leading, range(len(leading)))
    sizes = [1 if axis is None else array.shape[axis] for axis in (rows, steps)]
    return moved.reshape(*sizes, math.prod(moved.shape[len(leading) :]))


def table_part(quantity: str, array: Array, names: AxisNames, layer: int | None = None) -> Values:
    """One array's part of a table. Its step column is empty if no axis is known to be time."""
    has_steps = Axes.named(names).steps is not None
    return Values(quantity, by_row_and_step(array, names), layer, has_steps=has_steps)
