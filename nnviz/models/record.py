"""What a run of a whole model holds. `Run` adds the things that can be done with it."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from difflib import get_close_matches
from functools import lru_cache
from types import MappingProxyType
from typing import Any, Self

import numpy as np

from nnviz.core.arrays import Array
from nnviz.core.errors import UserError
from nnviz.core.hooks import Force
from nnviz.core.listing import long_list
from nnviz.display.forces import described
from nnviz.display.text import in_words
from nnviz.display.trace import Axes
from nnviz.models.attentions import Attentions, loop_title
from nnviz.models.comparing.findings import ComparisonFindings
from nnviz.models.diagnosis.report import Report
from nnviz.models.experiments.findings import Belief, Experiment
from nnviz.models.experiments.forcing import Forcing
from nnviz.models.frameworks.live_model import LiveModel
from nnviz.models.prediction import Prediction, likeliest
from nnviz.models.recorder import ModelHooks, Recorder, module_name
from nnviz.models.run_layer import RunLayer
from nnviz.models.structure.clocks import by_step
from nnviz.models.structure.readout import IDS, PROBABILITIES, SEPARATE_LOGITS, VALUES, Readout
from nnviz.models.told import Told

NO_NUMBERS = "The model returned no array or tensor to read it from."
LEFT_OUT = "This is a part of the run. It leaves out"


@dataclass(frozen=True, eq=False, repr=False)
class RunRecord(Mapping[str, Any]):
    """A mapping from the layers' names to their traces, in the order of their first calls."""

    title: str
    input: Array  # The raw input.
    axes: Axes  # The raw input's.
    output: Any
    layers: Mapping[str, RunLayer]
    readout: Readout | None
    tokens: Sequence[Sequence[str]] | None  # The text of each step, for each row that has any.
    labels: Sequence[str] | None
    notes: Sequence[str]  # Every warning of the capture.
    saturated: str | None = None  # The layer whose gates the input saturates.
    experiments: list[Experiment] = field(default_factory=list)
    live: LiveModel | None = None  # A saved run has none.
    hooks: ModelHooks = field(default_factory=dict)
    report: Report | None = None  # Only a run that `check` made has one.
    hooked: Sequence[tuple[str, str]] = ()  # Each layer and quantity that a hook replaced.
    forcing: Forcing | None = None
    blocks: Mapping[str, RunLayer] = field(default_factory=dict)  # These only call other layers.
    # By "time" or "answer": why that is not known, with the argument that would settle it.
    unknown: Mapping[str, str] = field(default_factory=dict)
    told: Told = Told()
    # Each row's belief is kept once it is known.
    beliefs: dict[int, Belief | None] = field(default_factory=dict)
    # The layers that `only` left out, each with its sentences for `changes`.
    left_out: Mapping[str, Sequence[str]] = field(default_factory=dict)
    whole: "RunRecord | None" = None  # `only` made it from this run, whose layers a belief needs.
    comparisons: list[ComparisonFindings] = field(default_factory=list)  # `compare` adds to them.

    __eq__ = object.__eq__  # A Mapping would compare, and so open, every layer.
    __hash__ = object.__hash__

    def __getitem__(self, name: str) -> Any:
        if name not in self.layers:
            raise KeyError(f"No layer is named {name!r}; there are {long_list(list(self))}.")
        return self.layers[name].trace

    def __contains__(self, name: object) -> bool:
        return name in self.layers

    def __iter__(self) -> Iterator[str]:
        return iter(self.layers)

    def __len__(self) -> int:
        return len(self.layers)

    def __repr__(self) -> str:
        lines = [f"<run of {self.title} on an input of shape {self.input.shape}>"]
        for layer in self.layers.values():
            state = "opened" if layer.is_opened else "plain box"
            lines.append(f"  {layer.title}: {layer.kind} -> {layer.output.shape}, {state}")
        return "\n".join([*lines, *self.changes(), *self.notes])

    @property
    def attentions(self) -> Attentions:
        """{name: trace} for every attention that ran, in order. A note names any that is shut."""
        return Attentions(self.layers)

    def changes(self) -> list[str]:
        """A sentence for each thing that was forced or replaced. Most runs have none."""
        said = [sentence for sentences in self.left_out.values() for sentence in sentences]
        return said + self._changes_in(self.layers)

    def _changes_in(self, layers: Mapping[str, RunLayer]) -> list[str]:
        said = []
        for name, quantity in self.hooked:
            if layer := layers.get(name):
                said.append(f"A hook replaced the {in_words(quantity)} of {layer.title}.")
        # One force on many calls of an attention, as in a decoder's loop, gets one sentence.
        forced: dict[tuple[str, Force], list[RunLayer]] = {}
        for name, force in self.forcing.forces if self.forcing else ():
            if layer := layers.get(name):
                module = module_name(name) if layer.is_attention else name
                calls = forced.setdefault((module, force), [])
                calls += [] if layer in calls else [layer]
        for (_, force), calls in forced.items():
            words = described(force, calls[0].clock.steps, calls[0].places, calls[0].place_word)
            said.append(f"Forced in {loop_title(calls)}: {words}.")
        return said

    def only(self, names: str | Iterable[str]) -> Self:
        """The run with only these layers, and with the prediction and the belief that it had.

        A block's name brings its layers, and "name" also brings its later calls, such as "name#2".

        >>> list(capture(Sequential(GRU(3, 8), Linear(8, 2)), np.ones((5, 3))).only("0"))
        ['0']
        """
        chosen = self._layers_named(names)
        kept = {name: layer for name, layer in self.layers.items() if name in chosen}
        around = {block for layer in kept.values() for block in layer.within}
        left_out = dict(self.left_out)
        for name, layer in self.layers.items():
            if name not in kept:
                left_out[name] = self._changes_in({name: layer})
        notes = [note for note in self.notes if not note.startswith(LEFT_OUT)]
        if left_out:
            notes.append(f"{LEFT_OUT} {long_list(self._in_short(left_out, around))}.")
        return replace(
            self,
            layers=MappingProxyType(kept),
            blocks=MappingProxyType({n: each for n, each in self.blocks.items() if n in around}),
            notes=notes,
            saturated=self.saturated if self.saturated in kept else None,
            experiments=list(self.experiments),
            left_out=left_out,
            whole=self if self.whole is None else self.whole,
            comparisons=list(self.comparisons),
        )

    def layers_by_name(self) -> dict[str, set[str]]:
        """Each name that `only` takes, with the layers that it brings."""
        brought: dict[str, set[str]] = {}
        for layer in self.layers.values():
            for name in (layer.name, *layer.within):
                # A list of modules is never called, so it is no block, but it begins their names.
                starts = [name[:end] for end, letter in enumerate(name) if letter in "./#"]
                for key in (name, *starts):
                    brought.setdefault(key, set()).add(layer.name)
        return brought

    def _layers_named(self, names: str | Iterable[str]) -> set[str]:
        is_many = isinstance(names, Iterable) and not isinstance(names, str)
        if not (wanted := list(names) if is_many else [names]):
            raise UserError(f"Name at least one layer or block: {long_list(list(self))}.")
        brought = self.layers_by_name()
        for each in wanted:
            if not isinstance(each, str) or each not in brought:
                close = get_close_matches(str(each), brought) or [*self.blocks, *self.layers]
                raise UserError(
                    f"No layer or block is named {each!r:.80}. Choose from `run.layers` and "
                    f"`run.blocks`, such as {long_list(close)}."
                )
        return {name for each in wanted for name in brought[str(each)]}

    def _in_short(self, left_out: Iterable[str], kept_blocks: set[str]) -> list[str]:
        """A block that is left out whole stands for its layers."""
        layers = (self if self.whole is None else self.whole).layers
        paths = [(*layers[name].within, name) if name in layers else (name,) for name in left_out]
        outermost = (next((n for n in path if n not in kept_blocks), path[-1]) for path in paths)
        return list(dict.fromkeys(outermost))

    @property
    def rows(self) -> int:
        return 1 if self.axes.rows is None else int(self.input.shape[self.axes.rows])

    @property
    def steps(self) -> int:
        return 1 if self.axes.steps is None else int(self.input.shape[self.axes.steps])

    def check_row(self, row: int) -> None:
        if not isinstance(row, int | np.integer):
            raise UserError(f"row must be an integer, not {row!r:.40}.")
        if row not in range(self.rows):
            raise UserError(f"There is no row {row!r}: the batch has {self.rows}, from 0.")

    def signal(self, row: int = 0) -> Array:
        """One row of the raw input as (steps, channels)."""
        self.check_row(row)
        return by_step(self.input, self.axes, row)

    def tokens_of(self, row: int = 0) -> list[str] | None:
        """One text for each raw step, with "" for padding."""
        if self.tokens is None or row >= len(self.tokens):
            return None
        return [*self.tokens[row], *[""] * (self.steps - len(self.tokens[row]))]

    def run_again(self, x: Array, recorder: Recorder) -> Any:
        """The live model's output, with `x` in place of the raw input."""
        assert self.live is not None
        assert self.told.input is not None
        return self.live.run({self.told.input: x}, recorder)

    def known_readout(self) -> Readout:
        if self.readout is None:
            raise UserError(f"There is no prediction. {self.unknown.get('answer', NO_NUMBERS)}")
        return self.readout

    def answers(self, row: int = 0, output: Any = None, last: int | None = None) -> Array:
        """(steps, outputs) of the run, or of another output of the model. Most have one step."""
        self.check_row(row)
        raw = self.known_readout().raw(self.output if output is None else output, row)
        return self.known_readout().scaled(raw[-(last or 0) :], len(self.labels or ()))

    def prediction(self, row: int = 0) -> Prediction:
        """The answer for one batch row. Of a model that answers at each step, it is the last.

        >>> run = capture(Softmax(-1), np.log([[1, 3]]), axes="batch x", labels=["no", "yes"])
        >>> run.prediction()
        <yes 75.0%, no 25.0%>
        """
        return self._prediction_in(self.output, row)

    def has_separate_labels(self, row: int = 0) -> bool:
        """Whether each label is a yes or a no of its own. One output for two classes is not."""
        readout = self.known_readout()
        if readout.raw(self.output, row).shape[1] == 1:
            return False
        if readout.scale != PROBABILITIES:
            return readout.scale == SEPARATE_LOGITS
        is_told = self.told.answer is not None and self.told.answer.kind == "multilabel"
        return is_told or bool(abs(self.answers(row, last=1).sum() - 1) > 0.01)

    def unforced_prediction(self, row: int = 0) -> Prediction | None:
        """Of a run that `force` made, the answer without any of its forces."""
        return self._prediction_in(self.forcing.unforced_output, row) if self.forcing else None

    def _prediction_in(self, output: Any, row: int) -> Prediction:
        values, readout = self.answers(row, output, last=1)[0], self.known_readout()
        raw, has_classes = readout.raw(output, row), readout.scale not in (VALUES, IDS)
        if readout.scale == IDS:  # The model has chosen its classes, and gives no probabilities.
            chosen = [(self.labels or ())[each] for each in raw[:, 0].tolist()]
            return Prediction(chosen[-1:], values, False, chosen)
        word = "class" if has_classes else "output"
        labels = self.labels or (_numbered(word, len(values)) if len(values) > 1 else [word])
        if not has_classes or readout.axes.steps is None:
            return Prediction(labels, values, has_classes)
        # A softmax keeps the order, so a large vocabulary need not go through it at every step.
        scores = raw if raw.shape[1] > 1 else self.answers(row, output)
        return Prediction(labels, values, True, likeliest(scores, labels, readout.blank))


@lru_cache(maxsize=4)
def _numbered(word: str, count: int) -> tuple[str, ...]:
    return tuple(f"{word} {index}" for index in range(count))
