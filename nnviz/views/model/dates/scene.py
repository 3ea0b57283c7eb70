"""The player's scene: both models write the date, one character at each step."""

import re
from collections.abc import Container
from dataclasses import dataclass
from html import escape

import numpy as np

from nnviz.core.arrays import Array
from nnviz.display import markup
from nnviz.display.scene import Position, Scene
from nnviz.learn import dates
from nnviz.learn.dates.forms import DateExample
from nnviz.learn.dates.model import LENGTH
from nnviz.models.record import RunRecord
from nnviz.views.model.dates.curves import curves_card
from nnviz.views.model.dates.pieces import TITLES, from_step, marked
from nnviz.views.model.dates.subject import writer


@dataclass(frozen=True, eq=False)
class Writing:
    """What both models made of one text, running free."""

    example: DateExample
    updates: int
    written: dict[bool, str]  # The key says whether the model attends.
    weights: Array  # (10, characters of the text)
    read: Array  # (10, 32): what attention hands over at each step.
    summary: Array  # (32,): what the other model has in its place.

    @classmethod
    def of(cls, run: RunRecord, example: DateExample, updates: int) -> "Writing":
        attention, other = run.attentions["attention"], writer(False, updates)
        written = {True: run.prediction().text, False: dates.as_text(other.write(run.input)[0])}
        summary = other.encode(run.input, None).summary[0, 0]
        return cls(
            example, updates, written, attention.weights[0, 0], attention.read[0, 0], summary
        )


def scene_of(writing: Writing, panels: Container[str], part: int) -> Scene:
    """`part` is the attention's place on the map of layers."""
    arrays = {"step": np.arange(LENGTH)[:, None], "part": np.array([[part]])}
    first = sentence = second = ""
    if "diagram" in panels:
        picture = _alignment(writing, arrays) + _vector("read", writing.read, arrays)
        first = _card(writing, True, f"{picture}<small>It reads a new blend at each step.</small>")
        sentence = f'<div class="nv-caption"><p class="nv-sentence">{_sentences(writing)}</p></div>'
    elif "prediction" in panels:
        first = _card(writing, True, "")
    if "unaided" in panels:
        second += _card(writing, False, _squeezed(writing, arrays))
    if "timeline" in panels:
        second += curves_card(writing.updates)
    html = (
        f'<div class="nv-dates">{first}{f"<div>{second}</div>" if second else ""}</div>{sentence}'
    )
    return Scene(Position((0,)), LENGTH, html, arrays)


def _card(writing: Writing, attends: bool, picture: str) -> str:
    written, right = writing.written[attends], writing.example.answer
    characters = "".join(
        f"<span {from_step(step, LENGTH)}>{each}</span>"
        for step, each in enumerate(marked(written, right))
    )
    verdict = "✓ right" if written == right else f"✗ not {right}"
    return (
        f'<div class="nv-card{"" if attends else " nv-unaided"}">'
        f'<div class="nv-card-head"><b>{TITLES[attends]}</b>'
        f'<p data-testid="{"prediction" if attends else "unaided"}">'
        f'<span class="nv-written">{characters}</span> <small>{verdict}</small></p></div>'
        f"{picture}</div>"
    )


def _alignment(writing: Writing, arrays: dict[str, Array]) -> str:
    """A row for each character that is written, under the text, which lights up as it is read."""
    text, head = writing.example.text, ""
    for place, character in enumerate(text):
        arrays[f"weight_{place}"] = writing.weights[:, [place]]
        head += f'<b data-level="weight_{place}">{escape(character)}</b>'
    rows = ""
    for step, character in enumerate(marked(writing.written[True], writing.example.answer)):
        cells = "".join(
            f'<i style="--level:{weight:.2f}" title="“{escape(each)}”: {weight:.1%}"></i>'
            for each, weight in zip(text, writing.weights[step], strict=True)
        )
        rows += (
            f'<div {from_step(step, LENGTH)}><div data-go="t={step}" data-lit="t={step}">'
            f"<span>{character}</span>{cells}</div></div>"
        )
    label = "How much each written character, down the side, attends to each one of the text"
    return (
        f'<div class="nv-alignment" style="--columns:{len(text)}" role="img" aria-label="{label}">'
        f"<p><span></span>{head}</p>{rows}</div>"
    )


def _squeezed(writing: Writing, arrays: dict[str, Array]) -> str:
    text, size = writing.example.text, len(writing.summary)
    return (
        f'<div class="nv-funnel"><p>{escape(text)}</p><i></i></div>'
        f"{_vector('summary', writing.summary[None], arrays)}"
        f"<small>It reads these same {size} numbers at every step.</small>"
    )


def _vector(name: str, values: Array, arrays: dict[str, Array]) -> str:
    """`values` are (steps, units), and a single step holds for all."""
    units = range(values.shape[1])
    arrays |= {f"{name}_{unit}": values[:, [unit]] for unit in units}
    cells = "".join(f'<i data-wire="{name}_{unit}"></i>' for unit in units)
    return f'<div class="nv-vector" title="Red is above 0, and blue is below.">{cells}</div>'


def _sentences(writing: Writing) -> str:
    """Each step's names the word, or the mark between words, that gets the most weight."""
    words, said = list(re.finditer(r"[a-z0-9]+|.", writing.example.text)), ""
    for step, weights in enumerate(writing.weights):
        shares = [weights[slice(*word.span())].sum() for word in words]
        most = words[int(np.argmax(shares))][0]
        named = "a space" if most == " " else f"<b>{escape(most)}</b>"
        sentence = (
            f"As it writes <b>{escape(writing.written[True][step])}</b>, the decoder puts "
            f"<b>{max(shares):.0%}</b> of its attention on {named}."
        )
        again = " Press play to watch it write." if step == LENGTH - 1 else ""
        said += markup.case("step", step, sentence + again)
    return said
