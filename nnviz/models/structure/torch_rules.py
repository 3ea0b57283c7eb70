"""What each of PyTorch's operators does to marks. One without a rule is taken apart."""

from collections.abc import Sequence
from functools import cache
from typing import Any

import numpy as np

from nnviz.core.arrays import Array
from nnviz.models.frameworks.pytorch.tensors import loaded_torch
from nnviz.models.structure import (
    layer_shadows,
    torch_layer_rules,  # noqa: F401 (Importing it adds its rules.)
)
from nnviz.models.structure import shadow as sh
from nnviz.models.structure.follower import (
    CONSTANT,
    PAIRS,
    Making,
    Mark,
    arithmetic_making,
    common_making,
    joined_mark,
)
from nnviz.models.structure.shadow import Shadow
from nnviz.models.structure.torch_operators import (
    RULES,
    UNCHANGED,
    VIEW,
    OperatorCall,
    Rule,
    in_pieces,
    rule,
    tensors_in,
    unless_hidden,
    values_of,
)


@cache
def rule_for(operator: Any) -> tuple[str, Rule | None]:
    """The operator's name, the same for its in-place form, and its rule."""
    name = operator._schema.name.removeprefix("aten::").removesuffix("_")
    tags = {tag.name for tag in operator.tags}
    if name in ("max", "min") and operator._overloadname == "other":
        return name, _pointwise
    if name in RULES:
        return name, RULES[name]
    if "inplace_view" in tags or (operator.is_view and not in_pieces(operator)):
        return name, VIEW
    plain = getattr(getattr(loaded_torch().ops.aten, name, None), operator._overloadname, operator)
    is_pointwise = "pointwise" in tags | {tag.name for tag in plain.tags}
    return name, _pointwise if is_pointwise else None


# Each element alone.


@rule(
    "zeros_like ones_like empty_like full_like rand_like randn_like randint_like new_zeros "
    "new_ones new_empty new_full new_empty_strided zero normal uniform"
)
def _fresh(op: OperatorCall) -> Mark | list[Mark] | None:
    if op.name == "normal" and not op.operator._schema.is_mutable:
        return _pointwise(op)
    return op.follower.returning() if op.name.endswith(("full", "full_like")) else CONSTANT


@rule("lift_fresh lift_fresh_copy scalar_tensor full")
def _from_python(op: OperatorCall) -> Mark:
    return op.follower.arriving(op.returned) if "lift" in op.name else op.follower.returning()


@rule(
    "reshape flatten unflatten contiguous to _to_copy type_as clone alias _unsafe_view view_as "
    "reshape_as resolve_conj detach dropout feature_dropout alpha_dropout feature_alpha_dropout"
)
def _copy(op: OperatorCall) -> Mark:
    if op.returned.untyped_storage() is op.args[0].untyped_storage():
        return UNCHANGED
    shadow, making = op.x
    return Mark(sh.reshaped(shadow, op.shape, op.result_shape), making)


@rule("copy fill")
def _overwrite(op: OperatorCall) -> Mark:
    is_tensor = isinstance(op.args[1], loaded_torch().Tensor)
    return op.mark(op.args[1]) if is_tensor else op.follower.returning()


@rule("hardswish floor_divide bernoulli log_sigmoid softplus complex polar bucketize")
def _pointwise(op: OperatorCall) -> Mark:
    operands = [each for each in op.args if isinstance(each, loaded_torch().Tensor)]
    marks = [op.mark(each) for each in operands[: 1 if op.name == "bucketize" else None]]
    if op.name == "add" and len(marks) == 2:
        marks = [unless_hidden(marks[0], operands[1]), unless_hidden(marks[1], operands[0])]
    if op.name == "sub" and len(marks) == 2 and marks[0].making.form == PAIRS:
        marks[0] = unless_hidden(marks[0], -operands[1])
    if any(isinstance(each, int | float) for each in op.args):
        marks.append(op.follower.returning())
    making = arithmetic_making(op.name, marks)
    return Mark(sh.mixed(mark.shadow for mark in marks), making)


@rule("masked_fill where tril triu")
def _masked(op: OperatorCall) -> Mark | None:
    if op.name in ("tril", "triu"):
        kept = getattr(np, op.name)(np.ones(op.shape[-2:], bool), op["diagonal"])
        return Mark(layer_shadows.hidden(op.x.shadow, ~kept), op.x.making)
    if op.name == "where" and len(op.args) < 3:
        return None
    condition, chosen, other = op.args if op.name == "where" else (*op.args[1:], op.args[0])
    is_chosen, marks = values_of(condition) != 0, [op.mark(other), op.mark(chosen)]
    shadows = map(layer_shadows.hidden, (mark.shadow for mark in marks), (is_chosen, ~is_chosen))
    return Mark(sh.mixed([*shadows, op.mark(condition).shadow]), arithmetic_making("mask", marks))


@rule("embedding one_hot")
def _looked_up(op: OperatorCall) -> Mark | None:
    ids = op.get("indices", op.args[0])
    if op.name == "embedding" and op.x.shadow:
        return None
    shadow = op.mark(ids).shadow
    if op.get("padding_idx", -1) >= 0:
        op.follower.padding_ids.append((shadow, values_of(ids) == op["padding_idx"]))
    return Mark(sh.unsqueezed(shadow, ids.ndim, -1))


@rule("embedding_renorm")
def _rescaling_rows(op: OperatorCall) -> Mark:
    return UNCHANGED  # A row is rescaled in the same way, whichever step asks for it.


@rule("isin")
def _is_among(op: OperatorCall) -> Mark | None:
    return Mark(op.x.shadow) if op.has_fixed_weights() else None


# Along some axes.


def _dims(op: OperatorCall) -> list[int]:
    dims = op.get("dim", op.get("dims"))
    return list(range(len(op.shape))) if dims in (None, [], ()) else np.ravel(dims).tolist()


@rule(
    "sum mean amax amin max min argmax argmin prod any all var std var_mean std_mean logsumexp "
    "norm linalg_vector_norm median nanmedian nansum mode count_nonzero aminmax kthvalue"
)
def _reduction(op: OperatorCall) -> Mark:
    shadow, making = op.x
    shadow = sh.reduced(shadow, len(op.shape), _dims(op), len(op.shape) == len(op.result_shape))
    return Mark(shadow, making.then("max" if op.name == "amax" else op.name))


@rule("sort topk argsort _fft_r2c _fft_c2c _fft_c2r multinomial")
def _all_along(op: OperatorCall) -> Mark:
    dims = [-1] if op.name == "multinomial" else _dims(op)
    return Mark(sh.reduced(op.x.shadow, len(op.shape), dims))


@rule("cumsum cumprod cummax cummin logcumsumexp")
def _scan(op: OperatorCall) -> Mark:
    return Mark(sh.scanned(op.x.shadow, len(op.shape), op["dim"]))


@rule("softmax _softmax _safe_softmax log_softmax _log_softmax")
def _softmax(op: OperatorCall) -> Mark:
    function = "log_softmax" if "log" in op.name else "softmax"
    return op.follower.softmax(op.x, len(op.shape), op["dim"], function)


@rule("layer_norm rms_norm group_norm instance_norm batch_norm")
def _norm(op: OperatorCall) -> Mark | None:
    ndim = len(op.shape)
    if not op.has_fixed_weights():
        return None
    if op.name in ("layer_norm", "rms_norm"):
        axes = list(range(ndim - len(op["normalized_shape"]), ndim))
    elif op.name == "batch_norm":
        axes = [0, *range(2, ndim)] if op["training"] else []
    else:
        first = 1 if op.name == "group_norm" else 2
        axes = list(range(first, ndim)) if op.get("use_input_stats", True) else []
    op.follower.dense(op.x.shadow, ndim, -1 if op.name in ("layer_norm", "rms_norm") else 1)
    # With stored statistics, a norm only scales and shifts.
    making = Making() if axes else arithmetic_making("add", [op.x])
    return Mark(sh.normalised(op.x.shadow, ndim, axes), making)


# Moving elements.


@rule("cat stack")
def _joined(op: OperatorCall) -> Mark:
    parts = [(op.mark(each), tuple(each.shape)) for each in op.args[0] if each.numel()]
    return joined_mark(parts, len(op.result_shape), op["dim"])


def _moved(op: OperatorCall, along: Sequence[int], data: Sequence[int] = (0,)) -> Shadow:
    """Does the operator itself to the elements' numbers. `data` are the arguments that it moves."""

    def move(*numbers: Array) -> Array:
        args = list(op.args)
        for place, array in zip(data, numbers, strict=True):
            args[place] = loaded_torch().from_numpy(array).double().to(args[place].device)
        if op.name == "constant_pad_nd":
            args[2:] = [0]
        return tensors_in([op.operator(*args, **op.kwargs)])[0].numpy(force=True)

    parts = [(op.mark(op.args[place]).shadow, tuple(op.args[place].shape)) for place in data]
    return sh.moved(parts, along, move)


@rule(
    "flip roll repeat constant_pad_nd reflection_pad1d reflection_pad2d replication_pad1d "
    "replication_pad2d upsample_nearest1d upsample_nearest2d _upsample_nearest_exact1d"
)
def _rearranged(op: OperatorCall) -> Mark:
    ndim = len(op.shape)
    if op.name in ("flip", "roll"):
        along = _dims(op)
    elif "pad" in op.name:
        along = list(range(-len(op.args[1]) // 2, 0))
    else:
        along = [axis for axis in range(-ndim, 0) if op.shape[axis] != op.result_shape[axis]]
    return Mark(_moved(op, along), op.x.making)


@rule("_pack_padded_sequence")
def _packed(op: OperatorCall) -> list[Mark]:
    return [Mark(_moved(op, [0, 1]), op.x.making), CONSTANT]


def _chosen_by(
    op: OperatorCall, moved: Shadow, choosers: Sequence[Shadow], axes: Sequence[int]
) -> Mark:
    """Indices that the model computed reach the result, as an attention's weights do."""
    x, ndim = op.x, len(op.shape)
    if not x.shadow:  # This is a table, as in an embedding.
        return Mark(sh.mixed(choosers))
    chooser = sh.distant(sh.mixed(choosers))
    if op.result_shape == op.shape and _is_a_permutation(op):
        # Sorting the rows by length changes no row's values.
        sorted_keys = [k for k, f in x.shadow.items() if any(sh.varies(f, ndim, a) for a in axes)]
        chooser = {key: field for key, field in chooser.items() if key in sorted_keys}
    return Mark(sh.mixed([moved, chooser]), x.making)


def _is_a_permutation(op: OperatorCall) -> bool:
    index, *others = tensors_in(op.args[1:])
    return not others and index.ndim == 1 and len(index.unique()) == len(index)


@rule("index_select gather")
def _selected(op: OperatorCall) -> Mark:
    ndim, axis, chooser = len(op.shape), op["dim"], op.mark(op["index"]).shadow
    if op.name == "gather":
        return _chosen_by(op, _moved(op, range(ndim)), [chooser], [axis])
    for _ in range(ndim - 1 - axis % ndim):
        chooser = sh.unsqueezed(chooser, ndim, -1)
    return _chosen_by(op, _moved(op, [axis]), [chooser], [axis])


@rule("index _unsafe_index")
def _indexed(op: OperatorCall) -> Mark:
    given = [(axis, each) for axis, each in enumerate(op["indices"]) if each is not None]
    axes, ndim = [axis for axis, _ in given], len(op.result_shape)
    choosers = [op.mark(each).shadow for _, each in given]
    if any(each.dtype == loaded_torch().bool for _, each in given):
        choosers = list(map(sh.overall, choosers))
        return _chosen_by(op, _moved(op, range(len(op.shape))), choosers, axes)
    # The indices' axes take the place of those that they pick from, or else come first.
    start = axes[0] if axes[-1] - axes[0] == len(axes) - 1 else 0
    for _ in range(ndim - start - max(each.ndim for _, each in given)):
        choosers = [sh.unsqueezed(each, ndim, -1) for each in choosers]
    return _chosen_by(op, _moved(op, axes), choosers, axes)


@rule("index_put _index_put_impl index_copy scatter masked_scatter")
def _scattered(op: OperatorCall) -> Mark | None:
    place = 2 if "put" in op.name or op.name == "masked_scatter" else 3
    source, indices = op.args[place], tensors_in(op.args[1:place])
    if op.get("accumulate") or op.get("reduce") or not isinstance(source, loaded_torch().Tensor):
        return None
    along = range(max(len(op.shape), source.ndim))
    choosers = [sh.overall(op.mark(each).shadow) for each in indices]
    shadow = sh.mixed([_moved(op, along, (0, place)), sh.distant(sh.mixed(choosers))])
    return Mark(shadow, common_making([op.x, op.mark(source)]))
