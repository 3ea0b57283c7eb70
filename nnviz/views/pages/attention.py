"""The Attention page: a layer's page, with masks, positions and seven questions."""

from functools import partial
from typing import Any, cast

import numpy as np

from nnviz.layers.attention.multi_head import MultiheadAttention
from nnviz.layers.attention.scene import step_names
from nnviz.views import projector
from nnviz.views.attention.evidence import OpenRow
from nnviz.views.attention.masks import MASK, MASKS, NEED_WEIGHTS, call_arguments
from nnviz.views.attention.order import SHUFFLE, SINUSOIDAL, Order
from nnviz.views.attention.questions import QUESTIONS
from nnviz.views.controls.options import HALF_WIDTH
from nnviz.views.layer.catalog import LAYER_PAGES
from nnviz.views.layer.picture import show_layer
from nnviz.views.layer.run import LayerRun
from nnviz.views.layer.sidebar import read_layer
from nnviz.views.view import View

FIELDS = (MASK, SINUSOIDAL, SHUFFLE, NEED_WEIGHTS)


@np.errstate(all="ignore")  # Typed numbers may overflow, which then shows as NaN.
def show(view: View) -> None:
    link, page = view.link, LAYER_PAGES["attention"]
    question = QUESTIONS.offer(view)
    order = Order(link.get(SHUFFLE), link.get(SINUSOIDAL))
    run = read_layer(view, page, arrange=order.applied)

    box = view.sidebar.section("The call")
    mask, ticks = box.control(MASK), box.row(tight=True)
    for field in SINUSOIDAL, SHUFFLE, NEED_WEIGHTS:
        ticks.control(field, width=HALF_WIDTH if field is not NEED_WEIGHTS else "stretch")
    view.by_hand += [field.key for field in FIELDS if link.get(field) != field.default]
    masks = partial(call_arguments, mask, link.get(NEED_WEIGHTS))
    others = _keys_and_values(view, run)
    run.arguments = lambda steps: masks(steps) | others

    projector.leave_out(view, "timeline")
    if question and not others:
        row = link.within("row", run.trace.batch)
        assert order.bare is not None
        x, tokens = run.arrays["input"][row].T, step_names(run.trace, run.names)[0]
        opened = OpenRow(
            cast(MultiheadAttention, run.module), x, order.bare[:, row], masks(len(x)), tokens
        )
        options = opened.layer.options
        QUESTIONS.answer(view, question, opened, head_dim=options.head_dim, **vars(options))
    show_layer(view, run, page.watch, also_watch=MASKS[mask].says)


def _keys_and_values(view: View, run: LayerRun) -> dict[str, Any]:
    """A layer with a kdim or a vdim of its own cannot attend to its queries."""
    options = run.module.options
    if len(set(options.widths)) == 1:
        return {}
    view.link.inform(
        "With a kdim or a vdim of its own, this layer needs a second sequence. The keys and values "
        "come from the same input, cut or repeated to those widths."
    )
    x = run.arrays["input"].transpose((0, 2, 1) if options.batch_first else (2, 0, 1))
    key, value = (x[..., np.arange(width) % x.shape[2]] for width in options.widths[1:])
    return {"key": key, "value": value}
