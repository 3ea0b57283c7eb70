"""One `Mixing` as a small map that stands still. static/mixing.js draws the one that follows."""

import math
from collections import defaultdict
from collections.abc import Sequence
from html import escape

import numpy as np

from nnviz.core.arrays import Array
from nnviz.display.mixing import Mixing, largest_of

MOST_BOXES = 100  # A side of the map has this many, and a longer one is pooled.
_SIDE, _MARGIN, _SHADES = 180, 34, 16
_AT_ONCE = 2_000_000  # This many weights are computed at a time.


def pooled(mix: Mixing, most: int = MOST_BOXES) -> tuple[Array, int, int]:
    """The map, and how many rows and columns a box of it stands for.

    A box has the largest in size of its weights, over all channels, since a mean would wash out
    a single spot or a narrow band.
    """
    steps, length = len(mix.result), len(mix.values) // mix.channels
    down, across = math.ceil(steps / most), math.ceil(length / most)
    count, parts = down * max(1, _AT_ONCE // (down * len(mix.values))), []
    for first in range(0, steps, count):
        rows = mix.rows(range(first, min(first + count, steps)))
        rows = largest_of(rows.reshape(len(rows), mix.channels, length), axis=1)
        if down * across > 1:
            rows = np.pad(rows, ((0, -len(rows) % down), (0, -length % across)))
            boxes = rows.reshape(len(rows) // down, down, -1, across)
            rows = largest_of(largest_of(boxes, axis=3), axis=1)
        parts.append(rows)
    return np.concatenate(parts), down, across


def mixing_map(
    mix: Mixing,
    title: str = "",
    steps: Sequence[str] | None = None,
    marked: Sequence[tuple[int, int]] = (),
) -> str:
    """HTML for a panel. Several stand side by side within a `<div class="nv-mixing-maps">`.

    `steps` name the rows, and the columns of a square map. Each (row, column) in `marked` gets a
    frame.
    """
    boxes, down, across = pooled(mix)
    counts = len(mix.result), len(mix.values) // mix.channels
    high, wide = _SIDE / (len(boxes) * down), _SIDE / (boxes.shape[1] * across)
    sources = steps if counts[0] == counts[1] else None
    largest = float(np.abs(boxes).max())
    body = f'<g transform="scale({wide * across:.4f} {high * down:.4f})">{_shaded(boxes)}</g>'
    body += f'<rect class="nv-map-frame" width="{_SIDE}" height="{_SIDE}"/>'
    for row, column in marked:
        size = f'width="{max(wide, 3):.1f}" height="{max(high, 3):.1f}"'
        body += (
            f'<rect class="nv-mixing-mark" x="{column * wide:.1f}" y="{row * high:.1f}" {size}/>'
        )
    for at, text, size in _labels(steps, counts[0], high):
        body += f'<text x="-3" y="{at:.1f}" dy="0.35em" text-anchor="end" {size}>{text}</text>'
    for at, text, size in _labels(sources, counts[1], wide):
        turned = f'transform="translate({at:.1f} -3) rotate(-90)"'
        body += f'<text {turned} dy="0.35em" {size}>{text}</text>'
    about = f"Rows: the {mix.words.result}. Columns: each step's {mix.words.value}."
    note = f"Full colour is ±{largest:.2g}." if largest else "Every weight is 0."
    if down * across > 1:
        note += f" A box is the largest of {down} × {across}."
    frame = f"{-_MARGIN} {-_MARGIN} {_SIDE + _MARGIN + 2} {_SIDE + _MARGIN + 2}"
    return (
        f'<figure class="nv-mixing-still"><figcaption><b>{escape(title)}</b></figcaption>'
        f'<svg viewBox="{frame}" role="img" aria-label="{escape(f"{title} {about}")}">'
        f"<title>{escape(about)}</title>{body}</svg><small>{note}</small></figure>"
    )


def _shaded(boxes: Array) -> str:
    """One path for each sign and shade. The shade follows the root, so that a faint tail shows."""
    sizes = np.sqrt(np.abs(boxes) / (np.abs(boxes).max() or 1))
    shades, paths = np.round(_SHADES * sizes) * np.sign(boxes), ""
    by_shade: defaultdict[float, str] = defaultdict(str)
    for y, x in np.argwhere(abs(shades) > 0).tolist():
        by_shade[shades.item(y, x)] += f"M{x} {y}h1v1h-1z"
    for shade, squares in sorted(by_shade.items()):
        sign = "nv-positive" if shade > 0 else "nv-negative"
        paths += f'<path class="{sign}" opacity="{abs(shade) / _SHADES:.2f}" d="{squares}"/>'
    return paths


def _labels(names: Sequence[str] | None, count: int, pitch: float) -> list[tuple[float, str, str]]:
    """Names that do not fit give way to every so many steps' numbers."""
    if names is not None and len(names) == count and pitch >= 5:
        size = f'font-size="{min(pitch + 1.5, 11):.1f}"'
        texts = [name if len(name) <= 5 else f"{name[:4]}…" for name in names]
        return [((n + 0.5) * pitch, escape(text), size) for n, text in enumerate(texts)]
    every = 1 if pitch >= 11 else math.ceil(24 / pitch / 5) * 5
    return [((n + 0.5) * pitch, str(n), 'font-size="11"') for n in range(0, count, every)]
