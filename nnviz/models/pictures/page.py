"""A run as one offline HTML page."""

import json
from collections.abc import Callable, Container, Sequence
from dataclasses import replace
from functools import partial
from html import escape

import numpy as np

from nnviz.core.errors import UserError
from nnviz.display.export import (
    MOST_BYTES,
    MOST_STEPS,
    check_exportable,
    framed,
    page_around,
    view_json,
)
from nnviz.display.mixing_scene import with_mixing
from nnviz.display.scene import asset
from nnviz.models.experiments.findings import SILENCE
from nnviz.models.pictures.compared import comparisons_section
from nnviz.models.pictures.like_notes import merged
from nnviz.models.pictures.opened import first_to_open, names_for, place_in, scene_of
from nnviz.models.pictures.other_rows import card_bytes, first_row, with_worst_rows
from nnviz.models.pictures.overview import MOST_LAYERS, NO_EXTRAS, Extras, overview
from nnviz.models.pictures.run_heads import run_heads
from nnviz.models.pictures.why import SHOWN, experiment_cards, for_the_map
from nnviz.models.record import RunRecord
from nnviz.models.run_layer import RunLayer

_HOW = "Choose among them with nnviz.export_html(run, path, layers=[…])."
_SECOND_LIST = 1000  # These bytes are kept for the heading of one more list of layers.
_NEW_EXPERIMENTS = (
    "<p>New experiments need the live model. Call <code>run.shares()</code>, "
    "<code>run.blank_input()</code>, "
    "<code>run.silence_units()</code>, <code>run.silence_heads()</code> or "
    "<code>run.force(…)</code>, and show the run again.</p>"
)


def run_html(
    run: RunRecord,
    row: int = 0,
    extras: Extras = NO_EXTRAS,
    credit: str = "",
    units: Sequence[int] | None = None,
    wrap: Callable[[str], str] = str,
) -> str:
    """One batch row, and some units of as many layers as fit in MOST_BYTES after `wrap`."""
    run.check_row(row)
    layers, opening = list(run.layers.values())[:MOST_LAYERS], first_to_open(run)
    if units is not None:
        _check_units(layers, row, units)
    notes = ["A wide layer shows its most active units, and any that this page names."]
    if units is not None:
        notes = ["A layer shows the chosen units, or its most active if it has none of them."]
    if run.rows > 1 and run.told.targets is None:
        notes.append(f"This file holds row {row} of the batch's {run.rows}.")
    absent = _listing("that were not chosen", list(run.left_out))
    absent += _listing(f"after the first {MOST_LAYERS}", list(run)[MOST_LAYERS:], _HOW)
    page = partial(_page, run, row, extras, [*notes, credit], absent)

    # The page that leaves every layer out has the most to say, so the layers get what it leaves.
    def size_of(html: str) -> int:
        return len(wrap(html).encode())

    room = whole_room = MOST_BYTES - size_of(page({}, ())) - _SECOND_LIST - card_bytes(run, size_of)
    parts: dict[int, str] = {}
    crowded_out = set()
    # The layers with gates get their room first, and then the smallest, so that most will fit.
    for index, layer in sorted(
        enumerate(layers), key=lambda each: (each[0] != opening, *_urgency(each[1]))
    ):
        if not layer.is_idle and (views := _views(run, layer, row, units, extras)):
            if (size := size_of(script := _script(index, views))) <= room:
                parts[index], room = script, room - size
            elif size <= whole_room:
                crowded_out.add(layer.name)

    def other_row(other: int) -> str:
        held = {n: _script(n, _views(run, layers[n], other, units, extras)) for n in parts}
        return "".join(f"<div>{each}</div>" for each in _of_row(run, other, extras, held))

    return wrap(page(parts, crowded_out, with_worst_rows(run, row, other_row, room, size_of)))


def _script(index: int, views: str) -> str:
    """Each layer's views stay text until the layer is opened."""
    return f'<script type="application/json" id="part-{index}">{views}</script>'


def _shut(run: RunRecord, parts: Container[int]) -> list[str]:
    listed = enumerate(list(run.layers.values())[:MOST_LAYERS])
    return [layer.name for index, layer in listed if index not in parts and not layer.is_idle]


def _of_row(run: RunRecord, row: int, extras: Extras, parts: dict[int, str]) -> tuple[str, str]:
    """What differs from row to row, above the player and below it."""
    experiments = [each for each in run.experiments if each.row == row]
    above = overview(run, row, extras, for_the_map(experiments), shut=set(_shut(run, parts)))
    above += run_heads(run, row, extras.own_steps) + "".join(parts.values())
    return above, experiment_cards(run, experiments) if experiments else ""


def _urgency(layer: RunLayer) -> tuple[bool, int]:
    return not layer.hookable, layer.output.size + (0 if layer.input is None else layer.input.size)


def _page(
    run: RunRecord,
    row: int,
    extras: Extras,
    notes: list[str],
    absent: str,
    parts: dict[int, str],
    crowded_out: Container[str],
    mistakes: str = "",
) -> str:
    """`parts` are the layers that open. Those `crowded_out` would fit a file of their own."""
    shut, size = _shut(run, parts), f"{MOST_BYTES / 1e6:g} MB"
    absent += _listing(f"that do not fit in {size}", [n for n in shut if n in crowded_out], _HOW)
    absent += _listing(
        f"with over {MOST_STEPS:,} steps, over {size}, too many weights or no real numbers",
        [name for name in shut if name not in crowded_out],
        "A shorter input makes a layer smaller.",
    )
    shown, why = (f"<div data-by-row>{each}</div>" for each in _of_row(run, row, extras, parts))
    warnings = "".join(f'<p class="nv-note">{escape(note)}</p>' for note in merged(run.notes))
    warnings += run.report.html() if run.report else ""
    return page_around(
        f"{run.title} on an input of shape {run.input.shape}",
        notes,
        json.dumps({"opening": next(iter(parts), None), "row": int(row)}),
        script=asset("export_run.js"),
        above=f'<div class="nv">{warnings}{mistakes}{shown}{absent}</div>',
        below=f'<div class="nv"><h2>Why?</h2>{why}{_NEW_EXPERIMENTS}'
        f"{comparisons_section(run.comparisons)}</div>",
    )


def _listing(which: str, names: Sequence[str], advice: str = "") -> str:
    if not names:
        return ""
    return (
        f'<details class="nv-left-out"><summary>Left out: layers {which} ({len(names):,}). '
        f"{advice}</summary>{escape(', '.join(name or 'the model' for name in names))}</details>"
    )


def _check_units(layers: Sequence[RunLayer], row: int, units: Sequence[int]) -> None:
    widest = max((layer.by_step(row).shape[1] for layer in layers if layer.output.size), default=0)
    if np.ndim(units) != 1 or not len(units) or not set(units) <= set(range(widest)):
        raise UserError(f"units must be a list of some of 0 to {widest - 1}, not {units!r:.60}.")


def _views(
    run: RunRecord, layer: RunLayer, row: int, units: Container[int] | None, extras: Extras
) -> str:
    """Empty if the layer is too long for a file."""
    layer = replace(layer)  # The copy's trace is freed afterwards, which a long run needs.
    try:
        trace = layer.picture
        check_exportable(trace)
    except UserError:
        return ""
    views = []
    for index, place in enumerate(trace.places):
        where = trace.position(*place, place_in(layer, row), None)
        every = range(trace.rankings(where).count)
        chosen = [unit for unit in every if unit in units] if units is not None else []
        named = _named_units(run, layer, row, index) & set(every)
        where = replace(where, units=tuple(sorted({*(chosen or where.units), *named})))
        names = names_for(run, layer, row, extras.own_steps)
        scene = scene_of(run, layer, where, True, row=row, own_steps=extras.own_steps)
        scene = with_mixing(scene, trace, where.row, names)
        views.append(view_json(scene, trace.figure(where, names)))
    return f"[{','.join(views)}]".replace("<", "\\u003c")


def _named_units(run: RunRecord, layer: RunLayer, row: int, place: int) -> set[int]:
    """Those that a ranking lets one click, and the first of each force. They may well be quiet."""
    units = set()
    for each in run.experiments:
        if (each.kind, each.layer, each.row) == (SILENCE, layer.name, row):
            units |= {trial.part[1] for trial in each.trials[:SHOWN] if trial.part[0] == place}
    for name, force in run.forcing.forces if run.forcing else ():
        if name == layer.name and (force.layer, force.reverse) in layer.places[place : place + 1]:
            units.add(force.units.start)
    return units


def notebook_html(run: RunRecord, row: int | None = None) -> str:
    row = first_row(run) if row is None else row
    return run_html(run, row, wrap=partial(framed, title=f"Run of {run.title}", height=1000))
