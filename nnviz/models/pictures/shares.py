"""The stretches' shares of an answer, on the words or under the signal that they belong to."""

from html import escape

import numpy as np

from nnviz.models.experiments.findings import Shares, Trial
from nnviz.models.pictures import rows, thumbnail
from nnviz.models.pictures.answer import short, written
from nnviz.models.pictures.curves import curve, drawing, limits_of
from nnviz.models.pictures.forecast import is_narrow_signal
from nnviz.models.prediction import as_word
from nnviz.models.record import RunRecord

_MOST_NUMBERED, _MOST_TITLED = 20, 10  # More columns than these have no room for such labels.
_MOST_DRAWN = 400
_Stretch = tuple[Trial, float]  # Each has its standard error.


def shares_card(run: RunRecord, shares: Shares) -> str:
    has_classes = run.prediction(shares.row).has_classes
    before, blank = (escape(written(each, has_classes)) for each in (shares.before, shares.blank))
    whole = shares.before - shares.blank
    gap = f"{_amount(whole, has_classes)}{' points' * has_classes}"
    what = f"“{short(shares.label)}”" if shares.label != "output" else "The answer"
    stretches = sorted(
        zip(shares.trials, shares.errors, strict=True), key=lambda each: each[0].part
    )
    notes = ["Each share is what a stretch adds, averaged over every order of putting them back."]
    if shares.orders:
        notes = [
            f"Each share is what a stretch adds, averaged over {shares.orders:,} random orders of "
            "putting them back. ± is one standard error."
        ]
    if len(stretches) > _MOST_DRAWN:
        notes.append(f"These are the first {_MOST_DRAWN} of {len(stretches):,} stretches.")
        stretches = stretches[:_MOST_DRAWN]
    if (words := _words(run, shares.row)) is not None:
        picture = _on_words(shares, stretches, words, has_classes)
    else:
        shown = _without_empty_ends(run, shares.row, stretches)
        if left_out := len(stretches) - len(shown):
            notes.append(f"Not drawn: {left_out} of {len(stretches)} stretches, with only zeros.")
        picture = _under_signal(run, shares, shown, has_classes)
    return (
        f'<div class="nv-card nv-finding nv-shares" data-testid="shares">'
        f"<b>Each stretch's share of the answer</b><p>{what} stands at {before}, and at {blank} "
        f"with every stretch blank. The shares add up to that difference, {gap}.</p>{picture}"
        f"<small>{' '.join(notes)}</small></div>"
    )


def _amount(share: float, has_classes: bool) -> str:
    """A probability's share is in points."""
    if has_classes:
        points = round(100 * share, 1)
        return f"{points:+.1f}".replace("-", "−") if points else "0"
    return f"{share:+.3g}".replace("-", "−") if share else "0"


def _number(stretch: _Stretch, has_classes: bool) -> str:
    trial, error = stretch
    spread = f" <small>±{_error(error, has_classes)}</small>" if error else ""
    return f"{_amount(trial.change, has_classes)}{spread}"


def _error(error: float, has_classes: bool) -> str:
    """Rounding must not make a sampled share look exact."""
    return f"{max(100 * error, 0.1):.1f}" if has_classes else f"{error:.2g}"


def _full(shares: Shares) -> float:
    stretches = zip(shares.trials, shares.errors, strict=True)
    return rows.full_bar(max(abs(trial.change) + e for trial, e in stretches), shares.before)


def _button(stretch: _Stretch, has_classes: bool, style: str, content: str) -> str:
    """A click moves the cursor to the stretch."""
    trial, error = stretch
    said = f"{short(trial.title)}: {_amount(trial.change, has_classes)}"
    said += f" ± {_error(error, has_classes)}" if error else ""
    return (
        f'<button class="nv-{"negative" if trial.change < 0 else "positive"}" title="{said}" '
        f'aria-label="{said}" data-at="{(sum(trial.part) + 1) / 2}" style="{style}">'
        f"{content}</button>"
    )


def _words(run: RunRecord, row: int) -> list[str] | None:
    """Beside a signal, longer texts are dates or the like, and the line says more."""
    tokens, signal = run.tokens_of(row), run.signal(row)
    if run.steps > rows.MOST_TOKENS:
        return None
    if tokens is None:
        is_ids = run.input.dtype.kind != "f" and signal.shape[1] == 1
        return [str(each) for each in signal[:, 0].tolist()] if is_ids else None
    return None if is_narrow_signal(run, row) and max(map(len, tokens)) > 1 else tokens


def _on_words(
    shares: Shares, stretches: list[_Stretch], words: list[str], has_classes: bool
) -> str:
    between, full, chips = "" if max(map(len, words)) == 1 else " ", _full(shares), ""
    for stretch in stretches:
        first, last = stretch[0].part
        text = between.join(as_word(each)[:40] for each in words[first : last + 1])
        content = f"<span>{escape(text) if text.strip() else '␣'}</span>"
        content += f"<span>{_number(stretch, has_classes)}</span>"
        chips += _button(
            stretch, has_classes, f"--size:{abs(stretch[0].change) / full:.3f}", content
        )
    return f'<div class="nv-share-words">{chips}</div>'


def _without_empty_ends(run: RunRecord, row: int, stretches: list[_Stretch]) -> list[_Stretch]:
    signal = run.signal(row)
    held = [
        index
        for index, (trial, _) in enumerate(stretches)
        if trial.change or signal[trial.part[0] : trial.part[1] + 1].any()
    ]
    return stretches[held[0] : held[-1] + 1] if held else stretches


@np.errstate(all="ignore")
def _under_signal(
    run: RunRecord, shares: Shares, stretches: list[_Stretch], has_classes: bool
) -> str:
    signal = run.signal(shares.row).real[stretches[0][0].part[0] : stretches[-1][0].part[1] + 1]
    if is_narrow_signal(run, shares.row):
        along, style = (np.arange(len(signal)) + 0.5) / len(signal), "stroke-width:1.2"
        lines = "".join(curve(along, each, limits_of(signal), style) for each in signal.T)
        above = drawing(lines, "The input")
    else:
        bands = thumbnail.shrunk(thumbnail.banded(signal.astype(float)), thumbnail.COLUMNS)
        above = thumbnail.image(bands, "The input")
    # Bars stand on a line at 0, and it leaves room below itself only if some share is negative.
    low = min(0, *(trial.change - error for trial, error in stretches))
    high = max(0, *(trial.change + error for trial, error in stretches))
    height = max(high - low, _full(shares))

    def between(look: str, first: float, second: float) -> str:
        bottom, size = (min(first, second) - low) / height, abs(first - second) / height
        return f'<i class="{look}" style="bottom:{bottom:.1%};height:{size:.1%}"></i>'

    columns = ""
    for stretch in stretches:
        (title, (first, last), _, share), error = stretch
        bar = between("nv-share-zero", 0, 0) + between("nv-share-size", 0, share)
        bar += between("nv-share-error", share - error, share + error) if error else ""
        content = f'<span class="nv-share-plot">{bar}</span>'
        if len(stretches) <= _MOST_NUMBERED:
            content += f"<b>{_number(stretch, has_classes)}</b>"
        if len(stretches) <= _MOST_TITLED:
            content += f"<small>{short(title, 28)}</small>"
        columns += _button(stretch, has_classes, f"flex-grow:{last + 1 - first}", content)
    largest = ""
    if len(stretches) > _MOST_TITLED:
        top = zip(shares.trials[:3], shares.errors, strict=False)
        listed = (f"{short(each[0].title)} ({_number(each, has_classes)})" for each in top)
        largest = f"<p>The largest: {', '.join(listed)}.</p>"
    return (
        f'<div class="nv-share-signal">{above}</div>'
        f'<div class="nv-share-bars">{columns}</div>{largest}'
    )
