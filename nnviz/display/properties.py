"""Things that a unit might track, each as one number for every step."""

from collections.abc import Callable, Iterable, Sequence
from itertools import accumulate
from typing import Any

import numpy as np

from nnviz.core.arrays import Array
from nnviz.core.convert import as_array
from nnviz.core.errors import UserError
from nnviz.display.pattern_search import matched


def _inside_quotes(text: str) -> list[int]:
    """1 from an opening quotation mark until the closing one, or the end of the paragraph."""
    values, inside = [], False
    for character in text:
        if character == '"':
            inside = not inside
        elif character in "“”\n":
            inside = character == "“"
        values.append(int(inside))
    return values


def _run_lengths(goes_on: Iterable[bool]) -> list[int]:
    """At each character, for how many in a row `goes_on` has held."""
    return list(accumulate(map(int, goes_on), lambda count, holds: count + 1 if holds else 0))


TEXT_PROPERTIES: dict[str, Callable[[str], list[int]]] = {
    "inside quotes": _inside_quotes,
    "position in word": lambda text: _run_lengths(map(str.isalpha, text)),
    "position in sentence": lambda text: _run_lengths(each not in ".!?\n" for each in text),
}


def separator(tokens: Sequence[str]) -> str:
    """What stands between tokens: a space for words, unless they bring their own spaces."""
    are_characters = all(len(token) <= 1 for token in tokens)
    return "" if are_characters or any(" " in (token[:1], token[-1:]) for token in tokens) else " "


def values_of(wanted: Any, steps: int, tokens: Sequence[str] | None) -> Array:
    """A property as (steps,) floats, from any of the forms that `find_units` takes."""
    if isinstance(wanted, str):
        if tokens is None:
            raise UserError(
                f"{wanted!r:.40} is a property of text. Pass tokens=, with the text of each step."
            )
        return _of_text(wanted, tokens)
    if isinstance(wanted, range | slice):
        marked = range(steps)[wanted] if isinstance(wanted, slice) else wanted
        if not marked or marked[0] not in range(steps) or marked[-1] not in range(steps):
            raise UserError(f"A marked stretch must lie within steps 0 to {steps - 1}: {wanted}.")
        return np.isin(np.arange(steps), marked).astype(float)
    values = as_array(wanted, "The property", np.dtype(float))
    if values.shape not in ((steps,), (steps, 1)):
        raise UserError(
            f"The property needs one value for each of the {steps:,} steps, but has shape "
            f"{values.shape}."
        )
    return values.ravel()


def _of_text(wanted: str, tokens: Sequence[str]) -> Array:
    between = separator(tokens)
    text, lengths = between.join(tokens), np.array([len(token) for token in tokens])
    ends = np.cumsum(lengths + len(between)) - len(between)
    if wanted in TEXT_PROPERTIES:
        # A token has the value that holds once its last character is read.
        return np.array([0, *TEXT_PROPERTIES[wanted](text)], float)[ends]
    if not (marks := matched(wanted, text)).any():
        raise UserError(f"{wanted!r:.60} matches no character of this text. Change either.")
    matched_so_far = np.cumsum(np.append(0, marks))
    return (matched_so_far[ends] > matched_so_far[ends - lengths]).astype(float)
