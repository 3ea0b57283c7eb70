"""The tabs under a run's player: Why?, What if? and Download."""

from dataclasses import replace
from functools import partial

from nnviz.display.forces import idle_reasons
from nnviz.models import run_file
from nnviz.models.experiments.findings import SHARES, Experiment
from nnviz.models.experiments.trials import NEEDS_MODEL
from nnviz.models.pictures.page import run_html
from nnviz.models.pictures.why import comparison, experiment_cards
from nnviz.models.record import RunRecord
from nnviz.models.run_layer import RunLayer
from nnviz.views.blocks import Panel, ValueChange
from nnviz.views.box import Box
from nnviz.views.layer.what_if_tab import force_form, unforce_buttons
from nnviz.views.link import Link, setting
from nnviz.views.markdown import plain
from nnviz.views.model.study import Study, stretches_field
from nnviz.views.model.subject import EVERY_EXPERIMENT
from nnviz.views.view import View

_HOW = (
    "Call `run.shares()`, `run.blank_input()`, `run.silence_units()`, `run.silence_heads()` or "
    "`run.force(...)` before `run.save(...)`, and their results show here."
)
_MOST_SAVED = 24
_ASK = setting({"tab": "why"})


def explained_label(link: Link, study: Study) -> str | None:
    """The output that the link asks about. None stands for the likeliest."""
    return link.text("explain") if link.text("explain") in (study.run.labels or ()) else None


def why(view: View, box: Box, study: Study, open_part: ValueChange) -> None:
    box = box.unrestricted()
    if study.is_live:
        found = _live_experiments(view, box, study)
    else:
        found = study.saved()
        box.text(f"{NEEDS_MODEL} {_HOW}", "info")
        if len(found) > _MOST_SAVED:
            box.caption(f"These are the last {_MOST_SAVED} of {len(found):,} experiments.")
    if found:
        box.add(Panel("why", experiment_cards(study.unforced, found[-_MOST_SAVED:]), open_part))


def _live_experiments(view: View, box: Box, study: Study) -> list[Experiment]:
    """Those that the page has, after the controls that choose them or ask for the rest."""
    if not study.shown:
        label = "Run the experiments that show what this answer rests on"
        box.button(label, _ASK, "_ask", look="primary")
        return []
    row = box.row(align="bottom")
    if labels := study.run.labels:
        titles = {"answer": "the answer"} | {label: f"“{label}”" for label in labels}
        row.menu("explain", "Explain", titles, width=160)
    row.control(stretches_field(study.run), width=160)
    if study.shown != EVERY_EXPERIMENT:
        row.button("Run the other experiments", _ASK, "_ask")
    unforced = " They leave the gates unforced." if study.forces else ""
    unforced += " They start with no head silenced." if study.silent_heads else ""
    if not view.in_a_lesson:  # A lesson says it in its own words, and needs the room.
        row.caption("The bars come from more runs of the real model. Click one to look." + unforced)
    found = study.experiments(explained_label(box.link, study), study.shown)
    if not any(each.kind == SHARES for each in found):
        box.caption("There are no shares, since the model gives no number for some trials.")
    return found


def _with_experiments(link: Link, study: Study) -> RunRecord:
    if not study.is_live:
        return study.run
    found = study.experiments(explained_label(link, study), EVERY_EXPERIMENT)
    return replace(study.unforced, experiments=found)


def what_if(box: Box, study: Study) -> None:
    box = box.unrestricted()
    if study.is_live:
        if study.gated:
            _force_controls(box, study, study.gated)
        if study.run.attentions and not study.silent_heads:
            box.caption("Click the ✕ on a head in the grid to silence it, and see the new answer.")
    else:
        elsewhere = "Any forces that were tried before it was saved are under Why?."
        box.text(NEEDS_MODEL if study.run.forcing else f"{NEEDS_MODEL} {elsewhere}", "info")
    if study.run.readout and (old := study.run.unforced_prediction(study.row)):
        new = study.run.prediction(study.row)
        box.add(Panel("forced", comparison("The prediction", old, new)))
    if study.forces and study.gated:
        unforce_buttons(box.row(), study.gated.trace, study.forces)


def _force_controls(box: Box, study: Study, layer: RunLayer) -> None:
    part = {"part": list(study.run).index(layer.name)}
    where, every_step = layer.picture.position(0, False, 0, None), (0, layer.trace.steps - 1)
    force_form(box.row(align="bottom"), layer.trace, study.forces, where, every_step, opens=part)
    if not study.forces:
        box.caption(
            f"Hold a gate of **{plain(layer.title)}** shut or open, and see the new answer."
        )
    for reason in idle_reasons(study.forces, layer.trace):
        box.text(reason, "info")


def download(box: Box, study: Study) -> None:
    def run() -> RunRecord:
        return study.run if study.is_changed else _with_experiments(box.link, study)

    subject, row = study.subject, box.row()
    page = partial(run_html, row=study.row, extras=subject.extras, credit=subject.credit)
    row.download("This page as one HTML file", lambda: page(run()), "run.html")
    if study.is_live:
        row.download(
            "The run, for nnviz.load and Inspect", lambda: run_file.encode(run()), "run.nnviz"
        )
    box.caption(
        "To see a model of your own like this, call `run = nnviz.capture(model, x)` and "
        '`run.save("run.nnviz")`, and drop that file on Inspect.'
    )
