"""A subject as the link changes it: with another scale, with forced gates, and under experiment."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

from nnviz.core.errors import UserError
from nnviz.core.hooks import Force
from nnviz.core.options import Spec
from nnviz.models.experiments import trials
from nnviz.models.experiments.findings import BLANK, HEADS, SHARES, SILENCE, Experiment, Shares
from nnviz.models.experiments.forcing import LayerForce
from nnviz.models.experiments.shares import shares_of, usual_orders
from nnviz.models.experiments.timing import ExperimentT
from nnviz.models.record import RunRecord
from nnviz.models.run_layer import RunLayer
from nnviz.views.fields import Field, whole
from nnviz.views.layer.forces import read_forces
from nnviz.views.model.silenced import Silenced, read_silenced
from nnviz.views.model.subject import EVERY_EXPERIMENT, Subject
from nnviz.views.view import View

_HELP = "The model gets (x − mean) / scale. A real model is trained with one fixed pair."
MEAN = Field("mean", Spec(float, _HELP), 0.0, "Mean")
SCALE = Field("scale", Spec(float, _HELP), 1.0, "Scale")
_MOST_STRETCHES = 40
_TRIALS = 512  # Sampled shares take about this many, so that a page stays quick.


@dataclass(frozen=True)
class Study:
    subject: Subject
    scaling: tuple[float, float]
    unforced: RunRecord
    run: RunRecord  # This is the one on screen.
    forces: Sequence[Force]
    row: int
    stretches: int = 0  # The input is blanked in this many parts.
    silent_heads: Sequence[Silenced] = ()
    shown: Collection[str] = ()  # The page has these kinds of experiment.

    @property
    def is_live(self) -> bool:
        return self.run.live is not None

    @property
    def is_changed(self) -> bool:
        return bool(self.forces or self.silent_heads)

    @property
    def gated(self) -> RunLayer | None:
        """The layer that forces and the silencing of units act on, if the model has gates."""
        return _gated(self.run)

    def experiments(self, label: str | None, kinds: Collection[str]) -> list[Experiment]:
        """Those of these kinds that the model allows. Each is worked out once for all visitors."""
        asks = {
            SHARES: self.shares,
            BLANK: self.blanked,
            SILENCE: self.silenced,
            HEADS: self.silenced_heads,
        }
        return [each for kind, ask in asks.items() if kind in kinds and (each := ask(label))]

    def blanked(self, label: str | None) -> Experiment | None:
        if not self.is_live:
            return None
        run, count = self.unforced, self.stretches
        return self.subject.remembered(
            (BLANK, self.scaling, self.row, label, count),
            lambda: self._timed(trials.blank_input(run, count, label, self.row, 0)),
        )

    def shares(self, label: str | None) -> Shares | None:
        """None also where the model's answer, or its answer to a blank, is no number."""
        if not self.is_live:
            return None
        run, count = self.unforced, self.stretches
        orders = usual_orders(count, _TRIALS)
        try:
            return self.subject.remembered(
                (SHARES, self.scaling, self.row, label, count),
                lambda: self._timed(shares_of(run, count, label, self.row, orders=orders)),
            )
        except UserError:
            return None

    def _timed(self, experiment: ExperimentT) -> ExperimentT:
        timing = self.subject.extras.timing
        return timing.titled(experiment) if timing else experiment

    def silenced(self, label: str | None) -> Experiment | None:
        if self.gated is None:
            return None
        return self.subject.remembered(
            (SILENCE, self.scaling, self.row, label),
            lambda: trials.silence_units(self.unforced, None, label, self.row),
        )

    def silenced_heads(self, label: str | None) -> Experiment | None:
        if not self.unforced.attentions:
            return None
        return self.subject.remembered(
            (HEADS, self.scaling, self.row, label),
            lambda: trials.silence_heads(self.unforced, None, label, self.row),
        )

    def saved(self) -> list[Experiment]:
        return [each for each in self.run.experiments if each.row == self.row]


def _gated(run: RunRecord) -> RunLayer | None:
    has_memory = any(layer.has_memory for layer in run.layers.values())
    return trials.layer_named(run, None) if has_memory else None


def stretches_field(run: RunRecord) -> Field:
    usual = run.steps if run.steps <= _MOST_STRETCHES else 8
    help = "The input is cut into this many parts. A model may shrug off a short gap."
    return whole("stretches", "Stretches", help, usual, 1, _MOST_STRETCHES)


def study_of(view: View, subject: Subject) -> Study:
    run, row = subject.run, min(view.link.index("row"), subject.run.rows - 1)
    if run.live is None:
        return Study(subject, (0.0, 1.0), run, run, (), row)
    run, scaling = _rescaled(view, subject)
    layer, heads = _gated(run), read_silenced(view.link, run)
    forces = read_forces(view.link, layer.recipe.twin) if layer and layer.recipe else []
    changes = [LayerForce(layer.name, force) for force in forces] if layer else []
    silencing = [force for each in heads for force in trials.silencing(each.loop, each.head)]
    try:
        forced = trials.forced(run, [*changes, *silencing])
    except UserError as error:  # A decoder may then stop before a call that was to be silenced.
        if not heads:
            raise
        view.link.warn(f"The heads are not silenced, since the model then runs otherwise: {error}")
        view.link.put({"silence": None})
        forced, heads = trials.forced(run, changes), []
    view.by_hand += (["force"] if forces else []) + (["silence"] if heads else [])
    stretches = view.link.get(stretches_field(run))
    unasked = subject.unasked if scaling == (0, 1) else ()
    shown = EVERY_EXPERIMENT if _asks_why(view) else unasked
    return Study(subject, scaling, run, forced, forces, row, stretches, heads, shown)


def _asks_why(view: View) -> bool:
    """A lesson, a projector and a frame ask by naming the panel."""
    if view.panels is not None:
        return view.has_panel("why")
    return view.link.text("tab") == "why" or "explain" in view.link or "stretches" in view.link


def _rescaled(view: View, subject: Subject) -> tuple[RunRecord, tuple[float, float]]:
    """The run on the input as the link scales it, and that mean and scale."""
    run, link = subject.run, view.link
    is_offered = subject.trained_with is not None and run.input.dtype.kind == "f"
    if is_offered and (scaling := _scaling(view)) != (0, 1):
        try:
            rescale = partial(trials.rescaled, run, *scaling)
            return subject.remembered(("rescaled", scaling), rescale), scaling
        except UserError as error:
            link.warn(f"{error} The model gets its input unscaled.")
    elif not is_offered and ("mean" in link or "scale" in link):
        link.warn("This model takes no mean and scale, so they are left out.")
        link.put({"mean": None, "scale": None})
    return run, (0.0, 1.0)


def _scaling(view: View) -> tuple[float, float]:
    link = view.link
    if link.get(SCALE) == 0:
        link.warn("scale cannot be 0, since the input is divided by it. Using 1 instead.")
        link.put({"scale": None})
    given = [key for key in ("mean", "scale") if key in link]
    view.by_hand += given
    row = view.sidebar.fold("Fixed mean and scale", opened=bool(given)).box()
    look: dict[str, Any] = {"step": 0.1, "number_format": "%g"}
    return float(row.control(MEAN, **look)), float(row.control(SCALE, **look))
