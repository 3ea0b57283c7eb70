"""The Lessons page: the list of lessons, loading one's own, and opening a step."""

from collections.abc import Iterator
from functools import cache, partial
from html import escape

from nnviz.core.errors import UserError
from nnviz.display import markup
from nnviz.display.glossary import GLOSSARY
from nnviz.learn.lessons import NAMES, shipped, source
from nnviz.learn.lessons.lesson import Lesson, Mistakes
from nnviz.learn.lessons.parser import decoded
from nnviz.learn.lessons.progress import LessonProgress
from nnviz.views.blocks import Panel, Text, Uploader
from nnviz.views.box import Box
from nnviz.views.lessons.answers import answer_sheet
from nnviz.views.lessons.checking import OpenLesson, check
from nnviz.views.lessons.step import going, show_step
from nnviz.views.link import Link
from nnviz.views.markdown import plain, prose
from nnviz.views.memory import Memory
from nnviz.views.uploads import Upload
from nnviz.views.view import View

UPLOAD = "upload"
MISTAKES_SHOWN = 10


@cache
def _opened(text: str) -> OpenLesson:
    return OpenLesson(text, remembered_steps=20)


def lesson_names(memory: Memory) -> list[str]:
    return [*memory.course, *NAMES, UPLOAD]


def _find(view: View, name: str) -> OpenLesson | None:
    if name == UPLOAD:
        own = view.uploads.get("lesson")
        return own.content if own else None
    text = source(name) if name in NAMES else view.memory.course.get(name)
    return _opened(text) if text else None


def read_lesson(data: bytes, name: str) -> Upload:
    """A lesson file, once every view in it has been run and every condition tried."""
    try:
        opened = OpenLesson(decoded(data))
        check(opened.lesson)
    except Mistakes as mistakes:
        lines = [f"Fix {name[:80]} and load it again.", *mistakes.sentences[:MISTAKES_SHOWN]]
        if (more := len(mistakes.sentences) - MISTAKES_SHOWN) > 0:
            lines.append(f"And {more:,} more.")
        raise UserError("\n".join(lines)) from None
    return Upload(name, opened, len(data))


def show(view: View) -> None:
    link, name, own = view.link, view.link.text("lesson"), view.uploads.get("lesson")
    if opened := _find(view, name):
        show_step(view, name, opened)
    else:
        if name == UPLOAD:
            link.warn("A link does not carry a lesson's file. Load the file below.")
        elif name:
            link.warn(f"There is no lesson {name!r:.40}. Choose one below.")
            link.put({"lesson": None, "step": None})
        if view.memory.lessons.closing:
            view.body.add(Text(_closing_word(view.memory.lessons), "success"))
        _course(view)
        _list(view)
        _hand_in(view)
        _load(view, own)
        if not view.presenting:
            _glossary(view.body.fold("Glossary"))


def _closing_word(lessons: LessonProgress) -> str:
    left = [str(number) for number, name in enumerate(NAMES, 1) if name not in lessons.finished]
    if left:
        word = "lessons" if len(left) > 1 else "lesson"
        return f"**Lesson finished.** Still to do: {word} {', '.join(left)}."
    return (
        f"**You have finished all {len(NAMES)} lessons.** Every view came from a page in the "
        "menu. Try your own numbers there, or watch a network learn on the Train page."
    )


def _ways_in(box: Box, lessons: LessonProgress, name: str, called: str) -> None:
    number, finished = lessons.left_at.get(name, 1), name in lessons.finished
    row = box.row(tight=True, align="center")
    if number > 1:
        label = f"Continue {called} at part {number}"
        row.button(label, going(name, number), f"_continue_{name}", look="primary")
    begun = finished or number > 1
    label = f"Start {called} again" if begun else f"Start {called}"
    row.button(label, going(name), f"_start_{name}", look="secondary" if begun else "primary")
    if finished:
        row.text(":green[**✓ Finished**]")


def _course(view: View) -> None:
    if not view.memory.course:
        return
    view.body.heading("Your course")
    for (name, text), column in zip(view.memory.course.items(), _columns(view.body), strict=False):
        _card(view, column, name, _opened(text).lesson, plain(name))
    view.body.heading("From nnviz")


def _list(view: View) -> None:
    for number, (name, column) in enumerate(zip(NAMES, _columns(view.body), strict=False), 1):
        _card(view, column, name, shipped(name), f"lesson {number}", f"{number}. ")


def _columns(box: Box) -> Iterator[Box]:
    """Places for cards, three to a row. A row is added only when its first place is taken."""
    while True:
        yield from box.columns(1, 1, 1)


def _card(view: View, box: Box, name: str, lesson: Lesson, called: str, number: str = "") -> None:
    card = box.box(layout="card")
    card.heading(number + plain(lesson.title))
    if not view.presenting:  # On a projector, the titles alone fill the screen.
        card.text(prose(lesson.about))
    _ways_in(card, view.memory.lessons, name, called)


def _hand_in(view: View) -> None:
    lessons = view.memory.lessons

    def sheet() -> str:
        begun = {name for name, _ in lessons.answers}
        found = {name: _find(view, name) for name in lesson_names(view.memory) if name in begun}
        return "\n".join(answer_sheet(name, each, lessons) for name, each in found.items() if each)

    if lessons.answers:
        help = "Your first answer to each question, and the challenges that you solved."
        view.body.download("Download my answers", sheet, "answers.txt", help=help)


def _glossary(box: Box) -> None:
    """Every page explains these under the pointer. Here they can be read by keyboard too."""
    rows = "".join(
        f"<tr><th>{escape(terms.replace('|', ', '))}</th><td>{escape(meaning)}</td></tr>"
        for terms, meaning in GLOSSARY.items()
    )
    box.add(Panel("glossary", markup.table(["term", "meaning"], rows)))


def _load(view: View, own: Upload | None) -> None:
    def loaded(link: Link) -> None:
        view.memory.lessons.forget(UPLOAD)
        # Someone who was sent a link to a step of this file arrives there.
        if link.text("lesson") != UPLOAD:
            going(UPLOAD)(link)

    view.body.heading("Load your own")
    left, right = view.body.columns(1, 1)
    left.text(
        "A lesson is a plain text file: your words, links copied from this app, and questions. "
        "Edit one of ours to start; `docs/lessons.md` describes every line."
    )
    left.download("Download the first lesson as text", partial(source, NAMES[0]), "lesson.txt")
    help = "This browser remembers it, with your progress. A link does not carry it."
    right.add(Uploader("lesson", "A lesson file", read_lesson, loaded, help, most_megabytes=1))
    if own:
        lesson = own.content.lesson
        _ways_in(right, view.memory.lessons, UPLOAD, f"“{plain(lesson.title, 80)}”")
        right.text(prose(lesson.about))
