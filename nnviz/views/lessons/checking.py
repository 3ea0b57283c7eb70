"""Checking and marking a lesson, from the same views that its learners see."""

import time
from collections.abc import Collection, Iterable, Mapping
from dataclasses import replace
from functools import lru_cache

from nnviz.core.errors import UserError
from nnviz.learn.lessons.lesson import (
    Lesson,
    LessonErrors,
    PageState,
    Step,
    instead,
    listed,
    marks_of,
    noting,
)
from nnviz.learn.lessons.marking import Worked, work_out
from nnviz.learn.lessons.parser import parse
from nnviz.views import limits
from nnviz.views.blocks import Player
from nnviz.views.lessons.showable import SHOWABLE, keys_of
from nnviz.views.link import Link
from nnviz.views.memory import Memory
from nnviz.views.resolve import page_function
from nnviz.views.uploads import Uploads
from nnviz.views.view import View


def _unknown(what: str, words: Iterable[str], known: Collection[str], page: str) -> None:
    for word in words:
        if word not in known:
            fix = instead(word, known)
            raise UserError(f"In a lesson, the {page} page has no {what} “{word[:40]}”. {fix}")


def _check_names(state: PageState, found: list[tuple[int, str]]) -> None:
    if state.page not in SHOWABLE:
        cause = f"A lesson cannot show a page “{state.page[:40]}”. {instead(state.page, SHOWABLE)}"
        found.append((state.number, f"{cause} A view reads like: lstm?weights=latch&t=2"))
        return
    with noting(found, state.panels.number):
        _unknown("panel", listed(state.panels), SHOWABLE[state.page].panels, state.page)
    with noting(found, state.number):
        _unknown("key", keys_of(state), SHOWABLE[state.page].keys, state.page)
        if "upload" in (state.values.get(key, "").lower() for key in ("weights", "signal")):
            raise UserError("A lesson does not carry uploads. Use a preset, or type the numbers.")


def _view_of(state: PageState, inherited: Mapping[str, str]) -> View:
    """Whatever its page would warn of is a mistake in the lesson."""
    view = View(Link(keys_of(state)), Uploads(), Memory(), controls=(), panels=())
    view.fill(page_function(state.page))
    asked = state.values.get("weights", "").lower()
    replaced = bool(asked) and view.link.text("weights") != asked
    for kind, sentence in view.notices:
        if kind in ("warning", "error") or replaced:
            raise UserError(sentence)
    # A page quietly moves a position that is past its end, but a lesson's words count on it.
    for player in view.blocks(Player):
        if player.position["t"] >= player.scene.steps and state.values["t"] != inherited.get("t"):
            last = player.scene.steps - 1
            raise UserError(f"t={player.position['t']} is past its last step, which is {last}.")
    for key in "layer", "row":
        written = state.values.get(key, "")
        if (
            written.isdecimal()
            and written != inherited.get(key)
            and int(written) > view.link.index(key, lowest=-1)
        ):
            raise UserError(
                f"{key}={written} is past its last {key}, which is {view.link.text(key)}."
            )
    return view


def worked_out(step: Step) -> Worked:
    """Raises LessonErrors."""
    found: list[tuple[int, str]] = []
    states = [step.opening, step.revealed]
    for state in states:
        _check_names(state, found)
    if (page := step.revealed.page) in SHOWABLE:
        with noting(found, step.controls.number):
            _unknown("control", listed(step.controls), SHOWABLE[page].controls, page)
    if found:
        raise LessonErrors(found)
    views = []
    for state in states:
        try:
            views.append(_view_of(state, {} if state is step.opening else step.opening.values))
        except UserError as error:
            fix = "Set the view up on its own page, and copy the link again."
            raise LessonErrors([(state.number, f"This view does not run. {fix} {error}")]) from None
    opening, revealed = views
    return replace(work_out(step, opening.facts, revealed.facts), lasting=revealed.lasting)


def check(lesson: Lesson) -> None:
    """Raises LessonErrors, with those of every step."""
    found: list[tuple[int, str]] = []
    deadline = time.thread_time() + limits.LESSON_SECONDS
    for step in lesson.steps:
        if time.thread_time() > deadline:
            cause = f"The views before this step take over {limits.LESSON_SECONDS} s to run."
            found.append((step.title.number, f"{cause} Use smaller layers, or split the lesson."))
            break
        with noting(found, step.title.number):
            worked_out(step)
    if found:
        raise LessonErrors(found)


class OpenLesson:
    """A lesson and its text. It remembers how its latest steps were marked."""

    def __init__(self, text: str, remembered_steps: int = 1) -> None:
        self.text, self.lesson = text, parse(text)
        self.marks = marks_of(self.lesson)
        self.worked_out = lru_cache(maxsize=remembered_steps)(self._worked_out)

    def _worked_out(self, number: int) -> Worked:
        """It comes from the views as written, so that using a control never changes the answer."""
        return worked_out(self.lesson.steps[number - 1])
