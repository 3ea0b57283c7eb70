"""The Course page: for each topic, the lessons to set, a view to project and a worksheet."""

from collections.abc import Sequence
from urllib.parse import parse_qsl

from nnviz.learn.course import TOPICS, Offer
from nnviz.learn.lessons import NAMES, shipped
from nnviz.views.blocks import PageLink
from nnviz.views.box import Box
from nnviz.views.markdown import plain
from nnviz.views.view import View

_SHARES = 4, 4, 4, 4


def show(view: View) -> None:
    body = view.body
    body.caption("Find your week. Open a view, and its *Copy link* gives a QR code for the class.")
    for topic in TOPICS:
        about, lessons, project, paper = body.box(layout="card").columns(*_SHARES)
        about.text(f"**{topic.title}**  \n{topic.question}")
        _list_lessons(lessons, topic.lessons)
        project.add(_link("To present", topic.view, present="1"))
        paper.add(_link("Worksheet", topic.worksheet, present="1", panels="diagram,worksheet"))
    about, lessons, *_ = body.box(layout="card").columns(*_SHARES)
    about.text("**For a project**  \nWhat has a trained model learned?")
    placed = {name for topic in TOPICS for name in topic.lessons}
    _list_lessons(lessons, [name for name in NAMES if name not in placed])


def _list_lessons(column: Box, names: Sequence[str]) -> None:
    box = column.box(tight=True)
    for name in names:
        title = f"Lesson {NAMES.index(name) + 1}: {plain(shipped(name).title)}"
        box.add(PageLink("lessons", f":blue[{title}]", {"lesson": name}))


def _link(use: str, offer: Offer, **keys: str) -> PageLink:
    page, _, query = offer.address.partition("?")
    return PageLink(page, f":blue[{use}: {offer.title}]", dict(parse_qsl(query)) | keys)
