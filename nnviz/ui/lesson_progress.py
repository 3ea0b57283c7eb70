"""How far this visitor is in each lesson. It lasts for the visit and is in no link."""

from dataclasses import dataclass, field

import streamlit as st


@dataclass
class Visit:
    left_at: dict[str, int] = field(default_factory=dict)
    finished: set[str] = field(default_factory=set)
    closing: bool = False  # from Finish until a lesson is opened

    def reach(self, name: str, number: int) -> None:
        self.left_at[name] = number
        self.closing = False

    def finish(self, name: str) -> None:
        self.forget(name)
        self.finished.add(name)

    def forget(self, name: str) -> None:
        self.left_at.pop(name, None)
        self.finished.discard(name)


def this_visit() -> Visit:
    visit: Visit = st.session_state.setdefault("_lesson_visit", Visit())
    return visit
