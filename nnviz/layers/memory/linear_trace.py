"""The trace of LinearAttention: its record, with every ability that a page asks for."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from nnviz.core.arrays import Array
from nnviz.core.errors import UserError
from nnviz.display import markup
from nnviz.display.figure import Figure, largest
from nnviz.display.mixing import Mixing
from nnviz.display.scene import NO_NAMES, Names, Place, Position
from nnviz.display.shapes import Shape, shape_of
from nnviz.display.tables import Values
from nnviz.display.terms import Sum, numbered, term_group
from nnviz.display.timeline import Timeline
from nnviz.display.trace import AxisNames
from nnviz.layers.attention.scene import named_rows
from nnviz.layers.attention.terms import joined_reads, output_sum
from nnviz.layers.memory.linear_record import SHORTEST, raw_projections
from nnviz.layers.memory.mixing import linear_mixings
from nnviz.layers.memory.script import LinearScripts
from nnviz.layers.memory.terms import MemoryUpdates, Symbols, projection_sum, step_sums
from nnviz.layers.memory.trace import KEEP, READ, SHOWN, WRITE, MemoryTrace

_AXES = {
    "write_gate": (),
    "decay": (),
    **dict.fromkeys(("queries", "keys", "values", "read"), ("head width",)),
    "memory": ("value width", "key width"),
}
_SHUT = 0.05


class LinearAttentionTrace(LinearScripts, MemoryTrace):
    """Each head is a place."""

    place_word = "head"
    units_span_places = True
    symbols = Symbols("S", "α", "β", "v", "k", "q", "row")
    sum_names = {"gate": "write_gate", "value": "values", "key": "keys", "query": "queries"}

    computed = ("queries", "keys", "values", "decay", "write_gate", "memory", "read")

    @property
    def _inner(self) -> dict[str, Array]:
        return {name: getattr(self, name) for name in _AXES}

    def axis_names(self) -> tuple[AxisNames, AxisNames]:
        return [*self.layout.axes, "embed_dim"], [*self.layout.axes, "embed_dim"]

    @property
    def places(self) -> list[Place]:
        return [(head, False) for head in range(self.options.num_heads)]

    def place_for(self, layer: int, reverse: bool) -> Place:
        if (layer, reverse) not in self.places:
            raise UserError(f"There is no head {layer!r}: there are {len(self.places)}, from 0.")
        return layer, reverse

    def final_states(self) -> list[Array]:
        return [self.state]

    def results(self, where: Position) -> dict[str, Array]:
        return {"read": self.read[where.row, where.layer]}

    def mixings(self, where: Position) -> list[Mixing]:
        return linear_mixings(self, where)

    def quantities(self, where: Position) -> dict[str, Array]:
        return {name: self._inner[name][where.row, where.layer] for name in ("read", "values")}

    def forceable(self, where: Position) -> dict[str, int]:
        return {name: self.options.head_dim if axes else 1 for name, axes in _AXES.items()}

    def steps_of(self, where: Position) -> MemoryUpdates:
        seen = {name: each[where.row, where.layer] for name, each in self._inner.items()}
        rows = list(where.units)
        new, decay = seen["memory"][:, rows], seen["decay"][:, None, None]
        old = np.concatenate([self.initial[where.row, where.layer][None, rows], new[:-1]])
        held = np.vecdot(decay * old, seen["keys"][:, None]) if self.options.delta else None
        by_row = seen["write_gate"][:, None], seen["values"][:, rows], held, seen["read"][:, rows]
        return MemoryUpdates(rows, old, new, decay, *by_row, seen["keys"], seen["queries"])

    def _unit_names(self, where: Position, names: Names) -> dict[str, Sequence[str]]:
        width, size = self.options.embed_dim, self.options.head_dim
        made = named_rows(self.parameters["in_proj.weight"], names.channels)
        keys, values = made[width : 2 * width], made[2 * width :]
        of_head = slice(where.layer * size, (where.layer + 1) * size)
        output = named_rows(self.parameters["out_proj.weight"], values)
        return {"rows": values[of_head], "columns": keys[of_head], "output": output}

    @np.errstate(all="ignore")
    def terms(self, where: Position, names: Names = NO_NAMES) -> dict[str, Sum]:
        options, weights, steps = self.options, self.parameters, self.steps_of(where)
        x, start = self._sequence(self.input, where.row), where.layer * options.head_dim
        given = x, numbered("x", x.shape[1], names.channels), weights
        sums, columns = step_sums(steps, self.symbols), list(range(steps.shown))
        raw = raw_projections(x[None], weights, options)[:2]
        for index, (name, word, result) in enumerate(
            [("queries", "query", steps.query), ("keys", "key", steps.key)]
        ):
            scale = 1 / np.maximum(np.linalg.norm(raw[index][0, where.layer], axis=1), SHORTEST)
            rows = [index * options.embed_dim + start + column for column in columns]
            about = f"unit {{column}} of the {word} at step {{step}}, which is scaled to length 1"
            sums[name] = projection_sum(
                *given, "in_proj", rows, result[:, columns], about, None, scale, columns
            )
        rows = [2 * options.embed_dim + start + unit for unit in where.units]
        about = "unit {column} of the value at step {step}"
        sums["values"] = projection_sum(*given, "in_proj", rows, steps.value, about)
        gates = {
            "write_gate": ("write_proj", steps.gate),
            "decay": ("decay_proj", steps.decay[:, 0]),
        }
        for name, (part, result) in gates.items():
            if f"{part}.weight" in weights:
                about = f"the {name.replace('_', ' ')} at step {{step}}"
                sums[name] = projection_sum(
                    *given, part, [where.layer], result, about, "sigmoid", columns=[0]
                )
        if steps.held is not None:
            labels = [f"α × old S[·, {j}] × k[{j}]" for j in range(options.head_dim)]
            factors = ("t", steps.decay[:, 0, 0]), ("tuk", steps.old), ("tk", steps.key)
            about = "what row {column} held for this key, before step {step} wrote to it"
            group = term_group(labels, len(where.units), *factors)
            sums["held"] = Sum([group], steps.held, None, steps.held, about=about)
        output = self._sequence(self.output, where.row)[:, :SHOWN]
        sums["output"] = output_sum(*joined_reads(self.read[where.row]), weights, output)
        return sums

    def _words(self, steps: MemoryUpdates, arrays: dict[str, Array]) -> tuple[str, str]:
        zeros = np.zeros((1, 1), int)
        arrays |= {"write_gate": steps.gate, "decay": steps.decay[:, 0]}
        arrays |= {"write_gate.column": zeros, "decay.column": zeros, "writes": steps.gate >= _SHUT}
        beta, alpha = (markup.number(name, "%", "b") for name in ("write_gate", "decay"))
        fading = f"The whole memory keeps {alpha} of itself. " if self._fades else ""
        writing = f"The value is added under its key at {beta} strength, on top of what was there."
        if self.options.delta:
            writing = f"What this key held moves {beta} of the way to the new value."
        shut = f"The write gate stands at {beta}, so the query reads what earlier steps wrote."
        sentence = fading + markup.case("writes", 1, writing) + markup.case("writes", 0, shut)
        decay = markup.readout("decay", "decay", KEEP)
        formula = "α = σ(w·x + b)"
        if not self.options.decay:
            decay, formula = (
                '<b data-value="decay" data-quantity="decay"></b>',
                "α = 1 without the option",
            )
        gate = markup.readout("write_gate", "write_gate", WRITE)
        return sentence, "".join(
            [
                markup.equation("decay", "how much stays", formula, decay, KEEP),
                markup.equation("write gate", "how strongly", "β = σ(w·x + b)", gate, WRITE),
                *self._memory_and_read(*self._rules()),
            ]
        )

    @property
    def _fades(self) -> bool:
        return bool(self.options.decay or "decay" in self.replaced)

    def _rules(self) -> list[str]:
        old = "α S" if self._fades else "S"
        return [f"S ← {old} + β {f'(v − {old} k)' if self.options.delta else 'v'} kᵀ", "read = S q"]

    def figure(self, where: Position, names: Names = NO_NAMES) -> Figure:
        timeline, steps = Timeline(0, self.steps - 1), self.steps_of(where)
        if self._fades:
            timeline.heat("decay", steps.decay[:, 0], [0], KEEP, picks=False, about="decay")
        timeline.heat("write gate", steps.gate, [0], WRITE, picks=False, about="write_gate")
        timeline.heat("value", steps.value, where.units, limit=largest(steps.value), about="values")
        timeline.heat("read", steps.read, where.units, READ, largest(steps.read), about="read")
        return timeline.figure(names.steps)

    def _initial_states(self) -> list[Array]:
        return [self.initial]

    def states_reaching(self, row: int, excerpt: range) -> dict[str, Array]:
        state = self.memory[row, :, excerpt.start - 1] if excerpt.start else self.initial[row]
        return {"S_0": state.reshape(len(state), 1, -1)}

    def arrays(self) -> dict[str, Array]:
        return super().arrays() | self._inner | {"initial": self.initial, "state": self.state}

    def table(self) -> list[Values]:
        """The layer column counts the heads, and the memory's units count row by row."""
        given, returned = super().table()
        inner = [
            Values(name, array[:, head].reshape(self.batch, self.steps, -1), head)
            for name, array in self._inner.items()
            for head, _ in self.places
        ]
        return [given, *inner, returned]

    def shapes(self) -> list[Shape]:
        given, returned = super().shapes()
        inner = [
            shape_of(k, v, ("batch", "heads", "steps", *_AXES[k])) for k, v in self._inner.items()
        ]
        axes = ("batch", "heads", *_AXES["memory"])[-self.state.ndim :]
        return [given, *inner, returned, shape_of("state", self.state, axes)]

    def facts(self) -> dict[str, Any]:
        """Each quantity starts with (heads, steps), in batch row 0."""
        return super().facts() | {name: each[0] for name, each in self._inner.items()}
