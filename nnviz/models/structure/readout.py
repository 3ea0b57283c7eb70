"""How a model's output is read as an answer. Experiments then read theirs alike."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from nnviz.core.arrays import Array
from nnviz.core.errors import UserError
from nnviz.core.listing import listed
from nnviz.display.trace import Axes
from nnviz.layers.pointwise.softmax import softmax
from nnviz.layers.recurrent.quantity import sigmoid
from nnviz.models.nesting import leaves
from nnviz.models.structure import shadow as sh
from nnviz.models.structure.clocks import Clock, RawAxes, along, clock_of, row_homes, row_of
from nnviz.models.structure.follower import CHANCES, SCORES, Making, Mark
from nnviz.models.structure.shadow import Shadow, Shape

ANSWERS = ("classes", "multilabel", "values", "steps", "ctc")
# What the numbers are. Each of SEPARATE_LOGITS is a yes or a no of its own, and IDS are classes.
SCALES = "logits", "separate", "probabilities", "values", "ids"
LOGITS, SEPARATE_LOGITS, PROBABILITIES, VALUES, IDS = SCALES


FROM_PADDING = (
    "is read from the padding, so no input reaches it. After pad_packed_sequence, output[:, -1] "
    "lies past the end of a shorter row. Take each row's own last step, or h_n."
)


class DeclaredAnswer(NamedTuple):
    """What kind of answer the user or the framework says that it is."""

    kind: str
    blank: int | None = None


def told_answer(given: object) -> DeclaredAnswer | None:
    match given:
        case None:
            return None
        case str(kind) if kind in ANSWERS:
            return DeclaredAnswer(kind, 0 if kind == "ctc" else None)
        case ["ctc", int() | np.integer() as blank]:
            return DeclaredAnswer("ctc", int(blank))
    raise UserError(
        f'answer must be one of {", ".join(ANSWERS)}, or a pair such as ("ctc", 28) that names the '
        f"blank, and not {given!r:.60}."
    )


class NotKnown(Exception):
    """The output cannot be read without an argument, which the message names."""


@dataclass(frozen=True)
class Readout:
    leaf: int  # Which of the output's arrays holds the answer.
    clock: Clock
    scale: str
    blank: int | None = None  # For CTC, this class stands for nothing.
    making: Making = Making()

    @property
    def axes(self) -> Axes:
        return self.clock.axes

    def array(self, output: Any) -> Array:
        return leaves(output)[self.leaf]

    def raw(self, output: Any, row: int) -> Array:
        """One row's own numbers as (steps, width), without its padding."""
        array, clock = self.array(output), self.clock
        if array.size != np.prod(clock.shape):
            raise UserError("The model's answer changed its shape, so the two cannot be compared.")
        return row_of(array, clock, row).real[: clock.length(row)]

    @np.errstate(all="ignore")
    def scaled(self, raw: Array, classes: int) -> Array:
        """(steps, width) as probabilities, unless they are plain values."""
        raw = raw.astype(float)
        if self.scale in (VALUES, IDS):
            return raw
        if raw.shape[1] == 1 or self.scale != LOGITS:
            chances = raw if self.scale == PROBABILITIES else sigmoid(raw)
            # One output is the probability of the second of two classes.
            is_second = (raw.shape[1], classes) == (1, 2)
            return np.hstack([1 - chances, chances]) if is_second else chances
        return softmax(raw)


def answer_leaves(arrays: Sequence[Array], preferred: int | None) -> list[int]:
    """The arrays that could hold the answer, the likeliest first. A loss is the last choice."""
    found = [leaf for leaf, each in enumerate(arrays) if each.size and each.dtype.kind in "biuf"]
    return sorted(
        found, key=lambda n: (n != preferred, arrays[n].dtype.kind != "f", arrays[n].ndim == 0)
    )


def answer_clock(
    array: Array, shadow: Shadow, raw: RawAxes, told: DeclaredAnswer | None, classes: int
) -> Clock:
    clock = clock_of(shadow, array.shape, raw)
    shape, axes = clock.shape, clock.axes
    if (rows := shadow.get(raw.key(raw.axes.rows))) is not None and (rows == sh.NONE).all():
        raise NotKnown(f"Every row's answer {FROM_PADDING}")
    if raw.rows > 1 and (axes.rows is None or shape[axes.rows] != raw.rows):
        raise NotKnown(
            f"The input has {raw.rows} rows, but the output, of shape {array.shape}, has no axis "
            "with an answer for each. Check the layers' batch_first, and look for a view where a "
            "transpose was meant. If those are not rows, pass axes=."
        )
    free = [axis for axis, size in enumerate(shape) if size > 1 and axis != axes.rows]
    is_ids = array.dtype.kind in "iu" and classes > 0
    if axes.steps is None and is_ids and len(free) == 1:
        return replace(clock, axes=Axes(free[0], axes.rows))
    if axes.steps is None and len(free) > 1:
        if told and told.kind in ("steps", "ctc") and len(free) == 2:
            # The classes come last, unless only the other axis is as long as the labels.
            steps = free[1] if shape[free[0]] == classes != shape[free[1]] else free[0]
            return replace(clock, axes=Axes(steps, axes.rows))
        if told is None and (not clock.is_exact or classes in (shape[axis] for axis in free)):
            raise NotKnown(
                f"nnviz cannot tell whether the output, of shape {array.shape}, has steps. Pass "
                'answer="steps" or "ctc" if it has a class at each, or answer="values".'
            )
    return clock


def notes_on_rows(shadow: Shadow, shape: Shape, clock: Clock, raw: RawAxes) -> Iterator[str]:
    """A row's answer should come from that row's values, and from no other's."""
    if clock.axes.rows is None or raw.rows == 1 or clock.order is not None:
        return
    shadow = sh.reshaped(shadow, shape, clock.shape)
    first, last = row_homes(shadow, clock.shape, raw, clock.axes.rows).T
    if (first != last).any():
        yield (
            "A row's answer is put together from other rows' values. Look for a view or a "
            "reshape where a transpose was meant."
        )
    # A masked layer repeats its output over the padding, and the input does reach that.
    ranges = along(shadow.get(raw.key(raw.axes.rows), sh.NOWHERE), clock.shape, clock.axes.rows)
    if clock.is_exact and (empty := np.flatnonzero((ranges == sh.NONE).all(1)).tolist()):
        yield f"The answer of row{'s' * (len(empty) > 1)} {listed(empty)} {FROM_PADDING}"


def without_padding(clock: Clock, lengths: Sequence[int] | None) -> Clock:
    """`lengths` are the rows' raw steps, by the tokens or by an attention's mask."""
    if lengths is None or clock.homes is None or clock.lengths:
        return clock
    ends = tuple(max(1, int((clock.homes[:, 0] < length).sum())) for length in lengths)
    return replace(clock, lengths=None if min(ends) == clock.steps else ends)


def masked_lengths(paddings: Sequence[tuple[Shadow, Array]], raw: RawAxes) -> list[int] | None:
    """Each row's raw steps, up to the last that the first of these does not call padding."""
    for shadow, is_unseen in paddings:
        time, rows = (shadow.get(raw.key(axis)) for axis in raw.axes)
        if time is not None and (rows is not None or raw.rows == 1):
            row = np.zeros(1, int) if rows is None else rows[..., 1]
            last, row, is_unseen = np.broadcast_arrays(time[..., 1], row, is_unseen)
            seen = ~is_unseen & (last != sh.NONE)
            return [int(last[seen & (row == each)].max(initial=0)) + 1 for each in range(raw.rows)]
    return None


@np.errstate(all="ignore")
def scale_of(values: Array, mark: Mark, told: DeclaredAnswer | None, has_labels: bool) -> str:
    """`values` are (answers, width). The last thing that computed them says what they are."""
    form, kind = mark.making.form, told.kind if told else None
    if kind == "values" or values.dtype.kind != "f":
        return IDS if values.dtype.kind in "iu" and has_labels and kind != "values" else VALUES
    if form == SCORES and (kind or has_labels):
        return SEPARATE_LOGITS if kind == "multilabel" else LOGITS
    if form == CHANCES and (kind or has_labels):
        return PROBABILITIES
    if form not in (SCORES, CHANCES) and values.shape[1] > 1 and kind != "multilabel":
        # However they were computed, shares that add up to 1 are probabilities.
        if _are_shares(values):
            return PROBABILITIES
        if _are_shares(np.exp(values)):
            return LOGITS
    last = mark.making.functions[-1:]
    if last == ("softmax",) and values.shape[1] == 1 and (kind or has_labels):
        return PROBABILITIES  # The model has picked out one class.
    is_finite = bool(np.isfinite(values).any())
    if last in (("softmax",), ("log_softmax",)) and kind is None and has_labels and is_finite:
        raise NotKnown(
            f"The output comes from a {last[0]}, but its classes do not add up to 1. Check that "
            'dim is the axis of the classes, or pass answer="values".'
        )
    is_within = not ((values < 0) | (values > 1)).any()
    if kind is None and has_labels and is_within and is_finite:
        raise NotKnown(
            "The output lies from 0 to 1, but no softmax or sigmoid made it, so nnviz cannot tell "
            'what it is. Pass answer="classes", "multilabel" or "values".'
        )
    if kind is None and not has_labels:
        return VALUES
    is_yes_or_no = kind == "multilabel" or values.shape[1] == 1
    if is_yes_or_no and is_within:
        return PROBABILITIES
    return SEPARATE_LOGITS if is_yes_or_no else LOGITS


def _are_shares(values: Array) -> bool:
    values = values[~np.isnan(values).any(axis=1)]
    return bool(
        values.size
        and (values >= 0).all()
        and np.allclose(values.sum(1, dtype=float), 1, atol=1e-2)
    )
