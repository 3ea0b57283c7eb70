"""For each question, a small table that is measured, most of them on the layer that is open."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from html import escape
from typing import Any

import numpy as np

from nnviz.core.arrays import Array
from nnviz.layers.attention.multi_head import MultiheadAttention
from nnviz.layers.pointwise.norms import standardised
from nnviz.layers.recurrent.cells.lstm import LSTM
from nnviz.learn import attention_trials as trials
from nnviz.views.questions import at_each_step, number, only_at, table

_MOST_TOKENS = 8


@dataclass(frozen=True)
class OpenRow:
    """The open layer with one batch row of its input, as (steps, features)."""

    layer: MultiheadAttention
    x: Array
    bare: Array  # These are the same tokens, before any shuffle or positions.
    masks: dict[str, Any]
    tokens: Sequence[str]


def three_roles(opened: OpenRow) -> str:
    rows = [
        ("query", "what a token looks for", "W<sub>q</sub>·x + b<sub>q</sub>"),
        ("key", "what it can be found by", "W<sub>k</sub>·x + b<sub>k</sub>"),
        ("value", "what it hands over when found", "W<sub>v</sub>·x + b<sub>v</sub>"),
    ]
    return table(["each token's", "is", "made by"], rows)


def by_width(opened: OpenRow) -> str:
    rows = []
    for width in 4, 16, 64, 256:
        bare, scaled = (trials.sharpness(width, each) for each in (False, True))
        numbers = bare.spread, bare.heaviest, scaled.spread, scaled.heaviest
        rows.append((f"d = {width}", *map(number, numbers)))
    heads = "a random head", "spread of q·k", "top weight", "spread of q·k/√d", "top weight"
    return table(heads, rows)


def by_heads(opened: OpenRow) -> str:
    options, steps = opened.layer.options, len(opened.x)
    divisors = [n for n in range(1, options.embed_dim + 1) if options.embed_dim % n == 0]
    counts = sorted(sorted(divisors, key=lambda n: abs(math.log(n / options.num_heads)))[:4])
    rows = []
    for count in counts:
        shapes = MultiheadAttention.parameter_shapes(
            replace(options, num_heads=count, rotary=False)
        )
        parameters = sum(math.prod(shape) for _, shape in shapes)
        rows.append((count, options.embed_dim // count, f"{parameters:,}", f"{count * steps**2:,}"))
    heads = "heads", "width of each", "parameters", "scores to compute"
    return table(heads, rows, lit=counts.index(options.num_heads))


def leaks(opened: OpenRow) -> str:
    moved = trials.moved_by_last_token(opened.layer, opened.x, opened.masks)
    names = [_cut(each) for each in opened.tokens[-_MOST_TOKENS:]]
    moves = table(["", *names], [("moves by", *map(number, moved[-_MOST_TOKENS:]))])
    earlier, last = moved[:-1], f"“{escape(opened.tokens[-1][:20])}”"
    verdict = "<b>No earlier output moves.</b>"
    if (earlier > 1e-6).any():
        verdict = "<b>Earlier outputs move, so they see the future.</b>"
    elif np.isnan(earlier).any():
        verdict = "<b>No earlier output that is a number moves.</b>"
    return (
        f"<p>We replace the last token, {last}, and watch each output.</p>{moves}<p>{verdict}</p>"
    )


def shuffling(opened: OpenRow) -> str:
    def moved(sinusoidal: bool = False, rotary: bool = False) -> str:
        if rotary and opened.layer.head_dim % 2:
            return "needs an even head width"
        layer = trials.changed(opened.layer, rotary=rotary)
        return number(trials.moved_by_shuffling(layer, opened.bare, sinusoidal), 3)

    rows = [
        ("none", moved()),
        ("sinusoidal", moved(sinusoidal=True)),
        ("rotary", moved(rotary=True)),
    ]
    return table(["positions, with no mask", "a shuffle moves a token's output by up to"], rows)


def cache(opened: OpenRow) -> str:
    """Boxes that appear as the player steps."""
    width, steps = opened.layer.options.embed_dim, len(opened.x)
    state = sum(each.size for each in LSTM(1, width).zero_states(1).values())
    pairs = "".join(
        only_at(range(step, steps), f'<span class="nv-kept">k v<small>{_cut(token)}</small></span>')
        for step, token in enumerate(opened.tokens[: 2 * _MOST_TOKENS])
    )
    pairs += only_at(range(2 * _MOST_TOKENS, steps), "…") if steps > 2 * _MOST_TOKENS else ""
    counts = at_each_step(f"{2 * width * (step + 1):,}" for step in range(steps))
    in_one_state = '<span class="nv-kept">h c<small>all</small></span>'
    rows = [
        ("attention", pairs, f"<b>{counts}</b>", f"{2 * width * 1000:,}"),
        ("an LSTM", in_one_state, f"<b>{state:,}</b>", f"{state:,}"),
    ]
    return table([f"{width} wide", "keeps", "numbers now", "after 1,000"], rows)


def residual_and_norm(opened: OpenRow) -> str:
    """The player's token through both orders, beside what each order does to a deep stack."""

    def norm(x: Array) -> Array:
        return standardised(x, (1,), 1e-5, centre=True)[0]

    x, layer = opened.x, trials.changed(opened.layer)
    change = layer(x, **opened.masks)[0]
    stages = {
        "x": x,
        "attention(x)": change,
        "after: norm(x + attention(x))": norm(x + change),
        "first: x + attention(norm(x))": x + layer(norm(x), **opened.masks)[0],
    }
    units, rows = range(min(2, x.shape[1])), []
    for name, values in stages.items():
        columns = [*values.T[: len(units)], values.mean(axis=1), values.std(axis=1)]
        rows.append((name, *(at_each_step(map(number, column)) for column in columns)))
    token = table(["this query", *(f"unit {unit}" for unit in units), "mean", "spread"], rows)
    deep = table(
        [f"after {trials.DEPTH} random blocks", "size", "tokens still differ", "gradient"],
        [(name, *map(_size, each)) for name, each in trials.through_depth().items()],
    )
    return f'<div class="nv-evidence-pair">{token}{deep}</div>'


def _cut(token: str) -> str:
    return escape(token if len(token) <= 10 else f"{token[:9]}…")


def _size(value: float) -> str:
    return "under 0.001" if value < 0.001 else f"{value:.2g}" if value < 10 else f"{value:,.0f}"
