"""What the traces of both matrix memories share: the picture of a step, and its worksheet."""

from abc import abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, ClassVar

import numpy as np

from nnviz.core.arrays import Array
from nnviz.display import markup
from nnviz.display.abilities import Forceable, Mixes, Picture, Worksheet
from nnviz.display.number_grids import Cells, Grid, plain_grid
from nnviz.display.scene import NO_NAMES, Names, Position, Scene
from nnviz.display.scripts.python import constructor
from nnviz.display.terms import Sum
from nnviz.display.trace import by_row_and_step
from nnviz.display.worksheet import Line, Sheet, given_matrix
from nnviz.layers.memory.record import MemoryRecord
from nnviz.layers.memory.terms import MemoryUpdates, Symbols
from nnviz.layers.stage import Recorded, Stage

KEEP, WRITE, MEMORY, READ = "#e69f00", "#009e73", "#7f8c9a", "#8f7ae5"  # These are colours.
SHOWN = 12  # The picture has room for this many units of the input and of the output.


class MemoryTrace(MemoryRecord, Picture, Forceable, Mixes, Worksheet):
    """A unit is a row of the memory."""

    worksheet_steps = (2, 4)
    symbols: ClassVar[Symbols]
    # The names of the sums behind the picture's gate, value, key and query.
    sum_names: ClassVar[Mapping[str, str]]
    computed: ClassVar[Sequence[str]]  # A step computes its quantities in this order.

    @abstractmethod
    def steps_of(self, where: Position) -> MemoryUpdates: ...

    @abstractmethod
    def _words(self, steps: MemoryUpdates, arrays: dict[str, Array]) -> tuple[str, str]:
        """The sentence and the equations. The arrays that they read are added to `arrays`."""

    @abstractmethod
    def _rules(self) -> list[str]:
        """The lines of the step, for a worksheet."""

    @abstractmethod
    def _initial_states(self) -> list[Array]:
        """What the call started from, each with the rows first."""

    def _unit_names(self, where: Position, names: Names) -> dict[str, Sequence[str]]:
        """Names for the rows, the columns and the output's units, where they have any."""
        return {}

    def _sequence(self, array: Array, row: int) -> Array:
        return by_row_and_step(array, self.axis_names()[0])[row]

    @np.errstate(all="ignore")
    def scene(self, where: Position, names: Names = NO_NAMES, with_sums: bool = False) -> Scene:
        steps, titles = self.steps_of(where), self._unit_names(where, names)
        count, shown = self.steps, steps.shown

        def vector(values: Array, units: Sequence[int], known: Sequence[str], width: int) -> Any:
            named = [known[unit] if known else "" for unit in units]
            return {"values": values, "units": list(units), "names": named, "count": width}

        def first_units(array: Array, known: Sequence[str]) -> Any:
            values = self._sequence(array, where.row)
            known = known if len(known) == values.shape[1] else ()
            return vector(
                values[:, :SHOWN], range(values[:, :SHOWN].shape[1]), known, values.shape[1]
            )

        drawing = {
            "type": "memory",
            "symbols": self.symbols._asdict(),
            "sums": dict(self.sum_names),
            # Row t of this is the memory before step t, so the next row is the one after it.
            "memory": np.concatenate([steps.old[:1], steps.new])[..., :shown].reshape(
                count + 1, -1
            ),
            "decay": steps.decay[..., :shown].reshape(count, -1),
            "decay_has_sum": "decay_proj.weight" in self.parameters,
            "key": steps.key[:, :shown],
            "query": steps.query[:, :shown],
            "rows": vector(steps.read, steps.rows, titles.get("rows", ()), 0),
            "columns": vector(
                steps.key[:0], range(shown), titles.get("columns", ()), steps.key.shape[1]
            ),
            "token": first_units(self.input, names.channels),
            "output": first_units(self.output, titles.get("output", ())),
            **{name: getattr(steps, name) for name in ("gate", "value", "held")},
        }
        # The readout shows each row's largest entry, since a memory has too many for all.
        largest = np.nan_to_num(np.abs(steps.new[..., :shown])).argmax(axis=2)
        arrays = {
            "read": steps.read,
            "memory": np.take_along_axis(steps.new, largest[..., None], 2)[..., 0],
            "memory.column": largest + shown * np.arange(len(steps.rows)),
            "largest": largest,
        }
        for name, replaced in self.replaced.items():
            arrays[f"{name}.forced"] = replaced[where.layer][:, None]
        sentence, equations = self._words(steps, arrays)
        html = markup.wide_stage("<div data-drawing></div>", sentence, equations)
        return Scene(
            where,
            count,
            html,
            arrays,
            layers=len(self.places),
            rows=self.batch,
            unit_word=self.symbols.row,
            layer_word="head",
            labels=names.steps,
            drawings=[drawing],
            sums=self.terms(where, names) if with_sums else None,
        )

    def _memory_and_read(self, formula: str, read_formula: str) -> list[str]:
        unit = '<span data-position="unit"></span>'
        entry = f"{self.symbols.memory}[{unit}, {markup.number('largest', 'd')}]"
        memory = f"the row's largest, {entry}: {markup.readout('memory', 'memory', MEMORY)}"
        read = f"{self.symbols.row} {unit}: {markup.readout('read', 'read', READ)}"
        return [
            markup.equation("memory", "a matrix", formula, memory, MEMORY),
            markup.equation("read", "what it returns", read_formula, read, READ),
        ]

    def stages(self) -> list[Stage]:
        def recorded() -> list[Recorded]:
            inner = sorted(self.table()[1:-1], key=lambda each: self.computed.index(each.quantity))
            return [Recorded(each.quantity, each.values, each.layer) for each in inner]

        (stage,) = super().stages()
        return [replace(stage, inner=recorded, is_stepwise=True, states=self._initial_states())]

    def scene_values(self) -> int:
        return self.steps * 16 * 16 * 6

    def number_grids(self, where: Position, cells: Cells) -> dict[str, Grid]:
        parts: dict[str, list[str]] = {}
        for name in self.parameters:
            parts.setdefault(name.partition(".")[0], []).append(name)
        return {
            part: Grid(names, partial(plain_grid, names, cells)) for part, names in parts.items()
        }

    def facts(self) -> dict[str, Any]:
        """A lesson cannot write a name with a dot in it."""
        return {name.replace(".", "_"): each for name, each in super().facts().items()}

    def worksheet_parameters(self) -> int:
        """The sheet gives the vectors that the projections made, and none of their weights."""
        return 0

    @np.errstate(all="ignore")
    def worksheet(self, first: int = 0) -> Sheet:
        where = Position(tuple(range(min(2, self.rankings(Position(())).count))))
        steps, symbols = self.steps_of(where), self.symbols
        sums, sections = self.terms(where), {}
        entries = sums["memory"].column_names or ()
        for t in range(self.steps):
            lines = [Line(name, sums["memory"], t, n) for n, name in enumerate(entries)]
            lines += [Line(f"read[{row}]", sums["read"], t, row) for row in where.units]
            sections[f"Step {first + t}"] = lines
        titles = [f"step {first + t}" for t in range(self.steps)]
        vectors = {symbols.gate: steps.gate, symbols.value: steps.value, symbols.key: steps.key}
        vectors |= {symbols.query: steps.query} | self._also_given(steps)
        given = [
            f"<p>{'<br>'.join(self._rules())}</p><p>These are the first {len(where.units)} rows of "
            "the memory. They are rounded, so a last digit may differ from the key's.</p>",
            given_matrix(f"{symbols.memory} before these steps", steps.old[0]),
            *(given_matrix(name, values, titles) for name, values in vectors.items()),
        ]
        return Sheet(constructor(self.origin.layer.__name__, self.options), given, sections)

    def _also_given(self, steps: MemoryUpdates) -> dict[str, Array]:
        return {self.symbols.decay: steps.decay}

    @abstractmethod
    def terms(self, where: Position, names: Names = NO_NAMES) -> dict[str, Sum]: ...
