"""Asking why, by running the real model again with one thing changed."""

import sys
import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import replace
from functools import partial
from typing import Any, TypeVar

import numpy as np
from numpy.typing import ArrayLike

from nnviz.core.arrays import Array
from nnviz.core.convert import as_array
from nnviz.core.errors import UserError
from nnviz.core.hooks import EVERY, Force, GateEvent, GateHook
from nnviz.core.listing import long_list
from nnviz.display.forces import forcing_of, why_idle
from nnviz.display.properties import separator
from nnviz.display.scene import Place, Position
from nnviz.models.assembly import assemble
from nnviz.models.attentions import Attentions, loop_title
from nnviz.models.checking import relative_gap
from nnviz.models.experiments.belief import belief_of
from nnviz.models.experiments.findings import BLANK, HEADS, SILENCE, Experiment, Trial
from nnviz.models.experiments.forcing import Forcing, LayerForce
from nnviz.models.experiments.passes import Passes, silencing_by_weights
from nnviz.models.frameworks.live_model import LiveModel
from nnviz.models.record import RunRecord
from nnviz.models.recorder import OUTPUT, ModelHooks, Recorder
from nnviz.models.run_layer import RunLayer
from nnviz.models.settling import TIME
from nnviz.models.structure.clocks import Clock
from nnviz.models.structure.readout import IDS

T = TypeVar("T")
STRETCHES = 20
MOST_TOKENS = 200  # Up to this many tokens are blanked one at a time.
NEEDS_MODEL = "New experiments need the live model, and a saved run does not hold it."

PATIENCE = 2  # After this many seconds, an experiment shows its progress.
_IS_WATCHED = ContextVar("is_watched", default=True)

# This is a title, a part, and a function that gives the model's output after the change.
_Change = tuple[str, tuple[int, int], Callable[[], Any]]


def live_model(run: RunRecord) -> LiveModel:
    if run.live is None:
        raise UserError(f"{NEEDS_MODEL} Call nnviz.capture again, and experiment before you save.")
    return run.live


def layer_named(run: RunRecord, name: str | None) -> RunLayer:
    """By default, the last layer with gates."""
    if name is None:
        name = next((n for n, each in reversed(list(run.layers.items())) if each.has_memory), None)
    if name is None:
        heads = " For its attention, call run.silence_heads()." if run.attentions else ""
        raise UserError(
            f"The model has no opened gates, so name a layer: {long_list(list(run))}.{heads}"
        )
    if name not in run.layers:
        raise UserError(f"No layer is named {name!r}; there are {long_list(list(run))}.")
    return run.layers[name]


def chosen_output(run: RunRecord, label: str | int | None, row: int) -> int:
    prediction = run.prediction(row)
    labels = list(prediction.labels)
    if label is None:
        return prediction.order()[0]
    if label in labels:
        return labels.index(str(label))
    if label in range(len(labels)):
        return int(label)
    raise UserError(f"label must be one of {long_list(labels)}, or its index, not {label!r}.")


def with_hook(hooks: ModelHooks, layer: str, name: str, fn: GateHook) -> ModelHooks:
    """`hooks`, and then `fn` on whatever they make of that quantity."""
    own = hooks.get(layer, {})

    def both(event: GateEvent) -> Any:
        first = own[name](event)
        if first is not None:
            event.value[...] = first
        second = fn(event)
        return first if second is None else second

    return {**hooks, layer: {**own, name: both if name in own else fn}}


def with_forces(hooks: ModelHooks, forces: Iterable[LayerForce]) -> ModelHooks:
    for layer, force in forces:
        hooks = with_hook(hooks, layer, force.name, force)
    return hooks


def stretches_of(
    run: RunRecord, count: int, row: int, within: range | None = None
) -> list[tuple[int, int]]:
    """The first and the last raw step of up to `count` stretches, which cover a row or `within`."""
    run.check_row(row)
    if TIME in run.unknown:
        raise UserError(f"There is nothing to blank yet. {run.unknown[TIME]}")
    if run.axes.steps is None and run.input.size > run.rows:
        raise UserError(
            "The model reads no axis of its input as time. To blank along one, name it, as in "
            'axes="batch time".'
        )
    if not isinstance(count, int | np.integer) or count < 1:
        raise UserError(f"stretches must be a whole number of at least 1, not {count!r}.")
    if within is None:
        within = range(len(run.tokens[row]) if run.tokens and row < len(run.tokens) else run.steps)
        if not within:
            raise UserError(f"Row {row} has no steps to blank.")
    is_run = isinstance(within, range) and within and within.step == 1
    if not is_run or within.start < 0 or within.stop > run.steps:
        raise UserError(f"steps must be a part of range({run.steps}), not {within!r:.60}.")
    parts = np.array_split(np.arange(within.start, within.stop), min(count, len(within)))
    return [(int(each[0]), int(each[-1])) for each in parts]


def blanked_input(
    run: RunRecord, row: int, stretches: Iterable[tuple[int, int]], value: float
) -> Array:
    x = run.input.copy()
    for first, last in stretches:
        index = {run.axes.steps: slice(first, last + 1), run.axes.rows: slice(row, row + 1)}
        x[tuple(index.get(axis, slice(None)) for axis in range(x.ndim))] = value
    return x


def stretch_title(tokens: Sequence[str] | None, first: int, last: int) -> str:
    if tokens is None:
        return f"step {first}" if first == last else f"steps {first}–{last}"
    return separator(tokens).join(tokens[first : last + 1])


def blank_input(
    run: RunRecord, stretches: int | None, label: str | int | None, row: int, value: float
) -> Experiment:
    run.check_row(row)
    tokens = run.tokens_of(row)
    if stretches is None:
        is_text = tokens is not None or run.input.dtype.kind != "f"
        stretches = MOST_TOKENS if is_text else STRETCHES
    parts = stretches_of(run, stretches, row)

    def blanked(part: tuple[int, int]) -> Any:
        x = blanked_input(run, row, [part], value)
        return run.run_again(x, Recorder(run.hooks, keeps=False))

    def changes() -> Iterable[_Change]:
        for first, last in parts:
            yield stretch_title(tokens, first, last), (first, last), partial(blanked, (first, last))

    return _experiment(run, BLANK, None, label, row, changes())


def silence_units(
    run: RunRecord, name: str | None, label: str | int | None, row: int
) -> Experiment:
    layer = layer_named(run, name)
    if layer.is_attention and layer.is_opened:
        raise UserError(
            f"{layer.title!r} is an attention, whose parts are heads. Call "
            f"run.silence_heads({layer.name!r})."
        )
    changes = _silenced_states(run, layer) if layer.has_memory else _silenced_outputs(run, layer)
    return _experiment(run, SILENCE, layer.name, label, row, changes)


def _silenced_states(run: RunRecord, layer: RunLayer) -> Iterable[_Change]:
    assert layer.recipe is not None
    result = layer.recipe.twin.traits().unit_result

    def by_a_hook(place: Place, unit: int) -> Any:
        force = Force(result, 0, range(unit, unit + 1), EVERY, *place)
        return passes(run.input, with_hook(run.hooks, layer.name, result, force))

    places, passes = layer.places, Passes(run)
    silenced = silencing_by_weights(run, layer) or by_a_hook
    for index, (stacked, reverse) in enumerate(places):
        width = forcing_of(layer.trace).forceable(Position((0,), stacked, reverse))[result]
        where = f"{layer.place_word} {stacked}{' backward' * reverse}, " * (len(places) > 1)
        for unit in range(width):
            yield f"{where}unit {unit}", (index, unit), partial(silenced, (stacked, reverse), unit)


def _silenced_outputs(run: RunRecord, layer: RunLayer) -> Iterable[_Change]:
    passes = Passes(run)
    for unit in range(layer.by_step(0).shape[1]):
        hooks = with_hook(run.hooks, layer.name, OUTPUT, partial(_without_unit, layer.clock, unit))
        yield f"unit {unit}", (0, unit), partial(passes, run.input, hooks)


def _without_unit(clock: Clock, unit: int, event: GateEvent) -> Array:
    """A unit is one place on all the axes that are neither time nor the batch."""
    shape = [1 if axis in clock.axes else size for axis, size in enumerate(clock.shape)]
    silent = np.arange(np.prod(shape, dtype=int)).reshape(shape) == unit
    return np.where(silent, 0, event.value.reshape(clock.shape)).reshape(event.value.shape)


def silence_heads(
    run: RunRecord, name: str | None, label: str | int | None, row: int
) -> Experiment:
    loops, passes = _attentions_named(run, name).loops(), Passes(run)

    def changes() -> Iterable[_Change]:
        for index, loop in enumerate(loops):
            for head, _ in loop[0].places:
                hooks = with_forces(run.hooks, silencing(loop, head))
                title = f"head {head} of {loop_title(loop)}"
                yield title, (index, head), partial(passes, run.input, hooks)

    found = _experiment(run, HEADS, name, label, row, changes())
    return replace(found, attentions=tuple(loop[0].name for loop in loops))


def silencing(loop: Sequence[RunLayer], head: int) -> list[LayerForce]:
    """The forces that make one head read nothing, in each of these calls."""
    return [LayerForce(call.name, Force("read", 0, EVERY, EVERY, head)) for call in loop]


def _attentions_named(run: RunRecord, name: str | None) -> Attentions:
    among = run.layers if name is None else run.only(name).layers
    if found := Attentions(among):
        return found
    if shut := next((each for each in among.values() if each.is_attention), None):
        raise UserError(f"{shut.title!r} is a plain box, so its heads are not known. {shut.cause}")
    if run.attentions:
        raise UserError(
            f"{name!r} holds no attention. Choose from {long_list(list(run.attentions))}."
        )
    raise UserError("The run has no attention, and so no heads. Try run.silence_units().")


def _experiment(
    run: RunRecord,
    kind: str,
    layer: str | None,
    label: str | int | None,
    row: int,
    changes: Iterable[_Change],
) -> Experiment:
    check_model(run, row)
    chosen, prediction, trials = chosen_output(run, label, row), run.prediction(row), []
    before = float(prediction.values[chosen])
    planned = list(changes)
    try:
        for title, part, output in with_progress(planned):
            value = float(run.answers(row, output(), last=1)[0, chosen])
            trials.append(Trial(title, part, value, value - before))
    except KeyboardInterrupt:
        if not trials:
            raise
        warnings.warn(f"Stopped after {len(trials):,} of {len(planned):,} trials.", stacklevel=4)
    trials.sort(key=lambda trial: -np.nan_to_num(abs(trial.change), nan=np.inf))
    untried = len(planned) - len(trials)
    return Experiment(
        kind, layer, row, prediction.labels[chosen], before, tuple(trials), (), untried
    )


def with_progress(
    planned: Sequence[T], words: str = "Trials (interrupt to keep those so far)"
) -> Iterable[T]:
    if sys.platform == "emscripten" or not _IS_WATCHED.get():  # Pyodide has nowhere to show it.
        return planned
    from tqdm import tqdm

    return tqdm(planned, words, delay=PATIENCE, leave=False, unit="trial")


@contextmanager
def without_progress() -> Iterator[None]:
    """For a page's experiments, whose bars would end up in the server's log."""
    token = _IS_WATCHED.set(False)
    try:
        yield
    finally:
        _IS_WATCHED.reset(token)


def check_model(run: RunRecord, row: int) -> None:
    live_model(run)
    if run.known_readout().scale == IDS:
        raise UserError(
            "The model returned classes and no scores, so nothing can move. Capture the call "
            "that gives scores."
        )
    output = run.run_again(run.input, Recorder(run.hooks, keeps=False))
    check_unchanged(run, run.answers(row, output, last=1)[0], row)


def check_unchanged(run: RunRecord, again: Array, row: int) -> None:
    before = run.prediction(row).values
    if again.shape != before.shape or relative_gap(again, before) > 1e-3:
        raise UserError(
            "The model no longer gives this run's output, so an experiment would measure that "
            "too. It was changed since, or it draws random numbers. Capture it again."
        )


def check_force(run: RunRecord, layer: RunLayer, force: Force, row: int) -> None:
    """Refuse unless both the force and the model are sound."""
    if layer.recipe is None:
        raise UserError(f"{layer.title!r} is a plain box, so it has no gate to force.")
    if layer.is_attention and (force.layer, force.reverse) not in layer.places:
        raise UserError(
            f"place must be (head, False), with a head of {layer.title!r} from 0 to "
            f"{len(layer.places) - 1}, not {force.layer, force.reverse}."
        )
    layer.recipe.twin.check_force(force)
    if force.steps.start >= layer.trace.steps:
        raise UserError(f"{layer.title!r} has {layer.trace.steps} steps, counted from 0.")
    if reason := why_idle(force, layer.trace):
        raise UserError(f"{reason} Choose a lower one.")
    check_model(run, row)


def forced(run: RunRecord, forces: Sequence[LayerForce]) -> RunRecord:
    """The run with these forces, on top of any that it has."""
    if not forces:
        return run
    hooks, forcing = with_forces(run.hooks, forces), run.forcing
    if forcing is None:
        belief = belief_of(run, 0)
        forcing = Forcing((), run.output, belief and belief.values, run.hooks)
    new = assemble(live_model(run), run.told, hooks, run.input)
    readout = run.readout  # The two answers are compared, so they are read alike.
    if readout and not (new.readout and new.readout.clock.is_exact):
        # A force may let a step read past its mask, and then the old reach no longer holds.
        clock = replace(readout.clock, spans=None, reach=None, is_exact=False)
        readout = replace(readout, clock=clock)
    return replace(
        new,
        readout=readout,
        hooked=run.hooked,
        forcing=replace(forcing, forces=(*forcing.forces, *forces)),
    )


def rescaled(run: RunRecord, mean: ArrayLike, scale: ArrayLike) -> RunRecord:
    """The run on (x − mean) / scale, with any forces that it has."""
    if run.input.dtype.kind != "f":
        raise UserError("This input holds whole numbers, such as tokens' ids, with no scale.")
    shape = [1 if axis in run.axes else size for axis, size in enumerate(run.input.shape)]
    parts = [as_array(mean, "mean", run.input.dtype), as_array(scale, "scale", run.input.dtype)]
    if any(each.size not in (1, np.prod(shape)) for each in parts):
        raise UserError(f"mean and scale must be one number or {np.prod(shape)}, one a channel.")
    if not all(np.isfinite(each).all() for each in parts) or not parts[1].all():
        raise UserError("mean and scale must be finite, and scale cannot be 0.")
    centre, spread = (each.reshape(shape if each.size > 1 else ()) for each in parts)
    with np.errstate(all="ignore"):
        x = np.asarray((run.input - centre) / spread)
        hooks = run.forcing.unforced_hooks if run.forcing else run.hooks
        free = assemble(live_model(run), run.told, hooks, x)
        return forced(free, run.forcing.forces if run.forcing else ())
