"""The LSTM page."""

from nnviz.ui.layer_page import show_layer
from nnviz.ui.layers import LAYER_PAGES
from nnviz.ui.shell import page

with page("lstm") as frame:
    show_layer(frame, LAYER_PAGES["lstm"])
