"""One layer of a run."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property

from nnviz.core.arrays import Array
from nnviz.core.errors import UserError
from nnviz.display.abilities import Picture
from nnviz.display.scene import Place
from nnviz.display.trace import Axes
from nnviz.layers.trace import LayerTrace
from nnviz.models.call import Recipe
from nnviz.models.stepwise import StepwiseTrace
from nnviz.models.structure.clocks import Clock, row_of
from nnviz.models.structure.follower import Making


@dataclass(frozen=True, eq=False)
class RunLayer:
    """What the map needs is at hand. The trace of a saved run is computed when it is asked for."""

    name: str
    kind: str
    input: Array | None = field(repr=False)
    output: Array = field(repr=False)  # It is the framework's own, not the twin's.
    clock: Clock = field(repr=False)
    recipe: Recipe | None = field(default=None, repr=False)  # None for a plain box.
    tolerance: float = 0.0  # The twin matched within this share of the largest result.
    cause: str = ""  # Why a layer of a kind that nnviz knows stays a plain box.
    checked: LayerTrace | None = field(default=None, repr=False)  # The trace, if it is at hand.
    parameters: int = 0
    within: tuple[str, ...] = field(default=(), repr=False)  # These blocks are around it.
    fed_by: Making = field(default=Making(), repr=False)
    is_attention: bool = False  # It is so also for one that could not be opened.
    # Of an opened attention, how its keys lie in time. `clock` is that of its queries.
    key_clock: Clock | None = field(default=None, repr=False)
    first_step: int | None = None  # If this is only a stretch of the layer, it starts here.

    @property
    def title(self) -> str:
        """A model that is a single layer has the name ""."""
        return self.name or self.kind

    @property
    def is_opened(self) -> bool:
        return self.recipe is not None

    @property
    def hookable(self) -> list[str]:
        """The quantities within it that can be hooked and forced."""
        return [] if self.recipe is None else self.recipe.twin.hookable()

    @property
    def has_memory(self) -> bool:
        """Whether it opened, and carries a state from step to step."""
        return bool(self.hookable) and not self.is_attention

    @property
    def is_idle(self) -> bool:
        """Whether it acts only in training, and so has handed its input on."""
        return self.recipe is not None and self.recipe.twin.traits().only_trains

    @property
    def place_word(self) -> str:
        return self.recipe.twin.traits().place_word if self.recipe else "layer"

    @property
    def places(self) -> list[Place]:
        """They come from the twin, so that a saved layer need not be traced."""
        return [(0, False)] if self.recipe is None else self.recipe.places

    @property
    def reads_backward(self) -> bool:
        return any(reverse for _, reverse in self.places)

    def workload(self) -> dict[str, int]:
        """What opening it would take, under the names of the app's limits."""
        if self.recipe is None:
            return {}
        if work := self.recipe.workload:
            return work
        twin, shape = self.recipe.twin, self.recipe.input.shape
        steps, rows = (1 if n is None or n >= len(shape) else shape[n] for n in self.clock.axes)
        return twin.workload(twin.options, steps, rows, math.prod(shape) // max(1, steps * rows))

    @cached_property
    def trace(self) -> LayerTrace:
        if self.recipe is not None:
            if (trace := self.checked or self.recipe.trace()).output.shape != self.output.shape:
                raise UserError(
                    f"The run file is damaged (the output of {self.title!r} does not fit its "
                    "weights). Save or download it again."
                )
            return trace
        axes = self.clock.axes if self.clock.shape == self.output.shape else Axes(None, None)
        return StepwiseTrace.of(self.kind, self.input, self.output, axes)

    @cached_property
    def picture(self) -> Picture:
        """The trace to hand to the player."""
        if isinstance(self.trace, Picture) and self.is_opened:
            return self.trace
        x, output = self.input, self.output.reshape(self.clock.shape)
        if x is not None and x.shape[:-1] == self.output.shape[:-1] and x.ndim > 1:
            x = x.reshape(*output.shape[:-1], -1) if x.size else x
        return StepwiseTrace.of(
            self.kind, x, output, self.clock.axes, self.trace if self.is_opened else None
        )

    def by_step(self, row: int) -> Array:
        """The output for one row of the raw input, as (steps, units)."""
        return row_of(self.output, self.clock, row)


def hooked_gates(layers: Mapping[str, RunLayer]) -> list[tuple[str, str]]:
    """Each layer's name with each of its quantities that a hook replaced."""
    recipes = {name: layer.recipe for name, layer in layers.items() if layer.recipe}
    return sorted({(name, key[0]) for name, each in recipes.items() for key in each.replaced})
