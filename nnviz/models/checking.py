"""Opening a layer: repeating its call, and comparing with what it really returned."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from nnviz.core.arrays import Array
from nnviz.core.errors import UserError
from nnviz.layers.trace import LayerTrace
from nnviz.models.call import Call, Recipe, results_of

# It turns a twin's output and final states into what the framework's own layer returns.
Form = Callable[[Sequence[Array]], list[Array]]


class Precision(NamedTuple):
    rounding: float  # One operation may be off by this share of its result.
    tolerance: float  # A layer's results may differ by this share of the largest of them.


PRECISIONS = {
    "float64": Precision(2.3e-16, 1e-9),
    "float32": Precision(1.2e-7, 1e-4),
    "float16": Precision(1e-3, 1e-2),
    "bfloat16": Precision(8e-3, 5e-2),
}
_WIDEST = 1e-2  # No layer's sensitivity to rounding excuses more than this.


class Agreement(NamedTuple):
    trace: LayerTrace | None  # None if the layer stays a plain box.
    tolerance: float = 0.0
    cause: str = ""  # Why it stays a box.


def verify(call: Call, form: Form | None = None) -> Agreement:
    """`form` is for a call whose results are not in the form of its twin's."""
    if call.recipe is None:
        return Agreement(None, cause=call.doubt)
    if call.trace is not None:
        return Agreement(call.trace, call.tolerance)
    doubt = call.doubt or "Something other than its weights and its input acts on it."
    try:
        trace = call.recipe.trace()
    except UserError as error:
        return Agreement(None, cause=f"nnviz cannot repeat its call. {call.doubt or error}")
    precision = PRECISIONS[call.precision]
    ours = form([trace.output, *trace.final_states()]) if form else results_of(trace, call)
    if [each.shape for each in ours] != [each.shape for each in call.results]:
        return Agreement(
            None, cause=f"Its results have other shapes than a {trace.name}'s. {doubt}"
        )
    gap = max(map(relative_gap, ours, call.results))
    if gap <= precision.tolerance:
        return Agreement(trace, precision.tolerance)
    if gap <= 20 * sensitivity(call.recipe, trace, precision.rounding):
        if gap <= _WIDEST:
            return Agreement(trace, _WIDEST)
        doubt = call.doubt or "It amplifies rounding errors, so no two programs agree on it."
    return Agreement(
        None, cause=f"Its results differ from a {trace.name}'s by {gap:.2g} of their size. {doubt}"
    )


def verified(call: Call) -> Call:
    """The call with its twin's trace, if that agrees with it."""
    verdict = verify(call)
    return replace(call, trace=verdict.trace, tolerance=verdict.tolerance)


def precision_named(name: str) -> str:
    """A layer that gives whole numbers is held to the tolerance of float32."""
    return name if name in PRECISIONS else "float32"


@np.errstate(all="ignore")
def relative_gap(ours: Array, theirs: Array) -> float:
    """The largest difference, as a share of the largest value. A NaN matches only a NaN."""
    if ours is theirs:
        return 0.0
    finite = np.isfinite(theirs)
    if not finite.all():
        if not np.array_equal(ours[~finite], theirs[~finite], equal_nan=True):
            return np.inf
        ours, theirs = ours[finite], theirs[finite]
    gap = _largest(np.subtract(ours, theirs, dtype=np.result_type(ours, theirs, np.float32)))
    size = max(_largest(theirs), _largest(ours))
    if not np.isfinite(gap):
        return np.inf
    return gap / size if gap else 0.0


def _largest(array: Array) -> float:
    return float(np.abs(array).max(initial=0))


def sensitivity(recipe: Recipe, trace: LayerTrace, rounding: float) -> float:
    """How far the output moves when the input moves by as little as rounding moves it."""
    if recipe.input.dtype.kind != "f":
        return 0.0
    signs = np.random.default_rng(0).choice([-1, 1], recipe.input.shape)
    nudged = replace(recipe, input=recipe.input * (1 + rounding * signs))
    moved = relative_gap(nudged.trace().output, trace.output)
    return moved if np.isfinite(moved) else 0.0
