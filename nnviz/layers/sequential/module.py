"""The Sequential module."""

from collections.abc import Iterator, Mapping, Sequence
from types import MappingProxyType
from typing import Any

from numpy.typing import ArrayLike

from nnviz.core.arrays import Array, freeze
from nnviz.core.convert import as_shaped
from nnviz.core.errors import UserError
from nnviz.core.module import Module
from nnviz.layers.feedforward import refuse_state
from nnviz.layers.layer import Layer
from nnviz.layers.sequential.trace import SequentialGradients, SequentialTrace, StackTrace, is_stack
from nnviz.layers.trace import Gradients, Origin


class Sequential(Module):
    """`y = model(x)` runs layers in order. It takes them one by one, or as one dict by name.

    A recurrent layer or an attention hands on its output alone. Index it, slice it, iterate over
    it or `append` to it. In its trace and its gradients, `layer(i)` is that of child i.

    >>> model = Sequential(GRU(3, 8), LastStep(), Linear(8, 2))
    >>> trace = model.trace(np.ones((5, 1, 3)))
    >>> trace.output.shape, trace.layer(0).layer().update_gate.shape
    ((1, 2), (5, 1, 8))
    """

    def __init__(self, *layers: Module | Mapping[str, Module]) -> None:
        super().__init__()
        named: Mapping[str, Any] = {str(index): layer for index, layer in enumerate(layers)}
        if len(layers) == 1 and isinstance(layers[0], Mapping):
            named = layers[0]
        for name, layer in named.items():
            self.register_module(name, layer)

    def append(self, module: Module) -> "Sequential":
        """Add a layer at the end."""
        free = next(n for n in range(len(self), 2 * len(self) + 1) if str(n) not in self._children)
        self.register_module(str(free), module)
        return self

    def __len__(self) -> int:
        return len(self._children)

    def __iter__(self) -> Iterator[Any]:
        return iter(self._children.values())

    def __getitem__(self, index: int | slice) -> Any:
        if isinstance(index, slice):
            return Sequential(dict(list(self._children.items())[index]))
        return list(self)[index]

    def _as_input(self, x: ArrayLike) -> Array:
        return self[0]._as_input(x) if len(self) else super()._as_input(x)

    def forward(self, input: ArrayLike) -> Any:
        # A layer converts its own input, and a capture could not follow a copy that is made here.
        x: Any = input if isinstance(next(iter(self), None), Layer) else self._as_input(input)
        for layer in self:
            result = layer(x)
            x = result[0] if isinstance(result, tuple) else result  # The rest is a final state.
        return x

    def trace(self, input: ArrayLike) -> SequentialTrace:
        """The same call, with the trace of child i as `layer(i)`."""
        x, traces = self._as_input(input), []
        for layer in self:
            if not hasattr(layer, "trace"):
                raise UserError(
                    f"{layer.name()} has no trace method, so this Sequential can be called but "
                    "not traced. Trace its other layers one by one."
                )
            traces.append(layer.trace(x))
            x = traces[-1].output
        first = traces[0].input if traces else freeze(x.copy())
        parameters = MappingProxyType(self._prefixed([each.parameters for each in traces]))
        output = x if traces else first
        origin = Origin(Sequential, None, self.training)
        # Whether it has a picture depends on what it holds.
        trace_type = StackTrace if is_stack(traces) and first.ndim in (2, 3) else SequentialTrace
        return trace_type(self.name(), None, parameters, first, output, origin, tuple(traces))

    def backward(
        self, trace: SequentialTrace, grad_output: ArrayLike, grad_state: None = None
    ) -> SequentialGradients:
        """Gradients by the weights that the trace saw, also added to each parameter's `.grad`."""
        self._check_trace(trace)
        refuse_state(self.name(), grad_state)
        grad = as_shaped(grad_output, "grad_output", trace.output)
        found: list[Gradients] = []
        for layer, layer_trace in reversed(list(zip(self, trace.layers, strict=True))):
            found.insert(0, layer.backward(layer_trace, grad))
            grad = found[0].input
        parameters = self._prefixed([each.parameters for each in found])
        return SequentialGradients(grad, parameters, tuple(found))

    def _check_trace(self, trace: SequentialTrace) -> None:
        if not isinstance(trace, SequentialTrace) or len(trace.layers) != len(self):
            raise UserError(
                f"backward needs the trace of this {len(self)}-layer Sequential, not {trace!r:.80}."
            )
        for layer, layer_trace in zip(self, trace.layers, strict=True):
            layer._check_trace(layer_trace)

    def _prefixed(self, by_child: Sequence[Mapping[str, Array]]) -> dict[str, Array]:
        pairs = zip(self._children, by_child, strict=True)
        return {f"{child}.{name}": array for child, own in pairs for name, array in own.items()}
