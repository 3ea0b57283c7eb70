"""Linear attention (Katharopoulos et al., 2020), with a decay and the delta rule.

S  the memory      (value width, key width)
k  the key         where to write, as a column of length 1
v  the value       what to write
q  the query       where to read, as a column of length 1
α  the decay       how much of the whole memory stays, like an LSTM's forget gate
β  the write gate  how strongly to write, like its input gate

Any axes in front of these are the batch rows and the heads.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from nnviz.core.arrays import Array
from nnviz.core.convert import as_shaped
from nnviz.core.errors import UserError
from nnviz.core.hooks import Force, GateHook
from nnviz.core.options import bias_option, option, size_option
from nnviz.display.scene import Place
from nnviz.layers.attention.options import HeadOptions
from nnviz.layers.attention.projections import packed_labels
from nnviz.layers.attention.record import AttentionLayout, join_heads
from nnviz.layers.composite import Parts
from nnviz.layers.layer import Label, Traits, numbered
from nnviz.layers.memory import tuned
from nnviz.layers.memory.linear_backward import linear_backward
from nnviz.layers.memory.linear_record import INPUTS, raw_projections, unit
from nnviz.layers.memory.linear_trace import LinearAttentionTrace
from nnviz.layers.memory.module import MatrixMemory
from nnviz.layers.memory.record import MemoryGradients
from nnviz.layers.memory.scan import scan
from nnviz.layers.memory.taps import Tap, Taps
from nnviz.layers.pointwise.activations import logistic
from nnviz.layers.pointwise.linear import Linear, LinearOptions
from nnviz.layers.projecting import project


def step(
    S: Array, q: Array, k: Array, v: Array, alpha: Array, beta: Array, delta: bool, tap: Tap
) -> tuple[Array, Array]:
    """S ← α S,  S ← S + β (v − S k) kᵀ,  read = S q"""
    S = alpha * S
    news = v - S @ k if delta else v  # The delta rule writes only what the key gets wrong.
    S = tap("memory", S + beta * news * k.mT)  # A column times a row is a matrix.
    return S, S @ q


def step_back(
    dS: Array, dread: Array, old: Array, new: Array, seen: Sequence[Array], delta: bool, tap: Tap
) -> tuple[Array, ...]:
    """The same in reverse. It returns the gradients of the old S, and of q, k, v, α and β."""
    q, k, v, alpha, beta = seen
    faded = alpha * old
    news = v - faded @ k if delta else v

    dq, dS = new.mT @ dread, tap("memory", dS + dread * q.mT)
    dwritten = dS @ k
    dk, dv, dbeta = beta * (dS.mT @ news), beta * dwritten, dwritten.mT @ news
    if delta:
        dk, dS = dk - faded.mT @ dv, dS - dv * k.mT
    dalpha = (dS * old).sum((-2, -1), keepdims=True)
    return alpha * dS, dq, dk, dv, dalpha, dbeta


_KEEPING_BIAS = 3.0  # A new layer's decay is then near 0.95, so that it remembers enough to learn.


@dataclass(frozen=True)
class LinearAttentionOptions(HeadOptions):
    """The options of `LinearAttention`.

    >>> LinearAttentionOptions(8, 2).delta
    False
    """

    embed_dim: int = size_option("Width of each token, which the heads share out.", 512)
    decay: bool = option(bool, "Let the whole memory fade by a learned gate.", False)
    delta: bool = option(bool, "Erase what a key held before writing to it.", False)
    batch_first: bool = option(bool, "The input is (batch, steps, features).", False, rare=True)
    bias: bool = bias_option()


class LinearAttention(MatrixMemory[LinearAttentionOptions]):
    """`output, state = m(x, state)`. Each head keeps a matrix S, and at each step:

        q, k, v = in_proj(x), cut into heads, with q and k scaled to length 1
        S ← α S                   α = σ(decay_proj(x)), or 1 without `decay`
        S ← S + β (v − S k) kᵀ    β = σ(write_proj(x)); without `delta`, S + β v kᵀ
        output = out_proj(the heads' S q, side by side)

    x is (steps, batch, embed_dim), (batch, steps, embed_dim) with `batch_first`, or (steps,
    embed_dim). The state is (batch, heads, head width, head width), without a batch axis if x has
    none, and starts at 0.

    >>> output, state = LinearAttention(8, 2, delta=True, seed=0)(np.ones((5, 8)))
    >>> output.shape, state.shape
    ((5, 8), (2, 4, 4))
    """

    options_type = LinearAttentionOptions
    channels_option = "embed_dim"
    step, step_back = staticmethod(step), staticmethod(step_back)

    @classmethod
    def parts(cls, options: LinearAttentionOptions) -> Parts:
        width, heads = options.embed_dim, options.num_heads
        outputs = {"in_proj": 3 * width, "write_proj": heads, "out_proj": width}
        outputs |= {"decay_proj": heads} if options.decay else {}
        return {
            name: (Linear, LinearOptions(width, n, options.bias)) for name, n in outputs.items()
        }

    def _draw(self, source: np.random.RandomState) -> None:
        super()._draw(source)
        if "decay_proj.bias" in self._built:
            self.decay_proj.bias[...] += _KEEPING_BIAS

    def forward(self, input: ArrayLike, hx: ArrayLike | None = None) -> tuple[Array, Array]:
        x = self._input(input, keep=False)
        seen, _ = self._run(x, hx, self._weights(keep=False), keep=False)
        return seen["output"], seen["state"]

    def trace(self, input: ArrayLike, hx: ArrayLike | None = None) -> LinearAttentionTrace:
        """The same call, with the final `state` and these arrays, whatever the input's layout.

        queries, keys, values, read   (batch, heads, steps, head width)
        decay, write_gate             (batch, heads, steps), which are α and β
        memory                        (batch, heads, steps, value width, key width), which is S
        """
        x, weights = self._input(input, keep=True), self._weights(keep=True)
        seen, taps = self._run(x, hx, weights, keep=True)
        return LinearAttentionTrace(**self._record(x, weights, taps, seen), layout=self._layout(x))

    @np.errstate(all="ignore")
    def _run(
        self, x: Array, hx: ArrayLike | None, weights: Mapping[str, Array], keep: bool
    ) -> tuple[dict[str, Array], Taps]:
        options, layout = self.options, self._layout(x)
        batch, steps, _ = layout.inward(x).shape
        initial = self._state_in(hx, batch, layout, "The state")
        taps = Taps(self._hooks, options.num_heads, steps)

        q, k, v, alpha, beta = raw_projections(layout.inward(x), weights, options)
        alpha = np.ones_like(beta) if alpha is None else logistic(alpha)
        made = unit(q), unit(k), v, alpha, logistic(beta)
        q, k, v, alpha, beta = inputs = list(map(taps.throughout, INPUTS, made))

        memories = np.empty((steps, *initial.shape), x.dtype) if keep else None
        if options.delta and tuned.is_small(initial) and not self._hooks.handles:
            S, read = tuned.delta_scan(initial, inputs, memories)
        else:
            S, read = scan(step, initial, inputs, options.delta, taps.at, memories)
        read = taps.throughout("read", read)
        output = project(join_heads(read), weights, "out_proj")

        seen = {"output": layout.outward(output), "state": S if layout.batched else S[0]}
        if memories is not None:
            seen |= {"queries": q, "keys": k, "values": v, "read": read, "initial": initial}
            seen |= {"decay": alpha[..., 0], "write_gate": beta[..., 0]}
            seen |= {"memory": np.moveaxis(memories, 0, 2)}
        return seen, taps

    def _layout(self, x: Array) -> AttentionLayout:
        layout = AttentionLayout(x.ndim != 2, self.options.batch_first)
        width = self.options.embed_dim
        if x.ndim not in (2, 3) or x.shape[-1] != width or not layout.inward(x).shape[1]:
            raise UserError(
                f"The input has shape {x.shape}, which should read ({', '.join(layout.axes)}, "
                f"embed_dim={width}), with at least 1 step."
            )
        return layout

    def _state_in(
        self, given: ArrayLike | None, batch: int, layout: AttentionLayout, what: str
    ) -> Array:
        """A copy, which has a batch axis."""
        heads, width = self.options.num_heads, self.options.head_dim
        state = np.zeros((batch, heads, width, width), self.dtype)
        if given is not None:
            state[...] = as_shaped(given, what, state if layout.batched else state[0])
        return state

    def backward(
        self,
        trace: LinearAttentionTrace,
        grad_output: ArrayLike,
        grad_state: ArrayLike | None = None,
    ) -> MemoryGradients:
        """Gradients by the weights that the trace saw, also added to each parameter's `.grad`."""
        self._check_trace(trace)
        grad = as_shaped(grad_output, "grad_output", trace.output)
        dS = self._state_in(grad_state, trace.batch, trace.layout, "grad_state")
        grads = linear_backward(trace, grad, dS.astype(grad.dtype))
        self._accumulate(grads.parameters)
        return grads

    # What a page and a whole model's run ask of a layer.

    def hookable(self) -> list[str]:
        return [*INPUTS, "memory", "read"]

    def places(self) -> list[Place]:
        return [(head, False) for head in range(self.options.num_heads)]

    @classmethod
    def traits(cls) -> Traits:
        return super().traits()._replace(has_places=True, place_word="head")

    @classmethod
    def workload(cls, options: Any, steps: int, batch: int, channels: int) -> dict[str, int]:
        tokens, width = steps * batch, options.embed_dim
        return {
            "recorded values": tokens * width * (options.head_dim + 6),
            "multiplications": tokens * width * 4 * (width + options.head_dim),
        }

    def zero_states(self, batch: int) -> dict[str, Array]:
        """Each head's matrix is written out row by row."""
        options = self.options
        return {"S_0": np.zeros((options.num_heads, batch, options.head_dim**2), self.dtype)}

    def axis_labels(self, name: str, shape: tuple[int, ...]) -> list[list[Label]]:
        if name == "S_0":
            return list(map(numbered, ("head", "row", "entry"), shape))
        if name.startswith("in_proj"):
            return packed_labels(self.options.embed_dim)[: len(shape)]
        return super().axis_labels(name, shape)

    def trace_signal(
        self,
        signal: Array,
        states: Sequence[Array] = (),
        lengths: Sequence[float] | None = None,
        forces: Sequence[Force] = (),
    ) -> LinearAttentionTrace:
        x = signal.transpose((0, 2, 1) if self.options.batch_first else (2, 0, 1))
        shape = len(signal), self.options.num_heads, self.options.head_dim, -1
        state = states[0].swapaxes(0, 1).reshape(shape) if states else None
        return self._with_forces(forces).trace(x, state)

    def joined_steps(self, parts: Sequence[Array]) -> Array | None:
        return np.concatenate(parts, 1 if self.options.batch_first and parts[0].ndim == 3 else 0)

    def trace_call(
        self,
        x: Array,
        states: Sequence[Array] = (),
        lengths: Array | None = None,
        joined: bool = False,
        hooks: Sequence[tuple[str, GateHook]] = (),
    ) -> LinearAttentionTrace:
        return self._with_hooks(hooks).trace(x, states[0] if states else None)
