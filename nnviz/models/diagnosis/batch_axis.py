"""Which axis the user means for the batch, when a layer may well have taken the wrong one."""

from collections.abc import Sequence

from nnviz.display.trace import Axes
from nnviz.models.structure import shadow as sh
from nnviz.models.structure.clocks import RawAxes
from nnviz.models.structure.follower import AxesRead, Reader
from nnviz.models.structure.shadow import DOUBT, Key, Shadow, Shape


def meant_axes(
    raw: RawAxes,
    readings: Sequence[AxesRead],
    answer: tuple[Shadow, Shape],
    lengths: Sequence[int] | None,
) -> Axes:
    """`raw` has the axes as the layers took them."""
    rows = len(lengths) if lengths else None
    readings = [each for each in readings if raw.input in each.inputs]
    if (unscrambled := _unscrambled(raw, readings, answer[1], rows)) is not None:
        return unscrambled
    if (first := _of_the_first_layer(raw, readings)) is not None:
        return first
    time, batch = raw.axes
    if lengths and (not raw.is_time_known or (time is None and not readings)):
        return _by_lengths(raw, lengths)
    if time is None and batch is not None and batch > 0 and raw.shape[0] == 1:
        time = 0  # A batch of one that was taken for a single step leaves no trail.
    if time is None or batch is None:
        return raw.axes
    swapped = Axes(batch, time)
    if rows is not None and raw.shape[time] != raw.shape[batch]:
        return swapped if rows == raw.shape[time] else raw.axes
    # An answer may sum up the steps, but it must keep the rows apart.
    keeps_time, keeps_batch = (_keeps(*answer, raw, axis) for axis in (time, batch))
    if keeps_time != keeps_batch:
        return swapped if keeps_time else raw.axes
    contrary = [
        each for each in readings if each.times == [raw.key(batch)] and raw.key(time) in each.rows
    ]
    # A window has no batch_first to forget, and those who forget it have the batch first.
    is_wrong = any(each.reader == Reader.WINDOW or time == 0 for each in contrary)
    return swapped if is_wrong else raw.axes


def _by_lengths(raw: RawAxes, lengths: Sequence[int]) -> Axes:
    """With no layer to tell, time is the one axis behind the rows that is long enough."""
    fitting = [axis for axis, size in enumerate(raw.shape) if axis and size >= max(lengths)]
    return Axes(fitting[0], 0) if raw.shape[0] == len(lengths) and len(fitting) == 1 else raw.axes


def _of_the_first_layer(raw: RawAxes, readings: Sequence[AxesRead]) -> Axes | None:
    """A decoder whose rows were scrambled tells no batch axis, but its encoder does."""
    if raw.axes.rows is not None or len(readings) < 2:
        return None
    first, last = readings[0], readings[-1]
    times, rows = (
        {key.axis for key in keys if key.input == raw.input} - {DOUBT}
        for keys in (first.times, first.rows)
    )
    is_plain = len(times) == len(rows) == 1 and times != rows
    return Axes(*times, *rows) if is_plain and first.batch == last.batch > 1 else None


def _keeps(shadow: Shadow, shape: Shape, raw: RawAxes, axis: int) -> bool:
    """Whether the answer has a place for each of those on this axis of the input."""
    if Key(raw.input, DOUBT) in shadow or raw.shape[axis] == 1:
        return raw.shape[axis] in shape or raw.shape[axis] == 1
    field = shadow.get(raw.key(axis), sh.NOWHERE)
    return any(sh.varies(field, len(shape), each) for each in range(len(shape)))


def _unscrambled(
    raw: RawAxes, readings: Sequence[AxesRead], answer: Shape, rows: int | None
) -> Axes | None:
    """After a view in place of a transpose, only the layer's sizes say what was meant."""
    for reading in readings:
        times = sorted({key.axis for key in reading.times if key.input == raw.input} - {DOUBT})
        across = {key.axis for key in reading.rows if key.input == raw.input}
        fitting = [axis for axis in times if raw.shape[axis] == (rows or reading.batch)]
        # A layer whose rows follow an axis of their own has only flattened its steps.
        if len(times) == 2 and across <= set(times) and fitting and raw.shape[fitting[0]] in answer:
            return Axes(sum(times) - fitting[0], fitting[0])
    return None


def axes_in_words(axes: Axes, shape: Shape) -> str:
    names = {axes.steps: "time", axes.rows: "batch"}
    return " ".join(names.get(axis, "features") for axis in range(len(shape)))
