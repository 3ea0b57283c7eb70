"""What a layer's page opens on, and its one-click examples.

The pages of attention and the memories are in `catalog`, so that the others load without them.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from nnviz.layers.layer import Layer
from nnviz.layers.recurrent.cells.gru import GRU
from nnviz.layers.recurrent.cells.lstm import LSTM, LSTMCell
from nnviz.layers.recurrent.cells.min_gru import MinGRU
from nnviz.layers.recurrent.cells.rnn import RNN
from nnviz.layers.window.conv import Conv1d
from nnviz.layers.window.lp_pool import LPPool1d
from nnviz.learn.attention_presets import SENTENCE
from nnviz.learn.presets import channels_for
from nnviz.views import limits
from nnviz.views.controls.signal import ExtraInput
from nnviz.views.controls.words import words_source


@dataclass(frozen=True)
class LayerPage:
    """What is particular to one layer's page."""

    layer: type[Layer[Any]]
    opening: str  # This is a preset's name.
    sizes: Mapping[str, Any]  # These fill the required options that neither link nor preset gives.
    signal: str = "sine"
    examples: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)  # Each is a whole link.
    relatives: Sequence[type[Layer[Any]]] = ()  # The page's `cell` key chooses among these too.
    offers_zeros: bool = False  # The input can then get unequal padding, as a causal layer's does.
    watch: str = ""  # A layer with no weights has no preset to say where to look.
    sources: Mapping[str, ExtraInput] = field(default_factory=dict)  # Besides the usual signals.
    longest: int = limits.STEPS
    hidden: Sequence[str] = ()  # These options get no control, and are still read from the link.

    @property
    def choices(self) -> dict[str, type[Layer[Any]]]:
        return {layer.__name__.lower(): layer for layer in (self.layer, *self.relatives)}


_RANDOM = {"weights": "random", "signal": "sine", "length": 16}
WORDS = {"words": words_source(SENTENCE, channels_for)}
_SMALL = {"hidden_size": 4}

# The links that the home page offers too.
WIDE_CELL = _RANDOM | {"input_size": 20, "hidden_size": 10, "bias": False}
DEEP_GRU = _RANDOM | {"input_size": 2, "hidden_size": 4, "num_layers": 3, "bidirectional": True}
_SPARSE_POOL = {"norm_type": 1, "kernel_size": 2, "stride": 5, "ceil_mode": True}
PARTIAL_WINDOW = _SPARSE_POOL | {"values": "1,2,3,4,5,6", "t": 1}

GATE_AND_WINDOW_PAGES = {
    "rnn": LayerPage(RNN, "echo", _SMALL),
    "lstm_cell": LayerPage(
        LSTMCell, "latch", _SMALL, examples={"Try `LSTMCell(20, 10, bias=False)`": WIDE_CELL}
    ),
    "lstm": LayerPage(
        LSTM,
        "heartbeat",
        _SMALL,
        examples={"Try 2 layers, both directions": DEEP_GRU | {"num_layers": 2}},
        sources=WORDS,
    ),
    "gru": LayerPage(
        GRU,
        "latch",
        _SMALL,
        examples={"Try 3 layers, both directions": DEEP_GRU},
        relatives=[MinGRU],
    ),
    "conv1d": LayerPage(
        Conv1d,
        "beat",
        {"out_channels": 2, "kernel_size": 3},
        offers_zeros=True,
        sources=WORDS,
        examples={
            "Try groups, dilation and padding": _RANDOM
            | {"in_channels": 4, "out_channels": 2, "kernel_size": 3, "groups": 2}
            | {"dilation": 2, "padding": 2}
        },
    ),
    "lppool1d": LayerPage(
        LPPool1d,
        "",
        {"norm_type": 2, "kernel_size": 4},
        "noisy_step",
        watch="**Each window becomes one number.** With p = 1 it is the sum, and a large p nears "
        "the peak.",
        examples={
            "Try a partial window": PARTIAL_WINDOW,
            "Try p = 3 on negative numbers": {
                "norm_type": 3,
                "kernel_size": 4,
                "signal": "sine",
                "t": 3,
            },
        },
    ),
}
