"""The pages of single layers."""

from functools import partial

from nnviz.views.layer import side_by_side, two_grus
from nnviz.views.layer.page import GATE_AND_WINDOW_PAGES
from nnviz.views.layer.picture import show_layer
from nnviz.views.layer.sidebar import read_layer
from nnviz.views.view import View

# The pages that can set their layer beside others: the tick box, what a tick does, and the page.
COMPARISONS = {
    "lppool1d": (side_by_side.POOLS_SWITCH, side_by_side.pools_switched, side_by_side.show_pools),
    "rnn": (side_by_side.CELLS_SWITCH, side_by_side.cells_switched, side_by_side.show_cells),
    "gru": (two_grus.SWITCH, two_grus.switched, two_grus.show),
}


def show(name: str, view: View) -> None:
    if name in COMPARISONS:
        tick_box, switched, show_comparison = COMPARISONS[name]
        if view.sidebar.box().control(tick_box, partial(switched, view)):
            show_comparison(view)
            return
    page = GATE_AND_WINDOW_PAGES[name]
    show_layer(view, read_layer(view, page), page.watch)
