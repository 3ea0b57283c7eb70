"""One step of a lesson: its card, beside the real page's view."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

from nnviz.core.options import Spec
from nnviz.display.squeezing import squeeze
from nnviz.learn.lessons import NAMES
from nnviz.learn.lessons.expression import Facts, Scope
from nnviz.learn.lessons.lesson import Step, listed
from nnviz.learn.lessons.marking import Marked, Worked, progress
from nnviz.learn.lessons.progress import Reached, StudentAnswer
from nnviz.views.blocks import Change, Chart, Clicker, Player, ProgressBar, Text
from nnviz.views.box import Box
from nnviz.views.fields import Field, whole
from nnviz.views.lessons.checking import OpenLesson
from nnviz.views.lessons.moving import going, returning
from nnviz.views.lessons.showable import keys_of, panels_of
from nnviz.views.link import BROWSING_KEYS, PLAYER_KEYS, Link, setting
from nnviz.views.markdown import plain, prose
from nnviz.views.resolve import page_function
from nnviz.views.view import PLAYER_PANELS, View

_OWN_KEYS = ("lesson", "step", "answer", "present", "embed")
# On a projector, a chart has this many pixels of height alone, and below a diagram.
_CHART_ALONE, _CHART_BELOW_DIAGRAM = 488, 230


def show_step(view: View, name: str, opened: OpenLesson) -> None:
    link, steps = view.link, opened.lesson.steps
    record = view.memory.lessons
    if "step" not in link and record.place_in(name) > 1 and not (view.presenting or view.embedded):
        returning(view.memory, name)(link)
    number = link.pin(whole("step", "", "", 1, 1, len(steps)))
    step, worked = steps[number - 1], opened.worked_out(number)
    answer = link.get(whole("answer", "", "", 0, 0, len(step.choices)))
    predicting = bool(step.choices) and not answer
    view.headline.heading(plain(opened.lesson.title, 80))

    kept = StudentAnswer(opened.marks[number - 1], step.title.text)

    def give_answer(choice: int, link: Link) -> None:
        """Only this makes a first answer. A link or a clicker that shows one does not."""
        written, shown = step.choices[choice - 1].label.text, worked.choices[choice - 1]
        seen = replace(kept, question=worked.ask, label=shown.label, is_right=shown.holds)
        record.answer(name, replace(seen, choice=written))
        going(name, number, choice)(link)

    left, right = view.body.box("lesson").columns(*(40, 60) if view.presenting else (34, 66))
    card = left.box("lesson_card")
    words, controls, outcome, onward = (card.box() for _ in range(4))
    words.add(ProgressBar(number / len(steps), f"Part {number} of {len(steps)}"))
    words.heading(plain(step.title.text, 80))
    words.text(prose(worked.say))
    if step.choices:
        _question(words, worked, answer, give_answer, f"{name}_{number}")

    shown = _page_view(view, step, worked, predicting)
    controls.blocks, view.trace, view.facts = shown.sidebar.blocks, shown.trace, shown.facts
    stage = right.box("lesson_view")
    stage.box("lesson_code").blocks = [
        each for each in shown.headline.blocks if isinstance(each, Text)
    ]
    for block in shown.body.blocks:
        if not isinstance(block, Player):
            stage.add(block)
        elif any(map(shown.has_panel, [*PLAYER_PANELS, "timeline", "map", "mixing"])):
            # The browser's Back button changes the step too, and the player must follow.
            stage.add(replace(block, subject=f"{name} {number} {predicting}"))
    if view.presenting:
        room = _CHART_BELOW_DIAGRAM if shown.has_panel("diagram") else _CHART_ALONE
        for chart in shown.blocks(Chart):
            squeeze(chart.figure, room)

    solved = bool(step.goals) and _challenge(
        outcome, step, worked, shown.facts, going(name, number)
    )
    view.reached = Reached(name, number, number == len(steps), kept if solved else None)
    unanswered = worked if predicting else None
    view.clicker = Clicker(partial(_clicked, name, number, len(steps), unanswered))
    unfinished = predicting or (bool(step.goals) and not solved)
    row = onward.row("lesson_navigation", tight=True)
    _navigation(view, row, name, number, len(steps), unfinished, unanswered)


def _right_choice(worked: Worked) -> Marked:
    return next(each for each in worked.choices if each.holds)


def _clicked(
    name: str, number: int, count: int, unanswered: Worked | None, link: Link, direction: int
) -> None:
    """A clicker's forward button first shows the answer, and then goes to the next part."""
    if direction > 0 and unanswered:
        right = unanswered.choices.index(_right_choice(unanswered)) + 1
        going(name, number, right)(link)
    elif 1 <= number + direction <= count:
        going(name, number + direction)(link)


def _page_view(view: View, step: Step, worked: Worked, predicting: bool) -> View:
    """The step's view as it is written, but for what the learner can change on screen."""
    link, state = view.link, step.opening if predicting else step.revealed
    sliders = {} if predicting else dict(zip(step.sliders, worked.starts, strict=True))
    controls = [] if predicting else [*listed(step.controls), *(each.key for each in sliders)]
    panels, written = panels_of(state), keys_of(state)
    free = [*_OWN_KEYS, *BROWSING_KEYS, *controls]
    if "weights" in panels or "whatif" in panels:
        free += ["edit", "force"] if "whatif" in panels else ["edit"]
    if "t" in link:
        # The player has taken over, and it leaves out the keys that are 0.
        written = {key: value for key, value in written.items() if key not in PLAYER_KEYS}
    own = link.only(free)
    link.values = {key: own[key] for key in _OWN_KEYS if key in own} | dict(written) | own

    shown = View(link, view.uploads, view.memory, controls, panels, view.presenting)
    shown.in_a_lesson = True
    # On the card a credit parts the question from Next, but a projector has no other room for it.
    shown.credits = shown.sidebar if view.presenting else shown.body
    # A slider has a key of its own in the link. It counts as an edit only while the page runs.
    edits, box = link.values.get("edit"), shown.sidebar.box()
    if edits and "edit" not in own and not predicting:
        link.put({"edit": worked.lasting(edits)})
    for slider, start in sliders.items():
        notch = 0.5 if slider.high - slider.low > 10 else (slider.high - slider.low) / 40
        spec = Spec(float, "", slider.low, slider.high, notch=notch)
        if (value := box.control(Field(slider.key, spec, start, prose(slider.label)))) != start:
            link.put({"edit": f"{link.text('edit')};{worked.lasting(f'{slider.key}:{value}')}"})
    shown.fill(page_function(state.page))
    link.put({"edit": edits})
    return shown


def _question(
    box: Box, worked: Worked, answer: int, give: Callable[[int, Link], None], part: str
) -> None:
    box.text(f"**Predict.** {prose(worked.ask)}")
    # The buttons stay, so that the keyboard keeps its place and the other replies can be read.
    buttons = box.box("lesson_choices")
    for number, option in enumerate(worked.choices, 1):
        mark = "✓ " if answer and option.holds else "✗ " if number == answer else ""
        change = setting({"answer": number}) if answer else partial(give, number)
        # The key names the part, or a click that comes late would answer the next part's question.
        key = f"_choice_{number}_{part}"
        buttons.button(mark + prose(option.label), change, key, width="stretch")
    if not answer:
        return
    chosen, right = worked.choices[answer - 1], _right_choice(worked)
    if not chosen.holds:
        box.text(f"**Not quite.** {prose(chosen.reply)}", "warning")
    box.text(f"**{'Right' if chosen.holds else 'The answer'}.** {prose(right.reply)}", "success")


def _challenge(box: Box, step: Step, worked: Worked, facts: Facts, restart: Change) -> bool:
    """Show how far the learner is, and say whether it is solved."""
    scope = Scope(facts, worked.opening)
    goals = progress(step, scope)
    for goal in goals:
        box.text(f"{':green[**✓ Met:**]' if goal.holds else '**○ To do:**'} {prose(goal.label)}")
    if all(goal.holds for goal in goals):
        box.text(f"**Solved.** {prose(scope.filled(step.done.text, '?'))}", "success")
        return True
    row = box.row(tight=True)
    if worked.hint:
        row.box(layout="popover", title="Hint").text(prose(worked.hint))
    row.button("Start over", restart)
    return False


def _navigation(
    view: View,
    row: Box,
    name: str,
    number: int,
    count: int,
    unfinished: bool,
    unanswered: Worked | None,
) -> None:
    later = NAMES[NAMES.index(name) + 1 :] if name in NAMES else ()

    def finish(link: Link) -> None:
        lessons, following = view.memory.lessons, later[0] if later else None
        lessons.finish(name)
        lessons.closing = following is None
        (returning(view.memory, following) if following else going())(link)

    label, onward = "Next", returning(view.memory, name, number + 1)
    if name in view.memory.lessons.retaking:
        onward = going(name, number + 1)
    if number == count:
        label, onward = "Next lesson" if later else "Finish", finish

    def go_on(link: Link) -> None:
        onward(link)
        if unanswered:
            # The answer is what the part was for, so someone who skips it still gets to read it.
            right = _right_choice(unanswered)
            answer = f"{right.label}. {right.reply}".replace("**", "").replace("`", "")
            link.inform(f"The answer that you skipped: {answer}")

    before, after = ({"lesson": name, "step": number + move} for move in (-1, 1))
    back = returning(view.memory, name, number - 1)
    row.button("Back", back, disabled=number == 1, preview=before)
    row.button(
        label, go_on, "_onward", look="secondary" if unfinished else "primary", preview=after
    )
    row.button("All lessons", going(), look="tertiary")
