"""Edited numbers, as they stand in a link.

edit=weight_ih_l0.2.0:0.5,1;input.0.0.3:-1 gives values from an index onward, row by row.
"""

import re
from collections.abc import Mapping
from typing import Any

import numpy as np

from nnviz.core.arrays import Array
from nnviz.core.errors import UserError
from nnviz.display.number_grids import Address
from nnviz.views import typed
from nnviz.views.link import Link

MOST_EDITS = 2000
_TOO_MANY = f"A link holds at most {MOST_EDITS:,} edits. Use a saved module."

_ADDRESS = re.compile(r"([\w.]*?[a-z]\w*)((?:\.\d{1,6})+)", re.ASCII)


def _spread(address: str, values: list[float], arrays: Mapping[str, Array]) -> dict[Address, float]:
    found = _ADDRESS.fullmatch(address[:80])
    if not found or found[1] not in arrays:
        raise UserError(f"There is no {address!r:.50} to edit here.")
    name, index = found[1], tuple(map(int, found[2][1:].split(".")))
    shape = arrays[name].shape
    if len(index) != len(shape) or any(i >= size for i, size in zip(index, shape, strict=True)):
        raise UserError(f"{name} has shape {shape}, so it has no {list(index)} to edit.")
    first = int(np.ravel_multi_index(index, shape))
    if len(values) > (room := min(arrays[name].size - first, MOST_EDITS)):
        raise UserError(
            f"From {name}{list(index)} on there is room for {room} numbers, not {len(values)}."
        )
    places = np.transpose(np.unravel_index(first + np.arange(len(values)), shape)).tolist()
    return {(name, tuple(place)): value for place, value in zip(places, values, strict=True)}


def read_edits(link: Link, arrays: Mapping[str, Array]) -> dict[Address, float]:
    """The edits that fit. The others stay in the link, for when the sizes change back."""
    edits: dict[Address, float] = {}
    for entry in link.entries("edit", MOST_EDITS):
        address, _, values = entry.partition(":")
        try:
            edits |= _spread(address, typed.numbers(values, "an edit"), arrays)
        except UserError as error:
            link.warn(f"{error} That edit is left out; “Back to the preset” clears it.")
        if len(edits) > MOST_EDITS:
            raise UserError(_TOO_MANY)
    return edits


def add_edits(
    link: Link, edits: dict[Address, float], cells: Mapping[str, Any], arrays: Mapping[str, Array]
) -> None:
    """Take what was typed into cells. Several numbers in one cell fill those that follow."""
    edits = dict(edits)
    for address, text in cells.items():
        try:
            if re.fullmatch(r"\s*[-+−]?\d+,\d+\s*", str(text)):
                raise UserError(
                    f"{text!r:.30} could be one number or two. Use a point, or a space."
                )
            edits |= _spread(address, typed.numbers(str(text), "that box", ",;"), arrays)
        except UserError as error:
            link.warn(f"{error} The value stays as it was.")
    if len(edits) > MOST_EDITS:
        link.warn(_TOO_MANY)
    else:
        link.put({"edit": _written(edits, arrays) or None})


def _written(edits: Mapping[Address, float], arrays: Mapping[str, Array]) -> str:
    text, last = "", None
    for (name, index), value in sorted(edits.items()):
        flat = int(np.ravel_multi_index(index, arrays[name].shape))
        text += "," if last == (name, flat - 1) else f";{'.'.join(map(str, (name, *index)))}:"
        text, last = text + typed.in_link(value), (name, flat)
    return text[1:]
