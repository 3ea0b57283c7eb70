"""What surrounds every page: the menu, the title, the toolbar and the notices."""

import gc

import streamlit as st
from streamlit.delta_generator import DeltaGenerator

from nnviz.app import components, widgets
from nnviz.app.drawing import StreamlitDrawing, script_of
from nnviz.app.faults import reporting_faults
from nnviz.app.frame import PICTURE, PageFrame, body_of, frame_of, holds_the_headline
from nnviz.app.keys import own
from nnviz.app.session import Session
from nnviz.app.share import share_dialog
from nnviz.app.training import keep_training
from nnviz.app.turns import take_requests_in_turn
from nnviz.display.scene import asset
from nnviz.views.link import Link
from nnviz.views.markdown import plain, plain_lines
from nnviz.views.menu import heading_of, window_title
from nnviz.views.view import View
from nnviz.views.visit import MOST_NOTICES

# The imported libraries never become garbage. Frozen, they are skipped by every later collection.
gc.freeze()
take_requests_in_turn(PICTURE)


def show_page(name: str) -> None:
    """Draw the view that the address names, after applying what the visitor has just done."""
    session, drawing = Session.current(), StreamlitDrawing()
    st.set_page_config(window_title(name), layout="wide")
    session.outdate_frame()
    view = _next_view(session, name) or View(Link(session.values), session.uploads, session.memory)
    frame, undrawn = _frame_of(session, view), [view]

    def picture() -> None:
        with reporting_faults():
            if undrawn:  # This is the page's own run.
                _picture(session, undrawn.pop(), headline, drawing)
            else:
                _picture_alone(session, name, headline)
        session.end_answer()

    with reporting_faults():
        with st.sidebar:
            drawing.draw(view.sidebar.blocks)
        headline = _header(session, view, drawing)
        top, _, bottom = body_of(view)
        with st.container():  # It is always there, so that what follows keeps its place.
            _notices(session)
        drawing.draw(top)
        middle = st.container()
        drawing.draw(bottom)  # The picture ends the answer, so it is drawn last.
        with middle:
            if frame:
                st.fragment(picture, key=PICTURE)()
            else:
                with st.container():  # A fragment has one too, so the player keeps its place.
                    picture()
        session.frame = frame
    share_dialog(session, drawing)


def _next_view(session: Session, name: str) -> View | None:
    """None, after a fault of ours."""
    with reporting_faults():
        session.open(name)
        if session.page != name:
            session.hold_address()
            st.switch_page(script_of(session.page), query_params=session.query)
        session.train_a_slice()
        session.settle(session.resolved())
        return session.view
    return None


def _frame_of(session: Session, view: View) -> PageFrame | None:
    return frame_of(view, session.toolbar(view, _address_of), session.notices)


def _picture_alone(session: Session, name: str, headline: DeltaGenerator) -> None:
    """A run of the fragment. If the new view needs another frame, the whole page runs instead."""
    if view := _next_view(session, name):
        if session.arrived or session.frame is None or session.frame != _frame_of(session, view):
            session.undrawn = view
            session.hold_address()
            st.rerun()
        _picture(session, view, headline, StreamlitDrawing())
    else:
        components.outbox()


def _picture(
    session: Session, view: View, headline: DeltaGenerator, drawing: StreamlitDrawing
) -> None:
    components.outbox()
    _toasts(session)
    if not holds_the_headline(view):
        with headline:
            drawing.draw(view.headline.blocks)
    drawing.draw(body_of(view).middle)
    if drawing.live:
        keep_training(session, view, drawing)
    if session.page == "lessons":
        _lesson_style(in_a_step=view.reached is not None)
        components.lesson_record()


def _header(session: Session, view: View, drawing: StreamlitDrawing) -> DeltaGenerator:
    """It returns the place of the headline."""
    with st.container(key=own("header"), horizontal=True, vertical_alignment="center"):
        st.title(heading_of(session.page), anchor=False, width="content")
        with (headline := st.container()):
            drawing.draw(view.headline.blocks if holds_the_headline(view) else [])
        drawing.draw(view.tools.blocks)
        with st.container(width="content"):
            _toolbar(session, view)
    return headline


def _address_of(page: str) -> str:
    return "./" if page == "home" else f"./{page}"


def _toolbar(session: Session, view: View) -> None:
    data = session.toolbar(view, _address_of)
    data["needsCookie"] = st.get_option("server.enableXsrfProtection")
    components.mount("toolbar", own("toolbar"), data, on_reconnected_change=lambda: None)


def _toasts(session: Session) -> None:
    """A change's own notices also pop up, since its widget may be far down the page."""
    for notice in session.toasts[:3]:
        st.toast(plain(notice.text.partition("\n")[0]), duration="long")
    session.toasts = []


def _notices(session: Session) -> None:
    for index, (kind, text) in enumerate(session.notices[:MOST_NOTICES]):
        markdown = plain_lines(text)
        if kind == "undo" and session.history:
            with st.container(horizontal=True, vertical_alignment="center"):
                st.info(markdown)
                widgets.undo(f"notice_{index}")
        else:
            getattr(st, "info" if kind == "undo" else kind)(markdown)


def _lesson_style(in_a_step: bool) -> None:
    # A rule that asks whether a step is open would restyle the page at every step of the player.
    names = ["lessons.css", "lesson_step.css"] if in_a_step else ["lessons.css"]
    sheets = "".join(asset(f"workarounds/{name}", "nnviz.app") for name in names)
    st.html(f"<style>{sheets}{asset('lesson.css')}</style>")
