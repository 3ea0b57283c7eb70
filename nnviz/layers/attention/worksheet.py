"""One query of one head as an exercise on paper."""

import numpy as np

from nnviz.display.scene import Position
from nnviz.display.scripts.python import constructor
from nnviz.display.worksheet import Line, Sheet, given_matrix
from nnviz.layers.attention.record import MultiheadRecord
from nnviz.layers.attention.terms import head_sums, projection_sums


def attention_sheet(trace: MultiheadRecord, first: int) -> Sheet:
    """It works out head 0's last query, which even a causal mask lets see every key."""
    width, query = trace.options.head_dim, trace.steps - 1
    where, keys = Position(tuple(range(width))), range(trace.scores.shape[3])
    titles = [f"step {first + key}" for key in keys]
    sums = head_sums(trace, where, titles) | projection_sums(trace, where, ())

    def of_units(name: str, symbol: str, step: int) -> list[Line]:
        return [Line(f"{symbol}[{unit}]", sums[name], step, unit) for unit in where.units]

    def of_keys(name: str) -> list[Line]:
        return [Line(titles[key], sums[name], query, key) for key in keys]

    sections = {f"The query of step {first + query}": of_units("queries", "q", query)}
    for key in keys:
        lines = of_units("keys", "k", key) + of_units("values", "v", key)
        sections[f"The key and the value of {titles[key]}"] = lines
    sections |= {"The query's score for each key": of_keys("scores")}
    sections |= {"Its weight for each key": of_keys("weights")}
    sections |= {"What head 0 reads": of_units("read", "read", query)}
    title = constructor(trace.origin.layer.__name__, trace.options)
    return Sheet(title, _given(trace, where, titles), sections)


def _given(trace: MultiheadRecord, where: Position, titles: list[str]) -> list[str]:
    options, seen = trace.options, trace.parameters
    scale = f" × {trace.heads.scale:.3g} (1 / √{options.head_dim})" if options.scaled else ""
    turn = (
        "<br>Then turn each pair (a, b) of q and of k into (a cos θ − b sin θ, b cos θ + a sin θ). "
        f"For pair i, θ = t / 10000<sup>2i/{options.head_dim}</sup>, and t counts the steps on "
        "this sheet from 0."
    )
    given = [
        f"<p>q, k and v = W·x{' + b' if options.bias else ''}, each with its own rows of W"
        f"{turn if options.rotary else ''}<br>score = q·k{scale}"
        f"{'' if trace.heads.mask is None else '; then add the mask'}<br>"
        "weight = exp(score) / Σ exp(scores)<br>read = Σ weight × v</p>"
        "<p>These are the rows of head 0. Round each result to three decimals.</p>"
    ]
    rows = [n * options.embed_dim + unit for n in range(3) for unit in where.units]
    labels = [f"{letter}[{unit}]" for letter in "qkv" for unit in where.units]
    given.append(given_matrix("W", seen["in_proj_weight"][rows], labels))
    if options.bias:
        given.append(given_matrix("b", seen["in_proj_bias"][rows], labels))
    given.append(given_matrix("input x", trace.layout.inward(trace.key)[0], titles))
    if trace.heads.mask is not None:
        given.append(given_matrix("mask", np.c_[trace.mask[0, 0, -1]], titles))
    return given
