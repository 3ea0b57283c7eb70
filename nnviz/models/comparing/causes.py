"""What differs at the pair where two runs part. Only what was seen to differ is named."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from nnviz.models.checking import sensitivity
from nnviz.models.comparing import findings as kinds
from nnviz.models.comparing.findings import RunNames, WeightDifference
from nnviz.models.comparing.measuring import Measure, Sides, are_close, distance, shared
from nnviz.models.comparing.pieces import in_order, largest
from nnviz.models.comparing.weights import differing_weights

# Frameworks spell one and the same value of these in different ways, such as "same" and 1.
_SPELLED_OPTIONS = ("padding", "dim", "scale", "ceil_mode", "count_include_pad")


class Causes(NamedTuple):
    kinds: tuple[str, ...]
    weights: tuple[WeightDifference, ...]
    reasons: tuple[str, ...]


def causes_at(sides: Sides, measure: Measure, names: RunNames) -> Causes:
    """`measure` is the quantity that differs first."""
    inputs, weights = sides.inputs(), differing_weights(sides, names)
    found = dict(_seen(sides, measure, inputs, names))
    if weights:
        found[kinds.WEIGHTS] = "Their weights differ."
    is_explained = bool(found) and not sides.is_same_model
    if options := _options(sides, names, is_explained):
        found[kinds.OPTIONS] = f"Their options differ: {options}."
    if not sides.a.kinds & sides.b.kinds:
        words = f"{sides.a.stage.kind} in {names[0]}, and {sides.b.stage.kind} in {names[1]}"
        found[kinds.OPTIONS] = f"It is {words}."
    both_opened = sides.a.layer.is_opened and sides.b.layer.is_opened
    keys = sides.a.stage.weights.keys(), sides.b.stage.weights.keys()
    has_all_weights = both_opened and bool(keys[0]) == bool(keys[1])
    if not found and inputs and has_all_weights:
        found = dict(_last_resorts(sides, inputs))
    same = ["input"] if inputs and not found.keys() & {kinds.INPUT, kinds.LENGTH} else []
    same += ["weights"] if has_all_weights and keys[0] and not weights else []
    reasons = [f"They have the same {' and the same '.join(same)}."] if same else []
    reasons += found.values()
    if not has_all_weights and not found:
        reasons.append(_unseen(sides, names))
    elif not found:
        reasons.append("The cause is not known.")
    return Causes(tuple(k for k in kinds.CAUSES if k in found), tuple(weights), tuple(reasons))


def _seen(
    sides: Sides, measure: Measure, inputs: Measure | None, names: RunNames
) -> Iterator[tuple[str, str]]:
    a, b = sides.a, sides.b
    if inputs and inputs.first:
        how = "has the same numbers in another order" if inputs.is_moved else "differs already"
        yield kinds.INPUT, f"Its input {how}."
    elif measure.of.is_given and not differing_weights(sides, names):
        yield kinds.INPUT, f"It is given {measure.of.name} that differ already."
    elif inputs and inputs.of.values.shape[1] != inputs.other.shape[1]:
        counts = f"{inputs.of.values.shape[1]:,} steps in {names[0]} and {inputs.other.shape[1]:,}"
        yield kinds.LENGTH, f"Its input has {counts} in {names[1]}, and those that both have agree."
    if measure.first and a.stage.is_stepwise and a.is_real.shape == b.is_real.shape:
        row = measure.first[1]
        if (a.steps_read(row) != b.steps_read(row)).any():
            counts = f"{a.steps_read(row).sum()} steps in {names[0]}, and {b.steps_read(row).sum()}"
            yield kinds.MASK, f"Of row {row}, it reads {counts} in {names[1]}."
    if len(a.stage.states) == len(b.stage.states):
        for ours, theirs in zip(a.stage.states, b.stage.states, strict=True):
            states = in_order(ours, a.layer.clock), in_order(theirs, b.layer.clock)
            if ours.ndim == theirs.ndim and not are_close(*shared(*states), sides.tolerance):
                yield kinds.STATE, "They start from different states."
    if a.stage.mask is not None and b.stage.mask is not None and measure.of.is_by_key:
        is_other = distance(*shared(a.stage.mask, b.stage.mask)).max(axis=(1, 3), initial=0) > 1e-3
        if is_other.shape == measure.is_real.shape and is_other[measure.is_real].any():
            yield kinds.MASK, "Their masks differ."
    if hooked := [name for name, each in zip(names, (a, b), strict=True) if each.is_hooked]:
        yield kinds.HOOK, f"A hook or a force acts on it in {' and '.join(hooked)}."


def _options(sides: Sides, names: RunNames, is_explained: bool) -> str:
    ours, theirs = sides.a.stage.options, sides.b.stage.options
    return "; ".join(
        f"{name} is {ours[name]!r} in {names[0]} and {theirs[name]!r} in {names[1]}"
        for name in ours
        if ours[name] != theirs.get(name, ours[name])
        if not (is_explained and name in _SPELLED_OPTIONS)
    )


def _last_resorts(sides: Sides, inputs: Measure) -> Iterator[tuple[str, str]]:
    """With the same equations and weights, the inputs cannot be quite the same."""
    a, b = shared(inputs.of.values, inputs.other)
    layer, gap = sides.a.layer, float(distance(a, b).max(initial=0))
    if not are_close(a, b, inputs.tolerance):
        yield kinds.PADDING, "Only the padding of its input differs."
    elif layer.recipe and gap:
        moved = sensitivity(layer.recipe, layer.trace, gap / max(largest(a), largest(b)))
        if np.nanmax(sides.outputs().gaps) <= 20 * moved:
            yield kinds.ROUNDING, f"The inputs are only {gap:.1g} apart, but it amplifies that."


def _unseen(sides: Sides, names: RunNames) -> str:
    named = list(zip(names, (sides.a, sides.b), strict=True))
    if boxes := [name for name, each in named if not each.layer.is_opened]:
        return f"It is a plain box in {' and '.join(boxes)}, so any weights cannot be compared."
    name = next(name for name, each in named if not each.stage.weights)
    return f"In {name} its weights belong to other layers, so they were not compared."
