"""The views that the build works out, so that they are shown before Python has loaded."""

import json
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple
from urllib.parse import parse_qsl, urlencode, urlsplit

from nnviz.core.errors import UserError
from nnviz.learn.lessons.parser import decoded
from nnviz.site.host import Host
from nnviz.site.starting import Course
from nnviz.views.blocks import PageLink
from nnviz.views.memory import Memory
from nnviz.views.menu import PAGES, page_in
from nnviz.views.pages.lessons import listed_lessons
from nnviz.views.resolve import resolve

MOST_LINKS = 500


class Opening(NamedTuple):
    page: str
    query: str


def read_links(paths: Sequence[Path]) -> list[str]:
    """Each file has a link on each line. Empty lines are skipped, and those that start with #."""
    links = []
    for path in paths:
        try:
            lines = map(str.strip, decoded(path.read_bytes()).splitlines())
        except UserError:
            raise UserError(f"{path} must be a short text file with a link on each line.") from None
        links += [line for line in lines if line and not line.startswith("#")]
    return links


def teachers_openings(links: Sequence[str], new_memory: Callable[[], Memory]) -> list[Opening]:
    """Each link, as a page and for a frame. One that would open with a warning is refused."""
    if len(links) > MOST_LINKS:
        raise UserError(f"There are {len(links):,} links to prebuild. The limit is {MOST_LINKS}.")
    found = []
    for link in links:
        page, query = _opening_for(link)
        host = Host(new_memory())
        host.answer(json.dumps({"open": page, "query": query}))
        if faults := [text for kind, text in host.visit.notices if kind == "warning"]:
            raise UserError(f"The link {link!r:.200} has a mistake. {faults[0]}")
        keys = [pair for pair in parse_qsl(query, keep_blank_values=True) if pair[0] != "embed"]
        # The page's own snippet for a frame leaves out presenter mode.
        framed = [pair for pair in keys if pair[0] != "present"] + [("embed", "1")]
        found += [Opening(page, each) for each in (query, urlencode(keys), urlencode(framed))]
    return found


def _opening_for(link: str) -> Opening:
    """The link may be the app's or a site's, and whole or only its end."""
    try:
        address = urlsplit(link)
    except ValueError:
        raise UserError(f"{link!r:.200} is not a link. Copy it again.") from None
    page = page_in(address.path)
    if page in ("", "."):
        page = "home"
    if page not in PAGES:
        raise UserError(f"The link {link!r:.200} names no page. There are {', '.join(PAGES)}.")
    return Opening(page, address.query)


def own_openings(course: Course) -> list[Opening]:
    lessons = [Opening("lessons", urlencode({"lesson": name})) for name in course.lessons]
    return lessons + [Opening("model", urlencode({"model": name})) for name in course.runs]


def usual_openings(course: Course, memory: Memory) -> Iterator[Opening]:
    for page in PAGES:
        yield from [Opening(page, ""), Opening(page, "embed=1")]
    yield from own_openings(course)
    for link in resolve("course", {}).blocks(PageLink):
        if link.page != "lessons":
            yield Opening(link.page, urlencode(link.values))
    for name, lesson, _ in listed_lessons(memory):
        yield Opening("lessons", urlencode({"lesson": name}))
        for step in range(1, len(lesson.steps) + 1):
            yield Opening("lessons", urlencode({"lesson": name, "step": step}))


def frames(
    openings: Sequence[Opening], new_memory: Callable[[], Memory]
) -> tuple[dict[str, bytes], list[list[str]]]:
    """The frames by their files' names, and a row [page, query, name] for each link to one."""
    names: dict[str, str] = {}  # Links that give the same frame share its file.
    rows = []
    for page, query in dict.fromkeys(openings):
        frame = Host(new_memory()).answer(json.dumps({"open": page, "query": query}))
        name = names.setdefault(frame, f"opening-{len(names)}.json")
        # A reload or a copied link has the keys that the view filled in.
        filled_in = json.loads(frame)["query"]
        rows += [[page, each, name] for each in dict.fromkeys([query, filled_in])]
    return {name: frame.encode() for frame, name in names.items()}, rows
