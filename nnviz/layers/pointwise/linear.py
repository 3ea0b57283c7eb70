"""The linear layer."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from nnviz.core.arrays import Array
from nnviz.core.errors import UserError
from nnviz.core.options import Options, bias_option, size_option
from nnviz.core.printing import printed
from nnviz.display.terms import Sum, linear_terms, numbered
from nnviz.display.trace import AxisNames
from nnviz.display.working import Excerpt, Working
from nnviz.layers.feedforward import Feedforward
from nnviz.layers.feedforward_trace import FeedforwardTrace
from nnviz.layers.layer import Shapes, Traits
from nnviz.layers.trace import Gradients


@dataclass(frozen=True)
class LinearOptions(Options):
    """The options of `Linear`.

    >>> LinearOptions(3, 2).out_features
    2
    """

    in_features: int = size_option("Width of the input's last axis.", 4096)
    out_features: int = size_option("Width of the output's last axis.", 4096)
    bias: bool = bias_option()


class LinearTrace(FeedforwardTrace):
    """Every output reads the whole last axis, so neighbouring outputs read the same inputs."""

    def axis_names(self) -> tuple[AxisNames, AxisNames]:
        leading = [None] * (self.input.ndim - 1)
        return [*leading, "in_features"], [*leading, "out_features"]

    def kept_axes(self) -> dict[int, int]:
        return {axis: axis for axis in range(self.input.ndim - 1)}

    def mixed_axes(self) -> tuple[int, ...]:
        return (self.input.ndim - 1,)

    def working(self, shown: Excerpt) -> Working | None:
        if shown.counts(-1) != "units":
            return None
        x, units, result = shown.vectors(self.input), list(shown.units), shown.of(self.output)
        bias = self.parameters["bias"][units] if self.options.bias else None
        groups = linear_terms(numbered("x", x.shape[1]), x, self.parameters["weight"][units], bias)
        formula = "Σ w·x + b" if self.options.bias else "Σ w·x"
        return Working(formula, sum=Sum(groups, result, None, result))


class Linear(Feedforward[LinearOptions]):
    """y = x weightᵀ + bias, from (..., in_features) to (..., out_features).

    `weight` is (out_features, in_features), and `bias` is (out_features,).

    >>> linear = Linear(2, 1)
    >>> linear.weight, linear.bias = [[1, 10]], [0.5]
    >>> linear([3, 4])
    array([43.5], dtype=float32)
    """

    options_type = LinearOptions
    trace_type = LinearTrace

    @classmethod
    def output_length(cls, options: LinearOptions, length: int) -> int:
        return options.out_features

    @classmethod
    def traits(cls) -> Traits:
        return Traits(is_dense=True)

    @classmethod
    def parameter_shapes(cls, options: LinearOptions) -> Shapes:
        yield "weight", (options.out_features, options.in_features)
        if options.bias:
            yield "bias", (options.out_features,)

    def values_of_call(self, shape: tuple[int, ...]) -> int:
        return math.prod(shape[:-1]) * self.options.out_features

    def _option(self, name: str) -> Any:
        return None if name == "bias" else super()._option(name)

    def _compute(self, x: Array, weights: Mapping[str, Array]) -> Array:
        if x.shape[-1:] != (self.options.in_features,):
            raise UserError(
                f"in_features={self.options.in_features} must be the input's last axis, "
                f"but its shape is {x.shape}."
            )
        return np.tensordot(x, weights["weight"].T, 1) + weights.get("bias", 0)

    def _gradients(self, trace: LinearTrace, grad: Array) -> Gradients:
        weight = trace.parameters["weight"]
        rows = grad.reshape(-1, len(weight))
        grads = {"weight": rows.T @ trace.input.reshape(-1, weight.shape[1])}
        if trace.options.bias:
            grads["bias"] = rows.sum(axis=0)
        return Gradients((rows @ weight).reshape(trace.input.shape), grads)

    def _arguments(self, libtorch: bool) -> str:
        return printed(libtorch, **self.options.as_dict())
