"""The sum behind each number of one head."""

from collections.abc import Mapping, Sequence

import numpy as np

from nnviz.core.arrays import Array
from nnviz.display.scene import Position
from nnviz.display.terms import SHARE, Group, Sum, linear_terms, numbered, term_group
from nnviz.layers.attention.positions import angles, quarter_turn
from nnviz.layers.attention.record import AttentionRecord, MultiheadRecord, join_heads, projection

SHOWN_OUTPUTS = 24  # The picture has room for this many units of the output.
_MILD = 12  # Up to this size, exp(score) is a number that a reader can take in.


def head_sums(trace: AttentionRecord, where: Position, keys: Sequence[str]) -> dict[str, Sum]:
    """Those of the scores, the weights and the read. `keys` has a name for each key."""
    seen = {name: each[where.row, where.layer] for name, each in trace.heads.quantities.items()}
    units, weights = list(where.units), seen["weights"]
    values, read = seen["values"][:, units], seen["read"][:, units]
    labels = [f"weight × v of {name}" for name in keys]
    terms = term_group(labels, len(units), ("tk", weights), ("ku", values))
    about = "unit {column} of what query {step} reads"
    sums = {
        "weights": _weight_sum(trace, seen["scores"], weights, keys),
        "read": Sum([terms], weights @ values, None, read, about=about),
    }
    if "queries" in seen:
        sums["scores"] = _score_sum(trace, where, seen["queries"], seen["keys"], seen["scores"])
    return sums


def products(trace: AttentionRecord, where: Position) -> Array:
    """(queries, keys): the scores before the mask."""
    q, k = (trace.heads.quantities[name][where.row, where.layer] for name in ("queries", "keys"))
    return q @ k.T * trace.heads.scale


def _score_sum(trace: AttentionRecord, where: Position, q: Array, k: Array, scores: Array) -> Sum:
    factors, scale = [("tk", q), ("uk", k)], trace.heads.scale
    factors += [("", np.array([scale]))] if scale != 1 else []
    labels = [f"q[{d}] × k[{d}]{' × scale' if scale != 1 else ''}" for d in range(q.shape[1])]
    groups, total = [term_group(labels, len(k), *factors)], scores
    mask = trace.mask[where.row, where.layer]
    if trace.heads.mask is not None:
        groups.append(term_group(["mask"], len(k), ("tu", np.ascontiguousarray(mask))))
    if "scores" in trace.heads.replaced:
        total = products(trace, where) + mask
    about = "the score of query {step} for key {column}"
    return Sum(groups, total, None, scores, about=about, columns=list(range(len(k))))


def _weight_sum(trace: AttentionRecord, scores: Array, weights: Array, keys: Sequence[str]) -> Sum:
    """A weight is one term's share of a sum, and the same sum serves all of a query's weights."""
    finite = np.where(np.isfinite(scores), scores, -np.inf)
    largest = finite.max(axis=1, keepdims=True)
    largest[np.isinf(largest)] = 0
    is_mild = np.abs(largest).max(initial=0) <= _MILD and largest.min(initial=0) > -3
    powers = np.exp(scores if is_mild else scores - largest)
    labels = [f"exp(score{'' if is_mild else ' − largest'}) of {name}" for name in keys]
    about = "the weight that query {step} gives key {column}"
    about += "" if trace.heads.dropout is None else ", which dropout then zeroes or scales up"
    terms, total = term_group(labels, len(keys), ("tk", powers)), powers.sum(axis=1, keepdims=True)
    return Sum([terms], total, SHARE, weights, about=about, columns=list(range(len(keys))))


def projection_sums(
    trace: MultiheadRecord, where: Position, channels: Sequence[str]
) -> dict[str, Sum]:
    """Those of a MultiheadAttention's queries, keys, values and output."""
    sums, width = {}, trace.options.head_dim
    of_head = slice(where.layer * width, (where.layer + 1) * width)
    sequences = {"queries": trace.input, "keys": trace.key, "values": trace.value}
    for index, (name, sequence) in enumerate(sequences.items()):
        x = trace.layout.inward(sequence)[where.row]
        weight, bias = projection(trace.parameters, index)
        labels = numbered("x", x.shape[1], channels if sequence is trace.input else ())
        # The bias joins the weights as one more column, for an input that is always 1.
        if bias is not None:
            weight, labels = np.c_[weight, bias], [*labels, "bias"]
            x = np.c_[x, np.ones(len(x), x.dtype)]
        is_turned = trace.options.rotary and name != "values"
        groups, total = _projected(x, weight[of_head], labels, list(where.units), is_turned)
        result = trace.heads.quantities[name][where.row, where.layer][:, list(where.units)]
        about = f"unit {{column}} of the {'query' if index == 0 else name[:-1]} of step {{step}}"
        sums[name] = Sum(
            groups, total if name in trace.heads.replaced else result, None, result, about=about
        )
    output = trace.layout.inward(trace.output)[where.row][:, :SHOWN_OUTPUTS]
    sums["output"] = output_sum(*joined_reads(trace.read[where.row]), trace.parameters, output)
    return sums


def _projected(
    x: Array, weight: Array, labels: list[str], units: list[int], is_turned: bool
) -> tuple[list[Group], Array]:
    """The terms of some units of x Wᵀ, and their total."""
    if not is_turned:
        return linear_terms(labels, x, weight[units], None), x @ weight[units].T
    turned = angles((len(x), len(weight)))[:, units]
    parts = {"cos": (weight, np.cos(turned)), "sin": (quarter_turn(weight.T).T, np.sin(turned))}
    groups = []
    for word, (rows, wave) in parts.items():
        named = [f"{label} × {word}" for label in labels]
        groups += linear_terms(named, x, rows[units], None, ("tu", wave))
    return groups, np.sum([x @ rows[units].T * wave for rows, wave in parts.values()], axis=0)


def output_sum(
    labels: Sequence[str], x: Array, parameters: Mapping[str, Array], output: Array
) -> Sum:
    """The sums of `output`, which is the first units of out_proj(x), as (steps, units)."""
    count, bias = output.shape[1], parameters.get("out_proj.bias")
    weight = parameters["out_proj.weight"][:count]
    groups = linear_terms(labels, x, weight, None if bias is None else bias[:count])
    about = "unit {column} of the output at step {step}"
    return Sum(groups, output, None, output, about=about, columns=list(range(count)))


def joined_reads(read: Array) -> tuple[list[str], Array]:
    """One row's (heads, steps, head width) as labels of units, and as (steps, units)."""
    heads, _, width = read.shape
    labels = [f"head {head} read[{unit}]" for head in range(heads) for unit in range(width)]
    return labels, join_heads(read[None])[0]
