"""The things that a view is made of. They are plain data, and a host draws them.

A block that someone can use has a `key` that is unique on its page, and a `change`. That is a
function which edits a link, and is all that using the block does.
"""

import dataclasses
import json
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal

from nnviz.display.figure import Figure, packed
from nnviz.display.scene import Scene
from nnviz.views.fields import Field
from nnviz.views.link import Link
from nnviz.views.uploads import Upload

Change = Callable[[Link], None]
ValueChange = Callable[[Link, Any], None]
Width = int | Literal["stretch"]  # A number counts pixels.
TextStyle = Literal["text", "caption", "heading", "success", "info", "warning", "error"]
Look = Literal["primary", "secondary", "tertiary"]


class Block:
    """Anything that a host can draw."""


def name_of(block: Any) -> str:
    """It is the same in every view, so that an action can name a block of a view that is gone."""
    return f"{type(block).__name__}-{block.key}"


class DrawnByScript(ABC):
    """A block that a script of ours draws in the browser."""

    @abstractmethod
    def as_json(self) -> dict[str, Any]: ...

    @cached_property
    def json(self) -> str:
        """A view that many visitors share is written out only once."""
        return json.dumps(self.as_json())


@dataclass
class Text(Block):
    """Markdown. Other people's words must go through `plain` first."""

    markdown: str
    style: TextStyle = "text"


@dataclass
class Code(Block):
    text: str
    language: str | None = None


@dataclass
class ProgressBar(Block):
    share: float
    words: str


@dataclass
class PageLink(Block):
    page: str
    label: str
    values: Mapping[str, Any] = dataclasses.field(default_factory=dict)
    disabled: bool = False
    wide: bool = False


@dataclass
class Player(Block, DrawnByScript):
    scene: Scene
    position: Mapping[str, Any]  # It has the step t, the unit, and whose sum is open.
    hidden: Sequence[str] = ()
    demo: bool = False  # A demo plays by itself and leaves the address alone.
    subject: str = ""  # When this differs from the last view's, the player goes to `position`.

    def as_json(self) -> dict[str, Any]:
        shown = {"position": self.position, "hidden": self.hidden, "subject": self.subject}
        return shown | {"scene": self.scene.as_json(), "demo": self.demo}


@dataclass
class Chart(Block, DrawnByScript):
    key: str
    figure: Figure
    description: str

    def as_json(self) -> dict[str, Any]:
        return {"key": self.key, "figure": packed(self.figure), "description": self.description}


@dataclass
class Panel(Block):
    """HTML of our own making. Its `data-lit` rows follow the player.

    `change` gets {address: text} when something is entered in one of its `data-edit` cells. A
    panel that has no such cells may use it for the layer that was clicked, as `overview.js` says.
    """

    key: str
    html: str
    change: ValueChange | None = None

    def as_json(self, receipt: Mapping[str, Any]) -> dict[str, Any]:
        """A panel that takes entries is also told which of them its HTML has taken in."""
        is_editable = self.change and "data-edit" in self.html
        return {"html": self.html, **(receipt if is_editable else {})}


@dataclass
class Control(Block):
    """A menu, a tick box, a slider or a number, as its field's spec says."""

    key: str
    field: Field
    value: Any
    change: ValueChange
    width: Width | None = None
    disabled: bool = False
    shows_label: bool = True
    as_buttons: bool = False  # A menu's few entries then stand side by side.
    step: float | None = None  # The + and − of a number move it by this much.
    number_format: str | None = None


@dataclass
class TextBox(Block):
    key: str
    label: str
    value: str
    change: ValueChange
    help: str = ""
    placeholder: str = ""
    multiline: bool = False


@dataclass
class Choices(Block):
    """Any number of words from a list."""

    key: str
    label: str
    titles: Mapping[str, str]
    value: list[str]
    change: ValueChange
    help: str = ""
    as_buttons: bool = False


@dataclass
class Span(Block):
    """A first and a last index below `count`."""

    key: str
    label: str
    count: int
    value: tuple[int, int]
    change: ValueChange


@dataclass
class Button(Block):
    key: str
    label: str
    change: Change
    look: Look = "secondary"
    disabled: bool = False
    help: str = ""
    width: Width | None = None
    removes: bool = False  # Its label says that it takes a choice back, so no notice has to.
    # The keys that it usually leads to. The site shows their prebuilt view while Python loads.
    preview: Mapping[str, Any] | None = None


@dataclass
class Clicker(Block):
    """What a presenter's clicker does instead of stepping the player. `change` gets 1 or -1."""

    change: ValueChange
    key: str = "_clicker"


class Undo(Block):
    """A button that returns to the link before the last change. Only the host remembers that."""


@dataclass
class Download(Block):
    """A button whose file is made only when it is pressed."""

    key: str
    label: str
    make: Callable[[], bytes | str]
    file_name: str
    help: str = ""
    look: Look = "secondary"
    disabled: bool = False


@dataclass
class Uploader(Block):
    """The host reads a file with `read`, holds the result under `key`, and applies `change`."""

    key: str
    label: str
    read: Callable[[bytes, str], Upload]
    change: Change | None = None
    help: str = ""
    most_megabytes: int | None = None
    from_microphone: bool = False  # It then records a WAV file.
    app_only: bool = False  # Reading needs packages that the static site does not have.
    is_impersonal: bool = False  # `read` and `change` keep nothing of the visitor or of the view.
