"""The arrays around a Softmax that weighs values, put as (batch, heads, steps, units).

Whatever does not fit that form raises ValueError.
"""

import math
from collections.abc import Callable
from functools import cached_property
from typing import NamedTuple

import numpy as np

from nnviz.core.arrays import Array
from nnviz.models.foreign.onnx_attention import SoftmaxPath
from nnviz.models.foreign.onnx_products import letters_of
from nnviz.models.foreign.onnx_rearranging import REPEATING, RESHAPING
from nnviz.models.frameworks.foreign_attention import Value
from nnviz.models.structure import shadow as sh
from nnviz.models.structure.shadow import DOUBT, HOME, Shadow, Shape

Look = Callable[[str], Value]  # It gives a value of the pass by its name.


class Fold(NamedTuple):
    """How the axes before the queries and the keys become a batch axis and a head axis."""

    sizes: Shape  # They are first given these sizes,
    rows: tuple[int, ...]  # of which these count the rows, and the others the heads.

    def __call__(self, value: Value) -> Value:
        count, last = len(self.sizes), value.shape[-2:]
        heads = [axis for axis in range(count) if axis not in self.rows]
        value = value.reshaped((*self.sizes, *last))
        value = value.transposed([*self.rows, *heads, count, count + 1])
        return value.reshaped((math.prod(value.shape[: len(self.rows)]), -1, *last))


class Weighed:
    """`scores`, `values` and `read` give arrays as (leading axes, steps, units), for a Fold."""

    def __init__(self, weighing: SoftmaxPath, look: Look, opset: int) -> None:
        self._weighing, self._look = weighing, look
        softmax, place = weighing.softmax, weighing.place
        self.shape = look(softmax.input(0)).shape
        self.axis = softmax.attributes.get("axis", -1 if opset >= 13 else 1) % len(self.shape)
        moved, axis = self._moved(Value(np.broadcast_to(False, self.shape), {}))
        shapes = look(weighing.weights).shape, look(weighing.values).shape
        *given, result = letters_of(weighing.product, *map(len, shapes[:: -1 if place else 1]))
        self._of_weights, self._of_values = given[place], given[1 - place]
        self._moved_shape = (1,) * (len(shapes[0]) - len(moved.shape)) + moved.shape
        ours = dict(zip(self._of_weights, self._moved_shape, strict=True))
        theirs = dict(zip(self._of_values, shapes[1], strict=True))
        key = self._of_weights[axis - len(moved.shape)]
        self._sizes = {each: max(ours.get(each, 1), theirs.get(each, 1)) for each in ours | theirs}
        if weighing.product is not weighing.end:  # In a Mul, an axis of 1 stands for a missing one.
            result = self._summed(result)
            ours, theirs = (
                {each: n for each, n in sizes.items() if n == self._sizes[each]}
                for sizes in (ours, theirs)
            )
        self._of_result, self._key = result, key
        self._query = "".join(each for each in ours if each not in theirs)[-1:]
        self._width = "".join(each for each in theirs if each not in ours)
        self._leading = "".join(each for each in ours if each not in key + self._query)
        if key in result or key not in ours or theirs.get(key) != ours[key] or not self._width:
            raise ValueError("the product does not take one vector for each weight")

    def _moved(self, value: Value) -> tuple[Value, int]:
        """What the weights' way to the product makes of it, and where the keys' axis ends up."""
        axis = self.axis
        for node in self._weighing.path:
            shape, ndim = self._look(node.output).shape, len(value.shape)
            if node.operator == "Transpose":
                order = node.attributes.get("perm") or list(range(ndim))[::-1]
                value, axis = value.transposed(order), order.index(axis)
            elif node.operator in RESHAPING:
                value, axis = value.reshaped(shape), axis_after(axis, value.shape, shape)
            elif node.operator not in REPEATING and shape != value.shape:
                raise ValueError("the weights have become something else")
        return value, axis

    def _summed(self, letters: str) -> str:
        node = self._weighing.end
        axes = self._look(node.input(1)).array if node.input(1) else node.attributes.get("axes", [])
        summed = [letters[axis] for axis in axes] or letters
        return "".join(each for each in letters if each not in summed)

    def _arranged(self, value: Value, letters: str, steps: str, units: str) -> Value:
        value = arranged(value, letters, self._leading, steps, units)
        return value.broadcast((*self.leading, *value.shape[-2:]))

    @property
    def leading(self) -> Shape:
        return tuple(self._sizes[each] for each in self._leading)

    def scores(self, value: Value) -> Value:
        """For anything with the axes of the Softmax's input."""
        value = self._moved(value.broadcast(self.shape))[0].reshaped(self._moved_shape)
        return self._arranged(value, self._of_weights, self._query, self._key)

    def read(self, value: Value) -> Value:
        """For anything with the axes of the end's result."""
        value = value.reshaped(tuple(self._sizes[each] for each in self._of_result))
        return self._arranged(value, self._of_result, self._query, self._width)

    @cached_property
    def values(self) -> Value:
        value = self._look(self._weighing.values)
        return self._arranged(value, self._of_values, self._key, self._width)

    @cached_property
    def weights(self) -> Value:
        """As the product took them, after any mask that followed the softmax."""
        array, shadow = self._look(self._weighing.weights)
        once = Value(array[tuple(map(slice, self._moved_shape))], shadow)
        return self._arranged(once, self._of_weights, self._query, self._key)

    def fold(self) -> Fold | None:
        """None if the values are no steps of anything, as a mixture's experts are not."""
        shadow, leading, keys = self.values.shadow, self.leading, self.values.shape[-2]
        ndim, first = len(leading) + 2, (0,) if leading else ()
        if keys > 1 and not _varies(shadow, ndim, -2):
            is_known = shadow and all(key.axis != DOUBT for key in shadow)
            return None if is_known else Fold(leading, first)
        # Rows come from different places in the input, and the heads of a row from the same one.
        shadow = sh.reduced(sh.mixed([shadow, self.weights.shadow]), ndim, [-2, -1], False)
        sizes = _unfolded(shadow, leading[0]) if len(leading) == 1 else leading
        shadow = sh.reshaped(shadow, leading, sizes)
        rows = tuple(axis for axis in range(len(sizes)) if _varies(shadow, len(sizes), axis))
        has_one_row = sizes[:1] == (1,) and len(sizes) == 2
        return Fold(sizes, first if has_one_row or len(rows) == len(sizes) else rows)


def _varies(shadow: Shadow, ndim: int, axis: int) -> bool:
    return any(sh.varies(field, ndim, axis) for field in shadow.values())


def _unfolded(shadow: Shadow, size: int) -> Shape:
    """One axis of rows × heads, or of heads × rows, as two."""
    fields = [each for each in shadow.values() if sh.varies(each, 1, 0)]
    if not fields:
        return 1, size
    homes = np.hstack([each[:, HOME] for each in fields])
    rows = len(np.unique(homes, axis=0))
    if size % rows:
        return size, 1
    return (
        (rows, size // rows) if (homes[: size // rows] == homes[0]).all() else (size // rows, rows)
    )


def arranged(value: Value, letters: str, leading: str, steps: str, units: str) -> Value:
    """With an axis for each leading letter, one for the steps and one for the units."""
    sizes, wanted = dict(zip(letters, value.shape, strict=True)), leading + steps + units
    order = [letters.index(each) for each in dict.fromkeys(wanted + letters) if each in letters]
    shape = (math.prod(sizes.get(each, 1) for each in group) for group in (*leading, steps, units))
    return value.transposed(order).reshaped(tuple(shape))


def axis_after(axis: int, old: Shape, new: Shape) -> int:
    """Where an axis lies after a reshape that leaves it whole."""
    for place in reversed(range(len(new))):
        if new[place] == old[axis] and math.prod(new[place:]) == math.prod(old[axis:]):
            return place
    raise ValueError("the keys' axis is split or merged")


def put_back(array: Array, like: Array, arrange: Callable[[Value], Value]) -> Array:
    """`array` came about by arranging one that is `like` this. This undoes that."""
    places = arrange(Value(np.arange(like.size).reshape(like.shape), {})).array
    result = np.empty(like.shape, like.dtype)
    result.flat[places] = array
    return result
