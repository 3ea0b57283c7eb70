"""What a call of Mamba leaves behind. mamba_trace.py adds the pictures."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np

from nnviz.core.arrays import Array, freeze
from nnviz.core.errors import UserError
from nnviz.layers.memory.record import MemoryRecord
from nnviz.layers.memory.scan import scan
from nnviz.layers.projecting import project

MOST_VALUES = 250_000_000  # `memory` and `decay` each take 1 GB at this size.
WITHIN_THE_STEP = ("decay", "memory")  # Each is a matrix at every step, so neither is recorded.
_KEPT_WHOLE = 100_000  # A memory of so many numbers is run once for all who ask for a part.
_ALL = slice(None)


class MambaState(NamedTuple):
    """What a next call needs, to carry on where one ended."""

    recent: Array  # It is (batch, channels, d_conv − 1): the convolution's latest inputs.
    memory: Array  # It is (batch, channels, d_state).


@dataclass(frozen=True, eq=False, repr=False)
class MambaRecord(MemoryRecord):
    """Its arrays are (batch, steps, units). The memory is large, so it is computed on request."""

    has_heads = False

    mask: Array | None  # It is (batch, steps), and False where u and x were set to 0.
    initial: MambaState
    state: MambaState
    projected: Array  # This is the convolution's input, without the steps that came before.
    values: Array  # This is x, after the convolution and the SiLU.
    step_size: Array  # This is Δ.
    B: Array
    C: Array
    read: Array  # This is h C + D x.
    gate: Array  # This is SiLU(z), which multiplies the read.
    # By quantity and step, what hooks made of the decay and the memory, which cannot be worked out.
    replacements: Mapping[tuple[str, int], Array]

    @property
    def A(self) -> Array:
        """(channels, d_state): −exp(A_log), which is how every rate stays negative."""
        return -np.exp(self.parameters["A_log"])

    @property
    def selected(self) -> tuple[Array, Array, Array, Array]:
        """x, Δ, B and C, as the step takes them."""
        return self.values, self.step_size, self.B, self.C

    @property
    def decay(self) -> Array:
        """(batch, steps, channels, d_state): exp(Δ A), the share of each entry that stays."""
        return self._whole["decay"]

    @property
    def memory(self) -> Array:
        """(batch, steps, channels, d_state): h after each step."""
        return self._whole["memory"]

    @cached_property
    def _whole(self) -> Mapping[str, Array]:
        return self._recorded(_ALL, _ALL)

    def of_channels(self, row: int, channels: Sequence[int]) -> dict[str, Array]:
        """The decay and the memory of some channels in one row, as (steps, channels, d_state).

        >>> Mamba(8, seed=0).trace(np.ones((1, 5, 8))).of_channels(0, [3, 4])["memory"].shape
        (5, 2, 16)
        """
        row, count = self.checked_row(row), self.options.channels
        if np.ndim(channels) != 1 or not set(channels) <= set(range(count)):
            raise UserError(
                f"channels must be a list of some of 0 to {count - 1}, not {channels!r:.60}."
            )
        row, channels = int(row), [int(each) for each in channels]
        if self.steps * self.initial.memory.size <= _KEPT_WHOLE:
            return {name: freeze(each[row][:, channels]) for name, each in self._whole.items()}
        found = self._recorded(slice(row, row + 1), channels)
        return {name: each[0] for name, each in found.items()}

    def state_before(self, row: int, step: int) -> MambaState:
        """The state from which a call on one row could start at this step."""
        rows, kept = slice(row, row + 1), self.options.d_conv - 1
        padded = np.concatenate([self.initial.recent[rows], self.projected[rows].mT], axis=2)
        return MambaState(padded[..., step : step + kept], self._run_again(rows, _ALL, step, {}))

    def _recorded(self, rows: slice, channels: slice | list[int]) -> dict[str, Array]:
        batch, *matrix = self.initial.memory[rows, channels].shape
        if (count := batch * self.steps * matrix[0] * matrix[1]) > MOST_VALUES:
            raise UserError(
                f"This memory has {count:,} numbers, and the limit is {MOST_VALUES:,}. Take a few "
                "channels of one row, as in trace.of_channels(0, range(16))['memory']."
            )
        shape = batch, self.steps, *matrix
        kept = {name: np.empty(shape, self.output.dtype) for name in WITHIN_THE_STEP}
        self._run_again(rows, channels, self.steps, kept)
        return {name: freeze(each) for name, each in kept.items()}

    @np.errstate(all="ignore")
    def _run_again(
        self, rows: slice, channels: slice | list[int], steps: int, kept: Mapping[str, Array]
    ) -> Array:
        """The memory after so many steps. No channel reads another's, so a few can run alone."""

        def tap(t: int, name: str, value: Array) -> Array:
            if (name, t) in self.replacements:
                value = self.replacements[name, t][rows, channels]
            if name in kept:
                kept[name][:, t] = value
            return value

        x, dt, B, C = (each[rows, :steps] for each in self.selected)
        first, selected = self.initial.memory[rows, channels], (x[..., channels], dt[..., channels])
        step, A = self.origin.layer.step, self.A[channels]
        return scan(step, first, (*selected, B, C), A, lambda t: partial(tap, t))[0]


def masked(x: Array, mask: Array | None) -> Array:
    return x if mask is None else x * mask[..., None]


def convolved(recent: Array, x: Array, parameters: Mapping[str, Array]) -> tuple[Array, Array]:
    """Each channel of (batch, steps, channels) through its causal kernel; and x with its past."""
    padded = np.empty((len(x), recent.shape[2] + x.shape[1], x.shape[2]), x.dtype)
    np.concatenate([recent.mT, x], axis=1, out=padded)  # Left alone, it may turn the layout.
    total = np.full_like(x, parameters.get("conv1d.bias", 0))
    for n, weights in enumerate(parameters["conv1d.weight"][:, 0].T.copy()):
        total += weights * padded[:, n : n + x.shape[1]]
    return total, padded


def selection(x: Array, parameters: Mapping[str, Array], options: Any) -> list[Array]:
    """What each token selects: δ, from which Δ is made, then B, then C."""
    ends = [options.rank, options.rank + options.d_state]
    return np.split(project(x, parameters, "x_proj"), ends, axis=-1)


def softplus(x: Array) -> Array:
    """log(1 + exp(x)), in a form that cannot overflow."""
    return np.maximum(x, 0) + np.log1p(np.exp(-np.abs(x)))
