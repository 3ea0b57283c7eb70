"""Are positions counted along the batch?

A positional encoding that was written for steps that come first, as `x + pe[:len(x)]`, gives all
the steps of a batch-first row one position: the row's number. No row reads another, but a row's
answer depends on how many stand before it.
"""

import numpy as np

from nnviz.core.arrays import Array
from nnviz.models.diagnosis.bench import ANSWER, Bench, Changed, Seen, size_of
from nnviz.models.diagnosis.findings import Evidence, Finding, RowsBySteps, number


def positions_by_row(bench: Bench) -> Finding | None:
    """It counts only if a layer is given an offset for each row that nothing else changes."""
    if not bench.attends or (alike := _copies_of(bench, 0)) is None:
        return None
    seen = bench.again(alike, recorded=True)
    if (found := _first_offset(bench, seen)) is None:
        return None
    name, offset, slack = found
    # A row's own mean would change with the row, and noise with the random numbers.
    other = bench.again(_copies_of(bench, 1) or {}, recorded=True, other_draws=1)
    again = _first_offset(bench, other)
    if again is None or again[0] != name or np.abs(again[1] - offset).max() > slack:
        return None
    layout = bench.layouts(ANSWER)[0]
    if layout.axes.rows is None or seen.answer.shape != bench.plain.answer.shape:
        return None
    answer = seen.answer.reshape(layout.shape)
    first = np.broadcast_to(answer.take([0], layout.axes.rows), answer.shape)
    moved = layout.difference(seen.answer, first.reshape(seen.answer.shape))
    if moved is None or not moved.any():
        return None
    table = layout.table(moved)
    message = (
        f"with a copy of row 0 in every row, row {table.max(1).argmax()}'s answer differs from row "
        f"0's by {number(table.max())}. Before this layer, each row gets one vector added to all "
        "its steps. Look for a positional encoding that is indexed by the batch axis, as in "
        "pe[:x.size(0)]."
    )
    grid = RowsBySteps.of("How far each answer is from row 0's", table, True)
    return Finding("rows_mix", name, message, Evidence([grid]))


def _copies_of(bench: Bench, row: int) -> Changed | None:
    """Every input with that row throughout, or None if it is not clear where one has its rows."""
    rows, changed = bench.raw.rows, {}
    for place, (_, array) in enumerate(bench.live.inputs):
        axes = [axis for axis, size in enumerate(array.shape) if size == rows]
        if array.shape[:2] == bench.raw.shape[:2]:  # It is the sequence, or lies as that does.
            axes = [axis for axis in axes if axis == bench.raw.axes.rows]
        if len(axes) > 1:
            return None
        if axes:
            changed[place] = array.take([row] * rows, axes[0])
    return changed


def _first_offset(bench: Bench, seen: Seen) -> tuple[str, Array, float] | None:
    """The first layer whose rows are given different values, if that is so alike at each step.

    With its name come row 1 less row 0, and how much rounding may change that.
    """
    for name, layer in bench.run.layers.items():
        given = seen.calls[name].input if name in seen.calls else None
        if given is not None and (rows := _as_rows(bench, name, given)) is not None:
            offsets, slack = rows[1] - rows[0], bench.tolerance * size_of(given)
            if np.abs(offsets).max() > slack:
                is_constant = np.ptp(offsets, axis=0).max() <= slack
                return (name, offsets[0], slack) if is_constant else None
        if layer.has_memory or layer.is_attention:
            break
    return None


def _as_rows(bench: Bench, name: str, given: Array) -> Array | None:
    """A layer's input as (rows, steps, features), if it lies as the layer's output does."""
    layouts = bench.layouts(name)
    if len(layouts) != 1 or given.dtype.kind != "f" or given.ndim != len(layouts[0].shape):
        return None
    axes = layouts[0].axes
    if axes.rows is None or axes.steps is None or not layouts[0].is_followed:
        return None
    rows = np.moveaxis(given, (axes.rows, axes.steps), (0, 1))
    fits = len(rows) == bench.raw.rows and rows.shape[1] > 1
    return rows.reshape(*rows.shape[:2], -1) if fits else None
