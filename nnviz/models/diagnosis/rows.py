"""Does one row's answer depend on another row?"""

from collections.abc import Iterator
from contextlib import suppress

import numpy as np

from nnviz.core.arrays import Array
from nnviz.models.diagnosis.bench import ANSWER, Bench
from nnviz.models.diagnosis.findings import CannotTell, Finding, numbered
from nnviz.models.diagnosis.layouts import Watch
from nnviz.models.diagnosis.leaks import (
    Leak,
    Perturbation,
    check_answer_can_move,
    check_repeatable,
    leak_in,
    located,
    tried,
)
from nnviz.models.diagnosis.positions import positions_by_row

_MOST_SUSPECTS = 4


def rows_mix(bench: Bench) -> Finding | str:
    check_repeatable(bench)
    rows, axis = bench.raw.rows, bench.raw.axes.rows
    if axis is None and not bench.raw.is_time_known:
        raise CannotTell(bench.run.unknown.get("answer") or bench.run.unknown["time"])
    if rows == 1:
        raise CannotTell("One row cannot show that rows mix. Give it a batch of a few.")
    if not any(each.axes.rows is not None for each in bench.layouts(ANSWER)):
        raise CannotTell(
            f"The answer, of shape {bench.plain.answer.shape}, has no axis for the {rows} rows on "
            f"axis {axis} of the input. If that is not the batch, pass axes=."
        )
    check_answer_can_move(bench)
    for seed, chosen in enumerate(_halves(rows)):
        if leak := leak_in(bench, _trial(bench, chosen, seed)):
            bench.rows_mix = True
            chosen, leak = _narrowed(bench, chosen, leak, seed)
            culprits = np.flatnonzero(chosen)
            verb = "change" if len(culprits) > 1 else "changes"
            seen = f"row {leak.worst[0]}'s answer moves by {leak.amount} when only"
            message = f"{seen} {numbered('row', culprits)} {verb}. {_fix(bench, leak)}"
            return Finding("rows_mix", leak.name, message, leak.evidence)
    with suppress(CannotTell):  # The rows are apart, even if the model refuses copies of one.
        if found := positions_by_row(bench):
            return found
    said = f"With axis {axis} as the batch, no row's answer moves when other rows change."
    if axis != 0 and bench.run.told.axes is None and bench.lengths is None:
        return f"{said} The layers take that axis. If you mean another, pass axes=."
    return said


def _halves(rows: int) -> Iterator[Array]:
    """Any two rows differ in some bit of their numbers, and so land in different halves."""
    bits = range((rows - 1).bit_length())
    for bit in sorted({*bits[:3], bits[-1]}):
        has_it = (np.arange(rows) >> bit & 1).astype(bool)
        yield from (has_it, ~has_it)


def _trial(bench: Bench, chosen: Array, seed: int) -> Perturbation:
    batch = bench.batch
    where = batch.is_content & chosen[:, None]
    watch = Watch(batch.is_real & ~chosen[:, None], ~chosen)
    return Perturbation(bench.with_input(batch.changed(where, seed)), where, watch)


def _narrowed(bench: Bench, chosen: Array, leak: Leak, seed: int) -> tuple[Array, Leak]:
    """One row that does it is easier to follow than half of the batch."""
    culprits = np.flatnonzero(chosen)
    nearest = sorted(culprits, key=lambda row: (abs(row - leak.worst[0]), row))
    for row in nearest[:_MOST_SUSPECTS] if len(culprits) > 1 else ():
        trial = _trial(bench, alone := np.arange(len(chosen)) == row, seed)
        seen, moved = tried(bench, trial)
        if moved.share > bench.tolerance:
            return alone, located(bench, trial, moved, seen)
    return chosen, leak


def _fix(bench: Bench, leak: Leak) -> str:
    layer, layout = leak.layer, leak.shown.layout
    readout = bench.run.readout
    if layer is None and readout and readout.clock.order:
        return "The answers come back in another order than the rows. Undo the sort."
    if layer and layer.recipe and layer.clock.axes.steps == layout.axes.rows is not None:
        takes_time = layer.trace.time_axes is not None and not leak.is_inherited
        if takes_time and (has_it := getattr(layer.recipe.twin, "batch_first", None)) is not None:
            return (
                f"The layer takes axis {layout.axes.rows} for time, but that is your batch. "
                f"Pass batch_first={not has_it}."
            )
        if takes_time:
            return "The layer takes your batch for time. Transpose what it is given."
    if layout.is_scrambled:
        two_way = leak.before and leak.before.reads_backward
        example = " Join a two-way h_n with torch.cat([h_n[-2], h_n[-1]], 1)." * bool(two_way)
        return (
            f"Numbers land in another row's place {leak.place}. Look for a view or a reshape "
            f"where a transpose was meant.{example}"
        )
    if leak.is_inherited:
        return (
            f"It arises {leak.place}. Look for a softmax, a mean or a norm along the batch axis, "
            "or one such as x.max() that names no axis."
        )
    return (
        "This layer works along the batch axis. Check its axis or its batch_first, and that a norm "
        "has running figures to use in eval mode."
    )
