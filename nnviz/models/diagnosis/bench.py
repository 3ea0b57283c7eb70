"""A model with its input, ready for experiments, and the reading of what each one moved."""

import re
from collections.abc import Iterator, Mapping
from functools import cached_property
from typing import NamedTuple

import numpy as np

from nnviz.core.arrays import Array
from nnviz.models.assembly import Pass, one_pass, record_of
from nnviz.models.call import Call
from nnviz.models.checking import PRECISIONS
from nnviz.models.diagnosis.batch import Batch
from nnviz.models.diagnosis.batch_axis import axes_in_words, meant_axes
from nnviz.models.diagnosis.findings import CannotTell
from nnviz.models.diagnosis.guard import Guard
from nnviz.models.diagnosis.layouts import ArrayLayout, Watch, layouts_of
from nnviz.models.nesting import leaves
from nnviz.models.recorder import ModelHooks, Recorder
from nnviz.models.settling import answer_candidates, settle
from nnviz.models.told import Told

ANSWER = None  # In place of a layer's name, this stands for the model's answer.
Name = str | None
Changed = Mapping[int, Array]
# Dynamic quantization scales by the whole batch's extremes, so its rounding depends on all of it.
_QUANTIZED_TOLERANCE = 0.1
_FAR_BELOW = -1e4  # A score from here on down is a mask, and says nothing of the scores' size.


class Seen(NamedTuple):
    """What one pass gave. `calls` is empty unless it was recorded."""

    answer: Array
    calls: Mapping[str, Call]

    def get(self, name: Name) -> Array | None:
        if name is ANSWER:
            return self.answer
        return self.calls[name].results[0] if name in self.calls else None


class Movement(NamedTuple):
    layout: ArrayLayout
    table: Array  # As (rows, steps), it says how far each moved.
    watched: Array
    size: float  # This is the array's largest number.

    @property
    def wrong(self) -> Array:
        return np.asarray(self.table * self.watched)

    @property
    def share(self) -> float:
        return float(self.wrong.max()) / self.size


class Bench:
    def __init__(
        self, guard: Guard, told: Told, lengths: list[int] | None, first: Pass | None = None
    ) -> None:
        live = guard.live
        self.guard, self.live, self.lengths = guard, live, lengths
        self.first = recorder, output, calls = first or one_pass(guard.run, {}, {})
        settled = settle(live, guard.run, {}, told, recorder, output)
        if not (candidates := answer_candidates(output)):
            raise CannotTell("The model returned no array or tensor.")
        # A model may return a constant beside its answer, such as a spread that it has learned.
        computed = [leaf for leaf in candidates if recorder.output_marks[leaf].shadow]
        is_aside = settled.raw.rows not in leaves(output)[candidates[0]].shape
        self._leaf = computed[0] if computed and is_aside else candidates[0]
        self.answer_mark, answer = recorder.output_marks[self._leaf], leaves(output)[self._leaf]
        if told.axes is None and live.declared.batch_axis is None:
            known = settled.raw, recorder.follower.readings, (self.answer_mark.shadow, answer.shape)
            if (axes := meant_axes(*known, lengths)) != settled.raw.axes:
                told = settled.told._replace(axes=axes_in_words(axes, settled.raw.shape))
                settled = settle(live, guard.run, {}, told, recorder, output)
        self.raw, self.run = settled.raw, record_of(live, settled, {}, {}, self.first)
        self.plain = Seen(answer, {name: each.call for name, each in calls.items()})
        self.is_repeatable = True
        self.rows_mix = False
        self._layouts: dict[Name, list[ArrayLayout]] = {}

    @cached_property
    def batch(self) -> Batch:
        return Batch(self.run.input, self.raw.axes, self.lengths)

    @cached_property
    def is_quantized(self) -> bool:
        said = (each.kind + each.cause for each in self.run.layers.values())
        return any(re.search("(?i)quantiz", each) for each in said)

    @cached_property
    def tolerance(self) -> float:
        """Rounding may move a result by this share of the largest."""
        precisions = {call.precision for call in self.plain.calls.values()}
        precisions |= {"float32", _precision_shown(self.plain.answer)}
        usual = max(PRECISIONS[each].tolerance for each in precisions)
        return _QUANTIZED_TOLERANCE if self.is_quantized else usual

    @cached_property
    def attends(self) -> bool:
        return any(each.is_attention for each in self.run.layers.values())

    def array(self, name: Name) -> Array:
        """What a layer or the model gave on the input as it is."""
        return self.plain.answer if name is ANSWER else self.plain.calls[name].results[0]

    def title(self, name: Name) -> str:
        return "the answer" if name is ANSWER else repr(self.run.layers[name].title)

    def with_input(self, x: Array) -> Changed:
        return {self.raw.input: x}

    def again(
        self,
        changed: Changed,
        *,
        recorded: bool = False,
        hooks: ModelHooks | None = None,
        after_a_call: bool = False,
        other_draws: int = 0,
    ) -> Seen:
        """One more pass. Only a followed one finds an attention that functions compute."""
        follows = self.first.recorder.follows and self.attends
        recorder = Recorder(hooks or {}, keeps=recorded, follows=follows)
        try:
            output = self.guard.run(changed, recorder, after_a_call, other_draws)
            calls = {name: each.call for name, each in recorder.calls().items()} if recorded else {}
            return Seen(leaves(output)[self._leaf], calls)
        except CannotTell:
            raise
        except Exception as error:  # A model may object to an experiment in any way.
            first_line = str(error).strip().partition("\n")[0]
            raise CannotTell(
                f"The model refused the experiment: {type(error).__name__}: {first_line:.120}"
            ) from error

    def layouts(self, name: Name) -> list[ArrayLayout]:
        if name not in self._layouts:
            mark = self.answer_mark if name is ANSWER else self.plain.calls[name].mark
            array = self.array(name)
            if not array.size or array.dtype.kind not in "biuf":
                return []
            self._layouts[name] = layouts_of(mark.shadow, array.shape, self.raw, name is ANSWER)
        return self._layouts[name]

    def movement(self, name: Name, seen: Seen, watch: Watch) -> Movement | None:
        """Of several layouts, the model gets the benefit of the doubt."""
        return _least(self.layouts(name), self.array(name), seen.get(name), watch)

    def movement_into(self, name: str, seen: Seen, watch: Watch) -> Movement | None:
        """That of a layer's input, if its rows and steps lie as those of its output do."""
        old, new = self.plain.calls[name], seen.calls[name]
        if old.input is None or old.input.ndim != old.results[0].ndim:
            return None
        fitting = [
            ArrayLayout(old.input.shape, each.axes, each.times, each.order)
            for each in self.layouts(name)
            if each.shape == old.results[0].shape
            and all(n is None or old.input.shape[n] == each.shape[n] for n in each.axes)
        ]
        return _least(fitting, old.input, new.input, watch)

    def by_layer(self, seen: Seen, watch: Watch) -> Iterator[tuple[str, Movement]]:
        for name, layer in self.run.layers.items():
            if not layer.is_idle and (moved := self.movement(name, seen, watch)):
                yield name, moved

    def everything(self) -> Watch:
        return Watch(self.batch.is_real, np.ones(self.batch.rows, bool))


def _least(
    layouts: list[ArrayLayout], before: Array, after: Array | None, watch: Watch
) -> Movement | None:
    if after is None:
        return None
    size = size_of(before)
    found = [
        Movement(each, each.table(each.without_idle_pairs(moved, watch)), each.watched(watch), size)
        for each in layouts
        if (moved := each.difference(before, after)) is not None
    ]
    return min(found, key=lambda each: each.share, default=None)


def size_of(array: Array) -> float:
    """Whole numbers are classes or ids, of which any change counts."""
    if array.dtype.kind != "f":
        return 1.0
    finite = array[np.isfinite(array)]
    scores = finite[finite > _FAR_BELOW] if finite.max(initial=-np.inf) > _FAR_BELOW else finite
    return float(np.abs(scores).max(initial=0)) or 1.0


def _precision_shown(array: Array) -> str:
    """A run holds half precision as float32, whose last digits are then all 0."""
    if array.dtype.kind != "f":
        return "float32"
    bits = np.bitwise_or.reduce(array.astype(np.float32).ravel().view(np.uint32))
    is_whole = (array == np.rint(array)).all()
    return "float32" if bits & 0x1FFF or is_whole else "float16" if bits & 0xFFFF else "bfloat16"
