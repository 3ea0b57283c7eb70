"""MultiheadAttention: three projections, the equations of attend.py in each head, and a fourth."""

import math
from collections.abc import Mapping, Sequence
from types import MappingProxyType
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from nnviz.core import seeding
from nnviz.core.arrays import Array, freeze
from nnviz.core.convert import as_shaped
from nnviz.core.errors import UserError
from nnviz.core.hooks import Force
from nnviz.display.scene import Place
from nnviz.layers.attention.attend import usual_scale
from nnviz.layers.attention.heads import Heads, heads_backward, run_heads
from nnviz.layers.attention.masks import Masking
from nnviz.layers.attention.module import Attention, workload_of
from nnviz.layers.attention.options import MultiheadAttentionOptions
from nnviz.layers.attention.positions import rotate
from nnviz.layers.attention.projections import Sequences, packed_labels, projected
from nnviz.layers.attention.record import (
    AttentionGradients,
    join_heads,
    projection,
    split_heads,
)
from nnviz.layers.attention.trace import MultiheadTrace
from nnviz.layers.composite import Composite, Parts
from nnviz.layers.layer import Label, Shapes, Traits
from nnviz.layers.pointwise.dropout import dropout_mask, mask_source
from nnviz.layers.pointwise.linear import Linear, LinearOptions
from nnviz.layers.projecting import blank_gradients, linear_back, project, project_back

# PyTorch has these attributes whatever the options, and sets those that it does not use to None.
_MAYBE_NONE = {"in_proj_weight", "in_proj_bias", "bias_k", "bias_v"}
_MAYBE_NONE |= {"q_proj_weight", "k_proj_weight", "v_proj_weight"}


class MultiheadAttention(
    Attention[MultiheadAttentionOptions], Composite[MultiheadAttentionOptions]
):
    """`output, weights = attention(query, key, value)`, as in torch.nn.

        q, k, v = query W_qᵀ + b_q,  key W_kᵀ + b_k,  value W_vᵀ + b_v    each cut into heads
        read = softmax(q kᵀ / √head_dim + mask) v                         in each head
        output = out_proj(the heads' reads, side by side)

    Each sequence is (steps, batch, features), (batch, steps, features) with `batch_first`, or
    (steps, features). Without `key` and `value`, the query attends to itself. `attn_mask` is
    (queries, keys) or (batch × heads, queries, keys), and `key_padding_mask` is (batch, keys).

    `kdim` and `vdim` are embed_dim if left out. `scaled` and `rotary` are nnviz's own.

    In a boolean mask, True hides. A float mask is added to the scores, so one of 0 and 1 hides
    nothing. A query whose keys are all hidden gives NaN, or reads 0 if `need_weights` is False.

    >>> attention = MultiheadAttention(8, 2, seed=0)
    >>> attention.trace(np.ones((5, 8))).weights.shape  # (batch, heads, queries, keys)
    (1, 2, 5, 5)
    """

    options_type = MultiheadAttentionOptions
    channels_option = "embed_dim"

    @classmethod
    def own_shapes(cls, options: MultiheadAttentionOptions) -> Shapes:
        width = options.embed_dim
        if len(set(options.widths)) == 1:
            yield "in_proj_weight", (3 * width, width)
        else:
            for letter, given in zip("qkv", options.widths, strict=True):
                yield f"{letter}_proj_weight", (width, given)
        if options.bias:
            yield "in_proj_bias", (3 * width,)

    @classmethod
    def parts(cls, options: MultiheadAttentionOptions) -> Parts:
        width = options.embed_dim
        return {"out_proj": (Linear, LinearOptions(width, width, options.bias))}

    def _install(self, values: Mapping[str, Array]) -> None:
        super()._install(values)
        self._mask_source = mask_source(self.seed)

    def _draw(self, source: np.random.RandomState) -> None:
        super()._draw(source)
        for name, shape in self._built.items():
            if name.endswith("bias"):
                self._parameter(name)[...] = 0
            elif name.endswith("proj_weight"):  # This is Xavier's bound.
                self._parameter(name)[...] = seeding.draw(source, shape, math.sqrt(6 / sum(shape)))

    def __getattr__(self, name: str) -> Any:
        if name in _MAYBE_NONE:
            return self._parameters.get(name)
        return super().__getattr__(name)

    def _option(self, name: str) -> Any:
        value = super()._option(name)
        return value or self.options.embed_dim if name in ("kdim", "vdim") else value

    @property
    def head_dim(self) -> int:
        return self.options.head_dim

    def forward(
        self,
        query: ArrayLike,
        key: ArrayLike | None = None,
        value: ArrayLike | None = None,
        key_padding_mask: ArrayLike | None = None,
        need_weights: bool = True,
        attn_mask: ArrayLike | None = None,
        average_attn_weights: bool = True,
        is_causal: bool = False,
    ) -> tuple[Array, Array | None]:
        masking = Masking(attn_mask, key_padding_mask, need_weights, is_causal)
        sequences = Sequences.checked(query, key, value, self.options, self.dtype, keep=False)
        output, heads = self._run(sequences, masking, self._weights(keep=False))
        if not need_weights:
            return output, None
        weights = heads.quantities["weights"]
        weights.setflags(write=True)  # No trace keeps it, so it is the caller's.
        weights = weights.mean(axis=1) if average_attn_weights else weights
        return output, weights if sequences.layout.batched else weights[0]

    def trace(
        self,
        query: ArrayLike,
        key: ArrayLike | None = None,
        value: ArrayLike | None = None,
        key_padding_mask: ArrayLike | None = None,
        need_weights: bool = True,
        attn_mask: ArrayLike | None = None,
        average_attn_weights: bool = True,
        is_causal: bool = False,
    ) -> MultiheadTrace:
        """It takes what `forward` takes, and always keeps the weights of every head.

        queries, keys, values, read   (batch, heads, steps, head width); read = weights @ values
        scores, weights, mask         (batch, heads, queries, keys). The scores are after the
                                      scale and the added mask, and the weights after any dropout.
        """
        masking = Masking(attn_mask, key_padding_mask, need_weights, is_causal)
        sequences = Sequences.checked(query, key, value, self.options, self.dtype, keep=True)
        parameters = self._weights(keep=True)
        output, heads = self._run(sequences, masking, parameters)
        query, key, value, layout = sequences
        arguments = {} if key is query else {"key": key}
        if value is not key:
            arguments["value"] = value
        return MultiheadTrace(
            name=self.name(),
            options=self.options,
            parameters=parameters,
            input=query,
            output=freeze(output),
            origin=self._origin(),
            heads=heads,
            forces=self._hooks.forces(),
            other_hooks=self._hooks.other_hooks(),
            arguments=MappingProxyType(arguments | masking.as_arguments()),
            key=key,
            value=value,
            layout=layout,
        )

    @np.errstate(all="ignore")
    def _run(
        self, sequences: Sequences, masking: Masking, parameters: Mapping[str, Array]
    ) -> tuple[Array, Heads]:
        options, layout = self.options, sequences.layout
        q, k, v = projected(sequences, parameters, options.num_heads)
        if options.rotary:
            q, k = rotate(q), rotate(k)
        shape, dropout = (*q.shape[:3], k.shape[2]), None
        mask = masking.added(shape, q.dtype, layout.batched)
        if options.dropout and self.training:
            dropout = dropout_mask(self._mask_source, shape, options.dropout, q.dtype)
        scale = usual_scale(options.head_dim) if options.scaled else 1.0
        zero_for_nan = not masking.need_weights
        heads = run_heads((q, k, v), mask, scale, self._hooks, dropout, zero_for_nan)
        joined = join_heads(heads.quantities["read"])
        output = project(joined, parameters, "out_proj")
        return layout.outward(output), heads

    def backward(
        self, trace: MultiheadTrace, grad_output: ArrayLike, grad_weights: ArrayLike | None = None
    ) -> AttentionGradients:
        """Gradients by the weights that the trace saw, also added to each parameter's `.grad`.

        `grad_weights` is the gradient of `trace.weights`, if the loss reads those too.
        """
        self._check_trace(trace)
        layout, options, seen = trace.layout, trace.options, trace.parameters
        grad = layout.inward(as_shaped(grad_output, "grad_output", trace.output))
        if grad_weights is not None:
            grad_weights = as_shaped(grad_weights, "grad_weights", trace.weights)
        found = blank_gradients(seen)
        sequences, by_use = (trace.input, trace.key, trace.value), []
        with np.errstate(all="ignore"):
            djoined = project_back(join_heads(trace.read), seen, "out_proj", grad, found)
            inner = heads_backward(
                trace.heads, split_heads(djoined, options.num_heads), grad_weights
            )
            dq, dk, dv = inner["queries"], inner["keys"], inner["values"]
            if options.rotary:
                dq, dk = rotate(dq, back=True), rotate(dk, back=True)
            for n, (x, dheads) in enumerate(zip(sequences, (dq, dk, dv), strict=True)):
                weight, slots = projection(seen, n)[0], projection(found, n)
                dx = linear_back(layout.inward(x), weight, join_heads(dheads), *slots)
                by_use.append(layout.outward(dx))
            total = sum(dx for x, dx in zip(sequences, by_use, strict=True) if x is trace.input)
        self._accumulate(found)
        return AttentionGradients(np.asarray(total), found, by_use[0], by_use[1], by_use[2], inner)

    # What a page and a whole model's run ask of a layer.

    @classmethod
    def traits(cls) -> Traits:
        return super().traits()._replace(takes_lengths=True)

    @classmethod
    def workload(cls, options: Any, steps: int, batch: int, channels: int) -> dict[str, int]:
        return _workload(options, batch, steps, steps)

    def workload_of_call(self, shape: tuple[int, ...], values: tuple[int, ...]) -> dict[str, int]:
        axis = 1 if len(shape) == 3 and self.options.batch_first else 0
        batch = math.prod(shape[:-1]) // max(1, shape[axis])
        return _workload(self.options, batch, shape[axis], values[axis])

    def values_of_call(self, shape: tuple[int, ...]) -> int:
        return self.workload_of_call(shape, shape)["recorded values"]

    def places(self) -> list[Place]:
        return [(head, False) for head in range(self.options.num_heads)]

    def check_force(self, force: Force) -> None:
        super().check_force(force)
        if (force.layer, force.reverse) not in self.places():
            raise UserError(f"force names a head of {force.name} that is not there.")

    def axis_labels(self, name: str, shape: tuple[int, ...]) -> list[list[Label]]:
        if name.startswith("in_proj"):
            return packed_labels(self.options.embed_dim)[: len(shape)]
        return super().axis_labels(name, shape)

    def trace_signal(
        self,
        signal: Array,
        states: Sequence[Array] = (),
        lengths: Sequence[float] | None = None,
        forces: Sequence[Force] = (),
        **masking: Any,
    ) -> MultiheadTrace:
        """The signal attends to itself. The keys past a row's length are hidden."""
        x = signal.transpose((0, 2, 1) if self.options.batch_first else (2, 0, 1))
        if lengths is not None:
            masking["key_padding_mask"] = np.arange(signal.shape[2]) >= np.c_[lengths]
        return self._with_forces(forces).trace(x, **masking)


def _workload(
    options: MultiheadAttentionOptions, batch: int, queries: int, keys: int
) -> dict[str, int]:
    work = workload_of(batch, options.num_heads, queries, keys, options.head_dim)
    width, key_width, value_width = options.widths
    projections = batch * width * (2 * queries * width + keys * (key_width + value_width))
    return work | {"multiplications": work["multiplications"] + projections}
