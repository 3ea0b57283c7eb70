"""A live PyTorch layer's options. Most are attributes, and the rest show in what it holds."""

from collections.abc import Callable
from typing import Any

from nnviz.core.errors import UserError
from nnviz.layers.layer import Layer
from nnviz.models.frameworks.pytorch.tensors import loaded_torch


def options_of(layer: type[Layer[Any]], module: Any) -> Any:
    """The options of `layer` that describe `module`."""
    values = _NOT_ATTRIBUTES[layer.__name__](module) if layer.__name__ in _NOT_ATTRIBUTES else {}
    for name, spec in layer.options_type.specs().items():
        if spec.in_pytorch and name not in values:
            value = getattr(module, name)
            # The `bias` of a Conv1d or a Linear is the tensor itself.
            values[name] = hasattr(value, "detach") or bool(value) if spec.type is bool else value
    return layer.options_type(**values)


def has_left_out_option(module: Any) -> bool:
    return getattr(module, "bias_k", None) is not None or getattr(module, "add_zero_attn", False)


def _of_attention(module: Any) -> dict[str, Any]:
    has_bias = module.in_proj_bias is not None
    if has_bias != (module.out_proj.bias is not None):
        raise UserError(
            "Only one of in_proj_bias and out_proj.bias is there, and the option `bias` stands "
            "for both. Give the other a bias of zeros."
        )
    widths = {name: getattr(module, name) for name in ("kdim", "vdim")}
    widths = {name: None if width == module.embed_dim else width for name, width in widths.items()}
    return widths | {"bias": has_bias, "add_bias_kv": module.bias_k is not None}


def _of_block(module: Any) -> dict[str, Any]:
    return {
        "d_model": module.self_attn.embed_dim,
        "nhead": module.self_attn.num_heads,
        "dim_feedforward": module.linear1.out_features,
        "dropout": module.self_attn.dropout,
        "activation": _activation_word(module.activation),
        # An RMSNorm in its place may have no eps.
        "layer_norm_eps": 1e-5 if module.norm1.eps is None else module.norm1.eps,
        "batch_first": bool(module.self_attn.batch_first),
        "bias": module.linear1.bias is not None,
    }


def _activation_word(activation: Any) -> str:
    torch = loaded_torch()
    functions = torch.nn.functional
    if activation in (functions.relu, torch.relu) or type(activation) is torch.nn.ReLU:
        return "relu"
    is_exact_gelu = type(activation) is torch.nn.GELU and activation.approximate == "none"
    if activation is functions.gelu or is_exact_gelu:
        return "gelu"
    raise UserError(
        f"activation={getattr(activation, '__name__', activation)} is not supported: nnviz's "
        "TransformerEncoderLayer takes ReLU or the exact GELU. nnviz.capture opens the layers "
        "within any block."
    )


def _of_batch_norm(module: Any) -> dict[str, Any]:
    """Eval mode uses the running figures if they are there, whatever the option says by now."""
    has_bias = module.bias is not None or not module.affine  # Without `affine`, it means nothing.
    return {"track_running_stats": module.running_mean is not None, "bias": has_bias}


_NOT_ATTRIBUTES: dict[str, Callable[[Any], dict[str, Any]]] = {
    "MultiheadAttention": _of_attention,
    "TransformerEncoderLayer": _of_block,
    "BatchNorm1d": _of_batch_norm,
}
