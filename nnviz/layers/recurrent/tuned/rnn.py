"""The plain cell's step, tuned. cells/rnn.py has the same step in plain form."""

from functools import partial

from numpy import add, multiply

from nnviz.core.arrays import Array
from nnviz.layers.recurrent.kernel import BackwardPass, Buffers, History, Kernel, StepHook, Weights
from nnviz.layers.recurrent.quantity import ACTIVATIONS
from nnviz.layers.recurrent.tuned.products import input_product, weight_gradients


def _forward(
    nonlinearity: str, x: Array, weights: Weights, state: list[Array], hook: StepHook | None
) -> Buffers:
    (h_old,) = state
    squash, recur = ACTIVATIONS[nonlinearity], weights.weight_hh.dot
    hidden = input_product(x, weights.weight_ih, add(*weights.biases()))
    for t, h in enumerate(hidden):
        h[:] = squash(add(h, recur(h_old), h))
        if hook:
            hook(t, "hidden", h)
        h_old = h
    return {"hidden": hidden}


def _slope(nonlinearity: str, past: History) -> Array:
    h = past.values["hidden"]
    return past.unless_forced(
        1 - h * h if nonlinearity == "tanh" else (h > 0).astype(h.dtype), "hidden"
    )


def _backward(
    nonlinearity: str, past: History, grads: Buffers, carried: list[Array]
) -> BackwardPass:
    local = _slope(nonlinearity, past)
    recur, d_hidden, (carried_h,) = past.weights.weight_hh.T.dot, grads["hidden"], carried

    def step(t: int) -> None:
        recur(multiply(local[t], d_hidden[t], local[t]), carried_h)

    return BackwardPass(step, partial(weight_gradients, past, local, local))


def _wire_gradients(nonlinearity: str, past: History, grads: Buffers) -> Buffers:
    """The sum hands its gradient unchanged to W x and to U h."""
    names = "hidden.sum", "hidden.input", "hidden.recurrent"
    return dict.fromkeys(names, grads["hidden"] * _slope(nonlinearity, past))


def kernel_for(nonlinearity: str) -> Kernel:
    return Kernel(
        partial(_forward, nonlinearity),
        partial(_backward, nonlinearity),
        partial(_wire_gradients, nonlinearity),
    )
