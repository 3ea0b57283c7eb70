"""What the rows of a run's map share: a name on the left, and a strip along some time axis."""

import math
from collections.abc import Sequence
from html import escape

from nnviz.core.arrays import Array
from nnviz.core.listing import counted
from nnviz.models.structure.clocks import Clock

MOST_TOKENS = 2000
_CHARACTERS_ACROSS = 64  # About this many fit along a row.
_LONGEST_WORD = 12


def row_html(name: str, detail: str, strip: str, attributes: str, tag: str = "div") -> str:
    return (
        f'<{tag} {attributes}><div class="nv-who">{name}<small>{detail}</small></div>'
        f"{strip}</{tag}>"
    )


def on_input_axis(content: str, legend: str = "") -> str:
    """The inner element is the whole axis, so it widens when a range of steps is chosen."""
    return (
        f'<div class="nv-strip nv-timed"><div class="nv-along">{content}<i class="nv-now"></i>'
        f"</div>{legend}</div>"
    )


def on_own_axis(content: str, clock: Clock, legend: str = "") -> str:
    """It is set in, so that nothing in it seems to stand beneath a step of the input."""
    words = counted(clock.steps, "own step" if clock.is_exact else "unplaced step")
    return (
        f'<div class="nv-strip nv-own" data-steps="{clock.steps}"><small>{words}</small>'
        f'<div class="nv-along">{content}<i class="nv-now"></i>{legend}</div></div>'
    )


def on_no_axis(content: str) -> str:
    return f'<div class="nv-strip nv-untimed">{content}</div>'


def clipped(text: str, most: int) -> str:
    return text if len(text) <= most else f"{text[: most - 1]}…"


def full_bar(largest: float, answer: float) -> float:
    """The change of an answer that fills a bar. A hundredth of a percent must not."""
    return max(largest, 0.02 * abs(answer), 1e-9)


def shape_of(array: Array) -> str:
    return f"({', '.join(map(str, array.shape))})"


def token_strip(tokens: Sequence[str], shares: Array) -> str:
    """Words that are wider than their steps take turns on several lines, or are thinned out.

    They stand at `shares` of the width. The page spaces them again for a range of steps.
    """
    longest = min(max(map(len, tokens), default=0), _LONGEST_WORD)
    gaps = abs(shares[1:] - shares[:-1])
    crowding = longest / _CHARACTERS_ACROSS / gaps[gaps > 0].min(initial=1)
    lines, every = min(max(math.ceil(crowding), 1), 3), max(1, math.ceil(crowding / 3))
    cells = ""
    for step, (token, share) in enumerate(zip(tokens, shares, strict=True)):
        words = clipped(token, _LONGEST_WORD)
        half = f"{len(words) / 2:g}ch"  # A word at either end moves in, so that it is not cut off.
        place = f"left:clamp({half},{share:.4%},100% - {half});"
        place += f"top:{(step // every % lines + 0.5) / lines:.0%}"
        cells += f'<span style="{place}"{" hidden" if step % every else ""}>{escape(words)}</span>'
    return f'<div class="nv-tokens" data-crowding="{crowding:.3f}">{cells}</div>'
