"""The Conv1d page."""

from nnviz.ui.layer_page import show_layer
from nnviz.ui.layers import LAYER_PAGES
from nnviz.ui.shell import page

with page("conv1d") as frame:
    show_layer(frame, LAYER_PAGES["conv1d"])
