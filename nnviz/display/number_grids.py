"""Weights, states and inputs as tables whose cells can be typed into."""

from collections.abc import Callable, Container, Mapping, Sequence
from html import escape
from typing import NamedTuple

import numpy as np

from nnviz.core.arrays import Array
from nnviz.display.figure import NEGATIVE, POSITIVE, fade, largest
from nnviz.display.scene import Position

COLUMNS = 12  # This many columns of a matrix are shown at a time.
MOST_ROWS = 48
Address = tuple[str, tuple[int, ...]]


class Grid(NamedTuple):
    """A table of cells. It is drawn by a function, so that only the open one costs anything."""

    arrays: Sequence[str]  # The names of the arrays that it shows.
    html: Callable[[], str]


class Cells:
    """Makes the cells of some arrays. An address is an array's name and an index into it."""

    def __init__(
        self,
        arrays: Mapping[str, Array],
        edited: Container[Address],
        lasting_name: Callable[[str, tuple[int, ...]], str],
    ) -> None:
        self.arrays, self.edited = arrays, edited
        self.first = 0  # This is the first column that is shown.
        # What is typed is sent under this name, since the sizes may change before it arrives.
        self._lasting_name = lasting_name
        self._limits: dict[str, float] = {}

    def shown(self, count: int) -> range:
        start = max(0, min(self.first, count - COLUMNS))
        return range(start, min(count, start + COLUMNS))

    def cell(self, name: str, *index: int, opens_block: bool = False) -> str:
        if name not in self._limits:
            self._limits[name] = largest(self.arrays[name])
        value = float(self.arrays[name][index])
        share = min(1, abs(value) / self._limits[name]) if np.isfinite(value) else 0
        tint = fade(NEGATIVE if value < 0 else POSITIVE, round(0.45 * share, 2))
        shown = f"{value + 0:.4g}".replace("-", "−")
        classes = "nv-edited " if (name, index) in self.edited else ""
        classes += "nv-first" if opens_block else ""
        return (
            f'<td class="{classes}"><input value="{shown}" style="background:{tint}" '
            f'data-edit="{".".join(map(str, (name, *index)))}" '
            f'data-address="{self._lasting_name(name, index)}" '
            f'aria-label="{name}{list(index)}"></td>'
        )

    def row(self, name: str, *index: int) -> str:
        """Along the last axis, or the one cell that `index` already names."""
        if len(index) == self.arrays[name].ndim:
            return self.cell(name, *index, opens_block=True)
        shown = self.shown(self.arrays[name].shape[-1])
        return "".join(self.cell(name, *index, k, opens_block=k == shown[0]) for k in shown)

    def heads(self, columns: Mapping[str, str], spare: int) -> str:
        """Two header rows: each array's name and shape, then a label for each of its columns."""
        names, labels = f'<td colspan="{spare}"></td>', f'<td colspan="{spare}"></td>'
        for name, symbol in columns.items():
            shape = self.arrays[name].shape
            shown = [symbol] if len(shape) == 1 else [f"{symbol}{k}" for k in self.shown(shape[-1])]
            names += f'<th colspan="{len(shown)}">{name}<br><small>{shape}</small></th>'
            labels += "".join(f"<th><small>{label}</small></th>" for label in shown)
        return f"<tr>{names}</tr><tr>{labels}</tr>"


def grid_table(rows: str) -> str:
    return f'<div class="nv-scroll"><table class="nv-numbers-grid">{rows}</table></div>'


def input_values(where: Position, names: Sequence[str], cells: Cells) -> str:
    """The input is addressed as (batch row, channel, step)."""
    rows = "".join(
        f'<tr><th class="nv-unit">{escape(names[channel])}</th>'
        f"{cells.row('input', where.row, channel)}</tr>"
        for channel in cells.shown(len(names))
    )
    steps = cells.shown(cells.arrays["input"].shape[-1])
    heads = "".join(f"<th><small>step {t}</small></th>" for t in steps)
    return grid_table(f"<tr><td></td>{heads}</tr>{rows}")


def plain_grid(names: Sequence[str], cells: Cells) -> str:
    """A weight with any bias beside it. Of a kernel, it shows the first input channel."""
    columns = dict.fromkeys(names, "")
    count, rows = len(cells.arrays[names[0]]), ""
    for row in range(min(count, MOST_ROWS)):
        boxes = "".join(
            cells.row(name, row, *[0] * (cells.arrays[name].ndim - 2)) for name in names
        )
        rows += f'<tr><th class="nv-unit">row {row}</th>{boxes}</tr>'
    more = f"<small>These are the first {MOST_ROWS} of {count:,} rows.</small>"
    return grid_table(cells.heads(columns, 1) + rows) + (more if count > MOST_ROWS else "")
