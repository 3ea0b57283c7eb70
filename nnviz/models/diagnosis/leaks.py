"""Changing one part of the input, and seeing whether what should not depend on it moves."""

from typing import NamedTuple

import numpy as np

from nnviz.core.arrays import Array
from nnviz.models.diagnosis.bench import ANSWER, Bench, Changed, Movement, Name, Seen
from nnviz.models.diagnosis.findings import MOST_BARS, CannotTell, Evidence, RowsBySteps, number
from nnviz.models.diagnosis.layouts import Watch
from nnviz.models.recorder import ModelHooks
from nnviz.models.run_layer import RunLayer


class Perturbation(NamedTuple):
    changed: Changed
    where: Array  # As (rows, steps), these were changed.
    watch: Watch
    target: Name = ANSWER
    hooks: ModelHooks | None = None


class Leak(NamedTuple):
    moved: Movement  # This is the target's.
    layer: RunLayer | None  # It is the first that shows it.
    shown: Movement  # This is that layer's, or else the target's.
    is_inherited: bool  # What the layer was given shows it already.
    before: RunLayer | None  # This one ran before it, and does not show it.
    evidence: Evidence
    is_rerouted: bool = False  # On an input of the same shape, some layer's output has another.

    @property
    def name(self) -> Name:
        return None if self.layer is None else self.layer.name

    @property
    def worst(self) -> tuple[int, int]:
        """The row and the step that moved furthest."""
        row, step = np.unravel_index(self.moved.wrong.argmax(), self.moved.table.shape)
        return int(row), int(step)

    @property
    def amount(self) -> str:
        return number(float(self.moved.wrong.max()))

    @property
    def place(self) -> str:
        """For a leak that arises in no layer, where to look."""
        if self.layer is None:
            return f"after {self.before.title!r}" if self.before else "in no layer"
        if self.before is None:
            return f"before {self.layer.title!r}"
        return f"between {self.before.title!r} and {self.layer.title!r}"


def check_repeatable(bench: Bench) -> None:
    if not bench.is_repeatable:
        raise CannotTell("Two calls differ by themselves, so no movement would prove anything.")


def check_time_is_known(bench: Bench) -> None:
    if not bench.raw.is_time_known:
        raise CannotTell(bench.run.unknown["time"])


def check_answer_can_move(bench: Bench) -> None:
    if not np.isfinite(bench.plain.answer).any():
        raise CannotTell("The answer has no finite number that could move.")


def target_for(bench: Bench, watch: Watch, lack: str) -> Name:
    """The answer or, where that has nothing to watch, the last layer that has."""
    for name in ANSWER, *reversed(list(bench.plain.calls)):
        array, layouts = bench.array(name), bench.layouts(name)
        if layouts and all(
            (each.watched(watch) & each.table(np.isfinite(array).reshape(each.shape))).any()
            for each in layouts
        ):
            return name
    raise CannotTell(lack)


def tried(bench: Bench, trial: Perturbation) -> tuple[Seen, Movement]:
    seen = bench.again(trial.changed, recorded=trial.target is not ANSWER, hooks=trial.hooks)
    if (moved := bench.movement(trial.target, seen, trial.watch)) is None:
        raise CannotTell("The experiment changed the shape of the answer.")
    return seen, moved


def leak_in(bench: Bench, trial: Perturbation, rounds_alike: bool = True) -> Leak | None:
    """A movement that could be rounding counts only if it is clear in some layer.

    With the same shapes, most models round alike, and then any movement is worth that look.
    """
    seen, moved = tried(bench, trial)
    is_clear, faintest = moved.share > bench.tolerance, 0 if rounds_alike else bench.tolerance / 8
    if not is_clear and (moved.share <= faintest or bench.is_quantized):
        return None
    leak = located(bench, trial, moved, seen)
    return leak if is_clear or _is_more_than_rounding(leak) else None


def _is_more_than_rounding(leak: Leak) -> bool:
    """A layer that gets its steps by their values, as an expert does, gets others in a trial."""
    layout = leak.shown.layout
    is_in_place = layout.is_followed and not layout.is_scrambled and not leak.is_rerouted
    return leak.layer is not None and is_in_place


def located(bench: Bench, trial: Perturbation, moved: Movement, seen: Seen) -> Leak:
    seen = seen if seen.calls else bench.again(trial.changed, recorded=True, hooks=trial.hooks)
    by_layer = [each for each in bench.by_layer(seen, trial.watch) if each[1].watched.any()]
    first, bars = first_to_show(bench, by_layer)
    cause = RowsBySteps.of("What was changed", trial.where)
    title = f"What moved in {bench.title(trial.target)}. Red must not"
    effect = RowsBySteps.of(title, moved.table, moved.watched)
    evidence = Evidence((cause, effect), "Red movement, layer by layer", bars)
    before = bench.run.layers[by_layer[first - 1][0]] if first else None
    if first == len(by_layer):
        return Leak(moved, None, moved, True, before, evidence)
    name, shown = by_layer[first]
    given = bench.movement_into(name, seen, trial.watch)
    is_inherited = given is not None and given.share > bench.tolerance
    is_rerouted = _is_rerouted(bench, trial, seen)
    return Leak(moved, bench.run.layers[name], shown, is_inherited, before, evidence, is_rerouted)


def _is_rerouted(bench: Bench, trial: Perturbation, seen: Seen) -> bool:
    if any(x.shape != bench.live.inputs[n].array.shape for n, x in trial.changed.items()):
        return False
    old, new = (
        {name: call.results[0].shape for name, call in each.calls.items()}
        for each in (bench.plain, seen)
    )
    return old != new


def first_to_show(
    bench: Bench, by_layer: list[tuple[str, Movement]]
) -> tuple[int, list[tuple[str, float]]]:
    """Its place in the list, or the list's length, and bars for the layers around it."""
    shares = [(name, moved.share) for name, moved in by_layer]
    first = next((n for n, each in enumerate(shares) if each[1] > bench.tolerance), len(shares))
    return first, around(shares, first)


def around(bars: list[tuple[str, float]], place: int) -> list[tuple[str, float]]:
    start = max(0, min(place - MOST_BARS // 2, len(bars) - MOST_BARS))
    return bars[start : start + MOST_BARS]
