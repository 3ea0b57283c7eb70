"""The GRU's step, tuned. cells/gru.py has the same step in plain form."""

from functools import partial

import numpy as np
from numpy import add, multiply, subtract, tanh

from nnviz.core.arrays import Array
from nnviz.layers.recurrent.kernel import BackwardPass, Buffers, History, Kernel, StepHook, Weights
from nnviz.layers.recurrent.tuned.products import (
    blocks,
    hidden_product,
    input_product,
    weight_gradients,
)

_NAMES = ["reset_gate", "update_gate", "candidate"]


def _forward(x: Array, weights: Weights, state: list[Array], hook: StepHook | None) -> Buffers:
    (h_old,) = state
    units, batch = h_old.shape
    # σ(x) = tanh(x/2)/2 + 1/2 cannot overflow.
    scale = np.array([0.5, 0.5, 1], x.dtype).repeat(units)[:, None]
    half = np.full((2 * units, batch), 0.5, x.dtype)
    bias_ih, bias_hh = weights.biases()
    outer_bias = np.concatenate([(bias_ih + bias_hh)[:-units] / 2, bias_ih[-units:]])
    inner_bias = bias_hh[-units:, None].repeat(batch, axis=1)
    gates = input_product(x, weights.weight_ih * scale, outer_bias)
    hidden = np.empty((len(x), units, batch), x.dtype)
    recurrent = np.empty(gates.shape[1:], x.dtype)
    recur, into = hidden_product(weights.weight_hh * scale, recurrent)
    recurrent_rz, recall = recurrent[:-units], recurrent[-units:]

    split, sigmoids = blocks(gates, 3), gates[:, :-units]
    for t, rz, r, z, n, h in zip(range(len(x)), sigmoids, *split, hidden, strict=False):
        recur(h_old, into)
        add(multiply(tanh(add(rz, recurrent_rz, rz), rz), half, rz), half, rz)
        if hook:
            hook(t, "reset_gate", r)
            hook(t, "update_gate", z)
        multiply(add(recall, inner_bias, recall), r, recall)
        tanh(add(n, recall, n), n)
        if hook:
            hook(t, "candidate", n)
        add(multiply(subtract(h_old, n, h), z, h), n, h)
        if hook:
            hook(t, "hidden", h)
        h_old = h
    return {**dict(zip(_NAMES, split, strict=True)), "hidden": hidden}


def recall_of(past: History) -> Array:
    """U_n h + b'_n at every step."""
    old = past.values["previous_hidden"]
    units = old.shape[1]
    weight, bias = past.weights.weight_hh[-units:], past.weights.biases()[1][-units:]
    return input_product(old.transpose(0, 2, 1), weight, bias)


def _backward(past: History, grads: Buffers, carried: list[Array]) -> BackwardPass:
    r, z, n = (past.values[name] for name in _NAMES)
    steps, units, batch = r.shape
    into_n = past.unless_forced((1 - z) * (1 - n * n), "candidate", "hidden")
    change = past.values["previous_hidden"] - n
    input_side = np.empty((steps, 3, units, batch), r.dtype)
    input_side[:, 0] = past.unless_forced(into_n * recall_of(past) * r * (1 - r), "reset_gate")
    input_side[:, 1] = past.unless_forced(change * z * (1 - z), "update_gate", "hidden")
    input_side[:, 2] = into_n
    hidden_side = input_side.copy()
    hidden_side[:, 2] *= r
    keep = past.unless_forced(z.copy(), "hidden")
    flat = hidden_side.reshape(steps, 3 * units, batch)
    recur, d_hidden, (carried_h,) = past.weights.weight_hh.T.dot, grads["hidden"], carried

    def step(t: int) -> None:
        dh, outer, inner = d_hidden[t], input_side[t], hidden_side[t]
        multiply(outer, dh, outer)
        multiply(inner, dh, inner)
        add(recur(flat[t], carried_h), dh * keep[t], carried_h)

    return BackwardPass(step, partial(weight_gradients, past, input_side.reshape(flat.shape), flat))


def _wire_gradients(past: History, grads: Buffers) -> Buffers:
    r, z, n = (past.values[name] for name in _NAMES)
    dh = past.unless_forced(grads["hidden"].copy(), "hidden")
    recalled = past.unless_forced(dh * (1 - z) * (1 - n * n), "candidate")
    return {
        "reset_gate": recalled * recall_of(past),
        "update_gate": dh * (past.values["previous_hidden"] - n),
        "candidate": dh * (1 - z),
        "recall": recalled * r,
        "recalled": recalled,
        "opening": dh * n,
        "kept": dh,
        "written": dh,
    }


KERNEL = Kernel(_forward, _backward, _wire_gradients)
