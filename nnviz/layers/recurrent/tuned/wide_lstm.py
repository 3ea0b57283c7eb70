"""The LSTM's step, tuned for many units and batch rows, where arithmetic is all that counts.

A step is one matrix product, [W U b] · [x; h; 1], and works straight in the record. It rounds
differently from the step in lstm.py, so float64 never comes here: links replay training in it.
"""

import numpy as np
from numpy import add, divide, exp, multiply, tanh

from nnviz.core.arrays import Array
from nnviz.layers.recurrent.kernel import Buffers, StepHook, Weights
from nnviz.layers.recurrent.tuned.products import blocks, hidden_product, weights_outweigh

WIDE = 1024  # From this many values in a gate, a step's arithmetic outweighs its calls.
# The three sigmoids lie side by side, so that each operation serves them all.
_RECORDED = ("input_gate", "forget_gate", "output_gate", "candidate", "cell", "hidden")


def suits(x: Array, weights: Weights, units: int) -> bool:
    batch = x.shape[1]
    is_wide = batch >= 8 and batch * units >= WIDE and not weights_outweigh(x)
    return is_wide and x.dtype == np.float32 and weights.weight_hr is None


def forward(x: Array, weights: Weights, state: list[Array], hook: StepHook | None) -> Buffers:
    (steps, batch, inputs), units = x.shape, len(state[1])
    joined = np.column_stack([weights.weight_ih, weights.weight_hh, add(*weights.biases())])
    for_i, for_f, for_g, for_o = np.split(joined, 4)
    # σ(s) = 1 / (1 + exp(−s)), and the weights can be negated once in place of every step's sums.
    joined = np.concatenate([-for_i, -for_f, -for_o, for_g])

    read = np.ones((inputs + units + 1, batch), x.dtype)
    read_x, read_h = read[:inputs], read[inputs:-1]
    sums, written = np.empty((4 * units, batch), x.dtype), np.empty((units, batch), x.dtype)
    product, into = hidden_product(joined, sums)
    negated_sums, candidate_sums, one = sums[: 3 * units], sums[3 * units :], np.float32(1)
    record = np.empty((steps, 6 * units, batch), x.dtype)
    recorded = blocks(record, 6)

    old_h, old_c = state
    for t, (i, f, o, g, c, h) in enumerate(zip(*recorded, strict=True)):
        read_x[:], read_h[:] = x[t].T, old_h
        product(read, into)
        add(exp(negated_sums, negated_sums), one, negated_sums)
        divide(one, negated_sums, record[t, : 3 * units])
        tanh(candidate_sums, g)
        if hook:
            gates = {"input_gate": i, "forget_gate": f, "candidate": g, "output_gate": o}
            for name, gate in gates.items():
                hook(t, name, gate)
        add(multiply(f, old_c, c), multiply(i, g, written), c)
        if hook:
            hook(t, "cell", c)
        multiply(o, tanh(c, h), h)
        if hook:
            hook(t, "hidden", h)
        old_h, old_c = h, c
    return dict(zip(_RECORDED, recorded, strict=True))
