"""A product of a softmax's result with something else. Is it an attention, and which?"""

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from nnviz.core.arrays import Array
from nnviz.layers.attention.bare import ScoredAttention
from nnviz.models.call import Recipe
from nnviz.models.checking import PRECISIONS, verified
from nnviz.models.frameworks.pytorch.attention import layout as layouts
from nnviz.models.frameworks.pytorch.attention.dot_products import dot_product_recipe
from nnviz.models.frameworks.pytorch.attention.found import (
    Found,
    numbered,
    opened,
    unopened,
    whole,
    write,
)
from nnviz.models.frameworks.pytorch.attention.layout import AxisRoles, Shaded
from nnviz.models.frameworks.pytorch.attention.products import Product
from nnviz.models.frameworks.pytorch.attention.trails import SoftmaxCall, Trail, Trails
from nnviz.models.frameworks.pytorch.tensors import precision_of, tensor_like, to_array, unexpanded
from nnviz.models.structure.follower import Follower

WRONG_AXIS = (
    "Its softmax runs along another axis than the one over which it sums the values, so a query's "
    "weights do not add up to 1. Check the softmax's dim."
)
CHANGED = (
    "The weights that meet its values are not those that its softmax gave. A mask or a factor "
    "after the softmax does that, as does a dropout that is on in eval mode."
)


class AttentionPlan(NamedTuple):
    """What following and checking have settled. An experiment's passes do neither, and use this."""

    layout: AxisRoles
    is_dot_product: bool = False
    cause: str = ""  # This says why it does not open.


class Weighing:
    """`side` says which of the product's two factors comes from the softmax."""

    def __init__(
        self, product: Product, side: int, result: Any, trails: Trails, follower: Follower
    ) -> None:
        self._weights, self._values = product.factors[side], product.factors[1 - side]
        trail = trails.of(self._weights.tensor)
        assert trail is not None
        assert isinstance(trail.source, SoftmaxCall)
        self._trail: Trail = trail
        self._softmax: SoftmaxCall = trail.source
        self._product, self._result, self._sizes = product, result, product.sizes
        self._trails, self._follower = trails, follower
        self._precision = precision_of([self._weights.tensor, self._values.tensor, result])

    @cached_property
    def _places(self) -> Array:
        """For each weight, its number in the softmax's result."""
        return self._trail.places(self._weights.tensor)

    def _shaded(self, factor: Any) -> Shaded:
        return Shaded(self._follower.mark_of(factor.tensor).shadow, factor.axes)

    # Whether it is an attention.

    def layout(self) -> AxisRoles | None:
        """None if it is no attention."""
        weights, values = self._shaded(self._weights), self._shaded(self._values)
        keys, sizes, follower = self._product.summed, self._sizes, self._follower
        if self._product.added is not None or not self._meets_values():
            return None
        if values.shadow and not weights.shadow:  # These weights are the same for every input.
            return None
        moving = _long_axes(self._places, weights.axes)
        differing = _long_axes(unexpanded(self._values.tensor), values.axes)
        width = "".join(axis for axis in self._product.kept if axis in differing - moving)
        if any(sizes[axis] > 1 and axis not in moving & differing for axis in keys):
            return None
        if not (layouts.are_steps(values, keys, sizes, follower) or self._looks_up(values, width)):
            return None
        queries = self._query_axis(weights, values, differing, width)
        leading = "".join(axis for axis in self._product.kept if axis not in queries + width)
        order = layouts.order_of(leading, sizes, [weights, values], width, follower)
        layout = AxisRoles(leading, queries, keys, width, order)
        part = int(self._places.flat[0]), int(self._places.flat[-1])
        if part in self._softmax.listed or not self._is_meant_as_attention(layout):
            return None
        self._softmax.listed.add(part)
        return layout

    def _meets_values(self) -> bool:
        """A mask is no value, and nor are the weights' own logarithms."""
        values = self._values.tensor
        trail = self._trails.of(values)
        if trail is not None and trail.source is self._softmax:
            return False
        has_width = math.prod(self._sizes.values()) > self._weights.tensor.numel()
        return has_width or not ((values == 0) | (values == 1)).all()

    def _looks_up(self, values: Shaded, width: str) -> bool:
        """For keys that stand for no known steps, such as a learned memory's or a single one."""
        if layouts.are_steps(values, width, self._sizes, self._follower):
            return False  # It mixes channels, each of which holds all the steps.
        scores, softmax = self._softmax.trail, self._softmax
        if width and softmax.axis is not None and softmax.scores.shape[softmax.axis] == 1:
            return all(self._sizes[axis] == 1 for axis in self._product.summed)
        if scores is None or not width:
            return False
        assert isinstance(scores.source, Product)
        # A gate compares the input with fixed weights, and then mixes what experts made of it.
        factors = [self._shaded(each).shadow for each in scores.source.factors]
        return all(factors) or not values.shadow

    def _query_axis(self, weights: Shaded, values: Shaded, differing: set[str], width: str) -> str:
        """All queries read the same values. Heads may do so too, and rows if they are a memory."""
        times, rows = layouts.times(self._follower), layouts.rows(self._follower)
        ranks = {}
        for place, axis in enumerate(weights.axes):
            varying = weights.varying(axis)
            if axis not in self._product.kept or axis in width or varying & rows:
                continue
            if axis in differing:
                if values.varying(axis) or not varying:
                    continue
                moved = self._values.tensor.movedim(values.axes.index(axis), 0)
                if not (moved == moved[:1]).all():
                    continue
            is_own = axis not in values.axes
            ranks[axis] = bool(varying & times), is_own, is_own or self._sizes[axis] > 1, place
        return max(ranks, key=ranks.__getitem__, default="")

    def _is_meant_as_attention(self, layout: AxisRoles) -> bool:
        """Weights that do not add up to 1 are worth a word only if all else is an attention's."""
        sums = self._real_weights(layout).sum(-1)
        loose = 10 * PRECISIONS[self._precision].tolerance
        if np.isclose(sums, 1, atol=loose).any() and not (abs(sums[sums != 0] - 1) > loose).any():
            return True
        if self._softmax.axis is None or not layout.width:
            return False
        # One expert's share of a gate, or all experts at all steps, may be summed over time too.
        is_whole = self._weights.tensor.numel() >= math.prod(self._trail.start.shape)
        is_one_axis = sum(self._sizes[axis] > 1 for axis in layout.keys) < 2
        return (is_whole and is_one_axis) or not self._has_wrong_axis(layout)

    # Which attention it is.

    def settled(self, layout: AxisRoles) -> tuple[AttentionPlan, Found]:
        """The first twin that gives both the weights and the result that the model computed."""
        for plan in AttentionPlan(layout, is_dot_product=True), AttentionPlan(layout):
            if (found := self.found(plan)) and (call := verified(found.call)).trace:
                # The model's own weights have served, and they may be large.
                results = [call.results[0], call.trace.weights]  # type: ignore[attr-defined]
                return plan, found._replace(call=replace(call, results=results))
        cause = WRONG_AXIS if self._has_wrong_axis(layout) else CHANGED
        return AttentionPlan(layout, cause=cause), unopened(self._result, cause, self._follower)

    def _has_wrong_axis(self, layout: AxisRoles) -> bool:
        if self._softmax.axis is None:
            return False
        places = self._like_weights(self._places, layout)[0, 0, 0]
        along = np.unravel_index(places, self._trail.start.shape)[self._softmax.axis]
        return len(set(along.tolist())) < len(places) or len(places) == 1

    def found(self, plan: AttentionPlan) -> Found | None:
        layout, sizes, kept = plan.layout, self._sizes, self._product.kept
        if plan.cause:
            return unopened(self._result, plan.cause, self._follower)
        weights = self._real_weights(layout)
        of_values, of_read = (layout.keys, layout.width), (layout.queries, layout.width)
        values = layout.arranged(
            to_array(unexpanded(self._values.tensor)), self._values.axes, of_values, sizes
        )
        values = whole(values, layout.order.shape)
        recipe = self._recipe(plan, weights, values)
        if recipe is None:
            return None
        shape = [sizes[axis] for axis in kept]
        places = layout.arranged(numbered(shape), kept, of_read, sizes)
        read = to_array(self._result).ravel()[places] / self._product.scale
        shadow = self._follower.mark_of(self._result.reshape(shape)).shadow
        call = opened(
            recipe,
            [read, weights],
            self._precision,
            layout.shadow(shadow, kept, of_read, sizes),
            layout.shadow(self._shaded(self._values).shadow, self._values.axes, of_values, sizes),
        )

        def put(changed: Sequence[Array]) -> None:
            write(self._result, places, changed[0] * self._product.scale)
            self._put_weights(changed[1], layout)

        return Found(call, self._result, put)

    def _like_weights(self, array: Array, layout: AxisRoles) -> Array:
        inner = layout.queries, layout.keys
        array = layout.arranged(array, self._weights.axes, inner, self._sizes)
        return np.broadcast_to(array, (*layout.order.shape, *array.shape[2:]))

    def _real_weights(self, layout: AxisRoles) -> Array:
        return self._like_weights(to_array(self._weights.tensor), layout)

    def _recipe(self, plan: AttentionPlan, weights: Array, values: Array) -> Recipe | None:
        places = self._like_weights(self._places, plan.layout)
        # To zero some weights and divide the rest by their sum is to mask their scores.
        hidden = None if self._trail.only_moves else weights == 0
        blind_reads = "nan" if self._trail.only_moves or np.isnan(weights).any() else "zero"
        if plan.is_dot_product:
            return dot_product_recipe(
                self._softmax, places, values, hidden, blind_reads, self._trails, self._follower
            )
        scores = to_array(self._softmax.scores).ravel()[places]
        scores = scores if hidden is None else np.where(hidden, -np.inf, scores)
        return Recipe(ScoredAttention(blind_reads).eval(), scores, others={"value": values})

    def _put_weights(self, weights: Array, layout: AxisRoles) -> None:
        """The model may return its weights, or use them again."""
        start, used = self._trail.start, unexpanded(self._weights.tensor)
        places = self._like_weights(self._places, layout)
        by_place = np.zeros(math.prod(start.shape), weights.dtype)
        by_place[places] = weights
        used.copy_(tensor_like(used, by_place[self._trail.places(used)]))
        if self._trail.only_moves and (memory := self._softmax.memory()) is not None:
            write(self._softmax.empty.set_(memory, start.offset, *start[:2]), places, weights)


def _long_axes(array: Any, axes: str) -> set[str]:
    """Those along which an array has more than one element. Places that repeat count as one."""
    long = {axis for axis, size in zip(axes, array.shape, strict=True) if size > 1}
    if isinstance(array, np.ndarray):
        second = {a: array[tuple(int(each == a) for each in axes)] for a in long}
        return {axis for axis in long if second[axis] != array.flat[0]}
    return long
