"""A page's link, which holds all of its state."""

from collections.abc import Callable, Collection, Iterable, Mapping
from typing import Any, Literal, NamedTuple
from urllib.parse import urlencode

from nnviz.core.errors import UserError
from nnviz.views.fields import Field, spelled, whole

LONGEST_LINK = 2000  # Mail, chat and QR codes can be trusted with this many characters.
PLAYER_KEYS = ("t", "unit", "layer", "reverse", "row", "why")
# These keys say where someone is looking, and change no number. Undo leaves them alone.
BROWSING_KEYS = (
    *PLAYER_KEYS,
    *("rank", "units", "queries", "ranks", "stretches", "part", "explain"),
    *("tab", "numbers", "column", "language", "state"),
    *("force_what", "force_to", "force_value", "force_units", "force_steps"),
    *("colour", "find", "find_column", "pattern", "marked"),
    *("variant", "sheet_steps", "sheet_from"),
)


class Notice(NamedTuple):
    """A plain sentence for the top of the page. A host offers Undo beside one of kind "undo"."""

    kind: Literal["info", "undo", "warning", "error"]
    text: str


class Link:
    """The keys of a link as text, and the notices that reading or changing them has led to."""

    def __init__(self, values: Mapping[str, Any] | None = None) -> None:
        self.values: dict[str, str] = {}
        self.notices: list[Notice] = []
        # A change may set these, for the host to act on.
        self.moves_player = False  # Otherwise the player stays where it stands.
        self.leads_to: str | None = None  # The keys are then those of this other page.
        self.restarts_training = False  # Otherwise a run with the same settings goes on.
        self.was_refused = False  # What was entered is then not in the link.
        # A page may add functions that put each changed link right, whatever changed it.
        self.followers: list[Callable[[Link], None]] = []
        self.put(values or {})

    def __contains__(self, key: str) -> bool:
        return key in self.values

    def text(self, key: str) -> str:
        return self.values.get(key, "")

    def only(self, keys: Iterable[str]) -> dict[str, str]:
        """Those of these keys that the link has, with their values."""
        return {key: self.values[key] for key in keys if key in self.values}

    def get(self, field: Field) -> Any:
        """The field's value. A bad one is named in a notice and gives way to the default."""
        if field.key not in self.values:
            return field.default
        try:
            return field.parse(self.values[field.key])
        except UserError as error:
            self.warn(f"In this link, {error} Using {spelled(field.default)} instead.")
            del self.values[field.key]
            return field.default

    def index(self, key: str, default: int = 0, lowest: int = 0) -> int:
        """One of the player's keys. The page knows where its range ends."""
        return self.get(whole(key, "", "", default, lowest, 10**6))

    def pin(self, field: Field) -> Any:
        """`get`, and write the value even if it is the default, which may change in a release."""
        value = self.get(field)
        self.put({field.key: value})
        return value

    def put(self, values: Mapping[str, Any]) -> None:
        """Set keys; None removes one."""
        for key, value in values.items():
            if value is None:
                self.values.pop(key, None)
            else:
                self.values[key] = spelled(value)

    def within(self, key: str, count: int, default: int = 0) -> int:
        """An index below `count`. One that the view has outgrown becomes the last that exists."""
        index = min(self.index(key, default), count - 1)
        if key in self:
            self.put({key: index})
        return index

    def word(self, key: str, words: Collection[str]) -> str:
        """One of some words that differ from view to view. Any other gives way to the first."""
        return self.text(key) if self.text(key) in words else next(iter(words))

    def entries(self, key: str, most: int) -> list[str]:
        """The parts of a value that has semicolons between them."""
        entries = [entry for entry in self.text(key).split(";") if entry]
        if len(entries) > most:
            self.warn(f"{key} has {len(entries):,} entries; only the first {most:,} are used.")
        return entries[:most]

    def suggest(self, values: Mapping[str, Any]) -> None:
        """Set those keys that the link does not have yet."""
        self.put({key: value for key, value in values.items() if key not in self.values})

    def jump(self, values: Mapping[str, Any], keep: bool = False) -> None:
        """Go to another view and move the player there. With `keep`, other keys stay."""
        self.put(dict.fromkeys(PLAYER_KEYS if keep else self.values))
        self.put(values)
        self.moves_player = True

    def refusing(self, error: UserError) -> "Link":
        """The same keys, with the reason why an entry did not change them."""
        link = Link(self.values)
        link.warn(f"{error} It stays as it was.")
        link.was_refused = True
        return link

    def warn(self, sentence: str) -> None:
        self.notices.append(Notice("warning", sentence))

    def inform(self, sentence: str) -> None:
        self.notices.append(Notice("info", sentence))

    def offer_undo(self, sentence: str) -> None:
        self.notices.append(Notice("undo", sentence))

    @property
    def too_long(self) -> bool:
        # The host's address and the player's keys come on top.
        return len(urlencode(self.values)) + 100 > LONGEST_LINK


def choices_in(values: Mapping[str, str]) -> dict[str, str]:
    return {key: value for key, value in values.items() if key not in BROWSING_KEYS}


def setting(values: Mapping[str, Any]) -> Callable[[Link], None]:
    """The change that sets these keys."""
    return lambda link: link.put(values)


def jumping(values: Mapping[str, Any]) -> Callable[[Link], None]:
    """The change that replaces the whole link."""
    return lambda link: link.jump(values)
