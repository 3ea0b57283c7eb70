"""Hand-built weights that do one readable thing. Links name them, so they never change."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np

from nnviz.core.arrays import Array
from nnviz.layers.recurrent.cells.gru import GRU
from nnviz.layers.recurrent.cells.lstm import LSTM
from nnviz.layers.recurrent.cells.min_gru import MinGRU
from nnviz.layers.recurrent.cells.rnn import RNN, RNNOptions
from nnviz.layers.recurrent.kind import CellKind
from nnviz.learn import attention_presets as attention
from nnviz.learn import memory_presets as memory
from nnviz.learn import recall
from nnviz.learn.recall.tasks import WORDS
from nnviz.learn.words import words_in

OPEN, SHUT = 10.0, -10.0  # These biases hold a sigmoid within 0.0001 of 1 and of 0.


@dataclass(frozen=True)
class Preset:
    """Weights under a cell's parameter names, with the options and the view that show them off."""

    title: str
    watch: str
    options: Mapping[str, Any]
    weights: Callable[[], Mapping[str, Array]]
    view: Mapping[str, Any] = field(default_factory=dict)  # These link keys set signal and step.
    # A link that names such a preset gets all of its options, and not only those with no default.
    whole_options: bool = False
    spare: Sequence[str] = ()  # Only some options have a place for these arrays.


def _cell(kind: CellKind, title: str, watch: str, view: dict[str, Any], *units: Any) -> Preset:
    """Each unit maps a gate's symbol to (*input weights, weight on its own old h, bias)."""
    inputs, count = len(next(iter(units[0].values()))) - 2, len(units)

    def weights() -> dict[str, Array]:
        rows = np.array([unit[gate.symbol] for gate in kind.gates for unit in units], float)
        own = np.tile(np.eye(count), (len(kind.gates), 1))
        found = {"weight_ih": rows[:, :inputs], "bias_ih": rows[:, -1]}
        if kind.gates_read_state:
            found |= {"weight_hh": np.where(own, rows[:, -2:-1], 0), "bias_hh": np.zeros(len(rows))}
        return found

    return Preset(title, watch, {"input_size": inputs, "hidden_size": count}, weights, view)


def _filter(
    title: str, watch: str, view: dict[str, Any], taps: list[float], bias: float, **options: Any
) -> Preset:
    sizes = {"in_channels": 1, "out_channels": 1, "kernel_size": len(taps)}
    arrays = {"weight": np.array([[taps]], float), "bias": np.array([bias])}
    return Preset(title, watch, sizes | options, lambda: arrays, view)


def _lookup(title: str, watch: str, weights: Callable[[], Mapping[str, Array]]) -> Preset:
    view = {"signal": "words", "text": "red ball, blue cup, green hat, cup?", "t": 3, "unit": 2}
    return Preset(title, watch, {"embed_dim": 9, "num_heads": 3}, weights, view)


def _neighbour(title: str, watch: str, offset: int) -> Preset:
    options = {"embed_dim": 8, "num_heads": 1, "rotary": True}
    view = {"signal": "words", "text": attention.SENTENCE, "t": 2}
    return Preset(
        title, watch, options, partial(attention.neighbour, offset), view, whole_options=True
    )


def _spoken(title: str, watch: str, weights: Callable[[], Mapping[str, Array]]) -> Preset:
    options = {"d_model": 3, "d_state": 2, "d_conv": 1, "expand": 1}
    view = {"signal": "words", "text": memory.SPOKEN, "t": 3}
    return Preset(title, watch, options, weights, view, whole_options=True)


_VOCABULARIES = {
    **dict.fromkeys(("colours", "value_is_key", "key_is_query"), attention.COLOUR_WORDS),
    **dict.fromkeys(("skipping", "leaking"), memory.SPOKEN_WORDS),
    "pairs": memory.PAIR_WORDS,
}


def channels_for(weights: str, tokens: Sequence[str]) -> Sequence[str] | None:
    """The words that get a channel each under these weights, or None if they suit any vectors."""
    if weights.startswith(recall.PREFIX):
        return WORDS
    if weights in _VOCABULARIES:
        return _VOCABULARIES[weights]
    return words_in(tokens) if weights in ("previous", "next", "zeros") else None


def _share(value: float) -> tuple[float, float, float]:
    """A gate that stands at `value` whatever comes in."""
    return 0, 0, math.log(value / (1 - value))


# Gates that switch as the ECG passes 0.6 mV, which only a beat does.
_ON_BEAT, _OFF_BEAT = (15, 0, -9), (-15, 0, 9)
_ALWAYS, _NEVER = (0, 0, OPEN), (0, 0, SHUT)
_ON_SIGNAL, _OFF_SIGNAL = (0, 2 * OPEN, 0, SHUT), (0, 2 * SHUT, 0, OPEN)
_TANH = RNN.kind_for(RNNOptions(1, 1))

HAND_BUILT: dict[str, dict[str, Preset]] = {
    "LSTM": {
        "heartbeat": _cell(
            LSTM.cell_kind,
            "Heartbeat watcher",
            "At each beat, unit 0 restarts a timer, unit 1 counts, and unit 2 hides the spike.",
            {"signal": "ecg", "t": 16},
            {"i": _share(0.1), "f": _OFF_BEAT, "g": (0, 0, 0.4), "o": _ALWAYS},
            {"i": _ON_BEAT, "f": _ALWAYS, "g": (0, 0, 0.25), "o": _ALWAYS},
            {"i": _share(0.5), "f": _share(0.5), "g": (2, 0, 0), "o": _OFF_BEAT},
        ),
        "latch": _cell(
            LSTM.cell_kind,
            "Latch",
            "It stores the value when write is 1, and holds it at every other step.",
            {"signal": "store", "t": 2},
            {"i": _ON_SIGNAL, "f": _OFF_SIGNAL, "g": (1, 0, 0, 0), "o": (0, *_ALWAYS)},
        ),
        "counter": _cell(
            LSTM.cell_kind,
            "Counter with reset",
            "Each tick adds 1 to the cell, and a reset wipes it. tanh keeps the output below 1.",
            {"signal": "ticks", "t": 3},
            {
                "i": (2 * OPEN, 0, 0, SHUT),
                "f": _OFF_SIGNAL,
                "g": (0, *_ALWAYS),
                "o": (0, *_ALWAYS),
            },
        ),
        "average": _cell(
            LSTM.cell_kind,
            "Leaky average",
            "The gates never move: the cell keeps 80% and takes 20%, so the noise fades.",
            {"signal": "noisy_step", "t": 12},
            {"i": _share(0.2), "f": _share(0.8), "g": (1, 0, 0), "o": _ALWAYS},
        ),
    },
    "GRU": {
        "heartbeat": _cell(
            GRU.cell_kind,
            "Heartbeat watcher",
            "At each beat, unit 0 restarts a timer, and unit 1 skips the spike.",
            {"signal": "ecg", "t": 16},
            {"r": _OFF_BEAT, "z": _NEVER, "n": (0, 1.1, 0.01)},
            {"r": _ALWAYS, "z": _ON_BEAT, "n": (1, 0, 0)},
        ),
        "latch": _cell(
            GRU.cell_kind,
            "Latch",
            "It stores the value when write is 1. In a GRU, an open update gate keeps.",
            {"signal": "store", "t": 2},
            {"r": (0, *_ALWAYS), "z": _OFF_SIGNAL, "n": (1, 0, 0, 0)},
        ),
        "average": _cell(
            GRU.cell_kind,
            "Leaky average",
            "It keeps 80% and takes 20%, with one gate where the LSTM needs two.",
            {"signal": "noisy_step", "t": 12},
            {"r": _ALWAYS, "z": _share(0.8), "n": (1, 0, 0)},
        ),
    },
    "MinGRU": {
        "latch": _cell(
            MinGRU.cell_kind,
            "Latch",
            "It stores the value when write is 1. Unlike a GRU's, its open gate writes.",
            {"signal": "store", "t": 2},
            {"z": _ON_SIGNAL, "n": (1, 0, 0, 0)},
        ),
        "average": _cell(
            MinGRU.cell_kind,
            "Leaky average",
            "The update gate stands at 0.2, so the state keeps 80% and takes 20% of the input. "
            "With no tanh, this is an exact running average.",
            {"signal": "noisy_step", "t": 12},
            {"z": _share(0.2), "n": (1, 0, 0)},
        ),
    },
    "RNN": {
        "echo": _cell(
            _TANH,
            "Echo and flip-flop",
            "In unit 0 a pulse fades. Unit 1 sticks at +1 or −1: it keeps a sign, not an amount.",
            {"signal": "pulses", "t": 4},
            {"h": (1.5, 0.8, 0)},
            {"h": (4, 2, 0)},
        ),
        "latch": _cell(
            _TANH,
            "Latch, attempted",
            "With no gate, every value leaks in, and what was stored is soon lost.",
            {"signal": "store", "t": 2},
            {"h": (0.5, 0, 0.9, 0)},
        ),
        "average": _cell(
            _TANH,
            "Leaky average",
            "The unit takes 80% of its state and 20% of the input, but tanh squashes the sum at "
            "every step, so it settles well below the input.",
            {"signal": "noisy_step", "t": 12},
            {"h": (0.2, 0.8, 0)},
        ),
    },
    "MultiheadAttention": {
        "colours": _lookup(
            "Look up a colour",
            "In head 0 the query is the question, the key is the thing and the value is its "
            "colour. Heads 1 and 2 are all zero.",
            attention.colour_lookup,
        ),
        "previous": _neighbour(
            "Look at the previous word",
            "The queries and keys ignore the words. With rotary on, each query is turned to line "
            "up with the key one step back.",
            -1,
        ),
        "next": _neighbour(
            "Peek at the next word",
            "With rotary on, each query lines up with the next key, and copies the very word that "
            "a language model must predict.",
            1,
        ),
        "value_is_key": _lookup(
            "A lookup whose value is its key",
            "A question finds its thing, and reads back only that thing, not its colour.",
            partial(attention.colour_lookup, value=attention.THING),
        ),
        "key_is_query": _lookup(
            "A lookup whose key is its query",
            "A question matches itself best, and it has no colour to hand over.",
            partial(attention.colour_lookup, key=attention.QUESTION),
        ),
    },
    "LinearAttention": {
        "pairs": Preset(
            "Store pairs",
            "Head 0 writes each number under its letter. Asked for a, the plain layer returns both "
            "3 and 5. Tick delta, and the 5 replaces the 3.",
            {"embed_dim": 6, "num_heads": 2},
            memory.pairs,
            {"signal": "words", "text": memory.PAIRS, "t": 2, "unit": 1},
            spare=("decay_proj.weight", "decay_proj.bias"),
        ),
    },
    "Mamba": {
        "skipping": _spoken(
            "Skip the ums",
            "A real word makes Δ large, and replaces what the first column held. “um” makes Δ "
            "tiny, and changes nothing.",
            memory.skipping,
        ),
        "leaking": _spoken(
            "A fixed Δ",
            "Every word counts alike, so the first column halves at each step, and “um” crowds "
            "out the rest. This is a state-space layer from before Mamba.",
            memory.leaking,
        ),
    },
    "Conv1d": {
        "beat": _filter(
            "Beat detector",
            "It asks if the middle sample stands above both ends, as it does at a narrow beat.",
            {"signal": "ecg", "t": 19, "length": 160, "every": 4},
            [-0.5, 0, 1, 0, -0.5],
            -1,
            padding="same",
        ),
        "smoother": _filter(
            "Smoother",
            "Five equal taps take a moving average: the noise shrinks and the step becomes a ramp.",
            {"signal": "noisy_step", "t": 12},
            [0.2] * 5,
            0,
            padding="same",
        ),
        "edge": _filter(
            "Edge detector",
            "The kernel takes the sample before from the sample after: 0 where the signal is "
            "flat, +1 at a rise and −1 at a fall.",
            {"signal": "step", "t": 11},
            [-1, 0, 1],
            0,
            padding=1,
            padding_mode="replicate",
        ),
    },
}
