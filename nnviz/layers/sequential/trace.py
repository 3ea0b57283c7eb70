"""The trace of a Sequential, and its gradients."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, TypeVar

import numpy as np

from nnviz.core.arrays import Array
from nnviz.core.errors import UserError
from nnviz.display.abilities import Mixes, Picture
from nnviz.display.figure import Figure
from nnviz.display.mixing import Mixing
from nnviz.display.scene import NO_NAMES, Names, Place, Position, Scene
from nnviz.display.tables import Values
from nnviz.display.trace import Axes, AxisNames, table_part
from nnviz.layers.feedforward_trace import (
    FeedforwardTrace,
    channels_first,
    positions_read,
)
from nnviz.layers.scripted import ScriptedTrace
from nnviz.layers.sequential.levels import Level, levels_of
from nnviz.layers.sequential.mixing import level_mixings, top_of
from nnviz.layers.sequential.naming import names_between
from nnviz.layers.sequential.scene import stack_scene, stack_timeline
from nnviz.layers.stage import Stage
from nnviz.layers.trace import Gradients, LayerTrace

T = TypeVar("T")


@dataclass(frozen=True, eq=False, repr=False)
class SequentialTrace(ScriptedTrace):
    """A call of a `Sequential`; `layer(i)` is the trace of child i."""

    layers: tuple[LayerTrace, ...]

    def layer(self, index: int = 0) -> Any:
        """The trace of one child, by its position."""
        return _child(self.layers, index)

    def single_layers(self) -> list[LayerTrace]:
        return self.inner_layers()

    def inner_layers(self) -> list[LayerTrace]:
        """Its children, with those of a Sequential in place of that."""
        return [single for layer in self.layers for single in layer.single_layers()]

    def _names_between(self) -> list[AxisNames]:
        return names_between(self.inner_layers(), self.input.ndim)

    def mixed_axes(self) -> tuple[int, ...]:
        """Each layer's own, as far as the input's axes can be followed to it."""
        now, mixed = {axis: axis for axis in range(self.input.ndim)}, set()
        for layer in self.inner_layers():
            mixed |= {axis for axis, here in now.items() if here in layer.mixed_axes()}
            kept = layer.kept_axes()
            now = {axis: kept[here] for axis, here in now.items() if here in kept}
        return tuple(sorted(mixed))

    def axis_names(self) -> tuple[AxisNames, AxisNames]:
        names = self._names_between()
        return names[0], names[-1]

    @property
    def time_axes(self) -> Axes | None:
        """Only along the last axis are the layers' steps sure to be each other's."""
        axes = (layer.time_axes for layer in self.layers if layer.time_axes)
        return next(axes, None) if is_stack(self.layers) else None

    def step_sources(self) -> Array | None:
        sources = None
        for layer in self.layers:
            own = layer.step_sources()
            if sources is None or own is None:
                sources = own if sources is None else sources
            else:  # A tap of -1 reads the row that is added here, and so stays -1.
                below = np.pad(sources, ((0, 1), (0, 0)), constant_values=-1)
                sources = below[own].reshape(len(own), -1)
        return sources

    def _stack(self, wanted: str) -> list[FeedforwardTrace]:
        """Refuse unless every layer works along the last axis, as a stack of convolutions does."""
        stack = []
        for layer in self.inner_layers():
            if not isinstance(layer, FeedforwardTrace):
                raise UserError(
                    f"This {self.origin.layer.__name__} has no {wanted}, because its {layer.name} "
                    "does not work along the last axis. Use one child's trace, as in "
                    "trace.layer(0), or trace the layers in front of it, as in model[:2].trace(x)."
                )
            stack.append(layer)
        return stack

    def receptive_field(self, position: int) -> list[int]:
        """The input positions that an output position reads, sorted.

        Padding that copies the input counts as its source; constant padding is left out.
        """
        return positions_read(self._stack("receptive field"), position, self.output.shape[-1])

    def levels(self) -> list[Level]:
        return levels_of(self._stack("cone of influence"))

    def why_unmixed(self) -> str:
        return "One of the layers within it may have one, so take that, as in trace.layer(0)."

    def scripted_layers(self) -> Sequence[ScriptedTrace]:
        return self.chained_layers()

    def chained_layers(self) -> Sequence[ScriptedTrace]:
        layers = self.inner_layers()
        chained = [each for each in layers if isinstance(each, ScriptedTrace) and each.is_chained]
        return chained if len(chained) == len(layers) else self._stack("script")

    def stages(self) -> list[Stage]:
        """A run meets it only as a Keras or ONNX layer, whose padding is one of its options."""
        stages: list[Stage] = []
        x, padding = self.input, {}
        for layer in self.inner_layers():
            if isinstance(layer, FeedforwardTrace) and layer.only_pads:
                padding = {"padding": layer.options.padding}
                continue
            for stage in layer.stages():
                options, part = {**stage.options, **padding}, stage.kind if stages else ""
                stages.append(replace(stage, input=x, options=options, part=part))
                x, padding = stage.output, {}
        return stages

    def table(self) -> list[Values]:
        (given, returned), names = super().table(), self._names_between()
        between = [
            table_part("layer_output", layer.output, names[index + 1], index)
            for index, layer in enumerate(self.inner_layers())
        ]
        return [given, *between, returned]

    def arrays(self) -> dict[str, Array]:
        return {"input": self.input, "output": self.output} | {
            f"layer{index}.{name}": array
            for index, layer in enumerate(self.inner_layers())
            for name, array in {"output": layer.output, **layer.parameters}.items()
        }

    def facts(self) -> dict[str, Any]:
        return {name: each for name, each in super().facts().items() if name not in self.parameters}


class StackTrace(SequentialTrace, Picture, Mixes):
    """Every layer works along the last axis, so a cone of influence can be drawn through them."""

    step_word = "position"

    def _names_between(self) -> list[AxisNames]:
        """The cone draws every array as channels along the last axis."""
        return [channels_first(self.input)] * (len(self.single_layers()) + 1)

    @property
    def places(self) -> list[Place]:
        """The top layer comes first, and the input, as layer -1, last."""
        return [(layer, False) for layer in reversed(range(-1, len(self.levels())))]

    def position(
        self, layer: int, reverse: bool, row: int, units: Sequence[int] | None
    ) -> Position:
        """The player reads out only channel 0, since the layers' channels do not correspond."""
        return super().position(layer, False, row, [0])

    def scene(self, where: Position, names: Names = NO_NAMES, with_sums: bool = False) -> Scene:
        return stack_scene({"": self.levels()}, where)

    def figure(self, where: Position, names: Names = NO_NAMES) -> Figure:
        return stack_timeline(self.levels(), where, names)

    def mixings(self, where: Position) -> list[Mixing]:
        return level_mixings(self.levels(), where)

    def mixed_units(self, where: Position) -> int:
        return top_of(self.levels(), where).mixed_units(where)

    def facts(self) -> dict[str, Any]:
        top = self.levels()[-1]
        reach = {"reads": self.receptive_field, "field": top.field, "jump": top.jump}
        future = {} if top.future is None else {"future": top.future.sum()}
        return super().facts() | reach | future


def is_stack(layers: Sequence[LayerTrace]) -> bool:
    singles = [single for layer in layers for single in layer.single_layers()]
    return bool(singles) and all(isinstance(each, FeedforwardTrace) for each in singles)


@dataclass(frozen=True, eq=False)
class SequentialGradients(Gradients):
    """`layer(i)` holds the gradients of child i."""

    layers: tuple[Gradients, ...]

    def layer(self, index: int = 0) -> Gradients:
        return _child(self.layers, index)


def _child(layers: Sequence[T], index: int) -> T:
    if index not in range(-len(layers), len(layers)):
        raise UserError(f"There is no layer {index!r}: the Sequential has {len(layers)}, from 0.")
    return layers[index]
