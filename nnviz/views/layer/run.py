"""A layer on an input, with the link's edits and forced gates applied."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from nnviz.core.arrays import Array
from nnviz.core.convert import as_array
from nnviz.core.hooks import Force
from nnviz.display.number_grids import Address
from nnviz.display.scene import Names
from nnviz.layers.layer import Layer
from nnviz.learn.prepare import Prepared
from nnviz.learn.presets import Preset
from nnviz.views.controls.signal import INPUT_KEYS, Chosen
from nnviz.views.layer.edits import INPUT, Editor, drop_edits
from nnviz.views.layer.forces import read_forces
from nnviz.views.link import Link, choices_in
from nnviz.views.view import View

# A change of these keys puts other samples at each step. A longer stretch only adds some.
_SOURCE_KEYS = [key for key in (*INPUT_KEYS, "zeros_before", "shuffle") if key != "length"]
# It takes the number of steps, and gives any further keywords of the call, such as a mask.
Arguments = Callable[[int], Mapping[str, Any]]


def _no_arguments(steps: int) -> Mapping[str, Any]:
    return {}


@dataclass
class LayerRun:
    make: Callable[[], Layer[Any]]  # It makes a new module, before any edit.
    chosen: Chosen
    prepared: Prepared
    lengths: list[float] | None = None
    preset: Preset | None = None
    edits: dict[Address, float] = field(default_factory=dict)
    forces: list[Force] = field(default_factory=list)
    arguments: Arguments = _no_arguments

    def __post_init__(self) -> None:
        self.module = self.make()
        self.arrays = self.editable(self.module)
        self.editor = Editor(self.module, self.arrays)

    def editable(self, module: Layer[Any]) -> dict[str, Array]:
        """Everything that an edit can address. The input is (batch, channels, steps)."""
        x = as_array(self.prepared.values, "The input", module.dtype or np.dtype(np.float32))
        signal = {INPUT: x.transpose(1, 2, 0).copy()}
        return module.state_dict() | signal | module.zero_states(x.shape[1])

    def apply_changes(self, view: View) -> None:
        self.edits, view.lasting = self.editor.read(view.link), self.editor.lasting
        _keep_edits_meaning(view)
        for (name, index), value in self.edits.items():
            self.arrays[name][index] = value
        if self.module.hookable():
            self.forces = read_forces(view.link, self.module)

    @property
    def names(self) -> Names:
        return self.chosen.names_for(self.prepared)

    @cached_property
    def trace(self) -> Any:
        return traced(self.module, self.arrays, self.lengths, self.forces, self.arguments)

    @cached_property
    def unchanged_trace(self) -> Any:
        module = self.make()
        return traced(module, self.editable(module), self.lengths, (), self.arguments)


def _keep_edits_meaning(view: View) -> None:
    """Any change may bring other sizes or another signal, whichever control makes it."""
    link, uploads, table = view.link, view.uploads, view.uploads.get("signal")
    lasting = view.lasting

    def follow(changed: Link) -> None:
        is_untouched = changed.text("edit") == link.text("edit")
        if is_untouched and choices_in(changed.values) != choices_in(link.values):
            changed.put({"edit": lasting(link.text("edit")) or None})
        # An edited sample belongs to its signal, and must not override the next one.
        is_same = all(changed.text(key) == link.text(key) for key in _SOURCE_KEYS)
        if not (is_same and uploads.get("signal") is table) and drop_edits(changed, of_input=True):
            changed.offer_undo("That replaced your edits of the input.")

    if "edit" in link:
        link.followers.append(follow)


def traced(
    module: Layer[Any],
    arrays: Mapping[str, Array],
    lengths: Sequence[float] | None = None,
    forces: Sequence[Force] = (),
    arguments: Arguments = _no_arguments,
) -> Any:
    states = [arrays[name] for name in module.zero_states(1)]
    signal = arrays["input"]
    return module.trace_signal(signal, states, lengths, forces, **arguments(signal.shape[2]))
