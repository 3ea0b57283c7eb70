"""The Train page: a small network learns a task, or fails to."""

import math
from functools import partial

import numpy as np

from nnviz.core.loading import to_bytes
from nnviz.learn.answer_unit import AnswerUnit, answer_unit
from nnviz.learn.training.progress import ROUND, Progress
from nnviz.views import projector
from nnviz.views.blocks import Clicker, PageLink
from nnviz.views.box import Box
from nnviz.views.controls.signal import credit_of, example_of
from nnviz.views.layer.catalog import page_for
from nnviz.views.link import Link
from nnviz.views.markdown import plain
from nnviz.views.memory import Memory
from nnviz.views.menu import PAGES
from nnviz.views.training import controls
from nnviz.views.training.figures import answers_figure, example_figure, loss_figure, run_label
from nnviz.views.training.plan import read_plan
from nnviz.views.view import View

_BADGES = {"learned": "green", "not yet": "gray", "diverged": "red"}
_PRESENTED_ALONE = 430  # With no rows below them, the two charts have this many pixels.


def show(view: View) -> None:
    link, body, plan = view.link, view.body, read_plan(view.link)
    progress = view.memory.training or Progress(plan).finish()
    run, at, task = progress.run, progress.at, progress.run.task

    controls.sidebar(view.sidebar, progress)
    view.headline.text(f"**{task.title}** · {run_label(plan.settings)}")
    if not task.takes_text:
        link.put({"text": None})
    example = example_of(link, task, progress.plan.settings.length, link.text("text"))
    controls.experiments(body.row(tight=True), progress)
    controls.transport(body.row(tight=True, align="center"), progress)
    view.clicker = Clicker(partial(controls.clicked, progress))
    body.box("watch", live=True).text(_verdict(progress))

    span = ROUND * math.ceil(max(1, plan.updates, plan.versus[1] if plan.versus else 0) / ROUND)
    projector.leave_out(view, "timeline")
    height = None if view.has_panel("timeline") else _PRESENTED_ALONE
    left, right = body.columns(5, 4)
    with np.errstate(all="ignore"):  # The verdict reports an overflow.
        figure = loss_figure(run, progress.reached, at, span, progress.other)
        about = "Training and held-out loss by update, beside the baseline"
        view.chart(left.box("loss", live=True), "loss", figure, about, height)
        about = "What the network has learned, beside the truth"
        figure = answers_figure(run, at)
        view.chart(right.box("answers", live=True), "answers", figure, about, height)

    best = None
    if task.kernel is None and not progress.playing and run.verdict(at).state == "learned":
        best = answer_unit(run.layer_at(at), plan.settings)
    if not view.presenting:
        _ways_on(body.row(align="center"), progress, best)
    if view.has_panel("timeline"):
        body.caption(_where_to_look(progress, best))
        about = "One held-out sequence: the input, the answer and the gates at each step"
        with np.errstate(all="ignore"):
            figure = example_figure(run, at, example)
        view.chart(body.box("example", live=True), "example", figure, about)
    if credit := credit_of(task.name):
        body.caption(plain(f"Losses are in standardised units. {credit}"))


def train(link: Link, memory: Memory) -> Progress:
    """Point the visitor's run at their link, and train it for a slice."""
    plan = read_plan(link)
    memory.training = memory.training or Progress(plan)
    memory.training.follow(plan)
    memory.training.advance()
    return memory.training


def _verdict(progress: Progress) -> str:
    """Always two lines, so that the charts below stay where they are."""
    run, at, settings = progress.run, progress.at, progress.plan.settings
    verdict, experiment = run.verdict(at), controls.current_experiment(settings)
    if not progress.plan.updates:
        advice = "Press Play, or run the numbered experiments in order."
    elif verdict.state == "diverged":
        advice = verdict.fix
    elif experiment and progress.plan.updates <= experiment.updates:
        advice = experiment.claim
    elif progress.playing or at < progress.reached:
        advice = run.task.about
    else:
        advice = verdict.fix or "Drag the slider back to see how it got here."
    opening, _, rest = verdict.text.partition(". ")
    badge = f":{_BADGES[verdict.state]}-background[**{plain(opening.removesuffix('.'))}.**]"
    return f"{badge} {plain(rest)}  \n{plain(advice)}"


def _ways_on(row: Box, progress: Progress, best: AnswerUnit | None) -> None:
    """Where the weights at the slider's place can go."""
    run, at, settings = progress.run, progress.at, progress.plan.settings
    model, text = run.model_at(at), row.link.text("text")
    page, keys = page_for(type(model.layer))
    values = {**keys, "weights": run.name(at), **model.layer.options.changed()}
    values |= {"signal": f"task_{settings.task}", "length": settings.length}
    values |= {"text": text} if 0 < len(text) <= run.task.longest else {}
    values |= {"unit": best.unit} if best else {}
    colour = "gray" if progress.playing else "primary"
    label = f":{colour}[Open these weights on the {PAGES[page].title} page →]"
    row.add(PageLink(page, label, values, disabled=progress.playing))
    if "cell" not in settings.unused:
        whole = {"model": run.name(at)} | ({"text": values["text"]} if "text" in values else {})
        label = f":{colour}[With its head, on the Model page →]"
        row.add(PageLink("model", label, whole, disabled=progress.playing))
        same = {name: getattr(settings, name) for name in ("cell", "length", "keep_bias")}
        label = ":blue[Why? See the gradients →]"
        row.add(PageLink("gradients", label, {"signal": "noise", "t": 0} | same))
    row.download(
        f":{colour}[Download these weights]",
        partial(to_bytes, model),
        f"{run.name(at)}.safetensors",
        key="_weights",
        look="tertiary",
        disabled=progress.playing,
    )


def _where_to_look(progress: Progress, best: AnswerUnit | None) -> str:
    if best is None:
        bands = " Each band of a heatmap is one unit." if progress.run.task.kernel is None else ""
        return f"The rows below follow one sequence that training never sees.{bands}"
    keeps = "" if best.keeps is None else f", and its gate keeps {best.keeps:.0%} a step on average"
    return (
        f"**Look at unit {best.unit} below.** Its memory follows the answer best "
        f"(correlation {best.correlation:.2f}){keeps}."
    )
