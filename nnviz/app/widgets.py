"""The blocks that someone can use, as Streamlit's widgets."""

import math
import mimetypes
from collections import Counter
from collections.abc import Callable
from functools import partial
from typing import Any

import streamlit as st
from streamlit.runtime.uploaded_file_manager import UploadedFile

from nnviz.app import workarounds
from nnviz.app.keys import key_for, own
from nnviz.app.session import Session
from nnviz.core.errors import UserError
from nnviz.views.blocks import Button, Choices, Control, Download, Span, TextBox, Uploader
from nnviz.views.fields import spelled


def _bound(
    block: Any, shown: Any, read: Callable[[Any], Any] = lambda value: value, title: str = ""
) -> dict[str, Any]:
    """The arguments that make a widget show the link's value, and report a new one.

    A menu gives the `title` of its chosen entry.
    """
    session, key = Session.current(), block.key
    retitled = bool(title) and workarounds.title_changed(key, title)
    is_right = session.answers.will_show(key, shown) and st.session_state.get(key) == shown
    if retitled or session.arrived or not is_right:
        session.answers.give(key, shown)
        workarounds.give_value(key, shown)

    def take(entered: Any) -> None:
        if not session.answers.is_a_change(key, entered):
            session.outdate_frame()  # Streamlit now holds the old value, and must be put right.
            return
        try:
            value = read(entered)
        except UserError as error:
            session.outdate_frame()  # The widget has to get its old value back.
            session.refuse(error)
            return
        if not session.answers.will_show(key, entered):
            session.outdate_frame()  # An answer that is on its way would overwrite this one.
        elif session.frame and key in session.frame.values:
            session.frame.values[key] = value
        session.use(block, value)

    def changed() -> None:
        session.later(partial(take, workarounds.reported_value(key)), is_a_value=True)

    return {"key": key, "on_change": changed}


def control(block: Control) -> None:
    field, spec = block.field, block.field.spec
    shown: Any = spelled(block.value) if spec.offers else block.value
    if spec.type is float and isinstance(shown, int):
        shown = float(shown)  # A link may say 4 for 4.0, and Streamlit refuses mixed types.

    def title(word: str) -> str:
        return field.titles.get(word, word)

    def limit(value: float) -> Any:
        return spec.type(value) if math.isfinite(value) else None

    chosen = title(shown) if spec.type is str else ""
    common = _bound(block, shown, lambda value: field.parse(spelled(value)), chosen)
    common |= {
        "label": field.label or field.key,
        "help": spec.help or None,
        "disabled": block.disabled,
    }
    common |= {"label_visibility": "visible" if block.shows_label else "collapsed"}
    common |= {"width": block.width} if block.width else {}

    if spec.offers:
        offers = list(dict.fromkeys([*spec.offers, shown]))
        st.selectbox(options=offers, index=offers.index(shown), accept_new_options=True, **common)
    elif spec.type is bool:
        st.checkbox(value=shown, **common)
    elif block.as_buttons:
        st.segmented_control(
            options=spec.words, default=shown, required=True, format_func=title, **common
        )
    elif spec.type is str:
        st.selectbox(options=spec.words, index=spec.words.index(shown), format_func=title, **common)
    elif spec.notch is not None:
        high = spec.maximum if spec.app_limit is None else spec.app_limit
        ends = {"min_value": limit(spec.minimum), "max_value": limit(high)}
        st.slider(
            value=shown, step=spec.type(spec.notch), format=block.number_format, **ends, **common
        )
    else:
        # There are no limits here, since Streamlit's refusal is only an icon and ours has words.
        numbers: dict[str, Any] = {
            "value": shown,
            "step": block.step,
            "format": "%d" if spec.type is int else "%g",
        }
        st.number_input(**numbers, **common)


def text_box(block: TextBox) -> None:
    box = st.text_area if block.multiline else st.text_input
    look: dict[str, Any] = {"help": block.help or None, "placeholder": block.placeholder or None}
    shown = Session.current().actions.text_in(block)
    box(block.label, shown, **look, **_bound(block, shown))


def choices(block: Choices) -> None:
    common = _bound(block, block.value, title=str([block.titles[each] for each in block.value]))
    common |= {"default": block.value, "help": block.help or None}
    common["format_func"] = block.titles.__getitem__
    if block.as_buttons:
        st.pills(block.label, list(block.titles), selection_mode="multi", **common)
    else:
        st.multiselect(block.label, list(block.titles), **common)


def span(block: Span) -> None:
    st.slider(block.label, 0, block.count - 1, block.value, **_bound(block, block.value))


def button(block: Button) -> None:
    session = Session.current()
    st.button(
        block.label,
        block.key,
        block.help or None,
        on_click=lambda: session.later(partial(session.use, block)),
        type=block.look,
        disabled=block.disabled,
        width=block.width or "content",
    )


def undo(place: str) -> None:
    """A page may have one in its view, and one beside each notice."""
    session = Session.current()
    pressed = partial(session.later, session.undo)
    st.button("Undo", key_for("undo", place), on_click=pressed, disabled=not session.history)


def download(block: Download) -> None:
    st.download_button(
        block.label,
        block.make,
        block.file_name,
        mimetypes.guess_type(block.file_name)[0] or "application/octet-stream",
        key=key_for("download", block.key),
        help=block.help or None,
        on_click="ignore",
        type=block.look,
        disabled=block.disabled,
    )


def uploader(block: Uploader) -> None:
    # Each file gets a new widget, since an old one would go on showing a file that has been freed.
    session = Session.current()
    turns = st.session_state.setdefault(own("uploads_taken"), Counter())
    turn = turns[block.key]
    key = key_for("uploader", f"{block.key}_{turn} {block.label}")

    def take(data: bytes, name: str) -> None:
        session.outdate_frame()
        session.take_file(block, data, name)

    def taken() -> None:
        # A browser that is behind still names the file that an earlier request has brought.
        if isinstance(file := workarounds.reported_value(key), UploadedFile):
            turns[block.key] = turn + 1
            session.later(partial(take, file.getvalue(), file.name), is_a_value=True)
            workarounds.free_upload(file)

    if block.from_microphone:
        st.audio_input(block.label, key=key, on_change=taken, help=block.help or None)
        return
    look: dict[str, Any] = {"help": block.help or None, "max_upload_size": block.most_megabytes}
    st.file_uploader(block.label, key=key, on_change=taken, **look)
