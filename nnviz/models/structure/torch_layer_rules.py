"""What the operators that are whole layers do to marks. torch_rules.py has all the others."""

import math
from functools import partial
from typing import Any

import numpy as np

from nnviz.models.structure import layer_shadows
from nnviz.models.structure import shadow as sh
from nnviz.models.structure.follower import SCORES, Making, Mark, Reader, arithmetic_making
from nnviz.models.structure.layer_shadows import HIDING
from nnviz.models.structure.torch_operators import (
    OperatorCall,
    rule,
    tensors_in,
    unless_hidden,
    unpacked,
    values_of,
)


@rule("linear")
def _linear(op: OperatorCall) -> Mark | None:
    if op["weight"].ndim != 2:
        return None
    shadows = [op.follower.dense(op.x.shadow, len(op.shape))]
    if not op.has_fixed_weights():
        weight = sh.reduced(op.mark(op["weight"]).shadow, 2, [1], keeps_axes=False)
        shadows += [weight, op.mark(op["bias"]).shadow]
    return Mark(sh.mixed(shadows), Making(SCORES))


@rule("mm bmm addmm baddbmm")
def _product(op: OperatorCall) -> Mark:
    *added, left, right = op.args[: 3 if "add" in op.name else 2]
    result = op.follower.product(
        op.mark(left), op.mark(right), op.result_shape, lambda: values_of(left)
    )
    if not added:
        return result
    marks = [unless_hidden(result, added[0]), op.mark(added[0])]
    return Mark(sh.mixed(mark.shadow for mark in marks), arithmetic_making("add", marks))


def _for_each_axis(value: Any, count: int) -> list[int]:
    return np.broadcast_to(value, count).tolist()


@rule(
    "conv1d conv2d conv3d convolution _convolution _convolution_mode conv_transpose1d "
    "conv_transpose2d"
)
def _convolution(op: OperatorCall) -> Mark | None:
    if not op.has_fixed_weights():
        return None
    kernels = op["weight"].shape[2:]
    count, padding = len(kernels), op["padding"]
    strides, dilations = (_for_each_axis(op[name], count) for name in ("stride", "dilation"))
    if isinstance(padding, str):
        pairs = zip(kernels, dilations, strict=True)
        padding = [(kernel - 1) * gap // 2 if padding == "same" else 0 for kernel, gap in pairs]
    is_transposed = "transpose" in op.name or op.get("transposed")
    taps = map(
        layer_shadows.transposed_taps if is_transposed else layer_shadows.window_taps,
        *(op.shape[-count:], op.result_shape[-count:]),
        *(kernels, strides, _for_each_axis(padding, count), dilations),
    )
    return Mark(op.follower.window(op.x.shadow, op.shape, list(taps), True), Making(SCORES))


@rule(
    " ".join(
        f"{kind}_pool{count}d{more}"
        for kind in ("max", "avg", "adaptive_max", "adaptive_avg")
        for count in (1, 2, 3)
        for more in ("", "_with_indices")
    )
)
def _pool(op: OperatorCall) -> Mark:
    count = int(op.name.partition("pool")[2][0])
    sizes = op.shape[-count:], op.result_shape[-count:]
    if "adaptive" in op.name:
        taps = list(map(layer_shadows.even_taps, *sizes))
    else:
        kernel = op["kernel_size"]
        given = kernel, op["stride"] or kernel, op["padding"], op.get("dilation", 1)
        taps = list(
            map(layer_shadows.window_taps, *sizes, *(_for_each_axis(n, count) for n in given))
        )
    function = "max" if "max" in op.name else "mean"
    is_whole = math.prod(sizes[1]) == 1
    making = op.x.making.then(function) if is_whole else Making(op.x.making.form)
    return Mark(op.follower.window(op.x.shadow, op.shape, taps, False), making)


@rule("scaled_dot_product_attention")
def _attention(op: OperatorCall) -> Mark:
    query, key, value = op.args[:3]
    shape, ndim, mask, allowed = op.result_shape, query.ndim, op["attn_mask"], None
    others = [op.mark(key).shadow, op.mark(value).shadow]
    op.follower.note_reading(Reader.ATTENTION, others[0], tuple(key.shape), -2, range(ndim - 2))
    op.follower.note_reading(Reader.ATTENTION, op.x.shadow, op.shape, -2, range(ndim - 2))
    if ndim > 2 and key.shape[-3] != query.shape[-3]:  # Several heads share their keys.
        others = [sh.reduced(each, ndim, [-3]) for each in others]
    if mask is not None:
        allowed = values_of(mask) > HIDING if mask.is_floating_point() else values_of(mask)
        keys = sh.reduced(others[0], ndim, [-1], False)
        op.follower.unseen_keys.append((keys, ~allowed.any(-2)))
        allowed = allowed | ~allowed.any(-1, keepdims=True)  # Such a query may read them all alike.
    shadow = layer_shadows.attended(
        op.x.shadow, others, shape, key.shape[-2], allowed, op["is_causal"]
    )
    return Mark(sh.mixed([shadow, sh.distant(sh.reduced(op.mark(mask).shadow, ndim, [-1]))]))


@rule("lstm gru rnn_tanh rnn_relu quantized_lstm quantized_gru")
def _recurrent(op: OperatorCall) -> list[Mark] | None:
    if any(map(op.follower.is_followed, tensors_in([op["params"]]))):
        return None
    states = [sh.reduced(op.mark(each).shadow, 3, [0], False) for each in tensors_in([op["hx"]])]
    run = partial(op.follower.recurrent, state=sh.mixed(states), both_ways=op["bidirectional"])
    if (sizes := op.get("batch_sizes")) is not None:
        present = np.arange(int(sizes[0])) < values_of(sizes)[:, None]
        x = unpacked(op.x.shadow, op.shape, *np.nonzero(present))
        output, final = run(x, (*present.shape, op.shape[-1]), present=present)
        output = sh.moved([(output, (*present.shape, 1))], [0, 1], lambda numbers: numbers[present])
    else:
        order = [1, 0, 2] if op["batch_first"] else [0, 1, 2]
        output, final = run(sh.transposed(op.x.shadow, order), tuple(op.shape[n] for n in order))
        output = sh.transposed(output, order)
    return [Mark(output), Mark(final), Mark(final)]


@rule("lstm_cell gru_cell rnn_tanh_cell rnn_relu_cell")
def _cell(op: OperatorCall) -> Mark | None:
    if op.follower.is_followed(op["w_ih"]):
        return None
    state = sh.mixed(op.mark(each).shadow for each in tensors_in([op["hx"]]))
    return Mark(op.follower.recurrent(op.x.shadow, (1, *op.shape), state)[0])


@rule("quantized::linear_dynamic quantized::linear quantized::linear_dynamic_fp16")
def _quantized_linear(op: OperatorCall) -> Mark:
    # The scale of the whole input is measured first, so every element reaches every result.
    x, ndim = op.x.shadow, len(op.shape)
    scale = sh.distant(sh.reduced(x, ndim, range(ndim))) if "dynamic" in op.name else {}
    return Mark(sh.mixed([op.follower.dense(x, ndim), scale]), Making(SCORES))
