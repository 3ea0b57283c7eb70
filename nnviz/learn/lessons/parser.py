"""Reading a lesson's text. docs/lessons.md describes the format, which is permanent."""

import re
from dataclasses import dataclass, field
from urllib.parse import parse_qsl

from nnviz.core.errors import UserError
from nnviz.files.text import open_text
from nnviz.learn.lessons.expression import parsed, quoted_in
from nnviz.learn.lessons.lesson import (
    Claim,
    Lesson,
    LessonErrors,
    PageState,
    Slider,
    SourceLine,
    Step,
    instead,
    noting,
)

FIRST_LINE = "nnviz lesson 1"
MOST_BYTES = 100_000
LONGEST_PROSE = 600
LONGEST_LINK = 4000
MOST = {"step": 20, "choice": 6, "goal": 6, "slider": 6}

_PROSE = ("say", "ask", "choice", "reply", "goal", "hint", "done")
# What each kind of block may hold.
_HOLDS = {
    "lesson": ("title", "about", "step"),
    "step": (
        *("view", "panels", "controls", "slider", "say", "ask", "reveal", "reveal panels"),
        *("choice", "goal", "hint", "done"),
    ),
    "choice": ("when", "reply"),
    "goal": ("when",),
}
_NAMES = list(dict.fromkeys(name for names in _HOLDS.values() for name in names))
_NAMED = re.compile(r"(\w+(?: \w+)?) ?: ?(.*)")
_NUMBER = r"([-+]?\d{1,4}(?:\.\d{1,6})?)"
_WEIGHT = r"(?:\w+_proj[._])?(?:weight|bias)\w*"
_SLIDER = re.compile(
    rf"({_WEIGHT}) ?\[(\d{{1,6}}(?:, ?\d{{1,6}}){{0,2}})\] from {_NUMBER} to {_NUMBER}"
    r"(?:, (.+))?"
)


@dataclass
class _Block:
    """A line, with the lines that belong to it."""

    name: str
    number: int
    text: str = ""
    parts: list["_Block"] = field(default_factory=list)

    def all(self, name: str) -> list["_Block"]:
        return [part for part in self.parts if part.name == name]

    def line(self, name: str = "") -> SourceLine:
        """Its own, or its part's, which is empty if it is not there."""
        found = [*self.all(name), _Block(name, self.number)][0] if name else self
        return SourceLine(found.number, found.text)


def decoded(data: bytes) -> str:
    if len(data) > MOST_BYTES:
        raise UserError(f"A lesson has at most {MOST_BYTES:,} bytes. Split this one in two.")
    return open_text(data, newline="").read()


def parse(text: str) -> Lesson:
    """Raises LessonErrors, with all that can be found without running a page."""
    found: list[tuple[int, str]] = []
    lines = _lines(text, found)
    root = _nested(lines, found)
    for line in lines:
        with noting(found, line.number):
            _check_text(line)
    _need(root, ["title", "step"], found)
    steps = []
    for block in root.all("step"):
        with noting(found, block.number):
            steps.append(_step(block, found))
    if found:
        raise LessonErrors(found)
    return Lesson(root.line("title").text, root.line("about").text, tuple(steps))


def _lines(text: str, found: list[tuple[int, str]]) -> list[_Block]:
    """Each `name: text`, joined with the indented lines that continue it."""
    rows = [
        (number, len(row) - len(row.lstrip()), " ".join(row.split()))
        for number, row in enumerate(re.split(r"\r\n|\r|\n", text), 1)
        if row.strip() and not row.lstrip().startswith("#")
    ]
    number, _, first = rows[0] if rows else (1, 0, "")
    if first.lower() != FIRST_LINE:
        newer = re.fullmatch(r"nnviz lesson \d+", first.lower())
        cause = "This lesson's version needs a newer nnviz. Here, a" if newer else "A"
        raise LessonErrors([(number, f"{cause} lesson starts with the line “{FIRST_LINE}”.")])
    lines: list[_Block] = []
    depth = 0
    for number, indent, row in rows[1:]:
        named = _NAMED.fullmatch(row)
        if named and named[1].lower() in _NAMES:
            lines.append(_Block(named[1].lower(), number, named[2]))
            depth = indent
        elif lines and indent > depth:
            glue = "" if lines[-1].name in ("view", "reveal") else " "
            lines[-1].text = f"{lines[-1].text}{glue}{row}".strip()
        elif named:
            fix = f"{instead(named[1].lower(), _NAMES)} To continue the line above, indent this."
            found.append((number, f"No line starts with “{named[1][:40]}:”. {fix}"))
        else:
            fix = "Start it with a name such as “say:”, or indent it to continue the line above."
            found.append((number, f"“{row[:40]}” belongs to nothing. {fix}"))
    return lines


def _nested(lines: list[_Block], found: list[tuple[int, str]]) -> _Block:
    path = [_Block("lesson", 1)]
    for line in lines:
        owner = next((each for each in path if line.name in _HOLDS[each.name]), None)
        if owner is None:
            owners = " or ".join(f"“{k}:”" for k, names in _HOLDS.items() if line.name in names)
            found.append((line.number, f"“{line.name}:” belongs under a {owners} line. Move it."))
            continue
        if len(owner.all(line.name)) == (most := MOST.get(line.name, 1)):
            word = "lines" if most > 1 else "line"
            cause = f"A {owner.name} has at most {most} “{line.name}:” {word}."
            found.append((line.number, f"{cause} Remove this one, or add a line that it is under."))
        owner.parts.append(line)
        while path[-1] is not owner:
            path.pop()
        if line.name in _HOLDS:
            path.append(line)
    return path[0]


def _check_text(line: _Block) -> None:
    longest = LONGEST_LINK if line.name in ("view", "reveal") else LONGEST_PROSE
    if not line.text:
        raise UserError(f"Nothing follows “{line.name}:”. Fill it in, or remove the line.")
    if len(line.text) > longest:
        raise UserError(f"This has {len(line.text):,} characters. Shorten it to {longest:,}.")
    if line.name == "when":
        parsed(line.text)
    for expression in quoted_in(line.text) if line.name in _PROSE else ():
        parsed(expression)


def _need(block: _Block, names: list[str], found: list[tuple[int, str]]) -> None:
    for name in names:
        if not block.all(name):
            found.append((block.number, f"This {block.name} has no “{name}:” line. Add one."))


def _step(block: _Block, found: list[tuple[int, str]]) -> Step:
    choices, goals, ask = block.all("choice"), block.all("goal"), block.line("ask")
    asks = any(block.all(name) for name in ("choice", "reveal", "reveal panels"))
    challenges = any(block.all(name) for name in ("goal", "hint", "done"))
    needed = {"view": True, "say": True, "ask": asks, "goal": challenges}
    _need(block, [name for name, is_needed in needed.items() if is_needed], found)
    for claim in choices + goals:
        _need(claim, list(_HOLDS[claim.name]), found)
    if (asks or ask) and challenges:
        found.append((block.number, "This step has a question and a challenge. Split it in two."))
    elif ask and len(choices) < 2:
        found.append((ask.number, "A question needs at least two “choice:” lines. Add another."))
    sliders: dict[str, Slider] = {}
    for each in block.all("slider"):
        with noting(found, each.number):
            if sliders.setdefault((slider := _slider(each.line())).key, slider) is not slider:
                raise UserError("This weight has a slider already. Remove one of the two.")
    opening = _state(block.line("view"), block.line("panels"), None)
    panels = block.line("reveal panels") or opening.panels
    return Step(
        title=block.line(),
        opening=opening,
        revealed=_state(block.line("reveal"), panels, opening),
        controls=block.line("controls"),
        sliders=tuple(sliders.values()),
        choices=tuple(Claim(c.line(), c.line("when"), c.line("reply")) for c in choices),
        goals=tuple(Claim(g.line(), g.line("when"), g.line("reply")) for g in goals),
        **{name: block.line(name) for name in ("say", "ask", "hint", "done")},
    )


def _state(line: SourceLine, panels: SourceLine, opening: PageState | None) -> PageState:
    """A link, whole or from the page's name on. After `opening`, it may be only what changes."""
    text = line.text.partition("#")[0]
    address, _, query = text.partition("?")
    if opening and (not address or "=" in address):
        # Without a page's name, any later question mark is part of a value.
        page, query, values = opening.page, text.removeprefix("?"), dict(opening.values)
    else:
        page, values = address.strip("/ ").rpartition("/")[2].lower(), {}
    for key, value in parse_qsl(query, keep_blank_values=True):
        values[key.strip()] = value.strip()
    number = opening.number if opening and not line else line.number
    return PageState(number, page, {key: value for key, value in values.items() if value}, panels)


def _slider(line: SourceLine) -> Slider:
    found = _SLIDER.fullmatch(line.text.replace("−", "-"))
    if not found or float(found[3]) >= float(found[4]):
        raise UserError(
            "A slider names one weight, a rising range and, if you like, a label. "
            "Write it like: bias_ih_l0[1] from -5 to 5, Forget gate"
        )
    index = tuple(map(int, found[2].split(",")))
    label = found[5] or f"`{found[1]}{list(index)}`"
    return Slider(line.number, found[1], index, float(found[3]), float(found[4]), label)
