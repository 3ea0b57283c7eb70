"""The lessons and runs that a teacher adds to a site."""

import re
from collections.abc import Collection, Sequence
from pathlib import Path

from nnviz.core.errors import UserError, naming_file
from nnviz.models import run_file
from nnviz.site.starting import Course
from nnviz.views.memory import Memory
from nnviz.views.pages import model
from nnviz.views.pages.lessons import lesson_names, read_lesson


def read_course(lessons: Sequence[Path], runs: Sequence[Path]) -> tuple[Course, dict[str, bytes]]:
    """The course and its assets, once every file has been checked."""
    course, assets = Course({}, {}), {}
    for path in lessons:
        name = _name_for(path, [*lesson_names(Memory()), *course.lessons])
        course.lessons[name] = read_lesson(path.read_bytes(), path.name).content.text
    for number, path in enumerate(runs):
        name = _name_for(path, [*model.TITLES, *course.runs])
        course.runs[name] = f"run-{number}.nnviz"
        assets[course.runs[name]] = _run_bytes(path)
    return course, assets


def _run_bytes(path: Path) -> bytes:
    with naming_file(path):
        run_file.check_size(path.stat().st_size)
        if not run_file.is_run(data := path.read_bytes()):
            raise UserError("This is not a run. Make one with nnviz.capture(model, x).save(path).")
        run_file.decode(data)
    return data


def _name_for(path: Path, taken: Collection[str]) -> str:
    name = re.sub(r"\W+", "-", path.stem.lower()).strip("-")
    if not name or name in taken:
        cause = f"{name!r} is taken" if name else "it has no letter or digit"
        raise UserError(f"A file's name becomes its address, and {cause}. Rename {path}.")
    return name
