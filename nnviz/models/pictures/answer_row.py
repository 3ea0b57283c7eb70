"""The map's row for the answer over time: the belief, or else the output at each step."""

import json
from html import escape
from itertools import pairwise

import numpy as np

from nnviz.core.arrays import Array
from nnviz.models.experiments.belief import belief_of
from nnviz.models.pictures import rows
from nnviz.models.pictures.answer import short, written
from nnviz.models.pictures.curves import COLOURS, curve, drawing, limits_of
from nnviz.models.pictures.forecast import is_narrow_signal
from nnviz.models.placing import middles
from nnviz.models.prediction import Prediction, as_word, joined
from nnviz.models.record import RunRecord
from nnviz.models.structure.readout import IDS

_MOST_READINGS = 2000
_FAINT_LINES = 12
_SPACES = ("|", " ", "▁", "Ġ")  # A piece that begins with one of these begins a word.


def answer_row(run: RunRecord, row: int, truth: Array | None) -> str:
    """`truth` is the right answer at each raw step, if that is known."""
    if run.readout is None:
        return ""
    clock, belief = run.readout.clock, belief_of(run, row)
    if clock.axes.steps is not None:
        values = run.answers(row)
        if clock.homes is None:
            shares = (np.arange(len(values)) + 0.5) / clock.steps
        else:
            shares = middles(clock.homes, run.steps)[: len(values)] / run.steps
    elif belief is not None:
        values, shares = belief.values, middles(belief.spans, run.steps) / run.steps
    else:
        return ""
    prediction, is_ids = run.prediction(row), run.readout.scale == IDS
    if len(values) < 2 or (not prediction.has_classes and values.shape[1] > len(COLOURS)):
        return ""  # So many plain values are features, and the last layer's thumbnail shows them.

    is_belief = belief is not None and prediction.has_classes
    note = "if the input ended here" if is_belief else "at each step"
    is_text = is_ids or run.readout.blank is not None
    is_text |= clock.axes.steps is not None and values.shape[1] > _FAINT_LINES
    if is_text and len(values) <= rows.MOST_TOKENS:
        content, legend = _words(run, prediction, values, shares), ""
    elif is_ids:
        return ""
    else:
        content, legend, key = _curves(run, row, prediction, values, shares, truth)
        note = key or note
    if clock.has_own_steps:
        strip = rows.on_own_axis(content, clock, legend)
    else:
        strip = rows.on_input_axis(content, legend)
        note += "" if clock.is_exact else "; place not known"
    name = f"<span><b>{'belief' if is_belief else 'output'}</b> <output></output></span>"
    readings = escape(json.dumps(_readings(prediction, values, shares, is_ids)))
    return rows.row_html(name, note, strip, f'class="nv-belief" data-readings="{readings}"')


def _words(run: RunRecord, prediction: Prediction, values: Array, shares: Array) -> str:
    """The likeliest label of each step. CTC shows it only where it begins, and no blank."""
    readout, kept = run.known_readout(), np.ones(len(values), bool)
    if readout.scale == IDS:
        return rows.token_strip([as_word(each or "") for each in prediction.sequence], shares)
    best = np.where(np.isnan(values).any(axis=1), -1, values.argmax(axis=1))
    if readout.blank is not None:
        kept = (best != readout.blank) & (np.diff(best, prepend=-2) != 0)
    pieces = ["NaN" if each < 0 else prediction.labels[each] for each in best[kept]]
    starts = [n for n, piece in enumerate(pieces) if piece.startswith(_SPACES)]
    if readout.blank is None or not starts:
        return rows.token_strip(list(map(as_word, pieces)), shares[kept])
    # Letters would crowd the row, so each word stands in the middle of its own.
    words = {
        float(shares[kept][start:stop].mean()): word
        for start, stop in pairwise([0, *starts, len(pieces)])
        if (word := joined(pieces[start:stop]))
    }
    return rows.token_strip(list(words.values()), np.array(list(words)))


def _curves(
    run: RunRecord,
    row: int,
    prediction: Prediction,
    values: Array,
    shares: Array,
    truth: Array | None,
) -> tuple[str, str, str]:
    """The drawing, its legend, and what any grey line in it is."""
    # The final answer comes first, and then whatever else the model has believed most.
    peaks = np.argsort(-np.nan_to_num(values).max(axis=0), kind="stable").tolist()
    order = list(dict.fromkeys([prediction.order()[0], *peaks[:_FAINT_LINES]]))
    named = [n for n in order[: len(COLOURS)] if n == order[0] or values[:, n].max() > 0.3]
    behind, key = [], ""
    if not prediction.has_classes:
        named, clock = order, run.known_readout().clock
        if truth is not None:
            behind, key = [truth], "grey: the right answer"
        elif not run.tokens and is_narrow_signal(run, row) and not clock.has_own_steps:
            behind, key = list(run.signal(row).T), "grey: the input"
    dashed = _unforced_lines(run, row, len(values))
    limits = (0, 1) if prediction.has_classes else limits_of(values, *behind, *dashed)

    body, labels = "", ""
    for line in behind:
        body += curve(
            (np.arange(len(line)) + 0.5) / len(line), line, limits, "stroke:var(--nv-line)"
        )
    for index in (each for each in order if each not in named):
        body += curve(shares, values[:, index], limits, "stroke:var(--nv-line);stroke-width:1")
    for line in dashed:
        body += curve(shares, line, limits, "stroke:var(--nv-soft);stroke-dasharray:4 4")
        key = "dashed: unforced"
    for index, colour in reversed(list(zip(named, COLOURS, strict=False))):
        body += curve(shares, values[:, index], limits, f"stroke:{colour}")
        labels = (
            f'<span style="--line:{colour}">{short(prediction.labels[index], 14)}</span>{labels}'
        )
    return drawing(body, "The answer at each step"), f'<div class="nv-legend">{labels}</div>', key


def _unforced_lines(run: RunRecord, row: int, steps: int) -> list[Array]:
    """How the unforced answer came about, if the run has that for this row."""
    belief = run.forcing.unforced_belief if run.forcing and row == 0 else None
    if belief is None or len(belief) != steps:
        return []
    return [belief[:, np.nan_to_num(belief[-1], nan=-np.inf).argmax()]]


def _readings(
    prediction: Prediction, values: Array, shares: Array, is_ids: bool
) -> list[tuple[float, str]]:
    """Where each step stands, with its likeliest class, or else with the card's output."""
    shown, found = prediction.order()[0], []
    for step in range(len(values))[:: -(len(values) // _MOST_READINGS + 1)][::-1]:
        best = int(values[step].argmax()) if prediction.has_classes else shown  # A NaN wins.
        words = written(values[step, best], prediction.has_classes)
        if is_ids:
            words = as_word(prediction.sequence[step] or "")[:14]
        elif (prediction.has_classes or values.shape[1] > 1) and not np.isnan(values[step, best]):
            label = as_word(prediction.labels[best])[:14]
            words = f"{label}{'' if prediction.has_classes else ':'} {words}"
        found.append((round(float(shares[step]), 7), words))
    return found
