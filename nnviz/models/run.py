"""The run of a whole model."""

import os
import threading
from collections.abc import Iterable
from dataclasses import replace
from functools import partial
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from nnviz.core import saved_file
from nnviz.core.arrays import Array
from nnviz.core.convert import as_array
from nnviz.core.errors import UserError
from nnviz.core.hooks import EVERY, Force
from nnviz.display.forces import described
from nnviz.models import run_file
from nnviz.models.experiments import trials
from nnviz.models.experiments.belief import belief_of
from nnviz.models.experiments.findings import FORCE, Experiment, Shares, Trial
from nnviz.models.experiments.forcing import LayerForce
from nnviz.models.experiments.shares import shares_of
from nnviz.models.experiments.timing import ExperimentT, Timing
from nnviz.models.mistakes.judging import Mistakes, mistakes_of
from nnviz.models.pictures.page import notebook_html
from nnviz.models.record import RunRecord

_keeping = threading.Lock()  # Threads may experiment on one run.


class Run(RunRecord):
    """What `capture` returns: a mapping from the layers' names to their traces, in order.

    It has the model's `input` and `output`, its `prediction()`, and the capture's warnings as
    `notes`. Methods such as `shares` and `force` call the model again with one thing changed, and
    keep what they find in `experiments`.

    >>> model = Sequential({"gru": GRU(3, 8), "last": LastStep(), "head": Linear(8, 2)})
    >>> run = capture(model, np.ones((5, 1, 3)))
    >>> run.output.shape, run["gru"].layer().update_gate.shape
    ((1, 2), (5, 1, 8))
    """

    @classmethod
    def of(cls, record: RunRecord) -> "Run":
        """The run that holds what this record holds."""
        return cls(**vars(record))

    def belief(self, row: int = 0) -> Array | None:
        """As (steps, outputs), the answer if the input ended at each step. None if not known.

        >>> capture(Sequential(GRU(3, 8), LastStep(), Linear(8, 2)), np.ones((5, 3))).belief().shape
        (5, 2)
        """
        found = belief_of(self, row)
        return None if found is None else found.values

    def mistakes(self) -> Mistakes:
        """The rows from the worst to the best, by the `targets` that `capture` was given.

        >>> import nnviz
        >>> x, right = [[1.0], [-2.0], [4.0]], [1.5, 2.0, 3.0]
        >>> run = nnviz.capture(nnviz.ReLU(), x, axes="batch x", targets=right)
        >>> run.mistakes()[0]
        Judged(row=1, loss=4.0, wrong=None, asked=1, answer=0.0, target=2.0)
        """
        return replace(mistakes_of(self), draw=partial(notebook_html, self))

    def shares(
        self,
        stretches: int = 8,
        *,
        label: str | int | None = None,
        row: int = 0,
        value: float = 0,
        steps: range | None = None,
        orders: int | None = None,
        seed: int = 0,
        sample_rate: float | None = None,
    ) -> Shares:
        """Each stretch's Shapley share of `label`, which is by default the likeliest.

        The shares add up to the answer less the answer with every stretch set to `value`. The
        stretches cover `steps`, or the whole row. Up to 10 that are not blank already get exact
        shares. More get them from `orders` random orders, drawn with `seed`, and with standard
        errors. With a `sample_rate`, the stretches are named by their times in seconds.

        >>> import nnviz
        >>> run = nnviz.capture(nnviz.MaxPool1d(3), [[4.0, 4.0, 1.0]])
        >>> run.shares().values.round(2)  # Blanking any one sample would change nothing.
        array([1.83, 1.83, 0.33])
        """
        is_rate = isinstance(sample_rate, Real) and 0 < float(sample_rate) < np.inf
        if sample_rate is not None and not is_rate:
            raise UserError(f"sample_rate must be a positive number, not {sample_rate!r:.60}.")
        found = shares_of(self, stretches, label, row, value, steps, orders, seed)
        return self._keep(Timing(sample_rate).titled(found) if sample_rate else found)

    def blank_input(
        self,
        stretches: int | None = None,
        *,
        label: str | int | None = None,
        row: int = 0,
        value: float = 0,
    ) -> Experiment:
        """Set each stretch of the input to `value` in turn, and rank them by how far `label` moves.

        By default a stretch is one token or a twentieth of a signal, and `label` is the likeliest.

        >>> capture(MaxPool1d(3), [[1.0, 4.0, 3.0]]).blank_input().trials[0].change
        -1.0
        """
        return self._keep(trials.blank_input(self, stretches, label, row, value))

    def silence_units(
        self, layer: str | None = None, *, label: str | int | None = None, row: int = 0
    ) -> Experiment:
        """Hold each unit of a layer at 0 in turn, and rank them by how far `label` moves.

        By default the layer is the last one with gates.

        >>> len(capture(GRU(3, 8), np.ones((5, 3))).silence_units().trials)
        8
        """
        return self._keep(trials.silence_units(self, layer, label, row))

    def silence_heads(
        self, layer: str | None = None, label: str | int | None = None, row: int = 0
    ) -> Experiment:
        """Hold what each head reads at 0 in turn, and rank the heads by how far `label` moves.

        `layer` names an attention or a block. By default, every attention's heads are tried.

        >>> len(capture(MultiheadAttention(8, 2), np.ones((5, 8))).silence_heads().trials)
        2
        """
        return self._keep(trials.silence_heads(self, layer, label, row))

    def force(
        self,
        layer: str,
        gate: str,
        value: float,
        *,
        units: range | int | None = None,
        steps: range | int | None = None,
        place: tuple[int, bool] | int = 0,
        row: int = 0,
    ) -> "Run":
        """The run with a gate or a state held at `value`, by default in every unit and step.

        `place` is the layer within a stack, and whether its direction is backward. A number
        alone means forward. In an attention it is the head.

        >>> run = capture(Sequential({"lstm": LSTM(3, 8)}), np.ones((5, 3)))
        >>> float(run.force("lstm", "forget_gate", 1)["lstm"].layer().forget_gate.min())
        1.0
        """
        target = trials.layer_named(self, layer)
        number = as_array(value, "value")
        if number.ndim:
            raise UserError("value must be one number. For anything else, pass hooks to capture.")
        place = place if isinstance(place, tuple | list) else (place, False)
        force = Force(gate, float(value), _span(units, "units"), _span(steps, "steps"), *place)
        trials.check_force(self, target, force, row)
        forced = Run.of(trials.forced(self, [LayerForce(target.name, force)]))
        old, new = self.prediction(row), forced.prediction(row)
        chosen = old.order()[0]
        before, after = float(old.values[chosen]), float(new.values[chosen])
        title = described(force, target.trace.steps, target.places, target.place_word)
        tried, values = (Trial(title, (0, 0), after, after - before),), tuple(new.values.tolist())
        self._keep(Experiment(FORCE, layer, row, old.labels[chosen], before, tried, values))
        return forced

    def rescaled(self, mean: ArrayLike, scale: ArrayLike) -> "Run":
        """The run on (x − mean) / scale. Each is one number, or one for each channel.

        >>> capture(GRU(1, 4), [[3.0], [7.0]]).rescaled(mean=5, scale=2).input.tolist()
        [[-1.0], [1.0]]
        """
        return Run.of(trials.rescaled(self, mean, scale))

    def _keep(self, new: ExperimentT) -> ExperimentT:
        """A repeat replaces the earlier result, but each different force is kept."""

        def question(each: Experiment) -> tuple[Any, ...]:
            forced = each.trials[0].title if each.kind == FORCE else None
            return each.kind, each.layer, each.row, each.label, forced

        with _keeping:
            others = [each for each in self.experiments if question(each) != question(new)]
            self.experiments[:] = [*others, new]
        return new

    def _repr_html_(self) -> str:
        return notebook_html(self)

    def save(
        self, path: str | os.PathLike[str], *, layers: str | Iterable[str] | None = None
    ) -> None:
        """Write the run, with its experiments so far, for `nnviz.load` and the Inspect page.

        With `layers`, the file holds only those layers and blocks, as `only` chooses them.

        >>> capture(Sequential({"gru": GRU(3, 8)}), np.ones((5, 3))).save("run.nnviz")
        >>> list(load("run.nnviz"))
        ['gru']
        """
        saved_file.write(path, run_file.encode(self if layers is None else self.only(layers)))


def _span(given: range | int | None, what: str) -> range:
    if given is None:
        return EVERY
    span = range(given, given + 1) if isinstance(given, int | np.integer) else given
    if not isinstance(span, range) or not span or span.step != 1 or span.start < 0:
        raise UserError(f"{what} must be one index from 0, or a range such as range(3, 8).")
    return span
