"""The changes that lead into a lesson and between its parts."""

from nnviz.views.blocks import Change
from nnviz.views.box import Box
from nnviz.views.lessons import shelf
from nnviz.views.link import Link
from nnviz.views.memory import Memory


def going(lesson: str | None = None, step: int = 1, answer: int | None = None) -> Change:
    """The change that opens a step afresh, or with no lesson the list of them."""
    place = {"lesson": lesson, "step": step, "answer": answer} if lesson else {}
    return lambda link: link.jump(place | {"present": link.values.get("present")})


def returning(memory: Memory, lesson: str, step: int | None = None) -> Change:
    """The change that opens a part with the student's answer. By default it is their place."""

    def change(link: Link) -> None:
        opened = shelf.find(memory, lesson)
        steps = opened.lesson.steps if opened else ()
        number = max(1, min(step or memory.lessons.place_in(lesson), len(steps)))
        given = opened and memory.lessons.answers().get(lesson, {}).get(opened.marks[number - 1])
        # A class must not see its teacher's answer.
        is_shown = given and "present" not in link
        choice = steps[number - 1].number_of(given.choice) if given and is_shown else None
        going(lesson, number, choice)(link)

    return change


def ways_in(row: Box, memory: Memory, lesson: str, called: str) -> None:
    def again(link: Link) -> None:
        memory.lessons.retaking.add(lesson)
        going(lesson)(link)

    place, finished = memory.lessons.place_in(lesson), memory.lessons.has_finished(lesson)
    # Start and Continue are one button, since it can be pressed before the record has been read.
    if place > 1 or not finished:
        label = f"Continue {called} at part {place}" if place > 1 else f"Start {called}"
        start, preview = returning(memory, lesson), {"lesson": lesson}
        row.button(label, start, f"_start_{lesson}", look="primary", preview=preview)
    if place > 1 or finished:
        row.button(f"Start {called} again", again, f"_again_{lesson}")
    if finished:
        row.text(":green[**✓ Finished**]")
