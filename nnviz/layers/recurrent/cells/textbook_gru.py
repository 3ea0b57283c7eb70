"""The GRU as Cho et al. (2014) wrote it, which `reset_after=False` chooses. PyTorch lacks it."""

from dataclasses import replace
from functools import partial
from types import SimpleNamespace

from numpy import tanh

from nnviz.core.arrays import Array
from nnviz.layers.recurrent.cells.gru_parts import (
    CANDIDATE,
    HIDDEN,
    RESET,
    UPDATE,
    blend_circuit,
    blend_wires,
    gru_phrases,
)
from nnviz.layers.recurrent.circuit import GATES, RAIL, Circuit
from nnviz.layers.recurrent.kernel import Buffers, History
from nnviz.layers.recurrent.kind import CellKind
from nnviz.layers.recurrent.quantity import sigmoid
from nnviz.layers.recurrent.reference import GateWeights, Tap, by_gate


def step(x: Array, h: Array, w: GateWeights, tap: Tap) -> Array:
    """The reset gate r acts on h before the product, and the update gate z keeps the old state."""
    r = tap("reset_gate", sigmoid(x @ w.W_r.T + w.b_r + h @ w.U_r.T + w.bh_r))
    z = tap("update_gate", sigmoid(x @ w.W_z.T + w.b_z + h @ w.U_z.T + w.bh_z))
    n = tap("candidate", tanh(x @ w.W_n.T + w.b_n + (r * h) @ w.U_n.T + w.bh_n))
    return tap("hidden", z * h + (1 - z) * n)


def step_back(
    seen: SimpleNamespace, dh: Array, w: GateWeights, dw: GateWeights, tap: Tap
) -> tuple[Array, Array]:
    """The step in reverse. dn, dz and dr are the gradients of the sums inside the gates."""
    x, h = seen.x, seen.previous_hidden
    r, z, n = seen.reset_gate, seen.update_gate, seen.candidate
    dh = tap("hidden", dh)
    dn = tap("candidate", dh * (1 - z)) * (1 - n * n)
    dz = tap("update_gate", dh * (h - n)) * z * (1 - z)
    d_recalled = dn @ w.U_n  # This is the gradient of r * h.
    dr = tap("reset_gate", d_recalled * h) * r * (1 - r)

    for gradient, state, W, U, b, bh in (
        (dr, h, dw.W_r, dw.U_r, dw.b_r, dw.bh_r),
        (dz, h, dw.W_z, dw.U_z, dw.b_z, dw.bh_z),
        (dn, r * h, dw.W_n, dw.U_n, dw.b_n, dw.bh_n),
    ):
        W += gradient.T @ x
        U += gradient.T @ state
        b += gradient.sum(axis=0)
        bh += gradient.sum(axis=0)
    dx = dr @ w.W_r + dz @ w.W_z + dn @ w.W_n
    return dx, dh * z + d_recalled * r + dr @ w.U_r + dz @ w.U_z


_GATES = RESET, UPDATE, replace(CANDIDATE, reads_through="reset_gate")


def _wires(past: History) -> Buffers:
    w = by_gate(past.weights, _GATES)
    recalled = past.values["reset_gate"] * past.values["previous_hidden"]
    mixed = w.U_n @ recalled + w.bh_n[:, None]
    return {"recalled": recalled, "mixed": mixed, **blend_wires(past.values)}


def _wire_gradients(past: History, grads: Buffers) -> Buffers:
    w, n = by_gate(past.weights, _GATES), past.values["candidate"]
    dh = past.unless_forced(grads["hidden"].copy(), "hidden")
    dn = past.unless_forced(grads["candidate"] * (1 - n * n), "candidate")
    return {"recalled": w.U_n.T @ dn, "mixed": dn, "opening": dh * n, "kept": dh, "written": dh}


def _circuit(c: Circuit) -> None:
    blend_circuit(c, reset_at=85)
    c.wire("previous_hidden", (40, RAIL), (40, 122), (85, 122))
    c.wire("recalled", (85, 122), (180, 122))
    c.wire("mixed", (180, 122), (243, 122), (243, GATES))
    c.valve("reset_gate", (85, GATES), (85, 122))
    c.node("U·(r·h) + b′", (176, 122), 100)
    c.label("recalled", "recalled r·h", (68, 94), "start")


KIND = CellKind(
    "textbook GRU",
    _GATES,
    (HIDDEN,),
    step,
    step_back,
    keep_gate="update_gate",
    wires=_wires,
    wire_gradients=_wire_gradients,
    wire_symbols={"opening": "(1 − z)"},
    circuit=_circuit,
    phrases=partial(gru_phrases, gated="previous_hidden"),
)
