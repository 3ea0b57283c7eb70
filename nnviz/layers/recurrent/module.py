"""What all recurrent modules share: layers, directions, dropout and hooks over any cell."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from types import MappingProxyType
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike

from nnviz.core.arrays import Array, freeze
from nnviz.core.convert import as_shaped
from nnviz.core.errors import UserError
from nnviz.core.hooks import Force, GateHook
from nnviz.display.scene import Place
from nnviz.layers.hooked import Hooked
from nnviz.layers.layer import Label, Shapes, Traits, numbered
from nnviz.layers.pointwise.dropout import dropout_mask, mask_source
from nnviz.layers.recurrent import sweep
from nnviz.layers.recurrent.backward import SweepGradients, sweep_backward
from nnviz.layers.recurrent.kernel import Weights
from nnviz.layers.recurrent.kind import CellKind
from nnviz.layers.recurrent.layout import Layout, idle_steps
from nnviz.layers.recurrent.masking import Mask
from nnviz.layers.recurrent.record import RecurrentGradients
from nnviz.layers.recurrent.trace import RecurrentTrace

_SHUT = -1e4  # Its sigmoid is exactly 0, and every float type can hold it.


class Recurrent(Hooked[Any]):
    """Runs `kind` over every layer and direction that the options ask for."""

    cell_kind: ClassVar[CellKind]
    channels_option = "input_size"

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        if "proj_size" in kwargs and "proj_size" not in self.options_type.specs():
            raise UserError(f"proj_size is an option of LSTM only, not of {self.name()}.")
        super().__init__(*args, **kwargs)

    def _install(self, values: Mapping[str, Array]) -> None:
        super()._install(values)
        self._mask_source = mask_source(self.seed)

    @classmethod
    def kind_for(cls, options: Any) -> CellKind:
        """A subclass whose options choose among kinds overrides this."""
        return cls.cell_kind

    @property
    def kind(self) -> CellKind:
        return self.kind_for(self.options)

    @classmethod
    def parameter_shapes(cls, options: Any) -> Shapes:
        kind, width = cls.kind_for(options), options.hidden_width
        rows, below = len(kind.gates) * options.hidden_size, width * (1 + options.bidirectional)
        for layer, reverse in options.places():
            end = options.suffix(layer, reverse)
            yield f"weight_ih{end}", (rows, below if layer else options.input_size)
            if kind.gates_read_state:
                yield f"weight_hh{end}", (rows, width)
            if options.bias:
                yield f"bias_ih{end}", (rows,)
            if options.bias and kind.gates_read_state:
                yield f"bias_hh{end}", (rows,)
            if options.proj_size:
                yield f"weight_hr{end}", (width, options.hidden_size)

    @classmethod
    def workload(cls, options: Any, steps: int, batch: int, channels: int) -> dict[str, int]:
        # No cell of nnviz's records more than an LSTM's six quantities.
        per_step = 6 * options.hidden_size * len(list(options.places()))
        parameters = sum(math.prod(shape) for _, shape in cls.parameter_shapes(options))
        return {
            "recorded values": steps * batch * per_step,
            "multiplications": steps * batch * parameters,
        }

    @classmethod
    def traits(cls) -> Traits:
        is_layer = cls.options_type.has_layers  # A cell has neither.
        return Traits(takes_lengths=is_layer, has_places=is_layer)

    def zero_states(self, batch: int) -> dict[str, Array]:
        rows = len(list(self.options.places())), batch
        return _zero_states(self.kind, self.options, rows, self.dtype, "{}_0")

    def axis_labels(self, name: str, shape: tuple[int, ...]) -> list[list[Label]]:
        options, states = self.options, numbered("h", self.options.hidden_width)
        if name in self.zero_states(0):
            places = [("back" if reverse else "layer", at) for at, reverse in options.places()]
            return [places, numbered("row", shape[1]), numbered("unit", shape[2])]
        if name.startswith("weight_hr"):
            return [states, numbered("m", options.hidden_size)]
        gates = [numbered(gate.symbol, options.hidden_size) for gate in self.kind.gates]
        rows = [label for gate in gates for label in gate]
        if name.startswith("bias"):
            return [rows]
        if name.startswith("weight_hh"):
            return [rows, states]
        # An upper layer reads the forward states of the one below, and then any backward ones.
        is_upper = options.has_layers and not name.startswith("weight_ih_l0")
        backward = options.hidden_width if is_upper and options.bidirectional else 0
        return [rows, numbered("x", shape[1] - backward) + numbered("back", backward)]

    def check_force(self, force: Force) -> None:
        super().check_force(force)
        place = force.layer, force.reverse
        if place not in self.options.places() or force.units.start >= self.options.hidden_size:
            raise UserError(
                f"force names a layer, direction or unit of {force.name} that is not there."
            )

    def trace_signal(
        self,
        signal: Array,
        states: Sequence[Array] = (),
        lengths: Sequence[float] | None = None,
        forces: Sequence[Force] = (),
    ) -> RecurrentTrace:
        x = signal.transpose((0, 2, 1) if self.options.batch_first else (2, 0, 1))
        parts = [each if self.options.has_layers else each[0] for each in states]
        state = (parts[0] if len(parts) == 1 else parts) if parts else None
        layer = self._with_forces(forces)
        return layer._run(x, state, lengths, has_time=True, keep=True)

    def values_of_call(self, shape: tuple[int, ...]) -> int:
        inputs = self.options.input_size
        return self.workload(self.options, math.prod(shape) // inputs, 1, inputs)["recorded values"]

    def hookable(self) -> list[str]:
        return list(self.kind.quantities)

    def silenceable(self) -> Self | None:
        if not self.kind.in_pytorch or self.options.beyond_pytorch():
            return None
        options = replace(self.options, bias=True)  # Only a bias can shut a gate at every step.
        zeros = {
            name: np.zeros(shape, self.dtype) for name, shape in self.parameter_shapes(options)
        }
        return self.from_weights(options, zeros | dict(self._weights(keep=False))).eval()

    def silencing_rows(self, place: Place, unit: int) -> list[tuple[str, int, float]]:
        kind, end = self.kind, self.options.suffix(*place)
        if self.options.proj_size:
            return [(f"weight_hr{end}", unit, 0)]
        # A shut output gate hides the cell, and leaves it as it is. Without one, the unit must
        # keep nothing and write 0.
        gates = [gate for gate in kind.gates if gate.name == "output_gate"] or kind.gates
        rows: list[tuple[str, int, float]] = []
        for gate in gates:
            row = kind.rows(gate.name, self.options.hidden_size).start + unit
            rows += [(name + end, row, 0) for name in ("weight_ih", "weight_hh", "bias_hh")]
            rows.append((f"bias_ih{end}", row, _SHUT if gate.activation == "sigmoid" else 0))
        return rows

    def joined_steps(self, parts: Sequence[Array]) -> Array | None:
        if not self.options.has_layers:
            return np.stack(parts)
        if self.options.bidirectional:
            return None  # The backward direction of one long call would start from its end.
        return np.concatenate(parts, 1 if self.options.batch_first and parts[0].ndim == 3 else 0)

    def trace_call(
        self,
        x: Array,
        states: Sequence[Array] = (),
        lengths: Array | None = None,
        joined: bool = False,
        hooks: Sequence[tuple[str, GateHook]] = (),
        mask: Array | None = None,
        zero_output_for_mask: Array | bool = False,
    ) -> RecurrentTrace:
        state = (states[0] if len(states) == 1 else states) if states else None
        layer, has_time = self._with_hooks(hooks), joined or self.options.has_layers
        skipping = Mask.given(mask, zero_output_for_mask)
        return layer._run(x, state, lengths, has_time, keep=True, mask=skipping)

    def favour_keeping(self, amount: float) -> None:
        """Shift the keep gate's bias, if there is one, so that the cell keeps more."""
        if gate := self.kind.keep_gate:
            rows = self.kind.rows(gate, self.options.hidden_size)
            for place in self.options.places():
                bias = getattr(self, "bias_ih" + self.options.suffix(*place))
                bias[rows] += -amount if self.kind.keeps_when_shut else amount

    def _fan_in(self) -> int:
        return int(self.options.hidden_size)

    def _layout(self, x: Array, has_time: bool) -> Layout:
        batched, size = x.ndim == 2 + has_time, self.options.input_size
        batch_first = self.options.batch_first
        has_axes = batched or x.ndim == 1 + has_time
        if has_axes and x.shape[-1] == size:
            return Layout(batched, batch_first and batched, has_time, self.options.has_layers)
        axes = ", ".join([*Layout(True, batch_first, has_time).sequence_axes, "input_size"])
        if not has_axes:
            hint = "" if has_time else " For a whole sequence, use unroll."
            raise UserError(
                f"{self.name()} takes ({axes}), or the same without the batch axis, "
                f"but the input has shape {x.shape}.{hint}"
            )
        raise UserError(
            f"input_size={size}, but the input's last axis has {x.shape[-1]} values. "
            f"Its shape {x.shape} should read ({axes})."
        )

    def _run(
        self,
        x: ArrayLike,
        state: Any,
        lengths: Any,
        has_time: bool,
        keep: bool,
        mask: Mask | None = None,
    ) -> Any:
        """The trace, with `keep`; otherwise the output and the final states."""
        parameters, given = self._weights(keep), self._input(x, keep)
        layout = self._layout(given, has_time)
        below, kind = layout.sequence_in(given), self.kind
        steps, batch, _ = below.shape
        if steps == 0:
            raise UserError(f"The input of shape {given.shape} has 0 steps; it needs at least 1.")
        idle = idle_steps(lengths, steps, batch)
        if mask is not None:
            idle = mask.idle_steps(steps, batch) | (False if idle is None else idle)
        if idle is not None:
            below = np.where(idle[:, :, None], 0, below)  # The padding may hold anything, even NaN.
        order = list(self.options.places())
        blanks = _zero_states(kind, self.options, (len(order), batch), given.dtype, "{}_0")
        initial = layout.states_in(state, blanks, "The state")

        sweeps, masks, finals = {}, {}, []
        outputs: list[Array] = []
        for row, (layer, reverse) in enumerate(order):
            if layer and not reverse:
                below, outputs = _side_by_side(outputs), []
                if self.training and self.options.dropout:
                    share, source = self.options.dropout, self._mask_source
                    masks[layer - 1] = dropout_mask(source, below.shape, share, below.dtype)
                    with np.errstate(all="ignore"):
                        below = below * masks[layer - 1]
            end = self.options.suffix(layer, reverse)
            weights = Weights(*(parameters.get(name + end) for name in Weights._fields))  # type: ignore[arg-type]
            start, hooks = [each[row] for each in initial], self._hooks.for_sweep(layer, reverse)
            if keep:
                record = sweep.record(kind, weights, below, start, reverse, idle, hooks)
                sweeps[layer, reverse] = record = record.under(mask) if mask else record
                hidden, end_state = record.values["hidden"], record.final
            else:
                hidden, end_state = sweep.run(kind, weights, below, start, reverse, idle, hooks)
                hidden = sweep.masked_output(hidden, reverse, idle, mask)
            outputs.append(hidden)
            finals.append(end_state)

        output, final = layout.sequence_out(_side_by_side(outputs)), _by_state(finals, layout)
        if not keep:
            return output, (final[0] if len(final) == 1 else tuple(final))
        h_0, c_0 = _pair([freeze(layout.state_out(each)) for each in initial])
        h_n, c_n = _pair([freeze(each) for each in final])
        return RecurrentTrace(
            name=self.name(),
            options=self.options,
            parameters=parameters,
            input=given,
            output=freeze(output),
            origin=self._origin(),
            h_0=h_0,
            c_0=c_0,
            h_n=h_n,
            c_n=c_n,
            layout=layout,
            forces=self._hooks.forces(),
            other_hooks=self._hooks.other_hooks(),
            sweeps=MappingProxyType(sweeps),
            dropout_masks=MappingProxyType(masks),
        )

    def backward(
        self, trace: RecurrentTrace, grad_output: ArrayLike, grad_state: Any = None
    ) -> RecurrentGradients:
        """Gradients by the weights that the trace saw, also added to each parameter's `.grad`.

        `grad_output` is the gradient of the output, and `grad_state` that of the final state, in
        that state's form. The result has `input`, `parameters` by name, the first `state`, and
        `layer(index, reverse)` with the gradient of each step's `hidden` and `cell`.

        >>> lstm = LSTM(3, 8, seed=0)
        >>> grads = lstm.backward(lstm.trace(np.ones((5, 2, 3))), np.ones((5, 2, 8)))
        >>> grads.layer(0).cell.shape, lstm.weight_ih_l0.grad.shape
        ((5, 2, 8), (32, 3))
        """
        self._check_trace(trace)
        layout, width = trace.layout, trace.options.hidden_width
        above = layout.sequence_in(as_shaped(grad_output, "grad_output", trace.output))
        rows = (len(trace.sweeps), trace.batch)
        blanks = _zero_states(trace.kind, trace.options, rows, above.dtype, "grad_{}_n")
        grad_final = layout.states_in(grad_state, blanks, "grad_state")

        found: dict[Place, SweepGradients] = {}
        with np.errstate(all="ignore"):
            for row, (layer, reverse) in reversed(list(enumerate(trace.sweeps))):
                share = above[:, :, width:] if reverse else above[:, :, :width]
                found[layer, reverse] = sweep_backward(
                    trace.sweeps[layer, reverse], share, [each[row] for each in grad_final]
                )
                if not reverse:  # Both directions of this layer are now done.
                    above = found[layer, False].x
                    if (layer, True) in found:
                        above = above + found[layer, True].x
                    if layer - 1 in trace.dropout_masks:
                        above = above * trace.dropout_masks[layer - 1]

        parameters = {
            name + trace.options.suffix(*place): grad
            for place in trace.sweeps
            for name, grad in found[place].weights._asdict().items()
            if grad is not None
        }
        self._accumulate(parameters)
        h_0, c_0 = _pair(_by_state([found[place].initial for place in trace.sweeps], layout))
        return RecurrentGradients(layout.sequence_out(above), parameters, h_0, c_0, found)


def _zero_states(
    kind: CellKind, options: Any, rows: tuple[int, int], dtype: Any, naming: str
) -> dict[str, Array]:
    widths = (options.hidden_width, options.hidden_size)
    return {
        naming.format(state.symbol): np.zeros((*rows, width), dtype)
        for state, width in zip(kind.states, widths, strict=False)
    }


def _side_by_side(directions: list[Array]) -> Array:
    return directions[0] if len(directions) == 1 else np.concatenate(directions, axis=2)


def _by_state(by_place: Sequence[Sequence[Array]], layout: Layout) -> list[Array]:
    return [layout.state_out(np.array(rows)) for rows in zip(*by_place, strict=True)]


def _pair(states: list[Array]) -> tuple[Array, Array | None]:
    return states[0], states[1] if len(states) > 1 else None
