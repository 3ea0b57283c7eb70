"""All the experiments of a check, in their order."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike

from nnviz.core.convert import as_copy
from nnviz.core.errors import UserError
from nnviz.models.diagnosis import future, padding, repeats, rows, values
from nnviz.models.diagnosis.bench import Bench
from nnviz.models.diagnosis.findings import CannotTell, Finding
from nnviz.models.diagnosis.guard import Guard
from nnviz.models.diagnosis.report import Report
from nnviz.models.frameworks.live_model import LiveModel
from nnviz.models.record import RunRecord
from nnviz.models.told import Told

# Each gives a finding, or else says what it tried. A later one relies on those before it.
EXPERIMENTS: dict[str, Callable[[Bench], Finding | str]] = {
    "random_in_eval": repeats.random_in_eval,
    "keeps_state": repeats.keeps_state,
    "not_finite": values.not_finite,
    "rows_mix": rows.rows_mix,
    "sees_future": future.sees_future,
    "reads_padding": padding.reads_padding,
    "ignores_input": values.ignores_input,
    "saturated": values.saturated,
}
_ASK_FOR_LENGTHS = (
    "If rows are padded, give check each row's real steps, as in lengths=[7, 10, 3]. That is not "
    "passed on, so for a model that takes them write check(model, x, lengths, lengths=lengths)."
)


def checked_run(live: LiveModel, told: Told, lengths: ArrayLike | None, causal: bool) -> RunRecord:
    guard = Guard(live)
    try:
        bench = Bench(guard, told, None if lengths is None else whole_numbers(lengths))
    except CannotTell as reason:
        raise UserError(f"{reason} check needs an answer to watch.") from None
    _check_lengths(bench)
    if lengths is None:
        bench.lengths = _packed_lengths(bench)
    unasked = {} if causal else {"sees_future": "Pass causal=True if it should be."}
    unasked |= {"reads_padding": _ASK_FOR_LENGTHS} if bench.lengths is None else {}
    findings, checked, unchecked = [], {}, {}
    for kind, experiment in EXPERIMENTS.items():
        try:
            if kind in unasked:
                raise CannotTell(unasked[kind])
            may_choose = kind == "sees_future" and told.input is None
            result = experiment(future.along_the_answer(bench) if may_choose else bench)
        except CannotTell as reason:
            unchecked[kind] = str(reason)
            continue
        if isinstance(result, Finding):
            findings.append(result)
        else:
            checked[kind] = result
    report = Report(findings, checked, unchecked, guard.passes)
    return replace(bench.run, report=report)


def whole_numbers(lengths: ArrayLike) -> list[int]:
    given = as_copy(lengths, "lengths")
    is_a_list = np.squeeze(given).ndim <= 1 and given.size and given.dtype != bool
    if not is_a_list or (given % 1 != 0).any():
        raise UserError(
            "lengths must have one whole number for each row. For a mask, pass mask.sum(1)."
        )
    return list(map(int, given.ravel()))


def _packed_lengths(bench: Bench) -> list[int] | None:
    """Each row's real steps, if the model was given them and packed the input's steps by them.

    Packing alone proves too little, since a decoder may pack one step fewer than a row has.
    """
    given = [array.tolist() for _, array in bench.live.inputs if array.shape == (bench.raw.rows,)]
    found = set()
    for name, layer in bench.run.layers.items():
        clock, recipe = layer.clock, bench.plain.calls[name].recipe
        is_packed = recipe is not None and recipe.lengths is not None
        if is_packed and clock.is_exact and clock.lengths and clock.homes is not None:
            keeps_pace = (clock.homes == np.arange(clock.steps)[:, None]).all()
            found |= {clock.lengths} if keeps_pace and list(clock.lengths) in given else set()
    return list(found.pop()) if len(found) == 1 else None


def _check_lengths(bench: Bench) -> None:
    raw, lengths = bench.raw, bench.lengths
    if lengths is None:
        return
    fix = 'If the axes are others, pass axes=, as in axes="batch time features".'
    if len(lengths) != raw.rows or not raw.is_time_known:
        raise UserError(
            f"lengths has {len(lengths)} numbers, but no axis of the input of shape {raw.shape} is "
            f"known to hold that many rows of steps. {fix}"
        )
    if min(lengths) < 0 or not 0 < max(lengths) <= raw.steps:
        raise UserError(f"lengths must lie from 0 to the input's {raw.steps} steps. {fix}")
