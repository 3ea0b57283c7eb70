"""Attention without weights of its own, for a model that makes its queries or its scores itself."""

from collections.abc import Mapping
from dataclasses import dataclass
from types import MappingProxyType
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from nnviz.core.arrays import Array, freeze
from nnviz.core.convert import as_array, as_shaped
from nnviz.core.errors import UserError
from nnviz.core.options import Options, option
from nnviz.core.printing import printed
from nnviz.display.scene import Place
from nnviz.layers.attention import masks
from nnviz.layers.attention.attend import usual_scale
from nnviz.layers.attention.heads import AttentionPass, Heads, heads_backward, run_heads
from nnviz.layers.attention.module import Attention, workload_of
from nnviz.layers.attention.record import AttentionGradients
from nnviz.layers.attention.trace import BareTrace
from nnviz.layers.layer import OptionsT


def _blind_option(default: str) -> Any:
    help = "What a query reads when all its keys are hidden."
    return option(str, help, default, words=("zero", "nan"))


class _Bare(Attention[OptionsT]):
    """Each array is (batch, heads, steps, units), (batch, steps, units) or (steps, units)."""

    has_weights = False

    def forward(self, *args: Any, **kwargs: Any) -> Array:
        return np.array(self.trace(*args, **kwargs).output)

    def trace(self, *args: Any, **kwargs: Any) -> BareTrace:
        raise NotImplementedError

    def _trace_of(self, x: Array, heads: Heads, arguments: Mapping[str, Array]) -> BareTrace:
        read = heads.quantities["read"]
        return BareTrace(
            name=self.name(),
            options=self.options,
            parameters=MappingProxyType({}),
            input=x,
            output=read.reshape(*x.shape[:-1], read.shape[-1]),
            origin=self._origin(),
            heads=heads,
            forces=self._hooks.forces(),
            other_hooks=self._hooks.other_hooks(),
            arguments=MappingProxyType(arguments),
        )

    def _inner_gradients(self, trace: BareTrace, grad_output: ArrayLike) -> dict[str, Array]:
        self._check_trace(trace)
        grad = as_shaped(grad_output, "grad_output", trace.output)
        with np.errstate(all="ignore"):
            return heads_backward(trace.heads, grad.reshape(trace.read.shape))

    def places_of_call(self, shape: tuple[int, ...]) -> list[Place]:
        """Only a call tells how many heads there are."""
        return [(head, False) for head in range(shape[1] if len(shape) == 4 else 1)]

    @classmethod
    def workload(cls, options: Any, steps: int, batch: int, channels: int) -> dict[str, int]:
        return workload_of(batch, 1, steps, steps, channels)

    def workload_of_call(self, shape: tuple[int, ...], values: tuple[int, ...]) -> dict[str, int]:
        batch, heads = (*shape[:-2], 1, 1)[:2]
        width = max(values[-1], shape[-1] if "queries" in self.quantities else 0)
        return workload_of(batch, heads, shape[-2], values[-2], width)

    def _arguments(self, libtorch: bool) -> str:
        return printed(libtorch, **self.options.changed())


@dataclass(frozen=True)
class DotProductAttentionOptions(Options):
    """The options of `DotProductAttention`.

    >>> DotProductAttentionOptions().blind_reads
    'zero'
    """

    scale: float | None = option(float, "Without one, it is 1/√width.", None, optional=True)
    blind_reads: str = _blind_option("zero")


class DotProductAttention(_Bare[DotProductAttentionOptions]):
    """`read = attention(query, key, value)`: softmax(query keyᵀ × scale + mask) value.

    It is the twin of `torch.nn.functional.scaled_dot_product_attention`. So here True in a boolean
    mask means "keep", which is the opposite of MultiheadAttention's rule, and `is_causal` needs no
    mask. Several queries' heads may share one head of keys and values, as with `enable_gqa`.

    Each array is (batch, heads, steps, width), (batch, steps, width) or (steps, width).

    >>> DotProductAttention()(np.eye(3), np.eye(3), np.ones((3, 2))).shape
    (3, 2)
    """

    options_type = DotProductAttentionOptions

    def trace(
        self,
        query: ArrayLike,
        key: ArrayLike,
        value: ArrayLike,
        attn_mask: ArrayLike | None = None,
        is_causal: bool = False,
    ) -> BareTrace:
        """The same call, with `scores` and `weights` as (batch, heads, queries, keys)."""
        x = freeze(as_array(query, "query").copy())
        arguments = {"key": _copy(key, "key", x), "value": _copy(value, "value", x)}
        q = _with_heads(x, "query")
        k, v = (_shared_out(arguments[name], name, q) for name in ("key", "value"))
        if k.shape[3] != q.shape[3] or k.shape[2] != v.shape[2] or not k.shape[2]:
            raise UserError(
                f"query, key and value have shapes {x.shape}, {arguments['key'].shape} and "
                f"{arguments['value'].shape}. Queries and keys must be equally wide, and there "
                "must be at least one key, with a value for each."
            )
        mask = None
        if (given := masks.as_mask(attn_mask, "attn_mask")) is not None:
            arguments["attn_mask"] = freeze(given)
            mask = _fitted_mask(given, (*x.shape[:-1], k.shape[2]), x.dtype)
        if is_causal:
            arguments["is_causal"] = freeze(np.array(True))
            later = masks.added(masks.causal_mask(q.shape[2], k.shape[2]), x.dtype)
            mask = later if mask is None else mask + later
        scale = usual_scale(q.shape[3]) if self.options.scale is None else float(self.options.scale)
        mask, is_zero = None if mask is None else freeze(mask), self.options.blind_reads == "zero"
        with np.errstate(all="ignore"):
            heads = run_heads((q, k, v), mask, scale, self._hooks, zero_for_nan=is_zero)
        return self._trace_of(x, heads, arguments)

    def backward(self, trace: BareTrace, grad_output: ArrayLike) -> AttentionGradients:
        """`query`, `key` and `value` hold the gradients of the three arguments."""
        inner = self._inner_gradients(trace, grad_output)
        dq = inner["queries"].reshape(trace.input.shape)
        dk = _gathered(inner["keys"], trace.arguments["key"])
        dv = _gathered(inner["values"], trace.arguments["value"])
        return AttentionGradients(dq, {}, dq, dk, dv, inner)


@dataclass(frozen=True)
class ScoredAttentionOptions(Options):
    """The options of `ScoredAttention`.

    >>> ScoredAttentionOptions().blind_reads
    'nan'
    """

    blind_reads: str = _blind_option("nan")


class ScoredAttention(_Bare[ScoredAttentionOptions]):
    """`read = attention(scores, value)`: softmax(scores) value, for scores from anywhere.

    Additive attention gets its scores from a small network. Pooling has one query, and a learned
    score for each step. The scores are (..., queries, keys), and −∞ hides a key. The values are
    (..., keys, width).

    >>> ScoredAttention()([[0.0, 0.0]], [[1.0], [3.0]])
    array([[2.]])
    """

    options_type = ScoredAttentionOptions
    quantities = ("values", "scores", "weights", "read")

    def trace(self, scores: ArrayLike, value: ArrayLike) -> BareTrace:
        """The same call, with `scores` and `weights` as (batch, heads, queries, keys)."""
        x = freeze(as_array(scores, "scores").copy())
        arguments = {"value": _copy(value, "value", x)}
        given = _with_heads(x, "scores")
        v = _shared_out(arguments["value"], "value", given)
        if v.shape[2] != given.shape[3] or not v.shape[2]:
            raise UserError(
                f"scores and value have shapes {x.shape} and {arguments['value'].shape}. There "
                "must be at least one key, and a value for each along the scores' last axis."
            )
        with np.errstate(all="ignore"):
            one_pass = AttentionPass(self._hooks, zero_for_nan=self.options.blind_reads == "zero")
            return self._trace_of(x, one_pass.weigh(given, v), arguments)

    def backward(self, trace: BareTrace, grad_output: ArrayLike) -> AttentionGradients:
        """`input` holds the gradient of the scores, and `value` that of the values."""
        inner = self._inner_gradients(trace, grad_output)
        dscores = inner["scores"].reshape(trace.input.shape)
        dv = _gathered(inner["values"], trace.arguments["value"])
        return AttentionGradients(dscores, {}, dscores, None, dv, inner)


def _copy(given: ArrayLike, name: str, first: Array) -> Array:
    array = as_array(given, name, first.dtype)
    if array.ndim != first.ndim:
        raise UserError(
            f"{name} has shape {array.shape}, and needs {first.ndim} axes, like the first argument."
        )
    return freeze(array.copy())


def _with_heads(x: Array, name: str) -> Array:
    if x.ndim not in (2, 3, 4):
        raise UserError(
            f"{name} has shape {x.shape}, and should be (batch, heads, steps, units), (batch, "
            "steps, units) or (steps, units)."
        )
    return x if x.ndim == 4 else x[:, None] if x.ndim == 3 else x[None, None]


def _shared_out(given: Array, name: str, q: Array) -> Array:
    """Keys or values for every row and head of the queries. Neighbouring heads share one."""
    x, (batch, heads) = _with_heads(given, name), q.shape[:2]
    if len(x) not in (1, batch) or not x.shape[1] or heads % x.shape[1]:
        raise UserError(
            f"{name} has {len(x)} batch rows and {x.shape[1]} heads, which cannot serve the first "
            f"argument's {batch} rows and {heads} heads. Give as many rows, and a number of heads "
            f"that divides {heads}."
        )
    x = x if x.shape[1] == heads else x.repeat(heads // x.shape[1], axis=1)
    return np.broadcast_to(x, (batch, *x.shape[1:]))


def _gathered(grad: Array, given: Array) -> Array:
    """What was shared out gets the sum of its copies' gradients."""
    rows, heads = _with_heads(given, "").shape[:2]
    by_group = grad.reshape(len(grad), heads, grad.shape[1] // heads, *grad.shape[2:]).sum(axis=2)
    return (by_group if rows == len(grad) else by_group.sum(axis=0)).reshape(given.shape)


def _fitted_mask(mask: Array, shape: tuple[int, ...], dtype: Any) -> Array:
    """Numbers to add to the scores, which have this shape before they are given a head axis."""
    sizes = zip(mask.shape[::-1], shape[::-1], strict=False)
    if mask.ndim > len(shape) or any(size not in (1, wanted) for size, wanted in sizes):
        raise UserError(
            f"attn_mask has shape {mask.shape}, which does not broadcast to the scores' {shape}."
        )
    numbers = masks.added(mask, dtype, hides=False)
    return _with_heads(numbers.reshape((1,) * (len(shape) - mask.ndim) + mask.shape), "attn_mask")
