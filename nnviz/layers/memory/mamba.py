"""Mamba (Gu and Dao, 2023): a memory in which the input chooses how much time passes.

h  the memory      (channels, d_state)  each channel has a row of its own
x  the input       (channels, 1)        after the convolution
Δ  the step size   (channels, 1)        how much time this token makes pass
A  the rates       (channels, d_state)  how fast each entry fades; always negative
B  where to write  (d_state, 1)         like a key
C  where to read   (d_state, 1)         like a query

An axis in front of these is the batch.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from types import MappingProxyType
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from nnviz.core import seeding
from nnviz.core.arrays import Array, freeze
from nnviz.core.convert import as_shaped
from nnviz.core.errors import UserError
from nnviz.core.hooks import Force, GateHook
from nnviz.core.options import Options, option, size_option
from nnviz.layers.composite import Parts
from nnviz.layers.layer import Label, Shapes, numbered
from nnviz.layers.memory.mamba_backward import mamba_backward
from nnviz.layers.memory.mamba_record import (
    WITHIN_THE_STEP,
    MambaState,
    convolved,
    masked,
    selection,
    softplus,
)
from nnviz.layers.memory.mamba_trace import MambaTrace
from nnviz.layers.memory.module import MatrixMemory
from nnviz.layers.memory.record import MemoryGradients
from nnviz.layers.memory.scan import scan
from nnviz.layers.memory.taps import Tap, Taps
from nnviz.layers.pointwise.activations import silu
from nnviz.layers.pointwise.linear import Linear, LinearOptions
from nnviz.layers.projecting import project
from nnviz.layers.recurrent.masking import Mask
from nnviz.layers.window.conv import Conv1d, Conv1dOptions


def step(
    h: Array, x: Array, dt: Array, B: Array, C: Array, A: Array, tap: Tap
) -> tuple[Array, Array]:
    """h ← exp(Δ A) h + Δ x Bᵀ,  read = h C"""
    decay = tap("decay", np.exp(dt * A))  # A large Δ forgets, as a shut forget gate does.
    h = tap("memory", decay * h + dt * x * B.mT)  # It also writes, as an open input gate does.
    return h, h @ C


def step_back(
    dh: Array, dread: Array, old: Array, new: Array, seen: Sequence[Array], A: Array, tap: Tap
) -> tuple[Array, ...]:
    """The same in reverse. It returns the gradients of the old h, and of x, Δ, B, C and A."""
    x, dt, B, C, decay = seen
    dC, dh = new.mT @ dread, tap("memory", dh + dread * C.mT)
    dwritten, dB = dh @ B, dh.mT @ (dt * x)
    dexponent = tap("decay", dh * old) * decay
    ddt = dwritten * x + (dexponent * A).sum(-1, keepdims=True)
    return decay * dh, dwritten * dt, ddt, dB, dC, dexponent * dt


# The reference has these options too. Each comes with the reason why nnviz does without it.
_LEFT_OUT = {
    **dict.fromkeys(
        ("dt_min", "dt_max", "dt_init", "dt_scale", "dt_init_floor"),
        "it only chooses the first weights of dt_proj, which you can assign or load",
    ),
    "use_fast_path": "it chooses a kernel for a GPU",
    "layer_idx": "it finds a layer's state in a cache, and here a call takes that state itself",
}
_FIRST_STEP_SIZES = 0.001, 0.1  # A new layer's Δ lies between these, evenly on a log scale.


@dataclass(frozen=True)
class MambaOptions(Options):
    """The options of `Mamba`.

    >>> MambaOptions(8).d_state
    16
    """

    d_model: int = size_option("Width of each token.", 4096)
    d_state: int = option(int, "Numbers of memory in each channel.", 16, minimum=1, app_limit=64)
    d_conv: int = option(int, "Steps that the convolution reads.", 4, minimum=1, app_limit=16)
    expand: int = option(int, "There are expand × d_model channels.", 2, minimum=1, app_limit=8)
    dt_rank: int | str = option(
        int,
        "Δ is made through this many numbers; auto is d_model / 16, rounded up.",
        "auto",
        minimum=1,
        words=("auto",),
        offers=("auto", "1", "2", "4"),
        app_limit=256,
        rare=True,
    )
    conv_bias: bool = option(bool, "The convolution has a bias.", True, kw_only=True, rare=True)
    bias: bool = option(bool, "in_proj and out_proj have biases.", False, kw_only=True, rare=True)

    @property
    def channels(self) -> int:
        return self.expand * self.d_model

    @property
    def rank(self) -> int:
        return math.ceil(self.d_model / 16) if self.dt_rank == "auto" else int(self.dt_rank)


class Mamba(MatrixMemory[MambaOptions]):
    """`output = mamba(u)`, on (batch, steps, d_model), with the reference implementation's keys.

        x, z = in_proj(u);  x = SiLU(conv1d(x))       a short causal convolution in each channel
        δ, B, C = x_proj(x);  Δ = softplus(dt_proj(δ))
        h ← exp(Δ A) h + Δ x Bᵀ                       with A = −exp(A_log)
        output = out_proj((h C + D x) × SiLU(z))

    As in the reference, the input term is Δ B x, and not the exact discretisation. To feed a
    sequence in parts, call `output, state = mamba(part, state, return_state=True)`.

    `mask` is (batch, steps). Where it is False, u and x are 0, as under the `attention_mask` of
    `transformers`. Such a step writes nothing, and the memory still fades.

    >>> Mamba(8, seed=0).trace(np.ones((1, 5, 8))).memory.shape  # (batch, steps, channels, d_state)
    (1, 5, 16, 16)
    """

    options_type = MambaOptions
    channels_option = "d_model"
    step, step_back = staticmethod(step), staticmethod(step_back)

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        if name := next(filter(_LEFT_OUT.__contains__, kwargs), None):
            raise UserError(f"nnviz's Mamba has no {name}, since {_LEFT_OUT[name]}. Leave it out.")
        super().__init__(*args, **kwargs)

    @classmethod
    def own_shapes(cls, options: MambaOptions) -> Shapes:
        yield "A_log", (options.channels, options.d_state)
        yield "D", (options.channels,)

    @classmethod
    @lru_cache(maxsize=8)  # Building one layer asks for them a dozen times.
    def parts(cls, options: MambaOptions) -> Parts:
        width, inner, size = options.d_model, options.channels, options.d_conv
        conv = Conv1dOptions(
            inner, inner, size, padding=size - 1, groups=inner, bias=options.conv_bias
        )
        return {
            "in_proj": (Linear, LinearOptions(width, 2 * inner, options.bias)),
            "conv1d": (Conv1d, conv),
            "x_proj": (Linear, LinearOptions(inner, options.rank + 2 * options.d_state, False)),
            "dt_proj": (Linear, LinearOptions(options.rank, inner)),
            "out_proj": (Linear, LinearOptions(inner, width, options.bias)),
        }

    def _draw(self, source: np.random.RandomState) -> None:
        """The reference's rules. Entry n of a channel fades n + 1 times as fast as the first."""
        super()._draw(source)
        low, high = np.log(_FIRST_STEP_SIZES)
        dt = np.exp((low + high) / 2 + seeding.draw(source, self.D.shape, (high - low) / 2))
        self.dt_proj.bias[...] = np.log(np.expm1(dt))  # This undoes the softplus.
        self.A_log[...] = np.log(np.arange(1, self.options.d_state + 1))
        self.D[...] = 1

    def forward(
        self,
        input: ArrayLike,
        hx: Any = None,
        *,
        mask: ArrayLike | None = None,
        return_state: bool = False,
    ) -> Any:
        u = self._input(input, keep=False)
        seen, _ = self._run(u, hx, self._mask_in(u, mask), self._weights(keep=False))
        return (seen["output"], seen["state"]) if return_state else seen["output"]

    def trace(
        self, input: ArrayLike, hx: Any = None, *, mask: ArrayLike | None = None
    ) -> MambaTrace:
        """The same call, with the final `state` and these arrays.

        values, step_size, read, gate   (batch, steps, channels); values is the convolved x
        B, C                            (batch, steps, d_state)
        decay, memory                   (batch, steps, channels, d_state)

        The last two are computed on first use, up to 250 million numbers each. `of_channels` gives
        them for a few channels of a layer of any size.
        """
        u, weights = self._input(input, keep=True), self._weights(keep=True)
        seen, taps = self._run(u, hx, present := self._mask_in(u, mask), weights)
        new = {key: freeze(v) for key, v in taps.replacements.items() if key[0] in WITHIN_THE_STEP}
        record = self._record(u, weights, taps, seen)
        return MambaTrace(**record, mask=present, replacements=MappingProxyType(new))

    @np.errstate(all="ignore")
    def _run(
        self, u: Array, hx: Any, mask: Array | None, weights: Mapping[str, Array]
    ) -> tuple[dict[str, Any], Taps]:
        batch, steps, _ = u.shape
        initial, taps = self._state_in(hx, batch, "The state"), Taps(self._hooks, None, steps)
        tap = taps.throughout

        projected, z = np.split(project(masked(u, mask), weights, "in_proj"), 2, axis=2)
        total, padded = convolved(initial.recent, projected, weights)
        x = tap("values", silu(masked(total, mask)))
        low_rank, B, C = selection(x, weights, self.options)
        dt = tap("step_size", softplus(project(low_rank, weights, "dt_proj")))
        B, C = tap("B", B), tap("C", C)

        h, read = scan(step, initial.memory, (x, dt, B, C), -np.exp(weights["A_log"]), taps.at)
        read, gate = tap("read", read + weights["D"] * x), tap("gate", silu(z))
        output = project(read * gate, weights, "out_proj")

        seen: dict[str, Any] = {"values": x, "step_size": dt, "B": B, "C": C, "read": read}
        seen |= {"gate": gate, "projected": padded[:, -steps:], "output": output}
        seen |= {"initial": initial, "state": MambaState(padded[:, steps:].mT.copy(), h)}
        return seen, taps

    def _mask_in(self, u: Array, mask: ArrayLike | None) -> Array | None:
        """It checks the input's shape first, since the mask must fit that."""
        if u.ndim != 3 or u.shape[2] != self.options.d_model or not u.shape[1]:
            raise UserError(
                f"The input has shape {u.shape}, which should read (batch, steps, "
                f"d_model={self.options.d_model}), with at least 1 step."
            )
        return None if mask is None else freeze(~Mask(mask).idle_steps(u.shape[1], len(u)).T)

    def _state_in(self, given: Any, batch: int, what: str) -> MambaState:
        options = self.options
        widths = options.d_conv - 1, options.d_state
        blanks = [np.zeros((batch, options.channels, width), self.dtype) for width in widths]
        if given is None:
            return MambaState(*blanks)
        if not isinstance(given, tuple | list) or len(given) != 2:
            raise UserError(
                f"{what} must be a pair (recent, memory), as return_state=True gives it."
            )
        parts = zip(given, MambaState._fields, blanks, strict=True)
        return MambaState(
            *(as_shaped(x, f"{what}'s {name}", like).copy() for x, name, like in parts)
        )

    def backward(
        self, trace: MambaTrace, grad_output: ArrayLike, grad_state: Any = None
    ) -> MemoryGradients:
        """Gradients by the weights that the trace saw, also added to each parameter's `.grad`."""
        self._check_trace(trace)
        grad = as_shaped(grad_output, "grad_output", trace.output)
        grads = mamba_backward(trace, grad, self._state_in(grad_state, len(grad), "grad_state"))
        self._accumulate(grads.parameters)
        return grads

    def _option(self, name: str) -> Any:
        return self.options.rank if name == "dt_rank" else super()._option(name)

    # What a page and a whole model's run ask of a layer.

    def hookable(self) -> list[str]:
        return ["values", "step_size", "B", "C", "decay", "memory", "read", "gate"]

    @classmethod
    def workload(cls, options: Any, steps: int, batch: int, channels: int) -> dict[str, int]:
        """The memory is no part of the record, but each of its entries costs a few products."""
        tokens = steps * batch
        parameters = sum(math.prod(shape) for _, shape in cls.parameter_shapes(options))
        return {
            "recorded values": tokens * (5 * options.channels + 2 * options.d_state),
            "multiplications": tokens * (parameters + 20 * options.channels * options.d_state),
        }

    def zero_states(self, batch: int) -> dict[str, Array]:
        """Each matrix is written out channel by channel."""
        blanks = self._state_in(None, batch, "")
        pairs = zip(("recent_0", "h_0"), blanks, strict=True)
        return {name: each.reshape(1, batch, math.prod(each.shape[1:])) for name, each in pairs}

    def axis_labels(self, name: str, shape: tuple[int, ...]) -> list[list[Label]]:
        options = self.options
        blocks = {
            "in_proj": {"x": options.channels, "z": options.channels},
            "x_proj": {"dt": options.rank, "b": options.d_state, "c": options.d_state},
        }.get(name.partition(".")[0])
        if blocks:
            rows = [label for word, count in blocks.items() for label in numbered(word, count)]
            return [rows, *super().axis_labels(name, shape)[1:]]
        return super().axis_labels(name, shape)

    def trace_signal(
        self,
        signal: Array,
        states: Sequence[Array] = (),
        lengths: Sequence[float] | None = None,
        forces: Sequence[Force] = (),
    ) -> MambaTrace:
        blanks = self._state_in(None, len(signal), "")
        state = [each.reshape(like.shape) for each, like in zip(states, blanks, strict=False)]
        layer = self._with_forces(forces)
        return layer.trace(signal.mT, state or None)

    def joined_steps(self, parts: Sequence[Array]) -> Array | None:
        return np.concatenate(parts, axis=1)

    def trace_call(
        self,
        x: Array,
        states: Sequence[Array] = (),
        lengths: Array | None = None,
        joined: bool = False,
        hooks: Sequence[tuple[str, GateHook]] = (),
        mask: Array | None = None,
    ) -> MambaTrace:
        return self._with_hooks(hooks).trace(x, list(states) or None, mask=mask)
