"""Any traced value as a sum of terms, for all steps and some units at once.

A term is a product of factors. Writing every term out would take steps × units × inputs numbers,
so a factor holds only its own values and says how to index them.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from nnviz.core.arrays import Array

# A formula writes the activations in this way.
FUNCTIONS = {"sigmoid": "σ", "tanh": "tanh", "relu": "ReLU", "hard_sigmoid": "hardσ"}
# As an activation, this means that the result is its own column's term over the total.
SHARE = "share"


class Ramp(NamedTuple):
    """A hard sigmoid is the line slope · a + offset, held within 0 and 1."""

    slope: float
    offset: float


class Factor(NamedTuple):
    """Its value is `values.flat[step * per_step + per_unit[unit] + per_term[term]]`."""

    values: Array
    per_step: int
    per_unit: Array
    per_term: Array


class Group(NamedTuple):
    """Terms that have the same kinds of factor."""

    labels: list[str]
    factors: list[Factor]
    # Filters in different blocks read different channels. A label's "{2}" then stands for the
    # unit's first channel plus 2.
    first_channels: Array | None = None

    def labels_for(self, column: int) -> list[str]:
        if self.first_channels is None:
            return self.labels
        first = int(self.first_channels[column])
        return [re.sub(r"\{(\d+)\}", lambda n: str(first + int(n[1])), x) for x in self.labels]


class Term(NamedTuple):
    label: str
    factors: list[float]
    value: float


@dataclass(frozen=True)
class Sum:
    """`result = activation(total)`, both (T, units), where the terms add up to `total`."""

    groups: list[Group]
    total: Array
    activation: str | None
    result: Array
    ramp: Ramp | None = None  # The curve of a hard sigmoid needs it.
    about: str = ""  # A title with {step} and {column} in it, if the usual one would not be true.
    columns: Sequence[int] | None = None  # What each column counts, if not the open units.
    column_names: Sequence[str] | None = None  # A title then has these in place of numbers.

    def terms(self, step: int, column: int) -> list[Term]:
        """The terms of one value, in the order of its formula."""
        found: list[Term] = []
        for group in self.groups:
            values = np.array(
                [
                    f.values.flat[step * f.per_step + f.per_unit[column] + f.per_term]
                    for f in group.factors
                ]
            )
            labels = group.labels_for(column)
            found += map(Term, labels, values.T.tolist(), values.prod(axis=0).tolist())
        return found


def columns(values: Array, units: Sequence[int]) -> Array:
    """Some units of (..., width); NaN for those that a projection does not have."""
    chosen = np.asarray(units)
    present = chosen < values.shape[-1]
    return np.where(present, values[..., np.where(present, chosen, 0)], np.nan)


def term_group(labels: list[str], units: int, *factors: tuple[str, Array]) -> Group:
    """A group whose factors each come with the letters of their axes.

    The letters are t for step, u for unit and k for term, so ("uk", weight) has a row to a unit.
    """
    built = []
    for axes, values in factors:
        stride = {axis: int(np.prod(values.shape[n + 1 :])) for n, axis in enumerate(axes)}
        per_unit, per_term = np.arange(units), np.arange(len(labels))
        offsets = per_unit * stride.get("u", 0), per_term * stride.get("k", 0)
        built.append(Factor(values, stride.get("t", 0), *offsets))
    return Group(labels, built)


def linear_terms(
    labels: Sequence[str], x: Array, weight: Array, bias: Array | None, *times: tuple[str, Array]
) -> list[Group]:
    """The terms of x weightᵀ + bias, for x of (steps, features). `times` multiply each."""
    groups = [term_group(list(labels), len(weight), ("uk", weight), ("tk", x), *times)]
    if bias is not None:
        groups.append(term_group(["bias"], len(weight), ("u", bias), *times))
    return groups


def numbered(symbol: str, count: int, names: Sequence[str] = ()) -> list[str]:
    named = len(names) == count
    return [f"{symbol}[{k}] {names[k]}" if named else f"{symbol}[{k}]" for k in range(count)]
