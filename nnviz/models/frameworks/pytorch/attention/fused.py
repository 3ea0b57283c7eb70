"""A call of `scaled_dot_product_attention`, which is an attention whole."""

from dataclasses import replace

import numpy as np

from nnviz.core.arrays import Array, freeze
from nnviz.layers.attention.bare import DotProductAttention
from nnviz.models.call import Recipe
from nnviz.models.einsum import unnamed
from nnviz.models.frameworks.pytorch.attention.found import Found, numbered, opened, whole, write
from nnviz.models.frameworks.pytorch.attention.layout import AxisRoles, Shaded, order_of
from nnviz.models.frameworks.pytorch.tensors import precision_of, to_array, unexpanded
from nnviz.models.structure import shadow as sh
from nnviz.models.structure.shadow import Shadow
from nnviz.models.structure.torch_operators import OperatorCall

DROPS = "Its dropout_p is not 0, so it drops weights at random even in eval mode."
_INNER = "sw"  # These letters stand for the last two axes of each array: steps and width.


def _axes(ndim: int) -> str:
    return unnamed(ndim - 2) + _INNER


def layout_of(op: OperatorCall) -> AxisRoles:
    axes = _axes(op.returned.ndim)
    sizes = dict(zip(axes, op.returned.shape, strict=True))
    shaded = [Shaded(op.x.shadow, _axes(op.args[0].ndim))]
    shaded.append(Shaded(_values_shadow(op), _axes(op["value"].ndim)))
    order = order_of(axes[:-2], sizes, shaded, "w", op.follower, ends_on_heads=True)
    return AxisRoles(axes[:-2], "s", "s", "w", order)


def _values_shadow(op: OperatorCall) -> Shadow:
    shadow = op.mark(op["value"]).shadow
    return sh.reduced(shadow, op["value"].ndim, [-3]) if op.get("enable_gqa") else shadow


def found_in(op: OperatorCall, layout: AxisRoles) -> Found:
    result, axes = op.returned, _axes(op.returned.ndim)
    sizes = dict(zip(axes, result.shape, strict=True))

    def arranged(array: Array) -> Array:
        array = np.atleast_2d(array)
        inner = dict(zip(_INNER, array.shape[-2:], strict=True))
        return layout.arranged(array, _axes(array.ndim), _INNER, sizes | inner)

    def argument(name: str) -> Array:
        array = to_array(op[name])
        if op.get("enable_gqa") and array.shape[-3] != result.shape[-3]:
            array = array.repeat(result.shape[-3] // array.shape[-3], axis=-3)
        return whole(arranged(array), layout.order.shape)

    others = {"key": argument("key"), "value": argument("value")}
    if op["attn_mask"] is not None:
        others["attn_mask"] = freeze(arranged(to_array(unexpanded(op["attn_mask"]))))
    if op["is_causal"]:
        others["is_causal"] = freeze(np.array(True))
    twin = DotProductAttention(op["scale"]).eval()
    keys = {"s": op["value"].shape[-2]}
    call = opened(
        Recipe(twin, argument("query"), others=others),
        [whole(arranged(to_array(result)), layout.order.shape)],
        precision_of([*op.args[:3], result]),
        layout.shadow(op.mark(result).shadow, axes, _INNER, sizes),
        layout.shadow(_values_shadow(op), _axes(op["value"].ndim), _INNER, sizes | keys),
    )
    call = replace(call, doubt=DROPS if op["dropout_p"] else "")
    return Found(call, result, lambda new: write(result, arranged(numbered(result.shape)), new[0]))
