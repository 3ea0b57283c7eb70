"""The LSTM's step, tuned. cells/lstm.py has the same step in plain form."""

from collections.abc import Mapping
from functools import lru_cache

import numpy as np
from numpy import add, multiply, tanh

from nnviz.core.arrays import Array
from nnviz.layers.recurrent.kernel import BackwardPass, Buffers, History, Kernel, StepHook, Weights
from nnviz.layers.recurrent.tuned.products import (
    as_columns,
    hidden_product,
    input_product,
    weight_gradients,
    weights_outweigh,
)

_NAMES = ["input_gate", "forget_gate", "candidate", "output_gate"]


@lru_cache
def _places(units: int) -> Mapping[str, slice]:
    """Where each quantity lies in a step's row: c, i, f, g, o, h."""
    gates = {name: slice(n * units, (n + 1) * units) for n, name in enumerate(_NAMES, 1)}
    return gates | {"cell": slice(units), "hidden": slice(5 * units, None)}


def _forward(x: Array, weights: Weights, state: list[Array], hook: StepHook | None) -> Buffers:
    units, batch = state[1].shape
    # Every step works in the same row, and copies it to the record. That is cheaper than taking a
    # view of the record for each quantity, and (c, i)·(f, g) gives both terms of the new c.
    row = np.empty((5 * units + len(state[0]), batch), x.dtype)
    places, all_gates = _places(units), slice(units, 5 * units)
    c, o, h = row[:units], row[places["output_gate"]], row[places["hidden"]]
    gates, ci, fg = row[all_gates], row[: 2 * units], row[2 * units : 4 * units]
    h[:], c[:] = state
    terms = np.empty((2 * units, batch), x.dtype)
    kept, written, projection = terms[:units], terms[units:], weights.weight_hr

    # σ(x) = tanh(x/2)/2 + 1/2, so one tanh serves all four gates and nothing can overflow.
    half = np.array([0.5, 0.5, 1, 0.5], x.dtype).repeat(units)[:, None]
    scale = half.repeat(batch, axis=1)
    shift = 1 - scale
    # Halving is exact, so the weights can be halved once in place of every step's sums.
    weight_ih, weight_hh, bias = weights.weight_ih, weights.weight_hh, add(*weights.biases())
    halves_sums = weights_outweigh(x)
    if not halves_sums:
        weight_ih, weight_hh, bias = weight_ih * half, weight_hh * half, bias * half[:, 0]
    recur, into = hidden_product(weight_hh, gates)
    record = np.empty((len(x), *row.shape), x.dtype)
    inputs = input_product(x, weight_ih, bias, record[:, all_gates])
    # From h = 0, one batch row's U h serves them all. It is still computed, as 0 × ∞ is NaN.
    rows_agree = halves_sums and not h.any()

    for t, from_input in enumerate(inputs):
        if rows_agree:
            gates[:], rows_agree = weight_hh.dot(h[:, :1]), False
        else:
            recur(h, into)
        add(gates, from_input, gates)
        if halves_sums:
            multiply(gates, scale, gates)
        add(multiply(tanh(gates, gates), scale, gates), shift, gates)
        if hook:
            for name in _NAMES:
                hook(t, name, row[places[name]])
        multiply(ci, fg, terms)
        add(kept, written, c)
        if hook:
            hook(t, "cell", c)
        if projection is None:
            multiply(o, tanh(c, h), h)
        else:
            projection.dot(o * tanh(c), h)
        if hook:
            hook(t, "hidden", h)
        record[t] = row
    return {name: record[:, place] for name, place in places.items()}


def _backward(past: History, grads: Buffers, carried: list[Array]) -> BackwardPass:
    i, f, g, o = (past.values[name] for name in _NAMES)
    steps, units, batch = i.shape
    squashed = tanh(past.values["cell"])
    # This is each gate's own derivative. The loop multiplies in what arrives from later steps.
    local = np.empty((steps, 4, units, batch), i.dtype)
    local[:, 0] = past.unless_forced(g * i * (1 - i), "input_gate", "cell")
    local[:, 1] = past.unless_forced(
        past.values["previous_cell"] * f * (1 - f), "forget_gate", "cell"
    )
    local[:, 2] = past.unless_forced(i * (1 - g * g), "candidate", "cell")
    local[:, 3] = past.unless_forced(squashed * o * (1 - o), "output_gate", "hidden")
    into_cell = past.unless_forced(o * (1 - squashed * squashed), "hidden")
    keep = past.unless_forced(f.copy(), "cell")
    gates, via_cell, via_hidden = local.reshape(steps, 4 * units, batch), local[:, :3], local[:, 3]
    recur, projection = past.weights.weight_hh.T.dot, past.weights.weight_hr
    d_hidden, d_cell = grads["hidden"], grads["cell"]
    carried_h, carried_c = carried

    def step(t: int) -> None:
        dh = d_hidden[t] if projection is None else projection.T @ d_hidden[t]
        dc, ifg, out = d_cell[t], via_cell[t], via_hidden[t]
        add(multiply(dh, into_cell[t], dc), carried_c, dc)
        multiply(ifg, dc, ifg)
        multiply(out, dh, out)
        multiply(dc, keep[t], carried_c)
        recur(gates[t], carried_h)

    def finish() -> tuple[Array, Weights]:
        grad_x, weights = weight_gradients(past, gates, gates)
        if projection is None:
            return grad_x, weights
        unprojected = as_columns(past.unless_forced(o * squashed, "hidden"))
        return grad_x, weights._replace(weight_hr=as_columns(d_hidden) @ unprojected.T)

    return BackwardPass(step, finish)


def _wire_gradients(past: History, grads: Buffers) -> Buffers:
    values, projection = past.values, past.weights.weight_hr
    dc = past.unless_forced(grads["cell"].copy(), "cell")
    dh = past.unless_forced(grads["hidden"].copy(), "hidden")
    shown = dh if projection is None else projection.T @ dh
    return {
        "input_gate": dc * values["candidate"],
        "forget_gate": dc * values["previous_cell"],
        "candidate": dc * values["input_gate"],
        "output_gate": shown * tanh(values["cell"]),
        "kept": dc,
        "written": dc,
        "squashed": shown * values["output_gate"],
        "shown": shown,
    }


KERNEL = Kernel(_forward, _backward, _wire_gradients)
