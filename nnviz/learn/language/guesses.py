"""What any character model makes of a text: its guesses, and its surprise at what really came."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from nnviz.core.arrays import Array
from nnviz.learn.language.model import UNKNOWN, Guesser, log_probabilities


@dataclass(frozen=True, eq=False)
class Guesses:
    """Step t reads character t, and predicts character t + 1."""

    model: Guesser
    text: str

    @cached_property
    def ids(self) -> Array:
        return self.model.about.ids(self.text)

    def _scores(self) -> Array:
        return self.model.scores(self.ids)

    @cached_property
    def _log_probabilities(self) -> Array:
        return log_probabilities(self._scores())

    @cached_property
    def probabilities(self) -> Array:
        """(steps, ids): the chance of each character to come next."""
        return np.exp(self._log_probabilities)

    @cached_property
    def surprise(self) -> Array:
        """For each character, −log2 of the chance that the step before gave it.

        It is NaN for the first character, and for one that the model does not know.
        """
        steps = np.arange(len(self.ids) - 1)
        bits = np.append(np.nan, -self._log_probabilities[steps, self.ids[1:]] / np.log(2))
        return np.where(self.ids == UNKNOWN, np.nan, bits)

    @property
    def bits(self) -> float:
        """The mean surprise, or NaN if no character could be guessed."""
        known = self.surprise[np.isfinite(self.surprise)]
        return float(known.mean()) if known.size else np.nan

    def is_right(self, steps: range) -> Array:
        """Whether the best guess at each of these steps is the character that follows."""
        return (1 + self.probabilities[:-1, 1:].argmax(axis=1) == self.ids[1:])[steps]

    def chance_of(self, characters: str) -> Array:
        """At each step, the chance that one of these characters comes next."""
        known = [each for each in set(self.model.about.ids(characters)) if each != UNKNOWN]
        return self.probabilities[:, known].sum(axis=1)


def sampled(scores: Array, temperature: float, random: np.random.Generator) -> int:
    """The id of a character to write, which is never the unknown one."""
    # Taking the largest after adding Gumbel noise is a draw from softmax(scores / T).
    return 1 + int(np.argmax(scores[1:] + temperature * random.gumbel(size=len(scores) - 1)))
