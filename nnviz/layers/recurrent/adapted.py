"""A recurrent layer with what Keras and ONNX can do around it, and PyTorch has no option for."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, replace
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from nnviz.core.arrays import Array, freeze
from nnviz.core.convert import as_copy, as_shaped
from nnviz.core.errors import UserError
from nnviz.core.module import Module
from nnviz.core.printing import printed
from nnviz.display.scripts.program import Program
from nnviz.display.shapes import Shape
from nnviz.display.tables import Values
from nnviz.display.trace import AxisNames
from nnviz.layers.recurrent.layout import Layout, idle_steps
from nnviz.layers.recurrent.masking import Mask
from nnviz.layers.recurrent.packed import is_packed, packed_like, unpacked
from nnviz.layers.recurrent.record import RecurrentGradients
from nnviz.layers.recurrent.trace import RecurrentTrace
from nnviz.layers.stage import Stage

# Each makes one output of the two directions, and says how its gradient goes back to them.
_MERGES: dict[str, tuple[Any, Any]] = {
    "sum": (np.add, lambda grad, a, b: (grad, grad)),
    "mul": (np.multiply, lambda grad, a, b: (grad * b, grad * a)),
    "ave": (lambda a, b: (a + b) / 2, lambda grad, a, b: (grad / 2, grad / 2)),
    "apart": (lambda a, b: np.stack([a, b]), lambda grad, a, b: grad),
}
_STORED_STATES = ("h_0", "c_0")


@dataclass(frozen=True)
class Adaptation:
    flips_input: bool = False  # The layer then reads the sequence from its end.
    flips_output: bool = False  # The output then has the input's order again.
    merge: str | None = None  # Without one, the two directions stay side by side.

    def __post_init__(self) -> None:
        if self.merge is not None and self.merge not in _MERGES:
            raise UserError(f"nnviz cannot merge two directions by {self.merge!r:.40}.")

    def __bool__(self) -> bool:
        return self != Adaptation()

    def merged(self, forward: Array, backward: Array) -> Array:
        with np.errstate(all="ignore"):
            return _MERGES[str(self.merge)][0](forward, backward)


def flipped(steps: Array, lengths: ArrayLike | None) -> Array:
    """Each row of (T, B, width) from its last step to its first. Its padding stays at the end."""
    if (idle := idle_steps(lengths, *steps.shape[:2])) is None:
        return steps[::-1]
    times = np.arange(len(steps))[:, None]
    sources = np.where(idle, times, (~idle).sum(axis=0) - 1 - times)
    return np.take_along_axis(steps, sources[:, :, None], axis=0)


def _flipped_in(layout: Layout, sequence: Array, lengths: ArrayLike | None) -> Array:
    return layout.sequence_out(flipped(layout.sequence_in(sequence), lengths))


def reading_backward(layer: Any) -> Any:
    """A plain bidirectional layer, in which each of this one's directions reads the other way.

    Where this one has a single direction, the new forward one has zeros for weights.
    """
    options, own = replace(layer.options, bidirectional=True), layer.state_dict()
    weights = {}
    for name, shape in layer.parameter_shapes(options):
        other = name.removesuffix("_reverse") if name.endswith("_reverse") else f"{name}_reverse"
        weights[name] = own.get(other, np.zeros(shape, layer.dtype))
    return layer.from_weights(options, weights).eval()


@dataclass(frozen=True, eq=False, repr=False)
class AdaptedTrace(RecurrentTrace):
    """`input` and `output` are the caller's. All else is the layer's, in the order that it read."""

    inner: RecurrentTrace
    given_lengths: Array | None  # Each row was flipped within its length, or else whole.

    def axis_names(self) -> tuple[AxisNames, AxisNames]:
        given, returned = self.inner.axis_names()
        are_apart = self.output.ndim > self.inner.output.ndim
        return given, ["directions", *returned] if are_apart else returned

    def shapes(self) -> list[Shape]:
        return self.inner.shapes()

    def table(self) -> list[Values]:
        return self.inner.table()

    def stages(self) -> list[Stage]:
        return self.inner.stages()

    def program(self, language: str) -> Program:
        return self.inner.program(language)


class Adapted(Module):
    """It is called as its `layer` is, and has that layer's options, weights and hooks.

    `states` are those to start from when a call gives none, each (directions, batch or 1, units).
    """

    def __init__(self, layer: Module, adaptation: Adaptation, *states: Array) -> None:
        super().__init__()
        self.adaptation = adaptation
        for name, state in zip(_STORED_STATES, states, strict=False):
            self.register_buffer(name, state)
        self.layer: Any = layer

    def __getattr__(self, name: str) -> Any:
        layer = vars(self).get("_children", {}).get("layer")
        is_own = layer is None or name in ("layer", *_STORED_STATES) or name.startswith("_")
        return super().__getattr__(name) if is_own else getattr(layer, name)

    def __setattr__(self, name: str, value: Any) -> None:
        layer: Any = self._children.get("layer")
        if layer and name in ("options", *layer.options.specs(), *layer.state_dict()):
            setattr(layer, name, value)
        else:
            super().__setattr__(name, value)

    def forward(
        self,
        input: ArrayLike,
        hx: Any = None,
        lengths: ArrayLike | None = None,
        *,
        mask: ArrayLike | None = None,
        zero_output_for_mask: bool = False,
    ) -> Any:
        x, layout, lengths = self._given(input, lengths)
        output, state = self._call(self.layer, x, layout, hx, lengths, mask, zero_output_for_mask)
        output = self._returned(output, layout, lengths)
        if is_packed(input):
            if self.adaptation.merge == "apart":
                return [packed_like(input, each, layout.batch_first) for each in output], state
            return packed_like(input, output, layout.batch_first), state
        return output, state

    def trace(
        self,
        input: ArrayLike,
        hx: Any = None,
        lengths: ArrayLike | None = None,
        *,
        mask: ArrayLike | None = None,
        zero_output_for_mask: bool = False,
    ) -> AdaptedTrace:
        x, layout, lengths = self._given(input, lengths)
        inner = self._call(self.layer.trace, x, layout, hx, lengths, mask, zero_output_for_mask)
        output = self._returned(inner.output, layout, lengths)
        own = {"input": freeze(x.copy()), "output": freeze(output), "inner": inner}
        given_lengths = None if lengths is None else as_copy(lengths, "lengths")
        return AdaptedTrace(**vars(inner) | own, given_lengths=given_lengths)

    def backward(
        self, trace: AdaptedTrace, grad_output: ArrayLike, grad_state: Any = None
    ) -> RecurrentGradients:
        self._check_trace(trace)
        grad, how = as_shaped(grad_output, "grad_output", trace.output), self.adaptation
        if how.merge:
            output = self._in_order(trace.inner.output, trace.layout, trace.given_lengths)
            grad = np.concatenate(_MERGES[how.merge][1](grad, *np.split(output, 2, -1)), -1)
        grad = self._in_order(grad, trace.layout, trace.given_lengths)
        found = self.layer.backward(trace.inner, grad, grad_state)
        named = {f"layer.{name}": each for name, each in found.parameters.items()}
        grad_input = self._read(found.input, trace.layout, trace.given_lengths)
        return replace(found, input=grad_input, parameters=named)

    def _check_trace(self, trace: Any) -> None:
        if not isinstance(trace, AdaptedTrace):
            raise UserError(f"backward needs the result of this layer's trace, not {trace!r:.80}.")
        self.layer._check_trace(trace.inner)

    def _given(self, input: ArrayLike, lengths: Any) -> tuple[Array, Layout, Any]:
        if is_packed(input):
            input, lengths = unpacked(input, lengths, self.layer.batch_first)
        x = self.layer._input(input, keep=False)
        return x, self.layer._layout(x, has_time=True), lengths

    def _call(
        self, run: Any, x: Array, layout: Layout, hx: Any, lengths: Any, mask: Any, zeros: bool
    ) -> Any:
        """`run` is the layer or its `trace`. It gets x and the mask in the order that it reads."""
        read, start = self._read(x, layout, lengths), self._start(x, layout, hx)
        if mask is not None and self.adaptation.flips_input:
            idle = Mask(mask).idle_steps(*layout.sequence_in(x).shape[:2])
            mask = ~flipped(idle[:, :, None], lengths)[:, :, 0].T
        return run(read, start, lengths, mask=mask, zero_output_for_mask=zeros)

    def _start(self, x: Array, layout: Layout, hx: Any) -> Any:
        if hx is not None or not self._buffers:
            return hx
        batch = layout.sequence_in(x).shape[1]
        stored = [each.repeat(batch, 1) if each.shape[1] == 1 else each for each in self.buffers()]
        if stored[0].shape[1] != batch:
            raise UserError(
                f"The layer has a stored initial state for a batch of {stored[0].shape[1]}, and "
                f"the input has a batch of {batch}. Give it a state as its second argument."
            )
        states = [layout.state_out(each) for each in stored]
        return states[0] if len(states) == 1 else states

    def _read(self, x: Array, layout: Layout, lengths: Any) -> Array:
        return _flipped_in(layout, x, lengths) if self.adaptation.flips_input else x

    def _in_order(self, output: Array, layout: Layout, lengths: Any) -> Array:
        return _flipped_in(layout, output, lengths) if self.adaptation.flips_output else output

    def _returned(self, output: Array, layout: Layout, lengths: Any) -> Array:
        output = self._in_order(output, layout, lengths)
        return self.adaptation.merged(*np.split(output, 2, -1)) if self.adaptation.merge else output

    def _arguments(self, libtorch: bool) -> str:
        return printed(libtorch, **{k: v for k, v in asdict(self.adaptation).items() if v})

    def _description(self) -> dict[str, Any]:
        return super()._description() | {"adaptation": asdict(self.adaptation)}

    @classmethod
    def _from_description(cls, description: Mapping[str, Any], own: Mapping[str, Array]) -> Self:
        module = cls.__new__(cls)  # Its layer and its states are added to it afterwards.
        Module.__init__(module)
        module.adaptation = Adaptation(**description["adaptation"])
        return module
