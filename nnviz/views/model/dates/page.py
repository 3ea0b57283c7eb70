"""The page opens on the writing of a date. A click on its map opens a layer, as for any model."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from nnviz.core.arrays import Array
from nnviz.display import markup
from nnviz.learn import dates
from nnviz.learn.dates import forms
from nnviz.learn.dates.model import LENGTH, answer_ids
from nnviz.learn.dates.shipped import TEST_DATES
from nnviz.models.pictures.overview import overview
from nnviz.views import projector
from nnviz.views.blocks import Panel, TextBox
from nnviz.views.box import Box
from nnviz.views.fields import choice
from nnviz.views.link import Link
from nnviz.views.markdown import plain
from nnviz.views.model import tabs
from nnviz.views.model.dates import feeding
from nnviz.views.model.dates.curves import race
from nnviz.views.model.dates.pieces import TITLES, percent
from nnviz.views.model.dates.scene import Writing, scene_of
from nnviz.views.model.dates.subject import ROLES, subject_of, writer
from nnviz.views.model.picture import open_part, show_run
from nnviz.views.model.study import study_of
from nnviz.views.view import PANELS, View

USUAL_TEXT = "Monday 10th of May 1965"
UPDATES = choice(
    "updates",
    "Updates of training",
    "Both models were saved at these points of their training.",
    {str(each): f"{each:,}" for each in dates.CHECKPOINTS},
    str(dates.CHECKPOINTS[-1]),
)
_HELP = "Any day from the year 1000 to 2999, with the month as an English word."
_INSIDE_KEYS = ("part", "force", "silence")  # Each of these concerns a layer.


def show(view: View) -> None:
    link, is_inside = view.link, any(key in view.link for key in _INSIDE_KEYS)
    row = view.body.row(align="bottom") if view.body.has_every_control else view.sidebar
    typed = link.text("text").strip() or USUAL_TEXT
    if row.has_control("text"):
        row.add(TextBox("text", "Type a date", typed, _type, _HELP))
    updates = int(row.control(UPDATES, as_buttons=True))
    if is_inside and (row.has_every_control or view.embedded):
        (view.body if view.embedded else row).button(
            "Back to the writing", _leave_the_layers, removes=True
        )
    elif row.has_every_control:
        row.button("Open the layers", _open_the_encoder)

    reading, notes = dates.read_date(typed), view.body.box()
    for doubt in reading.doubts:
        notes.text(plain(f"{doubt} So the models may well be wrong."), "warning")
    if reading.weekday_note:
        notes.caption(reading.weekday_note)
    subject = subject_of(reading.example.text, updates)
    if "force" in link or "silence" in link:  # The steps then write other characters.
        subject = replace(subject, extras=replace(subject.extras, own_steps=()))
    projector.leave_out(view, "map")
    if is_inside:
        show_run(view, subject)
    else:
        _show_writing(view, Writing.of(subject.run, reading.example, updates))
    if view.sidebar.has_every_control:
        _about(view.sidebar, reading.example)


def _type(link: Link, text: str) -> None:
    """Text that is no date is refused by the page, and stays in the box to be put right."""
    link.jump({"text": text.strip() or None}, keep=True)


def _open_the_encoder(link: Link) -> None:
    link.jump({"part": list(ROLES).index("encoder"), "tab": None}, keep=True)


def _leave_the_layers(link: Link) -> None:
    link.jump(dict.fromkeys([*_INSIDE_KEYS, "units", "tab"]), keep=True)


def _show_writing(view: View, writing: Writing) -> None:
    body, example = view.body, writing.example
    subject = subject_of(example.text, writing.updates)
    view.link.suggest({"t": LENGTH - 1})
    panels = PANELS if view.panels is None else view.panels
    view.player(scene_of(writing, panels, list(subject.run).index("attention")))

    slip = feeding.read_slip(body)
    feedings = {each: feeding.feeding_of(each, writing.updates, example, slip) for each in TITLES}
    view.facts = _facts(writing, feedings)
    view.tabs(
        {
            "feeding": lambda box: feeding.show(box, feedings, example.answer),
            "training": _training,
            "download": lambda box: tabs.download(box, study_of(view, subject)),
        }
    )
    if view.has_panel("map"):
        if body.has_every_control:
            body.heading("Inside the model with attention")
        hint = "Click a layer to open it." if view.has_panel("diagram") else ""
        html = overview(subject.run, 0, subject.extras, parts=["map"], hint=hint)
        # The attention is lit, but it is not open yet.
        body.add(
            Panel("overview", f"<div data-leads-away>{html}</div>", partial(open_part, subject.run))
        )


def _about(box: Box, example: forms.DateExample) -> None:
    box.caption(
        "One GRU, the **encoder**, reads the text in lower case. Another, the **decoder**, writes "
        "the date. Attention lets it look back at the text."
    )
    box.caption(race())
    if not forms.is_in(example.day, forms.TRAINING):
        box.caption("Training never saw this date, in any form.")


def _training(box: Box) -> None:
    aided, unaided = (dates.measured_figures(each).test for each in TITLES)
    heads = ["Updates", "Model", "Dates exact", "Characters right, teacher forced"]
    heads += ["Characters right, running free", "Attention on the right field"]
    rows = ""
    for updates in dates.CHECKPOINTS:
        for title, score in zip(TITLES.values(), (aided[updates], unaided[updates]), strict=True):
            shares = score.exact, score.characters_taught, score.characters_free, score.on_the_field
            cells = [f"{updates:,}", title, *("" if x is None else percent(x) for x in shares)]
            rows += f"<tr>{''.join(f'<td>{each}</td>' for each in cells)}</tr>"
    box.add(Panel("figures", markup.table(heads, rows)))
    weights = sum(each.size for each in writer(True, dates.CHECKPOINTS[-1]).parameters())
    box.caption(
        f"These are {TEST_DATES:,} test dates, which training never saw and no setting rests on. "
        f"Both models have {weights:,} weights and saw the same batches, and each has the learning "
        "rate and gate bias that suited it best of those tried. The right field of a written digit "
        "is the year, month or day in the text. A weight shows where the model reads, and does not "
        "prove why it answers as it does."
    )


def _facts(writing: Writing, feedings: dict[bool, feeding.Feeding]) -> dict[str, Any]:
    """What a lesson can ask about. The model without attention has names that start `unaided_`."""
    example, weights = writing.example, writing.weights
    facts: dict[str, Any] = {"weights": weights, "input": dates.text_ids([example.text])[0][0]}
    facts |= {"read": writing.read, "unaided_read": np.tile(writing.summary, (LENGTH, 1))}
    for name, places in example.fields.items():
        facts[f"{name}_percent"] = np.round(100 * weights[:, places].sum(axis=1))

    def wrong(written: str) -> Array:
        return np.not_equal(*answer_ids([written, example.answer])).astype(int)

    for attends, start in (True, ""), (False, "unaided_"):
        exact = dates.measured_figures(attends).test[writing.updates].exact
        facts[f"{start}exact_percent"] = round(100 * exact, 1)
        facts[f"{start}wrong"] = wrong(writing.written[attends])
        facts[f"{start}wrong_taught"] = wrong(feedings[attends].taught)
        facts[f"{start}wrong_free"] = wrong(feedings[attends].free)
    return facts
