"""The prediction's card: the likeliest classes, or the values beside the signal."""

from html import escape
from itertools import groupby

import numpy as np

from nnviz.core.arrays import Array
from nnviz.models.mistakes.judging import in_words, judged_row
from nnviz.models.mistakes.targets import NUMBERS
from nnviz.models.pictures.forecast import forecast_picture, is_forecast
from nnviz.models.pictures.rows import clipped
from nnviz.models.prediction import Prediction, as_word
from nnviz.models.record import NO_NUMBERS, RunRecord
from nnviz.models.structure.readout import IDS

SHOWN = 4
_LONGEST_TEXT = 5000
_FEW_CLASSES = 12  # More than these at each step are read as a vocabulary.
_MOST_LABELS = 6


def written(value: float, has_classes: bool) -> str:
    if not has_classes or not np.isfinite(value):
        return in_words(NUMBERS, value)
    # Rounding must not make a likely answer look certain.
    if 0.9995 <= value < 1:
        return ">99.9%"
    return f"{value:.1%}" if value > 0.99 or 0.0005 <= value < 0.01 else f"{value:.0%}"


def short(label: str, most: int = 40) -> str:
    """Someone's label as HTML. One that is only white space would not show."""
    label = as_word(label)
    label = label if label.strip() else repr(label)
    return escape(clipped(label, most))


def headline(prediction: Prediction) -> str:
    label, value = prediction.top(1)[0]
    if prediction.label is None:
        return "<b>NaN</b>"
    if prediction.sequence and not prediction.has_classes:
        return _text(prediction)
    if not prediction.has_classes and len(prediction.values) == 1:
        return f"<b>{written(value, False)}</b>"
    return (
        f"<b>{short(label, 200)}</b> <span>{escape(written(value, prediction.has_classes))}</span>"
    )


def _text(prediction: Prediction) -> str:
    if None in prediction.sequence:
        return f"<b>NaN</b> at some steps. The others read: {short(prediction.text, _LONGEST_TEXT)}"
    return f"<b>{short(prediction.text, _LONGEST_TEXT)}</b>" if prediction.text else "no words"


def _labels_that_hold(prediction: Prediction) -> str:
    """Those that are likelier than not. Failing any, it is the likeliest."""
    held = int((prediction.values >= 0.5).sum())
    if prediction.label is None or not held:
        return headline(prediction)
    more = f" <span>and {held - _MOST_LABELS:,} more</span>" if held > _MOST_LABELS else ""
    labels = [short(label) for label, _ in prediction.top(min(held, _MOST_LABELS))]
    return f"<b>{', '.join(labels)}</b>{more}"


def _each_step(prediction: Prediction) -> str:
    """The likeliest class of every step, with repeats counted."""
    if len(prediction.labels) > _FEW_CLASSES and None not in prediction.sequence:
        words = prediction.text
    else:
        counts = [(label, len(list(same))) for label, same in groupby(prediction.sequence)]
        words = ", ".join(
            f"{'NaN' if label is None else as_word(label)}{f' ×{count}' if count > 1 else ''}"
            for label, count in counts
        )
    return (
        f'<small>At each step</small><p class="nv-sequence" tabindex="0">'
        f"{short(words, _LONGEST_TEXT)}</p>"
    )


def bars(prediction: Prediction, old: Prediction | None = None, count: int = SHOWN) -> str:
    """The top outputs. With `old`, each has its earlier value beside it."""
    shown = prediction.order()[:count]
    if old is not None and old.order()[0] not in shown:
        shown[-1] = old.order()[0]
    every = np.abs(np.nan_to_num([prediction.values, (old or prediction).values]))
    full = 1.0 if prediction.has_classes else float(every.max()) or 1.0
    rows = ""
    for index in shown:
        value, label = prediction.values[index], short(prediction.labels[index])
        marks = f'<i style="width:{every[0, index] / full:.1%}"></i>'
        words = escape(written(value, prediction.has_classes))
        if old is not None:
            marks = f'<i class="nv-old" style="width:{every[1, index] / full:.1%}"></i>{marks}'
            words = (
                f"<small>{escape(written(old.values[index], old.has_classes))} →</small> {words}"
            )
        rows += f'<span>{label}</span><span class="nv-track">{marks}</span><span>{words}</span>'
    return f'<div class="nv-chances">{rows}</div>'


def prediction_card(run: RunRecord, row: int, count: int, truth: Array | None = None) -> str:
    """It has room for `count` lines. `truth` is the right answer at each step, if that is known."""
    changes = _changes(run)
    if run.readout is None:
        title = "The answer is not known" if "answer" in run.unknown else "There is no prediction"
        reason = escape(run.unknown.get("answer", NO_NUMBERS))
        return f"<b>{title}</b><p>{reason}</p>{changes}"
    readout, prediction, old = run.readout, run.prediction(row), run.unforced_prediction(row)
    right = _right_answer(run, row)
    count -= bool(right)
    under = ", when forced" if old else ", under hooks" if run.hooked else ""
    is_separate = run.has_separate_labels(row)
    is_decoded = readout.clock.has_own_steps and readout.clock.is_exact and not is_separate
    if readout.scale == IDS or readout.blank is not None or (is_decoded and prediction.sequence):
        title = "Prediction" if readout.scale == IDS else "The likeliest at each step"
        title = title if readout.blank is None else "Prediction, without repeats and blanks"
        beside = "" if old is None else f'<p class="nv-sequence">Unforced: {_text(old)}</p>'
        return (
            f'<small>{title}{under}</small><p class="nv-verdict nv-sequence" tabindex="0" '
            f'data-testid="prediction">{_text(prediction)}</p>{beside}{right}{changes}'
        )

    title = "Prediction" if prediction.has_classes or len(prediction.values) == 1 else "Largest"
    title += "" if readout.axes.steps is None else " at the last step"
    forecast = forecast_picture(run, row) if is_forecast(run, row) else ""
    count = 2 if forecast else max(2, count - (old is not None) - min(4, 2 * len(run.changes())))
    verdict = _labels_that_hold if is_separate else headline
    beside = "" if old is None else f"<p>Unforced: {verdict(old)}</p>"
    beside += right
    if truth is not None and np.isfinite(truth[-1]):
        beside += f"<p>The right answer: <b>{written(truth[-1], False)}</b></p>"
    if is_separate and prediction.label is not None:
        held = int((prediction.values >= 0.5).sum()) or "None"
        beside += f"<small>Each label is a yes or a no. {held} at 50% or more.</small>"
    is_ranked = len(prediction.values) > 1 and prediction.label is not None
    steps = _each_step(prediction) if len(prediction.sequence) > 1 and not is_separate else ""
    return (
        f'<small>{title}{under}</small><p class="nv-verdict" data-testid="prediction">'
        f"{verdict(prediction)}</p>{beside}{bars(prediction, old, count) if is_ranked else ''}"
        f"{steps}{forecast}{changes}"
    )


def _right_answer(run: RunRecord, row: int) -> str:
    if run.told.targets is None or (judged := judged_row(run, row)) is None:
        return ""
    words = short(in_words(run.told.targets.kind, judged.target), _LONGEST_TEXT)
    return f'<p class="nv-sequence" tabindex="0">The right answer: <b>{words}</b></p>'


def _changes(run: RunRecord) -> str:
    """A long list scrolls, so that the card stays as tall as the map."""
    said = "<br>".join(map(escape, run.changes()))
    return f'<small class="nv-changes" tabindex="0">{said}</small>' if said else ""
