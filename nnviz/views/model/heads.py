"""The grid of a run's attention heads, with what silencing them does to the answer."""

from collections.abc import Mapping
from typing import Any

from nnviz.core.listing import counted
from nnviz.models.pictures.answer import headline, short
from nnviz.models.pictures.run_heads import run_heads
from nnviz.views.blocks import Panel, ValueChange
from nnviz.views.box import Box
from nnviz.views.link import Link, setting
from nnviz.views.model.silenced import switch_head
from nnviz.views.model.study import Study


def show(box: Box, study: Study, open_part: ValueChange) -> None:
    def clicked(link: Link, asked: Mapping[str, Any]) -> None:
        if "silence" in asked:
            switch_head(link, str(asked["silence"])[:20])
        else:
            open_part(link, asked)

    silent = {(each.part, each.head) for each in study.silent_heads}
    own_steps = study.subject.extras.own_steps
    if html := run_heads(study.run, study.row, own_steps, silent if study.is_live else None):
        box = box.box()  # The button comes and goes, and what follows must keep its place.
        box.add(Panel("heads", html + _answer_moved(study), clicked))
    if silent:
        box.button("Restore every head", setting({"silence": None}), removes=True)


def _answer_moved(study: Study) -> str:
    """The prediction's card may be out of sight, above the grid."""
    if not study.silent_heads or study.run.readout is None:
        return ""
    old, new = study.unforced.prediction(study.row), study.run.prediction(study.row)
    before, after = headline(old), headline(new)
    if old.sequence and study.run.readout.clock.has_own_steps:  # A decoder's answer is its text.
        before, after = f"<b>{short(old.text, 200)}</b>", f"<b>{short(new.text, 200)}</b>"
    also = " and the forced gates" if study.forces else ""
    heads = counted(len(study.silent_heads), "silenced head")
    return f'<p data-testid="silenced">With {heads}{also}, {before} becomes {after}.</p>'
