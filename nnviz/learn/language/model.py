"""A character model: an embedding, an LSTM and a linear head, with the characters that it knows."""

import json
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field, replace
from functools import cache
from importlib import resources
from typing import Protocol

import numpy as np

from nnviz.core.arrays import Array
from nnviz.core.errors import UserError
from nnviz.core.hooks import Force
from nnviz.core.loading import rebuild, to_bytes
from nnviz.core.module import Module
from nnviz.layers.pointwise.embedding import Embedding
from nnviz.layers.pointwise.linear import Linear
from nnviz.layers.recurrent.cells.lstm import LSTM
from nnviz.layers.sequential.module import Sequential

UNKNOWN = 0  # This id stands for every character that the model never saw. Its row is all zeros.
EMBEDDING_WIDTH = 24
MOST_CHARACTERS = 200
MOST_UNITS = 256
LONGEST_SAMPLE = 500
MOST_SAMPLES = 12


@dataclass(frozen=True)
class About:
    """What a model's file says besides its weights."""

    alphabet: str  # The character with id 1 comes first.
    source: str = ""
    method: str = ""
    figures: str = ""
    samples: list[str] = field(default_factory=list)  # These passages were not trained on.

    def ids(self, text: str) -> Array:
        known = {character: index for index, character in enumerate(self.alphabet, 1)}
        return np.fromiter((known.get(character, UNKNOWN) for character in text), np.int32)

    def saved_with(self, layers: Module) -> bytes:
        """An ordinary saved module, with all this as JSON in a buffer."""
        about = json.dumps(asdict(self)).encode()
        layers.register_buffer("about", np.frombuffer(about, np.uint8))
        return to_bytes(layers)

    @classmethod
    def found_in(cls, layers: Module) -> "About":
        return cls(**json.loads(layers.about.tobytes()))


class Guesser(Protocol):
    """The LSTM or the Transformer."""

    @property
    def about(self) -> About: ...

    def scores(self, ids: Array) -> Array: ...


@dataclass(frozen=True, eq=False)
class CharacterModel:
    embedding: Embedding
    lstm: LSTM
    head: Linear
    about: About

    @classmethod
    def untrained(cls, about: About, units: int, seed: int) -> "CharacterModel":
        count = len(about.alphabet) + 1
        return cls(
            Embedding(count, EMBEDDING_WIDTH, padding_idx=UNKNOWN, seed=seed),
            LSTM(EMBEDDING_WIDTH, units, seed=seed + 1),
            Linear(units, count, seed=seed + 2),
            about,
        )

    @property
    def layers(self) -> Sequential:
        return Sequential({"embedding": self.embedding, "lstm": self.lstm, "head": self.head})

    def ids(self, text: str) -> Array:
        return self.about.ids(text)

    def scores(self, ids: Array) -> Array:
        """(steps, ids): after each step, a score for each character to come next."""
        return self.layers(ids)

    def forced(self, forces: Sequence[Force]) -> "CharacterModel":
        """A copy with these forces. The model itself is shared, and so never gets a hook."""
        if not forces:
            return self
        lstm = self.lstm.clone()
        for force in forces:
            lstm.register_gate_hook(force.name, force)
        return replace(self, lstm=lstm)

    def to_bytes(self) -> bytes:
        return self.about.saved_with(self.layers)

    @classmethod
    def from_bytes(cls, data: bytes) -> "CharacterModel":
        from nnviz.layers import catalog  # `shipped_layers` says why this waits.

        return cls.from_layers(catalog.from_bytes(data))

    @classmethod
    def from_layers(cls, layers: Module) -> "CharacterModel":
        try:
            about = About.found_in(layers)
            _check(about)
            model = cls.untrained(about, min(layers.lstm.hidden_size, MOST_UNITS), seed=0)
            model.layers.load_state_dict(dict(layers.named_parameters()))
        except (AttributeError, TypeError, ValueError, RecursionError):
            raise UserError(
                "This is not a character model. Make one with: "
                "python -m nnviz.learn.language train book.txt model.safetensors"
            ) from None
        if not all(np.abs(each).max() < 1e6 for each in model.layers.parameters()):
            raise UserError("This model's weights are huge, or not numbers. Train it again.")
        return model


def _check(about: About) -> None:
    # Joining fails on anything but text, and encoding on half a character, which JSON allows.
    "".join([about.alphabet, about.source, about.method, about.figures, *about.samples]).encode()
    if not 0 < len(about.alphabet) <= MOST_CHARACTERS:
        raise ValueError("The alphabet has the wrong size.")
    if not isinstance(about.samples, list) or not 0 < len(about.samples) <= MOST_SAMPLES:
        raise ValueError("There are too few samples, or too many.")
    if not all(0 < len(sample) <= LONGEST_SAMPLE for sample in about.samples):
        raise ValueError("A sample has the wrong length.")


def shipped_layers(package: str, *classes: type[Module]) -> Module:
    """With the whole catalog of layers, the static site would fetch a megabyte more of code."""
    file = resources.files(package) / "war_and_peace.safetensors"
    return rebuild(file.read_bytes(), {each.__name__: each for each in classes})


@cache
def shipped() -> CharacterModel:
    classes = Sequential, Embedding, LSTM, Linear
    return CharacterModel.from_layers(shipped_layers("nnviz.learn.language", *classes))


def log_probabilities(scores: Array) -> Array:
    """The logarithm of the softmax over the last axis."""
    shifted = scores - scores.max(axis=-1, keepdims=True)
    return shifted - np.log(np.exp(shifted).sum(axis=-1, keepdims=True))
