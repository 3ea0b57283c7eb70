"""PyTorch's sums of products in one form, that of einsum, which has a letter for each axis."""

import math
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from nnviz.core.arrays import Array
from nnviz.models.einsum import matmul_equation, parsed, unnamed
from nnviz.models.structure.torch_operators import OperatorCall

PRODUCTS = {"matmul", "mm", "bmm", "mv", "baddbmm", "addmm", "einsum", "tensordot"}


class Operand(NamedTuple):
    tensor: Any
    axes: str


class Product(NamedTuple):
    """The result has the axes `kept`, and is summed over all others."""

    factors: tuple[Operand, Operand]
    kept: str
    scale: float = 1.0
    added: Any = None  # As in baddbmm, this tensor is added to the result.

    @property
    def sizes(self) -> dict[str, int]:
        sizes: dict[str, int] = {}
        for tensor, axes in self.factors:
            for axis, size in zip(axes, tensor.shape, strict=True):
                sizes[axis] = max(size, sizes.get(axis, 1))
        return sizes

    @property
    def summed(self) -> str:
        return "".join(axis for axis in self.sizes if axis not in self.kept)


def product_of(op: OperatorCall) -> Product | None:
    if op.name == "einsum":
        try:
            return _einsum(op["equation"], op["tensors"])
        except ValueError:  # It has more or fewer factors than two, or takes a diagonal.
            return None
    if op.name == "tensordot":
        return _tensordot(*op.args)
    if "add" not in op.name:
        return _matmul(*op.args[:2])
    added = op.args[0] * op["beta"] if op["beta"] else None
    return _matmul(*op.args[1:3])._replace(scale=op["alpha"], added=added)


def _matmul(left: Any, right: Any) -> Product:
    return _einsum(matmul_equation(left.ndim, right.ndim), [left, right])


def _einsum(equation: str, tensors: Sequence[Any]) -> Product:
    left, right = tensors
    letters = parsed(equation, left.ndim, right.ndim)
    return Product((Operand(left, letters.left), Operand(right, letters.right)), letters.result)


def _tensordot(left: Any, right: Any, ours: Sequence[int], theirs: Sequence[int]) -> Product:
    letters = unnamed(left.ndim + right.ndim)
    first, second = letters[: left.ndim], list(letters[left.ndim :])
    for our, their in zip(ours, theirs, strict=True):
        second[their] = first[our]
    both = first + "".join(second)
    kept = "".join(axis for axis in both if both.count(axis) == 1)
    return Product((Operand(left, first), Operand(right, both[left.ndim :])), kept)


class Terms(NamedTuple):
    """`left * right`, which becomes a product if it is then summed."""

    left: Any
    right: Any
    layout: list[tuple[int, int]]  # The result has this size and stride on each axis.

    def summed_by(self, op: OperatorCall) -> Product | None:
        """None if it is read through a view that does more than to reorder and squeeze axes."""
        letters, layout = unnamed(len(self.layout)), layout_of(op.args[0])
        by_layout = dict(zip(self.layout, letters, strict=True))
        if layout == self.layout:
            axes = list(letters)
        elif sorted(each for each in layout if each[0] > 1) == sorted(
            each for each in self.layout if each[0] > 1
        ):
            axes = [by_layout[each] if each[0] > 1 else "" for each in layout]
        else:
            return None
        summed = [axes[dim] for dim in op.get("dim") or range(len(axes))]
        left, right = (Operand(each, unnamed(each.ndim)) for each in (self.left, self.right))
        scale = op.returned.numel() / op.args[0].numel() if op.name == "mean" else 1.0
        return Product((left, right), "".join(a for a in axes if a not in summed), scale)


def layout_of(tensor: Any) -> list[tuple[int, int]]:
    return list(zip(tensor.shape, tensor.stride(), strict=True))


def grouped(array: Array, axes: str, groups: Sequence[str], sizes: Mapping[str, int]) -> Array:
    """With one axis for each group of letters. A group along which it broadcasts has length 1.

    Of an axis that is in no group, only the first place is kept. Axes past the letters stay last.
    """
    wanted = "".join(groups)
    array = array[(*(slice(None) if axis in wanted else 0 for axis in axes), ...)]
    own = [axis for axis in axes if axis in wanted]
    lengths, rest = dict(zip(own, array.shape, strict=False)), array.shape[len(own) :]
    order = [own.index(axis) for axis in wanted if axis in own]
    array = array.transpose((*order, *range(len(own), array.ndim)))
    array = array.reshape((*(lengths.get(axis, 1) for axis in wanted), *rest))
    full = [
        [sizes[axis] if any(lengths.get(a, 1) > 1 for a in group) else 1 for axis in group]
        for group in groups
    ]
    array = np.broadcast_to(array, (*(size for group in full for size in group), *rest))
    return array.reshape((*map(math.prod, full), *rest))
