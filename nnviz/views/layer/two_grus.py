"""PyTorch's GRU beside the textbook's, with the same weights."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from nnviz.learn.presets import HAND_BUILT
from nnviz.views.controls.signal import chosen_input
from nnviz.views.fields import switch
from nnviz.views.layer.page import GATE_AND_WINDOW_PAGES
from nnviz.views.layer.run import LayerRun
from nnviz.views.layer.side_by_side import compare_cells
from nnviz.views.layer.sidebar import read_layer
from nnviz.views.link import Link
from nnviz.views.markdown import plain
from nnviz.views.view import View

SWITCH = switch(
    "compare", "Both GRUs side by side", "Run PyTorch's GRU and the textbook's on the same weights."
)

# The hand-built weights make little use of the reset gate, so they would show no difference.
_PAGE = replace(GATE_AND_WINDOW_PAGES["gru"], opening="forecaster", examples={}, relatives=())


def switched(view: View, link: Link, on: bool) -> None:
    is_other_cell = link.text("cell") not in ("", "gru")
    if on and (is_other_cell or link.text("weights") in HAND_BUILT["GRU"]):
        link.jump({"compare": True, **chosen_input(view)})
    else:
        link.put({"compare": on or None, "tabs_for": None})


def show(view: View) -> None:
    chosen = read_layer(view, _PAGE, hidden=["reset_after"])

    def make(reset_after: bool) -> Any:
        gru = chosen.make()
        gru.options = replace(gru.options, reset_after=reset_after)
        return gru

    runs = {
        title: LayerRun(partial(make, after), chosen.chosen, chosen.prepared, chosen.lengths)
        for title, after in (("PyTorch", True), ("Textbook", False))
    }
    first, second = (run.unchanged_trace for run in runs.values())
    with np.errstate(all="ignore"):
        gap = np.abs(first.output - second.output).max()
    story = (
        "Both have the same weights. PyTorch's reset gate scales U·h, after the product. The "
        "textbook's scales h, before it. "
    )
    if not np.isfinite(gap):
        story += "Some outputs are not finite numbers here, so they cannot be compared."
    elif gap < 1e-4:
        story += "These weights hide the difference, so try random ones in several units."
    else:
        story += (
            f"Their outputs differ by up to {gap:.3g}, so weights for one do not fit the other."
        )
    if len(first.places) > 1:
        story += " The picture shows layer 0, forward."
    compare_cells(view, runs, plain(story))
