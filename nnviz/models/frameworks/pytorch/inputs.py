"""A PyTorch model's arguments as inputs, and fresh copies of them for each pass."""

from collections.abc import Callable, Mapping
from itertools import count
from numbers import Integral
from typing import Any

import numpy as np

from nnviz.core.arrays import Array
from nnviz.layers.recurrent.packed import is_packed, places_in
from nnviz.models.frameworks.live_model import Input, names_of
from nnviz.models.frameworks.pytorch.tensors import is_tensor, loaded_torch, tensor_like, to_array
from nnviz.models.nesting import is_array, mapped, named_leaves
from nnviz.models.structure import shadow as sh
from nnviz.models.structure.follower import Follower, Mark
from nnviz.models.structure.shadow import Shadow, Strided


def _is_a_batch(value: object) -> bool:
    """A list of sequences of several lengths is one input, with an axis for its rows."""
    if not isinstance(value, list | tuple) or is_packed(value) or len(value) < 2:
        return False
    if not all(isinstance(each, loaded_torch().Tensor) and each.ndim for each in value):
        return False
    is_alike = len({(each.shape[1:], each.dtype) for each in value}) == 1
    return is_alike and (isinstance(value, list) or len(set(map(len, value))) > 1)


def _is_listed_numbers(value: Any) -> bool:
    return type(value) in (list, tuple) and all(isinstance(each, Integral) for each in value)


class TorchInputs:
    def __init__(self, args: Any, kwargs: Mapping[str, Any], function: Callable[..., Any]) -> None:
        self._function = function
        self.listed: list[int] | None = None  # A list of just these numbers is an input too.
        given = {"args": dict(enumerate(args)), "kwargs": dict(kwargs)}
        # The caller may overwrite the arguments before an experiment.
        self._given = mapped(given, lambda leaf: _like(leaf, None), self._is_input)

    def _is_input(self, value: Any) -> bool:
        if _is_listed_numbers(value):
            return list(value) == self.listed
        return is_tensor(value) or is_array(value) or _is_a_batch(value)

    def inputs(self) -> list[Input]:
        found = named_leaves(self._given, self._is_input)
        return [Input(names_of(path, self._function), _array_of(leaf)) for path, leaf in found]

    def fresh(
        self, changed: Mapping[int, Array], follower: Follower | None
    ) -> tuple[list[Any], dict[str, Any]]:
        """Arguments that the model may overwrite. The follower is told where each comes from."""
        numbers = count()

        def copy_of(leaf: Any) -> Any:
            number = next(numbers)
            copy = _like(leaf, changed.get(number))
            if follower and not _is_listed_numbers(leaf):
                shape = follower.shapes[number]
                for tensor, shadow in _parts(copy, sh.of_input(number, shape), shape):
                    follower.set_mark(tensor, Mark(shadow))
            return copy

        given = mapped(self._given, copy_of, self._is_input)
        return list(given["args"].values()), given["kwargs"]


def _array_of(leaf: Any) -> Array:
    if is_tensor(leaf):
        return to_array(leaf)
    if not _is_a_batch(leaf):
        return np.array(leaf)
    rows = list(map(to_array, leaf))
    padded = np.zeros((len(rows), max(map(len, rows)), *rows[0].shape[1:]), rows[0].dtype)
    for place, row in zip(padded, rows, strict=True):
        place[: len(row)] = row
    return padded


def _like(leaf: Any, array: Array | None) -> Any:
    """A copy of an input, with other values if any are given."""
    if is_array(leaf):
        return leaf.copy() if array is None else array.astype(leaf.dtype)
    if _is_listed_numbers(leaf):
        return type(leaf)(leaf if array is None else array.tolist())
    if _is_a_batch(leaf):
        rows = [None if array is None else array[n, : len(each)] for n, each in enumerate(leaf)]
        return type(leaf)(map(_like, leaf, rows))
    if array is not None:
        return tensor_like(leaf, array)
    if is_packed(leaf):
        return leaf._replace(data=leaf.data.detach().clone())
    return leaf.detach().clone()


def _parts(leaf: Any, shadow: Shadow, shape: tuple[int, ...]) -> list[tuple[Any, Shadow]]:
    if is_packed(leaf):
        return [(leaf.data, sh.moved([(shadow, shape)], [0, 1], lambda x: x[places_in(leaf)]))]
    if not _is_a_batch(leaf):
        return [(leaf, shadow)]
    whole = Strided.dense(shape)
    rows = [
        Strided(tuple(each.shape), whole.strides[1:], n * whole.strides[0])
        for n, each in enumerate(leaf)
    ]
    return [(each, sh.viewed(shadow, whole, row)) for each, row in zip(leaf, rows, strict=True)]
