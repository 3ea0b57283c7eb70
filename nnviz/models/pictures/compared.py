"""A comparison as a picture: the gaps by layer and step, and both runs' curves where they part."""

import math
from html import escape
from itertools import groupby

import numpy as np

from nnviz.display.export import still_page
from nnviz.models.comparing import wording
from nnviz.models.comparing.findings import ComparisonFindings, Gaps, Pair, Parting
from nnviz.models.pictures import curves
from nnviz.models.pictures.answer import short

MOST_PAIRS = 24  # The map has this many, around the parting.
_SHADES = 4  # So many shades lie between the tolerance and a gap as large as the values.
_KEY = (
    '<p class="nv-gaps-key"><span><i class="nv-gap-0"></i> agree</span><span>'
    + "".join(f'<i class="nv-gap-{shade}"></i>' for shade in range(1, _SHADES + 1))
    + ' differ, slightly to wholly</span><span><i class="nv-gap-nan"></i> NaN or ∞ in one</span>'
    '<span><i class="nv-gap-none"></i> padding</span>'
    "<span>A gap is a share of the largest value.</span></p>"
)


def comparison_html(found: ComparisonFindings) -> str:
    """A page that needs no script."""
    return still_page("Two runs compared", f'<div class="nv">{comparison_panel(found)}</div>')


def comparisons_section(every: list[ComparisonFindings]) -> str:
    """What a run's page says of the comparisons that it was in."""
    panels = "".join(map(comparison_panel, every))
    return f"<h2>Compared with another run</h2>{panels}" if every else ""


def height_of(found: ComparisonFindings) -> int:
    """About how many pixels its page takes."""
    rows = min(len(found.pairs), MOST_PAIRS) + (len(found.parting.within) if found.parting else 0)
    return 360 + 40 * len(found.notes) + max(260 if found.parting else 0, 24 * rows)


def comparison_panel(found: ComparisonFindings) -> str:
    parting = found.parting
    runs = " ".join(
        f'<span><b class="nv-run-{side}">{short(name)}</b> is {short(title, 60)}</span>'
        for side, name, title in zip("ab", found.names, found.titles, strict=True)
    )
    weights = "".join(
        f"<li><code>{escape(names)}</code>: {escape(how)}</li>"
        for names, how in wording.weight_lines(parting.weights if parting else ())
    )
    verdict = (
        f'<div class="nv-comparison-words{" nv-agreeing" * found.agree}" data-testid="comparison">'
        f"<b>{escape(wording.headline(found))}</b><p>{escape(' '.join(wording.details(found)))}</p>"
        f"{weights and f'<ul>{weights}</ul>'}</div>"
    )
    notes = "".join(f'<p class="nv-compared-note">{escape(note)}</p>' for note in found.notes)
    alone = "".join(
        f'<details class="nv-compared-note"{" open" * (len(titles) <= 8)}><summary>Only in '
        f"{short(name)}, and so not compared ({len(titles):,})</summary>"
        f"{escape(', '.join(titles))}</details>"
        for name, titles in zip(found.names, found.unpaired, strict=True)
        if titles
    )
    cards = _map(found) + (_curves(found, parting) if parting else "")
    return (
        f'<div class="nv-compared"><p class="nv-runs">{runs}</p>{verdict}'
        f'<div class="nv-compared-cards">{cards}</div>{notes}{alone}</div>'
    )


def _map(found: ComparisonFindings) -> str:
    parting, pairs = found.parting, found.pairs
    at = len(pairs) if parting else 0
    if parting and parting.pair:
        at = [each[:3] for each in pairs].index(parting.pair[:3])
    start = max(0, min(at - MOST_PAIRS // 2, len(pairs) - MOST_PAIRS))
    rows = _row("the input", "", found.inputs) + _summary(pairs[:start], "earlier")
    for index, pair in enumerate(pairs[start : start + MOST_PAIRS], start):
        here = parting if index == at else None
        is_opened = here is not None and len(here.within) > 1
        title = f"<b>{_title(pair)}</b>" if here else _title(pair)
        rows += _row(
            title,
            "a guess" if pair.is_guess else pair.basis,
            pair.gaps,
            None if is_opened else here,
        )
        for gaps in here.within if here and is_opened else ():
            name = f'<span class="nv-within">{short(gaps.quantity.replace("_", " "))}</span>'
            rows += _row(name, "", gaps, here if here and gaps.quantity == here.quantity else None)
    rows += _summary(pairs[start + MOST_PAIRS :], "later")
    rows += _row("the answer", "", found.answers, parting if parting and not parting.pair else None)
    heads = "layer", "its steps, from first to last", "gap", "paired by"
    return (
        '<div class="nv-card"><b>Where they differ</b><div class="nv-gaps">'
        f"{''.join(f'<small>{each}</small>' for each in heads)}{rows}</div>{_KEY}</div>"
    )


def _title(pair: Pair) -> str:
    ours, theirs = pair.titles
    other = f" <small>↔ {_tail(theirs, 24)}</small>" if theirs != ours else ""
    own = _tail(ours, 28 if other else 48)
    return f'<span title="{escape(ours)} ↔ {escape(theirs)}">{own}{other}</span>'


def _tail(name: str, most: int) -> str:
    """Layers' names share their starts, so it is the end that tells them apart."""
    return escape(name if len(name) <= most else f"…{name[1 - most :]}")


def _summary(pairs: tuple[Pair, ...], when: str) -> str:
    if not pairs:
        return ""
    count = sum(not each.gaps.agree for each in pairs)
    return f'<small class="nv-more">{len(pairs):,} {when} pairs, of which {count:,} differ</small>'


def _row(title: str, basis: str, gaps: Gaps | None, parting: Parting | None = None) -> str:
    if gaps is None:
        return f"<span>{title}</span><small>not compared</small><span></span><span></span>"
    count, cells = len(gaps.by_step), ""
    for shade, alike in groupby(_shade(gap, gaps.tolerance) for gap in gaps.by_step):
        cells += f'<i class="nv-gap-{shade}" style="flex:{len(list(alike))}"></i>'
    if parting and count:
        cell = min((parting.step or 0) * count // gaps.steps, count - 1)
        cells += f'<u style="left:{cell / count:.2%};width:{1 / count:.2%}"></u>'
    said = f"{gaps.steps:,} steps. {'They agree' if gaps.agree else 'They differ'}."
    lines = f' style="--cells:{count}"' if 1 < count <= 40 else ""
    return (
        f'<span>{title}</span><span class="nv-gap-strip" role="img" title="{said}"{lines}>{cells}'
        f"</span><small>{_share(gaps.largest)}</small><small>{basis}</small>"
    )


def _shade(gap: float, tolerance: float) -> str:
    if math.isnan(gap):
        return "none"
    if gap <= tolerance or math.isinf(gap):
        return "0" if gap <= tolerance else "nan"
    low = math.log(min(max(tolerance, 1e-16), 0.5))
    return str(min(_SHADES, 1 + max(0, int(_SHADES * (1 - math.log(gap) / low)))))


def _share(gap: float) -> str:
    """Of the largest value."""
    if math.isinf(gap):
        return "∞"
    return f"{gap:.0%}" if 0.01 <= gap < 100 else f"{gap:.0e}".replace("e-0", "e-") if gap else "0"


def _curves(found: ComparisonFindings, parting: Parting) -> str:
    shown = parting.curves
    both = np.array(shown.a), np.array(shown.b)
    count, limits = max(1, *map(len, both)), curves.limits_of(*both)
    at = ((parting.step or 0) if shown.is_by_step else parting.unit) - shown.first
    body = f'<path class="nv-parting" d="M{1000 * (at + 0.5) / count:.1f} 0v100"/>'
    with np.errstate(all="ignore"):
        for side, values in zip("ab", both, strict=True):
            shares = (np.arange(len(values)) + 0.5) / count
            lines = [curves.curve(shares, values, limits, "")] if shown.is_by_step else []
            if count <= 40 or not shown.is_by_step:
                points = zip(shares[:, None], values[:, None], strict=True)
                lines += [curves.curve(x, y, limits, "stroke-dasharray:none") for x, y in points]
            body += f'<g class="nv-run-{side}">{"".join(lines)}</g>'
    word = "step" if shown.is_by_step else wording.unit_word(parting)
    which = (
        f"{wording.unit_word(parting)} {parting.unit} of row {parting.row}"
        if shown.is_by_step
        else f"row {parting.row}"
    )
    words = wording.quantity_words(parting)
    title = escape(f"{words[:1].upper()}{words[1:]}, in {which}")
    key = ""
    for side, stroke, name, values in zip("ab", ("━━", "╍╍"), found.names, both, strict=True):
        gaps = "" if np.isfinite(values).all() else ", left out where NaN or ∞"
        key += f'<span><b class="nv-run-{side}">{stroke}</b> {short(name)}{gaps}</span>'
    return (
        f'<div class="nv-card"><b>{title}</b><div class="nv-both">'
        f"<span><small>{limits[1]:.3g}</small><small>{limits[0]:.3g}</small></span>"
        f"{curves.drawing(body, f'Both runs, {word} by {word}')}<span></span><span>"
        f"<small>{word} {shown.first}</small><small>{word} {shown.first + count - 1}</small></span>"
        f'</div><p class="nv-gaps-key">{key}<span>│ they part at {word} {at + shown.first}</span>'
        "</p></div>"
    )
