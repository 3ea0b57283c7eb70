"""Which piece of one run is which of the other, and on what evidence."""

from bisect import bisect
from collections.abc import Callable, Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from nnviz.core.arrays import Array
from nnviz.models.comparing.findings import INPUT, NAME, ORDER, VALUES, WEIGHTS
from nnviz.models.comparing.fusing import fused
from nnviz.models.comparing.measuring import Sides, are_close, last_step
from nnviz.models.comparing.pieces import Piece
from nnviz.models.record import RunRecord
from nnviz.models.recorder import module_name

_SAMPLED = 12  # So many numbers of each array pick the candidates, which are then checked whole.


class Pairing(NamedTuple):
    pairs: list[tuple[Sides, str]]  # Each has its basis, and they stand in the first run's order.
    a: list[Piece]  # These are all the pieces, with any that were fused as one.
    b: list[Piece]

    def unpaired(self, pieces: list[Piece]) -> list[Piece]:
        paired = {piece for sides, _ in self.pairs for piece in (sides.a, sides.b)}
        return [each for each in pieces if each not in paired]


def pair_up(runs: tuple[RunRecord, RunRecord], a: list[Piece], b: list[Piece]) -> Pairing:
    """The surest evidence is used first: a name in the same model, then numbers, then order."""
    pairer = _Pairer(runs, a, b)
    if pairer.is_same_model:
        pairer.by_name()
    pairer.by_numbers()
    pairer.by_order()
    found = [(pairer.sides(i, j), basis) for i, (j, basis) in sorted(pairer.found.items())]
    return Pairing(found, pairer.a, pairer.b)


def _are_of_one_model(a: RunRecord, b: RunRecord) -> bool:
    """Names such as "0" or "dense_1" recur among models, so all must fit before one counts."""
    first, second = (
        {(module_name(name), each.kind) for name, each in run.layers.items()} for run in (a, b)
    )
    if first == second:
        return True
    # A part of a run lacks the others, and so does a run in which a branch was not taken.
    is_named = a.left_out or b.left_out or not all(name.isdigit() for name, _ in first & second)
    return bool(is_named) and a.title == b.title and (first <= second or second <= first)


class _Pairer:
    def __init__(self, runs: tuple[RunRecord, RunRecord], a: list[Piece], b: list[Piece]) -> None:
        self.is_same_model = _are_of_one_model(*runs)
        self._have_same_length = runs[0].steps == runs[1].steps
        self._have_same_rows = runs[0].rows == runs[1].rows
        self.a, self.b = self._with_fusions(a, b)
        self.found: dict[int, tuple[int, str]] = {}  # By a's index, these are b's and the basis.
        self._taken: set[int] = set()

    def sides(self, i: int, j: int) -> Sides:
        return Sides(self.a[i], self.b[j], self.is_same_model, self._have_same_length)

    def _add(self, i: int, j: int, basis: str) -> None:
        self.found[i] = j, basis
        self._taken.add(j)

    def _with_fusions(self, a: list[Piece], b: list[Piece]) -> tuple[list[Piece], list[Piece]]:
        """Two pieces count as one if the other run then has a better match for them."""
        offers = [[each for two in pairwise(run) if (each := fused(*two))] for run in (a, b)]
        if self.is_same_model:
            both = {each.title for each in offers[0]} & {each.title for each in offers[1]}
            chosen = [[e for e in own if e.title in both and _is_bias(e)] for own in offers]
        else:
            chosen = [_better(offers[0], b + offers[1]), _better(offers[1], a + offers[0])]
        return _replaced(a, chosen[0]), _replaced(b, chosen[1])

    def _fit(self, i: int, j: int) -> bool:
        """Whether their rows and units can be set side by side."""
        a, b = self.a[i].output, self.b[j].output
        return a.shape[2] == b.shape[2] and (len(a) == len(b) or not self._have_same_rows)

    def by_name(self) -> None:
        index = {each.title: j for j, each in enumerate(self.b)}
        for i, piece in enumerate(self.a):
            j = index.get(piece.title)
            if j is not None and self._fit(i, j):
                self._add(i, j, NAME)

    def by_numbers(self) -> None:
        free_a = [i for i in range(len(self.a)) if i not in self.found]
        free_b = [j for j in range(len(self.b)) if j not in self._taken]
        scores = _scores([self.a[i] for i in free_a], [self.b[j] for j in free_b])
        rows, columns = np.nonzero(scores)
        settled_a, settled_b = set[int](), set[int]()  # A guess settles nothing.
        for best in np.argsort(-scores[rows, columns], kind="stable"):
            i, j = free_a[rows[best]], free_b[columns[best]]
            if i in self.found or j in self._taken or not self._fit(i, j):
                continue
            basis = _evidence(self.sides(i, j))
            # Several layers may read one input, as those that make queries and keys do.
            rivals = [free_a[n] for n in np.flatnonzero(scores[:, columns[best]])]
            others = [free_b[n] for n in np.flatnonzero(scores[rows[best]])]
            count = len(set(rivals) - settled_a) + len(set(others) - settled_b)
            if basis == INPUT and count > 2:
                self._add(i, j, ORDER)
            elif basis:
                self._add(i, j, basis)
                settled_a.add(i)
                settled_b.add(j)

    def by_order(self) -> None:
        """Between the same two pairs, layers of one kind and size are probably the same."""
        anchors, after = sorted(self.found), -1
        for i, piece in enumerate(self.a):
            if i in self.found:
                after = self.found[i][0]
                continue
            following = anchors[bisect(anchors, i) :][:1]
            stop = self.found[following[0]][0] if following else len(self.b)
            for j in range(after + 1, stop):
                if j in self._taken or not self._fit(i, j):
                    continue
                if piece.kinds & self.b[j].kinds or _are_rival_functions(self.sides(i, j)):
                    self._add(i, j, _evidence(self.sides(i, j)) or ORDER)
                    after = j
                    break


def _are_rival_functions(sides: Sides) -> bool:
    """Whether two layers without weights read the same input, as a ReLU and a Tanh might."""
    both = sides.a, sides.b
    if not all(e.layer.is_opened and not e.layer.is_idle and not e.stage.weights for e in both):
        return False
    inputs = sides.inputs()
    return inputs is not None and not inputs.first


def _evidence(sides: Sides) -> str | None:
    a, b = sides.a, sides.b
    is_same_kind = bool(a.kinds & b.kinds)
    ours, theirs = _main_weight(a), _main_weight(b)
    if is_same_kind and _is_telling(ours) and are_close(ours, theirs, sides.tolerance):
        return WEIGHTS
    if _is_telling(a.output) and not sides.outputs().first:
        return VALUES
    inputs = sides.inputs() if is_same_kind else None
    if inputs and _is_telling(inputs.of.values) and not inputs.first:
        return INPUT
    # An attention that is given its queries has no single input.
    inner = sides.quantities()[:-1] if is_same_kind and inputs is None else []
    return VALUES if any(_is_telling(e.of.values) and not e.first for e in inner) else None


def _is_telling(array: Array) -> bool:
    """Any two layers may give all zeros or NaN, and every new norm has weights of 1."""
    finite = array[np.isfinite(array)]
    return bool(finite.any()) and (finite.size == 1 or finite.min() != finite.max())


def _main_weight(piece: Piece) -> Array:
    return next((each.values for each in piece.stage.weights.values()), np.empty(0))


def _bias(piece: Piece) -> Array:
    return piece.stage.weights["bias"].values if "bias" in piece.stage.weights else np.empty(0)


def _is_bias(fusion: Piece) -> bool:
    """With a single row and step, any sum would pass for the adding of a bias."""
    return fusion.covers[1].stage.affine is None and fusion.is_real.size > 1


def _better(fusions: list[Piece], others: list[Piece]) -> list[Piece]:
    whole = _scores(fusions, others).max(axis=1, initial=0)
    alone = _scores([each.covers[0] for each in fusions], others).max(axis=1, initial=0)
    kinds = {kind for other in others for kind in other.kinds}
    return [
        each
        for each, score, before in zip(fusions, whole, alone, strict=True)
        if score > before or (score == before and not each.covers[1].kinds & kinds)
    ]


def _replaced(pieces: list[Piece], fusions: list[Piece]) -> list[Piece]:
    new = {each.covers[0]: each for each in fusions}
    gone = {each.covers[1] for each in fusions}
    return [new.get(each, each) for each in pieces if each not in gone]


def _scores(a: Sequence[Piece], b: Sequence[Piece]) -> Array:
    """(a, b): how much speaks for each pair, going by a sample of its numbers. 0 is nothing."""
    if not a or not b:
        return np.zeros((len(a), len(b)), int)
    tolerances = np.maximum.outer(*([each.tolerance for each in run] for run in (a, b)))

    def alike(array_of: Callable[[Piece], Array]) -> Array:
        ours, theirs = (np.array([_sample(array_of(each)) for each in run]) for run in (a, b))
        sizes = np.abs(ours).max(axis=1, keepdims=True)
        gaps = np.array([np.abs(theirs - sample).max(axis=1) for sample in ours])
        return np.asarray((gaps <= 4 * tolerances * sizes) & (sizes > 0))

    kinds = np.zeros(tolerances.shape, bool)
    for kind in {kind for each in a for kind in each.kinds}:
        kinds |= np.outer([kind in each.kinds for each in a], [kind in each.kinds for each in b])
    values = alike(lambda each: last_step(each.output, each.is_real)[:1])
    weights = kinds & alike(_main_weight)
    inputs = kinds & alike(_last_input)
    # A dropout hands on another layer's values, and is no partner for that layer.
    computes = [[not each.layer.is_idle for each in run] for run in (a, b)]
    values &= kinds | np.outer(computes[0], computes[1])
    has_bias = np.equal.outer(*([_bias(each).any() for each in run] for run in (a, b)))
    widths = np.equal.outer(*([each.output.shape[2] for each in run] for run in (a, b)))
    scores = 8 * values + 4 * weights + 4 * inputs
    return np.where(widths & (scores > 0), scores + 2 * kinds + (kinds & has_bias), 0)


def _last_input(piece: Piece) -> Array:
    return np.empty(0) if piece.input is None else last_step(piece.input, piece.is_real)[:1]


def _sample(array: Array) -> Array:
    if not array.size:
        return np.zeros(_SAMPLED)
    picked = array.flat[np.arange(_SAMPLED) * array.size // _SAMPLED]
    return np.nan_to_num(np.asarray(picked, float), posinf=0, neginf=0)
