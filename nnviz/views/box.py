"""A box holds blocks, and has a method to add each common kind."""

import re
from collections.abc import Callable, Container, Iterator, Mapping
from dataclasses import dataclass, field, replace
from html import escape
from typing import Any, Literal, TypeVar

from nnviz.views.blocks import (
    Block,
    Button,
    Change,
    Control,
    Download,
    Span,
    Text,
    TextBox,
    TextStyle,
    ValueChange,
)
from nnviz.views.fields import Field, choice, spelled
from nnviz.views.link import Link

BlockT = TypeVar("BlockT", bound=Block)
Ends = tuple[int, int]  # These are a first and a last index.
Layout = Literal["column", "row", "columns", "card", "fold", "popover"]


@dataclass
class Box(Block):
    link: Link
    # Only these keys get a control, or all if it is None. The others are still read from the link.
    controls: Container[str] | None = None
    layout: Layout = "column"
    key: str = ""  # Style sheets find the box by this.
    title: str = ""  # A fold or a popover has one.
    opened: bool = False  # Whether a fold starts open.
    align: Literal["top", "center", "bottom"] = "top"  # This places the blocks of a row.
    tight: bool = False
    width: int | None = None  # For a card it counts pixels, and for a column its share.
    height: int | None = None
    live: bool = False  # It changes while the link stays the same, as during training.
    # Most changes leave it as it is. Only a headline, and a body's first and last box, can be.
    steady: bool = False
    blocks: list[Block] = field(default_factory=list)

    def add(self, block: BlockT) -> BlockT:
        self.blocks.append(block)
        return block

    def walk(self) -> Iterator[Block]:
        """This box and every block within it, in the order of the page."""
        yield self
        for block in self.blocks:
            yield from block.walk() if isinstance(block, Box) else [block]

    @property
    def has_every_control(self) -> bool:
        return self.controls is None

    def has_control(self, key: str) -> bool:
        return self.controls is None or key in self.controls

    # Boxes within this one. Each may be filled later, after blocks that stand below it.

    def box(self, key: str = "", layout: Layout = "column", **look: Any) -> "Box":
        return self.add(Box(self.link, self.controls, layout, key, **look))

    def row(self, key: str = "", **look: Any) -> "Box":
        return self.box(key, "row", **look)

    def columns(self, *shares: int) -> list["Box"]:
        holder = self.box(layout="columns")
        return [holder.box(width=share) for share in shares]

    def section(self, title: str) -> "Box":
        section = self.box()
        if self.has_every_control:
            section.heading(title)
        return section

    def fold(self, title: str, opened: bool = False) -> "Box":
        """A place for rare controls. A box with only some controls has too few to fold away."""
        if not self.has_every_control:
            return self
        return self.box(title, "fold", title=title, opened=opened)

    def unrestricted(self) -> "Box":
        """This same box, for controls that belong to a panel and so are always offered."""
        return replace(self, controls=None)

    # Blocks.

    def text(self, markdown: str, style: TextStyle = "text") -> None:
        self.add(Text(markdown, style))

    def caption(self, markdown: str) -> None:
        self.add(Text(markdown, "caption"))

    def heading(self, markdown: str) -> None:
        self.add(Text(markdown, "heading"))

    def button(self, label: str, change: Change, key: str = "", **look: Any) -> None:
        self.add(Button(key or _key_for(label), label, change, **look))

    def download(
        self, label: str, make: Callable[[], bytes | str], file_name: str, **look: Any
    ) -> None:
        self.add(Download(look.pop("key", _key_for(label)), label, make, file_name, **look))

    def control(
        self, field: Field, change: ValueChange | None = None, key: str = "", **look: Any
    ) -> Any:
        """The field's value in the link. Without `change`, its control sets just that key."""
        value = self.link.get(field)
        if self.has_control(field.key):
            change = change or (lambda link, new: link.put({field.key: new}))
            self.add(Control(key or field.key, field, value, change, **look))
        return value

    def menu(self, key: str, label: str, titles: Mapping[str, str], **look: Any) -> str:
        """One of some words that differ from view to view, so that a stale one is no mistake."""
        word = self.link.word(key, titles)
        if key in self.link:
            self.link.put({key: word})
        return self.control(choice(key, label, "", titles), **look) if len(titles) > 1 else word

    def span(self, key: str, label: str, count: int, usual: Ends) -> range:
        """A stretch of the indices below `count`, which a link writes as 3-7."""
        written = re.fullmatch(r"([0-9]{1,6})-([0-9]{1,6})", self.link.text(key))
        first, last = sorted(
            min(int(end), count - 1) for end in (written.groups() if written else usual)
        )

        def change(link: Link, ends: Ends) -> None:
            link.put({key: f"{ends[0]}-{ends[1]}"})

        if count > 1:
            self.add(Span(key, label, count, (first, last), change))
        return range(first, last + 1)

    def text_box(self, key: str, label: str, help: str, **look: Any) -> str:
        """A key of the link as free text, which its reader checks."""

        def change(link: Link, text: str) -> None:
            link.put({key: text.strip() or None})

        if self.has_control(key):
            self.add(TextBox(key, label, self.link.text(key), change, help, **look))
        return self.link.text(key)


@dataclass
class Tabs(Box):
    """Its blocks are those of the open tab. The others are never worked out."""

    titles: Mapping[str, str] = field(default_factory=dict)
    chosen: str = ""

    def change(self, link: Link, name: str) -> None:
        link.put({"tab": name})

    def as_json(self, receipt: Mapping[str, Any]) -> dict[str, Any]:
        """The bar of titles. display/static/panel.js sends back the name of the one pressed."""
        buttons = "".join(
            f'<button id="tab-{name}" role="tab" value="{name}" '
            f'aria-selected="{spelled(name == self.chosen)}">{escape(title)}</button>'
            for name, title in self.titles.items()
        )
        return {"html": f'<div class="nv-tabs" role="tablist">{buttons}</div>'}


def _key_for(label: str) -> str:
    return "_" + re.sub(r"\W+", "_", label.lower(), flags=re.ASCII).strip("_")
