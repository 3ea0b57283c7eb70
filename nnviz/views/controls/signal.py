"""The choice of input: a sample, a task's example, typed numbers or the visitor's own table."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from nnviz.core.arrays import Array
from nnviz.core.errors import UserError
from nnviz.display.scene import Names
from nnviz.learn.prepare import SCALES, Prepared, prepare
from nnviz.learn.samples import SAMPLES, values_of
from nnviz.learn.tasks import TASKS, Example, Task
from nnviz.views import limits, typed
from nnviz.views.box import Box
from nnviz.views.controls import table
from nnviz.views.fields import choice, whole
from nnviz.views.link import Link
from nnviz.views.markdown import plain
from nnviz.views.view import View

INPUT_KEYS = ("signal", "values", "text", "start", "length", "every", "scale", *table.KEYS)

TASK_SIGNALS = {f"task_{name}": task for name, task in TASKS.items()}

SIGNAL_TITLES = (
    {name: sample.title for name, sample in SAMPLES.items()}
    | {name: f"Task: {task.title.lower()}" for name, task in TASK_SIGNALS.items()}
    | {"typed": "Type numbers…", "upload": "Upload or paste a table…"}
)

_EXAMPLE_VALUES = "1,0,-1,0,2,1"


@dataclass(frozen=True)
class Chosen:
    """A signal and the stretch of it that the link asks for."""

    signal: Array  # It is (samples, channels).
    names: list[str]
    stretch: dict[str, Any]  # It has start and length, and may have every and scale.
    credit: str = ""
    labels: Sequence[str] | None = None  # One for each sample.
    notes: list[str] = field(default_factory=list)  # These stand below the timeline.
    left_out: list[str] = field(default_factory=list)  # These stand above the result.
    is_cut: bool = False  # Whether the stretch is only a part of the visitor's own table.
    # By name, a function that reads each column of the visitor's table, even one that is no input.
    table_columns: Mapping[str, Callable[[], Array]] | None = None

    def columns(self, prepared: Prepared, row: int) -> dict[str, Callable[[], Array]]:
        """By name, a function that gives a column's value at each step of one batch row."""
        whole_columns = self.table_columns or {
            name: partial(self.signal.take, index, axis=1) for index, name in enumerate(self.names)
        }

        def cut(name: str) -> Array:
            return whole_columns[name]()[prepared.samples[:, row]]

        return {name: partial(cut, name) for name in whole_columns}

    def prepared(self, channels: int, batch: int = 1) -> Prepared:
        limits.check_input(self.stretch["length"], batch, channels)
        found = prepare(self.signal, self.names, **self.stretch, channels=channels, batch=batch)
        found.notes[:0] = self.notes
        return found

    def names_for(self, prepared: Prepared) -> Names:
        if self.labels is None:
            return Names(prepared.names)
        start, every = self.stretch["start"], self.stretch.get("every", 1)
        steps = range(start, start + every * len(prepared.values), every)
        return Names(prepared.names, [str(self.labels[step]) for step in steps])

    def say_what_is_left_out(self, box: Box, reads_backward: bool = False) -> None:
        sentences = list(self.left_out)
        if self.is_cut and reads_backward:
            sentences.append("A backward direction starts at the cut, so its values depend on it.")
        if sentences:
            box.caption(plain(" ".join(sentences), 3000))

    def caption(self, box: Box, prepared: Prepared) -> None:
        """What the signal is, whose it is, and what was done to it."""
        if words := " ".join([*prepared.notes, self.credit]).strip():
            box.caption(plain(words))


class ExtraInput(NamedTuple):
    """A kind of input that only some pages offer."""

    title: str
    # It takes the view, the box, the keys that the preset brings, and the most steps.
    pick: Callable[[View, Box, Mapping[str, Any], int], Chosen]


def pick_input(
    view: View,
    box: Box,
    opening: str,
    made_for: Mapping[str, Any] | None = None,
    longest: int = limits.STEPS,
    stretch_open: bool = False,
    sources: Mapping[str, ExtraInput] | None = None,
) -> Chosen:
    """`made_for` has the keys of the input that the page's preset brings along, if it has one."""
    link, sources = view.link, sources or {}
    if "values" in link:
        link.put({"signal": "typed"})
    titles = {name: each.title for name, each in sources.items()} | SIGNAL_TITLES
    source = choice("signal", "Signal", "What goes in.", titles, opening)
    link.pin(source)
    name = box.control(
        source, lambda link, new: link.put(dict.fromkeys(INPUT_KEYS) | {"signal": new})
    )
    made_for = made_for or {"signal": opening}
    view.note_by_hand({"signal": name}, made_for)
    usual = made_for if made_for["signal"] == name else {}
    if name in sources:
        return sources[name].pick(view, box, usual, longest)
    if name == "typed":
        return _typed(view, box, longest)
    if name in TASK_SIGNALS:
        return _task_example(view, box, name, usual)
    if name == "upload" and (own := _own_table(view, box, longest)):
        return own

    notes = []
    if name == "upload":
        name = opening if opening in SAMPLES else "sine"
        notes = [f"Until you add a table, this shows: {SAMPLES[name].title}."]
    sample, values = SAMPLES[name], values_of(name)
    # Thinning is only how a sample opens: a link that names a stretch means every sample.
    defaults = vars(sample) | ({"every": 1} if "length" in link or "start" in link else {})
    stretch = _stretch(
        box.fold("Stretch and scaling", stretch_open), len(values), defaults, longest
    )
    view.note_by_hand(stretch, vars(sample) | dict(usual))
    notes += [] if view.presenting else [sample.about]  # A projector has room only for the credit.
    return Chosen(values, list(sample.channels), stretch, credit_of(name), notes=notes)


def chosen_input(view: View) -> dict[str, str]:
    """The keys of the input if the visitor chose its signal, so that a change can keep them."""
    if "signal" not in view.by_hand:
        return {}
    return view.link.only(INPUT_KEYS)


def credit_of(name: str) -> str:
    """Whose data a sample is, or that of a task with the same name."""
    return f"Data: {SAMPLES[name].credit}" if name in SAMPLES and SAMPLES[name].credit else ""


def example_of(link: Link, task: Task, length: int, text: str) -> Example:
    """A text that the task cannot read gives way to the task's own example, with a warning."""
    try:
        return task.example(length, text)
    except UserError as error:
        link.warn(str(error))
        return task.example(length)


def _stretch(box: Box, total: int, defaults: dict[str, Any], longest: int) -> dict[str, Any]:
    length = min(defaults["length"], total, longest)
    fields = [
        whole("length", "Length", "How many steps to take.", length, 1, longest),
        whole("start", "Start", "The first sample, from 0.", defaults["start"], 0, total - 1),
        whole("every", "Every", "Use one sample in this many.", defaults["every"], 1, 1000),
        choice("scale", "Scaling", "Gates saturate on large numbers.", SCALES, defaults["scale"]),
    ]
    for each in fields:
        box.link.pin(each)
    return {each.key: box.control(each) for each in fields}


def _whole_of(signal: Array, names: list[str], **more: Any) -> Chosen:
    return Chosen(signal, names, {"start": 0, "length": len(signal)}, **more)


def _typed(view: View, box: Box, longest: int) -> Chosen:
    view.link.suggest({"values": _EXAMPLE_VALUES})
    help = "One number for each step, with ; between channels: 1,0,-1; 0,1,0"
    text = box.text_box("values", "Numbers", help)
    view.note_by_hand({"values": text}, {"values": _EXAMPLE_VALUES})
    try:
        limits.check_typed(text)
        values = typed.channels(text)
        limits.check_input(len(values), 1, values.shape[1])
        if len(values) > longest:
            raise UserError(f"values has {len(values)} steps; this page takes {longest}.")
    except UserError as error:
        view.link.warn(f"{error} Showing {_EXAMPLE_VALUES} until then.")
        values = typed.channels(_EXAMPLE_VALUES)
    return _whole_of(values, [f"channel {index}" for index in range(values.shape[1])])


def _own_table(view: View, box: Box, longest: int) -> Chosen | None:
    if not view.memory.reads_tables:
        view.link.inform("This site cannot read tables. Use the nnviz app, or “Type numbers”.")
        return None
    if box.has_control("signal"):
        table.ways_to_add(view, box)
    if "signal" not in view.uploads:
        view.link.inform("Add your table in the sidebar. A link does not carry uploads.")
    if (signal := table.read(view, box)) is None:
        return None
    rows, defaults = len(signal.values), {"start": 0, "length": 200, "every": 1, "scale": "none"}
    fold = box.fold("Stretch and scaling", opened=True)
    stretch = _stretch(fold, rows, defaults, longest)
    view.note_by_hand(stretch, defaults | {"length": min(200, rows)})
    used = range(stretch["start"], rows, stretch["every"])[: stretch["length"]]
    if box.has_control("signal"):
        about = "The whole signal and the stretch"
        view.chart(fold, "preview", table.overview(signal.values, used), about)
    is_cut, left_out = len(used) < rows, list(signal.notes)
    if is_cut:
        thinned = f", one in {used.step}" if used.step > 1 else ""
        left_out.insert(
            0,
            f"This shows rows {used[0]:,} to {used[-1]:,} of {rows:,}{thinned}. "
            "Length and Start, in the sidebar, choose others.",
        )
    return Chosen(
        signal.values,
        signal.names,
        stretch,
        labels=signal.times,
        left_out=left_out,
        is_cut=is_cut,
        table_columns=table.columns(view, signal),
    )


def _task_example(view: View, box: Box, name: str, usual: Mapping[str, Any]) -> Chosen:
    task, text = TASK_SIGNALS[name], ""
    if task.takes_text:
        text = box.text_box("text", "Your own text", "Each character is one step.")
    length = whole("length", "Length", "How many steps to take.", 40, 1, task.longest)
    view.link.pin(length)
    steps = view.link.get(length) if text else box.control(length)
    view.note_by_hand({"length": steps, "text": text}, {"length": 40, "text": "", **usual})
    example = example_of(view.link, task, steps, text)
    return _whole_of(
        np.asarray(example.values),
        list(task.channels),
        credit=credit_of(task.name),
        labels=None if example.labels is None else list(example.labels),
        notes=[task.about],
    )
