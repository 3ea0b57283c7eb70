"""The functions that act on each value alone."""

import math
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from nnviz.core.arrays import Array
from nnviz.core.options import Options, option
from nnviz.display.scripts.plain import PlainScript
from nnviz.display.scripts.program import CPP
from nnviz.display.terms import Sum, term_group
from nnviz.display.working import Excerpt, Working
from nnviz.layers.feedforward import Feedforward
from nnviz.layers.feedforward_trace import FeedforwardTrace
from nnviz.layers.trace import Gradients


class CurveTrace(FeedforwardTrace):
    """Its sum has the one term x, which the player then shows on the function's curve."""

    def working(self, shown: Excerpt) -> Working:
        x, layer = shown.of(self.input), self.origin.layer
        terms = [term_group(["x"], x.shape[1], ("tu", x))]
        total = Sum(terms, x, layer.__name__.lower(), shown.of(self.output))
        return Working(f"{layer.__name__}({{x}})", {"x": x}, total)


@dataclass(frozen=True)
class ReLUOptions(Options):
    """The options of `ReLU`.

    >>> ReLUOptions().inplace
    False
    """

    inplace: bool = option(bool, "Accepted as in PyTorch; the input is never overwritten.", False)


class ReLU(Feedforward[ReLUOptions]):
    """y = max(x, 0), for each value of an array of any shape.

    >>> ReLU()([-1.0, 2.0])
    array([0., 2.])
    """

    options_type = ReLUOptions
    trace_type = CurveTrace
    has_weights = False

    def _compute(self, x: Array, weights: Mapping[str, Array]) -> Array:
        return np.maximum(x, 0)

    def _gradients(self, trace: FeedforwardTrace, grad: Array) -> Gradients:
        return Gradients(np.where(trace.input <= 0, 0, grad), {})


@dataclass(frozen=True)
class TanhOptions(Options):
    """The options of `Tanh`, which has none.

    >>> Tanh.from_options(TanhOptions())
    Tanh()
    """


class Tanh(Feedforward[TanhOptions]):
    """y = tanh(x), which lies between −1 and 1, for each value of an array of any shape.

    >>> Tanh()([-1.0, 9.0]).round(2)
    array([-0.76,  1.  ])
    """

    options_type = TanhOptions
    trace_type = CurveTrace
    has_weights = False

    def _compute(self, x: Array, weights: Mapping[str, Array]) -> Array:
        return np.tanh(x)

    def _gradients(self, trace: FeedforwardTrace, grad: Array) -> Gradients:
        return Gradients(grad * (1 - trace.output**2), {})


def logistic(x: Array) -> Array:
    """1 / (1 + exp(−x)). In this form a tiny result keeps all of its digits."""
    return 1 / (1 + np.exp(-x))


@dataclass(frozen=True)
class SigmoidOptions(Options):
    """The options of `Sigmoid`, which has none.

    >>> Sigmoid.from_options(SigmoidOptions())
    Sigmoid()
    """


class Sigmoid(Feedforward[SigmoidOptions]):
    """y = σ(x) = 1 / (1 + exp(−x)), for each value of an array of any shape.

    >>> Sigmoid()([0.0])
    array([0.5])
    """

    options_type = SigmoidOptions
    trace_type = CurveTrace
    has_weights = False

    def _compute(self, x: Array, weights: Mapping[str, Array]) -> Array:
        return logistic(x)

    def _gradients(self, trace: FeedforwardTrace, grad: Array) -> Gradients:
        return Gradients(grad * trace.output * (1 - trace.output), {})


def silu(x: Array) -> Array:
    return x * logistic(x)


def silu_slope(x: Array) -> Array:
    return logistic(x) * (1 + x * logistic(-x))


@dataclass(frozen=True)
class SiLUOptions(Options):
    """The options of `SiLU`.

    >>> SiLUOptions().inplace
    False
    """

    inplace: bool = option(bool, "Accepted as in PyTorch; the input is never overwritten.", False)


class SiLUTrace(CurveTrace):
    def is_in_torch(self, language: str) -> bool:
        return language != CPP or not self.options.inplace

    def plain_lines(self, script: PlainScript) -> None:
        script.add("x = x * x.sigmoid()")


class SiLU(Feedforward[SiLUOptions]):
    """y = x σ(x), for each value of an array of any shape. So each value is its own gate.

    >>> SiLU()([-1.0, 1.0]).round(2)
    array([-0.27,  0.73])
    """

    options_type = SiLUOptions
    trace_type = SiLUTrace
    has_weights = False

    def _compute(self, x: Array, weights: Mapping[str, Array]) -> Array:
        return silu(x)

    def _gradients(self, trace: FeedforwardTrace, grad: Array) -> Gradients:
        return Gradients(grad * silu_slope(trace.input), {})


@dataclass(frozen=True)
class GELUOptions(Options):
    """The options of `GELU`.

    >>> GELUOptions().approximate
    'none'
    """

    approximate: str = option(str, "GPT-2 uses the tanh form.", "none", words=("none", "tanh"))


_BEND, _CUBE = math.sqrt(2 / math.pi), 0.044715  # These fit the tanh form to the exact one.


class GELUTrace(CurveTrace):
    def is_in_torch(self, language: str) -> bool:
        return language != CPP or self.options.approximate == "none"

    def plain_lines(self, script: PlainScript) -> None:
        script.add(f"x = x * (1 + torch.tanh({_BEND} * (x + {_CUBE} * x.pow(3)))) / 2")


class GELU(Feedforward[GELUOptions]):
    """y = x Φ(x), where Φ(x) is the chance that a standard normal value lies below x.

    It takes an array of any shape. With `approximate="tanh"`, Φ(x) is taken to be
    (1 + tanh(√(2/π) (x + 0.044715 x³))) / 2.

    >>> GELU()([-1.0, 1.0]).round(2)
    array([-0.16,  0.84])
    """

    options_type = GELUOptions
    trace_type = GELUTrace
    has_weights = False

    def _compute(self, x: Array, weights: Mapping[str, Array]) -> Array:
        if self.options.approximate == "tanh":
            return x * (1 + np.tanh(_BEND * (x + _CUBE * x * x * x))) / 2
        return x * normal_cdf(x)

    def _gradients(self, trace: FeedforwardTrace, grad: Array) -> Gradients:
        x = trace.input
        if trace.options.approximate == "tanh":
            bent = np.tanh(_BEND * (x + _CUBE * x * x * x))
            gate, slope = (1 + bent) / 2, (1 - bent * bent) * _BEND * (1 + 3 * _CUBE * x * x) / 2
        else:
            gate, slope = normal_cdf(x), np.exp(-x * x / 2) / math.sqrt(2 * math.pi)
        return Gradients(grad * (gate + x * slope), {})

    def _arguments(self, libtorch: bool) -> str:
        return "" if libtorch else f"approximate={self.options.approximate!r}"


def normal_cdf(x: Array) -> Array:
    """NumPy has no error function, and Python's takes one value at a time."""
    if x.dtype == np.float64:
        return np.vectorize(math.erfc, [float])(-x / math.sqrt(2)) / 2
    # Formula 26.2.17 of Abramowitz and Stegun is within 7.5e-8, which is all that float32 holds.
    t, series = 1 / (1 + 0.2316419 * np.abs(x)), np.zeros_like(x)
    for coefficient in 1.330274429, -1.821255978, 1.781477937, -0.356563782, 0.319381530:
        series = (series + coefficient) * t
    tail = series * np.exp(-x * x / 2) / math.sqrt(2 * math.pi)
    return np.where(x < 0, tail, 1 - tail)
