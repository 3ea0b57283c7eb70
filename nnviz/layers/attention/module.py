"""What all attention layers share: hooks, in which a head takes the place of a stack's layer."""

from collections.abc import Sequence
from typing import Any, ClassVar

from nnviz.core.arrays import Array
from nnviz.core.hooks import GateHook
from nnviz.layers.attention.heads import QUANTITIES
from nnviz.layers.hooked import Hooked
from nnviz.layers.layer import OptionsT, Traits
from nnviz.layers.trace import LayerTrace


def workload_of(batch: int, heads: int, queries: int, keys: int, width: int) -> dict[str, int]:
    """What a trace takes, with heads of this width. The scores grow with queries × keys."""
    scores = batch * heads * queries * keys
    return {
        "scores in a head": queries * keys,
        "scores": scores,
        "recorded values": 2 * scores + batch * heads * width * (3 * queries + 2 * keys),
        "multiplications": 2 * scores * width,
    }


class Attention(Hooked[OptionsT]):
    """A hook sees (batch, units) of one head. The units of the scores and weights are the keys."""

    quantities: ClassVar[tuple[str, ...]] = QUANTITIES

    @classmethod
    def traits(cls) -> Traits:
        return Traits(has_places=True, attends=True, place_word="head")

    def hookable(self) -> list[str]:
        return list(self.quantities)

    def trace_call(
        self,
        x: Array,
        states: Sequence[Array] = (),
        lengths: Array | None = None,
        joined: bool = False,
        hooks: Sequence[tuple[str, GateHook]] = (),
        **arguments: Any,
    ) -> LayerTrace:
        """`arguments` are those of `trace`, after the first."""
        return self._with_hooks(hooks).trace(x, **arguments)
