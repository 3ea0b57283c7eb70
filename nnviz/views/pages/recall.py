"""The Recall page: which memory is good at what?"""

from functools import cache, lru_cache

from nnviz.display.figure import legend_html
from nnviz.learn.recall.kinds import HELP, KINDS, TAPS
from nnviz.learn.recall.learner import ROWS, UPDATES
from nnviz.learn.recall.race import QUESTIONS, Race
from nnviz.learn.recall.results import SEEDS, Results, shipped
from nnviz.learn.recall.tasks import NONE, TASKS, Batch, RecallTask
from nnviz.views import projector
from nnviz.views.blocks import PageLink, Panel, ProgressBar
from nnviz.views.box import Box
from nnviz.views.layer.catalog import page_for
from nnviz.views.link import Link, setting
from nnviz.views.memory import Memory
from nnviz.views.recall import controls, figures, findings, maps
from nnviz.views.recall.preset import keys_to_open
from nnviz.views.view import View

_PRESENTED_CHART = 235


def show(view: View) -> None:
    link, body, is_whole = view.link, view.body, view.body.has_every_control
    top = view.sidebar if view.in_a_lesson else view.headline.unrestricted()
    if projector.fills_screen(view):  # The button that trains stands beside the tasks.
        top = top.row(align="center")
    name = controls.pick_task(top)
    task, race = TASKS[name], _race(link, view.memory)
    results = race.results if race else shipped(name)
    playing, picked = results is None, link.get(controls.KIND)
    size = link.get(controls.example_size(task))
    seed = link.get(controls.EXAMPLE)
    example = task.clear_example(size, seed)
    view.facts = findings.facts(results, picked) if results else {}

    # Another example leaves the results as they are.
    view.headline.steady = True
    above = body.box(steady=True) if is_whole else body
    if results and view.has_panel("answer"):
        above.box("watch").text(("**Your run.** " if race else "") + findings.summary(results))
    elif race and not results:
        words = "Training" if race.is_learning else "Testing at each size"
        above.box("progress", live=True).add(ProgressBar(race.share_done, words))
    beside = _charts(view, above, task, results, race, picked)
    (beside if is_whole else view.sidebar).control(controls.KIND)
    if is_whole:
        controls.training_numbers(beside.row(tight=True), task)
    if is_whole or projector.fills_screen(view):
        controls.training_button(beside if is_whole else top, bool(race), playing)

    if view.has_panel("text"):
        body.add(Panel("example", maps.example_html(task, example)))
    if view.has_panel("diagram"):
        html = _own_maps(race, example, picked) if race else _shipped_maps(name, size, seed, picked)
        (body.box("maps", live=True) if playing else body).add(Panel("maps", html))
    if is_whole:
        _below_the_maps(body, results, example)
        below = body.box(steady=True)
        _example_controls(below.row(align="bottom"), task)
    else:
        below = body
        view.sidebar.control(controls.example_size(task))
    if view.has_panel("values"):
        below.add(Panel("scoreboard", _scoreboard()))
    if is_whole:
        below.caption(_method())


def train(link: Link, memory: Memory) -> Race | None:
    """Take up the race that the link asks for, if any. The host's timer advances it."""
    if race := _race(link, memory):
        memory.race = race
    return race


def _race(link: Link, memory: Memory) -> Race | None:
    """A view never trains. Until a host has taken the race up, it stands at its start."""
    if (course := controls.own_course(link)) is None:
        return None
    race = memory.race
    return race if race and race.course == course else Race(course)


def _own_maps(race: Race, example: Batch, picked: str) -> str:
    if results := race.results:
        return maps.maps_html(results.models, results.units, example, picked)
    learning = {kind: each.model for kind, each in race.learners.items()}
    return maps.maps_html(learning, {}, example, picked)


@lru_cache(maxsize=32)  # The maps trace eight models, and a class looks at the same few examples.
def _shipped_maps(task: str, size: int, seed: int, picked: str) -> str:
    results, example = shipped(task), TASKS[task].clear_example(size, seed)
    return maps.maps_html(results.models, results.units, example, picked)


@cache
def _scoreboard() -> str:
    return findings.scoreboard([shipped(each) for each in TASKS])


def _charts(
    view: View, body: Box, task: RecallTask, results: Results | None, race: Race | None, picked: str
) -> Box:
    """It returns a place beside them for the controls."""
    shares = {"timeline": 9, "equations": 7}
    shares = {panel: share for panel, share in shares.items() if view.has_panel(panel)}
    if not shares:
        return body
    if results:
        figure, about = figures.accuracy_figure(results, picked), "Accuracy by the task's size"
    else:
        assert race is not None
        figure, about = figures.learning_figure(race.learners, task, picked), "Accuracy by update"
    if "timeline" in shares:
        body.add(Panel("key", legend_html(figure)))
    shares |= {"controls": 5} if body.has_every_control else {}
    boxes = dict(zip(shares, body.columns(*shares.values()), strict=True))
    if "timeline" in boxes:
        box = boxes["timeline"].box("accuracy", live=not results)
        view.chart(box, "accuracy", figure, about, _PRESENTED_CHART)
    if "equations" in boxes:
        figure, about = figures.storage_figure(picked), "Numbers stored, by the steps read"
        view.chart(boxes["equations"], "storage", figure, about, _PRESENTED_CHART)
    return boxes.get("controls", body)


def _below_the_maps(body: Box, results: Results | None, example: Batch) -> None:
    has_sources = (example.sources != NONE).any()
    frames = "A frame marks the token that holds the answer. " if has_sources else ""
    body.caption(
        f"In each map, a row shows how much one unit takes from each earlier token. {frames}"
        "Below each map are the model's answers, with the wrong ones struck out."
    )
    if results:
        row = body.row(align="center")
        row.text("Open with its trained weights:")
        for name, kind in KINDS.items():
            keys = keys_to_open(name, results.course, results.units[name], example)
            row.add(PageLink(page_for(kind.layer)[0], f":blue[{kind.title} →]", keys))


def _example_controls(row: Box, task: RecallTask) -> None:
    row.control(controls.example_size(task), width=170, step=1)
    following = (row.link.get(controls.EXAMPLE) + 1) % 10**6
    row.button("Another example", setting({"example": following}))


def _method() -> str:
    return (
        f"Each model is one layer and a Linear head, after {UPDATES} updates of {ROWS} rows. The "
        f"table has the mean and the range of {len(SEEDS)} seeds, each on at least {QUESTIONS:,} "
        f"new questions, and under {findings.SOLVED}% counts as losing. The window reads {TAPS} "
        "steps, and with its head it is linear, so it cannot compare two tokens. "
        "“Decay” and “Delta rule” are linear attention with that option. "
        "Each map is that of the unit that shows the task best. It is an identity for this "
        f"example, not a cause.  \n**The help that they get.** {HELP}"
    )
