"""The part of a page that most changes leave alone: the sidebar, the notices, the steady boxes.

Drawing those is about half of Streamlit's work in a run. So the rest of the page is a fragment,
which runs alone for as long as the frame on screen is still the right one.
"""

from dataclasses import dataclass
from typing import Any, NamedTuple

from nnviz.views.blocks import Block, Button, Chart, Control, Panel, Text, TextBox, Uploader
from nnviz.views.box import Box
from nnviz.views.link import Notice
from nnviz.views.view import View

PICTURE = "picture"  # This is the fragment's key.
# These kinds show nothing but their fields. A download, for one, also holds a view's numbers.
_PLAIN_KINDS = (Box, Button, Chart, Control, Panel, Text, TextBox, Uploader)


@dataclass
class PageFrame:
    toolbar: dict[str, Any]
    notices: list[Notice]
    looks: list[dict[str, Any]]
    values: dict[str, Any]  # A widget that someone has changed shows its new value already.


class Body(NamedTuple):
    """The steady ends of a view's body are part of the frame. Each has one box or none."""

    top: list[Block]
    middle: list[Block]
    bottom: list[Block]


def body_of(view: View) -> Body:
    middle = list(view.body.blocks)

    def steady(end: int) -> list[Block]:
        block = middle[end] if middle else None
        return [middle.pop(end)] if isinstance(block, Box) and block.steady else []

    return Body(steady(0), middle, steady(-1))


def holds_the_headline(view: View) -> bool:
    """Streamlit lets a fragment write there only if it also did in the whole page's last run."""
    return view.headline.steady or not view.headline.blocks


def frame_of(view: View, toolbar: dict[str, Any], notices: list[Notice]) -> PageFrame | None:
    """None, if the whole page has to be drawn in every run."""
    top, _, bottom = body_of(view)
    headline = [view.headline] if holds_the_headline(view) else []
    frame = Box(view.link, blocks=[view.sidebar, view.tools, *headline, *top, *bottom])
    blocks = list(frame.walk())
    has_a_timer = any(box.live for box in view.blocks(Box))
    is_plain = all(isinstance(block, _PLAIN_KINDS) for block in blocks)
    is_worth_it = top or (view.sidebar.blocks and toolbar["sidebar"])
    if has_a_timer or not is_plain or not is_worth_it:
        return None
    values = {block.key: block.value for block in blocks if isinstance(block, Control | TextBox)}
    return PageFrame(toolbar, list(notices), list(map(_look_of, blocks)), values)


def _look_of(block: Block) -> dict[str, Any]:
    if isinstance(block, Chart):
        return {"json": block.json}
    look = vars(block) | {"link": None, "value": None, "change": None, "read": None}
    return look | {"blocks": len(block.blocks)} if isinstance(block, Box) else look
