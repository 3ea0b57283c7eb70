"""The trace of Mamba: its record, with every ability that a page asks for."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from nnviz.core.arrays import Array
from nnviz.display import markup
from nnviz.display.figure import Figure, largest
from nnviz.display.mixing import Mixing
from nnviz.display.scene import NO_NAMES, Names, Position
from nnviz.display.shapes import Shape, shape_of
from nnviz.display.tables import CSV_ROW_LIMIT, Values
from nnviz.display.terms import Factor, Group, Sum, numbered, term_group
from nnviz.display.timeline import Timeline
from nnviz.display.trace import AxisNames
from nnviz.layers.attention.scene import named_rows
from nnviz.layers.attention.terms import output_sum
from nnviz.layers.memory.mamba_record import convolved, masked
from nnviz.layers.memory.mixing import mamba_mixings
from nnviz.layers.memory.script import MambaScripts
from nnviz.layers.memory.terms import MemoryUpdates, Symbols, projection_sum, step_sums, total_of
from nnviz.layers.memory.trace import KEEP, READ, SHOWN, WRITE, MemoryTrace

_BY_CHANNEL = ("step_size", "values", "read", "gate")


class MambaTrace(MambaScripts, MemoryTrace):
    """Each channel is a unit. A picture computes the memory of only the channels that it shows."""

    symbols = Symbols("h", "exp(Δ A)", "Δ", "x", "B", "C", "channel")
    sum_names = {"gate": "step_size", "value": "values", "key": "B", "query": "C"}
    computed = ("values", "step_size", "B", "C", "decay", "memory", "read", "gate")

    @property
    def _inner(self) -> dict[str, Array]:
        """The memory and the decay are among these only while they would fit a spreadsheet."""
        is_small = self.values.size * self.options.d_state <= CSV_ROW_LIMIT
        names = (*_BY_CHANNEL, "B", "C", *(("decay", "memory") if is_small else ()))
        return {name: getattr(self, name) for name in names}

    def axis_names(self) -> tuple[AxisNames, AxisNames]:
        return ["batch", "steps", "d_model"], ["batch", "steps", "d_model"]

    def final_states(self) -> list[Array]:
        return list(self.state)

    def results(self, where: Position) -> dict[str, Array]:
        return {"read": self.read[where.row]}

    def mixings(self, where: Position) -> list[Mixing]:
        return mamba_mixings(self, where)

    def quantities(self, where: Position) -> dict[str, Array]:
        return {name: getattr(self, name)[where.row] for name in _BY_CHANNEL}

    def forceable(self, where: Position) -> dict[str, int]:
        by_channel = dict.fromkeys((*_BY_CHANNEL, "decay", "memory"), self.options.channels)
        return by_channel | dict.fromkeys("BC", self.options.d_state)

    def steps_of(self, where: Position) -> MemoryUpdates:
        row, channels = where.row, list(where.units)
        part = self.of_channels(row, channels)
        old = np.concatenate([self.initial.memory[row, channels][None], part["memory"][:-1]])
        dt, x, read = (each[row][:, channels] for each in (self.step_size, self.values, self.read))
        by_channel = part["memory"], part["decay"], dt, x, None, read
        return MemoryUpdates(channels, old, *by_channel, self.B[row], self.C[row])

    def _unit_names(self, where: Position, names: Names) -> dict[str, Sequence[str]]:
        rows = named_rows(
            self.parameters["in_proj.weight"][: self.options.channels], names.channels
        )
        return {"rows": rows, "output": named_rows(self.parameters["out_proj.weight"], rows)}

    @np.errstate(all="ignore")
    def terms(self, where: Position, names: Names = NO_NAMES) -> dict[str, Sum]:
        options, weights, steps = self.options, self.parameters, self.steps_of(where)
        row, channels, columns = where.row, list(where.units), list(range(steps.shown))
        skip = term_group(
            ["D × x"], len(channels), ("u", weights["D"][channels]), ("tu", steps.value)
        )
        sums = step_sums(steps, self.symbols, [skip])
        sums |= {"values": self._value_sum(row, steps), "decay": self._decay_sum(steps)}

        x = self.values[row]
        given = x, numbered("x", options.channels), weights
        for name, first, result in ("B", 0, steps.key), ("C", options.d_state, steps.query):
            rows = [options.rank + first + column for column in columns]
            about = f"{name}[{{column}}] at step {{step}}"
            sums[name] = projection_sum(
                *given, "x_proj", rows, result[:, columns], about, columns=columns
            )
        # Two projections in a row are one, whose terms say which channel's x sets this Δ.
        through = {
            "both.weight": weights["dt_proj.weight"][channels]
            @ weights["x_proj.weight"][: options.rank],
            "both.bias": weights["dt_proj.bias"][channels],
        }
        about = "Δ of channel {column} at step {step}"
        sums["step_size"] = projection_sum(
            *given[:2], through, "both", range(len(channels)), steps.gate, about, "softplus"
        )

        labels, gated = numbered("(read × gate)", options.channels), self.read[row] * self.gate[row]
        sums["output"] = output_sum(labels, gated, weights, self.output[row, :, :SHOWN])
        return sums

    def _value_sum(self, row: int, steps: MemoryUpdates) -> Sum:
        weights, channels, taps = self.parameters, list(steps.rows), self.options.d_conv
        rows = slice(row, row + 1)
        total, padded = convolved(self.initial.recent[rows], self.projected[rows], weights)
        windows = np.stack([padded[0, n : n + self.steps, channels].T for n in range(taps)], axis=2)
        labels = [f"in_proj(u), {back} steps back" for back in range(taps - 1, 0, -1)]
        mask = None if self.mask is None else self.mask[rows]
        hidden = [] if mask is None else [("t", mask[0].astype(total.dtype))]
        factors = ("uk", weights["conv1d.weight"][channels, 0]), ("tuk", windows), *hidden
        groups = [term_group([*labels, "in_proj(u) now"], len(channels), *factors)]
        if (bias := weights.get("conv1d.bias")) is not None:
            groups.append(term_group(["bias"], len(channels), ("u", bias[channels]), *hidden))
        about = "x of channel {column} at step {step}"
        return Sum(groups, masked(total, mask)[0][:, channels], "silu", steps.value, about=about)

    def _decay_sum(self, steps: MemoryUpdates) -> Sum:
        rows, shown, once = len(steps.rows), steps.shown, np.zeros(1, int)
        entries = np.arange(rows * shown)
        rates = Factor(np.ascontiguousarray(self.A[list(steps.rows), :shown]), 0, entries, once)
        groups = [
            Group(
                ["Δ × A"],
                [Factor(np.ascontiguousarray(steps.gate), rows, entries // shown, once), rates],
            )
        ]
        names = [f"h[{row}, {column}]" for row in steps.rows for column in range(shown)]
        total, result = (
            total_of(groups, self.steps, len(entries)),
            steps.decay[..., :shown].reshape(self.steps, -1),
        )
        about = "the share of {column} that stays at step {step}, where A = −exp(A_log)"
        return Sum(
            groups, total, "exp", result, about=about, columns=entries.tolist(), column_names=names
        )

    def _words(self, steps: MemoryUpdates, arrays: dict[str, Array]) -> tuple[str, str]:
        arrays |= {"step_size": steps.gate, "decay.column": arrays["memory.column"]}
        arrays["decay"] = np.take_along_axis(steps.decay, arrays["largest"][..., None], 2)[..., 0]
        arrays |= {"least": steps.decay.min(axis=2), "most": steps.decay.max(axis=2)}
        least, most = (markup.number(name, "%", "b") for name in ("least", "most"))
        kept = most if self.options.d_state == 1 else f"{least} to {most}"
        sentence = (
            f'Channel <span data-position="unit"></span> keeps {kept} of its memory, and takes its '
            f"input in with Δ = {markup.number('step_size', tag='b')}."
        )
        dt = markup.readout("step_size", "step_size", WRITE)
        decay = f"of that row's largest entry: {markup.readout('decay', 'decay', KEEP)}"
        return sentence, "".join(
            [
                markup.equation("step size", "how it counts", "Δ = softplus(w·x + b)", dt, WRITE),
                markup.equation(
                    "decay", "how much stays", "exp(Δ A), with A = −exp(A_log)", decay, KEEP
                ),
                *self._memory_and_read(*self._rules()),
            ]
        )

    def _rules(self) -> list[str]:
        return ["h ← exp(Δ A) h + Δ x Bᵀ", "read = h C + D x"]

    def _also_given(self, steps: MemoryUpdates) -> dict[str, Array]:
        by_row = {f"exp(Δ A) of row {n}": steps.decay[:, n] for n in range(len(steps.rows))}
        return by_row | {"D": np.tile(self.parameters["D"][list(steps.rows)], (self.steps, 1))}

    def figure(self, where: Position, names: Names = NO_NAMES) -> Figure:
        timeline, steps, units = Timeline(0, self.steps - 1), self.steps_of(where), where.units
        timeline.signal("input", self.input[where.row], names.channels)
        timeline.heat("Δ", steps.gate, units, WRITE, largest(steps.gate), about="step_size")
        timeline.heat("mean decay", steps.decay.mean(axis=2), units, KEEP, about="decay")
        timeline.heat("read", steps.read, units, READ, largest(steps.read), about="read")
        return timeline.figure(names.steps)

    def _initial_states(self) -> list[Array]:
        return list(self.initial)

    def states_reaching(self, row: int, excerpt: range) -> dict[str, Array]:
        recent, memory = self.state_before(row, excerpt.start)
        return {"recent_0": recent.reshape(1, 1, recent.size), "h_0": memory.reshape(1, 1, -1)}

    def arrays(self) -> dict[str, Array]:
        states = {f"state.{name}": each for name, each in self.state._asdict().items()}
        return super().arrays() | self._inner | states

    def table(self) -> list[Values]:
        """The units of the memory and the decay count channel by channel."""
        given, returned = super().table()
        inner = [Values(k, v.reshape(self.batch, self.steps, -1)) for k, v in self._inner.items()]
        return [given, *inner, returned]

    def shapes(self) -> list[Shape]:
        given, returned = super().shapes()
        inner = [
            shape_of(name, getattr(self, name), ("batch", "steps", "channels"))
            for name in _BY_CHANNEL
        ]
        inner += [
            shape_of(name, getattr(self, name), ("batch", "steps", "d_state")) for name in "BC"
        ]
        memory = Shape("memory", [*inner[0].axes, ("d_state", self.options.d_state)])
        return [given, *inner, memory, returned]

    def facts(self) -> dict[str, Any]:
        """Each quantity starts with the steps, in batch row 0."""
        return (
            super().facts() | {name: each[0] for name, each in self._inner.items()} | {"A": self.A}
        )
