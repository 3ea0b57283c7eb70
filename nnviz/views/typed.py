"""Numbers as people type them."""

import re

import numpy as np

from nnviz.core.arrays import Array
from nnviz.core.errors import UserError

_LARGEST = float(np.finfo(np.float32).max)


def numbers(text: str, what: str, separators: str = ",") -> list[float]:
    """Numbers apart by spaces or separators; brackets around them are ignored."""
    text = text.replace("−", "-")
    # Commas both with and without a space, as in "1,5 2,5", may be decimal commas.
    if (comma := re.search(r"\d,\d", text)) and re.search(r"\d,?\s+[-+.\d]", text):
        raise UserError(
            f"In {what}, {comma[0]!r:.30} could be one number or two. Write decimals with a "
            "point, and separate numbers by commas or by spaces throughout."
        )
    found = []
    for word in re.findall(rf"[^\s\[\](){separators}]+", text):
        try:
            value = float(word)
        except ValueError:
            value = np.nan
        if not abs(value) <= _LARGEST:
            raise UserError(
                f"In {what}, {word!r:.30} is not a finite number. Write numbers like 1, 0, -0.5."
            )
        found.append(value)
    if not found:
        raise UserError(f"There are no numbers in {what}. Write some, like 1, 0, -0.5.")
    return found


def in_link(value: float) -> str:
    """Every digit, but no plus sign, which an address would turn into a space."""
    return repr(float(value)).removesuffix(".0").replace("+", "")


def channels(text: str) -> Array:
    """The `values` key as (steps, channels)."""
    if re.search(r",\s*,", text):
        raise UserError("In values, two commas have no number between them. Fill the gap.")
    rows = [numbers(part, "values") for part in text.strip("; ").split(";")]
    if len(counts := sorted({len(row) for row in rows})) > 1:
        raise UserError(
            f"In values, the channels between the semicolons have {counts[0]} and {counts[-1]} "
            "numbers. Give each channel the same count."
        )
    return np.array(rows).T
