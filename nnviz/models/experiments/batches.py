"""The model's answer to many variants of one row, several to a pass where that is known to be safe.

Variants share a pass only if two things hold on a small batch of them. The shadows must show that
each row's answer comes from that row alone, and each answer must be the one that the variant gets
by itself. Every later batch carries the unchanged row as a witness.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice, product
from typing import NamedTuple

import numpy as np

from nnviz.core.arrays import Array
from nnviz.display.trace import Axes
from nnviz.models.checking import relative_gap
from nnviz.models.experiments.passes import Passes
from nnviz.models.nesting import leaves
from nnviz.models.record import RunRecord
from nnviz.models.recorder import Recorder
from nnviz.models.structure import shadow as sh
from nnviz.models.structure.clocks import RawAxes, by_step
from nnviz.models.structure.readout import answer_clock

_TRIED = 3  # The small batch has this many rows.
_WORTH_IT = 24  # Fewer variants than this are quicker one by one.
_MOST_ROWS, _MOST_VALUES = 128, 2_000_000  # The values are those of a batch's largest layer.
_MOST_LAYOUTS = 12
_CLOSE = 1e-5  # Where rounding depends on the batch, as in half precision, answers differ by more.

# For a variant's number, it gives the raw input with only the row in question changed.
Variant = Callable[[int], Array]


class _Rows(NamedTuple):
    """Where one of the model's inputs has its rows."""

    axis: int
    is_new: bool = False  # The input came without a batch, and gains this axis.

    def stacked(self, arrays: Sequence[Array], row: int) -> Array:
        own = arrays if self.is_new else [each.take(row, self.axis) for each in arrays]
        return np.stack(own, self.axis)


@dataclass(frozen=True)
class _Batching:
    run: RunRecord
    row: int
    layout: Sequence[_Rows | None]  # An input with None is the same for all rows.

    def inputs(self, variants: Sequence[Array]) -> dict[int, Array]:
        """Lengths, masks and states get the row's own entry once for each variant."""
        assert self.run.live is not None
        return {
            number: rows.stacked(
                variants if number == self.run.told.input else [each.array] * len(variants),
                self.row,
            )
            for number, (each, rows) in enumerate(
                zip(self.run.live.inputs, self.layout, strict=True)
            )
            if rows is not None
        }

    def answer_axes(self, variants: Sequence[Array]) -> Axes | None:
        """The steps and the rows of a batch's answer, or None unless its rows stay apart."""
        run, inputs, recorder = self.run, self.inputs(variants), Recorder({})
        assert run.live is not None
        assert run.told.input is not None
        leaf, rows, time = run.known_readout().leaf, self.layout[run.told.input], run.axes.steps
        assert rows is not None
        answer = leaves(run.live.run(inputs, recorder))[leaf]
        shadow = recorder.output_marks[leaf].shadow
        if time is not None and rows.is_new and rows.axis <= time:
            time += 1
        raw = RawAxes(run.told.input, inputs[run.told.input].shape, Axes(time, rows.axis))
        clock = answer_clock(answer, shadow, raw, run.told.answer, len(run.labels or ()))
        if not clock.is_exact or clock.shape != answer.shape or clock.axes.rows is None:
            return None
        own = sh.counting(len(variants), answer.ndim - 1 - clock.axes.rows)[..., sh.REACH]
        reach = shadow[raw.key(rows.axis)][..., sh.REACH]
        return clock.axes if ((reach == own) | (reach == sh.NONE)).all() else None

    def answers(self, variants: Sequence[Array], axes: Axes) -> Array:
        """(variants, outputs), in the prediction's terms."""
        assert self.run.live is not None
        assert axes.rows is not None
        readout = self.run.known_readout()
        answer = readout.array(self.run.live.run(self.inputs(variants), Recorder({}, keeps=False)))
        if answer.shape[axes.rows] != len(variants):
            raise ValueError("The answer does not have a row for each variant.")
        steps = readout.clock.length(self.row)
        raw = [by_step(answer, axes, place).real[:steps][-1] for place in range(len(variants))]
        return readout.scaled(np.array(raw), len(self.run.labels or ()))


def answers_to(run: RunRecord, row: int, variant: Variant, count: int) -> Iterator[Array]:
    """The row's last answer, as (outputs,), for each of `count` variants in turn."""
    passes, done = Passes(run), 0

    def alone(number: int) -> Array:
        return run.answers(row, passes(variant(number), run.hooks), last=1)[0]

    size = _rows_in_a_pass(run)
    # A hook is written for the rows that the run has.
    if count >= _WORTH_IT and size > _TRIED and not run.hooks:
        tried = np.linspace(0, count - 1, _TRIED).astype(int).tolist()
        found = _batching(run, row, list(map(variant, tried)), np.array(list(map(alone, tried))))
        unchanged = run.answers(row, last=1)[0]
        while found and done < count:
            variants = [*map(variant, range(done, min(done + size - 1, count))), run.input]
            try:
                *answers, witness = found[0].answers(variants, found[1])
            except Exception:  # The model may fail on a larger batch, as for lack of memory.
                break
            if relative_gap(witness, unchanged) > _CLOSE:
                break
            yield from answers
            done += len(answers)
    yield from map(alone, range(done, count))


def _rows_in_a_pass(run: RunRecord) -> int:
    layers = (run if run.whole is None else run.whole).layers.values()
    sizes = [run.input.size, *(each.size for each in leaves(run.output))]
    sizes += [layer.output.size for layer in layers]
    sizes += [layer.workload().get("recorded values", 0) for layer in layers if layer.is_attention]
    return min(_MOST_ROWS, _MOST_VALUES * run.rows // max(1, *sizes))


def _batching(
    run: RunRecord, row: int, variants: list[Array], alone: Array
) -> tuple[_Batching, Axes] | None:
    """The first layout of the inputs under which these variants get their own answers."""
    for layout in islice(_layouts(run), _MOST_LAYOUTS):
        batching = _Batching(run, row, layout)
        try:
            if (axes := batching.answer_axes(variants)) is None:
                continue
            answers = batching.answers(variants, axes)
        except Exception:  # A model may object to a wrong layout in any way.
            continue
        if answers.shape == alone.shape and relative_gap(answers, alone) <= _CLOSE:
            return batching, axes
    return None


def _layouts(run: RunRecord) -> Iterator[tuple[_Rows | None, ...]]:
    """Any axis that is as long as the batch may hold the rows. Those of the sequence vary first."""
    assert run.live is not None
    choices: list[list[_Rows | None]] = []
    for number, (_, array) in enumerate(run.live.inputs):
        fitting = [axis for axis, size in enumerate(array.shape) if size == run.rows]
        if number != run.told.input:
            choices.append([*map(_Rows, fitting), None])
        elif run.axes.rows is not None:
            choices.append([_Rows(run.axes.rows)])
        else:
            held = [_Rows(axis) for axis in fitting if axis != run.axes.steps]
            choices.append([*held, _Rows(0, is_new=True), _Rows(1, is_new=True)])
    return (each[::-1] for each in product(*choices[::-1]))
