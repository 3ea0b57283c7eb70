"""The attentions of a run."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from nnviz.core.listing import long_list
from nnviz.models.recorder import module_name
from nnviz.models.run_layer import RunLayer


class Attentions(Mapping[str, Any]):
    """The trace of each opened attention, by name. One is computed only when it is asked for."""

    def __init__(self, layers: Mapping[str, RunLayer]) -> None:
        self.layers = {n: each for n, each in layers.items() if each.is_attention and each.recipe}

    def __getitem__(self, name: str) -> Any:
        if name not in self.layers:
            known = f"there are {long_list(list(self))}" if self.layers else "the run has none"
            raise KeyError(f"No opened attention is named {name!r}; {known}.")
        return self.layers[name].trace

    def __contains__(self, name: object) -> bool:
        return name in self.layers

    def __iter__(self) -> Iterator[str]:
        return iter(self.layers)

    def __len__(self) -> int:
        return len(self.layers)

    def __repr__(self) -> str:
        return f"<attentions: {long_list(list(self)) if self.layers else 'none'}>"

    def loops(self) -> list[list[RunLayer]]:
        """The calls that make up one map. Most attentions stand alone.

        A decoder calls one attention once for each step, with one query and the same keys as
        before, or with those and one more. Such calls belong together.
        """
        found: list[list[RunLayer]] = []
        by_module: dict[str, list[list[RunLayer]]] = {}
        for name, layer in self.layers.items():
            earlier = by_module.setdefault(module_name(name), [])
            # One module may attend to a few things in each step, such as itself and the encoder.
            loop = next((each for each in earlier[:-5:-1] if _carries_on(each[-1], layer)), None)
            if loop is None:
                earlier.append(loop := [])
                found.append(loop)
            loop.append(layer)
        return found


def _carries_on(before: RunLayer, layer: RunLayer) -> bool:
    assert before.recipe is not None
    assert layer.recipe is not None
    old, new, axis = before.recipe.values, layer.recipe.values, layer.clock.axes.steps
    if axis is None or layer.clock.steps != 1 or before.places != layer.places:
        return False
    if not axis < old.ndim == new.ndim:
        return False
    return np.array_equal(old, new[(slice(None),) * axis + (slice(old.shape[axis]),)], True)


def loop_title(loop: list[RunLayer]) -> str:
    return loop[0].title if len(loop) == 1 else f"{loop[0].title} ({len(loop):,} calls)"
