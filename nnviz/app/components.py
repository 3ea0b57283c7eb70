"""The bridges to nnviz's own scripts in the browser: the player, the charts and the panels."""

import json
from collections.abc import Callable
from functools import cache
from typing import Any

import streamlit as st

from nnviz.app import workarounds
from nnviz.app.session import Session
from nnviz.display.scene import CHART_SCRIPTS, asset, glossary_script, player_script, player_style
from nnviz.views.blocks import Chart, Panel, Player, Scripted
from nnviz.views.box import Tabs
from nnviz.views.visit import Event

# Each component's script, after those that it needs.
_SCRIPTS = {
    "player": ("workarounds/player_address.js", "bytes.js", "player.js"),
    "panel": ("panel.js",),
    "toolbar": (
        *("workarounds/back_button.js", "workarounds/reconnecting.js"),
        *("workarounds/fresh_downloads.js", "workarounds/framed_uploads.js", "toolbar.js"),
    ),
    "chart": ("workarounds/streamlits_plotly.js", "bytes.js", "chart.js"),
    "storage": ("storage.js",),
}


@cache
def _component(name: str, _runtime: object) -> Any:
    script = "\n".join(asset(each, "nnviz.app") for each in _SCRIPTS[name])
    shared = {
        "player": player_script() + asset("address.js"),
        "panel": asset("panel.js"),
        "chart": "\n".join(map(asset, ("values.js", "cursor.js", *CHART_SCRIPTS))),
        "toolbar": asset("menu.js") + asset("toolbar.js") + glossary_script(),
    }
    style = player_style() + asset("panels.css") + asset("menu.css") + asset("page.css")
    style += asset("workarounds/layout.css", "nnviz.app")
    return st.components.v2.component(
        f"nnviz_{name}",
        js=shared.get(name, "") + script,
        css=style if name == "toolbar" else None,  # Every page has exactly one toolbar.
        isolate_styles=False,
    )


def mount(
    name: str, key: str, data: Any, on_message: Callable[[Any], None] | None = None, **look: Any
) -> None:
    """Show a component. What its script sends back reaches `on_message` before the next run."""

    @Session.current().echoes.action
    def deliver() -> None:
        message = st.session_state[key].get("message")
        if on_message and isinstance(message, dict):
            on_message(message)

    _component(name, workarounds.runtime())(key=key, data=data, on_message_change=deliver, **look)


def _as_bytes(block: Scripted, **more: Any) -> bytes:
    """Streamlit searches a dict for tables and writes it out twice, but leaves bytes alone."""
    return f"[{block.json}, {json.dumps(more)}]".encode()


def player(block: Player) -> None:
    session = Session.current()
    data = _as_bytes(block, moves=session.moves)
    mount("player", "_player", data, session.take_position)


def chart(block: Chart) -> None:
    data = _as_bytes(block, plotlyFile=workarounds.plotly_file())
    # With its height known, the chart has its place before any script has run.
    mount("chart", f"_chart_{block.key}", data, height=block.figure["layout"]["height"])


def panel(block: Panel) -> None:
    _mount_html(block, f"_panel_{block.key}", block.html_after(Session.current().changes))


def tab_titles(block: Tabs) -> None:
    """Streamlit's own tabs cost the browser a sixth of every repaint."""
    _mount_html(block, block.key, block.titles_html())


def _mount_html(block: Panel | Tabs, key: str, html: str) -> None:
    def used(message: dict[str, Any]) -> None:
        if block.change is not None:
            Session.current().events.append(Event(block, (message["value"],)))

    mount("panel", key, html, used)
