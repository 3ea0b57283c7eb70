"""The layers that compute nothing, and only swap or drop axes on the way to the next layer."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import NoReturn

import numpy as np

from nnviz.core.arrays import Array
from nnviz.core.errors import UserError
from nnviz.core.options import Options, option
from nnviz.core.printing import printed
from nnviz.display.trace import AxisNames
from nnviz.layers.feedforward import Feedforward
from nnviz.layers.scripted import ScriptedTrace
from nnviz.layers.trace import Gradients


class AxesTrace(ScriptedTrace):
    """The output's last axis is not the input's positions, so nothing can be followed along it."""

    has_torch_twin = False

    def receptive_field(self, position: int) -> NoReturn:
        raise UserError(
            f"{self.name} changes the axes, so it has no receptive field. In a Sequential, trace "
            "the layers in front of it, as in model[:2].trace(x)."
        )


@dataclass(frozen=True)
class TransposeOptions(Options):
    """The options of `Transpose`.

    >>> TransposeOptions().dim1
    -1
    """

    dim0: int = option(int, "One axis to swap; -1 is the last.", -2)
    dim1: int = option(int, "The other axis.", -1)


class TransposeTrace(AxesTrace):
    def axis_names(self) -> tuple[AxisNames, AxisNames]:
        return [None] * self.input.ndim, [None] * self.output.ndim

    def kept_axes(self) -> dict[int, int]:
        first, second = self.options.dim0 % self.input.ndim, self.options.dim1 % self.input.ndim
        return {axis: axis for axis in range(self.input.ndim)} | {first: second, second: first}


class Transpose(Feedforward[TransposeOptions]):
    """Swaps two axes, by default the last two.

    That turns a convolution's (batch, channels, steps) into the (batch, steps, channels) that a
    recurrent layer with `batch_first` takes.

    >>> Transpose()(np.ones((2, 3, 50))).shape
    (2, 50, 3)
    """

    options_type = TransposeOptions
    trace_type = TransposeTrace
    has_weights = False
    only_moves = True

    def _compute(self, x: Array, weights: Mapping[str, Array]) -> Array:
        for name, axis in self.options.as_dict().items():
            if axis not in range(-x.ndim, x.ndim):
                raise UserError(
                    f"{name}={axis} is not an axis of the input, whose shape is {x.shape}. "
                    "Axes count from 0, or back from -1."
                )
        return x.swapaxes(self.options.dim0, self.options.dim1).copy()

    def _gradients(self, trace: TransposeTrace, grad: Array) -> Gradients:
        return Gradients(grad.swapaxes(trace.options.dim0, trace.options.dim1).copy(), {})

    def _arguments(self, libtorch: bool) -> str:
        return printed(libtorch, **self.options.as_dict())


@dataclass(frozen=True)
class LastStepOptions(Options):
    """The options of `LastStep`.

    >>> LastStepOptions().batch_first
    False
    """

    batch_first: bool = option(bool, "The input is (batch, steps, features).", False)

    def time_axis(self, x: Array) -> int:
        """As in a recurrent layer, an input without a batch axis has time first."""
        return 1 if self.batch_first and x.ndim == 3 else 0


class LastStepTrace(AxesTrace):
    def axis_names(self) -> tuple[AxisNames, AxisNames]:
        returned = ["batch", "features"][-self.output.ndim :]
        given = returned.copy()
        given.insert(self.options.time_axis(self.input), "steps")
        return given, returned


class LastStep(Feedforward[LastStepOptions]):
    """Keeps a sequence's last step: x[-1], or x[:, -1] with `batch_first` and a batch axis.

    It takes (steps, batch, units), (batch, steps, units) with `batch_first`, or (steps, units).
    Give it the same `batch_first` as the recurrent layer in front of it.

    >>> LastStep()([[1.0, 2.0], [3.0, 4.0]])
    array([3., 4.])
    """

    options_type = LastStepOptions
    trace_type = LastStepTrace
    has_weights = False
    only_moves = True

    def _compute(self, x: Array, weights: Mapping[str, Array]) -> Array:
        axis = self.options.time_axis(x)
        if x.ndim not in (2, 3) or x.shape[axis] == 0:
            axes = "batch, steps" if self.options.batch_first else "steps, batch"
            raise UserError(
                f"LastStep takes ({axes}, features) or (steps, features), with at least 1 step, "
                f"but the input has shape {x.shape}."
            )
        return x.take(-1, axis)

    def _gradients(self, trace: LastStepTrace, grad: Array) -> Gradients:
        grad_input = np.zeros_like(trace.input)
        time_first = grad_input.swapaxes(0, trace.options.time_axis(trace.input))  # It is a view.
        time_first[-1] = grad
        return Gradients(grad_input, {})
