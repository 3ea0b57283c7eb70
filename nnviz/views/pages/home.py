"""The home page: a whole model at work, one way in, and a card for each page."""

from collections.abc import Mapping
from functools import cache
from typing import Any

from nnviz.display.scene import Scene, asset
from nnviz.learn.lessons import NAMES
from nnviz.models.pictures.opened import first_to_open, scene_of
from nnviz.models.pictures.overview import overview
from nnviz.views.blocks import PageLink, Panel
from nnviz.views.box import Box
from nnviz.views.layer.page import DEEP_GRU, PARTIAL_WINDOW, WIDE_CELL
from nnviz.views.link import Link
from nnviz.views.markdown import plain
from nnviz.views.menu import GROUPS, PAGES
from nnviz.views.model import digits
from nnviz.views.model.picture import open_part
from nnviz.views.view import View

EXAMPLES: dict[str, tuple[str, Mapping[str, Any]]] = {
    "`LSTMCell(20, 10, bias=False)`": ("lstm_cell", WIDE_CELL),
    "`GRU(2, 4, num_layers=3, bidirectional=True)`": ("gru", DEEP_GRU),
    "An `LSTM` and its clone": ("modules", {"module": "lstm"}),
    "`LPPool1d(1, 2, stride=5, ceil_mode=True)`": ("lppool1d", PARTIAL_WINDOW),
}


def show(view: View) -> None:
    body, subject = view.body, digits.sample(digits.usual_clip())

    def open_on_model_page(link: Link, clicked: Mapping[str, Any]) -> None:
        open_part(subject.run, link, clicked)
        link.leads_to = "model"

    opening = body.row("opening", align="center")
    opening.text("A real neural network is hearing a spoken word, and every number is on show.")
    opening.box("start").add(PageLink("lessons", "**Start here →**", {"lesson": NAMES[0]}))
    body.add(Panel("overview", _map(), open_on_model_page))
    view.player(_scene(with_sums="why" in view.link), demo=True)
    body.caption(plain(subject.credit))

    for group in GROUPS:
        body.heading(group)
        _cards(body.row(f"cards_{group}"), group)
    body.heading("One click away")
    examples = body.row()
    examples.add(PageLink("course", "**For teachers: find your week**"))
    for label, (name, values) in EXAMPLES.items():
        examples.add(PageLink(name, label, values))


@cache
def _map() -> str:
    subject = digits.sample(digits.usual_clip())
    hint = "Click a layer to open it on the Model page."
    return f"<div data-leads-away>{overview(subject.run, extras=subject.extras, hint=hint)}</div>"


@cache
def _scene(with_sums: bool) -> Scene:
    run = digits.sample(digits.usual_clip()).run
    layer = list(run.layers.values())[first_to_open(run)]
    return scene_of(run, layer, layer.picture.position(0, False, 0, None), with_sums)


def _cards(row: Box, group: str) -> None:
    for name, page in PAGES.items():
        if page.group == group:
            card = row.box(layout="card", width=296, tight=True)
            card.add(Panel(f"card_{name}", asset(f"sketches/{name}.svg")))
            card.add(PageLink(name, f"**{page.title}**", wide=True))
            card.caption(page.about)
