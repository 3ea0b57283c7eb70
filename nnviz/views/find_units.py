"""The Find units tab, for any page that shows a recurrent trace."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from nnviz.core.arrays import Array
from nnviz.core.errors import UserError
from nnviz.display import findings
from nnviz.display.abilities import Units
from nnviz.display.finder import Findings, find_units
from nnviz.display.properties import TEXT_PROPERTIES
from nnviz.display.scene import NO_NAMES, Names, Position
from nnviz.display.text import in_words
from nnviz.views.blocks import Panel, TextBox
from nnviz.views.box import Box
from nnviz.views.link import Link
from nnviz.views.markdown import plain

_LISTED = 5
_OF_TEXT = {name.replace(" ", "_"): name for name in TEXT_PROPERTIES}
_EXAMPLE_PATTERN = r"[A-Z]\w+"


@dataclass(frozen=True)
class Searchable:
    """A part of a trace, and what is known of its steps."""

    trace: Units
    where: Position
    tokens: Sequence[str] | None = None
    names: Names = NO_NAMES
    # By its name, a function that gives a column's value at each step.
    columns: Mapping[str, Callable[[], Array]] = field(default_factory=dict)
    quantity: str = ""  # This is the one that the page shows, if it shows only one.


def show(box: Box, subject: Searchable) -> None:
    box, trace, where = box.unrestricted(), subject.trace, subject.where
    unit = box.link.index("unit", where.units[0])
    unit = unit if unit in where.units else where.units[0]
    try:
        wanted = _property(box.row(align="bottom"), subject)
        found = find_units(trace, wanted, tokens=subject.tokens, row=where.row)
    except UserError as error:
        box.text(plain(str(error)), "info")
        quantity = subject.quantity or next(iter(trace.quantities(where)))
        box.add(Panel("found", _open_unit(subject, unit, quantity, None)))
        return

    listed = found[:_LISTED]
    own = next(
        each for each in found if (each.unit, each.layer, each.reverse) == (unit, *where.place)
    )
    quantity = subject.quantity or own.quantity

    def choose(link: Link, cells: Mapping[str, str]) -> None:
        """Open the unit at the step where it most says that the property holds."""
        for match in (each for index, each in enumerate(listed) if str(index) in cells):
            (spot,) = match.highest(1) if match.sign > 0 else match.lowest(1)
            link.put({"layer": match.layer, "reverse": int(match.reverse), "unit": match.unit})
            link.put({"units": None, "t": spot.step})
            link.put({"colour": match.quantity} if subject.quantity else {})
            link.moves_player = True

    ticked = own if own.quantity == quantity else None
    left = findings.ranking_table(listed, ticked, len(trace.places) > 1) + findings.verdict(found)
    right = _open_unit(subject, unit, quantity, found)
    box.add(
        Panel("found", f'<div class="nv-found"><div>{left}</div><div>{right}</div></div>', choose)
    )


def _property(row: Box, subject: Searchable) -> Any:
    titles: dict[str, str] = {}
    if subject.tokens is not None:
        titles |= {key: name.capitalize() for key, name in _OF_TEXT.items()}
        titles["pattern"] = "A regular expression"
        if not set('"“') & set("".join(subject.tokens)):
            # The tab opens on the first entry, which should be one that has something to show.
            titles["inside_quotes"] = titles.pop("inside_quotes")
    if subject.columns:
        titles["column"] = "A column of the data"
    titles["stretch"] = "A stretch that I mark"
    kind = row.menu("find", "Find the units that track", titles, width=230)
    if kind == "pattern":
        pattern = row.link.text("pattern") or _EXAMPLE_PATTERN
        help = r"Plain letters find themselves. [aeiou] finds vowels, and \d+ numbers."
        row.add(TextBox("pattern", "Regular expression", pattern, _set_pattern, help))
        return pattern
    if kind == "column":
        names = {str(index): name[:60] for index, name in enumerate(subject.columns)}
        index = row.menu("find_column", "Column", names, width=230)
        if len(names) == 1:
            row.text(f"**{plain(names[index])}**")
        return list(subject.columns.values())[int(index)]()
    if kind == "stretch":
        steps = subject.trace.steps
        marked = row.span("marked", "Marked steps", steps, (steps // 4, steps // 2))
        if subject.tokens is not None:
            row.box(width=300).caption(plain(findings.quoted(subject.tokens, marked)))
        return marked
    return _OF_TEXT[kind]


def _set_pattern(link: Link, pattern: str) -> None:
    link.put({"pattern": pattern or None})  # It is not stripped, since a space is worth finding.


def _open_unit(subject: Searchable, unit: int, quantity: str, found: Findings | None) -> str:
    every = subject.trace.quantities(subject.where)[quantity]
    if unit >= every.shape[1]:  # A projection leaves fewer hidden values than units.
        return ""
    title = f"Unit {unit}'s {in_words(quantity)}"
    top = f"<p>{title}</p>" if found is None else findings.overlay(found, every[:, unit], title)
    return top + findings.extremes(every[:, unit], subject.tokens, subject.names)
