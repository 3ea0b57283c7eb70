"""The absolute value, as a layer."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from nnviz.core.arrays import Array
from nnviz.core.options import Options
from nnviz.layers.feedforward import Feedforward
from nnviz.layers.feedforward_trace import EachValueTrace
from nnviz.layers.trace import Gradients


@dataclass(frozen=True)
class AbsOptions(Options):
    """The options of `Abs`, which has none.

    >>> Abs.from_options(AbsOptions())
    Abs()
    """


class AbsTrace(EachValueTrace):
    has_torch_twin = False


class Abs(Feedforward[AbsOptions]):
    """y = |x|, in any shape. In front of an LPPool1d, it makes that the norm of each window.

    >>> Abs()([-2.0, 3.0])
    array([2., 3.])
    """

    options_type = AbsOptions
    trace_type = AbsTrace
    has_weights = False

    def _compute(self, x: Array, weights: Mapping[str, Array]) -> Array:
        return np.abs(x)

    def _gradients(self, trace: AbsTrace, grad: Array) -> Gradients:
        return Gradients(grad * np.sign(trace.input), {})
