"""The LSTM reading a text, and writing on from its end."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from nnviz.core.arrays import Array
from nnviz.core.hooks import Force
from nnviz.layers.recurrent.trace import RecurrentTrace
from nnviz.learn.language.guesses import Guesses, sampled
from nnviz.learn.language.model import CharacterModel


@dataclass(frozen=True, eq=False)
class Reading(Guesses):
    model: CharacterModel
    forces: Sequence[Force] = ()

    @cached_property
    def trace(self) -> RecurrentTrace:
        return self.model.forced(self.forces).lstm.trace(self.model.embedding(self.ids))

    def _scores(self) -> Array:
        return self.model.head(self.trace.output)

    def continued(self, length: int, temperature: float, seed: int) -> str:
        """What the model writes next. A force whose steps reach past the text goes on acting."""
        model, random = self.model, np.random.default_rng(seed)
        written, hidden, state = "", self.trace.output[-1], (self.trace.h_n, self.trace.c_n)
        acting: list[Force] = []
        for step in range(len(self.text), len(self.text) + length):
            chosen = sampled(model.head(hidden), temperature, random)
            written += model.about.alphabet[chosen - 1]
            # Each call has just one step, which a hook sees as step 0.
            now = [replace(each, steps=range(1)) for each in self.forces if step in each.steps]
            if now != acting:
                model, acting = self.model.forced(now), now
            output, state = model.lstm(model.embedding([chosen]), state)
            hidden = output[0]
        return written
