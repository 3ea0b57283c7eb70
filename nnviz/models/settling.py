"""Settling a pass's sequence, its axes and its answer, from what was followed, measured or told."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache
from typing import Any

import numpy as np

from nnviz.core.arrays import Array
from nnviz.core.errors import UserError
from nnviz.models.frameworks.live_model import LiveModel, RunModel
from nnviz.models.nesting import leaves, named_leaves
from nnviz.models.recorder import Recorder
from nnviz.models.structure import axes, readout
from nnviz.models.structure.clocks import RawAxes, row_of
from nnviz.models.structure.follower import Mark, Reader
from nnviz.models.structure.probing import probed_rows
from nnviz.models.structure.readout import DeclaredAnswer, NotKnown, Readout
from nnviz.models.structure.shadow import DOUBT, Key, Shadow
from nnviz.models.told import Told

TIME, ANSWER = "time", "answer"  # These are the things that may not be known.


@dataclass
class Settled:
    raw: RawAxes
    told: Told  # Its `input` is now set, so that another pass takes the same one.
    labels: Sequence[str] | None
    readout: Readout | None = None
    unknown: dict[str, str] = field(default_factory=dict)  # Each has the argument that settles it.
    notes: list[str] = field(default_factory=list)


def settle(
    live: LiveModel,
    run_model: RunModel,
    changed: Mapping[int, Array],
    told: Told,
    recorder: Recorder,
    output: Any,
) -> Settled:
    """`run_model` makes the further passes that measure what could not be followed."""
    inputs = [changed.get(number, each.array) for number, each in enumerate(live.inputs)]
    follower, arrays, marks = recorder.follower, leaves(output), recorder.output_marks
    logits, candidates = _logits(output), answer_candidates(output)
    first = (marks[candidates[0]].shadow, arrays[candidates[0]].shape) if candidates else ({}, ())
    number = axes.the_sequence(follower, inputs, first[0]) if told.input is None else told.input

    @cache
    def probed(leaf: int, axis: int) -> Array | None:
        def answer_to(x: Array) -> Array:
            again = run_model({**changed, number: x}, Recorder(recorder.hooks, keeps=False))
            return leaves(again)[leaf]

        try:
            return probed_rows(answer_to, inputs[number], axis)
        except Exception:  # A model may object to the probe's input in any way.
            return None

    kind = told.answer or live.declared.answer
    if told.axes is not None:
        shape = inputs[number].shape
        raw, are_rows_known = RawAxes(number, shape, axes.named_axes(told.axes, shape)), True
    else:
        raw, are_rows_known = axes.raw_axes(
            follower,
            number,
            first,
            live.declared.batch_axis,
            tokens=max(map(len, told.tokens)) if told.tokens else None,
            answers_each_step=kind is not None and kind.kind in ("steps", "ctc"),
            separates=lambda axis: probed(candidates[0], axis) is not None,
        )
    raw = raw._replace(others=axes.other_sequences(follower, raw))
    settled = Settled(raw, told._replace(input=number), told.labels)
    _check_axes(settled, are_rows_known)
    if any(
        each.reader != Reader.WINDOW and each.times == [raw.key(raw.axes.rows)]
        for each in follower.readings
    ):
        settled.notes.append(
            "A layer reads the batch axis as time, so a row's answer depends on other rows. Check "
            "the layers' batch_first."
        )
    if candidates and are_rows_known:
        marks = list(marks)
        for leaf in candidates:
            shadow, making = marks[leaf]
            is_lost = Key(number, DOUBT) in shadow and raw.axes.rows is not None and raw.rows > 1
            if is_lost and (rows := probed(leaf, raw.axes.rows)) is not None:
                marks[leaf] = Mark(shadow | {raw.key(raw.axes.rows): rows}, making)
        found = {leaf: (arrays[leaf], marks[leaf]) for leaf in candidates}
        _read_answer(settled, found, kind, live.declared.labels, logits, follower.paddings)
    return settled


def answer_candidates(output: Any) -> list[int]:
    return readout.answer_leaves(leaves(output), next(iter(_logits(output)), None))


def _logits(output: Any) -> list[int]:
    """The transformers library calls its scores this."""
    return [n for n, (path, _) in enumerate(named_leaves(output)) if path[-1:] == ("logits",)]


def _check_axes(settled: Settled, are_rows_known: bool) -> None:
    raw, tokens = settled.raw, settled.told.tokens
    fix = 'Pass axes= with a word for each, as in axes="batch time features".'
    of_input = f"of the input, whose shape is {raw.shape}"
    if not are_rows_known:
        words = f"No layer says which axis {of_input}, is time and which the batch. {fix}"
        settled.unknown = {ANSWER: words} | ({} if raw.is_time_known else {TIME: words})
    elif not raw.is_time_known:
        settled.unknown[TIME] = f"No layer says which axis {of_input}, is time. {fix}"
    if tokens is None:
        return
    longest, steps = max(map(len, tokens)), raw.steps
    # Only a padded batch has rows that are shorter than the input.
    if len(tokens) <= raw.rows and (longest == steps or (longest < steps and raw.rows > 1)):
        return
    if longest == steps:
        raise UserError(f"tokens has {len(tokens)} rows, but the batch has {raw.rows}.")
    if settled.told.axes is not None or (raw.is_time_known and longest not in raw.shape):
        raise UserError(
            f"tokens has {longest} texts, but the input of shape {raw.shape} has {steps} steps. "
            "Give one text for each step."
        )
    settled.told = settled.told._replace(tokens=None)
    if raw.axes.steps is not None:
        settled.notes.append(
            f"The model takes axis {raw.axes.steps} {of_input}, for time, but tokens has {longest} "
            f"texts, so they are left out. Check the layers' batch_first. {fix}"
        )
    else:
        settled.notes.append(f"The tokens are left out, since no axis is known to be time. {fix}")


def _read_answer(
    settled: Settled,
    found: Mapping[int, tuple[Array, Mark]],
    kind: DeclaredAnswer | None,
    offered: Sequence[str] | None,
    logits: Sequence[int],
    paddings: Sequence[tuple[Shadow, Array]],
) -> None:
    """The answer is the first array that fits the labels."""
    raw, labels, tokens = settled.raw, settled.labels, settled.told.tokens
    widths, reasons = [], []
    for leaf, (array, mark) in found.items():
        try:
            clock = readout.answer_clock(array, mark.shadow, raw, kind, len(labels or ()))
            values = np.vstack([row_of(array, clock, row) for row in range(raw.rows)])
            width = values.shape[1]
            if labels is not None and not _fits(values, labels):
                widths.append(width)
                continue
            settled.labels = labels or (offered if offered and len(offered) == width > 1 else None)
            named = kind or (DeclaredAnswer("classes") if leaf in logits else None)
            scale = readout.scale_of(values, mark, named, settled.labels is not None)
        except NotKnown as reason:
            reasons.append(str(reason))
            if labels is None or len(labels) in array.shape:
                break
            continue
        lengths = readout.masked_lengths(paddings, raw)
        if tokens and len(tokens) == raw.rows:
            lengths = list(map(len, tokens))
        blank = kind.blank if kind else None
        if blank is not None and blank not in range(width):
            raise UserError(
                f"answer names class {blank} as the blank, but there are {width}, from 0."
            )
        settled.readout = Readout(
            leaf, readout.without_padding(clock, lengths), scale, blank, mark.making
        )
        settled.notes += readout.notes_on_rows(mark.shadow, array.shape, clock, raw)
        return
    if reasons:
        settled.unknown[ANSWER] = reasons[-1]
    elif labels is not None:
        counts = " or ".join(map(str, dict.fromkeys(widths))) or "no"
        raise UserError(
            f"labels has {len(labels)} names, but the model's output has {counts} classes. "
            "Give one name for each class, in the model's order."
        )


def _fits(values: Array, labels: Sequence[str]) -> bool:
    """Whole numbers are the classes themselves. Two labels also fit a single yes or no."""
    if values.dtype.kind in "iu":
        return values.shape[1] == 1 and values.min() >= 0 and values.max() < len(labels)
    return values.shape[1] == len(labels) or (values.shape[1], len(labels)) == (1, 2)
