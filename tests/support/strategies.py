"""Generated layers and calls, for parity with PyTorch."""

import math
from typing import Any, NamedTuple

from hypothesis import strategies as st

import nnviz
from tests.support.oracle import as_state, noise

DTYPES = st.sampled_from(["float32", "float64"])
SEEDS = st.integers(0, 2**16)
STACKS = ["LSTM", "GRU", "RNN"]
CELLS = ["LSTMCell", "GRUCell", "RNNCell"]


class Case(NamedTuple):
    module: Any
    x: Any
    state: Any = None
    lengths: Any = None


@st.composite
def recurrent_layers(draw, name):
    units = draw(st.integers(1, 5))
    options = {"bias": draw(st.booleans()), "seed": draw(SEEDS), "dtype": draw(DTYPES)}
    if name in STACKS:
        options["num_layers"] = draw(st.integers(1, 3))
        options["batch_first"] = draw(st.booleans())
        options["bidirectional"] = draw(st.booleans())
        options["dropout"] = draw(st.sampled_from([0, 0.3, 1])) if options["num_layers"] > 1 else 0
    if name == "LSTM":
        options["proj_size"] = draw(st.integers(0, units - 1))
    if name.startswith("RNN"):
        options["nonlinearity"] = draw(st.sampled_from(["tanh", "relu"]))
    return getattr(nnviz, name)(draw(st.integers(1, 3)), units, **options).eval()


@st.composite
def recurrent_cases(draw, name):
    """A call on a whole sequence, so a cell's has to be unrolled."""
    module, seed, steps = draw(recurrent_layers(name)), draw(SEEDS), draw(st.integers(1, 6))
    batch = draw(st.sampled_from([(3,), (2,), (1,), (), (0,)]))
    options, stacked = module.options, name in STACKS
    axes = (*batch, steps) if stacked and options.batch_first else (steps, *batch)
    x = noise(*axes, options.input_size, seed=seed, dtype=module.dtype)
    rows = (options.num_layers * (1 + options.bidirectional),) if stacked else ()
    widths = [getattr(options, "proj_size", 0) or options.hidden_size]
    widths += [options.hidden_size] * name.startswith("LSTM")
    state = [
        noise(*rows, *batch, width, seed=seed + part, dtype=module.dtype)
        for part, width in enumerate(widths, 1)
    ]
    lengths = None
    if stacked and sum(batch) and draw(st.booleans()):
        lengths = [draw(st.integers(1, steps)) for _ in range(*batch)]
    return Case(module, x, as_state(state) if draw(st.booleans()) else None, lengths)


@st.composite
def convolutions(draw, channels=None, dtype=None):
    groups = 1 if channels else draw(st.integers(1, 3))
    padding = draw(st.integers(0, 4) | st.sampled_from(["same", "valid"]))
    return nnviz.Conv1d(
        channels or groups * draw(st.integers(1, 2)),
        channels or groups * draw(st.integers(1, 2)),
        draw(st.integers(1, 4)),
        stride=1 if padding == "same" else draw(st.integers(1, 3)),
        padding=padding,
        dilation=draw(st.integers(1, 3)),
        groups=groups,
        bias=draw(st.booleans()),
        padding_mode=draw(st.sampled_from(["zeros", "reflect", "replicate", "circular"])),
        seed=draw(SEEDS),
        dtype=dtype or draw(DTYPES),
    )


def pools(powers=(2, 1, 3, 4, 1.5, 0.5, -1, -2, 2.0, math.inf, -math.inf)):
    strides = st.none() | st.integers(1, 5)
    return st.builds(
        nnviz.LPPool1d, st.sampled_from(powers), st.integers(1, 4), strides, st.booleans()
    )


def pads(values=(0, -1.5, 2.0)):
    side = st.integers(0, 3)
    return st.builds(nnviz.ConstantPad1d, side | st.tuples(side, side), st.sampled_from(values))


def linears():
    size = st.integers(1, 4)
    return st.builds(nnviz.Linear, size, size, st.booleans(), seed=SEEDS, dtype=DTYPES)


def activations():
    return st.builds(nnviz.ReLU) | st.builds(nnviz.Tanh)


def sequentials(layers):
    """Of two-channel float64 layers, nested at times."""
    inner = st.lists(layers, max_size=2).map(lambda each: nnviz.Sequential(*each))
    children = st.lists(st.one_of(layers, layers, inner), min_size=1, max_size=4)
    return children.map(lambda each: nnviz.Sequential(*each))
