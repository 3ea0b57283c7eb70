"""What a call of a recurrent module records, and its gradients."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TypeVar

import numpy as np

from nnviz.core.arrays import Array, freeze
from nnviz.core.errors import UserError
from nnviz.core.hooks import Force
from nnviz.display.scene import Place
from nnviz.layers.recurrent.backward import SweepGradients
from nnviz.layers.recurrent.kind import CellKind
from nnviz.layers.recurrent.layout import Layout
from nnviz.layers.recurrent.sweep import Sweep
from nnviz.layers.trace import Gradients, LayerTrace

T = TypeVar("T")


class _PerStep:
    """Arrays of shape (T, B, H) as read-only attributes."""

    def __init__(self, arrays: Mapping[str, Array]) -> None:
        self.__dict__.update(arrays)

    def __getattr__(self, name: str) -> Array:
        raise AttributeError(f"There is no {name!r} here; there are {self._names()}.")

    def __setattr__(self, name: str, value: object) -> None:
        raise AttributeError("A trace cannot be changed; replace a value with a gate hook.")

    def _names(self) -> str:
        return ", ".join(name for name in self.__dict__ if not name.startswith("_"))

    def __repr__(self) -> str:
        return f"<{self._names()}>"


class Steps(_PerStep):
    """Every gate and state of one layer and direction, as (T, B, H) in the input's time order."""

    def __init__(self, sweep: Sweep) -> None:
        super().__init__(sweep.values)
        self.__dict__["_sweep"] = sweep

    def pre_activation(self, name: str) -> Array:
        """The sum that went into a gate's activation, as (steps, batch, units).

        >>> steps = LSTM(3, 8, seed=0).trace(np.ones((5, 2, 3))).layer(0)
        >>> np.allclose(steps.candidate, np.tanh(steps.pre_activation("candidate")), atol=1e-6)
        True
        """
        sweep: Sweep = self.__dict__["_sweep"]
        gates = [gate.name for gate in sweep.kind.gates]
        if name not in gates:
            raise UserError(f"{name!r} has no pre-activation; these do: {', '.join(gates)}.")
        return freeze(sweep.pre_activation(name))


@dataclass(frozen=True, eq=False, repr=False)
class RecurrentRecord(LayerTrace):
    """A call of a recurrent layer or cell. `c_0` and `c_n` are None unless it is an LSTM.

    This class holds the numbers. `RecurrentTrace` adds the pictures of them.
    """

    h_0: Array
    c_0: Array | None
    h_n: Array
    c_n: Array | None
    layout: Layout
    forces: Sequence[Force]
    other_hooks: tuple[str, ...]  # These quantities had a hook that is no force.
    sweeps: Mapping[Place, Sweep]  # They stand in the order of h_n's rows.
    dropout_masks: Mapping[int, Array]  # Each is under the layer whose output it scaled.

    def layer(self, index: int = 0, reverse: bool = False) -> Steps:
        """The gates and states of one layer and direction, by the names in the layer's docstring.

        Each is (steps, batch, units) in the input's time order, whatever the input's layout. Past
        a row's length, `hidden` is 0 and the rest NaN. At a step that a mask skips, `hidden` is
        the output and the rest NaN.

        >>> trace = GRU(3, 8, num_layers=2, bidirectional=True, seed=0).trace(np.ones((5, 2, 3)))
        >>> np.array_equal(trace.layer(1, reverse=True).hidden, trace.output[..., 8:])
        True
        """
        return Steps(at_place(self.sweeps, index, reverse))

    @property
    def kind(self) -> CellKind:
        return self.sweeps[0, False].kind

    @property
    def num_layers(self) -> int:
        return max(self.sweeps)[0] + 1

    @property
    def bidirectional(self) -> bool:
        return (0, True) in self.sweeps

    @property
    def places(self) -> list[Place]:
        return list(self.sweeps)

    def states(self, *names: str) -> dict[str, Array]:
        """Those of h_0, c_0, h_n and c_n that are named, and that this cell has."""
        every = {"h_0": self.h_0, "c_0": self.c_0, "h_n": self.h_n, "c_n": self.c_n}
        return {k: v for k, v in every.items() if k in names and v is not None}

    @property
    def batch(self) -> int:
        return int(self.sweeps[0, False].x.shape[1])

    @property
    def steps(self) -> int:
        return len(self.sweeps[0, False].x)

    @property
    def lengths(self) -> list[int]:
        """Each row's steps up to the last that it reads. A mask may skip some of those."""
        idle = self.sweeps[0, False].idle
        if idle is None:
            return [self.steps] * self.batch
        return np.where(idle, 0, np.arange(1, self.steps + 1)[:, None]).max(axis=0).tolist()

    @property
    def mask(self) -> Array | None:
        """(batch, steps), true at the steps that were read. None if the call had no mask."""
        sweep = self.sweeps[0, False]
        return freeze(~sweep.idle.T) if sweep.is_masked and sweep.idle is not None else None

    @property
    def repeats_output(self) -> bool:
        """Whether a step that is not read repeats the output before it, in place of giving 0."""
        return self.sweeps[0, False].repeats_output


@dataclass(frozen=True, eq=False)
class RecurrentGradients(Gradients):
    """Adds the gradients of the initial state and of each step's states."""

    h_0: Array
    c_0: Array | None
    sweeps: Mapping[Place, SweepGradients]

    @property
    def state(self) -> Array | tuple[Array, Array]:
        """The initial state's gradient, in the form that the state is passed in."""
        return self.h_0 if self.c_0 is None else (self.h_0, self.c_0)

    def layer(self, index: int = 0, reverse: bool = False) -> _PerStep:
        """`.hidden` and, for an LSTM, `.cell`, as (T, B, H)."""
        return _PerStep(at_place(self.sweeps, index, reverse).states)


def at_place(sweeps: Mapping[Place, T], index: int, reverse: bool) -> T:
    layers = max(sweeps)[0] + 1
    if index not in range(-layers, layers):
        raise UserError(f"There is no layer {index!r}: num_layers={layers}, counted from 0.")
    if reverse and (0, True) not in sweeps:
        raise UserError("There is no reverse direction; that needs bidirectional=True.")
    return sweeps[index % layers, bool(reverse)]
