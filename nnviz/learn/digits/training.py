"""Training the recogniser with nnviz's own backward pass, and scoring it."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from nnviz.core.arrays import Array
from nnviz.core.errors import UserError
from nnviz.layers.pointwise.softmax import softmax
from nnviz.layers.sequential.module import Sequential
from nnviz.learn.digits.clips import Clip
from nnviz.learn.digits.figures import DigitScore
from nnviz.learn.digits.model import LABELS, build
from nnviz.learn.digits.recording import SAMPLE_RATE, prepare_recording
from nnviz.learn.digits.variations import varied_energies, varied_sound
from nnviz.learn.training.optimiser import Adam, clip_gradients

EPOCHS, VARIATIONS, BATCH = 30, 6, 64
LEARNING_RATE, WEIGHT_DECAY = 0.006, 0.1
LABEL_SMOOTHING = 0.1  # The targets spread this much over all digits, to curb overconfidence.
_FIXED_LAYERS = 2  # The filters and the pool never change, so their results are computed once.


@dataclass(frozen=True, eq=False)
class Examples:
    """Clips as the pool hands them on."""

    energies: Array  # (clips, versions, bands, steps). Version 0 is the clip as it was recorded.
    usable: Array  # (clips, versions): false where `prepare_recording` refused.
    digits: Array  # (clips,)

    def only(self, chosen: Array) -> "Examples":
        return Examples(self.energies[chosen], self.usable[chosen], self.digits[chosen])


def examples_of(clips: Sequence[Clip], seed: int) -> Examples:
    fixed, random = build(seed)[:_FIXED_LAYERS], np.random.default_rng(seed)
    energies, usable = [], np.ones((len(clips), 1 + VARIATIONS), bool)
    for index, clip in enumerate(clips):
        sound = clip.samples()
        versions = [sound, *(varied_sound(sound, random) for _ in range(VARIATIONS))]
        seconds = np.zeros((len(versions), 1, SAMPLE_RATE), np.float32)
        for number, version in enumerate(versions):
            try:
                seconds[number, 0] = prepare_recording(version, SAMPLE_RATE).samples
            except UserError:
                usable[index, number] = False
        energies.append(fixed(seconds))
    return Examples(np.array(energies), usable, np.array([clip.digit for clip in clips]))


def train(examples: Examples, epochs: int, seed: int) -> Sequential:
    """A new model. An epoch shows it as many examples as there are clips."""
    usable = np.argwhere(examples.usable)
    if not len(usable):
        raise UserError("No clip is left to train on. Give takes from 5 up, of several speakers.")
    model, random = build(seed), np.random.default_rng(seed)
    model.gru.favour_keeping(1)
    learning = model[_FIXED_LAYERS:]  # A slice shares its layers with the model.
    optimiser = Adam(learning.parameters(), LEARNING_RATE)
    steps = max(1, epochs * len(examples.digits) // BATCH)
    for step in range(steps):
        clips, versions = random.choice(usable, BATCH).T
        trace = learning.trace(varied_energies(examples.energies[clips, versions], random))
        learning.zero_grad()
        learning.backward(trace, loss_gradient(trace.output, examples.digits[clips]))
        clip_gradients(learning.parameters(), 1)
        # The rate holds for half of the run, and then falls to 0 so that the weights settle.
        optimiser.learning_rate = LEARNING_RATE * min(1, 2 * (1 - step / steps))
        optimiser.step()
        for parameter in learning.parameters():
            parameter *= 1 - WEIGHT_DECAY * optimiser.learning_rate
    model.zero_grad()
    return model.eval()


def loss_gradient(scores: Array, digits: Array) -> Array:
    """The mean cross-entropy's gradient by the scores: the probabilities minus their targets."""
    targets = (1 - LABEL_SMOOTHING) * np.eye(len(LABELS))[digits] + LABEL_SMOOTHING / len(LABELS)
    return (softmax(scores) - targets) / len(digits)


def score(model: Sequential, examples: Examples) -> DigitScore:
    """How many of the clips, as recorded, the model gets right. A refused clip counts as wrong."""
    answers = model[_FIXED_LAYERS:](examples.energies[:, 0]).argmax(axis=1)
    right = (answers == examples.digits) & examples.usable[:, 0]
    return DigitScore(int(right.sum()), len(right))
