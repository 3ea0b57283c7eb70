"""Telling a person's change from an old value that the browser merely repeats.

One change can set other widgets: a new size turns a preset's weights to random ones. Every request
carries the address and the value of every widget, so a click that leaves before our answer has
arrived still says "preset". Streamlit reports that as a change, and it would undo the first one.
"""

import math
import time
from collections.abc import Callable
from typing import Any

Callback = Callable[[], None]
_LONGEST_ANSWER = 3  # After this many seconds, the browser is taken to have our answer.


class Echoes:
    def __init__(self) -> None:
        self._replaced: dict[str, tuple[Any, float]] = {}  # A widget's old value, and when it went.
        self._address_written = -math.inf
        self._doubtful: list[Callback] = []
        self._has_cause = False  # Someone has certainly acted in this request.

    def replaced(self, key: str, old_value: Any) -> None:
        self._replaced[key] = old_value, time.monotonic()

    def replaced_address(self) -> None:
        self._address_written = time.monotonic()

    def action(self, callback: Callback) -> Callback:
        """Wrap a callback that only a person can set off."""

        def noted() -> None:
            self._has_cause = True
            callback()

        return noted

    def change(self, key: str, value: Any, take: Callback, is_gone: bool = False) -> None:
        """Take a widget's new value now, unless it may be an echo.

        Streamlit forgets the value of a widget that is gone, so any value from one seems new.
        """
        old_value, when = self._replaced.get(key, (None, -math.inf))
        if is_gone or (value == old_value and _is_recent(when)):
            self._doubtful.append(take)
        else:
            self.action(take)()

    def address_may_be_old(self) -> bool:
        """A click brings no new address, whereas Back and a link do."""
        return self._has_cause and _is_recent(self._address_written)

    def decide(self) -> bool:
        """Whether there were echoes. If nothing else caused the request, someone chose them."""
        doubtful, are_echoes = self._doubtful, self._has_cause
        self._replaced, self._doubtful, self._has_cause = {}, [], False
        if not are_echoes:
            for take in doubtful:
                take()
        return are_echoes and bool(doubtful)


def _is_recent(when: float) -> bool:
    return time.monotonic() - when < _LONGEST_ANSWER
