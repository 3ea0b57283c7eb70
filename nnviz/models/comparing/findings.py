"""What a comparison found. It is plain data, and holds neither run."""

from dataclasses import dataclass
from typing import NamedTuple

# Why two layers are taken for the same one. Only the last is a guess.
NAME, WEIGHTS, VALUES, INPUT, ORDER = BASES = "name", "weights", "values", "input", "order"
# What else can differ where two runs part, besides the input and the weights.
LENGTH, PADDING, OPTIONS, STATE, MASK = "length", "padding", "options", "state", "mask"
HOOK, ROUNDING = "hook", "rounding"
CAUSES = INPUT, LENGTH, PADDING, WEIGHTS, OPTIONS, STATE, MASK, HOOK, ROUNDING


RunNames = tuple[str, str]  # These are what the words call the two runs.


class Gaps(NamedTuple):
    """How far apart one quantity is, as a share of its largest value. A lone NaN counts as ∞."""

    quantity: str
    tolerance: float
    steps: int  # Both runs have this many.
    # The largest at each step, or in each of up to MOST_STRETCHES equal stretches of steps. It is
    # NaN where every row is padding.
    by_step: tuple[float, ...]

    @property
    def largest(self) -> float:
        return max((gap for gap in self.by_step if gap >= 0), default=0.0)

    @property
    def agree(self) -> bool:
        return self.largest <= self.tolerance


MOST_STRETCHES = 100


class Pair(NamedTuple):
    """A layer of each run, or one level or other part of a layer."""

    a: str  # These are names in `run.layers`.
    b: str
    parts: tuple[str, str]  # Each is "" for a whole layer, or else such as "level 1" or "ReLU".
    basis: str  # It is one of BASES.
    gaps: Gaps  # At each step, these are the largest of any of its quantities.

    @property
    def is_guess(self) -> bool:
        return self.basis == ORDER

    @property
    def titles(self) -> tuple[str, str]:
        return title_of(self.a, self.parts[0]), title_of(self.b, self.parts[1])


def title_of(layer: str, part: str) -> str:
    return f"{layer or 'the model'} ({part})" if part else layer or "the model"


class WeightDifference(NamedTuple):
    name: str  # This is its name in the first run's layer.
    blocks: tuple[str, ...]  # The rows of these gates differ, if it has any.
    how: str  # It is a sentence, such as "B's is A's transposed."


class Curves(NamedTuple):
    """Both runs' values around the parting: one unit's by step, or if there are no steps, all."""

    a: tuple[float, ...]
    b: tuple[float, ...]
    first: int  # This is the number of the first step or unit.
    is_by_step: bool


@dataclass(frozen=True)
class Parting:
    """The first value that differs, in the order in which the models compute."""

    pair: Pair | None  # It is None if only the answers differ.
    quantity: str  # It is a gate, a state, a quantity of an attention, "output" or "answer".
    reverse: bool  # A backward direction's first step is the last of the sequence.
    head: int | None
    step: int | None  # It counts the layer's own steps, and is None if the layer has none.
    row: int
    unit: int  # Of those that differ there, this one differs most.
    a: float | None  # It is None if that run has no such value.
    b: float | None
    raw_steps: tuple[int, int] | None  # The step stands for these of the first run's input.
    causes: tuple[str, ...]  # Those of CAUSES that were seen to differ. It may be empty.
    weights: tuple[WeightDifference, ...]
    reasons: tuple[str, ...]  # These sentences say what differs and what does not.
    within: tuple[Gaps, ...]  # These are the gaps of each of the pair's quantities.
    curves: Curves

    @property
    def layer(self) -> str | None:
        """Its name in the first run."""
        return self.pair.a if self.pair else None

    @property
    def other_layer(self) -> str | None:
        """Its name in the second run."""
        return self.pair.b if self.pair else None


@dataclass(frozen=True, repr=False)
class ComparisonFindings:
    """`Comparison` adds the words and the picture."""

    names: RunNames
    titles: tuple[str, str]  # These say what each is a run of.
    inputs: Gaps | None  # It is None if the two inputs cannot be compared.
    pairs: tuple[Pair, ...]  # They stand in the first run's order.
    answers: Gaps | None
    unpaired: tuple[tuple[str, ...], tuple[str, ...]]  # These are the titles, for each run.
    parting: Parting | None
    notes: tuple[str, ...]

    @property
    def agree(self) -> bool:
        """Whether something was compared, and the runs do not part."""
        return self.parting is None and bool(self.pairs or self.answers)
