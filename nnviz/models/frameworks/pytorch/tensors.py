"""Between PyTorch's tensors and NumPy's arrays."""

import sys
from collections.abc import Sequence
from typing import Any

from nnviz.core.arrays import Array
from nnviz.layers.recurrent.packed import is_packed, packed_like, unpacked
from nnviz.models.checking import PRECISIONS
from nnviz.models.nesting import leaves, mapped
from nnviz.models.structure.shadow import Strided


def loaded_torch() -> Any:
    """The torch package. Whoever holds a PyTorch model has imported it, so nnviz never does."""
    return sys.modules["torch"]


def is_tensor(value: object) -> bool:
    """A PackedSequence counts as one tensor."""
    return isinstance(value, loaded_torch().Tensor) or is_packed(value)


def to_array(tensor: Any, batch_first: bool = False) -> Array:
    """A copy. Half precision becomes float32, and a PackedSequence is padded with zeros."""
    if is_packed(tensor):
        return unpacked(tensor, None, batch_first)[0].astype(to_array(tensor.data[:0]).dtype)
    tensor = tensor.dequantize() if tensor.is_quantized else tensor.to_dense()
    if tensor.is_floating_point() and tensor.element_size() < 4:
        tensor = tensor.float()
    return tensor.numpy(force=True).copy()


def unexpanded(tensor: Any) -> Any:
    """A view with length 1 on each axis that `expand` has only stretched."""
    return tensor[tuple(slice(1) if stride == 0 else slice(None) for stride in tensor.stride())]


def view_of(tensor: Any) -> Strided:
    return Strided(tuple(tensor.shape), tensor.stride(), tensor.storage_offset())


def arrays_in(value: Any, batch_first: bool = False) -> list[Array]:
    return [to_array(each, batch_first) for each in leaves(value, is_tensor)]


def tensor_like(old: Any, array: Array, batch_first: bool = False) -> Any:
    """`array` in the form, number type and device of `old`."""
    if is_packed(old):
        return old._replace(data=packed_like(old, array, batch_first).data.to(old.data))
    return loaded_torch().tensor(array.copy(), dtype=old.dtype, device=old.device)


def with_arrays(returned: Any, arrays: Sequence[Array], batch_first: bool = False) -> Any:
    """What a layer returned, with these values in place of its tensors' own."""
    waiting = list(arrays)
    return mapped(returned, lambda old: tensor_like(old, waiting.pop(0), batch_first), is_tensor)


def precision_of(value: Any) -> str:
    """The coarsest float type among the tensors. Under autocast they differ."""
    tensors = [each.data if is_packed(each) else each for each in leaves(value, is_tensor)]
    names = {str(each.dtype).removeprefix("torch.") for each in tensors} & set(PRECISIONS)
    return max(names, key=lambda name: PRECISIONS[name].rounding, default="float32")
