"""Rows of lines and heatmaps on one time axis, as a Plotly figure in plain dicts.

Dicts build several times faster than graph objects. Colours fade to transparent rather than to
white, so one figure suits both themes.
"""

from collections.abc import Mapping, Sequence
from html import escape
from typing import Any

import numpy as np

from nnviz.kernels.arrays import Array
from nnviz.views.scene import encode

Figure = dict[str, Any]

NEGATIVE, POSITIVE, NEUTRAL = "#2f7ed8", "#e0503c", "#7f8c9a"
LINE_COLOURS = (NEUTRAL, "#2f9fc9", "#c9822f", "#8f7ae5", "#009e73", "#cc79a7")
DASHES = ("solid", "dot", "dash", "dashdot")
CLEAR = "rgba(0,0,0,0)"
GAP, TOP, BOTTOM = 12, 28, 8
TRACED_UNITS = 4  # up to this many units, a line in each band shows the exact shape
OUTLINES = 32
MARKS = 1500  # NaN crosses in one row, before they are thinned


def fade(colour: str, alpha: float) -> str:
    red, green, blue = bytes.fromhex(colour[1:])
    return f"rgba({red},{green},{blue},{alpha})"


def largest(*arrays: Array) -> float:
    """The largest finite magnitude; 1 if there is none."""
    return max(float(np.abs(each[np.isfinite(each)]).max(initial=0)) for each in arrays) or 1.0


def text(words: str) -> str:
    """Plotly reads tags in its labels; this keeps someone's words as words."""
    return escape(words[:40], quote=False)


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


class Timeline:
    """Add rows from the top down, then take `figure()`. Step t is drawn at `origin + t·spacing`."""

    def __init__(self, low: float, high: float, origin: float = 0, spacing: float = 1) -> None:
        self.range = [low - 0.5, high + 0.5]
        self.cursor: dict[str, Any] = {"origin": origin, "spacing": spacing, "bands": []}
        self.data: list[dict[str, Any]] = []
        self._shapes: list[dict[str, Any]] = []
        self._rows: list[tuple[str, int, dict[str, Any]]] = []

    def row(self, title: str, height: int, **axis: Any) -> None:
        self._rows.append((title, height, axis or {"nticks": 4, "zeroline": True}))

    @property
    def _axis(self) -> str:
        return f"y{len(self._rows)}" if len(self._rows) > 1 else "y"

    def add(self, **trace: Any) -> None:
        self.data.append({"type": "scatter", "yaxis": self._axis, **trace})

    def along_steps(self) -> dict[str, float]:
        return {"x0": self.cursor["origin"], "dx": self.cursor["spacing"]}

    def lines(self, title: str, series: Mapping[str, Array], height: int = 72, **x: Any) -> None:
        """A row of lines, whose title doubles as their key."""
        key = []
        self.row(title, max(height, 15 * (len(series) + 1)))
        for index, (name, values) in enumerate(series.items()):
            colour, dash = LINE_COLOURS[index % len(LINE_COLOURS)], DASHES[index % len(DASHES)]
            self.add(
                y=np.where(np.isfinite(values), values, np.nan),
                name=text(name),
                mode="lines+markers" if len(values) <= 64 else "lines",
                line={"color": colour, "width": 2, "dash": dash},
                marker={"size": 5},
                hovertemplate="%{y:.3f}",
                **x,
            )
            stroke = "━━" if dash == "solid" else "╍╍"
            short = text(name if len(name) <= 15 else name[:14] + "…")
            key.append(f'<span style="color:{colour}">{stroke}</span> {short}')
        self._rows[-1] = "<br>".join([f"<b>{title}</b>", *key]), *self._rows[-1][1:]

    def heat(
        self,
        title: str,
        values: Array,
        units: Sequence[int] | Sequence[str],
        colour: str = NEUTRAL,
        limit: float | None = None,
        picks: bool = True,
        **x: float,
    ) -> None:
        """(steps, units) as bands: from 0 to 1 in `colour`, or within ±`limit` in two colours."""
        count, low, high = len(units), -(limit or 0), limit or 1
        if limit:
            scale = [[0, NEGATIVE], [0.5, fade(NEUTRAL, 0.08)], [1, POSITIVE]]
            ends = [f'<span style="color:{end}">■</span>' for end in (NEGATIVE, POSITIVE)]
            key = f"{ends[0]} −{limit:.3g}  {ends[1]} +{limit:.3g}"
        else:
            scale = [[0, fade(colour, 0.06)], [1, fade(colour, 0.85)]]
            key = (
                f'<span style="color:{colour}">□</span> 0  <span style="color:{colour}">■</span> 1'
            )
        # A bare number beside a band would read as a value, so the first says what it counts.
        counted = count > 8 and list(units) == sorted(units)  # so the rest can be inferred
        ticks = list(range(0, count, 3 if counted else 1)) if count > 1 else []
        word = "unit " if picks else "ch. " * isinstance(units[0], int)
        self.row(
            f'<span style="color:{colour}">▍</span><b>{title}</b><br>{key}',
            max(int(np.clip(count * 18, 40, 112)), 11 * len(ticks)),
            range=[count - 0.5, -0.5],
            tickvals=ticks,
            ticktext=[f"{word * (tick == 0)}{units[tick]}" for tick in ticks],
            showgrid=False,
            zeroline=False,
        )
        finite, x = np.isfinite(values), x or self.along_steps()
        self.add(
            type="heatmap",
            z=np.where(finite, values, np.nan).T,
            zmin=low,
            zmax=high,
            colorscale=scale,
            showscale=False,
            hoverongaps=False,
            name=title,
            hovertemplate="%{z:.3f}",
            **x,
        )
        if count <= TRACED_UNITS and len(values) > 1:
            share = (np.where(finite, values, np.nan).clip(low, high) - low) / (high - low)
            # One trace for all bands, broken by NaN: Plotly's time goes by the number of traces.
            y = np.vstack([np.arange(count) + 0.38 - 0.76 * share, np.full(count, np.nan)])
            times = np.tile(x["x0"] + x["dx"] * np.arange(len(y), dtype="f4"), count)
            line = {"color": "rgba(128,128,128,0.95)", "width": 1.25, "shape": "hvh"}
            self.add(x=times, y=y.T.ravel().astype("f4"), mode="lines", line=line, hoverinfo="skip")
        steps, bands = np.nonzero(~finite)
        thinned = slice(None, None, len(steps) // MARKS + 1)
        places = x["x0"] + steps[thinned] * x["dx"]
        self.marks("not a finite number", places, bands[thinned], "x-thin", size=5)
        if picks:
            self.cursor["bands"].append({"axis": self._axis, "units": list(units)})

    def at(self, steps: Array) -> Array:
        return self.cursor["origin"] + steps * self.cursor["spacing"]

    def marks(
        self, name: str, x: Array, y: Array, symbol: str, colour: str = NEUTRAL, size: int = 10
    ) -> None:
        if len(x):
            marker = {"symbol": symbol, "size": size, "color": colour}
            marker["line"] = {"color": colour, "width": size / 5}
            self.add(x=x, y=y, mode="markers", marker=marker, name=name, hoverinfo="name")

    def outline(self, label: str, steps: Array) -> None:
        """In the latest row, frame each run of steps that a boolean mask holds."""
        line = {"color": POSITIVE, "width": 2, "dash": "dot"}
        edges = np.flatnonzero(np.diff(steps, prepend=False, append=False)).reshape(-1, 2)
        for left, right in self.at(edges[:OUTLINES] - 0.5).tolist():
            box = {"x0": left, "x1": right, "y0": 0, "y1": 1, "yref": f"{self._axis} domain"}
            words = {"text": label, "font": {"size": 11}, "textposition": "top center"}
            self._shapes.append({"type": "rect", "line": line, "label": words, **box})

    def light_taps(self, offsets: Sequence[float]) -> None:
        """In the latest row, light what the current step reads, relative to the cursor."""
        self.cursor["taps"] = {"axis": self._axis, "offsets": list(offsets)}

    def figure(self, labels: Sequence[str] | None = None) -> Figure:
        inner = sum(height + GAP for _, height, _ in self._rows) - GAP
        layout = base_layout(inner + TOP + BOTTOM, l=150, b=BOTTOM)
        layout |= {"showlegend": False, "annotations": [], "meta": {"nnviz": self.cursor}}
        layout["shapes"] = self._shapes
        layout["xaxis"] = {
            "range": self.range,
            "side": "top",
            "anchor": "y",
            "fixedrange": True,
            "showgrid": False,
            "zeroline": False,
            "tickformat": "d",
        }
        if labels is not None and len(labels) <= 120:
            ticks = {"tickvals": list(range(len(labels))), "ticktext": list(map(text, labels))}
            layout["xaxis"] |= ticks | {"tickangle": 0}
        elif self.range[1] - self.range[0] <= 24:
            layout["xaxis"]["dtick"] = 1
        top = inner
        for index, (title, height, axis) in enumerate(self._rows):
            domain = [max(0, (top - height) / inner), top / inner]
            name = f"yaxis{index + 1 if index else ''}"
            layout[name] = {"domain": domain, "fixedrange": True, "tickfont": {"size": 10}, **axis}
            layout["annotations"].append(
                {"text": title, "x": 0, "y": sum(domain) / 2, "xref": "paper", "yref": "paper"}
                | {"xanchor": "left", "yanchor": "middle", "xshift": -148, "align": "left"}
                | {"showarrow": False, "font": {"size": 12}}
            )
            top -= height + GAP
        return {"data": self.data, "layout": layout}


def packed(value: Any) -> Any:
    """A figure with its arrays in base64, ready for JSON."""
    if isinstance(value, np.ndarray):
        return encode(value)
    if isinstance(value, dict):
        return {key: packed(each) for key, each in value.items()}
    return [packed(each) for each in value] if isinstance(value, list) else value


def enlarged(figure: Figure, factor: float = 1.5) -> Figure:
    """The same figure with type that reads from the back of a room."""
    layout = figure["layout"]
    layout["font"] = {"size": 12 * factor}
    layout["height"] = round(layout["height"] * 1.25)
    layout["margin"] = {side: round(size * factor) for side, size in layout["margin"].items()}
    for note in layout.get("annotations", []):
        note |= {"font": layout["font"], "xshift": note.get("xshift", 0) * factor}
    for name in (name for name in layout if name[1:5] == "axis"):
        layout[name]["tickfont"] = {"size": (12 if name[0] == "x" else 10) * factor}
    if "legend" in layout:
        layout["legend"]["font"] = layout["font"]
    return figure
