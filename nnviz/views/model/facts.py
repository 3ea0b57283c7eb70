"""What a lesson can ask about a whole model."""

from collections.abc import Iterator, Mapping
from functools import cached_property
from typing import Any

import numpy as np

from nnviz.models.experiments.belief import belief_of
from nnviz.views.model.study import Study


class StudyFacts(Mapping[str, Any]):
    """A layer's name stands for its output, as [step, unit].

    Some of the facts take experiments, so none is worked out until one is read.
    """

    def __init__(self, study: Study, label: str | None) -> None:
        self._study, self._label = study, label

    def __getitem__(self, name: str) -> Any:
        return self._facts[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._facts)

    def __len__(self) -> int:
        return len(self._facts)

    @cached_property
    def _facts(self) -> dict[str, Any]:
        study = self._study
        run, row, gated = study.run, study.row, study.gated
        inner = gated.trace if gated else next(iter(run.attentions.values()), None)
        facts = inner.facts() if inner else {}
        facts.pop("parameters", None)
        facts |= {name: each.by_step(row) for name, each in run.layers.items()}
        prediction, belief = run.prediction(row), belief_of(run, row)
        facts |= {"input": run.signal(row), "output": prediction.values}
        facts |= {"answer": prediction.order()[0]} | ({"belief": belief.values} if belief else {})
        blanked, shares = study.blanked(self._label), study.shares(self._label)
        trials = sorted(blanked.trials if blanked else (), key=lambda trial: trial.part)
        facts |= {"shares": shares.values} if shares else {}
        return facts | {"blanked": np.array([trial.value for trial in trials])}
