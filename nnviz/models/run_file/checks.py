"""Whether what a run file says fits together. Anyone can write a file with a right checksum."""

import inspect
import math
from collections.abc import Mapping
from functools import cache
from itertools import pairwise

from nnviz.core.arrays import Array
from nnviz.models.call import Recipe
from nnviz.models.experiments.findings import BLANK, FORCE, HEADS, SHARES, SILENCE, Shares
from nnviz.models.mistakes.reading import has_targets
from nnviz.models.record import RunRecord
from nnviz.models.run_file import container
from nnviz.models.run_layer import RunLayer
from nnviz.models.structure.clocks import Clock
from nnviz.models.structure.readout import IDS, SCALES

_MOST_EMPTY = 2**20  # An empty array takes no bytes, however long its other axes are.


def require(is_true: object, otherwise: str) -> None:
    if not is_true:
        raise ValueError(otherwise)


def check_shape(shape: tuple[int, ...]) -> None:
    is_bounded = all(shape) or math.prod(filter(None, shape)) <= _MOST_EMPTY
    require(is_bounded and min(shape, default=0) >= 0, f"no array has the shape {shape}")


def check_arrays(arrays: Mapping[str, Array]) -> None:
    for each in arrays.values():
        check_shape(each.shape)
        require(each.dtype.kind in "biuf", f"it has an array of {each.dtype}")


def values_to_open(recipe: Recipe) -> int:
    """A few bytes of options could ask for any amount of memory once the layer is opened."""
    if work := recipe.workload:
        return work["recorded values"]
    *others, last = recipe.input.shape or (1,)
    padding = recipe.surroundings.padding if recipe.surroundings else None
    return recipe.twin.values_of_call((*others, last + sum(map(abs, padding or ()))))


def check_run(run: RunRecord) -> None:
    for layer in (*run.layers.values(), *run.blocks.values()):
        for clock in filter(None, (layer.clock, layer.key_clock)):
            _check_clock(clock, run)
        require(all(name in run.blocks for name in layer.within), "a layer's block is missing")
        _check_recipe(layer)
    require(run.saturated is None or run.saturated in run.layers, "its saturated layer is missing")
    _check_readout(run)
    _check_beliefs(run)
    _check_forcing(run)
    _check_experiments(run)
    require(run.told.targets is None or has_targets(run), "its targets do not fit its output")


def _check_clock(clock: Clock, run: RunRecord) -> None:
    for table in (clock.spans, clock.reach, clock.homes):
        if table is not None:
            fits = clock.axes.steps is not None and table.shape == (clock.steps, 2)
            require(fits and table.dtype.kind == "i", "a clock does not fit its array")
    for table in (clock.spans, clock.reach) if clock.is_exact else ():
        is_within = table is None or ((table >= -1) & (table < max(1, run.steps))).all()
        require(is_within, "a clock does not fit the input")
    require(clock.reach is None or clock.spans is not None, "a clock lacks its spans")
    rows = 1 if clock.axes.rows is None else clock.shape[clock.axes.rows]
    for each, allowed in (clock.order, range(rows)), (clock.lengths, range(1, clock.steps + 1)):
        fits = not each or (len(each) == run.rows and all(number in allowed for number in each))
        require(fits, "a clock does not fit the batch")


def _check_recipe(layer: RunLayer) -> None:
    if (recipe := layer.recipe) is None:
        return
    if values_to_open(recipe) > container.MOST_VALUES:
        raise container.Refusal(
            f"Opening {layer.title!r} would take more than {container.MOST_VALUES:,} numbers, "
            "which is the limit for a run file. Capture a shorter input, or one batch row."
        )
    numbers = [each for each in recipe.twin.options.as_dict().values() if isinstance(each, int)]
    require(all(abs(each) < 2**31 for each in numbers), "an option is out of range")
    usual = recipe.input, recipe.states, recipe.lengths, recipe.joined, ()
    inspect.signature(recipe.twin.trace_call).bind(*usual, **recipe.others)
    if recipe.attends:
        _check_attention(layer, recipe)
    quantities = {key[0] for key in recipe.replaced}
    require(quantities <= set(layer.hookable), "a hook replaced what its layer does not have")
    layer.workload()  # A page asks for it before it opens the layer.


def _check_attention(layer: RunLayer, recipe: Recipe) -> None:
    inspect.signature(recipe.module.trace).bind(recipe.input, **recipe.others)
    require(recipe.surroundings is None, "an attention has layers around it")
    require(all(each.size == 1 for each in _flags(recipe)), "an attention's flag is an array")
    axes = layer.clock.axes
    fits = layer.key_clock is None or layer.key_clock.axes in (axes, (None, None))
    require(fits and recipe.values.ndim == recipe.input.ndim, "an attention's keys do not fit it")


def _flags(recipe: Recipe) -> list[Array]:
    names = "need_weights", "is_causal", "average_attn_weights"
    return [recipe.others[name] for name in names if name in recipe.others]


def _check_readout(run: RunRecord) -> None:
    if (readout := run.readout) is None:
        return
    _check_clock(readout.clock, run)
    answer, classes = readout.array(run.output), len(run.labels or ())
    require(readout.scale in SCALES and answer.size, "its answer cannot be read")
    if readout.scale == IDS:
        is_id = answer.dtype.kind in "iu" and answer.min() >= -classes and answer.max() < classes
        require(is_id, "its labels do not fit its output")
    prediction = run.prediction()
    require(len(prediction.labels) == len(prediction.values), "its labels do not fit its output")


def _check_beliefs(run: RunRecord) -> None:
    outputs = run.answers(last=1).shape[1:] if run.readout else None
    require(len(run.beliefs) <= run.rows, "it has more beliefs than rows")
    for values, spans in filter(None, run.beliefs.values()):
        fits = len(values) and (spans.shape, values.shape[1:]) == ((len(values), 2), outputs)
        require(fits and spans.dtype.kind == "i", "a belief does not fit its output")
        require(((spans >= -1) & (spans < run.steps)).all(), "a belief does not fit the input")
    if run.forcing and (unforced := run.forcing.unforced_belief) is not None:
        fits = len(unforced) and unforced.shape[1:] == outputs
        require(fits, "its unforced belief does not fit its output")


def _check_forcing(run: RunRecord) -> None:
    forces = run.forcing.forces if run.forcing else ()
    for name, _ in (*run.hooked, *forces):
        require(name in run.layers or name in run.left_out, "a layer that was changed is missing")
    run.changes()
    if run.forcing and run.readout:
        run.unforced_prediction()  # It refuses an answer of another size.


def _check_experiments(run: RunRecord) -> None:
    outputs = cache(lambda: len(run.prediction().values))
    for each in run.experiments:
        fits = each.row in range(run.rows) and (each.kind != FORCE or len(each.after) == outputs())
        is_known = each.kind in (BLANK, SILENCE, HEADS, FORCE, SHARES) and run.readout
        require(is_known and each.trials and fits, "an experiment does not fit its output")
        is_within = all(0 <= number < 2**31 for trial in each.trials for number in trial.part)
        if each.kind == HEADS:
            is_within &= all(trial.part[0] < len(each.attentions) for trial in each.trials)
        require(is_within, "a trial does not fit its run")
        if isinstance(each, Shares):
            _check_shares(each, run)


def _check_shares(shares: Shares, run: RunRecord) -> None:
    parts = sorted(trial.part for trial in shares.trials)
    are_joined = all(earlier[1] + 1 == later[0] for earlier, later in pairwise(parts))
    fits = are_joined and all(first <= last < run.steps for first, last in parts)
    require(fits and run.input.size, "its shares do not fit the input")
    numbers = [shares.before, -shares.blank, *(-trial.change for trial in shares.trials)]
    size = sum(map(abs, [*numbers, *shares.errors]))
    require(size < math.inf and abs(sum(numbers)) <= 1e-6 * size, "its shares do not add up")
    fits = len(shares.errors) == len(shares.trials) and min(shares.errors) >= 0 <= shares.orders
    require(fits, "its shares' errors do not fit them")
