"""What every host keeps for one visitor: their link, its history, and the notices."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any, NamedTuple
from urllib.parse import parse_qsl, urlencode, urlsplit

from nnviz.core.errors import UserError
from nnviz.learn.training.progress import Progress
from nnviz.views.blocks import Button, Uploader
from nnviz.views.link import BROWSING_KEYS, PLAYER_KEYS, Link, Notice
from nnviz.views.memory import Memory
from nnviz.views.menu import PAGES, menu_html
from nnviz.views.resolve import resolve
from nnviz.views.training.plan import read_plan
from nnviz.views.uploads import Uploads
from nnviz.views.view import View

UNDO_STEPS = 100
MOST_NOTICES = 8  # A host shows no more than this many.


class Event(NamedTuple):
    """Someone used a block of the view that was on screen."""

    block: Any
    value: tuple[Any, ...]


class Visit:
    """Widgets hold no state of their own. Using one is an event, and an event edits the link."""

    def __init__(self) -> None:
        self.uploads, self.memory = Uploads(), Memory()
        self.page = ""
        self.values: dict[str, str] = {}
        self.view: View | None = None
        self.events: list[Event] = []
        self.notices: list[Notice] = []  # They stay until the next change.
        self.toasts: list[Notice] = []
        self.history: list[dict[str, str]] = []
        self.changes = 0  # It counts the events, so that a panel can tell that its own arrived.
        self.moves = 0  # It rises whenever the link, rather than the player, decides the position.
        self.shared: tuple[str, bool] | None = None  # The link on show, and whether it was copied.
        self._may_be_stale = False  # The link on show has not been compared with the view yet.
        self._to_copy = ""  # It replaces a copied link that was stale.
        self.ahead = False  # The values have changed since the host last wrote the address.
        self._last_values: dict[str, dict[str, str]] = {}  # By page.

    def turn_to(self, page: str, values: dict[str, str]) -> None:
        """Open another page, which starts a new history."""
        self.moves += 1 if self.page else 0
        resumed = self._last_values.get(page) if PAGES[page].resumes else None
        self.page, self.view, self.events, self.history, self.shared = page, None, [], [], None
        self.arrive(values or resumed or {})

    def arrive(self, values: dict[str, str]) -> None:
        """Take up a link that came from the browser."""
        if _choices_in(values) != _choices_in(self.values) or self.view is None:
            self.notices = []
        self.values = values

    def apply_events(self) -> str | None:
        """If an event leads to another page, this returns that page, and `values` are its keys."""
        # Typing in a box and pressing a button can arrive together, and the typing came first.
        self.events.sort(key=lambda event: isinstance(event.block, Button))
        view = self.view
        while self.events:
            block, value = self.events.pop(0)
            if view is None or view.link.values != self.values:
                view = self.resolved()
            link = view.use(_twin_in(view, block), *value)
            if link.leads_to:
                self._last_values[self.page] = self.values
                self.values, self.page = link.values, ""
                self.moves += 1
                return link.leads_to
            self.accept(link)
        return None

    def accept(self, link: Link) -> None:
        """Make a changed link the present one."""
        if _choices_in(link.values) != _choices_in(self.values):
            self.history = [*self.history[-UNDO_STEPS:], self.values]
        if not self.ahead:
            self.notices = []
        self.values, self.ahead = link.values, True
        self.notices += link.notices
        if self.page != "lessons":  # A lesson fits on one screen, so its notices are in view.
            self.toasts += link.notices
        self.changes += 1
        self.moves += link.moves_player

    def refuse(self, error: UserError) -> None:
        """Someone entered a value that its control does not take."""
        link = Link(self.values)
        link.warn(f"{error} It stays as it was.")
        self.accept(link)

    def take_file(self, uploader: Uploader, data: bytes, name: str) -> None:
        if self.view:
            uploader = _twin_in(self.view, uploader)
        self.events.append(Event(_Taking(uploader, self.uploads, data, name), ()))

    def put(self, values: Mapping[str, Any]) -> None:
        """Set keys that the browser knows better, such as the player's. The notices stay."""
        link = Link(self.values)
        link.put(values)
        self.values, self.ahead = link.values, self.ahead or link.values != self.values

    def take_position(self, position: Mapping[str, Any]) -> None:
        """Put where the player stands into the link."""
        self.put({key: position.get(key) or (None if key == "why" else 0) for key in PLAYER_KEYS})

    def undo(self) -> None:
        if self.history:
            looking = {key: value for key, value in self.values.items() if key in BROWSING_KEYS}
            self.values = _choices_in(self.history.pop()) | looking
            self.notices, self.ahead = [], True

    def train_a_slice(self) -> Progress:
        """Point the visitor's run at their link, and take the first slice."""
        plan = read_plan(Link(self.values))
        progress = self.memory.training = self.memory.training or Progress(plan)
        progress.follow(plan)
        progress.advance()
        return progress

    def resolved(self) -> View:
        return resolve(self.page, self.values, self.uploads, self.memory)

    def settle(self, view: View) -> None:
        """Adopt a view, with the link as it has tidied it."""
        self.view, self.values = view, view.link.values
        self.notices = list(dict.fromkeys([*self.notices, *view.notices]))
        self._last_values[self.page] = self.values
        if view.reached:
            self.memory.lessons.reach(view.reached)
        if self.shared and self._may_be_stale:
            self._may_be_stale = False
            self._bring_up_to_date(self.shared[0])

    def _bring_up_to_date(self, copied: str) -> None:
        """A link that is copied right after a change comes from an address that lacks it."""
        parts = urlsplit(copied)
        given = dict(parse_qsl(parts.query, keep_blank_values=True))
        if _choices_in(given) != _choices_in(self.values):
            position = {key: given[key] for key in PLAYER_KEYS if key in given}
            self._to_copy = parts._replace(query=urlencode(self.values | position)).geturl()
            self.shared = self._to_copy, False

    # display/static/toolbar.js is given the first of these, and sends its messages to the second.

    def toolbar(self, view: View, address_of: Callable[[str], str]) -> dict[str, Any]:
        page, is_bare = PAGES[self.page], view.presenting or view.embedded
        return {
            "menu": "" if is_bare else menu_html(self.page, address_of),
            "sidebar": page.has_sidebar and not is_bare,
            "tabs": view.points_to_tabs,
            "presentable": page.presentable,
            "presenting": view.presenting,
            "embedded": view.embedded,
            "clicker": view.presenting and view.clicker is not None,
            "toCopy": self._to_copy if self.shared else "",
        }

    def hear_toolbar(self, message: Mapping[str, Any]) -> None:
        if "share" in message:
            self.shared = str(message["share"]), bool(message.get("copied"))
            self._may_be_stale, self._to_copy = not message.get("again"), ""
        elif "present" in message:
            self.put({"present": 1} if message["present"] else {"present": None, "panels": None})
        elif message.get("page") in PAGES:
            self.events.append(Event(_going_to(message["page"]), ()))
        elif "clicker" in message and self.view and self.view.clicker:
            self.events.append(Event(self.view.clicker, (1 if message["clicker"] == 1 else -1,)))


def _twin_in(view: View, block: Any) -> Any:
    """A block on screen may have been made for an older link, so its twin in this view acts."""
    return next((each for each in view.blocks(type(block)) if each.key == block.key), block)


def _choices_in(values: Mapping[str, str]) -> dict[str, str]:
    return {key: value for key, value in values.items() if key not in BROWSING_KEYS}


def _going_to(page: str) -> Button:
    """Unlike a plain link, the menu keeps the session, and so the visitor's uploads."""

    def change(link: Link) -> None:
        link.jump({})
        link.leads_to = page

    return Button("_menu", page, change)


class _Taking:
    """A file's arrival, as something that changes the link."""

    def __init__(self, uploader: Uploader, uploads: Uploads, data: bytes, name: str) -> None:
        self.key, self._then = uploader.key, uploader.change
        self._take = partial(uploads.take, uploader.key, uploader.read, data, name)

    def change(self, link: Link) -> None:
        try:
            self._take()
        except UserError as error:
            link.warn(f"{error}\nThe file was not taken, so the page shows what it showed before.")
            return
        if self._then:
            self._then(link)
