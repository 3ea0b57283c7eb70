"""A PyTorch or C++ script that takes the steps itself, with the cell's plain step.

It is written where PyTorch's own layers would not do: for a forced gate, a mask, or a cell that
they lack.
"""

import inspect
from collections.abc import Container, Iterable, Iterator
from dataclasses import replace

import numpy as np

from nnviz.display.scripts.cpp import cpp_literal, cpp_statements
from nnviz.display.scripts.plain import number
from nnviz.display.scripts.program import CPP, Program
from nnviz.layers.forced_script import as_slice
from nnviz.layers.recurrent.record import RecurrentRecord
from nnviz.layers.recurrent.reference import PARAMETER_LETTERS, source_of
from nnviz.layers.recurrent.script import is_ragged, mask_input


def stepping_program(trace: RecurrentRecord, program: Program, language: str) -> Program:
    sweeps = list(trace.sweeps.values())
    inputs = {"x": trace.layout.sequence_in(trace.input)}
    for index, state in enumerate(trace.kind.states):
        if np.any(initial := np.array([sweep.initial[index] for sweep in sweeps])):
            inputs[f"{state.symbol}_0"] = initial
    inputs |= {f"dropout_mask_{layer}": mask for layer, mask in trace.dropout_masks.items()}
    inputs |= mask_input(trace)
    reason = f"{language}'s own layers cannot {'set a gate' if trace.forces else 'skip a step'}"
    if not trace.kind.in_pytorch:
        reason = f"{language} has no such layer"
        program = replace(program, parts=[], weights=dict(trace.parameters))
    notes = [f"{reason}, so this takes the steps itself. Here x is (steps, batch, input_size)."]
    writer = (_CppLines if language == CPP else _PythonLines)(trace, inputs, bool(program.parts))
    return replace(
        program,
        inputs=inputs,
        results=["output", *(f"{symbol}_n" for symbol in writer.symbols)],
        notes=[*program.notes, *notes],
        imports=["from torch import relu, sigmoid, tanh", "from types import SimpleNamespace"],
        definitions=writer.definitions(),
        run=writer.run(),
    )


class _PythonLines:
    """The script in Python. The C++ one has the same parts, and overrides their spelling."""

    def __init__(self, trace: RecurrentRecord, inputs: Container[str], has_model: bool) -> None:
        self.trace, self.inputs, self.has_model = trace, inputs, has_model
        self.symbols = [state.symbol for state in trace.kind.states]
        self.states = ", ".join(self.symbols)
        self.masks = list(mask_input(trace))
        # A step that is not read gives this output.
        self.unread = "last" if trace.repeats_output else "0"

    def gate_weights(self) -> Iterator[tuple[str, list[str], bool]]:
        """Each parameter, its blocks' names in the step, and whether the layer has it."""
        kind, first = self.trace.kind, self.trace.options.suffix(0, False)
        for name, letter in PARAMETER_LETTERS.items():
            if kind.gates_read_state or name.endswith("_ih"):
                blocks = [f"{letter}_{gate.symbol}" for gate in kind.gates]
                yield name, blocks, name + first in self.trace.parameters

    def hard_sigmoid(self) -> str:
        slope, offset = self.trace.kind.ramp
        return f"({slope} * a + {offset}).clamp(0, 1)"

    def definitions(self) -> list[str]:
        lines = []
        if self.trace.kind.uses("hard_sigmoid"):
            lines += ["def hard_sigmoid(a):", f"    return {self.hard_sigmoid()}", ""]
        lines += [*source_of(self.trace.kind.step).splitlines(), ""]
        tensors = ", ".join(["x", *self.masks, *self.symbols])
        lines += [f"def sweep({tensors}, weights, layer, reverse, end):"]
        lines += ["    w = SimpleNamespace()"]
        for name, blocks, present in self.gate_weights():
            targets = [f"w.{block}" for block in blocks]
            if present:
                chunks = f'weights["{name}" + end].chunk({len(blocks)})'
                lines.append(f"    [{', '.join(targets)}] = {chunks}")
            else:
                lines.append(f"    {' = '.join(targets)} = 0")
        lines += ["", "    def tap(name, value):"]
        if self.trace.options.proj_size:
            lines += ['        if name == "hidden":']
            lines += ['            value = value @ weights["weight_hr" + end].T']
        for force in self.trace.forces:
            place = f'("{force.name}", {force.layer:d}, {force.reverse})'
            lines += [f"        if (name, layer, reverse) == {place} and t in {force.steps!r}:"]
            lines += [f"            value[:, {as_slice(force.units)}] = {number(force.value)}"]
        lines += ["        return value", "", "    outputs = [None] * len(x)"]
        lines += ["    last = 0"] if self.trace.repeats_output else []
        lines += ["    for t in reversed(range(len(x))) if reverse else range(len(x)):"]
        if self.masks or is_ragged(self.trace):
            new = ", ".join(f"new_{symbol}" for symbol in self.symbols)
            lines += [f"        {new} = step(x[t], {self.states}, w, tap)"]
            within = f"t < torch.tensor({self.trace.lengths})[:, None]"
            lines += [f"        running = {'mask[:, t, None] == 1' if self.masks else within}"]
            lines += [f"        {s} = torch.where(running, new_{s}, {s})" for s in self.symbols]
            lines += [
                f"        outputs[t] = torch.where(running, {self.symbols[0]}, {self.unread})"
            ]
            lines += ["        last = outputs[t]"] if self.trace.repeats_output else []
        else:
            lines += [f"        {self.states} = step(x[t], {self.states}, w, tap)"]
            lines += [f"        outputs[t] = {self.symbols[0]}"]
        return [*lines, f"    return torch.stack(outputs), {self.states}"]

    def run(self) -> list[str]:
        trace, below = self.trace, "x"
        lines = [self.take_weights()] if self.has_model else []
        for row, (layer, reverse) in enumerate(trace.places):
            starts = [self.start(index, row) for index in range(len(self.symbols))]
            end = trace.options.suffix(layer, reverse)
            place = f'{layer}, {self.truth(reverse)}, "{end}"'
            call = f"sweep({', '.join([below, *self.masks, *starts])}, weights, {place})"
            lines.append(self.assign([f"{name}{row}" for name in ("y", *self.symbols)], call))
            if reverse or not trace.bidirectional:
                joined = f"y{row}"
                if reverse:
                    joined = self.torch("cat", [f"y{row - 1}", f"y{row}"], ", 2")
                if layer in trace.dropout_masks:
                    joined += f" * dropout_mask_{layer}"
                below = f"layer{layer}"
                lines.append(self.assign([below], joined))
        swapped = ".transpose(0, 1)" if trace.options.batch_first else ""
        lines.append(self.assign(["output"], below + swapped))
        for symbol in self.symbols:
            finals = [f"{symbol}{row}" for row in range(len(trace.places))]
            final = self.torch("stack", finals) if trace.layout.has_layers else finals[0]
            lines.append(self.assign([f"{symbol}_n"], final))
        return lines

    def start(self, index: int, row: int) -> str:
        """A state's first value in one layer and direction."""
        if (name := f"{self.symbols[index]}_0") in self.inputs:
            return f"{name}[{row}]"
        shape = self.trace.sweeps[0, False].initial[index].shape
        return f"x.new_zeros({self.listed(map(str, shape))})"

    def take_weights(self) -> str:
        return "weights = dict(model.named_parameters())"

    def truth(self, value: bool) -> str:
        return str(value)

    def listed(self, items: Iterable[str]) -> str:
        return f"[{', '.join(items)}]"

    def torch(self, function: str, items: list[str], more: str = "") -> str:
        return f"torch.{function}({self.listed(items)}{more})"

    def assign(self, names: list[str], value: str) -> str:
        return f"{', '.join(names)} = {value}"


class _CppLines(_PythonLines):
    def definitions(self) -> list[str]:
        tensors = ", ".join(f"Tensor {name}" for name in ("x", *self.masks, *self.symbols))
        members = ", ".join(block for _, blocks, _ in self.gate_weights() for block in blocks)
        lines = ["using torch::Tensor;", f"struct Weights {{ Tensor {members}; }};", ""]
        if self.trace.kind.uses("hard_sigmoid"):
            lines += [f"Tensor hard_sigmoid(Tensor a) {{ return {self.hard_sigmoid()}; }}", ""]
        arguments = list(inspect.signature(self.trace.kind.step).parameters)
        own = ", ".join(f"Tensor {name}" for name in arguments[:-2])
        lines += [f"auto step({own}, const Weights& {arguments[-2]}, auto {arguments[-1]}) {{"]
        lines += [f"  {line}" for line in cpp_statements(source_of(self.trace.kind.step))]
        lines += ["}", ""]
        lines += [
            f"auto sweep({tensors}, auto& weights, int layer, bool reverse, std::string end) {{"
        ]
        lines += ["  Weights w;"]
        for name, blocks, present in self.gate_weights():
            for index, block in enumerate(blocks):
                rows = f'weights["{name}" + end].chunk({len(blocks)})[{index}]'
                lines.append(f"  w.{block} = {rows if present else 'x.new_zeros({1})'};")
        lines += ["  int64_t t;", "  auto tap = [&](std::string name, Tensor value) {"]
        if self.trace.options.proj_size:
            lines += [
                '    if (name == "hidden") value = matmul(value, weights["weight_hr" + end].t());'
            ]
        for force in self.trace.forces:
            place = f'name == "{force.name}" && layer == {force.layer:d}'
            place += " && reverse" if force.reverse else " && !reverse"
            units = f"{force.units.start:d}, {force.units.stop:d}"
            lines += [f"    if ({place} && t >= {force.steps.start:d} && t < {force.steps.stop:d})"]
            lines += [f"      value.slice(1, {units}).fill_({cpp_literal(force.value)});"]
        lines += ["    return value;", "  };", "  std::vector<Tensor> outputs(x.size(0));"]
        lines += ["  Tensor last = x.new_zeros({1});"] if self.trace.repeats_output else []
        lines += ["  for (int64_t taken = 0; taken < x.size(0); ++taken) {"]
        lines += ["    t = reverse ? x.size(0) - 1 - taken : taken;"]
        new = [f"new_{symbol}" for symbol in self.symbols]
        lines += ["    " + self.assign(new, f"step(x[t], {self.states}, w, tap)")]
        if self.masks or is_ragged(self.trace):
            within = f"torch::tensor({cpp_literal(self.trace.lengths)}).unsqueeze(1) > t"
            running = "mask.narrow(1, t, 1) == 1" if self.masks else within
            lines += [f"    auto running = {running};"]
            lines += [f"    {s} = torch::where(running, new_{s}, {s});" for s in self.symbols]
            lines += [f"    outputs[t] = torch::where(running, {self.symbols[0]}, {self.unread});"]
            lines += ["    last = outputs[t];"] if self.trace.repeats_output else []
        else:
            lines += [f"    {symbol} = new_{symbol};" for symbol in self.symbols]
            lines += [f"    outputs[t] = {self.symbols[0]};"]
        return [
            *lines,
            "  }",
            f"  return std::make_tuple(torch::stack(outputs), {self.states});",
            "}",
        ]

    def take_weights(self) -> str:
        return "auto weights = model->named_parameters();"

    def truth(self, value: bool) -> str:
        return cpp_literal(value)

    def listed(self, items: Iterable[str]) -> str:
        return f"{{{', '.join(items)}}}"

    def torch(self, function: str, items: list[str], more: str = "") -> str:
        return f"torch::{function}({self.listed(items)}{more})"

    def assign(self, names: list[str], value: str) -> str:
        return f"auto {names[0] if len(names) == 1 else '[' + ', '.join(names) + ']'} = {value};"
