"""A run on a page: the map, the prediction, one layer in the player, and the tabs."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from nnviz.core.errors import UserError
from nnviz.display.export import MOST_STEPS
from nnviz.display.scene import Names, Position
from nnviz.display.text import in_words
from nnviz.models.experiments.findings import SHARES, Experiment
from nnviz.models.notes import RESCALING
from nnviz.models.pictures.like_notes import merged
from nnviz.models.pictures.opened import (
    empty_scene,
    first_to_open,
    names_for,
    place_in,
    scene_of,
    tokens_for,
)
from nnviz.models.pictures.overview import MOST_LAYERS, OPENS_BELOW, overview
from nnviz.models.pictures.stretches import queries_at_once, stretch_of
from nnviz.models.pictures.why import for_the_map
from nnviz.models.placing import nearest_step
from nnviz.models.record import RunRecord
from nnviz.models.run_layer import RunLayer
from nnviz.views import limits, projector
from nnviz.views.blocks import Panel
from nnviz.views.box import Box
from nnviz.views.fields import choice, spelled, whole
from nnviz.views.layer import mixing_tab
from nnviz.views.layer.picture import open_position
from nnviz.views.link import Link, setting
from nnviz.views.markdown import plain
from nnviz.views.model import find_tab, heads, mistakes, tabs
from nnviz.views.model.facts import StudyFacts
from nnviz.views.model.study import Study, study_of
from nnviz.views.model.subject import Subject
from nnviz.views.view import PLAYER_PANELS, View

_MOST_NOTES = 8


def show_run(view: View, subject: Subject, with_report: bool = True) -> None:
    if ranked := mistakes.of_subject(subject):
        view.link.suggest({"row": ranked.rows[0]})
    study = study_of(view, subject)
    link, body, run = view.link, view.body, study.run
    layers, on_click = list(run.layers.values()), partial(open_part, run)
    index = link.within("part", len(layers), first_to_open(run)) if layers else 0
    _notes(body.box(), study)
    if with_report:
        show_report(view, subject.run)
    projector.leave_out(view, "timeline")  # The map shows time already.

    if ranked and view.has_panel("mistakes"):
        mistakes.show(body.box(), ranked, study.row)

    label = tabs.explained_label(link, study)
    view.facts = StudyFacts(study, label) if study.is_live else {}
    if parts := [name for name in ("map", "prediction") if view.has_panel(name)]:
        html = _overview(view, study, label, tuple(parts), index // MOST_LAYERS * MOST_LAYERS)
        if _shows_inside(view) and projector.fills_screen(view):
            html = f'<div class="nv-low">{html}</div>'
        body.add(Panel("overview", html, on_click))
    _page_of_layers(body, len(layers), index)
    if view.has_panel("heads"):
        heads.show(body, study, on_click)

    contents = {
        "why": lambda box: tabs.why(view, box, study, on_click),
        "whatif": lambda box: tabs.what_if(box, study),
    }
    if subject.mistakes_tab:
        contents["mistakes"] = subject.mistakes_tab
    if layers:
        layer = replace(layers[index])  # The copy's trace is freed with the view.
        try:
            limits.check_run_layer(layer.workload())
            layer = _stretch(body, layer)
            where = _open_layer(view, study, layer)
            contents["timeline"] = partial(_timeline, view, study, layer, where)
            contents["mixing"] = partial(_mixing, view, study, layer, where)
            if layer.has_memory:
                contents["find"] = partial(find_tab.show, view, run, layer, study.row, where)
        except UserError as error:
            body.text(plain(f"{layer.title} cannot be opened here. {error}"), "warning")
            view.player(empty_scene(run, layer, study.row))
    view.points_to_tabs = "Why, and what if?" if view.panels is None else ""
    view.tabs(contents | {"download": lambda box: tabs.download(box, study)})
    if subject.credit:
        view.credits.caption(plain(subject.credit))


def show_report(view: View, run: RunRecord) -> None:
    if run.report and view.has_panel("check"):
        view.body.add(Panel("check", run.report.html()))


def _overview(
    view: View, study: Study, label: str | None, parts: Sequence[str], first_layer: int
) -> str:
    """Another step, layer or tab leaves the map as it is, so that of a live model is remembered."""
    subject, hint = study.subject, OPENS_BELOW if _shows_inside(view) else ""
    shows_shares = view.has_panel("why") and not study.is_changed

    def draw(mattered: Experiment | None) -> str:
        return overview(study.run, study.row, subject.extras, mattered, first_layer, parts, hint)

    if not study.is_live or study.is_changed:
        return draw(for_the_map(study.saved()) if shows_shares else None)
    mattered = None
    if shows_shares and SHARES in study.shown:
        mattered = study.shares(label) or study.blanked(label)
    asked = (label, study.stretches) if mattered else None
    own_steps = tuple(subject.extras.own_steps)
    key = "overview", study.scaling, study.row, asked, parts, first_layer, hint, own_steps
    return subject.remembered(key, partial(draw, mattered))


def _shows_inside(view: View) -> bool:
    return any(map(view.has_panel, [*PLAYER_PANELS, "timeline"]))


def _notes(box: Box, study: Study) -> None:
    run, fitting = study.unforced, study.subject.trained_with
    notes = merged(run.notes)
    for note in notes[:_MOST_NOTES]:
        words = note.removesuffix(RESCALING) if study.is_live else note
        box.text(plain(words, 1000), "warning")
    if len(notes) > _MOST_NOTES:
        box.caption(f"`run.notes` has {len(notes) - _MOST_NOTES:,} more.")
    # Inputs that are scaled down too far saturate nothing, and are just as wrong.
    is_rescaled = study.scaling != (0, 1) and box.has_every_control
    can_be_fitted = study.is_live and study.scaling != fitting
    if fitting and can_be_fitted and (run.saturated is not None or is_rescaled):
        if run.saturated is None:
            mean, scale = study.scaling
            box.caption(f"The model gets (x − {mean:g}) / {scale:g}, unlike in its training.")
        label = f"Use its own: mean {fitting[0]:g} and scale {fitting[1]:g}"
        if box.has_control("scale"):
            look = "secondary" if run.saturated is None else "primary"
            fit = setting({"mean": fitting[0], "scale": fitting[1]})
            box.button(label, fit, "_fit", look=look, removes=True)


def _page_of_layers(box: Box, count: int, index: int) -> None:
    if count > MOST_LAYERS:
        firsts = range(0, count, MOST_LAYERS)
        pages = {
            str(n): f"Layers {n + 1} to {min(n + MOST_LAYERS, count)} of {count}" for n in firsts
        }
        field = choice("_layers", "Layers on the map", "", pages, str(firsts[index // MOST_LAYERS]))
        box.control(field, lambda link, first: link.jump({"part": first}, keep=True), width=260)


def open_part(run: RunRecord, link: Link, clicked: Mapping[str, Any]) -> None:
    """Open a layer on the step that is nearest to where the cursor stood, or was clicked."""
    asked = Link({key: clicked.get(key) for key in ("part", "place", "unit", "own", "query")})
    layers = list(run.layers.values())
    layer = layers[asked.within("part", len(layers))]
    keys: dict[str, Any] = {"part": asked.index("part"), "row": link.values.get("row")}
    keys |= {"units": None, "t": 0}
    if "query" in asked:
        keys["t"] = min(asked.index("query"), layer.clock.steps - 1)
    elif layer.clock.homes is not None and len(layer.clock.homes):
        at = Link({"at": spelled(clicked.get("at", 0)).partition(".")[0]})
        step = at.get(whole("at", "", "", 0, 0, 10**9))
        keys["t"] = nearest_step(layer.clock.homes, run.steps, step + 0.5)
    elif layer.clock.has_own_steps:
        keys["t"] = min(asked.index("own"), layer.clock.steps - 1)
    count = queries_at_once(layer)
    keys["queries"], keys["t"] = divmod(keys["t"], count) if count else (None, keys["t"])
    if "unit" in asked:
        keys["unit"] = asked.index("unit")
    if "place" in asked:
        places = layer.places
        stacked, reverse = places[asked.within("place", len(places))]
        keys |= {"layer": stacked or None, "reverse": reverse or None}
    link.jump(keys, keep=True)


def _stretch(box: Box, layer: RunLayer) -> RunLayer:
    """The layer itself, unless it is an attention that is too long for the player."""
    if (count := queries_at_once(layer)) is None:
        return layer
    steps = layer.clock.steps
    titles = {
        str(page): f"Queries {first} to {min(first + count, steps) - 1} of {steps}"
        for page, first in enumerate(range(0, steps, count))
    }
    row = box.row(align="center")
    first = count * int(row.menu("queries", "Queries", titles, shows_label=False, width=260))
    if box.has_every_control:
        row.caption(f"The player takes {count} queries at a time, and counts them from 0.")
    return stretch_of(layer, slice(first, first + count))


def _open_layer(view: View, study: Study, layer: RunLayer) -> Position:
    link, subject = view.link, study.subject
    view.trace = trace = layer.picture
    if not trace.is_drawable:
        raise UserError("Its output has no real numbers to draw.")
    if trace.steps * len(trace.places) > MOST_STEPS * 4 or len(layer.by_step(0)) > MOST_STEPS:
        raise UserError(f"The player shows up to {MOST_STEPS:,} steps. Capture a shorter input.")
    if subject.start is not None and layer.clock.homes is not None:
        link.suggest({"t": nearest_step(layer.clock.homes, study.run.steps, subject.start)})
    if study.run.readout and layer.clock.axes.steps is None and layer.name == list(study.run)[-1]:
        prediction = study.run.prediction(study.row)
        if len(prediction.values) == layer.by_step(0).size:  # A head opens on its answer.
            link.suggest({"unit": prediction.order()[0]})
    # A lesson or a projector needs the room, so its box stays off the page.
    box = view.body.box() if view.body.has_every_control else Box(link, controls=())
    box.text(f"**Inside {plain(layer.title, 80)}**, {_described(layer, subject)}")
    # A layer may have many rows for an input of one, such as its frames, and the link picks one.
    place = place_in(layer, study.row) if study.run.rows > 1 else None
    if place is not None and (place, trace.batch) != (study.row, study.run.rows):
        box.caption(f"For row {study.row} of the input, this is its row {place} of {trace.batch}.")
    where = open_position(view, box, trace, place)
    colour = ""
    if tokens_for(study.run, layer, study.row):
        titles = {name: f"Colour by the {in_words(name)}" for name in trace.quantities(where)}
        colour = box.menu("colour", "Colour the text by", titles, shows_label=False, width=260)
    own_steps = subject.extras.own_steps
    scene = scene_of(study.run, layer, where, "why" in link, colour, study.row, own_steps)
    if not _shows_inside(view):
        # The player only moves the map's cursor. Its sentence would name parts that nobody sees.
        scene = replace(scene, html="", drawings=[])
    view.player(projector.sharing_screen(view, scene, "map"))
    return where


def _described(layer: RunLayer, subject: Subject) -> str:
    role = subject.extras.roles.get(layer.name, "")
    if not layer.is_opened:
        role = f"It is a plain box: nnviz has only its output. {layer.cause}"
    return plain(f"the {layer.kind}. {role}")


def _names(study: Study, layer: RunLayer) -> Names:
    return names_for(study.run, layer, study.row, study.subject.extras.own_steps)


def _timeline(view: View, study: Study, layer: RunLayer, where: Position, box: Box) -> None:
    figure = layer.picture.figure(where, _names(study, layer))
    view.chart(box, "timeline", figure, "Every step of the open layer on one axis.")


def _mixing(view: View, study: Study, layer: RunLayer, where: Position, box: Box) -> None:
    mixing_tab.show(view, box, layer.picture, where.row, _names(study, layer))
