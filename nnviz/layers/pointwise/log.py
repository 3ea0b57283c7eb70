"""The logarithm, as a layer."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from nnviz.core.arrays import Array
from nnviz.core.options import Options, option
from nnviz.layers.feedforward import Feedforward
from nnviz.layers.feedforward_trace import EachValueTrace
from nnviz.layers.trace import Gradients


@dataclass(frozen=True)
class LogOptions(Options):
    """The options of `Log`.

    >>> LogOptions().eps
    0.0
    """

    eps: float = option(float, "Added first, so that 0 has a finite logarithm.", 0.0, minimum=0)


class LogTrace(EachValueTrace):
    has_torch_twin = False


class Log(Feedforward[LogOptions]):
    """y = ln(x + eps), in any shape. It turns a change of loudness into a shift.

    >>> Log(eps=1.0)([0.0, 1.0]).round(2)
    array([0.  , 0.69])
    """

    options_type = LogOptions
    trace_type = LogTrace
    has_weights = False

    def _compute(self, x: Array, weights: Mapping[str, Array]) -> Array:
        return np.log(x + self.options.eps)

    def _gradients(self, trace: LogTrace, grad: Array) -> Gradients:
        return Gradients(grad / (trace.input + trace.options.eps), {})
