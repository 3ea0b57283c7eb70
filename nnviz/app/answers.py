"""Telling a person's change from an old value that the browser merely repeats.

Every request carries the value of every widget. One change can set other widgets: a new size turns
a preset's weights to random ones. A click that leaves before that answer has arrived still says
"preset", and Streamlit reports this as a change, which would undo the first one.

So each answer has a number, and each request names the latest answer that its browser had shown.
That says which values a widget can hold without anyone having touched it.
"""

import secrets
from dataclasses import dataclass, field
from typing import Any

HIGHEST = 2**32 - 1  # The widget that carries an answer's number holds no more than this.


@dataclass
class _Widget:
    held: Any  # The browser held this when we last heard.
    on_the_way: dict[int, Any] = field(default_factory=dict)  # These are by their answer's number.

    def may_hold(self) -> list[Any]:
        return [self.held, *self.on_the_way.values()]


class Answers:
    def __init__(self) -> None:
        # After a restart, the number that a browser brings along must not pass for one of ours.
        self.latest = self._shown = secrets.randbelow(HIGHEST // 2)
        self._widgets: dict[str, _Widget] = {}

    @property
    def all_shown(self) -> bool:
        return self._shown == self.latest

    def next_number(self) -> int:
        """End the answer that is being drawn, and give its number."""
        self.latest += 1
        return self.latest

    def browser_has_shown(self, number: int) -> None:
        if number > self.latest:  # It is another session's, so none of ours has been shown.
            number = 0
        self._shown = number
        for widget in self._widgets.values():
            for each in [each for each in widget.on_the_way if each <= number]:
                widget.held = widget.on_the_way.pop(each)

    def is_a_change(self, key: str, value: Any) -> bool:
        """Take the value that a request brings, and say whether a person chose it."""
        widget = self._widgets[key]
        is_new, widget.held = value not in widget.may_hold(), value
        return is_new

    def will_show(self, key: str, value: Any) -> bool:
        """Whether a widget is certain to show this value without being given it again."""
        return key in self._widgets and all(each == value for each in self._widgets[key].may_hold())

    def give(self, key: str, value: Any) -> None:
        """Note that the answer which is being drawn sets this widget."""
        self._widgets.setdefault(key, _Widget(value)).on_the_way[self.latest + 1] = value
