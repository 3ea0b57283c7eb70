"""Running a cell from its plain step, and from its plain backward step.

A step takes x, the old states, the weights and a tap, and returns the new states. Each array is
(batch, units). `tap(name, value)` records a value and returns it, or what a hook put in its place.
"""

import inspect
import re
import textwrap
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from types import SimpleNamespace
from typing import Any

import numpy as np

from nnviz.core.arrays import Array
from nnviz.core.errors import UserError
from nnviz.layers.recurrent.kernel import BackwardPass, Buffers, History, StepHook, Weights
from nnviz.layers.recurrent.quantity import Quantity

Tap = Callable[[str, Array], Array]
# Its attributes are each gate's W, b, U and b' as W_z, b_z, U_z and bh_z, where z is its symbol.
GateWeights = SimpleNamespace
PARAMETER_LETTERS = {"weight_ih": "W", "bias_ih": "b", "weight_hh": "U", "bias_hh": "bh"}


def by_gate(weights: Weights, gates: Sequence[Quantity]) -> GateWeights:
    """Views of each gate's rows. A bias that the layer does not have is zeros."""
    bias_ih, bias_hh = weights.biases()
    whole = weights._replace(bias_ih=bias_ih, bias_hh=bias_hh)._asdict()
    return SimpleNamespace(
        **{
            f"{letter}_{gate.symbol}": rows
            for name, letter in PARAMETER_LETTERS.items()
            if whole[name] is not None
            for gate, rows in zip(gates, np.split(whole[name], len(gates)), strict=True)
        }
    )


def through_weights(
    symbol: str, x: Array, h: Array, d_wx: Array, d_uh: Array, w: GateWeights, dw: GateWeights
) -> tuple[Array, Array]:
    """From the gradients of a gate's W x + b and U h + b' to those of x and h. It adds to `dw`."""
    weights, totals = vars(w), vars(dw)
    totals[f"W_{symbol}"] += d_wx.T @ x
    totals[f"b_{symbol}"] += d_wx.sum(axis=0)
    totals[f"U_{symbol}"] += d_uh.T @ h
    totals[f"bh_{symbol}"] += d_uh.sum(axis=0)
    return d_wx @ weights[f"W_{symbol}"], d_uh @ weights[f"U_{symbol}"]


@dataclass(frozen=True)
class Reference:
    """A cell's plain functions, behind the same methods as a tuned kernel."""

    gates: Sequence[Quantity]
    states: Sequence[Quantity]
    step: Callable[..., Any]
    step_back: Callable[..., Any] | None

    def forward(
        self, x: Array, weights: Weights, state: list[Array], hook: StepHook | None
    ) -> Buffers:
        w, states = by_gate(weights, self.gates), [each.T for each in state]
        recorded: dict[str, list[Array]] = {each.name: [] for each in (*self.gates, *self.states)}

        def tap(name: str, value: Array) -> Array:
            if name not in recorded:
                raise UserError(f"The step taps {name!r}; the cell has {', '.join(recorded)}.")
            if name == "hidden" and weights.weight_hr is not None:
                value = value @ weights.weight_hr.T
            kept = np.array(value.T, x.dtype)
            if hook:
                hook(len(recorded[name]), name, kept)
            recorded[name].append(kept)
            return kept.T

        for x_t in x:
            new = self.step(x_t, *states, w, tap)
            states = list(new) if len(states) > 1 else [new]
        if missed := [name for name, values in recorded.items() if len(values) != len(x)]:
            raise UserError(f"The step must pass {missed[0]} through tap, once each time.")
        return {name: np.array(values) for name, values in recorded.items()}

    def backward(self, past: History, grads: Buffers, carried: list[Array]) -> BackwardPass:
        step_back = self.step_back
        if step_back is None or past.weights.weight_hr is not None:
            raise UserError("For gradients, a cell needs a step_back and no projection.")
        totals = past.weights._replace(
            **{k: np.zeros_like(v) for k, v in past.weights._asdict().items() if v is not None}
        )
        w, dw = by_gate(past.weights, self.gates), by_gate(totals, self.gates)
        grad_x = np.empty_like(past.x)
        for gate in self.gates:
            grads.setdefault(gate.name, np.zeros_like(past.values[gate.name]))

        def step(t: int) -> None:
            def tap(name: str, gradient: Array) -> Array:
                grads[name][t] = gradient.T
                # A value that a hook put in place is a constant, so nothing flows through it.
                forced = name in past.replaced and past.replaced[name][t]
                return np.zeros_like(gradient) if forced else gradient

            seen = SimpleNamespace(x=past.x[t], **{k: v[t].T for k, v in past.values.items()})
            arriving = [each.T.copy() for each in (grads["hidden"][t], *carried[1:])]
            grad_x[t], *leaving = step_back(seen, *arriving, w, dw, tap)
            for old, new in zip(carried, leaving, strict=True):
                old[:] = new.T

        return BackwardPass(step, lambda: (grad_x, totals))


def source_of(step: Callable[..., Any]) -> str:
    """A step's source under the name `step`, without the annotations that only nnviz knows."""
    heading = f"def step({', '.join(inspect.signature(step).parameters)}):\n"
    if isinstance(step, partial):  # It was given its activations, so their own names can stand.
        source = inspect.getsource(step.func)
        for role, function in step.args[0]._asdict().items():
            source = source.replace(f"act.{role}(", f"{function.name}(")
    else:
        source = textwrap.dedent(inspect.getsource(step))
    return re.sub(r"def .*?:\n", heading, source, count=1, flags=re.DOTALL)
