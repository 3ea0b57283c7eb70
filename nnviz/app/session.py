"""One visitor's link, from Streamlit's address bar to a view and back."""

import streamlit as st

from nnviz.app import workarounds
from nnviz.app.common_views import view_for
from nnviz.app.echoes import Echoes
from nnviz.app.frame import Frame
from nnviz.views.view import View
from nnviz.views.visit import Visit


class Session(Visit):
    def __init__(self) -> None:
        super().__init__()
        self.arrived = True  # The link came from the browser, so its widgets may hold anything.
        self.answered = 0  # The toolbar's latest request that has been met.
        self.echoes = Echoes()
        self.frame: Frame | None = None  # It is set once all of it has been drawn.
        self.undrawn: View | None = None  # A fragment leaves this for the whole page's run.

    @classmethod
    def current(cls) -> "Session":
        if "_session" not in st.session_state:
            st.session_state["_session"] = cls()
        return st.session_state["_session"]

    def open(self, page: str) -> str | None:
        """Take up the address and the events since the last run. They may lead to another page."""
        is_old = self.echoes.address_may_be_old()
        if self.echoes.decide():
            self.outdate_frame()  # Those widgets have to be given their values again.
        given = st.query_params.to_dict() | workarounds.embed_key()
        if page != self.page:
            self.turn_to(page, given)
        elif not (is_old or self.ahead or self.events) and given != self.values:
            # With events, the address may be stale: two quick changes can outrun it.
            self.arrive(given)
        if self.events:
            self.undrawn = None
        return self.apply_events()

    def arrive(self, values: dict[str, str]) -> None:
        super().arrive(values)
        self.arrived = True

    def resolved(self) -> View:
        undrawn, self.undrawn = self.undrawn, None
        if undrawn and undrawn.link.values == self.values:
            return undrawn
        return view_for(self.page, self.values, self.uploads, self.memory)

    def outdate_frame(self) -> None:
        """Have the whole page drawn, although a run begins with the picture alone."""
        self.frame = None

    def hold_address(self) -> None:
        """Ignore the address that the next run brings."""
        self.ahead = True

    @property
    def query(self) -> dict[str, str]:
        """The keys that Streamlit lets us write. It keeps `embed` in the address by itself."""
        return {key: value for key, value in self.values.items() if key != "embed"}

    def write_address(self) -> None:
        if self.query != st.query_params.to_dict():
            st.query_params.from_dict(self.query)
            self.echoes.replaced_address()
        self.ahead = self.arrived = False
