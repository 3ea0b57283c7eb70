"""A step's words with their numbers filled in, and which of its claims hold."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from nnviz.core.errors import UserError
from nnviz.learn.lessons.expression import Facts, Scope
from nnviz.learn.lessons.lesson import Claim, LessonErrors, Slider, SourceLine, Step, noting


@dataclass(frozen=True)
class Marked:
    label: str
    holds: bool
    reply: str


@dataclass(frozen=True)
class Worked:
    """What a step comes to as written, before the learner touches a control."""

    say: str
    ask: str
    hint: str
    choices: list[Marked]
    starts: list[float]  # The sliders start at these values.
    opening: Facts
    # It fits the step's edits to any sizes that a learner sets.
    lasting: Callable[[str], str] = str


def _start(slider: Slider, scope: Scope) -> float:
    place = f"{slider.name}{list(slider.index)}"
    value = scope.value(f"{slider.name.replace('.', '_')}{list(slider.index)}")
    if value.ndim:
        raise UserError(f"{place} is a whole row. Give an index for each axis, as in [0, 1].")
    if not slider.low <= value <= slider.high:
        raise UserError(f"{place} starts at {value:g}. Widen the slider's range to include it.")
    return float(value)


def work_out(step: Step, opening: Facts, revealed: Facts) -> Worked:
    """Raises LessonErrors, with every line that does not work."""
    found: list[tuple[int, str]] = []
    first, then = Scope(opening, opening), Scope(revealed, opening)

    def tried(work: Callable[[str], Any], line: SourceLine) -> Any:
        with noting(found, line.number):
            return work(line.text)

    def marked(claims: Sequence[Claim]) -> list[Marked]:
        return [
            Marked(
                tried(then.filled, claim.label),
                tried(then.holds, claim.when),
                tried(then.filled, claim.reply),
            )
            for claim in claims
        ]

    say, ask, hint, _ = (tried(first.filled, x) for x in (step.say, step.ask, step.hint, step.done))
    choices, goals, starts = marked(step.choices), marked(step.goals), []
    for slider in step.sliders:
        with noting(found, slider.number):
            starts.append(_start(slider, then))
    if found:
        raise LessonErrors(found)
    right = [str(c.when.number) for c, m in zip(step.choices, choices, strict=True) if m.holds]
    if choices and len(right) != 1:
        which = f"those on lines {' and '.join(right)} do" if right else "none does"
        fix = "Change a when: line or the reveal."
        raise LessonErrors([(step.ask.number, f"Exactly one choice must hold, but {which}. {fix}")])
    if goals and all(goal.holds for goal in goals):
        fix = "Change the view or a when: line."
        raise LessonErrors(
            [(step.goals[0].label.number, f"Every goal is met from the start. {fix}")]
        )
    return Worked(say, ask, hint, choices, starts, opening)


def progress(step: Step, scope: Scope) -> list[Marked]:
    """The goals on the learner's view. One that cannot be worked out there is not met."""
    goals = []
    for goal in step.goals:
        holds = False
        with suppress(UserError):
            holds = scope.holds(goal.when.text)
        goals.append(Marked(scope.filled(goal.label.text, "?"), holds, ""))
    return goals
