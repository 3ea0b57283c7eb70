"""The Transformer reading a text that fits its context, and writing on from a text's end."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from nnviz.core.arrays import Array
from nnviz.layers.attention.trace import MultiheadTrace
from nnviz.learn.language.guesses import Guesses, sampled
from nnviz.learn.language.transformer.model import CONTEXT, Transformer


@dataclass(frozen=True, eq=False)
class Attending(Guesses):
    """The guesses, with the attention behind them."""

    model: Transformer

    @cached_property
    def _traces(self) -> list[Any]:
        return self.model.trace(self.ids)

    def _scores(self) -> Array:
        return np.asarray(self._traces[-1].output)

    @property
    def attentions(self) -> list[MultiheadTrace]:
        """One for each block."""
        return [each.layer("self_attn") for each in self._traces[1 : 1 + len(self.model.blocks)]]

    @cached_property
    def weights(self) -> Array:
        """(heads, queries, keys), in the order of EVERY_HEAD."""
        return np.concatenate([each.weights[0] for each in self.attentions])


def continued(model: Transformer, text: str, length: int, temperature: float, seed: int) -> str:
    """What the model writes next. For each character it reads its whole context again."""
    random, written = np.random.default_rng(seed), ""
    for _ in range(length):
        scores = model.scores(model.about.ids((text + written)[-CONTEXT:]))[-1]
        written += model.about.alphabet[sampled(scores, temperature, random) - 1]
    return written
