"""The trained presets that ship with the app. `python -m nnviz.learn.trained` rebuilds them."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from nnviz.core import loading
from nnviz.core.errors import UserError
from nnviz.core.module import Module
from nnviz.layers.pointwise.linear import Linear
from nnviz.learn.answer_unit import answer_unit, correlations
from nnviz.learn.settings import CELLS, Settings
from nnviz.learn.training.run import TrainingRun

WEIGHTS = Path(__file__).with_name("weights")
# The static site would start later if it had to import the whole catalog of layers.
_CLASSES = {"Module": Module, "Linear": Linear} | {each.__name__: each for each in CELLS.values()}


@dataclass(frozen=True)
class Trained:
    """A saved model, and the run that made it."""

    name: str
    title: str
    watch: str  # It says what `unit` does on the task's example.
    settings: Settings
    updates: int

    @property
    def task(self) -> str:
        return self.settings.task

    @property
    def length(self) -> int:
        return self.settings.length

    @property
    def file_name(self) -> str:
        return f"{self.settings.cell}_{self.name}.safetensors"

    def model(self) -> Module:
        """A new copy of the `.layer` with its `.readout`."""
        return loading.rebuild((WEIGHTS / self.file_name).read_bytes(), _CLASSES)

    def load(self) -> Any:
        """A new copy of the recurrent layer."""
        return self.model().layer

    @cached_property
    def unit(self) -> int:
        """The unit whose memory follows the task's answer most closely."""
        return answer_unit(self.load(), self.settings).unit

    def train(self) -> Module:
        """The model from scratch, as it is shipped."""
        run = TrainingRun(self.settings)
        run.advance(self.updates)
        if (verdict := run.verdict()).state != "learned":
            raise UserError(f"{self.file_name} was not rebuilt. {verdict.text} {verdict.fix}")
        model = run.model_at()
        for unit in np.flatnonzero(correlations(model.layer, self.settings) < 0):
            _negate(model, int(unit))  # The unit is easier to read if it rises with the answer.
        return model


def _negate(model: Module, unit: int) -> None:
    """Turn a unit upside down. As tanh is odd, the model's answers stay the same."""
    layer = model.layer
    (written,) = (gate.name for gate in layer.kind.gates if gate.activation == "tanh")
    row = layer.kind.rows(written, layer.hidden_size).start + unit
    for parameter in layer.parameters():
        parameter[row] *= -1
    for reader in layer.weight_hh_l0, model.readout.weight:
        reader[:, unit] *= -1


def _memory(memory: str, gate: str, **chosen: Any) -> Trained:
    settings = Settings.for_task("first_bit", length=30, **chosen)
    watch = f"The {memory} takes the first bit's sign, and the {gate} stays near 1 to keep it."
    return Trained("memory", "Memory (trained)", watch, settings, 400)


def _brackets(memory: str, **chosen: Any) -> Trained:
    watch = f"The {memory} steps up at each opening bracket and down at each closing one."
    settings = Settings.for_task("brackets", **chosen)
    return Trained("brackets", "Bracket counter (trained)", watch, settings, 800)


def _forecaster(memory: str, **chosen: Any) -> Trained:
    watch = f"The {memory} follows the sunspot cycle, closer to next year than to this one."
    settings = Settings.for_task("sunspots", hidden_size=4, **chosen)
    return Trained("forecaster", "Sunspot forecaster (trained)", watch, settings, 300)


# Sizes and seeds are picked for a unit that is easy to read. An RNN only forecasts: it learns
# the first bit only with a lucky seed, and its count of brackets leaks away.
TRAINED: dict[tuple[str, str], Trained] = {
    (each.settings.cell.upper(), each.name): each
    for each in (
        _memory("cell", "forget gate", cell="lstm", hidden_size=4),
        _memory("hidden state", "update gate", cell="gru", hidden_size=3, keep_bias=4, seed=2),
        _brackets("cell", cell="lstm", hidden_size=2, keep_bias=3),
        _brackets("hidden state", cell="gru", hidden_size=3, keep_bias=5),
        _forecaster("cell", cell="lstm"),
        _forecaster("hidden state", cell="gru", seed=3),
        _forecaster("hidden state", cell="rnn"),
    )
}


def rebuild(folder: Path = WEIGHTS) -> None:
    folder.mkdir(exist_ok=True)
    for preset in TRAINED.values():
        preset.train().save(folder / preset.file_name)
        print(f"Wrote {preset.file_name}")


if __name__ == "__main__":
    rebuild()
