"""What every host keeps for one visitor: their link, its history, and the notices."""

from collections.abc import Callable, Mapping
from functools import partial
from importlib import import_module
from typing import Any, Protocol
from urllib.parse import parse_qsl, urlencode, urlsplit

from nnviz.core.errors import UserError
from nnviz.views.actions import Actions
from nnviz.views.blocks import Panel, Uploader
from nnviz.views.box import Tabs
from nnviz.views.link import BROWSING_KEYS, PLAYER_KEYS, Link, Notice, choices_in
from nnviz.views.memory import Memory
from nnviz.views.menu import PAGES, menu_html, module_of
from nnviz.views.resolve import resolve
from nnviz.views.uploads import Uploads
from nnviz.views.view import View

UNDO_STEPS = 100
MOST_NOTICES = 8  # A host shows no more than this many.


class Training(Protocol):
    """What a host's timer advances, for as long as it plays."""

    @property
    def playing(self) -> bool: ...

    def tick(self) -> None: ...


class Visit:
    """Widgets hold no state of their own. Using one is an action, and an action edits the link.

    A person can act before the answer to their last action is on screen. So a host hands over each
    action once and in order, and here it meets the view that the earlier ones have led to.
    """

    def __init__(self) -> None:
        self.uploads, self.memory = Uploads(), Memory()
        self.actions = Actions()
        self.page = ""
        self.values: dict[str, str] = {}
        self.view: View | None = None
        self.training: Training | None = None
        self.notices: list[Notice] = []  # They stay until a change that is made in sight of them.
        self.toasts: list[Notice] = []
        self.history: list[dict[str, str]] = []
        self.moves = 0  # It rises whenever the link, rather than the player, decides the position.
        self.shared: tuple[str, bool] | None = None  # The link on show, and whether it was copied.
        self._may_be_stale = False  # The link on show has not been compared with the view yet.
        self._to_copy = ""  # It replaces a copied link that was stale.
        self.ahead = False  # The browser does not show yet what the latest action has led to.
        self._last_values: dict[str, dict[str, str]] = {}  # By page.
        self._untouched: dict[str, str] | None = None  # The link as it came, until someone acts.
        self._acted_on: View | None = None  # This is set from an action until the view after it.

    def turn_to(self, page: str, values: dict[str, str]) -> None:
        """Open another page, which starts a new history."""
        self.moves += 1 if self.page else 0
        resumed = self._last_values.get(page) if PAGES[page].resumes else None
        self.page, self.view, self.history, self.shared = page, None, [], None
        self.training = None
        self.actions.leave_page()
        self.arrive(values or resumed or {})

    def arrive(self, values: dict[str, str]) -> None:
        """Take up a link that came from the browser."""
        if choices_in(values) != choices_in(self.values) or self.view is None:
            self.notices = []
        self.values = self._untouched = values

    # Actions.

    def catch_up(self, has_caught_up: bool) -> None:
        """Hear whether the browser showed the latest answer when the next actions were made."""
        self.ahead = not has_caught_up
        if has_caught_up and self.view:
            self.actions.offer(self.view, alone=True)

    def hear(self, action: Mapping[str, Any]) -> None:
        """An action of the scripts that both hosts use, which are in display/static."""
        match action:
            case {"toolbar": {"page": str(page)}} if page in PAGES:
                # Unlike a plain link, the menu keeps the session, and so the visitor's uploads.
                self.turn_to(page, {})
            case {"stored": dict(stored)}:
                self._hear_record(stored)
            case {"page": page} if page != self.page:
                pass  # It was made on a page that an earlier action has left.
            case {"block": str(name), "value": value}:
                if isinstance(block := self.actions.offered(name), Panel | Tabs) and block.change:
                    self.use(block, value)
            case {"position": dict(position)}:
                self.take_position(position)
            case {"toolbar": dict(asked)}:
                self._hear_toolbar(asked)

    def _hear_record(self, stored: Mapping[str, Any]) -> None:
        # This brings in every page that a lesson can show, so it is imported only when needed.
        from nnviz.views.lessons import first_format

        is_first = not self.memory.lessons.is_heard
        self.memory.lessons.hear(stored)
        first_format.upgrade(self.memory)
        if is_first and self._untouched is not None:
            # The link was opened without the student's place and files, so it is opened again.
            self.view = None
            self.arrive(self._untouched)

    def use(self, block: Any, *value: Any) -> None:
        """A block on screen may have been made for an older link, so its twin in this one acts."""
        view = self.present_view()
        twin = _twin_in(view, block)
        if getattr(twin, "disabled", False):
            return
        link, self._untouched = view.use(twin, *value), None
        self.actions.note_outcome(twin, value, link.was_refused)
        if link.leads_to:
            self.turn_to(link.leads_to, link.values)
        else:
            self.accept(link)
            self._acted_on = view

    def accept(self, link: Link) -> None:
        """Make a changed link the present one."""
        if choices_in(link.values) != choices_in(self.values):
            self.history = [*self.history[-UNDO_STEPS:], self.values]
        if not self.ahead:
            self.notices = []
        self.values, self.ahead = link.values, True
        self.notices += link.notices
        if self.page != "lessons":  # A lesson fits on one screen, so its notices are in view.
            self.toasts += link.notices
        self.moves += link.moves_player
        if link.restarts_training:
            self.memory.race = None

    def refuse(self, error: UserError) -> None:
        """Someone entered a value that its control does not take."""
        self.accept(Link(self.values).refusing(error))

    def take_file(self, uploader: Uploader, data: bytes, name: str) -> None:
        self.use(_Taking(_twin_in(self.present_view(), uploader), self.uploads, data, name))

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
            self.values = choices_in(self.history.pop()) | looking
            self.notices, self.ahead = [], True

    def train_a_slice(self) -> None:
        """Point the visitor's run at their link, on a page that trains."""
        if PAGES[self.page].trains:
            page = import_module(module_of(self.page))
            self.training = page.train(Link(self.values), self.memory)

    # Views.

    def resolved(self) -> View:
        return resolve(self.page, self.values, self.uploads, self.memory)

    def present_view(self) -> View:
        """The view of the link as it is now. Quick actions leave the page behind it."""
        if self.view and self.view.link.values == self.values and not self._acted_on:
            return self.view
        return self._adopt(self.resolved())

    def _adopt(self, view: View) -> View:
        """Take a view as the present one, with the link as it has tidied it."""
        self.view, self.values = view, view.link.values
        self._last_values[self.page] = self.values
        self.actions.offer(view)
        before, self._acted_on = self._acted_on, None
        if view.reached and before:
            self.memory.lessons.move_to(view.reached, before.reached)
        elif view.reached:
            self.memory.lessons.arrive_at(view.reached)
        return view

    def settle(self, view: View) -> None:
        """Adopt the view that the host is about to show."""
        self._adopt(view)
        self.notices = list(dict.fromkeys([*self.notices, *view.notices]))
        if self.shared and self._may_be_stale:
            self._may_be_stale = False
            self._bring_up_to_date(self.shared[0])

    def _bring_up_to_date(self, copied: str) -> None:
        """A link that is copied right after a change comes from an address that lacks it."""
        parts = urlsplit(copied)
        given = dict(parse_qsl(parts.query, keep_blank_values=True))
        if choices_in(given) != choices_in(self.values):
            position = {key: given[key] for key in PLAYER_KEYS if key in given}
            self._to_copy = parts._replace(query=urlencode(self.values | position)).geturl()
            self.shared = self._to_copy, False

    # display/static/toolbar.js is given the first of these, and its actions reach the second.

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
            "part": f"{view.reached.lesson} {view.reached.part}" if view.reached else "",
            "toCopy": self._to_copy if self.shared else "",
        }

    def _hear_toolbar(self, message: Mapping[str, Any]) -> None:
        if "share" in message:
            self.shared = str(message["share"]), bool(message.get("copied"))
            self._may_be_stale, self._to_copy = not message.get("again"), ""
        elif "present" in message:
            self.put({"present": 1} if message["present"] else {"present": None, "panels": None})
        elif "clicker" in message and (clicker := self.present_view().clicker):
            self.use(clicker, 1 if message["clicker"] == 1 else -1)


def _twin_in(view: View, block: Any) -> Any:
    return next((each for each in view.blocks(type(block)) if each.key == block.key), block)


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
