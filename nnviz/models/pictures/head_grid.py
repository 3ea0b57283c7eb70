"""Attention as a grid of small maps, with a row for each layer and a column for each head.

`display/static/head_grid.js` answers the pointer, and reads the `data-` attributes written here.
"""

import json
import math
from collections.abc import Container, Sequence
from dataclasses import dataclass
from html import escape

import numpy as np

from nnviz.core.arrays import Array
from nnviz.display.figure import largest
from nnviz.display.scene import NO_NAMES, Names
from nnviz.layers.attention.record import AttentionRecord
from nnviz.layers.attention.scene import WEIGHT
from nnviz.models.pictures import thumbnail
from nnviz.models.pictures.rows import clipped
from nnviz.models.prediction import as_word

NOT_A_CAUSE = (
    "A weight is not a cause: it says where a head looked, not that the answer needed what it read."
)
PIXELS = 64  # A longer side is shrunk to this many, each with the largest weight that it covers.
_LONGEST_LABEL = 9
_STANDS_OUT = 8  # A weight stands out at this many times the even share.
# These sizes are in em.
_ACROSS, _DOWN = 62, 17  # The heads of a row share this width, and the rows this height.
_SMALLEST, _LINE, _ROOMY = 4.4, 0.72, 1.35  # A map's least side, and a label's least and best room.
_TIGHT = 0.56  # Labels shrink to this much room before any is left out.

Head = tuple[int, int]  # The `part` of a row's first query, and a head.


@dataclass(frozen=True, eq=False)
class Maps:
    """One attention's heads, for one batch row. A label that is not known is None."""

    title: str
    weights: Array  # As (heads, queries, keys), with no side longer than PIXELS.
    queries: Sequence[str | None]
    keys: Sequence[str | None]
    # A click sends the last `part` that starts at or before its query: (first query, part).
    parts: Sequence[tuple[int, int]]
    notes: Sequence[str] = ()  # Markup to stand with each head's map.

    @classmethod
    def of(
        cls,
        title: str,
        trace: AttentionRecord,
        names: Names = NO_NAMES,
        row: int = 0,
        part: int = 0,
    ) -> "Maps":
        """Without `names.keys`, the keys are the queries' own steps."""
        weights = trace.weights[row]
        queries, keys = weights.shape[1:]
        key_names = names.steps if names.keys is None else names.keys
        labels = _fitted(names.steps, queries), _fitted(key_names, keys)
        return cls(title, shrunk(weights), *labels, [(0, part)])


def _fitted(labels: Sequence[str] | None, count: int) -> Sequence[str | None]:
    return labels if labels is not None and len(labels) == count else [None] * count


def shrunk(weights: Array) -> Array:
    for axis in 1, 2:
        if (size := weights.shape[axis]) > PIXELS:
            weights = np.fmax.reduceat(weights, np.arange(PIXELS) * size // PIXELS, axis)
    return weights


def head_grid(
    rows: Sequence[Maps],
    silenced: Container[Head] | None = None,
    lit: Head | None = None,
    beneath: str = "",
) -> str:
    """A click on a map sends {part, place, query} up the page, where `place` is the head.

    With `silenced`, each map has a switch, which sends {silence: "part:head"}. The map that the
    player has open is lit if its scene names its part, and otherwise `lit` says which that is.
    """
    alike: dict[object, list[Maps]] = {}
    for row in rows:
        alike.setdefault((len(row.weights), tuple(row.keys), tuple(row.queries)), []).append(row)
    tables = "".join(_table(each, silenced, lit) for each in alike.values())
    switch = "" if silenced is None else ", or its ✕ to silence it"
    return (
        '<div class="nv-heads" data-testid="heads"><p><b>Attention.</b> Each query on the left '
        "weighs the keys along the top, and each map has its own scale. "
        f"Click a head to open it{switch}.</p>"
        f'<div class="nv-head-tables">{tables}</div>'
        f'<p class="nv-head-reading"><output></output><small>{NOT_A_CAUSE}</small></p>'
        f"{beneath}</div>"
    )


def _table(rows: Sequence[Maps], silenced: Container[Head] | None, lit: Head | None) -> str:
    """Rows with the same heads, queries and keys share one line of labels."""
    heads, queries, keys = len(rows[0].weights), rows[0].queries, rows[0].keys
    width = _side(len(keys), _ACROSS / heads)
    height = min(_side(len(queries), max(_DOWN / len(rows), width / 2)), _ROOMY * len(queries))
    height = min(height, width * max(1, len(queries) / len(keys)))
    height = max(height, min(_LINE * len(queries), width))
    texts = [_written(labels) for labels in (queries, keys)]
    longest = [max(min(len(text), _LONGEST_LABEL) for text in each) for each in texts]
    is_upright = longest[1] * _LINE * 0.6 <= width / len(keys)
    along_top = _labels(keys, width, "left", is_upright)
    columns = "".join(
        f'<div><b>head {head}</b><div class="nv-keys">{along_top}</div></div>'
        for head in range(heads)
    )
    beside = f'<div class="nv-queries">{_labels(queries, height, "top")}</div>'
    body = "".join(_row(row, beside, silenced, lit) for row in rows)
    sizes = f"--heads:{heads};--width:{width:.2f}em;--height:{height:.2f}em;"
    pitches = [each for each in (width / len(keys), height / len(queries)) if each >= _TIGHT]
    sizes += f"--label:{min([_LINE, *(1.12 * each for each in pitches)]):.2f}em;"
    sizes += f"--query-length:{longest[0]};--key-length:{1.6 if is_upright else longest[1]}"
    return (
        f'<div class="nv-head-table{"" if is_upright else " nv-turned"}" style="{sizes}" '
        f'data-queries="{_as_data(queries)}" data-keys="{_as_data(keys)}">'
        f'<div class="nv-head-columns"><i></i>{columns}</div>{body}</div>'
    )


def _side(count: int, room: float) -> float:
    return max(_SMALLEST, min(_ROOMY * count, room))


def _as_data(labels: Sequence[str | None]) -> str:
    """The labels for the pointer, or only their number if none is known."""
    is_known = any(label is not None for label in labels)
    words = [None if label is None else as_word(label)[:40] for label in labels]
    return escape(json.dumps(words if is_known else len(labels)))


def _written(labels: Sequence[str | None]) -> list[str]:
    return [
        str(step) if label is None else as_word(label).strip() or "␣" * bool(label)
        for step, label in enumerate(labels)
    ]


def _labels(labels: Sequence[str | None], length: float, side: str, all_fit: bool = False) -> str:
    """As many as fit along a side of this length, evenly spaced."""
    is_numbered = all(label is None for label in labels)
    room = _LINE * (2 if is_numbered and len(labels) * _LINE > length else 1)
    all_fit |= len(labels) * _TIGHT <= length
    every = 1 if all_fit else math.ceil(len(labels) * room / length - 0.05)
    if is_numbered and every > 2:  # Numbers go up in round steps.
        unit = 10 ** len(str(every)) // 20 or 5
        every = math.ceil(every / unit) * unit
    texts, html = _written(labels), ""
    # A label at the very end would run into the first of the next map.
    for step in range(0, len(labels) - every // 2, max(1, every)):
        tag = "i" if labels[step] is None else "span"  # A step's number must not pass for a token.
        place = f"{side}:{(step + 0.5) / len(labels):.1%}"
        html += f'<{tag} style="{place}">{escape(clipped(texts[step], _LONGEST_LABEL))}</{tag}>'
    return html


def _picture(weights: Array, keys: int) -> str:
    """The largest weight gets the full colour, unless it is near the even share of 1 / keys."""
    shares = weights / max(largest(weights), min(1, _STANDS_OUT / keys))
    # The root brings out the small weights of a long row, beside one that takes nearly all.
    return thumbnail.shaded(np.sign(shares) * np.sqrt(np.abs(shares)), "", WEIGHT)


def _row(row: Maps, beside: str, silenced: Container[Head] | None, lit: Head | None) -> str:
    title, part, cells = escape(row.title), row.parts[0][1], ""
    for head, weights in enumerate(row.weights):
        picture = _picture(weights, len(row.keys))
        name, switch = f"head {head} of {title}", ""
        if silenced is not None:
            is_off = (part, head) in silenced
            switch = (
                f'<button data-silence="{part}:{head}" aria-pressed="{str(is_off).lower()}" '
                f'aria-label="Silence {name}" title="{"Restore" if is_off else "Silence"} it">'
                "✕</button>"
            )
        cells += (
            f'<div class="nv-head{" nv-lit" if (part, head) == lit else ""}">'
            f'<button data-head="{head}" aria-label="Open {name}">{picture}</button>{switch}'
            f"{row.notes[head] if row.notes else ''}</div>"
        )
    return (
        f'<div class="nv-head-row" data-parts="{json.dumps(row.parts)}">'
        f"<small>{title}</small>{beside}{cells}</div>"
    )
