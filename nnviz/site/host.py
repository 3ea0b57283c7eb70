"""The Python side of a page. It is sent messages, and answers each with a frame to show.

It runs in the browser's worker, and also during the build, to make each page's opening frame.
"""

import base64
import errno
import json
import logging
from html import escape
from typing import Any
from urllib.parse import parse_qsl, urlencode

from nnviz.core.errors import UserError
from nnviz.files.limits import MB
from nnviz.learn.training.progress import TICK
from nnviz.site import widgets
from nnviz.site.drawing import Drawing, address_of
from nnviz.site.on_demand import LostDownloadError
from nnviz.site.tags import tag
from nnviz.views import sharing
from nnviz.views.blocks import Block, Button, Code, Download, Panel, Text, Uploader
from nnviz.views.box import Tabs
from nnviz.views.link import PLAYER_KEYS, Link, Notice
from nnviz.views.markdown import plain_lines
from nnviz.views.memory import Memory
from nnviz.views.menu import heading_of, window_title
from nnviz.views.view import View
from nnviz.views.visit import MOST_NOTICES, Visit

Message = dict[str, Any]

_FOR_A_CLASS = "put the site's folder on a web host, and copy the link from there."
_NEEDS_THE_APP = "This site cannot read tables, or Keras or ONNX files. Use the nnviz app for them."
_FAULT = (
    "Something went wrong in nnviz. This is our fault, not yours. Please report it to whoever "
    "made this site, with the link below; the browser's console has the details."
)
_LOST = "A part of this site could not be downloaded. Check your connection, and reload."
_log = logging.getLogger("nnviz")


class Host:
    def __init__(self, memory: Memory) -> None:
        self.visit = Visit()
        self.visit.memory = memory
        self._file: dict[str, str] | None = None  # The next frame hands this to the browser.

    def answer(self, message: str) -> str:
        """Both are JSON."""
        visit, moves = self.visit, self.visit.moves
        try:
            self._act(json.loads(message))
            visit.settle(view := visit.resolved())
            frame = self._frame(view)
        except LostDownloadError:
            frame = self._frame(self._saying(Text(_LOST, "warning")))
        except Exception:
            frame = self._frame(self._fault_report())
        visit.toasts, visit.shared, self._file = [], None, None
        return _as_json(frame | {"moved": visit.moves != moves})

    def _act(self, message: Message) -> None:
        visit = self.visit
        visit.actions.is_new(message)  # The worker repeats no message, so this only confirms it.
        visit.catch_up(not message.get("hurried"))
        if "looking" in message:
            self._look(message["looking"])
        try:
            match message:
                case {"open": page, "query": query}:
                    self._open(page, dict(parse_qsl(query, keep_blank_values=True)))
                    visit.hear(message)  # The Lessons page is sent the student's record too.
                case {"block": name} if block := visit.actions.offered(name):
                    self._use(block, message)
                case {"undo": _}:
                    visit.undo()
                case {"tick": _} if visit.training:
                    visit.training.tick()
                    return
                case _:
                    visit.hear(message)
        except UserError as error:
            visit.refuse(error)
        except (ModuleNotFoundError, OSError) as error:
            # A reader has asked for a compiled package, or for a process of its own.
            if isinstance(error, OSError) and error.errno != errno.ENOTSUP:
                raise
            visit.notices = visit.toasts = [Notice("warning", _NEEDS_THE_APP)]
        visit.train_a_slice()

    def _open(self, page: str, values: dict[str, str]) -> None:
        if page == self.visit.page:
            self.visit.arrive(values)
        else:
            self.visit.turn_to(page, values)

    def _look(self, query: str) -> None:
        """Take the player's keys from the address, without working the view out again."""
        visit, given = self.visit, dict(parse_qsl(query))
        if visit.view:
            visit.view.link.put({key: given.get(key) for key in PLAYER_KEYS})
            visit.values = visit.view.link.values

    def _use(self, block: Block, message: Message) -> None:
        visit = self.visit
        match block:
            case Download():
                # The view on screen was made before the player moved, and a file may open there.
                downloads = visit.resolved().blocks(Download)
                fresh = next((each for each in downloads if each.key == block.key), block)
                made = fresh.make()
                data = base64.b64encode(made.encode() if isinstance(made, str) else made)
                self._file = {"name": fresh.file_name, "base64": data.decode()}
            case Uploader():
                data = base64.b64decode(message["base64"])
                if block.most_megabytes and len(data) > block.most_megabytes * MB:
                    raise UserError(f"This takes a file of at most {block.most_megabytes} MB.")
                visit.take_file(block, data, message["name"])
            case Button():
                visit.use(block)
            case Panel() | Tabs():
                visit.hear(message)
            case _:
                visit.use(block, widgets.value_for(block, message["value"]))

    def _fault_report(self) -> View:
        visit = self.visit
        link = f"{address_of(visit.page)}?{urlencode(visit.values)}"
        _log.exception("The view %.2000s failed.", link)
        return self._saying(Text(_FAULT, "error"), Code(link))

    def _saying(self, *blocks: Block) -> View:
        view = View(Link(self.visit.values), self.visit.uploads, self.visit.memory)
        view.body.blocks = list(blocks)
        return view

    def _frame(self, view: View) -> dict[str, Any]:
        """Everything that static/page.js shows. Its `parts` fill the elements with those ids."""
        visit = self.visit
        drawing = Drawing(visit.actions, bool(visit.history))
        parts = {
            "title": escape(heading_of(visit.page)),
            "headline": drawing.draw(view.headline.blocks),
            "tools": drawing.draw(view.tools.blocks),
            "notices": "".join(
                self._notice(drawing, each) for each in visit.notices[:MOST_NOTICES]
            ),
            "sidebar": drawing.draw(view.sidebar.blocks),
            "view": drawing.draw(view.body.blocks),
        }
        is_training = visit.training is not None and visit.training.playing
        # Only the build makes the list of lessons without a student's record.
        is_early = visit.page == "lessons" and not (view.reached or visit.memory.lessons.is_heard)
        return {
            "page": visit.page,
            "title": window_title(visit.page),
            "address": address_of(visit.page),
            "query": urlencode(visit.values),
            "parts": parts,
            "toolbar": visit.toolbar(view, address_of),
            "player": drawing.player,
            "charts": drawing.charts,
            "panels": drawing.panels,
            "toasts": [each.text.partition("\n")[0] for each in visit.toasts[:3]],
            "share": _share(drawing, *visit.shared) if visit.shared else None,
            "file": self._file,
            "keep": visit.memory.lessons.to_keep() if visit.page == "lessons" else None,
            "waysIn": _ways_in(drawing, visit.memory) if is_early else {},
            "tick": TICK if is_training else None,
        }

    def _notice(self, drawing: Drawing, notice: Notice) -> str:
        kind, text = notice
        html = drawing.draw([Text(plain_lines(text), "info" if kind == "undo" else kind)])
        if kind == "undo" and self.visit.history:
            return tag("div", "row", html, widgets.undo(True), data_align="center")
        return html


def _ways_in(drawing: Drawing, memory: Memory) -> dict[str, dict[str, str]]:
    # Only the build asks for these, so a visitor does not wait for the lessons' code.
    from nnviz.site.early_progress import every_way_in

    return every_way_in(drawing, memory)


def _share(drawing: Drawing, url: str, copied: bool) -> str:
    words = drawing.draw([sharing.words(url, copied, _FOR_A_CLASS)])
    return tag("h2", "", sharing.TITLE) + tag("div", "columns", words, sharing.qr_code(url))


def _as_json(frame: dict[str, Any]) -> str:
    text = json.dumps(frame, default=lambda value: value.tolist())
    if "NaN" in text or "Infinity" in text:
        # JSON has no such numbers, and a chart takes null for a gap.
        return json.dumps(json.loads(text, parse_constant=lambda _: None))
    return text
