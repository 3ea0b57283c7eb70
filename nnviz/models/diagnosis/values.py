"""Do the numbers themselves go wrong: stuck, not finite or saturated?"""

import numpy as np

from nnviz.core.arrays import Array
from nnviz.layers.recurrent.saturation import MOSTLY
from nnviz.models.diagnosis.bench import ANSWER, Bench, Name
from nnviz.models.diagnosis.findings import CannotTell, Evidence, Finding, RowsBySteps, number
from nnviz.models.diagnosis.leaks import around, check_answer_can_move, check_repeatable
from nnviz.models.run_layer import RunLayer
from nnviz.models.structure.follower import SCORES

_OTHER_INPUTS = 3


def ignores_input(bench: Bench) -> Finding | str:
    check_repeatable(bench)
    batch, answer, watch = bench.batch, bench.plain.answer, bench.everything()
    check_answer_can_move(bench)
    for seed in range(_OTHER_INPUTS):
        changed = bench.with_input(batch.changed(batch.is_content, seed))
        if not np.array_equal(bench.again(changed).answer, answer, answer.dtype.kind == "f"):
            return "The answer moves with the input."
    shares = [
        (name, moved.share)
        for name, moved in bench.by_layer(bench.again(changed, recorded=True), watch)
    ]
    first = max((n + 1 for n, (_, share) in enumerate(shares) if share), default=0)
    if answer.dtype.kind != "f" and first == len(shares):
        raise CannotTell("The answer is whole numbers, which may stay the same by chance.")
    name = shares[first][0] if first < len(shares) else None
    fix = _why_stuck(bench, name, is_last=first >= len(shares) - 1 and first > 0)
    value = number(answer.flat[0]) if np.ptp(answer * 1) == 0 else "the same"
    message = f"the answer stays {value}, to the last digit, on {_OTHER_INPUTS} other inputs."
    evidence = Evidence((), "How far each layer moved with the input", around(shares, first))
    return Finding("ignores_input", name, f"{message} {fix}", evidence)


def _why_stuck(bench: Bench, name: Name, is_last: bool) -> str:
    """`name` is the first layer that stays still, and `is_last` says that no other follows."""
    answer, layer = bench.plain.answer, None if name is None else bench.run.layers[name]
    kind = "" if layer is None else layer.kind.lower()
    last = {*bench.answer_mark.making.functions, kind}
    is_certain = bool(np.isin(answer, (0, 1)).all())
    has_softmax = bool({"softmax", "log_softmax", "logsoftmax"} & last)
    if has_softmax and is_certain and np.ptp(answer * 1) == 0:
        return "A softmax over a single score is always 1. Use a sigmoid, or give it two scores."
    if is_last and is_certain and (has_softmax or "sigmoid" in last):
        raise CannotTell("The scores move, but are so sure that the answer rounds to 0 or 1.")
    if "norm" in kind and layer is not None and layer.output.shape[-1] == 1:
        return "A norm over a single number leaves only its bias. Take this layer out."
    return "Look for weights of 0, a ReLU that is always off, or a result that is never used."


def not_finite(bench: Bench) -> Finding | str:
    layers = [each for each in bench.run.layers.values() if not each.is_idle]
    shares = [(each.name, _bad_share(bench, each.name)) for each in layers]
    # A mask is −inf on purpose, and a query that is all padding may read NaN to no harm.
    makers = [
        layer
        for layer, (_, share) in zip(layers, shares, strict=True)
        if share and layer.is_opened and not layer.is_attention and _is_finite(layer.input)
    ]
    # A gate turns an infinity into 0 or 1, and so can hide it.
    is_spoilt = _bad_share(bench, ANSWER) > 0 or any(_swallows(bench, each) for each in layers)
    if not is_spoilt and not makers:
        return "The answer is finite, and no known layer makes a NaN or an infinity."
    showing = [layer for layer, (_, share) in zip(layers, shares, strict=True) if share]
    layer = next(iter(makers if not is_spoilt else _on_the_way(bench, showing)), None)
    name = None if layer is None else layer.name
    if not _bad_share(bench, name):
        layer = next(each for each in layers if _swallows(bench, each))
        message = f"its gates hide an infinity. {_cause(bench, layer)}"
        return Finding("not_finite", layer.name, message, Evidence())
    array, layout = _bad(bench, name), bench.layouts(name)[0]
    table = layout.table(array.reshape(layout.shape)) * layout.watched(bench.everything())
    row, step = np.argwhere(table)[0]
    places = [f"row {row}"] * (len(table) > 1) + [f"step {step}"] * (table.shape[1] > 1)
    what = "NaN" if np.isnan(bench.array(name)).any() else "infinite"
    message = (
        f"{array.sum():,} of {array.size:,} numbers of {'its output' if layer else 'the answer'} "
        f"are {what}{', first at ' * bool(places)}{', '.join(places)}. {_cause(bench, layer)}"
    )
    first = len(layers) if layer is None else layers.index(layer)
    grids = [RowsBySteps.of("Where they first show", table, table > 0)]
    evidence = Evidence(grids, "The share that is not finite", around(shares, first))
    return Finding("not_finite", name, message, evidence)


def _swallows(bench: Bench, layer: RunLayer) -> bool:
    if layer.recipe is None or not layer.has_memory or layer.recipe.present is not None:
        return False
    is_given_none = bench.batch.is_real.all() and _is_finite(bench.run.input)
    return bool(is_given_none) and not _is_finite(layer.input)


def _is_finite(array: Array | None) -> bool:
    return array is not None and (array.dtype.kind != "f" or bool(np.isfinite(array).all()))


def _bad(bench: Bench, name: Name) -> Array:
    array = bench.array(name)
    if array.dtype.kind != "f":
        return np.zeros(array.shape, bool)
    making = bench.answer_mark.making
    may_be_masked = making.form == SCORES or "log_softmax" in making.functions
    if name is ANSWER and may_be_masked and np.isfinite(array).any():
        return np.asarray(np.isnan(array) | np.isposinf(array))
    return np.asarray(~np.isfinite(array))


def _bad_share(bench: Bench, name: Name) -> float:
    """What a model gives for padding does not count."""
    if not (bad := _bad(bench, name)).any() or not (layouts := bench.layouts(name)):
        return 0
    is_real = layouts[0].spread(layouts[0].watched(bench.everything()))
    return float((bad.reshape(layouts[0].shape) & is_real).mean())


def _on_the_way(bench: Bench, showing: list[RunLayer]) -> list[RunLayer]:
    """Without the layers that only make a mask."""
    if not bench.attends:
        return showing
    return [
        each
        for each in showing
        if each.is_opened or np.isnan(each.output).any() or np.isposinf(each.output).any()
    ]


def _cause(bench: Bench, layer: RunLayer | None) -> str:
    usual = "Look for a log or a root of 0 or less, a division by 0, or an exp that overflows."
    if layer is None:
        return usual
    if not _is_finite(layer.input) and layer.input is not None:
        if not _is_finite(bench.run.input):
            return "The model's input has some already. Fill its gaps."
        return f"What the layer is given has some already, so they arise before it. {usual}"
    weights = layer.recipe.twin.state_dict() if layer.recipe else {}
    if spoilt := [name for name, each in weights.items() if not _is_finite(each)]:
        return f"Its {spoilt[0]} is not finite, so training has diverged. Load an earlier one."
    if layer.is_attention:
        return "A query whose keys are all hidden gets 0 / 0. Leave every query one key to see."
    return (layer.trace.why_not_finite() if layer.is_opened else "") or usual


def saturated(bench: Bench) -> Finding | str:
    run = bench.run
    layer = next((each for each in run.layers.values() if each.has_memory), None)
    if layer is None or run.input.dtype.kind != "f":
        raise CannotTell("It needs a layer with gates, and an input of real numbers.")
    share, batch = layer.trace.saturation(), bench.batch
    if MOSTLY * batch.is_real.mean() < share and not batch.is_real.all():
        # Padding would water the share down, or push it up, so real steps take its place.
        share = _pinned(bench, layer, batch.vectors[batch.is_real])
    if share <= MOSTLY:
        return f"The input alone pins {share:.0%} of the gates of {layer.title!r}."
    real = np.nan_to_num(batch.vectors[batch.is_real].astype(float))
    after = _pinned(bench, layer, (real - real.mean(0)) / np.where(real.std(0), real.std(0), 1))
    fix = (
        "Give it the fixed mean and scale that it was trained with."
        if after <= MOSTLY
        else "So look at the scale of what comes just before this layer, and at its weights."
    )
    message = (
        f"the input alone pins {share:.0%} of its gates. It has a mean of {number(real.mean())} "
        f"and a spread of {number(real.std())}, and standardised it pins {after:.0%}. {fix}"
    )
    bars = [("as given", share), ("standardised", after)]
    return Finding("saturated", layer.name, message, Evidence((), "Gates that are pinned", bars))


def _pinned(bench: Bench, layer: RunLayer, real: Array) -> float:
    """The share of its gates, with these as the real steps and more of them as the padding."""
    batch = bench.batch
    vectors = np.resize(real, batch.vectors.shape)
    vectors[batch.is_real] = real
    seen = bench.again(bench.with_input(batch.as_input(vectors)), recorded=True)
    if (call := seen.calls.get(layer.name)) is None or call.recipe is None:
        raise CannotTell(f"{layer.title!r} did not open on another input.")
    return call.recipe.trace().saturation()
