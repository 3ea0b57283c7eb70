"""Listening to a model's operators for attention that no known layer computes.

There are two kinds. `scaled_dot_product_attention` is one operator (fused.py). An attention that is
written by hand is a softmax whose result weighs a sum of values (trails.py and by_hand.py). Either
is reported as a layer of the run, named after the module that ran it.
"""

from collections import Counter
from collections.abc import Collection, Hashable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

from nnviz.models.frameworks.borrowing import Undo
from nnviz.models.frameworks.pytorch.attention import fused
from nnviz.models.frameworks.pytorch.attention.by_hand import AttentionPlan, Weighing
from nnviz.models.frameworks.pytorch.attention.found import Found, unopened
from nnviz.models.frameworks.pytorch.attention.products import PRODUCTS, Product, product_of
from nnviz.models.frameworks.pytorch.attention.trails import (
    PEAKS,
    SOFTMAXES,
    STEPS,
    Trails,
    is_plain,
)
from nnviz.models.recorder import Recorder
from nnviz.models.structure.torch_follower import TorchFollower
from nnviz.models.structure.torch_operators import OperatorCall, tensors_in
from nnviz.models.structure.torch_rules import rule_for

_FUSED, _SUMS = "scaled_dot_product_attention", {"sum", "mean"}
_SEALED = {"_native_multi_head_attention", "_transformer_encoder_layer_fwd"}
_HEARD = {_FUSED} | _SEALED | _SUMS | PRODUCTS | SOFTMAXES | PEAKS | STEPS
SEALED = "It runs in PyTorch's fast path, as one operator. Capture the model without TorchScript."
NESTED = "An attention on nested tensors is not listed. Pad them, and pass a mask."


@dataclass
class Known:
    """What the passes of one model that were followed have found."""

    names: set[str] = field(default_factory=set)
    plans: dict[Hashable, AttentionPlan] = field(default_factory=dict)


class Finder:
    def __init__(self, recorder: Recorder, modules: Collection[str], known: Known) -> None:
        self._recorder, self._modules, self._known = recorder, modules, known
        self.trails = Trails()
        self._turns: Counter[Hashable] = Counter()
        self._held: list[Found] | None = None
        self._is_deaf = False

    @property
    def is_needed(self) -> bool:
        """An experiment's pass listens only if it hooks such an attention."""
        return self._recorder.follows or not self._recorder.hooked.isdisjoint(self._known.names)

    def listen_through(self, follower: TorchFollower, undo: Undo) -> None:
        # Left in place, it would close a cycle that keeps all the recorder's arrays alive.
        undo.append(partial(setattr, follower, "outer_listener", None))
        follower.outer_listener = self.hear

    def name_within(self, module: str | None) -> str:
        """A module often has a part of its own that is called attention."""
        name = f"{module}.attention" if module else "attention"
        while name in self._modules:
            name += "_"
        return name

    def is_hooked_within(self, module: str) -> bool:
        return self.name_within(module) in self._recorder.hooked

    @contextmanager
    def within_attention(self, is_trusted: bool) -> Iterator[list[Found]]:
        """For a MultiheadAttention. What is found in it is held back, in case it does not open."""
        before, held = (self._held, self._is_deaf), list[Found]()
        self._held, self._is_deaf = held, is_trusted
        try:
            yield held
        finally:
            self._held, self._is_deaf = before

    def hear(self, operator: Any, args: Any, kwargs: Any, returned: Any) -> None:
        """The operator has run. A hook's changes are written into what it returned."""
        name = rule_for(operator)[0]
        if self._is_deaf or name not in _HEARD:
            return
        op = OperatorCall(self._recorder.follower, name, operator, args, kwargs, returned)
        if name in _SEALED:
            self._hear_sealed(op)
        elif name in PEAKS:
            self.trails.note_peak(op)
        elif not is_plain(returned):
            if name == _FUSED and returned.is_nested and NESTED not in self._recorder.notes:
                self._recorder.notes.append(NESTED)
        elif name == _FUSED:
            self._hear_fused(op)
        elif name in SOFTMAXES:
            self.trails.start_at_softmax(op)
        elif name in STEPS:
            self.trails.step(op)
        elif product := self.trails.summed(op) if name in _SUMS else product_of(op):
            self._hear_product(product, returned)

    def _turn(self, *form: Hashable) -> Hashable | None:
        """What tells this operator from all others of the pass, if its attention is wanted."""
        name = self.name_within(self._recorder.innermost)
        self._turns[name, form] += 1
        return (name, form, self._turns[name, form]) if self._recorder.wants(name) else None

    def _hear_sealed(self, op: OperatorCall) -> None:
        if self._turn() and is_plain(result := tensors_in([op.returned])[0]):
            self._take(unopened(result, SEALED, op.follower))

    def _hear_fused(self, op: OperatorCall) -> None:
        if (turn := self._turn(op.returned.ndim)) and self._recorder.follows:
            plan = AttentionPlan(fused.layout_of(op))
            self._known.plans.setdefault(turn, plan)
            self._take(fused.found_in(op, plan.layout))
        elif known := self._known.plans.get(turn):
            self._take(fused.found_in(op, known.layout))

    def _hear_product(self, product: Product, result: Any) -> None:
        if not all(is_plain(factor.tensor) for factor in product.factors):
            return
        axes = tuple(factor.axes for factor in product.factors)
        weighings = [
            (turn, Weighing(product, side, result, self.trails, self._recorder.follower))
            for side in (0, 1)
            if self.trails.of_weights(product.factors[side].tensor)
            and (turn := self._turn(axes, side))
        ]
        find = self._checked if self._recorder.follows else self._planned
        if found := find(weighings):
            self._take(found)
        self.trails.start_at_product(product, result)

    def _checked(self, weighings: list[tuple[Hashable, Weighing]]) -> Found | None:
        """The values may come from a softmax too. The reading that opens is the right one."""
        settled = [
            (turn, *weighing.settled(layout))
            for turn, weighing in weighings
            if (layout := weighing.layout())
        ]
        if not settled:
            return None
        turn, plan, found = min(settled, key=lambda each: bool(each[1].cause))
        # A later pass may have other rows, and experiments need the captured ones.
        self._known.plans.setdefault(turn, plan)
        return found

    def _planned(self, weighings: list[tuple[Hashable, Weighing]]) -> Found | None:
        for turn, weighing in weighings:
            if plan := self._known.plans.get(turn):
                return weighing.found(plan)
        return None

    def _take(self, found: Found) -> None:
        name = self.name_within(self._recorder.innermost)
        found = found._replace(call=replace(found.call, name=name))
        if self._held is None or name in self._recorder.hooked:
            self.report(found)
        else:
            self._held.append(found)

    def report(self, found: Found) -> None:
        recorder = self._recorder
        self._known.names.add(found.call.name)
        with recorder.reporting():
            if (changed := recorder.add(found.call, is_part=False)) is not None:
                found.put(changed)
                recorder.carry_over([found.result], [found.result])
