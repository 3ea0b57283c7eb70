"""Does a step depend on a later one?"""

import numpy as np

from nnviz.models.diagnosis.bench import ANSWER, Bench
from nnviz.models.diagnosis.findings import CannotTell, Finding, numbered
from nnviz.models.diagnosis.layouts import Watch
from nnviz.models.diagnosis.leaks import (
    Leak,
    Perturbation,
    check_repeatable,
    check_time_is_known,
    leak_in,
    target_for,
)
from nnviz.models.run_layer import RunLayer
from nnviz.models.told import Told

_NO_STEPS = "Neither the answer nor a layer is known to have steps that lie along the input."


def sees_future(bench: Bench) -> Finding | str:
    check_repeatable(bench)
    check_time_is_known(bench)
    batch = bench.batch
    used = np.flatnonzero(batch.is_content.any(0))
    if len(used) < 2:
        raise CannotTell("One step cannot show that a step sees a later one.")
    # A window that leaks within blocks of steps shows it only at some places.
    middle = len(used) // 2
    places = np.clip([middle, middle + 1, middle // 2, len(used)], 1, len(used) - 1)
    cuts = dict.fromkeys(used[places])
    target = target_for(bench, _watch(bench, used[-1]), _NO_STEPS)
    what = bench.title(target)
    for seed, cut in enumerate(cuts):
        where = batch.is_content & (np.arange(batch.steps) >= cut)
        changed = bench.with_input(batch.changed(where, seed))
        if leak := leak_in(bench, Perturbation(changed, where, _watch(bench, cut), target)):
            later = used[used >= cut]
            verb = "change" if len(later) > 1 else "changes"
            seen = f"step {leak.worst[1]} of {what} moves by {leak.amount} when only the input's"
            message = f"{seen} {numbered('step', later)} {verb}. {_fix(leak)}"
            return Finding("sees_future", leak.name, message, leak.evidence)
    return f"No step of {what} moves when later ones change, at {len(cuts)} places."


def along_the_answer(bench: Bench) -> Bench:
    """An encoder may look ahead. It is the decoder's input that must not be seen too early."""
    has_steps = any(each.times is not None for each in bench.layouts(ANSWER))
    others = [time for time, _ in bench.raw.others if time in bench.answer_mark.shadow]
    if has_steps or not others:
        return bench
    decoder = Bench(bench.guard, Told(input=others[-1].input), None, bench.first)
    decoder.is_repeatable = bench.is_repeatable
    has_steps = any(each.times is not None and each.is_followed for each in decoder.layouts(ANSWER))
    return decoder if has_steps else bench


def _watch(bench: Bench, cut: int) -> Watch:
    batch = bench.batch
    is_earlier = np.arange(batch.steps) < cut
    return Watch(batch.is_real & is_earlier, np.zeros(batch.rows, bool))


def _fix(leak: Leak) -> str:
    layer = leak.layer
    if leak.is_inherited and leak.before is None:
        return (
            f"It arises {leak.place}. Look for a mean or a spread over the whole series, or a "
            "shift the wrong way. Standardise by the training data's figures."
        )
    if layer is None or leak.is_inherited:
        return (
            f"It arises {leak.place}. Look for a mean or a softmax along the steps, a shift or a "
            "cut at the wrong end, or a view where a transpose was meant."
        )
    if layer.reads_backward:
        return "The layer also reads backward, from the end. Make it one-way."
    if layer.is_attention:
        return _fix_of_mask(layer)
    if layer.is_opened and leak.shown.wrong[:, 0].max() < leak.shown.wrong.max() / 100:
        return (
            'The layer\'s window reaches ahead, as with padding="same". Pad only on the left, by '
            "dilation × (kernel_size − 1)."
        )
    return (
        "The layer takes in later steps. Pad a window only on the left, let a norm work within "
        "one step, and look before it for a view where a transpose was meant."
    )


def _fix_of_mask(layer: RunLayer) -> str:
    mask = getattr(layer.trace, "mask", None) if layer.is_opened else None
    if mask is None or mask.shape[-1] != mask.shape[-2] or not mask.any():
        return (
            "No mask hides the later keys from this attention's softmax. Pass a causal one, or "
            "set their scores to −inf before it."
        )
    if np.isin(mask, (0, 1)).all():
        return (
            "Its mask holds floats of 0 and 1, which are added to the scores and hide nothing. "
            "Make it boolean, or of 0 and −inf."
        )
    is_hidden = mask < -1e3
    if np.tril(is_hidden, -1).sum() > np.triu(is_hidden, 1).sum():
        return (
            "Its mask is the wrong way round, and hides the past. True hides a key in "
            "MultiheadAttention, but keeps it in scaled_dot_product_attention."
        )
    return "Its mask leaves later keys in sight. It must hide all above the diagonal."
