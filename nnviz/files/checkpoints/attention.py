"""Telling a MultiheadAttention from its keys. No shape tells how many heads share its width."""

import re
from collections.abc import Mapping, MutableMapping
from typing import Any

from nnviz.core.errors import UserError
from nnviz.core.state_keys import joined
from nnviz.files.stored import Tensor
from nnviz.layers.catalog import LAYERS
from nnviz.layers.layer import Layer

KEY = re.compile(r"in_proj_(weight|bias)|[qkv]_proj_weight|out_proj\.(weight|bias)")
_PROJECTIONS = "in_proj_weight", "q_proj_weight", "k_proj_weight", "v_proj_weight"


def is_attention(tensors: Mapping[str, Tensor]) -> bool:
    return any(name in tensors for name in _PROJECTIONS)


def take_in_out_proj(modules: MutableMapping[str, dict[str, Tensor]]) -> None:
    """An attention's last map is a child module, whose tensors become the attention's own."""
    for prefix in [prefix for prefix, tensors in modules.items() if is_attention(tensors)]:
        child = modules.pop(joined(prefix, "out_proj"), {})
        modules.get(prefix, {}).update({f"out_proj.{name}": each for name, each in child.items()})


def parameters(tensors: Mapping[str, Tensor]) -> dict[str, Tensor]:
    if "bias_k" in tensors or "bias_v" in tensors:
        raise UserError(
            "it has bias_k and bias_v, so it was built with add_bias_kv=True, which nnviz leaves "
            "out. nnviz.capture shows what goes into and out of such a layer."
        )
    return {name: each for name, each in tensors.items() if KEY.fullmatch(name)}


def layer_and_options(tensors: Mapping[str, Tensor]) -> tuple[type[Layer[Any]], Any]:
    """One head holds the place of the number that the user must give."""
    names = _PROJECTIONS[:1] * 3 if _PROJECTIONS[0] in tensors else _PROJECTIONS[1:]
    for name in names:
        if name not in tensors:
            raise UserError(f"{name} is missing.")
        if len(shape := tensors[name].shape) != 2 or min(shape) < 1:
            raise UserError(f"{name} has shape {shape}, and should be a matrix.")
    width, kdim, vdim = (tensors[name].shape[1] for name in names)
    others = {name: size for name, size in {"kdim": kdim, "vdim": vdim}.items() if size != width}
    layer = LAYERS["MultiheadAttention"]
    return layer, layer.options_type(width, 1, bias="in_proj_bias" in tensors, **others)
