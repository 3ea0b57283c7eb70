"""Which of an attention's axes are its batch, heads, queries and keys. The shadows tell."""

import math
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from nnviz.core.arrays import Array
from nnviz.core.errors import UserError
from nnviz.models.frameworks.pytorch.attention.found import numbered
from nnviz.models.frameworks.pytorch.attention.products import grouped
from nnviz.models.structure import shadow as sh
from nnviz.models.structure.follower import Follower
from nnviz.models.structure.shadow import DOUBT, HOME, NONE, OWN_STEPS, SPAN, Key, Shadow


class AxisRoles(NamedTuple):
    """The letters of the axes that play each part."""

    leading: str  # These hold the batch and the heads, in any order or folded into one.
    queries: str
    keys: str
    width: str  # It is that of the values.
    order: Array  # (batch, heads): the place of each among the leading axes, flattened.

    def arranged(
        self, array: Array, axes: str, inner: Sequence[str], sizes: Mapping[str, int]
    ) -> Array:
        """As (batch, heads, *inner). Where the array broadcasts, so does the result."""
        if math.prod(sizes[axis] for axis in self.leading) != self.order.size:
            raise UserError("An attention has other rows or heads than when it was captured.")
        lengths = dict(zip(axes, array.shape, strict=False))
        own = "".join(axis for axis in self.leading if lengths.get(axis, 1) > 1)
        flat = grouped(array, axes, [own, *inner], sizes)
        numbers = np.arange(len(flat)).reshape([sizes[axis] for axis in own])
        picks = grouped(numbers, own, [self.leading], sizes)
        picks = without_repeats(np.broadcast_to(picks, self.order.size)[self.order])
        if np.array_equal(picks.ravel(), np.arange(len(flat))):
            return flat.reshape(*picks.shape, *flat.shape[1:])
        return flat[picks]

    def shadow(
        self, shadow: Shadow, axes: str, inner: Sequence[str], sizes: Mapping[str, int]
    ) -> Shadow:
        return sh.each_field(
            shadow, lambda field: self.arranged(sh.widened(field, len(axes)), axes, inner, sizes)
        )


def without_repeats(array: Array) -> Array:
    """With length 1 on each axis along which nothing differs."""
    for axis in range(array.ndim):
        first = array.take([0], axis)
        array = first if (array == first).all() else array
    return array


class Shaded(NamedTuple):
    """A shadow, with a letter for each axis of its tensor."""

    shadow: Shadow
    axes: str

    def varying(self, along: str) -> set[Key]:
        """The inputs' axes on which elements along these letters stand for different places."""
        ndim, places = len(self.axes), [n for n, axis in enumerate(self.axes) if axis in along]
        return {k for k, f in self.shadow.items() if any(sh.varies(f, ndim, n) for n in places)}

    def table(self, key: Key, along: str, sizes: Mapping[str, int]) -> Array:
        """(places, 6): the ranges at each place along these letters, over all other axes."""
        others = tuple(n for n, axis in enumerate(self.axes) if axis not in along)
        field = sh.widened(self.shadow[key], len(self.axes)).max(others, keepdims=True)
        return grouped(field, self.axes, [along], sizes)


def times(follower: Follower) -> set[Key]:
    return set[Key]().union(*(reading.times for reading in follower.readings))


def rows(follower: Follower) -> set[Key]:
    return set[Key]().union(*(reading.rows for reading in follower.readings)) - times(follower)


def _places_among(keys: Iterable[Key], follower: Follower) -> list[Key]:
    """Those that no layer took for its features."""
    features = follower.features - times(follower)
    return [key for key in keys if key not in features and key.axis != DOUBT]


def are_steps(values: Shaded, along: str, sizes: Mapping[str, int], follower: Follower) -> bool:
    """Whether values stand for different steps. Experts and channels all stand for the same."""
    for key in _places_among(values.shadow, follower):
        table = values.table(key, along, sizes)
        homes, spans = (table[table[:, part][:, 1] != NONE, part] for part in (HOME, SPAN))
        if len(homes) and homes.min(0).sum() < 0:  # No place lies within all of them.
            return True
        # The states of a cell that is written by hand differ only in how much they have read.
        if len(table) > 2 and len(np.unique(spans, axis=0)) == len(table):
            return True
    return False


def order_of(
    leading: str,
    sizes: Mapping[str, int],
    shaded: Sequence[Shaded],
    width: str,
    follower: Follower,
    ends_on_heads: bool = False,
) -> Array:
    """(batch, heads). Rows stand for different parts of the input, and heads for the same."""
    shape = [sizes[axis] for axis in leading]
    row = _row_of_each(leading, sizes, shaded, width, follower)
    long = [n for n, size in enumerate(shape) if size > 1]
    batch = [n for n, size in enumerate(without_repeats(row.reshape(shape)).shape) if size > 1]
    keys = [key for each in shaded for key in each.shadow if key != OWN_STEPS]
    is_followed = bool(keys) and all(key.axis != DOUBT for key in keys)
    counts = np.unique(row, return_counts=True)[1]
    if len(shape) > 1 and counts.max() == 1 and (ends_on_heads or not follower.features):
        # The input brings its own axis of heads, as when it is the queries themselves.
        batch = [n for n in batch if n < len(shape) - 1]
    elif is_followed and len(long) == 1 and counts.min() == counts.max():
        return np.argsort(row, kind="stable").reshape(len(counts), -1)  # They may be folded.
    if shape and not batch:  # Where the shadows are silent, the batch comes first.
        batch = [0]
    ordered = np.moveaxis(numbered(shape), batch, range(len(batch)))
    return ordered.reshape(math.prod(shape[n] for n in batch), -1)


def _row_of_each(
    leading: str, sizes: Mapping[str, int], shaded: Sequence[Shaded], width: str, follower: Follower
) -> Array:
    """For each place on the leading axes, the first that stands for the same part of the input."""
    count = math.prod(sizes[axis] for axis in leading)
    # Heads may be cut from the input's own features, with no layer before them to say so.
    features = set[Key]().union(*(each.varying(width) for each in shaded))
    homes = [
        np.broadcast_to(each.table(key, leading, sizes)[:, HOME], (count, 2))
        for each in shaded
        for key in _places_among(each.shadow.keys() - features - {OWN_STEPS}, follower)
    ]
    parts = np.hstack([np.zeros((count, 1), int), *homes])
    _, firsts, part = np.unique(parts, axis=0, return_index=True, return_inverse=True)
    return firsts[part.ravel()]
