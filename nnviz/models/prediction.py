"""A model's answer for one row: classes with probabilities, or plain values."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby
from statistics import median_low
from textwrap import shorten

import numpy as np

from nnviz.core.arrays import Array

# In a byte-level vocabulary, each byte that would not print stands as a letter from U+0100 on.
_PRINTING = [*range(33, 127), *range(161, 173), *range(174, 256)]
_BYTES = {chr(byte): byte for byte in _PRINTING}
_BYTES |= {chr(256 + n): byte for n, byte in enumerate(b for b in range(256) if b not in _PRINTING)}
_LINE_BREAK = "<0x0A>"  # SentencePiece writes it so.


@dataclass(frozen=True)
class Prediction:
    """The answer for one batch row. `values` are probabilities if it `has_classes`."""

    labels: Sequence[str]
    values: Array
    has_classes: bool
    sequence: Sequence[str | None] = ()  # This has the likeliest label of every step.

    @property
    def label(self) -> str | None:
        """The likeliest class, or the name of the largest value. An answer with a NaN has none."""
        return None if np.isnan(self.values).any() else self.top(1)[0][0]

    @property
    def text(self) -> str:
        """The sequence as words."""
        pieces = [each or "" for each in self.sequence]
        # Tags such as O and B-PER are words, even if only those of one letter come up.
        are_tags = self.has_classes and median_low(map(len, self.labels)) > 1
        return joined(pieces, may_be_letters=not are_tags)

    def order(self) -> list[int]:
        return np.argsort(-np.nan_to_num(self.values, nan=-np.inf), kind="stable").tolist()

    def top(self, count: int = 5) -> list[tuple[str, float]]:
        return [(self.labels[n], float(self.values[n])) for n in self.order()[:count]]

    def __repr__(self) -> str:
        if self.label is None:
            return "<no answer: NaN>"
        form = ".1%" if self.has_classes else ".4g"
        top = ", ".join(f"{label} {value:{form}}" for label, value in self.top(3))
        if len(self.sequence) < 2:
            return f"<{top}>"
        ends_on_it = self.has_classes and self.sequence[-1] == self.label  # CTC may end on a blank.
        text = shorten(self.text, 200, placeholder=" …")
        return f"<{text!r}, ending on {top}>" if ends_on_it else f"<{text!r}>"


def likeliest(raw: Array, labels: Sequence[str], blank: int | None) -> list[str | None]:
    """For (steps, classes). With a `blank`, CTC merges repeats and then drops the blanks."""
    best = np.where(np.isnan(raw).any(axis=1), -1, raw.argmax(axis=1)).tolist()
    if blank is not None:
        best = [each for each, _ in groupby(best) if each != blank]
    return [None if each < 0 else labels[each] for each in best]


def joined(pieces: Sequence[str], may_be_letters: bool = True) -> str:
    """Pieces of a vocabulary as text, by whichever of the usual marks for a space they have."""
    text = "".join(pieces)
    if (plain := _decoded(text)) != text:
        return plain.strip()
    if may_be_letters and all(len(each) < 2 for each in pieces):
        return text.replace("|", " ").strip()
    return text if any(" " in each[:1] for each in pieces) else re.sub(" ##", "", " ".join(pieces))


def as_word(label: str) -> str:
    """A piece of a vocabulary, without its mark for a space, and with ↵ for a line break."""
    # Maltese has the letters Ġ and Ċ too, but a mark stands only at these ends of a piece.
    if label.startswith(("Ġ", "▁")) or label.rstrip("Ġĉ").endswith(("Ċ", _LINE_BREAK)):
        return _decoded(label).replace("\n", "↵").strip() or " "
    return label


def _decoded(text: str) -> str:
    if ("Ġ" in text or "Ċ" in text) and set(text) <= set(_BYTES):  # These are " " and "\n".
        return bytes(_BYTES[letter] for letter in text).decode(errors="replace")
    return text.replace("▁", " ").replace(_LINE_BREAK, "\n")
