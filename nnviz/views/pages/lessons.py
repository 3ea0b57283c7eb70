"""The Lessons page: the list of lessons, loading one's own, and opening a step."""

from collections.abc import Iterator
from functools import partial
from html import escape
from typing import NamedTuple

from nnviz.core.errors import UserError
from nnviz.display import markup
from nnviz.display.glossary import GLOSSARY
from nnviz.files.kinds import Purpose, expect
from nnviz.learn.lessons import NAMES, PATHS, source
from nnviz.learn.lessons.lesson import Lesson, LessonErrors
from nnviz.learn.lessons.parser import decoded
from nnviz.learn.lessons.progress import LessonFile, LessonProgress
from nnviz.views.blocks import PageLink, Panel, Uploader
from nnviz.views.box import Box
from nnviz.views.lessons import shelf
from nnviz.views.lessons.answers import answer_sheet
from nnviz.views.lessons.checking import OpenLesson, check
from nnviz.views.lessons.moving import returning, ways_in
from nnviz.views.lessons.step import show_step
from nnviz.views.link import Link
from nnviz.views.markdown import plain, prose
from nnviz.views.memory import Memory
from nnviz.views.uploads import Upload
from nnviz.views.view import View

MISTAKES_SHOWN = 10


class ListedLesson(NamedTuple):
    name: str
    lesson: Lesson
    called: str  # Its buttons use these words.


def lesson_names(memory: Memory) -> list[str]:
    return [*memory.course, *NAMES, shelf.UPLOAD]


def listed_lessons(memory: Memory) -> list[ListedLesson]:
    """The teacher's lessons, and then ours."""
    called = {name: plain(name) for name in memory.course}
    called |= {name: f"lesson {number}" for number, name in enumerate(NAMES, 1)}
    found = {name: shelf.find(memory, name) for name in called}
    return [
        ListedLesson(name, opened.lesson, called[name]) for name, opened in found.items() if opened
    ]


def read_lesson(data: bytes, name: str) -> Upload:
    """A lesson file, once every view in it has been run and every condition tried."""
    expect(data, Purpose.LESSON)
    try:
        opened = OpenLesson(decoded(data))
        check(opened.lesson)
    except LessonErrors as mistakes:
        lines = [f"Fix {name[:80]} and load it again.", *mistakes.sentences[:MISTAKES_SHOWN]]
        if (more := len(mistakes.sentences) - MISTAKES_SHOWN) > 0:
            lines.append(f"And {more:,} more.")
        raise UserError("\n".join(lines)) from None
    return Upload(name, opened, len(data))


def show(view: View) -> None:
    link, own = view.link, shelf.loaded(view.memory)
    # A link that says only "upload" was made for a browser that holds one file.
    if link.text("lesson") == shelf.UPLOAD and len(own) == 1:
        link.put({"lesson": next(iter(own))})
    name = link.text("lesson")
    if not view.memory.lessons.is_stored and not view.embedded:
        link.inform(
            "This browser cannot store your progress, so it lasts for this visit only. "
            "Download your answers from the list of lessons before you leave."
        )
    if opened := shelf.find(view.memory, name):
        show_step(view, name, opened)
        return
    if shelf.is_a_file(name):
        link.warn("A link does not carry a lesson's file. Load the file below.")
    elif name:
        link.warn(f"There is no lesson {name!r:.40}. Choose one below.")
        link.put({"lesson": None, "step": None})
    if view.memory.lessons.closing:
        view.body.text(_closing_word(view.memory.lessons), "success")
    if not view.presenting:
        view.body.add(PageLink("course", ":blue[Teaching a course? Find your week →]"))
    _list(view)
    _hand_in(view)
    _load(view, own)
    if not view.presenting:
        _glossary(view.body.fold("Glossary"))


def _closing_word(lessons: LessonProgress) -> str:
    left = [str(n) for n, name in enumerate(NAMES, 1) if not lessons.has_finished(name)]
    if left:
        word = "lessons" if len(left) > 1 else "lesson"
        return f"**Lesson finished.** Still to do: {word} {', '.join(left)}."
    return (
        f"**You have finished all {len(NAMES)} lessons.** Every view came from a page in the "
        "menu. Try your own numbers there, or watch a network learn on the Train page."
    )


def _list(view: View) -> None:
    every, count = listed_lessons(view.memory), len(view.memory.course)
    if count:
        view.body.heading("Your course")
        for each, column in zip(every[:count], _columns(view.body), strict=False):
            _card(view, column, each)
    ours = {each.name: each for each in every[count:]}
    for title, names in PATHS.items():
        view.body.heading(title)
        if view.presenting:  # On a projector, there is room for the titles alone.
            row = view.body.row(f"path_{names[0]}", tight=True, align="center")
            for name in names:
                ways_in(row, view.memory, name, f"“{plain(ours[name].lesson.title)}”")
        else:
            columns = view.body.columns(*[1] * max(map(len, PATHS.values())))
            for name, column in zip(names, columns, strict=False):
                _card(view, column, ours[name], f"{NAMES.index(name) + 1}. ")


def _columns(box: Box) -> Iterator[Box]:
    """Places for cards, three to a row. A row is added only when its first place is taken."""
    while True:
        yield from box.columns(1, 1, 1)


def _card(view: View, box: Box, shown: ListedLesson, number: str = "") -> Box:
    card = box.box(layout="card")
    card.text(f"**{number}{plain(shown.lesson.title)}**")
    if not view.presenting:
        card.caption(prose(shown.lesson.about))
    row = card.row(f"ways_{shown.name}", tight=True, align="center")
    ways_in(row, view.memory, shown.name, shown.called)
    return card


def _hand_in(view: View) -> None:
    if view.memory.lessons.answers():
        help = "Your first answer to each question, and the challenges that you solved."
        sheet = partial(answer_sheet, view.memory)
        view.body.download("Download my answers", sheet, "answers.txt", help=help)


def _glossary(box: Box) -> None:
    """Every page explains these under the pointer. Here they can be read by keyboard too."""
    rows = "".join(
        f"<tr><th>{escape(terms.replace('|', ', '))}</th><td>{escape(meaning)}</td></tr>"
        for terms, meaning in GLOSSARY.items()
    )
    box.add(Panel("glossary", markup.table(["term", "meaning"], rows)))


def _load(view: View, own: dict[str, OpenLesson]) -> None:
    memory = view.memory

    def loaded(link: Link) -> None:
        upload = view.uploads.pop("lesson")
        name, awaited = shelf.name_for(upload.content.text), link.text("lesson")
        if name not in own and len(own) >= shelf.MOST_FILES:
            raise UserError(f"A browser keeps {shelf.MOST_FILES} lesson files. Remove one first.")
        memory.lessons.keep_file(name, LessonFile(upload.name, upload.content.text))
        if awaited in (name, shelf.UPLOAD):  # Someone who was sent a link to a step arrives there.
            link.put({"lesson": name})
            return
        returning(memory, name)(link)
        if shelf.is_a_file(awaited):
            link.inform("That link was made for another file, or another version of this one.")

    def remove(name: str, link: Link) -> None:
        memory.lessons.keep_file(name, None)
        memory.opened_files.pop(name, None)
        link.inform("That file was removed. Load it again, and your answers are still there.")

    view.body.heading("Load your own")
    for (name, opened), column in zip(own.items(), _columns(view.body), strict=False):
        title = f"“{plain(opened.lesson.title, 80)}”"
        card = _card(view, column, ListedLesson(name, opened.lesson, title))
        row = card.row(tight=True, align="center")
        row.caption(plain(memory.lessons.files()[name].name, 80))
        row.button("Remove", partial(remove, name), f"_remove_{name}", look="tertiary")
    left, right = view.body.columns(1, 1)
    left.text(
        "A lesson is a plain text file: your words, links copied from this app, and questions. "
        "Edit one of ours to start; `docs/lessons.md` describes every line."
    )
    left.download("Download the first lesson as text", partial(source, NAMES[0]), "lesson.txt")
    help = "This browser remembers it, with your progress. A link does not carry it."
    right.add(Uploader("lesson", "A lesson file", read_lesson, loaded, help, most_megabytes=1))
