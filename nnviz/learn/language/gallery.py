"""The units of a character model that mean something, found by searching its held-out samples.

Those of the shipped model are in a file, which `python -m nnviz.learn.language.gallery` writes.
"""

import json
import re
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from nnviz.core.arrays import Array
from nnviz.core.errors import UserError
from nnviz.display.finder import find_units
from nnviz.display.properties import TEXT_PROPERTIES
from nnviz.display.scene import Position
from nnviz.learn.language.model import CharacterModel, shipped
from nnviz.learn.language.reading import Reading

# Each property, with a title and the words for where it holds. The words are model-labelled.
_SOUGHT = {
    "inside quotes": ("Quotes", "inside quotation marks"),
    "position in word": ("Word length", "as a word grows longer"),
    "position in sentence": ("Sentence length", "as a sentence grows longer"),
    r"\b[A-Z][a-z]+": ("Capitals", "in words that start with a capital"),
    "(?m)^.{1,12}": ("New paragraph", "at the start of a paragraph"),
    "[aeiou]": ("Vowels", "at vowels"),
    " ": ("Spaces", "at spaces"),
    r"[.!?,]\W*": ("Pauses", "from punctuation until the next word"),
}
_LEAST_SCORE = 0.4
_SHIPPED = Path(__file__).with_name("war_and_peace.json")


class Exhibit(NamedTuple):
    """A unit whose cell tracks a property."""

    title: str
    where: str
    unit: int
    sign: int
    score: float
    chance: float


class Gallery(NamedTuple):
    exhibits: list[Exhibit]
    usual: dict[str, Array]  # For each quantity, every unit's usual low and high: (2, units).

    def to_json(self) -> str:
        return json.dumps(self, default=np.ndarray.tolist) + "\n"

    @classmethod
    def from_json(cls, data: bytes) -> "Gallery":
        exhibits, usual = json.loads(data)
        arrays = {name: np.array(values) for name, values in usual.items()}
        return cls([Exhibit(*each) for each in exhibits], arrays)


_galleries: WeakKeyDictionary[CharacterModel, Gallery] = WeakKeyDictionary()


def gallery_of(model: CharacterModel) -> Gallery:
    """It is worked out once, and is forgotten with its model."""
    if model not in _galleries:
        is_shipped = model is shipped()  # In a browser, the search takes more than a second.
        _galleries[model] = (
            Gallery.from_json(_SHIPPED.read_bytes()) if is_shipped else search(model)
        )
    return _galleries[model]


def search(model: CharacterModel) -> Gallery:
    reading = Reading(model, "\n".join(model.about.samples))
    exhibits: list[Exhibit] = []
    for wanted, (title, where) in _SOUGHT.items():
        with suppress(UserError):  # A teacher's text may have no quotation marks, or no capitals.
            sought = wanted if wanted in TEXT_PROPERTIES else _matched(wanted, reading.text)
            found = find_units(reading.trace, sought, tokens=reading.text, quantity="cell")
            best = found[0]
            is_new = all(each.unit != best.unit for each in exhibits)
            if is_new and best.score > max(_LEAST_SCORE, found.chance, best.shifted):
                exhibits.append(
                    Exhibit(title, where, best.unit, best.sign, best.score, found.chance)
                )
    quantities = reading.trace.quantities(Position(()))
    usual = {
        name: np.percentile(values, [10, 90], axis=0).astype(float).round(4)
        for name, values in quantities.items()
    }
    return Gallery(sorted(exhibits, key=lambda each: -each.score), usual)


def _matched(pattern: str, text: str) -> Array:
    """A visitor's pattern gets a time limit, by which a slow device would lose these exhibits."""
    marks = np.zeros(len(text))
    for match in re.finditer(pattern, text):
        marks[match.start() : match.end()] = 1
    return marks


if __name__ == "__main__":
    _SHIPPED.write_text(search(shipped()).to_json(), "utf-8")
