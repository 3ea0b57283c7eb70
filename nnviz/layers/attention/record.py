"""What a call of attention leaves behind, and its gradients. trace.py adds the pictures."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from nnviz.core.arrays import Array
from nnviz.core.hooks import Force
from nnviz.layers.attention.heads import Heads
from nnviz.layers.trace import Gradients, LayerTrace


@dataclass(frozen=True, eq=False, repr=False)
class AttentionRecord(LayerTrace):
    """Every array has a batch axis and a head axis, whatever the layout of the call."""

    heads: Heads
    forces: tuple[Force, ...]
    other_hooks: tuple[str, ...]  # These quantities had a hook that is no force.
    # The call's other arrays and flags by keyword, so that `trace(input, **arguments)` repeats it.
    arguments: Mapping[str, Array]

    @property
    def queries(self) -> Array | None:
        """(batch, heads, queries, head width), or None if the scores are no dot products."""
        return self.heads.quantities.get("queries")

    @property
    def keys(self) -> Array | None:
        """(batch, heads, keys, head width), or None if the scores are no dot products."""
        return self.heads.quantities.get("keys")

    @property
    def values(self) -> Array:
        """(batch, heads, keys, head width)"""
        return self.heads.quantities["values"]

    @property
    def scores(self) -> Array:
        """(batch, heads, queries, keys), after the scale and the mask."""
        return self.heads.quantities["scores"]

    @property
    def weights(self) -> Array:
        """(batch, heads, queries, keys), after any dropout."""
        return self.heads.quantities["weights"]

    @property
    def read(self) -> Array:
        """(batch, heads, queries, head width): the weights times the values."""
        return self.heads.quantities["read"]

    @property
    def mask(self) -> Array:
        """(batch, heads, queries, keys): what was added to the scores. −∞ hides a key."""
        mask = self.scores.dtype.type(0) if self.heads.mask is None else self.heads.mask
        return np.broadcast_to(mask, self.scores.shape)

    @property
    def attends_to_itself(self) -> bool:
        """Whether the keys are known to be the queries' own steps."""
        return False

    @property
    def num_heads(self) -> int:
        return int(self.scores.shape[1])

    def as_returned(self, shapes: Sequence[tuple[int, ...]]) -> list[Array]:
        """A second result is the weights: each head's, or their mean."""
        if len(shapes) == 1:
            return [self.output]
        size = math.prod(shapes[1])
        weights = self.weights if size == self.weights.size else self.weights.mean(axis=1)
        return [self.output, weights.reshape(shapes[1]) if weights.size == size else weights]


class AttentionLayout(NamedTuple):
    """How a MultiheadAttention's sequences arrive. Inside, each is (batch, steps, features)."""

    batched: bool
    batch_first: bool

    @property
    def axes(self) -> list[str]:
        if not self.batched:
            return ["steps"]
        return ["batch", "steps"] if self.batch_first else ["steps", "batch"]

    def inward(self, x: Array) -> Array:
        if not self.batched:
            return x[None]
        return x if self.batch_first else x.swapaxes(0, 1)

    def outward(self, x: Array) -> Array:
        return self.inward(x) if self.batched else x[0]


@dataclass(frozen=True, eq=False, repr=False)
class MultiheadRecord(AttentionRecord):
    """`input` is the query. In self-attention, `key` and `value` are that very array."""

    key: Array
    value: Array
    layout: AttentionLayout

    @property
    def is_self_attention(self) -> bool:
        return self.key is self.input and self.value is self.input

    @property
    def attends_to_itself(self) -> bool:
        return self.key is self.input


@dataclass(frozen=True, eq=False)
class AttentionGradients(Gradients):
    """`query`, `key` and `value` count one use each. `input` sums all uses of the first array."""

    query: Array
    key: Array | None
    value: Array
    heads: Mapping[str, Array]  # These are the gradients of the trace's queries, scores and so on.


def split_heads(x: Array, heads: int) -> Array:
    """(batch, steps, heads × width) as (batch, heads, steps, width). No number changes."""
    batch, steps, features = x.shape
    return x.reshape(batch, steps, heads, features // heads).swapaxes(1, 2)


def join_heads(x: Array) -> Array:
    """The heads side by side again."""
    batch, heads, steps, width = x.shape
    return x.swapaxes(1, 2).reshape(batch, steps, heads * width)


def projection(parameters: Mapping[str, Array], index: int) -> tuple[Array, Array | None]:
    """The weight and the bias that make the queries (0), the keys (1) or the values (2)."""
    width = len(parameters["out_proj.weight"])
    rows, bias = slice(index * width, (index + 1) * width), parameters.get("in_proj_bias")
    if "in_proj_weight" in parameters:
        weight = parameters["in_proj_weight"][rows]
    else:
        weight = parameters[f"{'qkv'[index]}_proj_weight"]
    return weight, None if bias is None else bias[rows]
