"""What all figures share. A figure is a plain dict in Plotly's form.

Dicts build several times faster than graph objects. Colours fade to transparent rather than to
white, so one figure suits both themes.
"""

from html import escape
from typing import Any

import numpy as np

from nnviz.core.arrays import Array
from nnviz.display.scene import encode

Figure = dict[str, Any]

NEGATIVE, POSITIVE, NEUTRAL = "#2f7ed8", "#e0503c", "#7f8c9a"
CLEAR = "rgba(0,0,0,0)"
TOP = 28
_STROKES = {"solid": "solid", "dot": "dotted"}  # These are CSS's words for Plotly's.


def fade(colour: str, alpha: float) -> str:
    red, green, blue = bytes.fromhex(colour[1:])
    return f"rgba({red},{green},{blue},{alpha})"


def largest(*arrays: Array) -> float:
    """The largest finite magnitude; 1 if there is none."""
    return max(float(np.abs(each[np.isfinite(each)]).max(initial=0)) for each in arrays) or 1.0


def with_gaps(values: Array) -> Array:
    """NaN, which Plotly leaves out, for whatever is not finite."""
    return np.where(np.isfinite(values), values, np.nan)


def as_label(words: str) -> str:
    """Someone's words, safe from Plotly, which reads tags in its labels."""
    # It also fills in anything of the form %{name}.
    return escape(words[:40], quote=False).replace("%{", "&#37;{")


def base_layout(height: int, **margin: int) -> dict[str, Any]:
    return {
        "height": height,
        "margin": {"l": 56, "r": 12, "t": TOP, "b": 44} | margin,
        "paper_bgcolor": CLEAR,
        "plot_bgcolor": CLEAR,
        "dragmode": False,
        "hovermode": "closest",
        "template": {"layout": {}},
    }


def packed(value: Any) -> Any:
    """A figure with its arrays in base64, ready for JSON."""
    if isinstance(value, np.ndarray):
        return encode(value)
    if isinstance(value, dict):
        return {key: packed(each) for key, each in value.items()}
    if isinstance(value, list):  # Most lists hold numbers, and a call for each would be slow.
        return [each if isinstance(each, (int, float)) else packed(each) for each in value]
    return value


def enlarged(figure: Figure) -> Figure:
    """The same figure with type that reads from the back of a room."""
    layout, factor = figure["layout"], 1.5
    layout["font"] = {"size": 12 * factor}
    layout["height"] = round(layout["height"] * 1.25)
    layout["margin"] |= {side: round(layout["margin"][side] * factor) for side in "lrtb"}
    for note in layout.get("annotations", []):
        note |= {"font": layout["font"], "xshift": note.get("xshift", 0) * factor}
    for name in (name for name in layout if name[1:5] == "axis"):
        layout[name]["tickfont"] = {"size": (12 if name[0] == "x" else 10) * factor}
    if "legend" in layout:
        layout["legend"]["font"] = layout["font"]
    return figure


def legend_html(figure: Figure) -> str:
    """The lines' names as HTML. On a narrow chart, Plotly's own legend would cover the lines."""
    entries = ""
    for each in figure["data"]:
        line = each["line"]
        stroke = _STROKES.get(line["dash"], "dashed")
        style = f"border-top:{line['width']}px {stroke} {line['color']}"
        entries += f'<span><i class="nv-key-line" style="{style}"></i>{each["name"]}</span>'
    return f'<div class="nv-key nv-key-lines">{entries}</div>'


def hover(axis: str, number_format: str) -> dict[str, str]:
    """A trace's value under the pointer. A format inside the template would write − as a hyphen."""
    return {"hovertemplate": f"%{{{axis}}}", f"{axis}hoverformat": number_format}
