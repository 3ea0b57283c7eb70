"""The Language page: a character model reads a text, which a unit or a head colours."""

from typing import Any

import numpy as np

from nnviz.display.properties import values_of
from nnviz.display.scene import Position
from nnviz.display.text import in_words
from nnviz.learn.language.gallery import Gallery, gallery_of
from nnviz.learn.language.model import CharacterModel, shipped
from nnviz.learn.language.reading import Reading
from nnviz.learn.language.transformer.model import Transformer
from nnviz.views import find_units, projector
from nnviz.views.box import Box
from nnviz.views.fields import choice, whole
from nnviz.views.language import forcing, sidebar, writing
from nnviz.views.language.scene import WHOLE_MODEL, reading_scene
from nnviz.views.layer.forces import read_forces
from nnviz.views.link import setting
from nnviz.views.markdown import plain
from nnviz.views.view import View


def show(view: View) -> None:
    model_box, text_box, controls, upload_box = (view.sidebar.box() for _ in range(4))
    model = sidebar.pick_model(view, model_box, upload_box)
    text, notes = sidebar.pick_text(view, text_box, model)
    if isinstance(model, Transformer):
        from nnviz.views.language import transformer  # The site fetches much code for it.

        transformer.show(view, model, text, notes, controls)
    else:
        _show_lstm(view, model, text, notes, controls)
    if view.body.has_every_control:
        view.body.caption(plain(f"Trained on {model.about.source}."))


@np.errstate(all="ignore")  # A huge forced value overflows, which then shows as NaN.
def _show_lstm(
    view: View, model: CharacterModel, text: str, notes: list[str], controls: Box
) -> None:
    link = view.link
    gallery = gallery_of(model)
    unit, colour = _pick_unit(controls, model, gallery)
    quantity = link.word("colour", gallery.usual)
    if controls.has_every_control and model is shipped():
        controls.caption(sidebar.compared(text))
    if "text" not in link:
        # The sample opens where the model is about to close a quotation.
        link.suggest({"t": max(text.find('"', text.find('"') + 1) - 1, 0)})

    free = Reading(model, text)
    forces = read_forces(link, model.lstm)
    reading = Reading(model, text, forces) if forces else free
    view.trace, view.facts = reading.trace, _facts(reading, free, unit, quantity)

    buttons = view.body.row(align="center")
    if buttons.has_every_control and gallery.exhibits:
        row = buttons.row(tight=True, align="center")
        _gallery_buttons(row, gallery, unit if colour == "cell" else None)
    if buttons.has_control("force") or view.has_panel("whatif"):
        row = buttons.row("holding", tight=True, align="center", width=340)
        forcing.hold_buttons(row, reading, gallery, unit, quantity)
    view.watch(forcing.summary(reading, free) if forces else _caption(gallery, unit, colour))
    sidebar.show_notes(view, notes)
    scene = reading_scene(reading, free, unit, colour, "why" in link)
    view.player(projector.sharing_screen(view, scene, "text"))

    if view.panels is None:
        view.points_to_tabs = "Find units, continue the text"
    subject = find_units.Searchable(free.trace, Position((unit,)), text, quantity=quantity)
    view.tabs(
        {
            "training": lambda box: _about(box, model),
            "find": lambda box: find_units.show(box, subject),
            "continue": lambda box: writing.show_tab(box, reading, free, unit, quantity),
            "whatif": lambda box: forcing.show_tab(box, reading, free, unit),
        }
    )


def _pick_unit(box: Box, model: CharacterModel, gallery: Gallery) -> tuple[int, str]:
    best, count = gallery.exhibits[0].unit if gallery.exhibits else 0, model.lstm.hidden_size
    unit = whole("unit", f"Unit, of {count}", "They count from 0.", best, 0, count - 1)
    titles = {name: f"its {in_words(name)}" for name in gallery.usual} | WHOLE_MODEL
    colour = choice("colour", "Colour the text by", "", titles)
    box.link.pin(unit)
    return box.control(unit), box.control(colour)


def _gallery_buttons(row: Box, gallery: Gallery, opened: int | None) -> None:
    row.box(width=92).text("**A unit for:**")
    for exhibit in gallery.exhibits:
        row.button(
            exhibit.title,
            setting({"unit": exhibit.unit, "colour": None}),
            look="primary" if exhibit.unit == opened else "secondary",
        )


def _caption(gallery: Gallery, unit: int, colour: str) -> str:
    if colour == "surprise":
        return "**Red characters were hard to guess.** A chance of 1 in 2 is 1 bit; 1 in 8 is 3."
    if colour == "dependence":
        return "**Green characters sway the next guess most.** Click any character to ask there."
    for exhibit in gallery.exhibits:
        if (exhibit.unit, "cell") == (unit, colour):
            turns = "rises (red)" if exhibit.sign > 0 else "falls (blue)"
            return (
                f"**Unit {unit}'s cell {turns} {exhibit.where}.** Nobody told it to: a search "
                f"found it, with a score of {exhibit.score:.2f} where chance gets "
                f"{exhibit.chance:.2f}. Hold it, and watch the guesses."
            )
    return (
        f"**Unit {unit}'s {in_words(colour)}.** Most units have no simple meaning. "
        "*Find units*, below, searches for those that do."
    )


def _about(box: Box, model: CharacterModel) -> None:
    count = sum(each.size for each in model.layers.parameters())
    box.text(
        f"**The model** is `{model.embedding!r}`, `{model.lstm!r}` and a `Linear` head, with "
        f"{count:,} parameters. It knows {len(model.about.alphabet)} characters."
    )
    box.text(f"**The training was weighted.** {plain(model.about.method, 2000)}")
    box.text(f"**Measured.** {plain(model.about.figures, 2000)}")
    box.caption(
        "The buttons above the text come from a search of these weights on held-out samples. "
        "Their captions are model-labelled."
    )


def _facts(reading: Reading, free: Reading, unit: int, quantity: str) -> dict[str, Any]:
    inside = values_of("inside quotes", len(free.text), free.text)
    values = free.trace.quantities(Position(()))[quantity][:, unit]
    varies = np.ptp(inside) and np.ptp(values)
    forced = np.zeros(free.model.lstm.hidden_size)
    for force in reading.forces:
        forced[force.units.start : force.units.stop] = 1
    return reading.trace.facts() | {
        "unit": unit,
        "forced": forced,
        "surprise": reading.surprise,
        "quote_percent": 100 * reading.chance_of('"'),
        "tracks_quotes": abs(np.corrcoef(inside, values)[0, 1]) if varies else 0.0,
        "stray_percent": 100 * forcing.closing_chance(reading),
    }
