"""Forcing a unit of the language model, and what that does to its guesses."""

from collections.abc import Sequence
from functools import partial
from html import escape

import numpy as np

from nnviz.core.hooks import Force
from nnviz.display import markup
from nnviz.display.forces import described_in, idle_reasons
from nnviz.display.scene import Position
from nnviz.display.text import in_words, visible
from nnviz.learn.language.gallery import Gallery
from nnviz.learn.language.measures import EVERY_STEP, PAUSES, narration_pauses
from nnviz.learn.language.reading import Reading
from nnviz.views.blocks import Panel
from nnviz.views.box import Box
from nnviz.views.language.scene import character_name
from nnviz.views.layer import what_if_tab
from nnviz.views.layer.forces import MOST_FORCES, change_forces
from nnviz.views.link import Link, setting

_CHANGES = 5
_CONTEXT = 32
_CLEAR_CHANGE = 0.2  # A chance that moves by this much is plain to see in its bar.


def hold_buttons(row: Box, reading: Reading, gallery: Gallery, unit: int, quantity: str) -> None:
    """One click holds a gate at its ends, or any other quantity at the unit's usual extremes."""
    low, high = (0, 1) if quantity.endswith("_gate") else gallery.usual[quantity][:, unit]
    holds = {"high": high, "low": low}
    for exhibit in gallery.exhibits:
        if (exhibit.unit, "cell") == (unit, quantity):
            holds = {"on": high, "off": low} if exhibit.sign > 0 else {"on": low, "off": high}
    units, forces = range(unit, unit + 1), reading.forces
    others = [each for each in forces if (each.name, each.units) != (quantity, units)]
    for index, (word, value) in enumerate(holds.items()):
        force = Force(quantity, round(float(value), 2), units, EVERY_STEP)
        row.button(
            f"Hold it {word}",
            partial(_hold, reading, [*others, force]),
            f"_hold_{index}",
            help=f"Force unit {unit}'s {in_words(quantity)} to {force.value:g} throughout.",
            look="primary" if force in forces else "secondary",
            disabled=len(others) >= MOST_FORCES,
        )
    if forces:
        row.button("Let go", setting({"force": None}), help="Remove every force.", removes=True)


@np.errstate(all="ignore")
def _hold(reading: Reading, forces: Sequence[Force], link: Link) -> None:
    """The player goes to where the force shows most: on a closing quote, if it sways any."""
    forced, free = (Reading(reading.model, reading.text, each) for each in (forces, ()))
    change = np.abs(forced.chance_of('"') - free.chance_of('"'))
    change[[each not in PAUSES for each in reading.text]] = 0
    if not change.max() > _CLEAR_CHANGE:
        change = np.abs(forced.probabilities - free.probabilities).max(axis=1)
    change_forces(link, add=forces, remove=reading.forces)
    link.put({"t": int(change.argmax())})
    link.moves_player = True


def closing_chance(reading: Reading) -> float:
    """The mean chance of a closing quote after narration's punctuation, or NaN if it has none."""
    pauses = narration_pauses(reading.text)
    return float(reading.chance_of('"')[pauses].mean()) if pauses.any() else np.nan


def summary(reading: Reading, free: Reading) -> str:
    """Markdown that says what is forced, and the two effects that are easiest to grasp."""
    (first, *others), trace = reading.forces, reading.trace
    more = f", and {len(others)} more" if others else ""
    said = f"**Forced:** {described_in(trace, first)}{more}."
    if len(idle := idle_reasons(reading.forces, trace)) == len(reading.forces):
        return f"{said} {idle[0]}"
    if (before := closing_chance(free)) > 0:
        said += (
            " Chance of closing a quote that was never opened, after punctuation: "
            f"**{before:.1%} → {closing_chance(reading):.1%}**."
        )
    if (known := np.isfinite(free.surprise)).any():
        before, after = free.surprise[known].mean(), reading.surprise[known].mean()
        said += f" Mean surprise: {before:.2f} → {after:.2f} bits."
    return said


def show_tab(box: Box, reading: Reading, free: Reading, unit: int) -> None:
    box, trace = box.unrestricted(), reading.trace
    row, where, every_step = box.row(align="bottom"), Position((unit,)), (0, trace.steps - 1)
    what_if_tab.force_form(row, trace, reading.forces, where, every_step, (unit, unit))
    if not reading.forces:
        box.caption("Force any gate or state here, for some units and steps, to see what changes.")
        return
    what_if_tab.unforce_buttons(box.row(), trace, reading.forces)
    for reason in (idle := idle_reasons(reading.forces, trace)):
        box.text(reason, "info")
    if len(idle) < len(reading.forces):
        box.add(Panel("changes", _changes(reading, free)))


def _changes(reading: Reading, free: Reading) -> str:
    """The steps at which some character gained the most chance. A click goes there."""
    gains = (reading.probabilities - free.probabilities)[:, 1:]
    rows = ""
    for step in np.argsort(-gains.max(axis=1))[:_CHANGES]:
        gained = int(gains[step].argmax())
        context = visible(reading.text[max(0, step - _CONTEXT) : step + 1])
        name = character_name(reading.model.about.alphabet[gained])
        before, after = (each.probabilities[step, gained + 1] for each in (free, reading))
        rows += (
            f'<tr data-go="t={step}" data-lit="t={step}"><td>{step}</td>'
            f'<td class="nv-text">…{escape(context)}</td><td><kbd>{escape(name)}</kbd></td>'
            f"<td>{before:.1%}</td><td><b>{after:.1%}</b></td></tr>"
        )
    heads = ["Step", "The guesses that gained most, after", "Chance of", "Free", "Forced"]
    return markup.table(heads, rows)
