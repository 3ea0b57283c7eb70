"""One call of one layer, as any framework reports it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np

from nnviz.core.arrays import Array
from nnviz.core.hooks import GateEvent, GateHook
from nnviz.display.scene import Place
from nnviz.layers.layer import Layer
from nnviz.layers.trace import LayerTrace
from nnviz.models.foreign.translation import Surroundings
from nnviz.models.structure.follower import CONSTANT, Making, Mark
from nnviz.models.structure.shadow import Shadow

# What hooks put in place of a quantity's values: (quantity, layer, reverse, step) -> (B, H).
Replaced = dict[tuple[str, int, bool, int], Array]


@dataclass(frozen=True, eq=False)
class Recipe:
    """All that nnviz needs to repeat a call. The arrays have the twin's own axes."""

    twin: Layer[Any]  # It comes from `Layer.snapshot`.
    input: Array
    states: Sequence[Array] = ()
    lengths: Array | None = None
    joined: bool = False  # Whether the input is several calls' inputs, from `joined_steps`.
    replaced: Replaced = field(default_factory=dict)
    surroundings: Surroundings | None = None  # Only a layer without a state has any.
    # The call's further inputs and masks, under the keywords that the twin's `trace_call` takes.
    others: Mapping[str, Array] = field(default_factory=dict)

    @property
    def module(self) -> Any:
        """The twin within its surroundings."""
        return self.surroundings.around(self.twin) if self.surroundings else self.twin

    @property
    def attends(self) -> bool:
        return self.twin.traits().attends

    @property
    def values(self) -> Array:
        """Of an attention, the argument that holds a value for each key."""
        return self.others.get("value", self.others.get("key", self.input))

    @property
    def places(self) -> list[Place]:
        return self.twin.places_of_call(self.input.shape)

    @property
    def workload(self) -> dict[str, int]:
        """It is empty unless the further arguments decide the work, as an attention's keys do."""
        return self.twin.workload_of_call(self.input.shape, self.values.shape)

    @property
    def present(self) -> Array | None:
        """Which (steps, batch) a layer with a state reads, if not all."""
        if "mask" in self.others:
            return self.others["mask"].T != 0
        if self.lengths is None:
            return None
        steps = self.input.shape[1 if getattr(self.twin, "batch_first", False) else 0]
        return np.arange(steps)[:, None] < self.lengths.ravel()

    def trace(self, hooks: Sequence[tuple[str, GateHook]] = ()) -> LayerTrace:
        if self.surroundings:
            return self.module.trace(self.input)
        replayed = [(name, self._replay) for name in {key[0] for key in self.replaced}]
        every = [*replayed, *hooks]
        x, states, others = self.input, self.states, dict[str, Any](self.others)
        return self.twin.trace_call(x, states, self.lengths, self.joined, every, **others)

    def _replay(self, event: GateEvent) -> Array | None:
        return self.replaced.get((event.name, event.layer, event.reverse, event.step))

    def hooked(
        self, hooks: Sequence[tuple[str, GateHook]], first_step: int = 0
    ) -> tuple["Recipe", LayerTrace]:
        """The trace under these hooks, and a recipe that repeats it without calling them again."""
        replaced = dict(self.replaced)

        def noting(fn: GateHook, event: GateEvent) -> Any:
            new = fn(replace(event, step=first_step + event.step) if first_step else event)
            if new is not None:
                noted.append((event.name, event.layer, event.reverse, event.step))
            return new

        def keeping(event: GateEvent) -> None:
            if noted:
                replaced[noted[-1]] = np.array(event.value)
                noted.clear()

        # `keeping` runs after the hook, and so sees its result checked and broadcast.
        noted: list[tuple[str, int, bool, int]] = []
        pairs: list[tuple[str, GateHook]] = []
        for name, fn in hooks:
            pairs += [(name, partial(noting, fn)), (name, keeping)]
        trace = self.trace(pairs)
        return replace(self, replaced=replaced), trace


@dataclass(frozen=True, eq=False)
class Call:
    """What a layer really got and really returned. The arrays are copies that nobody changes."""

    name: str  # The module's or the node's name, without any "#2".
    kind: str  # Its class or its operator.
    input: Array | None
    # The output, and then any final states or an attention's weights, in the twin's axes.
    results: Sequence[Array]
    recipe: Recipe | None = None  # Without one, the layer is a plain box.
    precision: str = "float32"  # The number type that the framework computed in.
    # The likely cause, if the twin's results differ. With no recipe, it is why there is none,
    # and is given as a warning.
    doubt: str = ""
    mark: Mark = CONSTANT  # This says where the output comes from.
    fed_by: Making = Making()  # This says how the input was made.
    parameters: int = 0
    trace: LayerTrace | None = None  # It is set once the recipe has been checked.
    tolerance: float = 0.0  # The twin then matched within this share of the largest result.
    # This is for an attention that has no recipe, and `doubt` then says why it has none.
    attends: bool = False
    # Of an attention, the shadow of `recipe.values`. Without it, the keys are only numbered.
    values: Shadow | None = None

    @property
    def is_attention(self) -> bool:
        return self.attends or (self.recipe is not None and self.recipe.attends)

    @property
    def final_states(self) -> Sequence[Array]:
        """It is empty if the call returned none, as Mamba does unless it is asked."""
        count = len(self.recipe.twin.zero_states(1)) if self.recipe else 0
        return self.results[-count:] if 0 < count <= len(self.results) else ()


def subclass_doubt(kind: type) -> str:
    return f"{kind.__name__} is a subclass, and may compute something else."


def results_of(trace: LayerTrace, call: Call) -> list[Array]:
    """The twin's counterpart of each array that the call returned."""
    return trace.as_returned([each.shape for each in call.results])
