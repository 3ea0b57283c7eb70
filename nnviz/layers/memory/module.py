"""What both matrix memories share as modules."""

import math
from collections.abc import Callable, Mapping
from types import MappingProxyType
from typing import Any, ClassVar

from nnviz.core.arrays import Array, freeze
from nnviz.core.errors import UserError
from nnviz.core.hooks import Force
from nnviz.core.printing import printed
from nnviz.display.scripts.program import split_arguments
from nnviz.layers.composite import Composite
from nnviz.layers.hooked import Hooked
from nnviz.layers.layer import OptionsT, Traits
from nnviz.layers.memory.scan import Step
from nnviz.layers.memory.taps import Taps


class MatrixMemory(Hooked[OptionsT], Composite[OptionsT]):
    """A trace finds the plain steps here, to show their source and to run them again."""

    step: ClassVar[Step]
    step_back: ClassVar[Callable[..., Any]]

    def _record(
        self, x: Array, weights: Mapping[str, Array], taps: Taps, seen: Mapping[str, Any]
    ) -> dict[str, Any]:
        """The fields of a trace. `seen` has what the call computed, which is now read-only."""
        for each in *seen.values(), *taps.replaced.values():
            for array in each if isinstance(each, tuple) else [each]:
                freeze(array)
        return {
            "name": self.name(),
            "options": self.options,
            "parameters": weights,
            "input": x,
            "origin": self._origin(),
            "forces": self._hooks.forces(),
            "other_hooks": self._hooks.other_hooks(),
            "replaced": MappingProxyType(taps.replaced),
            **seen,
        }

    def _arguments(self, libtorch: bool) -> str:
        required, named = split_arguments(self.options)
        return printed(libtorch, *required, **named)

    @classmethod
    def traits(cls) -> Traits:
        return Traits(unit_result="read")

    def check_force(self, force: Force) -> None:
        super().check_force(force)
        if (force.layer, force.reverse) not in self.places():
            word = self.traits().place_word
            raise UserError(f"force names a {word} or direction of {force.name} that is not there.")

    def values_of_call(self, shape: tuple[int, ...]) -> int:
        return self.workload(self.options, math.prod(shape[:-1]), 1, shape[-1])["recorded values"]
