"""The trace of a recurrent module: its record, with every ability that a page asks for."""

from functools import partial
from typing import Any

import numpy as np

from nnviz.core.arrays import Array
from nnviz.display.abilities import Forceable, Mixes, Picture, Worksheet
from nnviz.display.figure import Figure
from nnviz.display.mixing import Mixing
from nnviz.display.number_grids import Cells, Grid
from nnviz.display.ranking import Rankings
from nnviz.display.scene import NO_NAMES, Names, Place, Position, Scene
from nnviz.display.scripts.program import NNVIZ, Program
from nnviz.display.shapes import Shape
from nnviz.display.tables import Values
from nnviz.display.terms import Sum
from nnviz.display.timeline import Timeline
from nnviz.display.trace import AxisNames
from nnviz.display.worksheet import Sheet
from nnviz.layers.forced_script import hook_notes
from nnviz.layers.recurrent.figures import learning_rows, recurrent_timeline
from nnviz.layers.recurrent.grids import initial_state, recurrent_weights
from nnviz.layers.recurrent.mixing import gated_mixings
from nnviz.layers.recurrent.ranking import unit_rankings
from nnviz.layers.recurrent.record import RecurrentRecord, at_place
from nnviz.layers.recurrent.reference import source_of
from nnviz.layers.recurrent.saturation import saturated_by_input
from nnviz.layers.recurrent.scene import recurrent_scene
from nnviz.layers.recurrent.script import calling_program
from nnviz.layers.recurrent.shapes import recurrent_shapes, ties_note
from nnviz.layers.recurrent.stages import recurrent_stages
from nnviz.layers.recurrent.stepping_script import stepping_program
from nnviz.layers.recurrent.terms import recurrent_sums
from nnviz.layers.recurrent.worksheet import recurrent_sheet
from nnviz.layers.scripted import ScriptedTrace
from nnviz.layers.stage import Stage


class RecurrentTrace(RecurrentRecord, ScriptedTrace, Picture, Forceable, Mixes, Worksheet):
    worksheet_steps = (2, 4)

    def axis_names(self) -> tuple[AxisNames, AxisNames]:
        sequence = self.layout.sequence_axes
        return [*sequence, "input_size"], [*sequence, "units"]

    def idle_options(self) -> list[str]:
        if self.options.dropout and self.num_layers == 1:
            return ["Dropout acts between layers only, so it does nothing until num_layers is 2."]
        return []

    def place_for(self, layer: int, reverse: bool) -> Place:
        return at_place({place: place for place in self.sweeps}, layer, reverse)

    def rankings(self, where: Position) -> Rankings:
        return unit_rankings(self.sweeps[where.place], where.row)

    def scene(self, where: Position, names: Names = NO_NAMES, with_sums: bool = False) -> Scene:
        return recurrent_scene(self, where, names, with_sums)

    def figure(self, where: Position, names: Names = NO_NAMES) -> Figure:
        return recurrent_timeline(self, where, names)

    def add_learning_rows(self, timeline: Timeline) -> None:
        learning_rows(timeline, self.sweeps[0, False])

    def shapes(self) -> list[Shape]:
        return recurrent_shapes(self)

    def shapes_note(self, row: int) -> str:
        return ties_note(self, row)

    def number_grids(self, where: Position, cells: Cells) -> dict[str, Grid]:
        states = list(self.states("h_0", "c_0"))
        return {
            "Weights": Grid(list(self.parameters), partial(recurrent_weights, self, where, cells)),
            "Initial state": Grid(states, partial(initial_state, self, where, cells)),
        }

    def worksheet(self, first: int = 0) -> Sheet:
        return recurrent_sheet(self, first)

    def states_reaching(self, row: int, excerpt: range) -> dict[str, Array]:
        states = {}
        for index, state in enumerate(self.kind.states):
            by_place = []
            for (_, reverse), sweep in self.sweeps.items():
                before = excerpt.stop if reverse else excerpt.start - 1
                has_run = 0 <= before < self.lengths[row]
                by_row = sweep.values[state.name][before] if has_run else sweep.initial[index]
                by_place.append(by_row[row : row + 1])
            states[f"{state.symbol}_0"] = np.stack(by_place)
        return states

    def terms(self, where: Position, names: Names = NO_NAMES) -> dict[str, Sum]:
        channels = () if where.layer else names.channels
        return recurrent_sums(self.sweeps[where.place], where.row, where.units, channels)

    def results(self, where: Position) -> dict[str, Array]:
        values = self.sweeps[where.place].values
        return {state.name: values[state.name][:, where.row] for state in self.kind.states}

    def mixings(self, where: Position) -> list[Mixing]:
        return gated_mixings(self.sweeps[where.place], where.row, where.units)

    def mixed_units(self, where: Position) -> int:
        return self.sweeps[where.place].units

    def quantities(self, where: Position) -> dict[str, Array]:
        """The states come first, and of those the one that remembers."""
        sweep = self.sweeps[where.place]
        names = [each.name for each in (*reversed(self.kind.states), *self.kind.gates)]
        return {name: sweep.blank(sweep.values[name])[:, where.row] for name in names}

    def forceable(self, where: Position) -> dict[str, int]:
        values = self.sweeps[where.place].values
        names = [self.kind.keep_gate or "hidden", *self.kind.quantities]
        return {name: values[name].shape[2] for name in names}

    def table(self) -> list[Values]:
        table = [Values("input", self.layout.sequence_in(self.input).swapaxes(0, 1))]
        for (layer, reverse), sweep in self.sweeps.items():
            place = layer, "reverse" if reverse else "forward"
            table += [Values(k, v.swapaxes(0, 1), *place) for k, v in sweep.values.items()]
            for state, first, last in zip(
                self.kind.states, sweep.initial, sweep.final, strict=True
            ):
                table.append(Values(f"{state.symbol}_0", first[:, None], *place, has_steps=False))
                table.append(Values(f"{state.symbol}_n", last[:, None], *place, has_steps=False))
        for layer, mask in self.dropout_masks.items():
            table.append(Values("dropout_mask", mask.swapaxes(0, 1), layer))
        return [*table, Values("output", self.layout.sequence_in(self.output).swapaxes(0, 1))]

    def arrays(self) -> dict[str, Array]:
        arrays = super().arrays() | self.states("h_0", "c_0", "h_n", "c_n")
        arrays["lengths"] = np.array(self.lengths, np.int64)
        arrays |= {} if self.mask is None else {"mask": self.mask}
        for (layer, reverse), sweep in self.sweeps.items():
            place = f"layer{layer}_reverse" if reverse else f"layer{layer}"
            arrays |= {f"{place}.{name}": array for name, array in sweep.values.items()}
        return arrays | {f"layer{k}.dropout_mask": v for k, v in self.dropout_masks.items()}

    def facts(self) -> dict[str, Any]:
        """A quantity's bare name stands for the first layer and direction, in batch row 0."""
        facts = super().facts() | self.states("h_0", "h_n", "c_0", "c_n")
        for (layer, reverse), sweep in self.sweeps.items():
            own = {name: sweep.values[name][:, 0] for name in self.kind.quantities}
            end = f"_l{layer}_reverse" if reverse else f"_l{layer}"
            facts = own | facts | {name + end: value for name, value in own.items()}
        return facts

    def final_states(self) -> list[Array]:
        return list(self.states("h_n", "c_n").values())

    def stages(self) -> list[Stage]:
        return recurrent_stages(self)

    def saturation(self) -> float:
        return saturated_by_input(self.sweeps[0, False])

    def program(self, language: str) -> Program:
        program = super().program(language)
        # PyTorch's own layers cannot set a gate or skip a step, and it has only some cells.
        if language != NNVIZ and (self.forces or self.mask is not None or not self.kind.in_pytorch):
            return stepping_program(self, program, language)
        return calling_program(self, program, language)

    def script_notes(self, language: str) -> list[str]:
        replaced = [name for sweep in self.sweeps.values() for name in sweep.replaced]
        return hook_notes(replaced, self.forces, self.other_hooks)

    def step_source(self) -> str:
        return source_of(self.kind.step)
