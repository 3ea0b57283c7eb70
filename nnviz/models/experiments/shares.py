"""Each stretch's Shapley share of the answer.

Start from a blank input, and put the stretches back one at a time. Each moves the answer by some
amount, and the moves add up to the whole way from the blank's answer to the real one. A stretch's
share is its move, averaged over all orders of putting them back. So two stretches that cover for
each other split what they bring, where blanking either alone would show nothing.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import compress
from math import comb
from numbers import Real

import numpy as np

from nnviz.core.arrays import Array
from nnviz.core.errors import UserError
from nnviz.models.experiments import trials
from nnviz.models.experiments.batches import answers_to
from nnviz.models.experiments.findings import SHARES, Shares, Trial
from nnviz.models.record import RunRecord

MOST_EXACT = 10  # Up to this many stretches, every subset of them is tried.
USUAL_TRIALS = 2048
FEWEST_ORDERS, MOST_ORDERS = 8, 10_000
_MOST_FLAGS = 50_000_000  # Each trial has a flag for each stretch.
_ANOTHER_BLANK = "Pass value= with a blank that it can take, such as the id of its unknown word."

# For (trials, stretches) that say which stretches are there, it gives the chosen output of each.
Worth = Callable[[Array], Array]


def exact_shares(worth: Worth, count: int) -> Array:
    """Subset s holds stretch k if bit k of s is set."""
    subsets = np.arange(2**count)
    present = (subsets[:, None] >> np.arange(count) & 1).astype(bool)
    values = worth(present)
    # This is the chance that a random order has just some given others before a stretch.
    chances = np.array([1 / (count * comb(count - 1, others)) for others in range(count)])
    shares = np.zeros(count)
    for stretch in range(count):
        without = subsets[~present[:, stretch]]
        moves = values[without + 2**stretch] - values[without]
        shares[stretch] = chances[present[without].sum(axis=1)] @ moves
    return shares


def sampled_shares(worth: Worth, count: int, orders: int, seed: int) -> tuple[Array, Array]:
    """The shares from random orders, and their standard errors.

    Each order is also taken backwards, so that a stretch that came early also comes late.
    """
    turns = np.random.default_rng(seed).random((orders // 2, count)).argsort(axis=1)
    turns = np.concatenate([turns, count - 1 - turns])  # (orders, stretches): when each comes back.
    present = turns[:, None, :] < np.arange(count + 1)[:, None]
    values = worth(present.reshape(-1, count)).reshape(len(turns), count + 1)
    moves = np.take_along_axis(np.diff(values, axis=1), turns, axis=1)
    pairs = moves.reshape(2, -1, count).mean(axis=0)
    return pairs.mean(axis=0), pairs.std(axis=0, ddof=1) / np.sqrt(len(pairs))


def usual_orders(count: int, trials: int = USUAL_TRIALS) -> int:
    return max(2 * FEWEST_ORDERS, trials // count // 2 * 2)


def shares_of(
    run: RunRecord,
    stretches: int = 8,
    label: str | int | None = None,
    row: int = 0,
    value: float = 0,
    steps: range | None = None,
    orders: int | None = None,
    seed: int = 0,
) -> Shares:
    """`Run.shares` explains the arguments."""
    parts = trials.stretches_of(run, stretches, row, steps)
    _check_arguments(run, value, orders, seed)
    trials.check_model(run, row)
    chosen, prediction = trials.chosen_output(run, label, row), run.prediction(row)
    if not np.isfinite(before := float(prediction.values[chosen])):
        raise UserError(f"The answer is {before}, so there is nothing to share out.")
    # A stretch that is blank already moves nothing in any order, so it needs no trial.
    signal = run.signal(row)
    tried = [
        n for n, (first, last) in enumerate(parts) if (signal[first : last + 1] != value).any()
    ]
    game = _Game(run, row, chosen, value, [parts[n] for n in tried], before, blank=before)

    shares, errors, count = np.zeros(len(parts)), np.zeros(len(parts)), len(tried)
    if count <= MOST_EXACT:
        shares[tried], orders = exact_shares(game.worth, count), 0
    else:
        orders = int(orders + orders % 2) if orders else usual_orders(count)
        if orders * count**2 > _MOST_FLAGS:
            raise UserError(
                f"{orders:,} orders of {count:,} stretches would take {orders * count:,} trials. "
                "Ask for fewer stretches or fewer orders."
            )
        shares[tried], errors[tried] = sampled_shares(game.worth, count, orders, seed)
    ranked = np.argsort(-np.abs(shares), kind="stable")
    tokens = run.tokens_of(row)
    titles = [_title(tokens, *part) for part in parts]
    found = tuple(Trial(titles[n], parts[n], float(shares[n]), float(shares[n])) for n in ranked)
    return Shares(
        *(SHARES, None, row, prediction.labels[chosen], before, found),
        blank=game.blank,
        errors=tuple(errors[ranked].tolist()),
        orders=orders,
    )


@dataclass
class _Game:
    """What one output of the real model stands at, with only some stretches there."""

    run: RunRecord
    row: int
    output: int
    value: float
    parts: list[tuple[int, int]]
    before: float  # All the stretches are there.
    blank: float  # None is. `worth` measures this.

    def worth(self, present: Array) -> Array:
        if not self.parts:
            return np.full(len(present), self.before)
        # Sorted, the blank input comes first. The whole input comes last, and its answer is known.
        distinct, places = np.unique(present, axis=0, return_inverse=True)

        def variant(number: int) -> Array:
            gone = compress(self.parts, ~distinct[number])
            return trials.blanked_input(self.run, self.row, gone, self.value)

        count, values = len(distinct) - 1, []
        answers = answers_to(self.run, self.row, variant, count)
        for _ in trials.with_progress(range(count), "Trials"):
            try:
                with np.errstate(all="ignore"):
                    values.append(float(next(answers)[self.output]))
            except UserError:
                raise
            except Exception as error:
                raise UserError(
                    f"The model fails on a blanked input, with {error!r:.200}. {_ANOTHER_BLANK}"
                ) from error
            if not np.isfinite(values[-1]):
                raise UserError(
                    f"The model answers {values[-1]} on a blanked input, so the stretches have no "
                    f"shares. {_ANOTHER_BLANK}"
                )
        self.blank = values[0]
        return np.array([*values, self.before])[places.ravel()]


def _check_arguments(run: RunRecord, value: float, orders: int | None, seed: int) -> None:
    if not isinstance(value, Real) or not np.isfinite(value):
        raise UserError(f"value must be one finite number, not {value!r:.60}.")
    if run.input.dtype.kind != "f" and value != int(value):
        raise UserError(f"The input holds whole numbers, so value cannot be {value}.")
    whole = int | np.integer
    if orders is not None and not (
        isinstance(orders, whole) and FEWEST_ORDERS <= orders <= MOST_ORDERS
    ):
        raise UserError(
            f"orders must be a whole number from {FEWEST_ORDERS} to {MOST_ORDERS:,}, "
            f"not {orders!r:.60}."
        )
    if not isinstance(seed, whole) or seed < 0:
        raise UserError(f"seed must be a whole number from 0, not {seed!r:.60}.")


def _title(tokens: Sequence[str] | None, first: int, last: int) -> str:
    if tokens and last - first >= 4 and max(map(len, tokens)) > 1:
        return f"{tokens[first]} … {tokens[last]}"
    return trials.stretch_title(tokens, first, last)
