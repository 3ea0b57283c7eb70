"""Every layer's page."""

from typing import Any

from nnviz.core.errors import UserError
from nnviz.layers.attention.multi_head import MultiheadAttention
from nnviz.layers.layer import Layer
from nnviz.layers.memory.linear_attention import LinearAttention
from nnviz.layers.memory.mamba import Mamba
from nnviz.views import limits
from nnviz.views.layer.page import GATE_AND_WINDOW_PAGES, WORDS, LayerPage

LAYER_PAGES = GATE_AND_WINDOW_PAGES | {
    "attention": LayerPage(
        MultiheadAttention,
        "colours",
        {"num_heads": 1},
        "words",
        sources=WORDS,
        longest=limits.ATTENDED_STEPS,
        hidden=("add_bias_kv", "add_zero_attn"),
    ),
    "linear_attention": LayerPage(
        LinearAttention,
        "pairs",
        {"num_heads": 1},
        "words",
        sources=WORDS,
        longest=limits.MATRIX_STEPS,
    ),
    "mamba": LayerPage(
        Mamba,
        "skipping",
        {},
        "words",
        sources=WORDS,
        longest=limits.MATRIX_STEPS,
    ),
}


def page_for(layer: type[Layer[Any]]) -> tuple[str, dict[str, str]]:
    """The page that shows a layer, and the keys that choose the layer there."""
    for wanted in layer, layer.sequence_form():
        for name, page in LAYER_PAGES.items():
            if wanted is page.layer:
                return name, {}
            if wanted in page.relatives:
                return name, {"cell": wanted.__name__.lower()}
    raise UserError(f"The app has no page for a {layer.__name__}. Trace it with the library.")
