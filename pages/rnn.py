"""The RNN page, alone or beside the gated cells."""

from nnviz.ui import side_by_side
from nnviz.ui.layer_page import show_layer
from nnviz.ui.layers import LAYER_PAGES
from nnviz.ui.shell import page

with page("rnn") as frame:
    if side_by_side.wanted(frame):
        side_by_side.show(frame)
    else:
        show_layer(frame, LAYER_PAGES["rnn"])
