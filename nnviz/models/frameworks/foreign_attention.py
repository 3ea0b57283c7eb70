"""Reporting an attention within a Keras layer or an ONNX graph.

The layers and nodes around it keep their names and their results. The attention is listed beside
them, with all its arrays as (batch, heads, steps, units).
"""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from nnviz.core.arrays import Array
from nnviz.layers.attention.bare import DotProductAttention, ScoredAttention
from nnviz.layers.attention.record import AttentionRecord
from nnviz.layers.layer import Layer
from nnviz.models.call import Call, Recipe
from nnviz.models.checking import verify
from nnviz.models.recorder import Recorder
from nnviz.models.structure import shadow as sh
from nnviz.models.structure.attention_shadows import Attended, attended
from nnviz.models.structure.follower import Mark
from nnviz.models.structure.shadow import Shadow, Shape

ATTENTION_PART = "/attention"
HEADS_FIRST = 0, 2, 1, 3  # This order goes from (batch, steps, heads, units) to ours, and back.


class Value(NamedTuple):
    """An array with its shadow, so that the two move together."""

    array: Array
    shadow: Shadow

    @property
    def shape(self) -> Shape:
        return self.array.shape

    def transposed(self, order: Sequence[int]) -> "Value":
        return Value(self.array.transpose(order), sh.transposed(self.shadow, order))

    def reshaped(self, shape: Shape) -> "Value":
        array = self.array.reshape(shape)
        return Value(array, sh.reshaped(self.shadow, self.shape, array.shape))

    def broadcast(self, shape: Shape) -> "Value":
        return Value(np.broadcast_to(self.array, shape), self.shadow)


class Way(NamedTuple):
    """One way to repeat an attention: a twin, its first argument, and the others by keyword."""

    twin: Layer[Any]
    first: Value
    others: Mapping[str, Value]


class Reported(NamedTuple):
    cause: str = ""  # If no way gave the model's results, this says why, and nothing was listed.
    shadows: Attended | None = None
    changed: list[Array] | None = None  # Hooks put these in place of the call's results.


def by_dot_products(
    q: Value, k: Value, v: Value, mask: Value | None, scale: float, blind_reads: str
) -> Way:
    options = DotProductAttention.options_type(scale, blind_reads)
    others = {"key": k, "value": v}
    if mask is not None:  # A run file need not hold the same mask for every head.
        others["attn_mask"] = mask._replace(array=sh.compact(mask.array[..., None])[..., 0])
    return Way(DotProductAttention.snapshot(options, {}), q, others)


def by_scores(scores: Value, v: Value, blind_reads: str) -> Way:
    options = ScoredAttention.options_type(blind_reads)
    return Way(ScoredAttention.snapshot(options, {}), scores, {"value": v})


def report_attention(box: Call, ways: Iterable[Way], recorder: Recorder) -> Reported:
    """List it by the first way that gives `box.results`: what was read, and maybe the weights."""
    cause = box.doubt
    for twin, first, others in ways:
        recipe = Recipe(twin, first.array, others={k: each.array for k, each in others.items()})
        call = replace(box, kind=twin.name(), input=first.array, recipe=recipe)
        trace, tolerance, cause = verify(call)
        if isinstance(trace, AttentionRecord):
            call, shadows = replace(call, trace=trace, tolerance=tolerance), None
            if recorder.follows:
                given = {name: each.shadow for name, each in others.items()}
                shadows = attended(recorder.follower, trace, first.shadow, given)
                call = replace(call, mark=Mark(shadows.output), values=shadows.values)
            return Reported("", shadows, recorder.add(call))
    return Reported(cause)
