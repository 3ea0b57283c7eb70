"""A trace outside the app: as a Plotly figure, as one offline HTML file, or in a notebook."""

import json
import os
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from html import escape
from string import Template
from typing import Any, NamedTuple

from nnviz.core import saved_file
from nnviz.core.errors import UserError
from nnviz.display.abilities import Picture
from nnviz.display.figure import Figure, packed
from nnviz.display.mixing_scene import MIXING_HTML, with_mixing
from nnviz.display.scene import (
    NO_NAMES,
    Names,
    Place,
    Position,
    Scene,
    asset,
    player_script,
    player_style,
)
from nnviz.display.trace import Trace

MOST_BYTES = 20_000_000  # A file takes no batch row or layer that would bring it past this size.
MOST_STEPS = 20_000  # One file holds this many steps × layers × directions.
MOST_VALUES = 2_500_000
_LAST_WORDS = 10_000  # These bytes are kept for the notes on what a file holds.


class Pictures(NamedTuple):
    """What a page draws in place of a trace's own pictures, such as the trace beside others."""

    title: str
    places: Sequence[Place]
    scene: Callable[[Position], Scene]  # It holds its sums.
    figure: Callable[[Position], Figure]


def _drawable(trace: Trace) -> Picture:
    if not isinstance(trace, Trace):
        kind = type(trace).__name__
        raise UserError(f"This takes a trace, as from module.trace(x), not this {kind}.")
    if not isinstance(trace, Picture) or not trace.is_drawable:
        raise UserError(
            f"There is no picture for {trace!r}. Trace a recurrent layer, attention, a "
            "convolution, a pool or a Sequential of the last two, on at least one batch row. Of "
            "any other container, take one child's trace, as in trace.layer(0). "
            "nnviz.capture(module, x) draws the output of any layer."
        )
    return trace


def plot(
    trace: Trace,
    *,
    layer: int = 0,
    reverse: bool = False,
    row: int = 0,
    units: Sequence[int] | None = None,
    names: Sequence[str] = (),
) -> Any:
    """The timeline of a trace as a Plotly figure, for one `layer`, direction and batch `row`.

    Of a wide layer it draws the 16 most active units, unless `units` says which.
    `names` label the input's channels.

    >>> figure = plot(LSTM(2, 4).trace(np.ones((5, 2))), units=[0, 3], names=["north", "east"])
    """
    import plotly.graph_objects  # It is slow to load, so `import nnviz` leaves it out.

    trace = _drawable(trace)
    figure = trace.figure(trace.position(layer, reverse, row, units), Names(list(map(str, names))))
    figure["layout"] |= {"template": "plotly_white", "paper_bgcolor": None, "plot_bgcolor": None}
    figure["layout"]["dragmode"] = "zoom"
    figure["layout"]["xaxis"]["fixedrange"] = False
    return plotly.graph_objects.Figure(figure)


def export_html(
    trace: Trace,
    path: str | os.PathLike[str],
    *,
    units: Sequence[int] | None = None,
    names: Sequence[str] = (),
) -> None:
    """Write one file with the whole player, which needs no server and no network."""
    saved_file.write(path, page_html(trace, units, Names(list(map(str, names)))).encode())


def check_exportable(trace: Trace) -> Picture:
    """The trace itself, once it is known to have a picture that fits a file."""
    trace = _drawable(trace)
    if trace.steps * len(trace.places) > MOST_STEPS:
        raise UserError(
            f"{trace.steps:,} steps in {len(trace.places)} layers and directions are too many for "
            f"one file, which holds {MOST_STEPS:,} in all. Trace a shorter stretch, or use "
            "nnviz.plot."
        )
    if (count := trace.scene_values() * len(trace.places)) > MOST_VALUES:
        raise UserError(
            f"The pictures of this trace take {count:,} numbers, and one file holds "
            f"{MOST_VALUES:,}. Trace a shorter stretch, or use nnviz.plot."
        )
    return trace


def page_html(
    trace: Trace,
    units: Sequence[int] | None = None,
    names: Names = NO_NAMES,
    notes: Sequence[str] = (),
    opening: Position | None = None,
    start: Mapping[str, Any] | None = None,
    pictures: Pictures | None = None,
) -> str:
    """The page opens on the part `opening`, and `start` gives its player a `t`, `unit` or `why`."""
    trace = check_exportable(trace)
    pictures = pictures or Pictures(
        trace.name,
        trace.places,
        lambda where: with_mixing(trace.scene(where, names, True), trace, where.row, names),
        partial(trace.figure, names=names),
    )
    opening = opening or trace.position(*trace.places[0], 0, units)
    notes, rows = list(notes), 0
    views: list[str] = []
    room = MOST_BYTES - len(page_around(pictures.title, notes, "").encode()) - _LAST_WORDS
    while rows < trace.batch:
        added = []
        for place in pictures.places:
            where = trace.position(*place, rows, opening.units if place == opening.place else units)
            added.append(view_json(pictures.scene(where), pictures.figure(where)))
        room -= sum(len(each.replace("<", "\\u003c")) + 1 for each in added)
        if room < 0 and rows:  # The first row is bounded by MOST_STEPS.
            break
        views, rows = views + added, rows + 1
    if rows < trace.batch:
        notes.append(f"This file holds the first {rows} of {trace.batch} batch rows.")
    if len(opening.units) < (width := trace.rankings(opening).count):
        notes.append(f"It shows {len(opening.units)} of {width} units.")
    first = {"t": 0, "why": "", **vars(opening), "row": min(opening.row, rows - 1), **(start or {})}
    content = f'{{"views": [{",".join(views)}], "start": {json.dumps(first)}}}'
    return page_around(f"{pictures.title} on an input of shape {trace.input.shape}", notes, content)


def view_json(scene: Scene, figure: Figure) -> str:
    return json.dumps({"scene": scene.as_json(), "figure": packed(figure)})


def page_around(
    title: str,
    notes: Sequence[str],
    content: str,
    script: str = "",
    above: str = "",
    below: str = "",
) -> str:
    """`content` is JSON for the scripts, and `above` and `below` are markup around the player."""
    from plotly.offline import get_plotlyjs

    return Template(asset("export.html")).substitute(
        title=escape(title),
        above=above,
        below=f'<div class="nv">{MIXING_HTML}</div>{below}',
        notes=escape(" ".join([*notes, "Step with the arrow keys."])),
        style=player_style(),
        plotly=get_plotlyjs(),
        player=player_script() + asset("export.js") + script,
        views=content.replace("<", "\\u003c"),  # Now no text can end the script element.
    )


def still_page(title: str, markup: str) -> str:
    """The same page without a player, and so without its megabytes of scripts."""
    blanks = dict.fromkeys(("below", "notes", "plotly", "player", "views"), "")
    page = Template(asset("export.html"))
    return page.substitute(blanks, title=escape(title), above=markup, style=player_style())


def notebook_html(trace: Trace) -> str | None:
    """The exported page in a frame of its own, so that two traces cannot disturb each other."""
    try:
        page = page_html(trace)
    except UserError:
        return None  # The notebook then shows the trace's repr.
    return framed(page, f"{trace.name} trace", 860)


def framed(page: str, title: str, height: int) -> str:
    source = page.replace("&", "&amp;").replace('"', "&quot;")
    return (
        f'<iframe title="{escape(title)}" style="width:100%;height:{height}px;border:0" '
        f'srcdoc="{source}"></iframe>'
    )
