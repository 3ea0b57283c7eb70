"""The Worksheet tab: the view's layer as an exercise on paper."""

from dataclasses import replace
from functools import partial
from html import escape

import numpy as np

from nnviz.core.errors import UserError
from nnviz.display.abilities import Worksheet
from nnviz.display.scene import Names, Position
from nnviz.display.worksheet import Sheet
from nnviz.views.box import Box
from nnviz.views.fields import switch, whole
from nnviz.views.layer.run import LayerRun, traced
from nnviz.views.layer.what_if_tab import row_length
from nnviz.views.link import Link
from nnviz.views.markdown import plain

MOST_PARAMETERS = 150

MOST_LINES = 80

VARIANT = whole(
    "variant", "Variant", "0 takes this view's numbers; any other seeds new ones.", 0, 0, 10**6
)

_FOLLOWS = switch("_sheet_follows", "Start at the player's step", "Untick it to name a step.")


def exercise(
    run: LayerRun, variant: int, steps: int, first: int = 0, where: Position | None = None
) -> Worksheet:
    """The trace of a few steps of one row, from numbers that print exactly.

    With `where`, it takes that row, and the state that the player has on reaching those steps.
    """
    module = run.make().eval().to(np.float64)
    arrays, source = run.editable(module), np.random.RandomState(variant)
    for name, values in arrays.items():
        drawn = source.randint(-9, 10, values.shape[::-1]).T / 10
        values[...] = drawn if variant else run.arrays[name].astype(float).round(2)
    row, states = where.row if where else 0, list(module.zero_states(1))
    arrays |= {name: arrays[name][:, row : row + 1] for name in states}
    arrays["input"] = arrays["input"][row : row + 1, :, first : first + steps]
    if where:
        reached = run.trace.states_reaching(row, range(first, first + steps))
        arrays |= {name: values.astype(float).round(2) for name, values in reached.items()}
    return traced(module, arrays, arguments=run.arguments)


def show(box: Box, run: LayerRun, where: Position) -> None:
    try:
        _offer(box, run, where)
    except UserError as error:
        box.text(plain(str(error)), "info")


def _pinned(row: Box, key: str, label: str, usual: int, low: int, high: int) -> int:
    """A number that is written into the link, so that a sheet and its key cannot come to differ."""
    row.link.put({key: max(low, min(row.link.index(key, usual), high))})
    return row.control(whole(key, label, "", usual, low, high), width=150)


def _offer(box: Box, run: LayerRun, where: Position) -> None:
    if (count := run.trace.worksheet_parameters()) > MOST_PARAMETERS:
        raise UserError(
            f"A worksheet takes up to {MOST_PARAMETERS} parameters, and this layer has "
            f"{count:,}. Choose smaller sizes."
        )
    row, available = box.row(align="bottom").unrestricted(), len(run.prepared.values)
    variant, (usual, most) = row.control(VARIANT, width=150), run.trace.worksheet_steps
    steps = _pinned(row, "sheet_steps", "Input steps", usual, 1, min(available, most))
    states = run.module.zero_states(1)
    # Other variants draw their own numbers, so the player's step means nothing to them.
    if not variant and _follows_player(row):
        length = row_length(run, where)
        steps, step = min(steps, length), min(box.link.index("t"), length - 1)
        first = run.trace.worksheet_start(step, length - steps)
        sheet = exercise(run, variant, steps, first, where).worksheet(first)
        start = "The sheet is cut where the player stands when you download it"
        start += ", and starts from the state there." if states else "."
    else:
        first = 0
        if "sheet_from" in box.link:
            first = _pinned(row, "sheet_from", "Input from step", 0, 0, available - steps)
        sheet = exercise(run, variant, steps, first).worksheet()
        start = "The sheet starts from the initial state." if states else ""
    if sheet.line_count > MOST_LINES:
        raise UserError(
            f"That makes {sheet.line_count} lines of working, and a sheet holds {MOST_LINES}. "
            "Take fewer steps or units."
        )
    if not variant:
        sheet = _with_words(sheet, run.names, range(first, first + steps))
    # The player may move between two downloads, so a sheet and its key show where they start.
    ending = f"{variant}-from-{first}.html" if first else f"{variant}.html"
    blank = partial(sheet.html, variant, False)
    row.download("Worksheet", blank, f"worksheet-{ending}", look="primary")
    row.download("Answer key", partial(sheet.html, variant, True), f"answers-{ending}")
    box.caption(
        f"Download each file, open it and print it. It has {sheet.line_count} lines of working, "
        f"from numbers rounded to two decimals. {start} Its steps have no forced gates and no "
        "dropout."
    )


def _with_words(sheet: Sheet, names: Names, steps: range) -> Sheet:
    """A class that has seen words on the screen must find them on paper too."""
    if names.steps is None:
        return sheet
    tokens = ", ".join(f"step {step} is “{escape(names.steps[step])}”" for step in steps)
    return sheet._replace(given=[f"<p>In the input, {tokens}.</p>", *sheet.given])


def _follows_player(row: Box) -> bool:
    """It does unless the link names a step."""

    def change(link: Link, follows: bool) -> None:
        link.put({"sheet_from": None if follows else link.index("t")})

    return row.control(replace(_FOLLOWS, default="sheet_from" not in row.link), change)
