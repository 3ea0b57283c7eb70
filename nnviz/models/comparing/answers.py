"""The two ends of a comparison: the raw inputs, and the answers."""

import numpy as np

from nnviz.core.arrays import Array
from nnviz.layers.pointwise.softmax import softmax
from nnviz.layers.recurrent.quantity import sigmoid
from nnviz.layers.stage import Recorded
from nnviz.models.comparing.findings import RunNames
from nnviz.models.comparing.measuring import Measure, last_step, shared
from nnviz.models.comparing.pieces import arranged, in_order, is_vague, real_steps, tolerance_for
from nnviz.models.nesting import leaves
from nnviz.models.record import RunRecord
from nnviz.models.structure.clocks import Clock
from nnviz.models.structure.readout import IDS, PROBABILITIES, VALUES

ANSWER = "answer"
_MOST_LETTERS = 80
Runs = tuple[RunRecord, RunRecord]


def swapped_axes(runs: Runs, names: RunNames) -> str:
    """A sentence, if the models read one and the same array along different axes."""
    a, b = runs
    if a.axes == b.axes or None in (*a.axes, *b.axes) or not np.array_equal(a.input, b.input):
        return ""
    return (
        f"Both got the same array, but {names[0]} takes its axis {a.axes.steps} for time, and "
        f"{names[1]} its axis {b.axes.steps}. Check batch_first."
    )


def raw_inputs(runs: Runs, names: RunNames, notes: list[str]) -> Measure | None:
    a, b = runs
    ours, theirs = (arranged(run.input, run.axes) for run in runs)
    if a.input.shape == b.input.shape and None in (*a.axes, *b.axes):
        theirs = arranged(b.input, a.axes)  # One of the runs may not know its axes.
    sizes = zip(("rows", "steps"), ours.shape, theirs.shape, strict=False)
    for word, first, second in () if swapped_axes(runs, names) else sizes:
        if first != second:
            notes.append(
                f"The number of {word} is {first:,} in {names[0]}'s input, and {second:,} in "
                f"{names[1]}'s. They are compared from the start, as far as both go."
            )
    if ours.shape[2] != theirs.shape[2]:
        notes.append(f"Inputs of shapes {a.input.shape} and {b.input.shape} cannot be compared.")
        return None
    is_real = np.ones(shared(ours, theirs)[0].shape[:2], bool)
    tolerance = max(tolerance_for(run.input) for run in runs)
    return Measure(Recorded("input", ours), theirs, is_real, tolerance)


def answers(
    runs: Runs, names: RunNames, notes: list[str], tolerance: float, size: float
) -> Measure | None:
    ours, theirs = map(_answer, runs)
    if ours is None or theirs is None:
        notes.append("The answers were not compared, since a model returned no array.")
        return None
    clocks = [ours[1], theirs[1]]
    if None in (runs[0].readout, runs[1].readout) or any(map(is_vague, clocks)):
        if ours[0].shape != theirs[0].shape:
            notes.append("The answers were not compared, since it is not known how their axes lie.")
            return None
        clocks = [max(clocks, key=lambda clock: 2 - clock.axes.count(None))] * 2
    (a, a_is_real), (b, b_is_real) = _laid_out(ours[0], clocks[0]), _laid_out(theirs[0], clocks[1])
    has_steps = [clock.axes.steps is not None for clock in clocks]
    if has_steps[0] != has_steps[1] and runs[0].steps == runs[1].steps:
        name = names[has_steps[1]]
        notes.append(f"Only {name} answers at every step, so its last step is compared.")
        a, b = last_step(a, a_is_real), last_step(b, b_is_real)
        a_is_real = b_is_real = np.ones((len(a), 1), bool)
    is_real = np.logical_and(*shared(a_is_real, b_is_real))

    def measured(first: Array, second: Array) -> Measure:
        return Measure(Recorded(ANSWER, first), second, is_real, tolerance, size)

    plain = measured(a, b)
    if not plain.first or not a.dtype.kind == b.dtype.kind == "f":
        return plain
    # A Keras model often ends on the function that a PyTorch model leaves to its loss.
    scales = [run.readout and run.readout.scale for run in runs]
    for index, chances in enumerate((a, b)):
        adds_up = chances.shape[2] > 1 and np.allclose(chances.sum(axis=2), 1, atol=0.02)
        function = softmax if adds_up else sigmoid
        found = measured(function(a), b) if index else measured(a, function(b))
        if not found.first or scales[index] == PROBABILITIES != scales[1 - index]:
            notes.append(
                f"{names[index]} answers in probabilities, so they are compared with the "
                f"{function.__name__} of {names[1 - index]}'s answer."
            )
            return found
    return plain


def predictions(runs: Runs, names: RunNames, row: int) -> list[str]:
    """A sentence with both predictions for one row, if both runs have one."""
    first, second = (_predicted(run, name, row) for run, name in zip(runs, names, strict=True))
    which = f"For row {row}, " if max(run.rows for run in runs) > 1 else ""
    return [f"{which}{first}, and {second}."] if first and second else []


def _predicted(run: RunRecord, name: str, row: int) -> str:
    """Plain values at every step, such as a layer's output, are too many for a sentence."""
    readout = run.readout
    if not readout or row >= run.rows or (readout.scale == VALUES and readout.clock.steps > 1):
        return ""
    prediction = run.prediction(row)
    if prediction.label is None:
        return f"{name}'s answer has a NaN"
    if len(prediction.sequence) > 1:
        return f"{name} predicts {_quoted(prediction.text)}"
    if readout.scale == IDS:
        return f"{name} predicts {_quoted(prediction.label)}"
    label, value = prediction.top(1)[0]
    if prediction.has_classes:
        return f"{name} predicts {_quoted(label)} at {value:.1%}"
    if len(prediction.values) == 1:
        return f"{name} predicts {value:.4g}"
    return f"{name}'s largest value is {value:.4g}, in {_quoted(label)}"


def _quoted(text: str) -> str:
    return repr(text if len(text) <= _MOST_LETTERS else f"{text[:_MOST_LETTERS]}…")


def _answer(run: RunRecord) -> tuple[Array, Clock] | None:
    if run.readout:
        return run.readout.array(run.output), run.readout.clock
    arrays = [each for each in leaves(run.output) if each.dtype.kind in "biuf"]
    return (arrays[0], Clock(arrays[0].shape)) if arrays else None


def _laid_out(answer: Array, clock: Clock) -> tuple[Array, Array]:
    """As (rows, steps, units), with the steps that are no padding."""
    array = arranged(answer.reshape(clock.shape), clock.axes)
    return in_order(array, clock), real_steps(clock, *array.shape[:2])
