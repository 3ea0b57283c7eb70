"""One visitor's link, from Streamlit's address bar to a view and back."""

import secrets
from collections.abc import Callable
from typing import NamedTuple

import streamlit as st

from nnviz.app import workarounds
from nnviz.app.answers import HIGHEST, Answers
from nnviz.app.common_views import view_for
from nnviz.app.frame import PageFrame
from nnviz.app.keys import own
from nnviz.views.view import View
from nnviz.views.visit import Visit

STAMP = own("stamp")  # This hidden widget holds the number of the answer that is on screen.


class Act(NamedTuple):
    """Something that the present request asks for. Streamlit reports them in no useful order."""

    is_a_value: bool  # Typing in a box and a click can come together, and the typing came first.
    do: Callable[[], None]


class Session(Visit):
    def __init__(self) -> None:
        super().__init__()
        self.arrived = True  # The link came from the browser, so its widgets may hold anything.
        self.id = secrets.token_hex(4)  # A browser that meets another one knows of a restart.
        self.answers = Answers()
        self.frame: PageFrame | None = None  # It is set once all of it has been drawn.
        self.undrawn: View | None = None  # A fragment leaves this for the whole page's run.
        self._acts: list[Act] = []
        self._holds_address = False

    @classmethod
    def current(cls) -> "Session":
        if own("session") not in st.session_state:
            st.session_state[own("session")] = cls()
        return st.session_state[own("session")]

    def later(self, do: Callable[[], None], is_a_value: bool = False) -> None:
        """A widget's callback leaves its work for `open`, where a fault of ours can be shown."""
        self._acts.append(Act(is_a_value, do))

    def open(self, page: str) -> None:
        """Take up the request's address or its actions, which may lead to another page."""
        acts, self._acts = sorted(self._acts, key=lambda act: not act.is_a_value), []
        is_held, self._holds_address = self._holds_address, False
        if is_held:
            return
        if STAMP in st.session_state:
            self.answers.browser_has_shown(st.session_state[STAMP])
        self.catch_up(self.answers.all_shown)
        given = st.query_params.to_dict() | workarounds.embed_key()
        # An action brings no new address, and a browser that is behind brings an old one.
        is_chosen = workarounds.came_by_back_or_forward() or not (acts or self.ahead)
        if page != self.page:
            self.turn_to(page, given)
        elif is_chosen and given != self.values:
            self.arrive(given)
        for act in acts:
            if self.page == page:
                act.do()

    def arrive(self, values: dict[str, str]) -> None:
        super().arrive(values)
        self.arrived = True

    def resolved(self) -> View:
        undrawn, self.undrawn = self.undrawn, None
        if undrawn and undrawn.link.values == self.values:
            return undrawn
        if self.training:  # The view shows the visitor's own run.
            return super().resolved()
        return view_for(self.page, self.values, self.uploads, self.memory)

    def outdate_frame(self) -> None:
        """Have the whole page drawn, although a run begins with the picture alone."""
        self.frame = None

    def hold_address(self) -> None:
        """The next run is one that we ask for ourselves, so it brings nothing new."""
        self._holds_address = True

    @property
    def query(self) -> dict[str, str]:
        """The keys that Streamlit lets us write. It keeps `embed` in the address by itself."""
        return {key: value for key, value in self.values.items() if key != "embed"}

    def end_answer(self) -> None:
        """Write the address, and then the number that the browser's next requests bring back."""
        # A browser that is behind is about to show another address than the one that it sent.
        if not self.answers.all_shown or self.query != st.query_params.to_dict():
            st.query_params.from_dict(self.query)
        self.arrived = False
        workarounds.give_value(STAMP, number := self.answers.next_number())
        # A box for a text or a number would copy the whole session state, at a cost to every run.
        st.pagination(HIGHEST, default=number, max_visible_pages=1, key=STAMP)
