"""The prediction's card: the likeliest classes, or the values beside the signal."""

from html import escape

import numpy as np

from nnviz.core.arrays import Array
from nnviz.models.pictures.curves import COLOURS, curve, drawing, limits_of
from nnviz.models.prediction import Prediction
from nnviz.models.record import RunRecord

SHOWN = 4
_FEW_CHANNELS = 4


def written(value: float, has_classes: bool) -> str:
    if not has_classes or not np.isfinite(value):
        return f"{value:.3g}".replace("-", "−")
    # Rounding must not make a likely answer look certain.
    if 0.9995 <= value < 1:
        return ">99.9%"
    return f"{value:.1%}" if value > 0.99 or 0.0005 <= value < 0.01 else f"{value:.0%}"


def short(label: str, most: int = 40) -> str:
    """Someone's label as HTML. One that is only white space would not show."""
    label = label if label.strip() else repr(label)
    return escape(label if len(label) <= most else f"{label[: most - 1]}…")


def headline(prediction: Prediction) -> str:
    label, value = prediction.top(1)[0]
    if not prediction.has_classes and len(prediction.values) == 1:
        return f"<b>{written(value, False)}</b>"
    return (
        f"<b>{short(label, 200)}</b> <span>{escape(written(value, prediction.has_classes))}</span>"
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


def prediction_card(run: RunRecord, row: int, unchanged: RunRecord | None, count: int) -> str:
    if run.readout is None:
        return "<p>The model returned no numbers, so there is no prediction.</p>"
    prediction, old = run.prediction(row), unchanged.prediction(row) if unchanged else None
    title = "Prediction" if prediction.has_classes or len(prediction.values) == 1 else "Largest"
    title += "" if run.readout.axes.steps is None else " at the last step"
    title += "" if old is None else ", when forced"
    forecast = _forecast(run, row, prediction)
    count = 2 if forecast else count - (old is not None)
    was = "" if old is None else f"<p>Unforced: {headline(old)}</p>"
    return (
        f'<small>{title}</small><p class="nv-verdict" data-testid="prediction">'
        f"{headline(prediction)}</p>{was}"
        f"{bars(prediction, old, count) if len(prediction.values) > 1 else ''}"
        f"{forecast}"
    )


def is_narrow_signal(run: RunRecord, row: int) -> bool:
    is_series = run.input.dtype.kind == "f" and run.steps > 1
    return is_series and 0 < run.signal(row).shape[1] <= _FEW_CHANNELS


def _forecast(run: RunRecord, row: int, prediction: Prediction) -> str:
    """Plain values may be anything, so the caption says that this is one way to read them."""
    if prediction.has_classes or not is_narrow_signal(run, row):
        return ""
    signal: Array = run.signal(row)
    channels, values = signal.shape[1], prediction.values
    is_each_step = run.readout is not None and run.readout.axes.steps is not None
    if len(values) % channels or (is_each_step and len(values) != channels):
        return ""
    ahead = values.reshape(-1, channels)
    past = signal[-max(40, 3 * len(ahead)) :]
    shares = (np.arange(len(past) + len(ahead)) + 0.5) / (len(past) + len(ahead) + 1)
    limits, body = limits_of(past, ahead), ""
    for channel in range(ahead.shape[1]):
        body += curve(shares[: len(past)], past[:, channel], limits, "stroke:var(--nv-soft)")
        style = f"stroke:{COLOURS[channel]};stroke-width:2.5"
        body += curve(shares[len(past) :], ahead[:, channel], limits, style)
    return (
        f'<div class="nv-forecast">{drawing(body, "The end of the signal, then the output")}</div>'
        "<small>The input's end, then the output, read as a forecast.</small>"
    )
