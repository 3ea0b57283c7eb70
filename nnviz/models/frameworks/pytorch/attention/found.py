"""An attention that functions computed, ready to be reported as a layer."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from nnviz.core.arrays import Array, freeze
from nnviz.models.call import Call, Recipe
from nnviz.models.frameworks.pytorch.tensors import tensor_like, to_array
from nnviz.models.structure.follower import Follower, Mark
from nnviz.models.structure.shadow import Shadow


class Found(NamedTuple):
    call: Call  # It has no name yet.
    result: Any  # The model goes on with this tensor.
    put: Callable[[Sequence[Array]], None]  # It writes hooked results into the model's tensors.


def opened(
    recipe: Recipe, results: Sequence[Array], precision: str, shadow: Shadow, values: Shadow
) -> Call:
    kind = recipe.twin.name()
    return Call(
        "", kind, recipe.input, results, recipe, precision, mark=Mark(shadow), values=values
    )


def unopened(result: Any, cause: str, follower: Follower) -> Found:
    mark = Mark(follower.mark_of(result).shadow)
    call = Call("", "attention", None, [to_array(result)], doubt=cause, mark=mark, attends=True)
    return Found(call, result, lambda changed: result.copy_(tensor_like(result, changed[0])))


def write(tensor: Any, places: Array, values: Array) -> None:
    """`places` are the numbers of the elements that get these values."""
    array = to_array(tensor)
    np.put(array, np.broadcast_to(places, values.shape), values)
    tensor.copy_(tensor_like(tensor, array))


def numbered(shape: Sequence[int]) -> Array:
    return np.arange(np.prod(shape, dtype=int)).reshape(shape)


def whole(array: Array, shape: Sequence[int]) -> Array:
    """An array of its own, which begins with this shape."""
    return freeze(
        np.ascontiguousarray(np.broadcast_to(array, (*shape, *array.shape[len(shape) :])))
    )
