"""The Train page's controls. Each one changes the link, and the run follows."""

from dataclasses import replace
from functools import partial
from typing import Any

from nnviz.core.options import Spec
from nnviz.learn.settings import CELLS, Settings
from nnviz.learn.tasks import TASKS
from nnviz.learn.training.experiments import EXPERIMENTS, Demonstration
from nnviz.learn.training.progress import ROUND, Progress
from nnviz.views.blocks import ProgressBar
from nnviz.views.box import Box
from nnviz.views.controls.options import HALF_WIDTH
from nnviz.views.fields import Field
from nnviz.views.link import Link, setting
from nnviz.views.training.figures import run_label
from nnviz.views.training.plan import fields_of, read_plan

CLICK = 10  # One press of a presenter's clicker moves this many updates.
_MENUS = {
    "task": {name: task.title for name, task in TASKS.items()},
    "cell": {name: layer.__name__ for name, layer in CELLS.items()},
}

_STEPS = {
    "keep_bias": 1.0,
    "hidden_size": 1,
    "length": 10,
    "learning_rate": 0.01,
    "clip": 0.5,
    "seed": 1,
}


def _start(progress: Progress, settings: Settings, updates: int, link: Link) -> None:
    """Begin a run, over the curve of the one before it."""
    before = progress.plan.settings
    if settings.task != before.task:
        link.put({"versus": None, "text": None})
    elif settings != before and progress.reached:
        link.put({"versus": progress.run.name(progress.reached)})
    elif progress.other and progress.other[0].settings == settings:
        link.put({"versus": None})
    link.put(settings.as_dict() | {"updates": updates, "at": None})
    progress.rewind(0)
    progress.asked_for = None


def sidebar(box: Box, progress: Progress) -> None:
    settings, task = progress.plan.settings, progress.run.task
    fields = fields_of(settings)

    def change(name: str, link: Link, value: Any) -> None:
        # The run may not have caught up with an earlier change yet, but the link has.
        settings = read_plan(Link(link.values)).settings
        if value == getattr(settings, name):
            return
        if name == "task":
            new = Settings.for_task(value, cell=settings.cell, seed=settings.seed)
            if settings != Settings.for_task(task.name, cell=settings.cell, seed=settings.seed):
                link.offer_undo("This task's own settings replaced yours.")
        else:
            new = replace(settings, **{name: value})
        _start(progress, new, 0, link)

    def control(box: Box, name: str, **look: Any) -> None:
        field = replace(fields[name], titles=_MENUS.get(name, {}))
        box.control(field, partial(change, name), disabled=name in settings.unused, **look)

    top = box.box()
    control(top, "task")
    if box.has_control("task"):
        top.caption(task.about)
    if task.takes_text:
        help = "Each character is one step. It is read, but never trained on."
        top.text_box("text", "Your own text", help, placeholder="f(a[i], (b + c))")
    grid = box.row(tight=True, align="bottom")
    control(grid, "cell", width=HALF_WIDTH)
    for name, step in _STEPS.items():
        control(grid, name, width=HALF_WIDTH, step=step)
    if box.has_control("versus"):
        _overlay(box, progress)


def _overlay(box: Box, progress: Progress) -> None:
    if progress.other is None:
        box.caption("Change a setting after a run, and its curve stays for comparison.")
        return
    box.caption(f"Dashed curve: {run_label(progress.other[0].settings, progress.plan.settings)}.")
    box.button("Remove the dashed curve", setting({"versus": None}))


def current_experiment(settings: Settings) -> Demonstration | None:
    return next((each for each in EXPERIMENTS if each.settings == settings), None)


def experiments(row: Box, progress: Progress) -> None:
    current = current_experiment(progress.plan.settings)
    for number, each in enumerate(EXPERIMENTS, 1):
        row.button(
            f"**{number}**&ensp;{each.title}",
            partial(_start, progress, each.settings, each.updates),
            key=f"_experiment_{number}",
            look="primary" if each is current else "secondary",
        )


def transport(row: Box, progress: Progress) -> None:
    """Play, Step, Reset, and then the slider or, during play, a bar."""
    last = progress.plan.settings.max_updates

    def play(link: Link) -> None:
        progress.asked_for = None
        if progress.at < progress.reached:
            progress.rewind(progress.at)
            link.put({"at": None})
        else:
            link.put({"updates": min(last, (progress.reached // ROUND + 1) * ROUND)})

    def pause(link: Link) -> None:
        link.put({"updates": progress.reached, "at": progress.at})
        if progress.other:
            link.put({"versus": progress.other[0].name(progress.other[1])})

    ended = progress.at == last
    # Two keys, so that a Pause that arrives just after the end is not taken for Play.
    if progress.playing:
        row.button("Pause", pause, look="primary", width=80)
    else:
        row.button("Play", play, look="primary", width=80, disabled=ended)
    row.button("Step", partial(move_by, progress, 1), disabled=ended)
    row.button("Reset", setting({"updates": 0, "at": None}))
    box = row.box("train_slider", height=56, align="center", live=progress.playing).unrestricted()
    reached, planned = progress.reached, progress.plan.updates
    if progress.playing:
        box.add(ProgressBar(min(1.0, reached / max(1, planned)), f"update {reached} of {planned}"))
    else:
        slider = Field(
            "at", Spec(int, "", 0, max(1, reached), notch=1), progress.at, "Go back through the run"
        )
        box.control(slider, disabled=not reached, shows_label=False, number_format="update %d")


def move_by(progress: Progress, updates: int, link: Link) -> None:
    """Go some updates on or back, and train those that are new."""
    plan = read_plan(Link(link.values))
    here = plan.updates if plan.at is None else plan.at
    # Quick presses add up before the run has caught up, but one during Play starts from the screen.
    if (plan.settings, here) != progress.asked_for:
        here = min(here, progress.reached if plan.settings == progress.plan.settings else 0)
    there = max(0, min(plan.settings.max_updates, here + updates))
    progress.asked_for = plan.settings, there
    link.put({"updates": max(there, min(progress.reached, plan.updates)), "at": there})


def clicked(progress: Progress, link: Link, direction: int) -> None:
    move_by(progress, direction * CLICK, link)
