"""The scripts of the matrix memories. torch.nn has neither, so there the steps are written out."""

from abc import abstractmethod
from collections.abc import Iterator
from dataclasses import replace

from nnviz.core.arrays import Array
from nnviz.core.hooks import Force
from nnviz.display.abilities import Forceable
from nnviz.display.scene import Position
from nnviz.display.scripts.plain import PlainScript, number
from nnviz.display.scripts.program import NNVIZ, Program
from nnviz.layers.forced_script import as_slice, clipped, hook_lines, hook_notes
from nnviz.layers.memory.linear_record import SHORTEST, LinearAttentionRecord
from nnviz.layers.memory.mamba_record import MambaRecord
from nnviz.layers.memory.record import MemoryRecord
from nnviz.layers.recurrent.reference import source_of
from nnviz.layers.scripted import ScriptedTrace


class _MemoryScripts(MemoryRecord, ScriptedTrace, Forceable):
    has_torch_twin = False
    is_chained = True

    @abstractmethod
    def _call(self) -> tuple[dict[str, Array], str]:
        """What nnviz's call takes besides x, and the line that makes it."""

    def step_source(self) -> str:
        return source_of(self.origin.layer.step)

    def program(self, language: str) -> Program:
        if language != NNVIZ:
            return self.plain_program(language)
        program, (inputs, call) = self.built_program(NNVIZ), self._call()
        return replace(program, inputs=program.inputs | inputs, run=[*program.run[:-1], call])

    def _acting_forces(self) -> list[Force]:
        widths = self.forceable(Position(()))
        acting = [force for force in self.forces if (force.layer, force.reverse) in self.places]
        return [clipped(force, self.steps, widths[force.name]) for force in acting]

    def setup_lines(self, module: str) -> list[str]:
        return hook_lines(self._acting_forces(), module)

    def script_notes(self, language: str) -> list[str]:
        return hook_notes(self.replaced, self.forces, self.other_hooks)

    def _forces_on(self, name: str) -> Iterator[tuple[Force, str]]:
        """Each comes with the start of its index: every batch row, and any head."""
        for force in self._acting_forces():
            if force.name == name:
                yield force, f":, {force.layer:d}" if self.has_heads else ":"

    def _force(self, script: PlainScript, variable: str, name: str) -> None:
        """For a variable that holds a quantity at all steps."""
        for force, start in self._forces_on(name):
            place = f"{start}, {as_slice(force.steps)}, {as_slice(force.units)}"
            script.add(f"{variable}[{place}] = {number(force.value)}")

    def _force_in_loop(self, script: PlainScript, variable: str, name: str) -> None:
        for force, start in self._forces_on(name):
            with script.if_within("t", force.steps):
                script.add(f"{variable}[{start}, {as_slice(force.units)}] = {number(force.value)}")

    def _projected(self, script: PlainScript, x: str, part: str) -> str:
        weight, bias = (script.weight(f"{part}.{k}", self.parameters) for k in ("weight", "bias"))
        return f"{x} @ {weight}.T" + f" + {bias}" * (f"{part}.bias" in self.parameters)


def _first(script: PlainScript, name: str, state: Array) -> str:
    return script.given(name, state) if state.any() else f"x.new_zeros({list(state.shape)})"


class LinearScripts(LinearAttentionRecord, _MemoryScripts):
    def _call(self) -> tuple[dict[str, Array], str]:
        if not self.initial.any():
            return {}, "output, state = model(x)"
        return {"S_0": self.initial.reshape(self.state.shape)}, "output, state = model(x, S_0)"

    def program(self, language: str) -> Program:
        return replace(super().program(language), results=["output", "state"])

    def plain_lines(self, script: PlainScript) -> None:
        options, is_batched = self.options, self.layout.batched
        turn = "" if options.batch_first else ".transpose(0, 1)"
        if inward := turn if is_batched else ".unsqueeze(0)":
            script.add(f"x = x{inward}")
        self._projection_lines(script)
        script.add(f"state = {_first(script, 'S_0', self.initial)}", "read = torch.zeros_like(v)")
        with script.loop("t", self.steps):
            script.add("key = k[:, :, t].unsqueeze(-1)", "news = v[:, :, t].unsqueeze(-1)")
            if options.decay or "decay" in self.replaced:
                script.add("state = alpha[:, :, t].unsqueeze(-1) * state")
            if options.delta:
                script.add("news = news - state @ key")
            written = "beta[:, :, t].unsqueeze(-1) * news * key.transpose(-2, -1)"
            script.add(f"state = state + {written}")
            self._force_in_loop(script, "state", "memory")
            script.add("read[:, :, t] = (state @ q[:, :, t].unsqueeze(-1)).squeeze(-1)")
        self._force(script, "read", "read")
        output = self._projected(script, "read.transpose(1, 2).flatten(2)", "out_proj")
        script.add(f"x = {output}")
        if inward:
            script.add(*([f"x = x{turn}"] if is_batched else ["x = x[0]", "state = state[0]"]))

    def _projection_lines(self, script: PlainScript) -> None:
        by_head = f".unflatten(-1, [{self.options.num_heads}, -1]).transpose(1, 2)"
        script.add(
            f"packed = {self._projected(script, 'x', 'in_proj')}",
            "# Each of q, k, v and the gates is (batch, heads, steps, units).",
        )
        for index, name in enumerate(("queries", "keys", "values")):
            script.add(f"{(v := name[0])} = packed.chunk(3, -1)[{index}]{by_head}")
            if name != "values":
                script.add(f"{v} = {v} / {v}.square().sum(-1, True).sqrt().clamp_min({SHORTEST})")
            self._force(script, v, name)
        gates = {"write_gate": ("beta", "write_proj"), "decay": ("alpha", "decay_proj")}
        for name, (variable, part) in gates.items():
            if f"{part}.weight" in self.parameters:
                total = self._projected(script, "x", part)
                script.add(f"{variable} = torch.sigmoid({total}){by_head}")
            elif name in self.replaced:
                script.add(f"{variable} = torch.ones_like(beta)")
            else:
                continue
            self._force(script, variable, name)


class MambaScripts(MambaRecord, _MemoryScripts):
    def _call(self) -> tuple[dict[str, Array], str]:
        inputs: dict[str, Array] = {}
        given = ["x"]
        if any(each.any() for each in self.initial):
            inputs |= {"recent_0": self.initial.recent, "h_0": self.initial.memory}
            given.append("(recent_0, h_0)")
        if self.mask is not None:
            inputs["mask"] = self.mask
            given.append("mask=mask")
        return inputs, f"output = model({', '.join(given)})"

    def plain_lines(self, script: PlainScript) -> None:
        A_log, D = (script.weight(name, self.parameters) for name in ("A_log", "D"))
        self._convolution_lines(script)
        self._selection_lines(script)
        script.add(f"A = -{A_log}.exp()", f"h = {_first(script, 'h_0', self.initial.memory)}")
        script.add(f"read = {D} * x")
        with script.loop("t", self.steps):
            script.add("written = (dt[:, t] * x[:, t]).unsqueeze(-1) * B[:, t].unsqueeze(1)")
            script.add("decay = torch.exp(dt[:, t].unsqueeze(-1) * A)")
            self._force_in_loop(script, "decay", "decay")
            script.add("h = decay * h + written")
            self._force_in_loop(script, "h", "memory")
            script.add("read[:, t] = read[:, t] + (h @ C[:, t].unsqueeze(-1)).squeeze(-1)")
        self._force(script, "read", "read")
        script.add("gate = z * z.sigmoid()")
        self._force(script, "gate", "gate")
        script.add(f"x = {self._projected(script, '(read * gate)', 'out_proj')}")

    def _convolution_lines(self, script: PlainScript) -> None:
        hiding = []
        if self.mask is not None:
            hiding = [f"x = x * {script.given('mask', self.mask)}.unsqueeze(-1)"]
        kernel, bias = (script.weight(f"conv1d.{k}", self.parameters) for k in ("weight", "bias"))
        script.add(
            *hiding,
            f"packed = {self._projected(script, 'x', 'in_proj')}",
            "x = packed.chunk(2, -1)[0]",
            "z = packed.chunk(2, -1)[1]",
            "# Each channel's kernel reads the latest steps of that channel.",
            f"recent = {_first(script, 'recent_0', self.initial.recent)}",
            f"x = torch.cat([recent.transpose(1, 2), x], 1).unfold(1, {self.options.d_conv}, 1)",
            f"x = (x * {kernel}.squeeze(1)).sum(-1)" + f" + {bias}" * self.options.conv_bias,
            *hiding,
            "x = x * x.sigmoid()",
        )
        self._force(script, "x", "values")

    def _selection_lines(self, script: PlainScript) -> None:
        rank, width = self.options.rank, self.options.d_state
        script.add(
            f"selected = {self._projected(script, 'x', 'x_proj')}",
            f"dt = {self._projected(script, f'selected[..., :{rank}]', 'dt_proj')}",
            "# This is the softplus.",
            "dt = torch.logaddexp(dt, torch.zeros_like(dt))",
            f"B = selected[..., {rank}:{rank + width}]",
            f"C = selected[..., {rank + width}:]",
        )
        for variable, name in {"dt": "step_size", "B": "B", "C": "C"}.items():
            self._force(script, variable, name)
