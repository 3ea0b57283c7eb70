"""The long short-term memory cell.

i = σ(W_i x + b_i + U_i h + b'_i)        c = f·c + i·g
f = σ(W_f x + b_f + U_f h + b'_f)        h = o·tanh(c), then W_hr h with a projection
g = tanh(W_g x + b_g + U_g h + b'_g)
o = σ(W_o x + b_o + U_o h + b'_o)
"""

import numpy as np
from numpy import add, multiply, tanh

from nnviz.kernels.arrays import Array
from nnviz.kernels.cell import (
    Backward,
    Buffers,
    CellKind,
    History,
    Quantity,
    Tap,
    Weights,
    blocks,
    hidden_product,
    input_product,
)

_GATES = (
    Quantity("input_gate", "i", "#009e73", "how much to write", "sigmoid"),
    Quantity("forget_gate", "f", "#e69f00", "how much to keep", "sigmoid"),
    Quantity("candidate", "g", "#8f7ae5", "what to write", "tanh"),
    Quantity("output_gate", "o", "#cc79a7", "how much to show", "sigmoid"),
)
_NAMES = [gate.name for gate in _GATES]
_HIDDEN = Quantity(
    "hidden", "h", "#7f8c9a", "what it shows", products=(("output_gate", "squashed"),)
)
_CELL = Quantity(
    "cell",
    "c",
    "#7f8c9a",
    "its memory",
    products=(("forget_gate", "previous_cell"), ("input_gate", "candidate")),
)


def _forward(x: Array, weights: Weights, state: list[Array], tap: Tap | None) -> Buffers:
    h_old, c_old = state
    units, batch = c_old.shape
    # σ(x) = tanh(x/2)/2 + 1/2, so one tanh serves all four gates and nothing can overflow.
    half = np.array([0.5, 0.5, 1, 0.5], x.dtype).repeat(units)[:, None]
    scale = half.repeat(batch, axis=1)
    shift = 1 - scale
    recurrent, projection = np.empty_like(scale), weights.weight_hr
    recur, into = hidden_product(weights.weight_hh * half, recurrent)
    # A step's row holds the old c, then i, f, g, o: one product, (c, i)·(f, g), gives both terms
    # of the new c, which opens the next row.
    rows = np.empty((len(x) + 1, 5 * units, batch), x.dtype)
    rows[0, :units] = c_old
    gates, cell = rows[:-1, units:], rows[1:, :units]
    input_product(x, weights.weight_ih * half, add(*weights.biases()) * half[:, 0], gates)
    hidden = np.empty((len(x), *h_old.shape), x.dtype)
    terms = np.empty((2 * units, batch), x.dtype)
    kept, written, scratch = terms[:units], terms[units:], np.empty_like(c_old)

    recorded = dict(zip(_NAMES, blocks(gates, 4), strict=True))
    factors = *blocks(rows[:, :-units], 2), recorded["output_gate"]
    for t, a, ci, fg, o, c, h in zip(range(len(x)), gates, *factors, cell, hidden, strict=False):
        recur(h_old, into)
        add(multiply(tanh(add(a, recurrent, a), a), scale, a), shift, a)
        if tap:
            for name, values in recorded.items():
                tap(t, name, values[t])
        multiply(ci, fg, terms)
        add(kept, written, c)
        if tap:
            tap(t, "cell", c)
        if projection is None:
            multiply(o, tanh(c, scratch), h)
        else:
            projection.dot(multiply(o, tanh(c, scratch), scratch), h)
        if tap:
            tap(t, "hidden", h)
        h_old = h
    return {**recorded, "cell": cell, "hidden": hidden}


def _backward(past: History, grads: Buffers, carried: list[Array]) -> Backward:
    i, f, g, o = (past.values[name] for name in _NAMES)
    steps, units, batch = i.shape
    squashed = tanh(past.values["cell"])
    # Each gate's local derivative for all steps; the loop multiplies in what arrives from later.
    local = np.empty((steps, 4, units, batch), i.dtype)
    local[:, 0] = past.cut(g * i * (1 - i), "input_gate", "cell")
    local[:, 1] = past.cut(past.values["previous_cell"] * f * (1 - f), "forget_gate", "cell")
    local[:, 2] = past.cut(i * (1 - g * g), "candidate", "cell")
    local[:, 3] = past.cut(squashed * o * (1 - o), "output_gate", "hidden")
    into_cell = past.cut(o * (1 - squashed * squashed), "hidden")
    keep = past.cut(f.copy(), "cell")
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

    unprojected = None if projection is None else past.cut(o * squashed, "hidden")
    return Backward(step, gates, gates, unprojected)


def _wires(past: History) -> Buffers:
    values = past.values
    squashed = tanh(values["cell"])
    return {
        "kept": values["forget_gate"] * values["previous_cell"],
        "written": values["input_gate"] * values["candidate"],
        "squashed": squashed,
        "shown": values["output_gate"] * squashed,
    }


def _wire_gradients(past: History, grads: Buffers) -> Buffers:
    values, projection = past.values, past.weights.weight_hr
    dc, dh = past.cut(grads["cell"].copy(), "cell"), past.cut(grads["hidden"].copy(), "hidden")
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


LSTM = CellKind(
    name="LSTM",
    gates=_GATES,
    states=(_HIDDEN, _CELL),
    keep_gate="forget_gate",
    wire_symbols={"previous_cell": "c₋₁", "squashed": "tanh(c)", "shown": "m"},
    forward=_forward,
    backward=_backward,
    wires=_wires,
    wire_gradients=_wire_gradients,
)
