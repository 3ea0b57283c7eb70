"""Making a figure lower than it was drawn, without letting its labels collide."""

import re
from html import unescape
from typing import Any

import numpy as np

from nnviz.display.figure import Figure

_SMALL_TYPE = 15
_LINE_HEIGHT = 1.25
_LOWEST_TRACED_BAND = 8  # In a lower band, the line that traces a unit would hide its colour.
_CHARACTERS_IN_MARGIN = 30  # About this many fit in an enlarged timeline's margin, in small type.


def squeeze(figure: Figure, height: int) -> None:
    """Keep an enlarged figure within `height` pixels. A timeline keeps all its rows."""
    layout = figure["layout"]
    if layout["height"] <= height:
        return
    shrunk, margin = height / layout["height"], layout["margin"]
    layout["height"] = height
    bands = layout.get("meta", {}).get("nnviz", {}).get("bands", [])
    if any(band["height"] * shrunk < _LOWEST_TRACED_BAND for band in bands):
        figure["data"] = [each for each in figure["data"] if each.get("hoverinfo") != "skip"]
    titles = [note for note in layout.get("annotations", []) if note.get("xshift")]
    if crowded := _titles_collide(titles, height - margin["t"] - margin["b"]):
        margin |= {"t": _SMALL_TYPE + 10, "b": 4, "pad": 0}
        layout["xaxis"]["tickfont"] = {"size": _SMALL_TYPE}
        for title in titles:
            title |= {"text": _in_fewer_lines(title["text"]), "font": {"size": _SMALL_TYPE}}
    # A longer title takes the place of its row's tick labels.
    for axis in (each for name, each in layout.items() if name.startswith("yaxis")):
        if crowded or _ticks_collide(axis, height - margin["t"] - margin["b"]):
            axis["showticklabels"] = False


def _titles_collide(titles: list[dict[str, Any]], inner: int) -> bool:
    gaps = inner * np.abs(np.diff([each["y"] for each in titles]))
    heights = np.array(
        [(each["text"].count("<br>") + 1) * each["font"]["size"] * _LINE_HEIGHT for each in titles]
    )
    return bool(np.any(gaps < (heights[:-1] + heights[1:]) / 2))


def _ticks_collide(axis: dict[str, Any], inner: int) -> bool:
    if len(axis.get("tickvals", ())) < 2:
        return False
    pixels = inner * np.ptp(axis["domain"]) / np.ptp(axis["range"])
    return bool(np.diff(axis["tickvals"]).min() * pixels < 0.8 * axis["tickfont"]["size"])


def _in_fewer_lines(title: str) -> str:
    lines: list[str] = []
    for part in title.split("<br>"):
        if lines and len(unescape(re.sub("<.*?>", "", lines[-1] + part))) < _CHARACTERS_IN_MARGIN:
            lines[-1] += f" {part}"
        else:
            lines.append(part)
    return "<br>".join(lines)
