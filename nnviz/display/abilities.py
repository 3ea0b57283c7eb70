"""What only some traces can do. A trace has an ability by inheriting its class.

A page asks with `isinstance(trace, Picture)`, and leaves out what is missing.
"""

from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import replace
from typing import ClassVar

import numpy as np

from nnviz.core.arrays import Array
from nnviz.core.errors import UserError
from nnviz.display.figure import Figure
from nnviz.display.mixing import Mixing
from nnviz.display.number_grids import Cells, Grid
from nnviz.display.ranking import PAGE, Rankings
from nnviz.display.scene import NO_NAMES, Names, Place, Position, Scene
from nnviz.display.scripts.program import Script
from nnviz.display.trace import Trace, by_row_and_step
from nnviz.display.worksheet import Sheet


class Units(Trace):
    """It can be opened unit by unit, which both the picture and the forcing need.

    As it stands, there is one place, and its units are those of the output.
    """

    step_word: ClassVar[str] = "step"
    place_word: ClassVar[str] = "layer"

    @property
    def places(self) -> list[Place]:
        """Each layer and direction that can be opened."""
        return [(0, False)]

    def place_for(self, layer: int, reverse: bool) -> Place:
        """The place that opens when a caller asks for this one."""
        return (layer, reverse) if (layer, reverse) in self.places else (0, False)

    def position(
        self, layer: int, reverse: bool, row: int, units: Sequence[int] | None
    ) -> Position:
        """The part that a caller asks for, checked. Without units, the most active are chosen."""
        where = Position((), *self.place_for(layer, reverse), self.checked_row(row))
        best = self.rankings(where).ordered("active")
        if units is None:
            units = sorted(best[:PAGE])
        elif np.ndim(units) != 1 or not len(units) or not set(units) <= set(best):
            raise UserError(
                f"units must be a list of some of 0 to {len(best) - 1}, not {units!r:.60}."
            )
        return replace(where, units=tuple(map(int, units)))

    def results(self, where: Position) -> dict[str, Array]:
        """What a what-if compares, each as (steps, units)."""
        return {"output": by_row_and_step(self.output, self.axis_names()[1])[where.row]}

    def rankings(self, where: Position) -> Rankings:
        """The orders in which the units can be listed."""
        return Rankings(next(iter(self.results(where).values())))

    def quantities(self, where: Position) -> dict[str, Array]:
        """What the units hold at each input step, as (steps, units), and NaN past a row's end."""
        return {}

    def number_grids(self, where: Position, cells: Cells) -> dict[str, Grid]:
        """The open units' weights and initial state, by title, as tables to type into."""
        return {}


class Picture(Units):
    """It has a player and a timeline, on a page, in a file and in a notebook."""

    @abstractmethod
    def scene(self, where: Position, names: Names = NO_NAMES, with_sums: bool = False) -> Scene:
        """What the player is sent."""

    @abstractmethod
    def figure(self, where: Position, names: Names = NO_NAMES) -> Figure:
        """The timeline."""

    def remarks(self, where: Position) -> list[str]:
        """One sentence for each kind of mark on the timeline."""
        return []

    def scene_values(self) -> int:
        """About how many numbers one scene takes, if that grows faster than the steps."""
        return 0

    @property
    def is_drawable(self) -> bool:
        """Whether this call gave any real numbers to draw."""
        return self.output.size > 0 and not np.iscomplexobj(self.output)


class Forceable(Units):
    """Its layer can hold a quantity at a value, for some units and steps."""

    @abstractmethod
    def forceable(self, where: Position) -> dict[str, int]:
        """The width of each quantity that can be forced, the most telling one first."""


class Mixes(Units):
    """A unit's result at each step is a weighted sum over steps."""

    # If so, a caller's units count on from one place into the next, as they do through heads.
    units_span_places: ClassVar[bool] = False

    @abstractmethod
    def mixings(self, where: Position) -> list[Mixing]:
        """The sum of each open unit. Where there is none after all, a UserError says why."""

    def mixed_units(self, where: Position) -> int:
        """How many units of one place have such a sum."""
        return int(next(iter(self.results(where).values())).shape[1])

    def mixed_position(self, layer: int, reverse: bool, row: int, unit: int) -> Position:
        """The one unit that a caller asks for, checked."""
        place = self.place_for(layer, reverse)
        if place not in self.places or (place != (layer, reverse) and layer >= 0):
            backward = " that runs backward" if reverse else ""
            raise UserError(f"This {self.name} has no {self.place_word} {layer!r}{backward}.")
        row = self.checked_row(row)
        width = self.mixed_units(Position((), *place, row))
        count = width * (len(self.places) - place[0] if self.units_span_places else 1)
        if unit not in range(count):
            raise UserError(f"There is no unit {unit!r}: there are {count}, from 0.")
        further, unit = divmod(int(unit), width)
        return Position((unit,), place[0] + further, place[1], row)


def mixable(trace: Trace) -> Mixes:
    """The trace itself, once it is known to have that ability."""
    if not isinstance(trace, Mixes):
        raise UserError(f"This {trace.name} has no weighted sum over steps. {trace.why_unmixed()}")
    return trace


class Worksheet(Trace):
    """A few of its steps can be worked out on paper."""

    # How many input steps a worksheet opens with, and how many it may have.
    worksheet_steps: ClassVar[tuple[int, int]] = (8, 24)

    @abstractmethod
    def worksheet(self, first: int = 0) -> Sheet:
        """The first batch row as an exercise. Its input starts at step `first` of a longer one."""

    def worksheet_parameters(self) -> int:
        """How many of the weights and biases the sheet prints."""
        return sum(each.size for each in self.parameters.values())

    def worksheet_start(self, step: int, room: int) -> int:
        """Where an excerpt starts that works out the player's `step`, if possible by `room`."""
        return min(step, room)

    def states_reaching(self, row: int, excerpt: range) -> dict[str, Array]:
        """The states from which an excerpt of one row starts, in the form of `zero_states(1)`."""
        return {}


class Scripted(Trace):
    """It can be written as a program."""

    @abstractmethod
    def script(self, language: str) -> Script:
        """A program that repeats this call and prints its results."""

    def step_source(self) -> str:
        """The plain Python of one step, or "" if the layer takes no steps."""
        return ""
