"""Rows of lines and heatmaps on one time axis.

Plotly's time goes by the number of axes and traces. So neighbouring heatmaps share one y axis,
which counts pixels from the top, and all the lines within them are one trace.
"""

import math
import textwrap
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from nnviz.core.arrays import Array
from nnviz.display.figure import (
    NEGATIVE,
    NEUTRAL,
    POSITIVE,
    TOP,
    Figure,
    as_label,
    base_layout,
    fade,
    hover,
    largest,
    with_gaps,
)

LINE_COLOURS = (NEUTRAL, "#2f9fc9", "#c9822f", "#8f7ae5", "#009e73", "#cc79a7")
DASHES = ("solid", "dot", "dash", "dashdot")
GAP, BOTTOM = 12, 8
TRACED_UNITS = 4  # Up to this many units, a line in each band shows the exact shape.
LINES = 4  # A signal with more channels than this is drawn as bands.
BANDS = 32
TITLE_CHARACTERS = 17
LABEL_CHARACTERS = 120  # About this many fit along the time axis.
LEGEND_CHARACTERS = 15  # About this many fit in the margin, beside a line's sample.
OUTLINES = 32
MARKS = 1500  # A row with more crosses than this shows only some.
# Plotly would otherwise measure every tick label, and lay the figure out twice.
_STILL_AXIS = {"fixedrange": True, "automargin": False, "ticklabeloverflow": "allow"}


class _Row(NamedTuple):
    title: str
    top: int
    bottom: int
    axis: str


class Timeline:
    """Add rows from the top down, then take `figure()`. Step t is drawn at `origin + t·spacing`."""

    def __init__(self, low: float, high: float, origin: float = 0, spacing: float = 1) -> None:
        self.range = [low - 0.5, high + 0.5]
        self.cursor: dict[str, Any] = {"origin": origin, "spacing": spacing, "bands": []}
        self.data: list[dict[str, Any]] = []
        self._shapes: list[dict[str, Any]] = []
        self._rows: list[_Row] = []
        self._traced: dict[str, list[Array]] = {}  # These are the x and y of each axis's lines.
        # Heatmaps that share an axis share its ticks.
        self._ticks: dict[str, dict[float, str]] = {}

    def _row(self, title: str, height: int, of_bands: bool) -> _Row:
        above = self._rows[-1] if self._rows else _Row("", 0, -GAP, "")
        axis = f"y{len(self._rows) + 1 if self._rows else ''}"
        if of_bands:
            axis = above.axis if above.axis in self._ticks else axis
            self._ticks.setdefault(axis, {})
        self._rows.append(_Row(title, above.bottom + GAP, above.bottom + GAP + height, axis))
        return self._rows[-1]

    @property
    def _axis(self) -> str:
        return self._rows[-1].axis

    def add(self, **trace: Any) -> None:
        self.data.append({"type": "scatter", "yaxis": self._axis, **trace})

    def along_steps(self) -> dict[str, float]:
        return {"x0": self.cursor["origin"], "dx": self.cursor["spacing"]}

    def lines(self, title: str, series: Mapping[str, Array], height: int = 72, **x: Any) -> None:
        """A row of lines, whose title doubles as their legend."""
        legend = []
        wrapped = {name: _wrapped(name) for name in series}
        legend_lines = sum(map(len, wrapped.values()))
        row = self._row(title, max(height, 15 * (legend_lines + 1)), of_bands=False)
        for index, (name, values) in enumerate(series.items()):
            colour, dash = LINE_COLOURS[index % len(LINE_COLOURS)], DASHES[index % len(DASHES)]
            self.add(
                y=with_gaps(values),
                name=as_label(name),
                mode="lines+markers" if len(values) <= 64 else "lines",
                line={"color": colour, "width": 2, "dash": dash},
                marker={"size": 5},
                **hover("y", ".3f"),
                **x,
            )
            stroke = "━━" if dash == "solid" else "╍╍"
            short = "<br>".join(map(as_label, wrapped[name]))
            legend.append(f'<span style="color:{colour}">{stroke}</span> {short}')
        self._rows[-1] = row._replace(title="<br>".join([f"<b>{title}</b>", *legend]))

    def heat(
        self,
        title: str,
        values: Array,
        units: Sequence[int] | Sequence[str],
        colour: str = NEUTRAL,
        limit: float | None = None,
        picks: bool = True,
        about: str = "",
        **x: Any,
    ) -> None:
        """(steps, units) as bands: from 0 to 1 in `colour`, or within ±`limit` in two colours.

        `about` names the quantity, so that pointing at its term or its wire lights this row.
        """
        count, low, high = len(units), -(limit or 0), limit or 1
        if limit:
            scale = [[0, NEGATIVE], [0.5, fade(NEUTRAL, 0.08)], [1, POSITIVE]]
            ends = [f'<span style="color:{end}">■</span>' for end in (NEGATIVE, POSITIVE)]
            legend = f"{ends[0]} −{limit:.3g}  {ends[1]} +{limit:.3g}"
        else:
            scale = [[0, fade(colour, 0.06)], [1, fade(colour, 0.85)]]
            legend = (
                f'<span style="color:{colour}">□</span> 0  <span style="color:{colour}">■</span> 1'
            )
        # A bare number beside a band would read as a value, so the first says what it counts.
        counted = picks and list(units) == sorted(units)  # Then a reader can infer the rest.
        every = 3 if count > 8 and (counted or not picks) else 2 if count > 4 and counted else 1
        ticks = list(range(0, count, every)) if count > 1 else []
        word = "unit " if picks else "ch. " if isinstance(units[0], int) else ""
        # A long title would run into the bands' labels, so its first word gets a line of its own.
        is_long = len(title) > TITLE_CHARACTERS and "<" not in title
        words = title.replace(" ", "</b><br><b>", 1) if is_long else title
        row = self._row(
            f'<span style="color:{colour}">▍</span><b>{words}</b><br>{legend}',
            max(40 if count <= 2 else 54 if count <= 8 else 112, 11 * len(ticks)),
            of_bands=True,
        )
        band = (row.bottom - row.top) / count
        middles = row.top + band * (np.arange(count) + 0.5)
        labels = {middles[tick].item(): f"{'' if tick else word}{units[tick]}" for tick in ticks}
        self._ticks[row.axis] |= labels
        values, x = with_gaps(values), x or self.along_steps()
        self.add(
            type="heatmap",
            z=values.T,
            y=np.linspace(row.top, row.bottom, count + 1),
            zmin=low,
            zmax=high,
            colorscale=scale,
            showscale=False,
            hoverongaps=False,
            name=title,
            **hover("z", ".3f"),
            **x,
        )
        if count <= TRACED_UNITS and len(values) > 1:
            share = (values.clip(low, high) - low) / (high - low)
            y = np.vstack([middles + band * (0.38 - 0.76 * share), np.full(count, np.nan)])
            times = np.tile(x["x0"] + x["dx"] * np.arange(len(y)), count)
            self._traced.setdefault(row.axis, []).append(np.array([times, y.T.ravel()], "f4"))
        steps, bands = np.nonzero(np.isnan(values))
        thinned = slice(None, None, len(steps) // MARKS + 1)
        places = x["x0"] + steps[thinned] * x["dx"]
        self.marks("not a finite number", places, middles[bands[thinned]], "x-thin", size=5)
        if picks:
            place = {"axis": row.axis, "top": row.top, "height": band}
            self.cursor["bands"].append(place | {"units": list(units), "about": about})

    def signal(self, title: str, values: Array, names: Sequence[str] = (), **x: Any) -> None:
        """A row for (steps, channels), as lines if the channels are few."""
        count = values.shape[1]
        if count > LINES:
            shown = values[:, :BANDS]
            title += f"<br>{BANDS} of {count}" if count > BANDS else ""
            named = len(names) == count <= 8 and max(map(len, names)) <= 9
            labels = list(map(as_label, names)) if named else range(shown.shape[1])
            self.heat(title, shown, labels, limit=largest(shown), picks=False, **x)
            return
        if len(names) != count or len(set(names)) < count:
            names = [f"channel {channel}" for channel in range(count)]
        self.lines(title, dict(zip(names, values.T, strict=True)), **x)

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
        """In the latest heatmap, frame each run of steps that a boolean mask holds."""
        row, line = self._rows[-1], {"color": POSITIVE, "width": 2, "dash": "dot"}
        edges = np.flatnonzero(np.diff(steps, prepend=False, append=False)).reshape(-1, 2)
        for left, right in self.at(edges[:OUTLINES] - 0.5).tolist():
            box = {"x0": left, "x1": right, "y0": row.top, "y1": row.bottom, "yref": row.axis}
            words = {"text": label, "font": {"size": 11}, "textposition": "top center"}
            self._shapes.append({"type": "rect", "line": line, "label": words, **box})

    def light_taps(self, offsets: Sequence[float]) -> None:
        """In the latest row, light what the current step reads, relative to the cursor."""
        self.cursor["taps"] = {"axis": self._axis, "offsets": list(offsets)}

    def figure(self, labels: Sequence[str] | None = None) -> Figure:
        inner = self._rows[-1].bottom
        layout = base_layout(inner + TOP + BOTTOM, l=150, r=16, b=BOTTOM)
        layout |= {"showlegend": False, "annotations": [], "meta": {"nnviz": self.cursor}}
        layout["shapes"] = self._shapes
        layout["margin"]["autoexpand"] = False  # The player's cursor counts on these margins.
        layout["xaxis"] = _STILL_AXIS | {
            "range": self.range,
            "side": "top",
            "anchor": "y",
            "showgrid": False,
            "zeroline": False,
            "tickformat": "d",
        }
        if labels is not None and (ticks := _labelled_steps(labels)):
            words = [as_label(labels[step]) for step in ticks]
            layout["xaxis"] |= {"tickvals": list(ticks), "ticktext": words, "tickangle": 0}
        elif self.range[1] - self.range[0] <= 8:  # Plotly would otherwise put ticks between steps.
            layout["xaxis"]["dtick"] = 1
        for row in self._rows:
            top = min(each.top for each in self._rows if each.axis == row.axis)
            axis = {"domain": [1 - row.bottom / inner, 1 - top / inner], "nticks": 4}
            if (marks := self._ticks.get(row.axis)) is not None:
                axis |= {"tickmode": "array", "tickvals": [*marks], "ticktext": [*marks.values()]}
                axis |= {"range": [row.bottom, top], "showgrid": False, "zeroline": False}
            layout[f"yaxis{row.axis[1:]}"] = _STILL_AXIS | axis | {"tickfont": {"size": 10}}
            middle = 1 - (row.top + row.bottom) / 2 / inner
            layout["annotations"].append(
                {"text": row.title, "x": 0, "y": middle, "xref": "paper", "yref": "paper"}
                | {"xanchor": "left", "yanchor": "middle", "xshift": -148, "align": "left"}
                | {"showarrow": False, "font": {"size": 12}}
            )
        return {"data": [*self.data, *self._band_lines()], "layout": layout}

    def _band_lines(self) -> Iterator[dict[str, Any]]:
        line = {"color": "rgba(128,128,128,0.95)", "width": 1.25, "shape": "hvh"}
        style = {"type": "scatter", "mode": "lines", "line": line, "hoverinfo": "skip"}
        for axis, parts in self._traced.items():
            x, y = np.hstack(parts)
            yield style | {"x": x, "y": y, "yaxis": axis}


def _wrapped(name: str) -> list[str]:
    """A name on up to three lines. Long ones often differ only at the end, so that is kept."""
    lines = textwrap.wrap(name[:200], LEGEND_CHARACTERS)
    return lines if len(lines) <= 3 else [*lines[:2], f"…{name[1 - LEGEND_CHARACTERS :]}"]


def _labelled_steps(labels: Sequence[str]) -> range:
    """The steps whose labels fit. Single characters would mean nothing with some left out."""
    widest = max(map(len, labels))
    if widest <= 1:
        return range(len(labels) if len(labels) <= LABEL_CHARACTERS else 0)
    every = math.ceil(1.5 * len(labels) * (widest + 1) / LABEL_CHARACTERS)
    return range(every // 2, len(labels), every)
