"""A student's progress on the list of lessons, before Python has loaded."""

from itertools import product

from nnviz.learn.lessons.progress import LessonProgress
from nnviz.site.drawing import Drawing
from nnviz.views.box import Box
from nnviz.views.fields import spelled
from nnviz.views.lessons.moving import ways_in
from nnviz.views.link import Link
from nnviz.views.memory import Memory
from nnviz.views.pages.lessons import listed_lessons


def every_way_in(drawing: Drawing, memory: Memory) -> dict[str, dict[str, str]]:
    """Each lesson's buttons as HTML for every state, such as "3 false" for part 3, not finished."""
    found: dict[str, dict[str, str]] = {}
    for name, lesson, called in listed_lessons(memory):
        for place, finished in product(range(1, len(lesson.steps) + 1), [False, True]):
            record, row = LessonProgress(), Box(Link())
            if finished:
                record.finish(name)
            record.note(f"place {name}", place)
            ways_in(row, Memory(record), name, called)
            state = f"{place} {spelled(finished)}"
            found.setdefault(name, {})[state] = drawing.draw(row.blocks)
    return found
