"""What following one pass has in common in every framework."""

from collections.abc import Iterable, Sequence
from contextlib import AbstractContextManager, nullcontext
from enum import IntEnum
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from nnviz.core.arrays import Array
from nnviz.models.structure import layer_shadows
from nnviz.models.structure import shadow as sh
from nnviz.models.structure.shadow import HOME, NONE, OWN_STEPS, Key, Shadow, Shape

# What kind of number a value is, by the last thing that computed it.
SCORES, CHANCES, PAIRS, WEIGHTS, OTHER = "scores", "chances", "pairs", "weights", "other"
# The functions that a belief can apply to every step, and the form that each gives.
REPEATABLE = dict.fromkeys(("relu", "tanh", "softmax", "log_softmax", "exp", "log"), OTHER)
REPEATABLE["sigmoid"] = CHANCES
SUMMARIES = ("mean", "sum", "max")


class Making(NamedTuple):
    """How a value was computed, leaving out whatever only moved it."""

    form: str = OTHER
    layer: str | None = None  # It is this layer's result, after `functions`. Else this is None.
    functions: tuple[str, ...] = ()

    def then(self, function: str) -> "Making":
        if function in REPEATABLE:
            return Making(REPEATABLE[function], self.layer, (*self.functions, function))
        if function in SUMMARIES:
            form = OTHER if function == "sum" and self.form != SCORES else self.form
            return Making(form, self.layer, (*self.functions, function))
        return Making()


class Mark(NamedTuple):
    """All that is known of where an array comes from. A constant's shadow is empty."""

    shadow: Shadow
    making: Making = Making()


CONSTANT = Mark({})


def common_making(marks: Iterable[Mark]) -> Making:
    """For an array that is put together from these."""
    makings = {mark.making for mark in marks if mark.shadow}
    forms = {making.form for making in makings}
    return makings.pop() if len(makings) == 1 else Making(forms.pop() if len(forms) == 1 else OTHER)


def joined_mark(parts: Sequence[tuple[Mark, Shape]], ndim: int, axis: int) -> Mark:
    """For a concatenation with `ndim` axes, or a stack if the parts have one less."""
    pieces = [
        (shadow, shape[axis]) if len(shape) == ndim else (sh.unsqueezed(shadow, ndim - 1, axis), 1)
        for (shadow, _), shape in parts
    ]
    return Mark(sh.concatenated(pieces, ndim, axis), common_making(mark for mark, _ in parts))


def arithmetic_making(function: str, marks: Sequence[Mark]) -> Making:
    """Scores stay scores when they are scaled, shifted, masked or added to others."""
    forms = [mark.making.form for mark in marks if mark.shadow]
    is_scaled = function in ("mul", "div") and len(forms) == 1
    if is_scaled or function in ("add", "sub", "neg", "mask"):
        if PAIRS in forms:
            return Making(PAIRS)
        if (function == "mask" and SCORES in forms) or set(forms) == {SCORES}:
            return Making(SCORES)
    return marks[0].making.then(function) if len(forms) == 1 else Making()


class Reader(IntEnum):
    """The kinds of layer that say which axis is time. A later one is believed first."""

    WINDOW = 1  # It may as well slide over one frame's features.
    ATTENTION = 2
    RECURRENT = 3


class AxesRead(NamedTuple):
    """A layer read these axes of the inputs along its own time axis and its batch axis."""

    reader: Reader
    times: list[Key]
    rows: list[Key]
    batch: int  # This is the length of its batch axis.
    inputs: set[int]


class Follower:
    """A subclass follows one framework's arrays. This one, for any other, knows nothing of them."""

    def __init__(self, shapes: Sequence[Shape]) -> None:
        self.shapes = shapes  # These are the inputs'.
        self.readings: list[AxesRead] = []
        self.features: set[Key] = set()  # A layer took these axes for its features.
        self._taken_singly: set[Key] = set()  # A layer was given one place at a time on these.
        # Each has a shadow, and says which of its elements no query of an attention could see.
        self.unseen_keys: list[tuple[Shadow, Array]] = []
        self.padding_ids: list[tuple[Shadow, Array]] = []  # These hold an embedding's padding_idx.
        self._masked_keys: Array | None = None  # The latest attention's softmax left these out.
        self.lost_at = ""  # This names the first thing that could not be followed.

    @property
    def paddings(self) -> list[tuple[Shadow, Array]]:
        """Where there is attention, only its mask counts, since padding_idx may also end a text."""
        attends = any(each.reader == Reader.ATTENTION for each in self.readings)
        return self.unseen_keys if attends else self.padding_ids

    def paused(self) -> AbstractContextManager[Any]:
        """For nnviz's own work with the arrays, and for a layer whose layout is declared."""
        return nullcontext()

    def mark_of(self, array: Any) -> Mark:
        return self.unknown()

    def making_of(self, array: Any) -> Making:
        return self.mark_of(array).making

    def set_mark(self, array: Any, mark: Mark) -> None:
        """Say where all of an array comes from."""

    def set_making(self, array: Any, making: Making) -> None:
        self.set_mark(array, self.mark_of(array)._replace(making=making))

    def unknown(self) -> Mark:
        return self._unknown

    @cached_property
    def _unknown(self) -> Mark:
        every = (sh.of_input(number, shape) for number, shape in enumerate(self.shapes))
        return Mark(sh.doubted(sh.mixed(every)))

    def lose(self, what: str, marks: Iterable[Mark]) -> Mark:
        """The mark of a result that may depend on anything in these."""
        self.lost_at = self.lost_at or what
        return Mark(sh.mixed(sh.doubted(mark.shadow) for mark in marks))

    # Layers, which also tell what the inputs' axes are.

    def note_reading(
        self, reader: Reader, x: Shadow, shape: Shape, time: int, rows: Iterable[int]
    ) -> None:
        rows, ndim = list(rows), len(shape)
        fields = {key: field for key, field in x.items() if key != OWN_STEPS}
        times = [key for key, field in fields.items() if sh.varies(field, ndim, time)]
        across = [
            key for key, field in fields.items() if any(sh.varies(field, ndim, a) for a in rows)
        ]
        batch = int(np.prod([shape[axis] for axis in rows]))
        self.readings.append(AxesRead(reader, times, across, batch, {key.input for key in fields}))

    def dense(self, x: Shadow, ndim: int, axis: int = -1) -> Shadow:
        """For a layer that weighs all the features along one axis."""
        # A cell that is written by hand weighs one step beside what it kept of the others.
        for key in x.keys() - self.features - self._taken_singly:
            if sh.varies(x[key], ndim, axis):
                self.features.add(key)
            elif _stands_for_one_place(x[key]):
                self._taken_singly.add(key)
        return sh.reduced(x, ndim, [axis])

    def window(
        self, x: Shadow, shape: Shape, taps: Sequence[Array], mixes_channels: bool
    ) -> Shadow:
        """For a convolution or a pool over the last axes, with one table of taps for each."""
        ndim, count = len(shape), len(taps)
        if count == 1:
            self.note_reading(Reader.WINDOW, x, shape, -1, range(ndim - 2))
        x = self.dense(x, ndim, -count - 1) if mixes_channels else x
        for axis, table in enumerate(taps, ndim - count):
            x = sh.windowed(
                {k: f for k, f in x.items() if count > 1 or k != OWN_STEPS}, ndim, axis, table
            )
        return layer_shadows.with_own_steps(x, (len(taps[0]),), 0) if count == 1 else x

    def recurrent(
        self,
        x: Shadow,
        shape: Shape,
        state: Shadow,
        both_ways: bool = False,
        present: Array | None = None,
    ) -> tuple[Shadow, Shadow]:
        """`shape` is (steps, batch, features). See layer_shadows.recurrent for the rest."""
        turn = state[OWN_STEPS].flat[1] if OWN_STEPS in state else -1
        # A cell in a long loop tells nothing new after its first few calls.
        if shape[0] > 1 or turn < 2 or turn % 64 == 0:
            self.note_reading(Reader.RECURRENT, x, shape, 0, [1])
            self.dense(x, 3)
            if shape[0] == 1 and turn >= 0:
                self.readings[-1].times.extend(_moved_on(x, state))
        return layer_shadows.recurrent(x, shape[0], state, both_ways, present)

    def product(self, left: Mark, right: Mark, shape: Shape, left_values: Any) -> Mark:
        """For `left @ right`, whose result has this shape. `left_values()` gives the left's."""
        ndim, ours, theirs = len(shape), left.shadow, right.shadow
        if not theirs:
            return Mark(self.dense(ours, ndim), Making(SCORES))
        is_mixed = any(sh.length_along(field, ndim, -2) > 1 for field in theirs.values())
        reads = left_values() != 0 if is_mixed else None
        if not ours:
            return Mark(layer_shadows.product({}, theirs, ndim, reads), Making(SCORES))
        if left.making.form == WEIGHTS:
            if self._masked_keys is not None:
                self.unseen_keys.append((sh.reduced(theirs, ndim, [-1], False), self._masked_keys))
            theirs = layer_shadows.without_looked_up(theirs, ndim, -2)
            return Mark(layer_shadows.product(ours, theirs, ndim, reads))
        shared = [key for key in ours if key in theirs and key != OWN_STEPS]
        if any(sh.varies(ours[k], ndim, -2) and sh.varies(theirs[k], ndim, -1) for k in shared):
            # Each step is compared with every step, which is how self-attention begins.
            self.note_reading(Reader.ATTENTION, ours, shape, -2, range(ndim - 2))
            ours = layer_shadows.with_own_steps(ours, shape, -2)
            theirs = layer_shadows.without_looked_up(theirs, ndim, -1)
        return Mark(layer_shadows.product(ours, theirs, ndim, reads), Making(PAIRS))

    def softmax(self, x: Mark, ndim: int, axis: int, function: str = "softmax") -> Mark:
        if x.making.form == PAIRS and function == "softmax" and ndim > 2:
            self._masked_keys = layer_shadows.masked_keys(x.shadow, ndim, axis)
            return Mark(layer_shadows.attention_weights(x.shadow, ndim, axis), Making(WEIGHTS))
        return Mark(sh.normalised(x.shadow, ndim, [axis]), x.making.then(function))


def _stands_for_one_place(field: Array) -> bool:
    first, last = field.reshape(-1, 6)[:, HOME].max(0, initial=NONE)
    return bool(last == -first)


def _moved_on(x: Shadow, state: Shadow) -> list[Key]:
    """The axes on which a cell's input stands elsewhere than that of the call before."""
    found = []
    for key in (key for key in x if key in state and key != OWN_STEPS):
        now, before = (each[key].reshape(-1, 6)[:, HOME].max(0) for each in (x, state))
        if NONE not in (now[1], before[1]) and now[0] != before[0] and now[1] != before[1]:
            found.append(key)
    return found
