"""Reporting a call of a Keras layer or an ONNX node, whose results have a form of their own.

Such a layer may return only its last step, or its axes in another order. So the twin's results are
put into that form to be compared, and again when a hook has changed them.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from nnviz.core.arrays import Array
from nnviz.layers.trace import LayerTrace
from nnviz.models.call import Call, Recipe
from nnviz.models.checking import Form, verify
from nnviz.models.recorder import Recorder
from nnviz.models.structure import declared
from nnviz.models.structure import shadow as sh
from nnviz.models.structure.follower import SCORES, Follower, Making, Mark
from nnviz.models.structure.numpy_follower import place_of
from nnviz.models.structure.shadow import Shadow

LINEAR_PART = "/linear"


@dataclass(frozen=True, eq=False)
class Plan:
    """How nnviz would repeat a call."""

    recipe: Recipe
    as_returned: Form = list
    doubt: str = ""
    # The framework's own final states, if it gave them. A next call that starts from them joins on.
    final_states: Sequence[Array] = ()
    reads_backward: bool = False
    # If the layer ends on a function that nnviz lacks, the twin is listed as a layer of its own
    # before that. This then gives the function's input from the twin's results.
    function_input: Callable[[Sequence[Array]], Array] | None = None


class Given(NamedTuple):
    """The shadows of a call's input, and of its initial state as (batch, units)."""

    input: Shadow
    state: Shadow
    function: str = ""  # This is the name of the function that the layer ends on.


def report(
    box: Call, plan: Plan | None, recorder: Recorder, given: Given, results: Sequence[Any]
) -> list[Array] | None:
    """`box` has what the framework returned, and `results` are its own arrays for that.

    This returns what to go on with, if hooks changed it.
    """
    if plan is None:
        return recorder.add(box, results)
    verdict = verify(replace(box, recipe=plan.recipe, doubt=plan.doubt), plan.as_returned)
    if (trace := verdict.trace) is None:
        return recorder.add(replace(box, doubt=verdict.cause), results)
    opened = replace(
        box,
        name=box.name + LINEAR_PART if plan.function_input else box.name,
        input=plan.recipe.input,
        results=[trace.output, *(plan.final_states or trace.final_states())],
        recipe=plan.recipe,
        mark=_in_the_twins_axes(box, plan, trace, given) if recorder.keeps else box.mark,
        trace=trace,
        tolerance=verdict.tolerance,
    )
    # An answer is read by the softmax that made it, so that stays on record.
    is_told = box.mark.making.layer is not None and box.mark.making.functions[-1:] == ("softmax",)
    changed = recorder.add(opened, () if plan.function_input or is_told else results)
    returned = None if changed is None else plan.as_returned(changed)
    if not plan.function_input:
        return returned
    making = (
        Making(SCORES, recorder.latest).then(given.function)._replace(form=box.mark.making.form)
    )
    for each in results if recorder.follows else ():
        recorder.follower.set_making(each, making)
    rest = replace(
        box,
        input=plan.function_input(changed or opened.results),
        results=returned or box.results,
        mark=Mark(box.mark.shadow, making),
        parameters=0,
    )
    return recorder.add(rest, results) or returned


def _in_the_twins_axes(box: Call, plan: Plan, trace: LayerTrace, given: Given) -> Mark:
    moves_along = trace.final_states() or trace.step_sources() is not None
    if trace.time_axes is None or box.input is None or not moves_along:
        return box.mark
    (_, theirs), (_, ours) = place_of(box.input), place_of(plan.recipe.input)
    if theirs.memory == ours.memory:  # A plan swaps and reverses axes by a view.
        x = sh.viewed(given.input, theirs.view, ours.view)
    elif box.input.shape != plan.recipe.input.shape:
        x = sh.doubted(given.input)
    elif plan.reads_backward:
        x = _backward(given.input, box.input.shape, plan.recipe.present)
    else:
        x = given.input
    found = declared.along_time(Follower([]), trace, x, given.state, plan.recipe)
    return Mark(found[0] if found else sh.doubted(x), box.mark.making)


def _backward(shadow: Shadow, shape: tuple[int, ...], present: Array | None) -> Shadow:
    """Each row of (steps, batch, features) is reversed within its own length."""
    steps, rows = np.arange(shape[0])[:, None], np.arange(shape[1])
    lengths = shape[0] if present is None else present.sum(0)
    order = np.where(steps < lengths, lengths - 1 - steps, steps)
    return sh.moved([(shadow, shape)], [0, 1], lambda numbers: numbers[order, rows])
