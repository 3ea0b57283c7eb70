"""A layer's page: the player, the timeline and the tabs, as its trace allows."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from nnviz.core.listing import counted
from nnviz.core.loading import to_bytes
from nnviz.display.abilities import Picture, Scripted, Units, Worksheet
from nnviz.display.figure import Figure
from nnviz.display.forces import idle_reasons
from nnviz.display.ranking import PAGE, Rankings
from nnviz.display.scene import Position, Scene
from nnviz.display.shapes import shape_cards
from nnviz.display.trace import Trace
from nnviz.layers.recurrent.saturation import MOSTLY
from nnviz.learn.presets import Preset
from nnviz.views import find_units, projector
from nnviz.views.blocks import Panel
from nnviz.views.box import Box
from nnviz.views.controls.signal import SIGNAL_TITLES
from nnviz.views.fields import choice, switch
from nnviz.views.layer import (
    code_tab,
    download_tab,
    mixing_tab,
    weights_tab,
    what_if_tab,
    worksheet_tab,
)
from nnviz.views.layer.run import LayerRun
from nnviz.views.link import LONGEST_LINK, Link
from nnviz.views.markdown import plain
from nnviz.views.view import View


def show_layer(view: View, run: LayerRun, usual_watch: str, also_watch: str = "") -> None:
    link, trace, names = view.link, run.trace, run.names
    view.trace, view.facts = trace, trace.facts()
    view.watch("  \n".join(filter(None, [watch_words(link, run) or usual_watch, also_watch])))
    where = open_position(view, above_the_player(view, run), trace)
    if isinstance(trace, Picture):
        scene = trace.scene(where, names, with_sums="why" in link)
        about = "Every step on one axis. The player reads out its values."
        figure = partial(trace.figure, where, names)
        player_and_timeline(view, run, scene, figure, about, trace.remarks(where))
    else:
        run.chosen.caption(view.body, run.prepared)
    layer_tabs(view, run, where)


def player_and_timeline(
    view: View,
    run: LayerRun,
    scene: Scene,
    figure: Callable[[], Figure],
    about: str,
    remarks: Sequence[str] = (),
) -> None:
    """The figure is made only if its panel is shown."""
    if "question" in view.link:
        scene = projector.sharing_screen(view, scene, "answer")
    view.player(projector.sharing_screen(view, scene, "timeline"))
    if view.has_panel("timeline"):
        view.chart(view.body, "timeline", figure(), about)
        if remarks:
            view.body.text("  \n".join(map(plain, remarks)))
    run.chosen.caption(view.body, run.prepared)
    projector.fit_charts(view)


def above_the_player(view: View, run: LayerRun) -> Box:
    """A box with what must be known before the result is read."""
    for sentence in run.trace.idle_options():
        view.link.inform(sentence)
    box = view.body.box()
    run.chosen.say_what_is_left_out(box, (0, True) in run.module.places())
    if view.link.text("signal") == "upload" and (share := run.trace.saturation()) > MOSTLY:
        warning = (
            f"Your data saturates {share:.0%} of the gates, so it is far larger than these weights "
            "expect. Scale it as in training, or choose a Scaling in the sidebar."
        )
        box.text(warning, "warning")
    if view.link.too_long:
        warning = (
            f"This view's link is longer than {LONGEST_LINK:,} characters, and may be cut short "
            "when it is sent. Share the saved module instead; Inspect opens it."
        )
        box.text(warning, "warning")
        box.download(
            "Download the saved module", partial(to_bytes, run.module), "module.safetensors"
        )
    return box


def layer_tabs(
    view: View, run: LayerRun, where: Position, compared: download_tab.Compared | None = None
) -> None:
    def shapes(box: Box) -> None:
        box.add(Panel("shapes", shape_cards(run.trace.shapes()) + run.trace.shapes_note(where.row)))

    def find(box: Box) -> None:
        columns = run.chosen.columns(run.prepared, where.row)
        find_units.show(box, find_units.Searchable(run.trace, where, None, run.names, columns))

    trace = run.trace
    tabs = {"shapes": shapes, "weights": lambda box: weights_tab.show(box, run, where)}
    if isinstance(trace, Picture):
        tabs["mixing"] = lambda box: mixing_tab.show(view, box, trace, where.row, run.names)
    if isinstance(trace, Units):
        tabs["whatif"] = lambda box: what_if_tab.show(view, box, run, where)
        if trace.quantities(where):
            tabs["find"] = find
    if isinstance(trace, Scripted):
        tabs["code"] = lambda box: code_tab.show(box, trace)
    tabs["download"] = lambda box: download_tab.show(view, box, run, where, compared)
    if isinstance(trace, Worksheet):
        tabs["worksheet"] = lambda box: worksheet_tab.show(box, run, where)
    if isinstance(trace, Picture) and view.panels is None:  # A picture pushes the tabs off screen.
        view.points_to_tabs = "Shapes, weights, what if?"
    view.tabs(tabs)


def watch_words(link: Link, run: LayerRun) -> str:
    if run.edits or run.forces:
        counts = (len(run.edits), "edited value"), (len(run.forces), "forced gate")
        changed = " and ".join(counted(n, word) for n, word in counts if n)
        if not isinstance(run.trace, Units):
            return f"**Changed:** {changed}."
        idle = idle_reasons(run.forces, run.trace)
        more = idle[0] if idle else "The *What if?* tab, below the timeline, shows the effect."
        return f"**Changed:** {changed}. {more}"
    if run.preset is None:
        return ""
    aside = other_signal(link, run.preset)
    return f"**{run.preset.title}.** {plain(run.preset.watch, 2000)}{aside}"


def other_signal(link: Link, preset: Preset) -> str:
    """What a preset is said to do holds only for its own signal."""
    made_for = preset.view.get("signal", link.text("signal"))
    if made_for == link.text("signal"):
        return ""
    return f" (Made for another signal: {plain(SIGNAL_TITLES.get(made_for, made_for))}.)"


def open_position(view: View, box: Box, trace: Trace, row: int | None = None) -> Position:
    """The layer, direction, page of units and, unless it is given, row that the link asks for."""
    link = view.link
    row = link.within("row", trace.batch) if row is None else row
    if not isinstance(trace, Units):
        return Position((), row=row)
    layer = link.within("layer", max(trace.places)[0] + 1)
    reverse = (layer, True) in trace.places and link.get(switch("reverse"))
    where = Position((), layer, reverse, row)
    rankings = trace.rankings(where)
    units = _page_of_units(box, rankings) if rankings.count > PAGE else range(rankings.count)
    return replace(where, units=tuple(units))


def _page_of_units(box: Box, rankings: Rankings) -> list[int]:
    link, count = box.link, rankings.count
    order = choice("rank", "Order of units", "Which units come first.", rankings.titles)
    units = rankings.ordered(link.get(order))
    pages = {
        str(first // PAGE): f"{first + 1} to {min(first + PAGE, count)} of {count}"
        for first in range(0, count, PAGE)
    }
    # A link that names a unit opens on its page, however the ranking has moved.
    unit = link.within("unit", count)
    if link.text("units") not in pages:
        link.put({"units": units.index(unit) // PAGE if "unit" in link else 0})

    def reorder(link: Link, name: str) -> None:
        link.put({"rank": name, "units": 0, "unit": None})

    def turn(link: Link, page: str) -> None:
        link.put({"units": page, "unit": None})

    row = box.row(align="center")
    look: dict[str, Any] = {"shows_label": False, "width": 190}
    row.control(order, reorder, **look)
    menu = choice("units", "Page of units", "Which units are on screen.", pages)
    first = int(row.control(menu, turn, **look)) * PAGE
    row.caption(f"{PAGE} units at a time. Dead on this input: {rankings.dead_count()} of {count}.")
    return units[first : first + PAGE]
