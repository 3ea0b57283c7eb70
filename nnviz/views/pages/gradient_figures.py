"""The Gradients page's charts: the gradient's size by distance, and the influence map."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from nnviz.core.arrays import Array
from nnviz.display.figure import NEUTRAL, POSITIVE, Figure, base_layout, fade, hover
from nnviz.learn.gradient_flow import Flow

LINES = {"RNN": (NEUTRAL, "dot"), "GRU": ("#009e73", "dash"), "LSTM": ("#2f7ed8", "solid")}
OTHER_LINE = ("#cc79a7", "dashdot")
DECADES = 8  # The influence map's colours span this many powers of ten.


def size_figure(flows: Mapping[str, Flow]) -> Figure:
    def line(name: str, sizes: Array, colour: str, dash: str, width: float) -> dict[str, Any]:
        style = {"color": colour, "dash": dash, "width": width}
        y = np.where(np.isfinite(sizes) & (sizes > 0), sizes, np.nan)
        return {"y": y, "name": name, "mode": "lines", "line": style, **hover("y", ".2e")}

    data = [
        line(f"{name} {each.fate}", each.sizes, *LINES.get(name, OTHER_LINE), 3)
        for name, each in flows.items()
    ]
    data.append(line("LSTM's product of forget gates", flows["LSTM"].kept, "#e69f00", "solid", 1.5))
    last = flows["LSTM"].trace.steps - 1
    axis = {
        "title": {"text": "← steps back from the last output", "standoff": 4},
        "fixedrange": True,
    }
    layout: dict[str, Any] = base_layout(225, l=70, t=4, b=44) | {
        "xaxis": axis | {"range": [last + 0.5, -0.5], "zeroline": False},
        "yaxis": {"title": {"text": "gradient size"}, "type": "log", "exponentformat": "power"}
        | {"fixedrange": True, "nticks": 6},
        "showlegend": False,
        "meta": {"nnviz": {"origin": last, "spacing": -1, "bands": []}},
    }
    layout["margin"]["autoexpand"] = False  # The player's cursor counts on these margins.
    return {"data": data, "layout": layout}


def influence_figure(sizes: Array) -> Figure:
    with np.errstate(all="ignore"):
        decades = np.log10(np.where(np.isfinite(sizes) & (sizes > 0), sizes, np.nan))
    top = int(np.ceil(np.nanmax(decades, initial=-300)))
    ticks = list(range(top - DECADES, top + 1, 2))
    heatmap = {
        "type": "heatmap",
        "z": decades,
        "zmin": ticks[0],
        "zmax": top,
        "colorscale": [[0, fade(POSITIVE, 0.06)], [1, POSITIVE]],
        "colorbar": {
            "tickvals": ticks,
            "ticktext": [f"10<sup>{tick}</sup>".replace("-", "−") for tick in ticks],
        },
        "hoverongaps": False,
        "zhoverformat": ".1f",
        "hovertemplate": "input %{x} moves output %{y} by 10<sup>%{z}</sup><extra></extra>",
    }
    axis = {"fixedrange": True, "showgrid": False, "zeroline": False}
    layout = base_layout(400) | {
        "xaxis": axis | {"title": {"text": "input step"}},
        "yaxis": axis | {"title": {"text": "output step"}, "autorange": "reversed"},
    }
    return {"data": [heatmap], "layout": layout}
