"""A matrix memory's step in one form for both layers, and the sums behind its numbers."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from nnviz.core.arrays import Array
from nnviz.display.terms import Factor, Group, Sum, linear_terms, term_group

COLUMNS = 16  # The picture has room for this many columns of a memory.


class Symbols(NamedTuple):
    """What a layer calls the parts of its step."""

    memory: str
    decay: str
    gate: str
    value: str
    key: str
    query: str
    row: str  # A row of the memory is one of these.


class MemoryUpdates(NamedTuple):
    """new = decay × old − gate × held × keyᵀ + gate × value × keyᵀ, for some rows of one memory.

    Every array starts with the steps. An axis of length 1 holds for all rows or columns.
    """

    rows: Sequence[int]
    old: Array  # This and the next two are (steps, rows, columns).
    new: Array
    decay: Array
    gate: Array  # This and the next three are (steps, rows).
    value: Array
    held: Array | None  # This is what the faded memory returns for the key, if the layer erases it.
    read: Array
    key: Array  # This and the next are (steps, columns).
    query: Array

    @property
    def shown(self) -> int:
        return min(COLUMNS, self.key.shape[1])


def step_sums(
    steps: MemoryUpdates, symbols: Symbols, also_read: Sequence[Group] = ()
) -> dict[str, Sum]:
    """Those of the memory, whose entries count row by row through the picture, and of the read."""
    count, rows, columns = len(steps.key), len(steps.rows), steps.shown
    row_of, column_of = np.divmod(np.arange(rows * columns), columns)

    def factor(values: Array, by_row: bool = True, by_column: bool = True) -> Factor:
        table = np.ascontiguousarray(values.reshape(count, -1, 1) if not by_column else values)
        table = table[:, None, :columns] if not by_row else table[:, :, :columns]
        height, width = table.shape[1:]
        at = row_of * width * (height > 1) + column_of * (width > 1)
        return Factor(np.ascontiguousarray(table), height * width, at, np.zeros(1, int))

    gate, key = factor(steps.gate, by_column=False), factor(steps.key, by_row=False)
    S, v, k = symbols.memory, symbols.value, symbols.key
    terms = {f"kept: {symbols.decay} × old {S}": [factor(steps.decay), factor(steps.old)]}
    if steps.held is not None:
        terms[f"erased: {symbols.gate} × −({S} {k}) × {k}"] = [
            gate,
            factor(-steps.held, by_column=False),
            key,
        ]
    terms[f"written: {symbols.gate} × {v} × {k}"] = [
        gate,
        factor(steps.value, by_column=False),
        key,
    ]
    news = steps.value if steps.held is None else steps.value - steps.held
    total = steps.decay * steps.old + (steps.gate * news)[..., None] * steps.key[:, None]
    entries = [
        f"{S}[{steps.rows[row]}, {column}]" for row, column in zip(row_of, column_of, strict=True)
    ]
    memory = Sum(
        [Group([label], factors) for label, factors in terms.items()],
        total[..., :columns].reshape(count, -1),
        None,
        steps.new[..., :columns].reshape(count, -1),
        about="{column} after step {step}",
        columns=list(range(rows * columns)),
        column_names=entries,
    )
    labels = [f"{S}[·, {j}] × {symbols.query}[{j}]" for j in range(steps.key.shape[1])]
    groups = [term_group(labels, rows, ("tuk", steps.new), ("tk", steps.query)), *also_read]
    about = f"what {symbols.row} {{column}} reads at step {{step}}"
    return {
        "memory": memory,
        "read": Sum(groups, total_of(groups, count, rows), None, steps.read, about=about),
    }


def total_of(groups: Sequence[Group], steps: int, columns: int) -> Array:
    """(steps, columns): what the terms add up to, which a forced result no longer tells."""
    total = np.zeros((steps, columns))
    for group in groups:
        product = np.ones((steps, columns, len(group.labels)))
        for values, per_step, per_unit, per_term in group.factors:
            product *= values.ravel()[
                np.arange(steps)[:, None, None] * per_step + per_unit[:, None] + per_term
            ]
        total += product.sum(axis=2)
    return total


def projection_sum(
    x: Array,
    labels: Sequence[str],
    parameters: Mapping[str, Array],
    name: str,
    rows: Sequence[int],
    result: Array,
    about: str,
    activation: str | None = None,
    times: Array | None = None,
    columns: Sequence[int] | None = None,
) -> Sum:
    """Some rows of a Linear part on (steps, features). Each term may also be `times` (steps,)."""
    weight, bias = parameters[f"{name}.weight"][list(rows)], parameters.get(f"{name}.bias")
    bias = None if bias is None else bias[list(rows)]
    groups = linear_terms(labels, x, weight, bias, *([] if times is None else [("t", times)]))
    total = x @ weight.T if bias is None else x @ weight.T + bias
    total = total if times is None else total * times[:, None]
    return Sum(groups, total, activation, result, about=about, columns=columns)
