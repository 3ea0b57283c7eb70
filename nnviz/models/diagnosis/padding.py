"""Does an answer depend on what lies past its row's end?

Other values in the padding prove too much, since a healthy model may know its padding by its value.
They also prove too little, since a mean may count steps that it has zeroed. So the amount of
padding is changed as well.
"""

from contextlib import suppress

import numpy as np

from nnviz.core.arrays import Array
from nnviz.core.hooks import GateEvent
from nnviz.core.listing import counted
from nnviz.models.diagnosis.batch import Batch
from nnviz.models.diagnosis.bench import ANSWER, Bench, size_of
from nnviz.models.diagnosis.findings import CannotTell, Finding
from nnviz.models.diagnosis.layouts import Watch
from nnviz.models.diagnosis.leaks import (
    Leak,
    Perturbation,
    check_answer_can_move,
    check_repeatable,
    check_time_is_known,
    leak_in,
    located,
    tried,
)
from nnviz.models.recorder import OUTPUT

_NUDGE = 1e-3  # A share of the input's size, which only a test for the exact value would notice.


def reads_padding(bench: Bench) -> Finding | str:
    check_repeatable(bench)
    check_time_is_known(bench)
    batch = bench.batch
    if batch.is_real.all():
        raise CannotTell("No row has any padding. Give it rows of different lengths.")
    check_answer_can_move(bench)
    where, watch = _padding(bench)
    refilled = Perturbation(bench.with_input(batch.changed(where)), where, watch)
    moved = tried(bench, refilled)[1].share
    is_told_by_value = moved > 0 and _may_know_by_value(bench, refilled, moved)
    if moved and not is_told_by_value and (leak := leak_in(bench, refilled)):
        return _finding(leak, "only its padding changes")
    try:
        if found := _by_amount(bench, _first_other_size(batch)):
            return found
    except CannotTell:
        if not is_told_by_value:
            return "No answer moves when the padding's values change. Its amount could not be."
        return _past_the_first_layer(bench, where, watch)
    if found := _without_padding(bench, is_told_by_value):
        return found
    if is_told_by_value:
        return "No answer moves with the amount of padding, which the model knows by its value."
    return "No answer moves when the padding's values or its amount change."


def _padding(bench: Bench) -> tuple[Array, Watch]:
    """Where rows mix, one row's padding would reach the others by that bug, and not by this."""
    is_real = bench.batch.is_real
    chosen = np.ones(len(is_real), bool)
    if bench.rows_mix:
        chosen = np.arange(len(is_real)) == is_real.sum(1).argmin()
    return ~is_real & chosen[:, None], Watch(is_real & chosen[:, None], chosen)


def _may_know_by_value(bench: Bench, refilled: Perturbation, moved: float) -> bool:
    batch = bench.batch
    if not batch.has_one_filler:
        return False
    vectors = batch.vectors.copy()
    if batch.is_discrete or not np.isfinite(filler := vectors[refilled.where]).all():
        return True
    vectors[refilled.where] += _NUDGE * size_of(vectors[batch.is_real]) + abs(filler) / 100
    nudged = refilled._replace(changed=bench.with_input(batch.as_input(vectors)))
    return tried(bench, nudged)[1].share > moved / 20


def _first_other_size(batch: Batch) -> int:
    """The longest row loses its padding, or gets its first."""
    longest, old = int(batch.is_real.sum(1).max()), batch.steps
    return longest if longest < old else old + max(1, old // 2)


def _without_padding(bench: Bench, is_told_by_value: bool) -> Finding | None:
    """Unpacking pads to the longest row, whatever the input had. So a short row becomes that."""
    lengths = np.unique(bench.batch.is_real.sum(1))
    others = [each.array for n, each in enumerate(bench.live.inputs) if n != bench.raw.input]
    # Lengths that cannot be cut with the rows, such as a global's, would point past their ends.
    can_cut = is_told_by_value or any(_is_lengths(bench, x) or _as_mask(bench, x) for x in others)
    short = lengths[:-1][lengths[:-1] > 1]
    if not can_cut or bench.rows_mix or not short.size:
        return None
    for steps in dict.fromkeys((short[0], short[-1])):
        # The shortest row may be shorter than a window.
        with suppress(CannotTell):
            return _by_amount(bench, int(steps))
    return None


def _by_amount(bench: Bench, steps: int) -> Finding | None:
    leak = leak_in(bench, _with_steps(bench, steps), rounds_alike=False)
    words = counted(abs(steps - bench.batch.steps), "step")
    how = f"the padding is {words} {'shorter' if steps < bench.batch.steps else 'longer'}"
    return leak and _finding(leak, how)


def _with_steps(bench: Bench, steps: int) -> Perturbation:
    """Masks and lengths are cut or drawn out alike. Only rows that stay whole are watched."""
    batch, lengths = bench.batch, bench.batch.is_real.sum(1)
    old, is_whole = batch.steps, lengths <= steps
    if batch.is_padded_first:
        raise CannotTell("Padding at the start would move every step's position.")
    changed = {}
    for number, (_, array) in enumerate(bench.live.inputs):
        if array.dtype.kind == "f" and array.shape == lengths.shape:
            raise CannotTell("The lengths may be given as shares of the steps.")
        if (other := batch if number == bench.raw.input else _as_mask(bench, array)) is not None:
            filler = other.vectors[lengths.argmin(), -1]
            more = np.broadcast_to(filler, (other.rows, max(0, steps - old), len(filler)))
            changed[number] = other.as_input(np.hstack([other.vectors[:, :steps], more]))
        elif _is_lengths(bench, array):
            changed[number] = np.minimum(array, steps)
    where = np.tile(np.arange(max(old, steps)) >= min(old, steps), (len(lengths), 1))
    return Perturbation(changed, where, Watch(batch.is_real & is_whole[:, None], is_whole))


def _is_lengths(bench: Bench, array: Array) -> bool:
    return array.ravel().tolist() == bench.lengths


def _as_mask(bench: Bench, array: Array) -> Batch | None:
    """Another input goes with the sequence if it has one value wherever that has padding."""
    sizes, axes = (bench.batch.steps, bench.batch.rows), bench.raw.axes
    for each in axes, axes._replace(steps=1, rows=0), axes._replace(steps=array.ndim - 1, rows=0):
        found = tuple(1 if n is None else dict(enumerate(array.shape)).get(n) for n in each)
        if each.steps != each.rows and found == sizes:
            other = Batch(array, each, bench.lengths)
            return other if other.has_one_filler and not other.is_padded_first else None
    return None


def _past_the_first_layer(bench: Bench, where: Array, watch: Watch) -> Finding | str:
    """For a model of a fixed length. Its mask is made from the input, so that must stay."""
    stepped = (n for n in bench.run if any(each.times is not None for each in bench.layouts(n)))
    name = next(stepped, None)
    layouts = [] if name is None else bench.layouts(name)
    # Zeros may be there just so that a sum can take them in.
    reads_along = any(each.hookable for each in bench.run.layers.values())
    if name is not None and len(layouts) == 1 and not (layer := bench.run.layers[name]).hookable:
        is_padding = layouts[0].spread(layouts[0].watched(Watch(where, watch.rows)))
        is_padding = np.broadcast_to(is_padding, layouts[0].shape).reshape(layer.output.shape)
        if reads_along or layer.output[is_padding].any():

            def shake(event: GateEvent) -> Array:
                noise = np.random.default_rng(0).normal(0, size_of(event.value), is_padding.shape)
                return np.where(is_padding, noise, event.value)

            trial = Perturbation({}, where, watch, ANSWER, {name: {OUTPUT: shake}})
            seen, moved = tried(bench, trial)
            what = f"what {layer.title!r} gives for the padding changes"
            if moved.share > bench.tolerance:
                return _finding(located(bench, trial, moved, seen), f"only {what}")
            return f"No answer moves when {what}."
    raise CannotTell(
        "The model takes no other length, and may know its padding by its value, so other values "
        "there prove nothing."
    )


def _finding(leak: Leak, how: str) -> Finding:
    whose = "the" if leak.moved.layout.axes.rows is None else f"row {leak.worst[0]}'s"
    message = f"{whose} answer moves by {leak.amount} when {how}. {_fix(leak)}"
    return Finding("reads_padding", leak.name, message, leak.evidence)


def _fix(leak: Leak) -> str:
    layer = leak.layer
    pools = layer is not None and layer.is_attention and leak.shown.layout.times is None
    if layer is None or (leak.is_inherited and not pools):
        if leak.shown.layout.times is not None:
            return f"It arises {leak.place}. Look for a flip, a mean or a softmax over all steps."
        return (
            f"It arises {leak.place}. Look for output[:, -1], an h_n without packing, or a mean or "
            "a maximum over all steps. Take each row's own last step, or count only its own steps."
        )
    if layer.reads_backward:
        return (
            "The backward direction starts in the padding. Pack the rows, or pass their lengths. "
            "In Keras, use mask_zero=True or a Masking layer."
        )
    if layer.is_attention:
        return (
            "This attention looks at the padding. Hide those keys before the softmax, as with a "
            "key_padding_mask that is True for the padding."
        )
    return "This layer takes in steps past the row's end. Zero or mask them before it."
