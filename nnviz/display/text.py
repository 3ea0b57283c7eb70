"""Text coloured by a value for each token: in the player, and as plain markup."""

from collections.abc import Sequence
from dataclasses import replace
from html import escape
from typing import Any

import numpy as np

from nnviz.core.arrays import Array
from nnviz.display.figure import NEGATIVE, POSITIVE, fade
from nnviz.display.properties import separator
from nnviz.display.scene import Scene

_STRONGEST = 0.62  # Text stays readable on this much colour, on a light page and on a dark one.


def visible(token: str) -> str:
    """The token with a sign in place of each character that would show as nothing."""
    return "".join(each if each.isprintable() else "↵" if each == "\n" else "�" for each in token)


def in_words(quantity: str) -> str:
    return "hidden value" if quantity == "hidden" else quantity.replace("_", " ")


def with_text(
    scene: Scene, tokens: Sequence[str], array: str, title: str, beside: str = "", **more: Any
) -> Scene:
    """The scene below its text, which is coloured by one of its arrays for the open unit.

    `beside` is markup for the text's right, and `more` goes to `static/text.js`.
    """
    shown = [visible(token) for token in tokens]
    drawing = {"type": "text", "tokens": shown, "between": separator(tokens)}
    drawing |= {"array": array, "title": title, **more}
    html = f'<div class="nv-passage nv-panel-text"><div data-drawing></div>{beside}</div>'
    return replace(scene, html=html + scene.html, drawings=[drawing, *scene.drawings], labels=shown)


def full_colour(values: Array) -> float:
    """The size that gets the strongest colour. A few extremes must not make the rest pale."""
    sizes = np.abs(values[np.isfinite(values)])
    return float(np.percentile(sizes, 95) or sizes.max() or 1) if sizes.size else 1.0


def coloured(
    tokens: Sequence[str], values: Array, scale: float, between: str = "", boxed: int = -1
) -> str:
    """Markup that does not follow the player. The token at `boxed` gets a frame."""
    spans = []
    for index, (token, value) in enumerate(zip(tokens, np.nan_to_num(values), strict=True)):
        strength = _STRONGEST * min(1, abs(value) / scale)
        colour = fade(NEGATIVE if value < 0 else POSITIVE, round(float(strength), 2))
        frame = ' class="nv-framed"' if index == boxed else ""
        spans.append(f'<span{frame} style="background:{colour}">{escape(visible(token))}</span>')
    return between.join(spans)
