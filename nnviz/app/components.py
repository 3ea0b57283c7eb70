"""The bridges to nnviz's own scripts in the browser: the player, the charts and the panels."""

import json
from functools import cache, partial
from typing import Any

import streamlit as st

from nnviz.app import workarounds
from nnviz.app.keys import key_for, own
from nnviz.app.session import Session
from nnviz.display.scene import CHART_SCRIPTS, asset, player_script, player_style
from nnviz.views.blocks import Chart, Panel, Player, name_of
from nnviz.views.box import Tabs

# Each component's script, after those that it needs.
_SCRIPTS = {
    "outbox": ("outbox.js",),
    "player": ("player.js",),
    "panel": ("bytes.js", "panel.js"),
    "toolbar": (
        *("workarounds/back_button.js", "workarounds/quick_clicks.js"),
        *("workarounds/fresh_downloads.js", "workarounds/framed_uploads.js"),
        *("workarounds/reconnecting.js", "toolbar.js"),
        *("workarounds/player_address.js", "bytes.js", "player_host.js"),
    ),
    "chart": ("workarounds/streamlits_plotly.js", "bytes.js", "chart.js"),
    "record": ("record.js",),
}


@cache
def _component(name: str, _runtime: object) -> Any:
    script = "\n".join(asset(each, "nnviz.app") for each in ("post.js", *_SCRIPTS[name]))
    shared = {
        "panel": asset("panel.js"),
        "record": asset("record.js"),
        "chart": "\n".join(map(asset, ("values.js", "cursor.js", *CHART_SCRIPTS))),
        "toolbar": asset("menu.js") + asset("toolbar.js") + player_script() + asset("address.js"),
    }
    style = player_style() + asset("panels.css") + asset("menu.css") + asset("page.css")
    style += asset("recall.css") + asset("workarounds/layout.css", "nnviz.app")
    return st.components.v2.component(
        f"nnviz_{name}",
        js=shared.get(name, "") + script,
        css=style if name == "toolbar" else None,  # Every page has exactly one toolbar.
        isolate_styles=False,
    )


def mount(name: str, key: str, data: Any, **more: Any) -> None:
    _component(name, workarounds.runtime())(key=key, data=data, **more)


def outbox() -> None:
    """It carries the actions of all our scripts, and is told which of them have been applied."""
    session, key = Session.current(), own("outbox")

    def hear(actions: list[dict[str, Any]]) -> None:
        for action in filter(session.actions.is_new, actions):
            if "toolbar" in action:
                session.outdate_frame()
            session.hear(action)

    def delivered() -> None:
        if actions := st.session_state.get(key, {}).get("actions"):
            session.later(partial(hear, actions))

    data = {"page": session.page, "visit": session.id, "confirmed": session.actions.confirmed}
    mount("outbox", key, data, on_actions_change=delivered)


def _as_bytes(written: str, **more: Any) -> bytes:
    """Streamlit searches a dict for tables and writes it out twice, but leaves bytes alone."""
    return f"[{written}, {json.dumps(more)}]".encode()


def player(block: Player) -> None:
    mount("player", own("player"), _as_bytes(block.json, moves=Session.current().moves))


def chart(block: Chart) -> None:
    data = _as_bytes(block.json, plotlyFile=workarounds.plotly_file())
    # With its height known, the chart has its place before any script has run.
    mount("chart", key_for("chart", block.key), data, height=block.figure["layout"]["height"])


def panel(block: Panel | Tabs) -> None:
    shown, name = block.as_json(Session.current().actions.receipt()), name_of(block)
    mount("panel", key_for("panel", name), _as_bytes(json.dumps(shown), name=name))


def lesson_record() -> None:
    """It keeps a student's record in their browser."""
    session = Session.current()
    mount("record", own("record"), session.memory.lessons.to_keep() | {"visit": session.id})
