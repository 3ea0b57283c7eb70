"""Backpropagation through time along one sweep of any cell."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from nnviz.core.arrays import Array
from nnviz.layers.recurrent.kernel import Buffers, Weights
from nnviz.layers.recurrent.masking import held_backward
from nnviz.layers.recurrent.sweep import Sweep


@dataclass(frozen=True, eq=False)
class SweepGradients:
    """Gradients in the shapes of what they belong to."""

    x: Array
    initial: Sequence[Array]
    weights: Weights
    states: Buffers  # Each step's state has the gradient of every path that leaves it.


def sweep_backward(sweep: Sweep, grad_hidden: Array, grad_final: Sequence[Array]) -> SweepGradients:
    past = sweep.history()
    idle = None if sweep.idle is None else sweep.in_order(sweep.idle)
    if idle is not None and sweep.repeats_output:
        grad_hidden = sweep.in_order(held_backward(sweep.in_order(grad_hidden), idle))
    grads = {each.name: np.empty_like(past.values[each.name]) for each in sweep.kind.states}
    grads["hidden"][:] = sweep.to_buffer(sweep.blank(grad_hidden, 0))
    carried = [each.T.copy() for each in grad_final]
    backward = sweep.kind.kernel.backward(past, grads, carried)

    for t, dh in zip(range(len(sweep.x))[::-1], grads["hidden"][::-1], strict=True):
        if idle is not None:
            # A resting row passed its state on untouched, so its gradient skips the cell too.
            skipping = [each[:, idle[t]] for each in carried]
            for each in carried:
                each[:, idle[t]] = 0
        np.add(dh, carried[0], dh)
        backward.step(t)
        if idle is not None:
            for each, skipped in zip(carried, skipping, strict=True):
                each[:, idle[t]] = skipped

    grad_x, weights = backward.finish()
    states = {name: sweep.from_buffer(grad) for name, grad in grads.items()}
    return SweepGradients(sweep.in_order(grad_x), [each.T for each in carried], weights, states)


def wire_gradients(sweep: Sweep, grads: SweepGradients) -> Buffers:
    """The gradient on each wire of `Sweep.wires`, for a sweep without row lengths.

    A previous state has the gradient that it had as the state of the step before: that of every
    path that leaves it, not only of those through this step.
    """
    states = {name: sweep.to_buffer(grad) for name, grad in grads.states.items()}
    with np.errstate(all="ignore"):
        found = states | sweep.kind.kernel.wire_gradients(sweep.history(), states)
    for state, initial in zip(sweep.kind.states, grads.initial, strict=True):
        earlier = states[state.name][:-1]
        found[f"previous_{state.name}"] = np.concatenate([initial.T[None], earlier])
    return {name: sweep.from_buffer(grad) for name, grad in found.items()}
