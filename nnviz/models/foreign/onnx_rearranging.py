"""The ONNX operators with which exporters put a weight together. They only move values about.

Each takes its attributes and its inputs. Older versions of ONNX have as attributes what newer
ones have as inputs.
"""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from nnviz.core.arrays import Array

Attributes = Mapping[str, Any]


def _listed(given: Array | None, attributes: Attributes, name: str) -> list[int]:
    return list(attributes.get(name, [])) if given is None else given.ravel().tolist()


def _identity(attributes: Attributes, data: Array) -> list[Array]:
    return [data]


def _transpose(attributes: Attributes, data: Array) -> list[Array]:
    return [data.transpose(attributes.get("perm"))]


def _concat(attributes: Attributes, *parts: Array) -> list[Array]:
    return [np.concatenate(parts, attributes["axis"])]


def _gather(attributes: Attributes, data: Array, indices: Array) -> list[Array]:
    return [np.asarray(data.take(indices, attributes.get("axis", 0)))]


def _slice(attributes: Attributes, data: Array, *given: Array | None) -> list[Array]:
    names = "starts", "ends", "axes", "steps"
    starts, ends, axes, steps = (
        _listed(given[index] if index < len(given) else None, attributes, name)
        for index, name in enumerate(names)
    )
    cuts = [slice(None)] * data.ndim
    for index, (start, end) in enumerate(zip(starts, ends, strict=True)):
        cuts[axes[index] if axes else index] = slice(start, end, steps[index] if steps else 1)
    return [data[tuple(cuts)]]


def _split(attributes: Attributes, data: Array, split: Array | None = None) -> list[Array]:
    axis, sizes = attributes.get("axis", 0), _listed(split, attributes, "split")
    count = attributes["num_outputs"]
    sizes = sizes[:count] or [-(-data.shape[axis] // count)] * count
    return np.split(data, np.cumsum(sizes[:-1], dtype=int), axis)


def _reshape(attributes: Attributes, data: Array, shape: Array) -> list[Array]:
    # A 0 stands for the size that the axis has already.
    return [data.reshape([size or data.shape[axis] for axis, size in enumerate(shape.tolist())])]


def _squeeze(attributes: Attributes, data: Array, axes: Array | None = None) -> list[Array]:
    return [data.squeeze(tuple(_listed(axes, attributes, "axes")) or None)]


def _unsqueeze(attributes: Attributes, data: Array, axes: Array | None = None) -> list[Array]:
    return [np.expand_dims(data, _listed(axes, attributes, "axes"))]


def _cast(attributes: Attributes, data: Array) -> list[Array]:
    from onnx.helper import tensor_dtype_to_np_dtype

    dtype = tensor_dtype_to_np_dtype(attributes["to"])
    if dtype.hasobject:
        raise TypeError("a weight is not text")
    with np.errstate(all="ignore"):
        return [data.astype(dtype)]


REARRANGING: dict[str, Callable[..., list[Array]]] = {
    "Identity": _identity,
    "Transpose": _transpose,
    "Concat": _concat,
    "Gather": _gather,
    "Slice": _slice,
    "Split": _split,
    "Reshape": _reshape,
    "Squeeze": _squeeze,
    "Unsqueeze": _unsqueeze,
    "Cast": _cast,
}
REPEATING = ("Expand", "Tile")
RESHAPING = {"Identity", "Cast", "CastLike", "Dropout"}  # These keep the elements in their order.
RESHAPING |= {"Reshape", "Flatten", "Squeeze", "Unsqueeze"}
# These only move values about or look at shapes. In PyTorch they would be no modules either.
PLUMBING = {*REARRANGING, *REPEATING, "Flatten"}
SHAPE_ONLY = ("Shape", "Size")


def most_bytes(operator: str, attributes: Attributes, inputs: list[Any]) -> int:
    """A bound on the new memory that an operator takes, to be checked before it runs."""
    match operator:
        case "Gather":
            data, at = inputs
            return int(at.size * data.nbytes // max(data.shape[attributes.get("axis", 0)], 1))
        case "Concat":
            return sum(each.size for each in inputs) * max(each.itemsize for each in inputs)
        case "Cast":
            return int(8 * inputs[0].size)
        case "Reshape":
            return 0 if inputs[0].flags.c_contiguous else int(inputs[0].nbytes)
    return 0  # The others give views.
