"""The Recall page's link, and the controls that change it."""

from functools import partial
from typing import Any

from nnviz.learn.recall.kinds import KINDS
from nnviz.learn.recall.learner import TrainingSetup
from nnviz.learn.recall.names import LAST_SEED
from nnviz.learn.recall.results import SEEDS
from nnviz.learn.recall.tasks import TASKS, RecallTask
from nnviz.views.box import Box
from nnviz.views.fields import Field, choice, switch, whole
from nnviz.views.link import Link, setting

TASK = choice("task", "Task", "", {name: task.title for name, task in TASKS.items()})
KIND = choice(
    "kind",
    "Pick out",
    "Its line and its map stand out.",
    {"all": "All kinds"} | {name: kind.title for name, kind in KINDS.items()},
)
EXAMPLE = whole("example", "", "", 0, 0, 10**6)
_LIVE = switch("live")
_SEED = whole(
    "seed", "Seed", "Chooses the first weights and the batches.", len(SEEDS), 0, LAST_SEED
)
_NUMBER_WIDTH = 118


def _size(task: RecallTask) -> Field:
    help = "The size of each training row."
    return whole("size", task.counts.title(), help, task.trained_size, 1, task.largest_trained)


def example_size(task: RecallTask) -> Field:
    label = f"{task.counts.title()} in the example"
    return whole("example_size", label, "", task.example_size, 1, task.sizes[-1])


def own_course(link: Link) -> TrainingSetup | None:
    """What the link asks to have trained. With None, the page shows the results that ship."""
    if not link.get(_LIVE):
        return None
    name = link.pin(TASK)
    return TrainingSetup(name, link.pin(_size(TASKS[name])), link.pin(_SEED))


def pick_task(box: Box) -> str:
    def change(link: Link, name: str) -> None:
        link.put({"task": name} | dict.fromkeys(["live", "size", "example_size"]))

    box.link.pin(TASK)
    return str(box.control(TASK, change, as_buttons=True, shows_label=False))


def training_numbers(row: Box, task: RecallTask) -> None:
    def change(key: str, link: Link, value: Any) -> None:
        link.put({key: value, "live": None})  # Only the button starts that much work.

    for field in _size(task), _SEED:
        row.control(field, partial(change, field.key), width=_NUMBER_WIDTH, step=1)


def training_button(box: Box, is_own: bool, playing: bool) -> None:
    def start(link: Link) -> None:
        link.put({"live": 1})
        link.restarts_training = True

    if is_own:
        label = "Stop" if playing else "Back to the first results"
        box.button(label, setting({"live": None}), "_stop")
    else:
        box.button("Train them all again", start, look="primary")
