"""A view: everything that one link shows."""

from collections import Counter
from collections.abc import Callable, Container, Mapping
from typing import Any, Self

from nnviz.core.errors import UserError
from nnviz.display.figure import Figure, enlarged
from nnviz.display.scene import Scene
from nnviz.display.trace import Trace
from nnviz.learn.lessons.progress import Reached
from nnviz.views.blocks import (
    Block,
    Button,
    Chart,
    Choices,
    Clicker,
    Control,
    Player,
    Span,
    TextBox,
    Uploader,
)
from nnviz.views.box import BlockT, Box, Tabs
from nnviz.views.link import Link, Notice
from nnviz.views.memory import Memory
from nnviz.views.uploads import Uploads

PLAYER_PANELS = {
    "text": "Text",
    "diagram": "Diagram",
    "equations": "Equations",
    "grid": "Unrolled grid",
    "unaided": "Without attention",
}

TABS = {
    "why": "Why?",
    "shapes": "Shapes",
    "weights": "Weights",
    "mixing": "Mixing",
    "whatif": "What if?",
    "mistakes": "Mistakes",
    "find": "Find units",
    "continue": "Continue the text",
    "feeding": "Teacher forcing",
    "training": "How it was trained",
    "influence": "Influence map",
    "values": "Values",
    "code": "Code",
    "download": "Download",
    "worksheet": "Worksheet",
}

PANELS = (
    {"map": "Map", "prediction": "Prediction", "heads": "Grid of heads", "answer": "Answer"}
    | {"check": "Findings"}
    | PLAYER_PANELS
    | {"timeline": "Timeline"}
    | TABS
)

_BY_HAND_WORDS = {
    "edit": "edits",
    "force": "forced gates",
    "silence": "silenced heads",
    "values": "typed numbers",
}

_WIDGETS = (Button, Choices, Control, Span, TextBox)  # These kinds share one set of keys.


class View:
    """A page's `show` fills it in. Presenter mode and lessons ask for only some of its parts."""

    def __init__(
        self,
        link: Link,
        uploads: Uploads,
        memory: Memory,
        controls: Container[str] | None = None,
        panels: Container[str] | None = None,
        presenting: bool = False,
    ) -> None:
        self.link, self.uploads, self.memory = link, uploads, memory
        self.panels, self.presenting = panels, presenting
        self.embedded = False  # The host then draws the body and the notices, and nothing else.
        self.in_a_lesson = False  # The sidebar's blocks then stand on the lesson's card.
        self.headline = Box(link, controls)  # It stands beside the title.
        self.tools = Box(link)  # These stand beside the host's own buttons.
        self.sidebar = Box(link, controls)
        self.body = Box(link, controls)
        self.credits = self.body if presenting else self.sidebar  # Data is credited here.
        self.trace: Trace | None = None
        self.facts: Mapping[str, Any] = {}  # A lesson's conditions can use these names.
        # It rewrites edits so that they keep their meaning at other sizes than this view's.
        self.lasting: Callable[[str], str] = str
        # The keys that differ from what the page or its preset would have chosen.
        self.by_hand: list[str] = []
        # It opens another link of the same page. A view that stands in a lesson has none.
        self.reopen: Callable[[Mapping[str, str], Uploads, Memory], View] | None = None
        self.clicker: Clicker | None = None
        self.points_to_tabs = ""  # The label of a button that scrolls down to the tabs.
        self.reached: Reached | None = None

    def fill(self, show: Callable[["View"], None]) -> Self:
        """A mistake ends the page early, with the controls that can put it right still there."""
        try:
            show(self)
        except UserError as error:
            self.link.notices.append(Notice("error", str(error)))
        self._tell_blocks_apart()
        return self

    def _tell_blocks_apart(self) -> None:
        """A host finds a block by its key, so one that comes again gets a number."""
        seen: Counter[tuple[object, str]] = Counter()
        for block in self.blocks(Block):
            # An uploader's key names its slot, which two of them may share.
            if (key := getattr(block, "key", "")) and not isinstance(block, Uploader):
                place = "widget" if isinstance(block, _WIDGETS) else type(block), key
                seen[place] += 1
                vars(block)["key"] = key if seen[place] == 1 else f"{key}~{seen[place]}"

    @property
    def notices(self) -> list[Notice]:
        return list(dict.fromkeys(self.link.notices))

    def blocks(self, kind: type[BlockT]) -> list[BlockT]:
        boxes = self.headline, self.tools, self.sidebar, self.body
        found = [*(block for box in boxes for block in box.walk()), self.clicker]
        return [block for block in found if isinstance(block, kind)]

    def use(self, block: Any, *value: Any) -> Link:
        """The link after someone uses a block. If that replaced another choice, it says so."""
        link = Link(self.link.values)
        try:
            block.change(link, *value)
        except UserError as error:
            link = self.link.refusing(error)
        if self.embedded:
            link.put({"embed": 1})
        if not (link.notices or link.leads_to or (isinstance(block, Button) and block.removes)):
            self._say_what_was_replaced(block, link)
        for follow in self.link.followers:
            follow(link)
        return link

    def _say_what_was_replaced(self, block: Any, link: Link) -> None:
        # Adding to the edits or the forced gates changes their keys, but takes nothing away.
        keys = [
            key
            for key in dict.fromkeys(self.by_hand)
            if key != block.key and link.text(key) != self.link.text(key)
            if not (key in ("edit", "force", "silence") and key in link)
        ]
        if keys and self.reopen:  # A preset may put back the very value that the link has lost.
            filled = self.reopen(link.values, self.uploads, self.memory).link
            keys = [key for key in keys if filled.text(key) != self.link.text(key)]
        if keys:
            replaced = ", ".join(_BY_HAND_WORDS.get(key, key) for key in keys)
            link.offer_undo(f"That replaced your {replaced}.")

    # What follows is for a page's `show`.

    def has_panel(self, name: str) -> bool:
        return self.panels is None or name in self.panels

    def note_by_hand(self, values: Mapping[str, Any], usual: Mapping[str, Any]) -> None:
        self.by_hand += [key for key, value in values.items() if value != usual.get(key)]

    def watch(self, markdown: str, also_presented: bool = False, steady: bool = False) -> None:
        """Say where to look. The box is always there, so that what follows keeps its place."""
        presented = also_presented and self.presenting and not self.in_a_lesson
        shown = bool(markdown) and (self.body.has_every_control or presented)
        box = self.body.box("watch" if shown else "", steady=steady)
        if shown:
            box.text(markdown)

    def player(self, scene: Scene, demo: bool = False) -> None:
        link, start = self.link, scene.steps - 1 if scene.plays_backward else 0
        position = {"t": link.index("t", start), "unit": link.index("unit", scene.where.units[0])}
        hidden = [name for name in PLAYER_PANELS if not self.has_panel(name)]
        self.body.add(Player(scene, position | {"why": link.text("why")[:40]}, hidden, demo))

    def chart(
        self,
        box: Box,
        key: str,
        figure: Figure,
        description: str,
        presented_height: int | None = None,
    ) -> None:
        if self.presenting:
            figure = enlarged(figure)
            figure["layout"]["height"] = presented_height or figure["layout"]["height"]
        box.add(Chart(key, figure, description))

    def tabs(self, contents: Mapping[str, Callable[[Box], None]]) -> None:
        """Only the open tab's function runs. A single tab needs no title."""
        titles = {name: PANELS[name] for name in contents if self.has_panel(name)}
        if len(titles) == 1:
            contents[next(iter(titles))](self.body)
        elif titles:
            chosen = self.link.word("tab", titles)
            tabs = Tabs(self.link, self.body.controls, key="_tabs", titles=titles, chosen=chosen)
            contents[chosen](self.body.add(tabs))
