"""A recurrent layer with its head: one that ships, or one from the Train page."""

from functools import lru_cache

import numpy as np

from nnviz.core.errors import UserError
from nnviz.layers.sequential.module import Sequential
from nnviz.learn.settings import Settings, parse_run_name
from nnviz.learn.tasks import TASKS, Task
from nnviz.learn.trained import TRAINED
from nnviz.learn.training.run import trained_model
from nnviz.models.assembly import assemble
from nnviz.models.experiments.findings import SHARES
from nnviz.models.frameworks.own import OwnModel
from nnviz.models.pictures.overview import Extras
from nnviz.models.told import Told
from nnviz.views.controls.signal import credit_of
from nnviz.views.fields import switch
from nnviz.views.link import Link
from nnviz.views.markdown import plain
from nnviz.views.model.subject import EVERY_EXPERIMENT, Subject
from nnviz.views.view import View

_ROLES = {"head": "It weighs the units' states into one number, which is the answer at that step."}
_RAW = switch("raw", "Feed it the raw numbers", "It was trained on standardised ones.")


def _feed_raw(link: Link, raw: bool) -> None:
    """A mean and a scale for the raw numbers would standardise the standardised ones again."""
    link.put({"raw": True} if raw else dict.fromkeys(["raw", "mean", "scale"]))


def subject(view: View, name: str) -> Subject:
    """The name is that of a trained LSTM preset, or of a training run."""
    settings, box = _settings(name), view.sidebar
    task = TASKS[settings.task]
    help = "The model reads it instead."
    text = box.text_box("text", "Your own text", help) if task.takes_text else ""
    is_standardised = _standardising(task) != (0, 1)
    is_raw = is_standardised and box.control(_RAW, _feed_raw)
    units = " Its answers are in standardised units." if is_standardised else ""
    view.watch(f"**{task.title}.** {plain(task.about)}{units}")
    try:
        task.example(settings.length, text)
    except UserError as error:
        view.link.warn(str(error))
        text = ""
    return _captured(name, text, is_raw)


def _settings(name: str) -> Settings:
    if ("LSTM", name) in TRAINED:
        return TRAINED["LSTM", name].settings
    settings, _ = parse_run_name(name)
    if TASKS[settings.task].kernel is not None:
        raise UserError("That run trained a convolution with no head. Open it on the Conv1d page.")
    return settings


def _standardising(task: Task) -> tuple[float, float]:
    """The mean and the scale that turn the task's raw numbers into those that it trains on."""
    mean, one = task.unscaled(np.array([0.0, 1.0])).tolist()
    return round(mean, 3), round(one - mean, 3)


@lru_cache(maxsize=32)  # A run keeps its experiments, so a click on a layer does not repeat them.
def _captured(name: str, text: str, is_raw: bool) -> Subject:
    settings = _settings(name)
    task = TASKS[settings.task]
    trained = TRAINED["LSTM", name].model() if ("LSTM", name) in TRAINED else trained_model(name)
    example = task.example(settings.length, text)
    x = task.unscaled(example.values) if is_raw else example.values
    model = Sequential({settings.cell: trained.layer, "head": trained.readout})
    live = OwnModel(model, [x.astype(np.float32)], {})
    live.title = task.title
    tokens = None if example.labels is None else [example.labels]
    return Subject(
        assemble(live, Told(tokens), {}),
        Extras(_ROLES, truth=example.target),
        credit_of(task.name),
        trained_with=_standardising(task) if is_raw else (0.0, 1.0),
        unasked=(SHARES,) if text else EVERY_EXPERIMENT,
    )
