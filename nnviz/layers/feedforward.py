"""What the layers without a state share."""

from collections.abc import Mapping
from typing import Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike

from nnviz.core.arrays import Array, freeze
from nnviz.core.convert import as_shaped
from nnviz.core.errors import UserError
from nnviz.core.printing import printed
from nnviz.layers.feedforward_trace import FeedforwardTrace
from nnviz.layers.layer import Layer, OptionsT
from nnviz.layers.trace import Gradients, LayerTrace


class Feedforward(Layer[OptionsT]):
    """A subclass gives `_compute` and `_gradients`, and a `trace_type` that explains them.

    The usual `trace_type` suits only a function of each value alone.
    """

    trace_type: ClassVar[type[LayerTrace]] = FeedforwardTrace

    @classmethod
    def output_length(cls, options: OptionsT, length: int) -> int:
        """Below 1 if the input is too short."""
        return length

    @classmethod
    def workload(cls, options: OptionsT, steps: int, batch: int, channels: int) -> dict[str, int]:
        return {"recorded values": steps * batch * channels}

    def _compute(self, x: Array, weights: Mapping[str, Array]) -> Array:
        raise NotImplementedError

    def _gradients(self, trace: Any, grad: Array) -> Gradients:
        raise NotImplementedError

    def forward(self, input: ArrayLike) -> Any:
        with np.errstate(all="ignore"):
            return self._compute(self._input(input, keep=False), self._weights(keep=False))

    def trace(self, input: ArrayLike) -> Any:
        """The same call, with read-only copies of its `input`, `output` and `parameters`."""
        x, weights = self._input(input, keep=True), self._weights(keep=True)
        with np.errstate(all="ignore"):
            output = freeze(np.asarray(self._compute(x, weights)))
        return self.trace_type(self.name(), self.options, weights, x, output, self._origin())

    def backward(
        self, trace: LayerTrace, grad_output: ArrayLike, grad_state: None = None
    ) -> Gradients:
        """Gradients by the weights that the trace saw, also added to each parameter's `.grad`."""
        self._check_trace(trace)
        refuse_state(self.name(), grad_state)
        with np.errstate(all="ignore"):
            grads = self._gradients(trace, as_shaped(grad_output, "grad_output", trace.output))
        self._accumulate(grads.parameters)
        return grads

    def _arguments(self, libtorch: bool) -> str:
        return printed(libtorch, **self.options.changed())


def refuse_state(name: str, grad_state: object) -> None:
    if grad_state is not None:
        raise UserError(f"{name} has no state, so grad_state must be None.")
