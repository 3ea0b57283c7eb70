"""Finding the units that track a property, and checking that it is more than chance."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from nnviz.core.arrays import Array
from nnviz.core.errors import UserError
from nnviz.display.abilities import Units
from nnviz.display.properties import separator, values_of
from nnviz.display.scene import Position
from nnviz.display.trace import Trace

FEWEST_STEPS = 12
_SHIFTS = 8  # The property is compared with this many shifted copies of itself.
_AROUND = 20  # A place is shown with this many steps on either side.


class Spot(NamedTuple):
    """A step, a unit's value there, and the text around it, with that step's in [brackets]."""

    step: int
    value: float
    text: str


@dataclass(frozen=True)
class Match:
    """How well one quantity of one unit tracks the property. The scores are correlations."""

    unit: int
    quantity: str
    layer: int
    reverse: bool
    sign: int  # It is 1 if the value rises with the property, and -1 if it falls.
    score: float  # This is measured on the held-out steps. It is negative if the sign turns there.
    choosing_score: float  # This is measured on the steps that chose the unit, and so flatters it.
    shifted: float  # The most that it scores, with either sign, against a shifted copy.
    values: Array = field(repr=False, compare=False)
    tokens: Sequence[str] | None = field(repr=False, compare=False)

    def highest(self, count: int = 5) -> list[Spot]:
        return [self._spot(step) for step in peaks(self.values, count)]

    def lowest(self, count: int = 5) -> list[Spot]:
        return [self._spot(step) for step in peaks(-self.values, count)]

    def _spot(self, step: int) -> Spot:
        text = ""
        if tokens := self.tokens:
            before, after = tokens[max(0, step - _AROUND) : step], tokens[step + 1 :][:_AROUND]
            text = separator(tokens).join([*before, f"[{tokens[step]}]", *after])
        return Spot(step, float(self.values[step]), text)


@dataclass(frozen=True, eq=False, repr=False)
class Findings(Sequence[Match]):
    """Every unit under its best quantity, in the order of the steps that were used to choose."""

    matches: list[Match]
    chance: float  # The best score that the same search reaches on the shifted copies.
    wanted: Array  # The property at each step.
    held_out: Array  # Whether each step was used to score.

    def __getitem__(self, index: Any) -> Any:
        return self.matches[index]

    def __len__(self) -> int:
        return len(self.matches)

    def __repr__(self) -> str:
        lines = ["layer  direction  unit  quantity      sign  chosen by  score  shifted"]
        for each in self.matches[:5]:
            direction = "backward" if each.reverse else "forward"
            lines.append(
                f"{each.layer:5}  {direction:9}  {each.unit:4}  {each.quantity:12}  "
                f"{each.sign:+4}  {each.choosing_score:9.2f}  {each.score:5.2f}  "
                f"{each.shifted:7.2f}"
            )
        closing = f"The best 5 of {len(self)} units. " if len(self) > 5 else ""
        return "\n".join([*lines, f"{closing}By chance, this search reaches {self.chance:.2f}."])


def find_units(
    trace: Trace,
    property: Any,
    *,
    tokens: Sequence[str] | None = None,
    row: int = 0,
    quantity: str | None = None,
) -> Findings:
    """Rank the units of a recurrent trace by how well they track a property of the steps.

    The property is an array with a value for each step, or a range of steps. With `tokens`, the
    text of each step, it may also be "inside quotes", "position in word", "position in sentence"
    or a regular expression. About half of the steps choose the units, and the others score them.

    >>> x = np.random.default_rng(0).normal(size=(200, 1))
    >>> best = find_units(GRU(1, 8, seed=0).trace(x), x[:, 0])[0]  # Which follows the input?
    >>> best.score > 0.9
    True
    """
    recorded = _recorded(trace, row, quantity)
    if tokens is not None:
        tokens = [str(token) for token in tokens]
        if len(tokens) != trace.steps:
            raise UserError(
                f"tokens has {len(tokens):,} entries, but the trace has {trace.steps:,} steps."
            )
    wanted = values_of(property, trace.steps, tokens)
    # A step counts unless the property is missing there, or the row has ended.
    counts = np.isfinite(wanted) & np.isfinite(recorded[0][2]).any(axis=1)
    copies, held_out = _copies(wanted[counts])

    candidates: list[Match] = []
    choosing, scores = [], []
    for where, name, values in recorded:
        first, second = _correlations(values[counts], copies, held_out)
        choosing.append(np.abs(first))
        scores.append(second * np.where(first < 0, -1, 1))
        candidates += [
            Match(
                unit,
                name,
                *where.place,
                sign=-1 if first[0, unit] < 0 else 1,
                score=float(scores[-1][0, unit]),
                choosing_score=float(choosing[-1][0, unit]),
                shifted=float(shifted),
                values=values[:, unit],
                tokens=tokens,
            )
            for unit, shifted in enumerate(np.abs(second[1:]).max(axis=0, initial=0))
        ]
    winners = np.hstack(choosing).argmax(axis=1)
    chance = np.hstack(scores)[np.arange(len(copies)), winners][1:].max(initial=0)

    best: dict[tuple[int, bool, int], Match] = {}
    for each in sorted(candidates, key=lambda each: -each.choosing_score):
        best.setdefault((each.layer, each.reverse, each.unit), each)
    scored = counts.copy()
    scored[counts] = held_out[0]
    return Findings(list(best.values()), float(chance), wanted, scored)


def _recorded(trace: Trace, row: int, quantity: str | None) -> list[tuple[Position, str, Array]]:
    """Each quantity of each layer and direction, as (steps, units)."""
    if not isinstance(trace, Trace):
        raise UserError(f"find_units takes a trace, as from lstm.trace(x), not {trace!r:.60}.")
    row, every = trace.checked_row(row), []
    if isinstance(trace, Units):
        places = [Position((), layer, reverse, row) for layer, reverse in trace.places]
        every = [(where, *each) for where in places for each in trace.quantities(where).items()]
    if not every:
        raise UserError(
            f"{trace.name} has no units that run along the steps. Pass the trace of a recurrent "
            "layer; of a Sequential, that is one child's, as in trace.layer(1)."
        )
    names = list(dict.fromkeys(name for _, name, _ in every))
    if quantity is not None and quantity not in names:
        raise UserError(f"{trace.name} has no {quantity!r:.40}; use one of {', '.join(names)}.")
    return [each for each in every if quantity in (None, each[1])]


def _copies(wanted: Array) -> tuple[Array, Array]:
    """The property and then its shifted copies, and the held-out steps of each: (copies, steps)."""
    steps = len(wanted)
    if steps < FEWEST_STEPS:
        raise UserError(
            f"The property has a value at {steps} steps, and choosing and scoring need at least "
            f"{FEWEST_STEPS}. Use a longer input."
        )
    if wanted.min() == wanted.max():
        raise UserError(
            "The property is the same at every step, so there is nothing to track. Use an input "
            "in which it changes."
        )
    wanted = wanted / np.abs(wanted).max()  # Its squares then cannot overflow.
    wanted = (wanted - wanted.mean()) / wanted.std()
    # A shift by a whole period of the property would be no control, so the least alike are kept.
    shifts = np.unique(np.linspace(0.1 * steps, 0.9 * steps, 3 * _SHIFTS).astype(int))
    shifted = sorted((np.roll(wanted, by) for by in shifts), key=lambda copy: abs(copy @ wanted))
    copies = [wanted, *shifted[:_SHIFTS]]
    return np.array(copies), np.array([_held_out(copy) for copy in copies])


def _held_out(wanted: Array) -> Array:
    """The second half, or else every other one of the longest stretches that share out its changes.

    Neighbouring steps are alike, so long stretches make the harder test.
    """
    for held_out in _splits(len(wanted)):
        spreads = [side.var() * len(side) for side in (wanted[held_out], wanted[~held_out])]
        if min(spreads) > max(spreads) / 5:
            return held_out
    # Both sides must then at least get some of the steps that stand out.
    held_out = np.zeros(len(wanted), bool)
    held_out[np.argsort(wanted, kind="stable")[::2]] = True
    if not np.ptp(wanted[held_out]) or not np.ptp(wanted[~held_out]):
        raise UserError(
            "The property stands out at only one step, which cannot both choose a unit and score "
            "it. Mark more steps, or use a longer input."
        )
    return held_out


def _splits(steps: int) -> Iterator[Array]:
    length = (steps + 1) // 2
    while length:
        yield np.arange(steps) // length % 2 == 1
        length = length * 2 // 3


def _correlations(values: Array, copies: Array, held_out: Array) -> tuple[Array, Array]:
    """Each unit's correlation with each copy, as (copies, units): to choose by, and held out."""
    values = np.where(np.isfinite(values).all(axis=0), values, 0).astype(float)
    values /= np.maximum(np.abs(values).max(axis=0), 1e-30)
    values -= values.mean(axis=0)
    sides = np.vstack([~held_out, held_out])
    shares = sides / sides.sum(axis=1, keepdims=True)  # A product with these takes a side's mean.
    wanted = np.vstack([copies, copies])
    wanted -= (shares * wanted).sum(axis=1, keepdims=True)
    wanted /= np.sqrt((shares * wanted**2).sum(axis=1, keepdims=True))
    variance = shares @ values**2 - (shares @ values) ** 2
    # A unit that moves only by rounding tracks nothing.
    spread = np.sqrt(np.where(variance > 1e-12, variance, np.inf))
    found = np.clip((shares * wanted) @ values / spread, -1, 1)
    return found[: len(copies)], found[len(copies) :]


def peaks(values: Array, count: int) -> list[int]:
    """The steps with the highest values, far enough apart to be different places."""
    apart = max(1, min(_AROUND, len(values) // (2 * max(count, 1))))
    left = np.where(np.isfinite(values), values, -np.inf)
    steps: list[int] = []
    while len(steps) < count and np.isfinite(left.max()):
        steps.append(int(left.argmax()))
        left[max(0, steps[-1] - apart + 1) : steps[-1] + apart] = -np.inf
    return steps
