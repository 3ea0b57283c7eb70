"""Drawing a view's blocks as HTML."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from html import escape
from typing import Any, cast
from urllib.parse import urlencode

from nnviz.site import widgets
from nnviz.site.markdown import inline, paragraphs
from nnviz.site.tags import sized, tag
from nnviz.views.actions import Actions
from nnviz.views.blocks import (
    Block,
    Button,
    Chart,
    Choices,
    Code,
    Control,
    Download,
    PageLink,
    Panel,
    Player,
    ProgressBar,
    Span,
    Text,
    TextBox,
    Undo,
    Uploader,
    name_of,
)
from nnviz.views.box import Box, Tabs
from nnviz.views.link import Link

_EXPLAINED = ("watch", "lesson_card")  # The glossary explains the terms in these boxes.


def address_of(page: str) -> str:
    """It is relative to the site's folder, which every page names as its base."""
    return "./" if page == "home" else f"{page}/"


def _page_link(block: PageLink) -> str:
    query = urlencode(Link(block.values).values)
    address = address_of(block.page) + (f"?{query}" if query else "")
    href = None if block.disabled else address
    return tag("a", "page-link", inline(block.label), href=href, data_stretch=block.wide)


def _text(block: Text) -> str:
    if block.style == "heading":
        return tag("h2", "", inline(block.markdown))
    classes = {"text": "text", "caption": "text caption"}.get(block.style, f"alert {block.style}")
    return tag("div", classes, paragraphs(block.markdown))


def _code(block: Code) -> str:
    code = _highlighted(block.text, block.language) if block.language else escape(block.text)
    copy = tag("button", "button", "Copy", data_copy=True)
    lines = tag("pre", "" if block.language else "wrapped", tag("code", "", code), tabindex=0)
    return tag("div", "code", lines, copy)


def _highlighted(code: str, language: str) -> str:
    # Pygments is slow to load, and few views have code.
    from pygments import formatters, highlight, lexers

    lexer = lexers.get_lexer_by_name(language, ensurenl=False)
    return highlight(code, lexer, formatters.HtmlFormatter(nowrap=True))


def _progress(block: ProgressBar) -> str:
    bar = tag("progress", value=block.share, aria_label=block.words)
    return tag("div", "progress", tag("span", "", inline(block.words)), bar)


def _only_holds_others(block: Block) -> bool:
    return type(block) is Box and block.layout in ("column", "row")


# To add a kind of block, list the function that draws it here.
_DRAWERS: dict[type[Block], Callable[[Any], str]] = {
    Text: _text,
    Code: _code,
    ProgressBar: _progress,
    PageLink: _page_link,
    Control: widgets.control,
    Choices: widgets.choices,
    Span: widgets.span,
    Button: widgets.button,
    Download: widgets.pressable,
    Uploader: widgets.uploader,
}


class Drawing:
    """One view's drawing.

    The player, charts and panels are islands: empty elements, which scripts fill from data.
    """

    def __init__(self, actions: Actions, can_undo: bool = False) -> None:
        self.player: dict[str, Any] | None = None
        self.charts: dict[str, Any] = {}
        self.panels: dict[str, Any] = {}
        self._receipt = actions.receipt()
        self.drawers: dict[type[Block], Callable[[Any], str]] = {
            **_DRAWERS,
            TextBox: lambda block: widgets.text_box(block, actions.text_in(block)),
            Undo: lambda block: widgets.undo(can_undo),
            Player: self._player,
            Chart: self._chart,
            Panel: self._panel,
            Box: self._box,
            Tabs: self._tabs,
        }

    def draw(self, blocks: Iterable[Block]) -> str:
        return "".join(self.drawers[type(block)](block) for block in blocks)

    def _player(self, block: Player) -> str:
        self.player = block.as_json()
        return tag("div", id="player", data_island=True)

    def _chart(self, block: Chart) -> str:
        name, height = name_of(block), block.figure["layout"]["height"]
        self.charts[name] = block.as_json()
        return tag("div", "", tag("div", id=name, data_island=True), style=f"height:{height}px")

    def _panel(self, block: Panel | Tabs) -> str:
        self.panels[name_of(block)] = block.as_json(self._receipt)
        return tag("div", id=name_of(block), data_island=True)

    def _tabs(self, tabs: Tabs) -> str:
        panel = tag("div", "column", self.draw(tabs.blocks), role="tabpanel")
        return tag("div", "column", self._panel(tabs), panel)

    def _box(self, box: Box) -> str:
        if box.layout == "columns":
            shares = [f"minmax(0,{each.width or 1}fr)" for each in cast(list[Box], box.blocks)]
            inner = self.draw(replace(each, width=None) for each in cast(list[Box], box.blocks))
            return tag("div", "columns", inner, style=f"--shares:{' '.join(shares)}")
        # The style sheet hides an empty box, and one with only empty boxes in it should go too.
        inner = "" if all(map(_only_holds_others, box.walk())) else self.draw(box.blocks)
        if box.layout in ("fold", "popover"):
            title = tag("summary", "button" if box.layout == "popover" else "", inline(box.title))
            contents = tag("div", "column", inner)
            name = f"{box.layout}-{box.title}"
            return tag("details", box.layout, title, contents, id=name, open=box.opened)
        look = {"data_align": box.align, "data_tight": box.tight, **sized(box.width)}
        if box.height:
            look["style"] = f"{look.get('style', '')};min-height:{box.height}px"
        look |= {"data_box": box.key or None, "data_glossary": box.key in _EXPLAINED}
        return tag("div", box.layout, inner, **look)
