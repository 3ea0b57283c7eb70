"""The axes of what a module takes and returns, and where the final state sits in `output`."""

from typing import Any, NamedTuple

from nnviz.modules.recurrent import hidden_width
from nnviz.modules.recurrent_trace import RecurrentTrace
from nnviz.modules.trace import Trace


class Tensor(NamedTuple):
    name: str
    axes: list[tuple[str, int]]


class Tie(NamedTuple):
    """One row of `h_n`, and the slice of `output` that equals it, if there is one."""

    layer: int
    reverse: bool
    state: str  # an expression such as "h_n[1, 0]"
    output: str | None
    step: int  # where this direction ends


def tensors(trace: Trace) -> list[Tensor]:
    if not isinstance(trace, RecurrentTrace):
        axes = ["batch", "channels", "length"][-trace.input.ndim :]
        found = [_named("input", trace.input, axes), _named("output", trace.output, axes)]
        if "weight" in trace.parameters:
            names = ["out_channels", "in_channels / groups", "kernel_size"]
            found.insert(1, _named("weight", trace.parameters["weight"], names))
        return found
    sequence, state = trace.layout.sequence_axes, trace.layout.state_axes
    width = "proj_size" if getattr(trace.options, "proj_size", 0) else "hidden_size"
    both = "2 × " * trace.bidirectional
    described = [
        ("input", trace.input, [*sequence, "input_size"]),
        ("h_0", trace.h_0, [*state, width]),
        ("output", trace.output, [*sequence, both + width]),
        ("h_n", trace.h_n, [*state, width]),
        ("c_n", trace.c_n, [*state, "hidden_size"]),
    ]
    return [_named(*each) for each in described if each[1] is not None]


def _named(name: str, array: Any, axes: list[str]) -> Tensor:
    return Tensor(name, list(zip(axes, array.shape, strict=True)))


def ties(trace: RecurrentTrace, row: int) -> list[Tie]:
    """For one batch row. Only the top layer reaches `output`."""
    layout, width, top = trace.layout, hidden_width(trace.options), trace.num_layers - 1
    found = []
    for index, (layer, reverse) in enumerate(trace.sweeps):
        step = 0 if reverse else trace.lengths[row] - 1
        at = {
            "layers × directions": str(index),
            "batch": str(row),
            "steps": "-1" if step == trace.steps - 1 and not reverse else str(step),
        }
        half = [f"{width}:" if reverse else f":{width}"] if trace.bidirectional else []
        state = _indexed("h_n", [at[axis] for axis in layout.state_axes])
        output = _indexed("output", [*(at[axis] for axis in layout.sequence_axes), *half])
        found.append(Tie(layer, reverse, state, output if layer == top else None, step))
    return found


def _indexed(name: str, indices: list[str]) -> str:
    return f"{name}[{', '.join(indices)}]" if indices else name
