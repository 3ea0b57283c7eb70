"""What a capture must tell its user. Notes that are alike are merged into one."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from nnviz.core.arrays import Array
from nnviz.core.listing import long_list
from nnviz.layers.recurrent.saturation import MOSTLY
from nnviz.models.checking import PRECISIONS
from nnviz.models.record import RunRecord
from nnviz.models.recorder import module_name

RESCALING = "run.rescaled(mean, scale) runs the model on (x − mean) / scale."


def about(run: RunRecord, precisions: Mapping[str, str], lost_at: str) -> list[str]:
    said = [*_boxes(run), *_tolerances(run, precisions), *dict.fromkeys(run.unknown.values())]
    if all(name == "" and not layer.is_opened for name, layer in run.layers.items()):
        said.append(
            "nnviz saw no layer within the model, which may compute with functions alone, as a "
            "program from torch.export does. The run has only its input and output."
        )
    lost = [each.title for each in run.layers.values() if not each.clock.is_exact]
    if lost and lost_at and not run.unknown:
        said.append(
            f"nnviz cannot follow the input through {lost_at}, so it does not know which raw steps "
            f"reach {long_list(lost)}."
        )
    if run.readout is not None and _has_nan(run.readout.array(run.output)):
        said.append(f"The answer has NaN, so that is no class. {_where_nan_arose(run)}")
    return said


def _boxes(run: RunRecord) -> list[str]:
    """A module is named once, however often it was called."""
    causes = {
        module_name(name): layer
        for name, layer in reversed(list(run.layers.items()))
        if layer.cause
    }
    by_cause = defaultdict(list)
    for layer in reversed(causes.values()):
        by_cause[layer.cause, layer.is_attention].append(layer.title)
    said = []
    for (cause, is_attention), names in by_cause.items():
        stays = "each stay" if len(names) > 1 else "stays"
        harm = ", so run.attentions leaves that attention out" if is_attention else ""
        said.append(f"{long_list(names)} {stays} a plain box{harm}. {cause}")
    return said


def _tolerances(run: RunRecord, precisions: Mapping[str, str]) -> list[str]:
    loose: dict[tuple[str, float], list[str]] = {}
    for name, layer in run.layers.items():
        precision = precisions[name]
        usual = PRECISIONS["float64" if precision == "float64" else "float32"].tolerance
        if layer.tolerance > usual:
            is_half = layer.tolerance == PRECISIONS[precision].tolerance
            reason = f"computed in {precision}" if is_half else "amplified rounding errors"
            loose.setdefault((reason, layer.tolerance), []).append(layer.title)
    return [
        f"{long_list(names)} {reason}, so nnviz's numbers were checked with a tolerance of "
        f"{tolerance:g} of the largest result."
        for (reason, tolerance), names in loose.items()
    ]


def _has_nan(array: Array | None) -> bool:
    return array is not None and array.dtype.kind == "f" and bool(np.isnan(array).any())


def _where_nan_arose(run: RunRecord) -> str:
    if _has_nan(run.input):
        return "The input has NaN already."
    for layer in run.layers.values():
        if _has_nan(layer.input):
            return f"It first shows in what {layer.title!r} was given."
        if _has_nan(layer.output):
            return f"It arose in {layer.title!r}."
    return "It arose after the last layer."


def with_saturation(run: RunRecord) -> RunRecord:
    """Only the first gates count, and only on real numbers: a token's id has no scale to fix."""
    first = next((layer for layer in run.layers.values() if layer.has_memory), None)
    if first is None or run.input.dtype.kind != "f":
        return run
    share = first.trace.saturation()
    if share <= MOSTLY:
        return run
    finite = run.input[np.isfinite(run.input)].astype(float)
    mean, spread = (finite.mean(), finite.std()) if finite.size else (np.nan, np.nan)
    note = (
        f"The input saturates {share:.0%} of the gates of {first.title!r}, so it lies far outside "
        f"what the weights expect. Its mean is {mean:.4g} and its standard deviation {spread:.4g}. "
        f"Give it the fixed mean and scale that the model was trained with. {RESCALING}"
    )
    return replace(run, notes=[*run.notes, note], saturated=first.name)
