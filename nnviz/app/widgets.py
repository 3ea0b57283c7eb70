"""The blocks that someone can use, as Streamlit's widgets."""

import math
import mimetypes
from collections.abc import Callable
from typing import Any

import streamlit as st

from nnviz.app import workarounds
from nnviz.app.frame import PICTURE
from nnviz.app.session import Session
from nnviz.core.errors import UserError
from nnviz.views.blocks import Button, Choices, Control, Download, Span, TextBox, Uploader
from nnviz.views.fields import spelled
from nnviz.views.visit import Event


def _bound(
    block: Any, shown: Any, read: Callable[[Any], Any] = lambda value: value, title: str = ""
) -> dict[str, Any]:
    """The arguments that make a widget show the link's value, and report a new one.

    A menu gives the `title` of its chosen entry.
    """
    session = Session.current()
    retitled = bool(title) and workarounds.title_changed(block.key, title)
    if (old := st.session_state.get(block.key, shown)) != shown:
        session.echoes.replaced(block.key, old)
    workarounds.give_value(block.key, shown, always=retitled or session.arrived)

    def changed() -> None:
        if workarounds.is_timer_tick(PICTURE):
            return
        present = session.view.blocks(type(block)) if session.view else []
        is_gone = all(each.key != block.key for each in present)
        session.echoes.change(block.key, st.session_state[block.key], take, is_gone)

    def take() -> None:
        try:
            value = read(st.session_state[block.key])
        except UserError as error:
            session.outdate_frame()  # The widget has to get its old value back.
            session.refuse(error)
            return
        session.events.append(Event(block, (value,)))
        if session.frame and block.key in session.frame.values:
            session.frame.values[block.key] = value

    return {"key": block.key, "on_change": changed}


def control(block: Control) -> None:
    field, spec = block.field, block.field.spec
    shown: Any = spelled(block.value) if spec.offers else block.value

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
        # There is no maximum here, since Streamlit's refusal is only an icon and ours has words.
        numbers: dict[str, Any] = {
            "value": shown,
            "step": block.step,
            "format": "%d" if spec.type is int else "%g",
        }
        st.number_input(min_value=limit(spec.minimum), **numbers, **common)


def text_box(block: TextBox) -> None:
    box = st.text_area if block.multiline else st.text_input
    look: dict[str, Any] = {"help": block.help or None, "placeholder": block.placeholder or None}
    box(block.label, block.value, **look, **_bound(block, block.value))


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
        on_click=session.echoes.action(lambda: session.events.append(Event(block, ()))),
        type=block.look,
        disabled=block.disabled,
        width=block.width or "content",
    )


def undo(key: str = "_undo") -> None:
    session = Session.current()
    st.button(
        "Undo", key, on_click=session.echoes.action(session.undo), disabled=not session.history
    )


def download(block: Download) -> None:
    st.download_button(
        block.label,
        block.make,
        block.file_name,
        mimetypes.guess_type(block.file_name)[0] or "application/octet-stream",
        key=f"_download{block.key}",
        help=block.help or None,
        on_click="ignore",
        type=block.look,
        disabled=block.disabled,
    )


def uploader(block: Uploader) -> None:
    # Each file gets a new widget, since an old one would go on showing a file that has been freed.
    session, turn = Session.current(), st.session_state.setdefault("_uploads_taken", 0)
    key = f"_uploader_{block.key}_{turn}"

    @session.echoes.action
    def taken() -> None:
        if (file := st.session_state[key]) is None:
            return
        session.outdate_frame()
        session.take_file(block, file.getvalue(), file.name)
        st.session_state["_uploads_taken"] = turn + 1
        workarounds.free_upload(file)

    if block.from_microphone:
        st.audio_input(block.label, key=key, on_change=taken, help=block.help or None)
        return
    look: dict[str, Any] = {"help": block.help or None, "max_upload_size": block.most_megabytes}
    st.file_uploader(block.label, key=key, on_change=taken, **look)
