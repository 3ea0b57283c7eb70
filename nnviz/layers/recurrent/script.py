"""The lines of a script that call a recurrent module."""

from dataclasses import replace

import numpy as np

from nnviz.core.arrays import Array
from nnviz.display.scripts.cpp import cpp_literal
from nnviz.display.scripts.program import CPP, NNVIZ, PYTORCH, Program
from nnviz.layers.forced_script import hook_lines
from nnviz.layers.recurrent.record import RecurrentRecord
from nnviz.layers.scripted import dropout_notes


def calling_program(trace: RecurrentRecord, program: Program, language: str) -> Program:
    """`program`, with the state, the lengths and the results of a recurrent call."""
    x, notes = program.inputs["x"], list(program.notes)
    states = trace.states("h_0", "c_0")
    states = states if any(map(np.any, states.values())) else {}
    if not trace.layout.has_time:
        x = x[None]  # A script always runs a cell along a sequence.
    if not trace.layout.batched and (language == CPP or (language == PYTORCH and is_ragged(trace))):
        x = np.expand_dims(x, 0 if trace.options.batch_first else 1)
        states = {name: np.expand_dims(state, -2) for name, state in states.items()}
        notes.append("The input and the results have a batch axis of size 1 here.")
    if trace.dropout_masks:
        # The masks follow from the seed even when the weights do not.
        program = replace(program, parts=[replace(program.parts[0], seed=trace.origin.seed)])
        notes += dropout_notes(trace, language)
    finals = list(trace.states("h_n", "c_n"))
    run = {NNVIZ: _nnviz_run, PYTORCH: _pytorch_run, CPP: _cpp_run}.get(language, _nnviz_run)
    packs = language == PYTORCH and is_ragged(trace)
    return replace(
        program,
        inputs={"x": x, **states, **mask_input(trace)},
        results=["output", *finals],
        notes=notes,
        imports=[_PACKING] if packs else [],
        run=run(trace, _grouped(list(states)), finals),
    )


_PACKING = "from torch.nn.utils.rnn import pack_padded_sequence, pad_packed_sequence"


def is_ragged(trace: RecurrentRecord) -> bool:
    """Whether lengths cut a row short. A trace's mask has its lengths in it."""
    return trace.mask is None and min(trace.lengths) < trace.steps


def mask_input(trace: RecurrentRecord) -> dict[str, Array]:
    """A script's inputs are all floats, so its mask has ones and zeros."""
    return {} if trace.mask is None else {"mask": trace.mask.astype(trace.output.dtype)}


def _grouped(names: list[str]) -> str:
    """One name, or a tuple of several."""
    return f"({', '.join(names)})" if len(names) > 1 else "".join(names)


def _nnviz_run(trace: RecurrentRecord, state: str, finals: list[str]) -> list[str]:
    lines = hook_lines(trace.forces, "model", has_directions=True)
    arguments = f"x, {state}" if state else "x"
    if not trace.layout.has_layers:
        results = ["output", *finals]
        fields = ", ".join(f"trace.{name}" for name in results)
        return [*lines, f"trace = model.unroll({arguments})", f"{', '.join(results)} = {fields}"]
    arguments += f", lengths={trace.lengths}" if is_ragged(trace) else ""
    if trace.mask is not None:
        arguments += ", mask=mask" + ("" if trace.repeats_output else ", zero_output_for_mask=True")
    return [*lines, f"output, {_grouped(finals)} = model({arguments})"]


def _pytorch_run(trace: RecurrentRecord, state: str, finals: list[str]) -> list[str]:
    final, and_state = _grouped(finals), f", {state}" if state else ""
    if not trace.layout.has_layers:
        return [
            f"state, steps = {state or None}, []",
            "for x_t in x:",
            "    state = model(x_t, state)",
            f"    steps.append({'state[0]' if len(finals) > 1 else 'state'})",
            f"output, {final} = torch.stack(steps), state",
        ]
    if not is_ragged(trace):
        return [f"output, {final} = model(x{and_state})"]
    layout = ", batch_first=True" if trace.options.batch_first else ""
    return [
        f"packed = pack_padded_sequence(x, {trace.lengths}{layout}, enforce_sorted=False)",
        f"packed, {final} = model(packed{and_state})",
        f"output, _ = pad_packed_sequence(packed{layout}, total_length={trace.steps})",
    ]


def _cpp_run(trace: RecurrentRecord, given: str, finals: list[str]) -> list[str]:
    pair = len(finals) == 2
    final = "state" if pair else "h_n"
    unpack = ["auto [h_n, c_n] = state;"] if pair else []
    start = "std::make_tuple(h_0, c_0)" if pair else "h_0"
    state = f", {start}" if given else ""
    if not trace.layout.has_layers:
        hidden = "std::get<0>(state)" if pair else final
        return [
            f"auto {final} = model->forward(x[0]{state});",
            f"std::vector<torch::Tensor> steps{{{hidden}}};",
            "for (int64_t t = 1; t < x.size(0); ++t) {",
            f"  {final} = model->forward(x[t], {final});",
            f"  steps.push_back({hidden});",
            "}",
            "auto output = torch::stack(steps);",
            *unpack,
        ]
    if not is_ragged(trace):
        return [f"auto [output, {final}] = model->forward(x{state});", *unpack]
    layout = f"/*batch_first=*/{cpp_literal(trace.options.batch_first)}"
    return [
        f"auto lengths = torch::tensor({cpp_literal(trace.lengths)});",
        "auto packed = utils::rnn::pack_padded_sequence(",
        f"  x, lengths, {layout}, /*enforce_sorted=*/false);",
        f"auto [result, {final}] = model->forward_with_packed_input(packed{state});",
        "auto output = std::get<0>(utils::rnn::pad_packed_sequence(",
        f"  result, {layout}, /*padding_value=*/0, /*total_length=*/{trace.steps}));",
        *unpack,
    ]
