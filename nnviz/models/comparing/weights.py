"""How two layers' weights differ. Each usual slip of a port is tried, and named only if it fits."""

from collections.abc import Callable, Iterator
from itertools import combinations, product

import numpy as np

from nnviz.core.arrays import Array
from nnviz.layers.stage import Weight
from nnviz.models.comparing.findings import RunNames, WeightDifference
from nnviz.models.comparing.measuring import Sides, are_close, distance
from nnviz.models.comparing.pieces import largest

Close = Callable[[Array, Array], bool]
_STRICTER = 10  # A weight is rounded once, where a result is rounded at every operation.


def differing_weights(sides: Sides, names: RunNames) -> list[WeightDifference]:
    """Of the weights that both have, those that differ."""
    theirs, tolerance = sides.b.stage.weights, sides.tolerance / _STRICTER
    found, told = [], set[tuple[str, str]]()
    for key, ours in sides.a.stage.weights.items():
        # A GRU's candidate has a bias that counts in a sum, and also by itself. It is named once.
        is_told = any((ours.name, block) in told for block in ours.blocks)
        if (
            key in theirs
            and not is_told
            and (new := _difference(ours, theirs[key], tolerance, names))
        ):
            found.append(new)
            told.update(product(ours.terms, new.blocks))
    return found


def _difference(
    ours: Weight, theirs: Weight, tolerance: float, names: RunNames
) -> WeightDifference | None:
    a, b = ours.values, theirs.values
    if ours.rows is not None and theirs.rows is not None and a.shape[1:] == b.shape[1:]:
        rows = np.intersect1d(ours.rows, theirs.rows)
        a, b = a[rows], b[rows]
    size = max(largest(a), largest(b), ours.size, theirs.size)

    def close(first: Array, second: Array) -> bool:
        return are_close(first, second, tolerance, size)

    if close(a, b):
        return None
    blocks: list[str] = []
    if ours.blocks and a.shape == b.shape:
        parts = zip(ours.blocks, _blocks(a, ours), _blocks(b, ours), strict=True)
        blocks = [name for name, first, second in parts if not close(first, second)]
    return WeightDifference(
        ours.name, tuple(blocks), next(_slips(a, b, ours, theirs, close, names))
    )


def _blocks(values: Array, of: Weight) -> list[Array]:
    return np.split(values, len(of.blocks))


def _slips(
    a: Array, b: Array, ours: Weight, theirs: Weight, close: Close, names: RunNames
) -> Iterator[str]:
    """Sentences that are true of the two arrays, the most telling first."""
    first, second = names
    for own, weight, name, other_name in (a, theirs, first, second), (b, ours, second, first):
        if not np.isfinite(own).all():
            yield f"{name} has a NaN or an infinity in it."
        if not own.any():
            yield f"{name} has none, or only zeros."
        for term, values in weight.terms.items():
            if close(own, values):
                yield f"{name} has only {other_name}'s {term}."
    for one, two in combinations(range(a.ndim), 2):
        if close(a.swapaxes(one, two), b):
            axes = f", in axes {one} and {two}" if a.ndim > 2 else ""
            yield f"{second}'s is {first}'s transposed{axes}."
    if a.shape != b.shape:
        yield f"Its shape is {a.shape} in {first}, and {b.shape} in {second}."
    if a.ndim == 3 and close(a[..., ::-1], b):
        yield f"{second}'s kernel is {first}'s with its taps in reverse."
    if len(ours.blocks) > 1:
        yield from _slips_of_gates(_blocks(a, ours), _blocks(b, ours), ours, close, names)
    if close(np.sort(a, axis=None), np.sort(b, axis=None)):
        yield f"{second} has {first}'s numbers in another order, as a reshape or a transpose gives."
    factor = float(np.vdot(a, b) / np.vdot(a, a))
    if a.size > 1 and close(a * factor, b):
        yield f"{second}'s is {first}'s times {factor:.4g}."
    added = (b - a)[distance(a, b) > distance(a, b).max() / 1000]
    if added.size > 1 and close(added, np.full_like(added, added[0])):
        where = f", in {added.size:,} of its {a.size:,} numbers" * (added.size < a.size)
        yield f"{second}'s is {first}'s plus {added[0]:.4g}{where}."
    yield f"It differs by up to {distance(a, b).max():.2g}. {first}'s largest is {largest(a):.2g}."


def _slips_of_gates(
    a: list[Array], b: list[Array], of: Weight, close: Close, names: RunNames
) -> Iterator[str]:
    first, second = names
    titles = [name.replace("_", " ") for name in of.blocks]
    sources = [[n for n, ours in enumerate(a) if close(ours, theirs)] for theirs in b]
    if all(sources):
        order = [at if at in found else found[0] for at, found in enumerate(sources)]
        moved = [at for at, source in enumerate(order) if source != at]
        if len(moved) == 2 and order[moved[0]] == moved[1] and order[moved[1]] == moved[0]:
            yield f"The rows of the {titles[moved[0]]} and the {titles[moved[1]]} are swapped."
        theirs = ", ".join(titles[source] for source in order)
        yield f"In place of {', '.join(titles)}, {second} has {first}'s rows of {theirs}."
    if all(close(ours.T, theirs) for ours, theirs in zip(a, b, strict=True)):
        yield f"In {second}, each gate's block is {first}'s transposed."
