"""Fitting a presented page on one 1280×720 screen, since a clicker cannot scroll.

The heights are in pixels, and follow from the sizes in `display/static/page.css`.
"""

import math
from dataclasses import replace

from nnviz.display.scene import Scene
from nnviz.display.squeezing import squeeze
from nnviz.views.blocks import Chart, Choices, Text
from nnviz.views.view import PANELS, View

_BELOW_PICTURE, _BELOW_BAR = 258, 550  # The player leaves this much, with and without its picture.
_LOWEST_CHART = 170
_CAPTION, _TEXT = (23, 190), (32, 130)  # These are a line's height, and the characters in it.
_GAP = 8


def fills_screen(view: View) -> bool:
    """A presented lesson shares the screen with its card, and makes its own room."""
    return view.presenting and not view.in_a_lesson


def leave_out(view: View, panel: str) -> None:
    """Open without a panel that has no room. The Panels menu or a link can still ask for it."""
    if fills_screen(view):
        open_with(view, [name for name in PANELS if view.has_panel(name) and name != panel])


def open_with(view: View, panels: list[str]) -> None:
    """A presented or embedded view shows these panels, unless its link names others."""
    if view.panels is not None and "panels" not in view.link and not view.in_a_lesson:
        view.panels = panels
        for menu in (each for each in view.blocks(Choices) if each.key == "panels"):
            menu.value = panels


def sharing_screen(view: View, scene: Scene, panel: str) -> Scene:
    """The scene, drawn lower if the screen must also hold this panel."""
    if fills_screen(view) and view.has_panel(panel):
        return replace(scene, html=f'<div class="nv-low nv-with-{panel}">{scene.html}</div>')
    return scene


def fit_charts(view: View) -> None:
    """Give the chart what the player and the words around it leave. Call it after adding those."""
    if not fills_screen(view):
        return
    room = _BELOW_PICTURE if any(map(view.has_panel, ["diagram", "equations"])) else _BELOW_BAR
    for text in (each for each in view.body.walk() if isinstance(each, Text)):
        height, across = _CAPTION if text.style == "caption" else _TEXT
        lines = sum(math.ceil(len(line) / across) for line in text.markdown.splitlines())
        room -= _GAP + height * lines
    for chart in view.blocks(Chart):
        squeeze(chart.figure, max(room, _LOWEST_CHART))
