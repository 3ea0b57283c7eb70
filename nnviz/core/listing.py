"""Names as a message lists them."""

from collections.abc import Sequence


def listed(items: Sequence[object], most: int = 8) -> str:
    """The first few items, with names in quotes, and how many more there are."""
    shown = ", ".join(_short(repr(item)) for item in items[:most])
    more = len(items) - most
    return f"{shown} and {more:,} more" if more > 0 else shown or "none"


def long_list(items: Sequence[object]) -> str:
    """A model's layers, inputs or labels, of which a reader needs more than a few."""
    return listed(items, 20)


def all_of(names: Sequence[str]) -> str:
    """The names with commas between them, and an "and" before the last."""
    *others, last = names
    return f"{', '.join(others)} and {last}" if others else last


def counted(count: int, word: str) -> str:
    return f"{count:,} {word}{'' if count == 1 else 's'}"


def _short(text: str) -> str:
    return text if len(text) <= 82 else f"{text[:41]}…{text[-40:]}"
