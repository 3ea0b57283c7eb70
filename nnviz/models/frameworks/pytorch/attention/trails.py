"""The two trails of an attention that is written by hand.

    scores = (q @ k.mT * scale).masked_fill(mask, -inf)     from a product to a softmax
    read = dropout(softmax(scores).to(dtype)) @ v           from that softmax to another product

A trail belongs to a tensor's memory, so views cost nothing. It lists each step since its start, and
those can be taken again on other numbers: on zeros to get the mask, and on the elements' own
numbers to learn where each one went.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary, WeakSet, ref

from nnviz.core.arrays import Array
from nnviz.models.frameworks.pytorch.attention.products import Product, Terms, layout_of
from nnviz.models.frameworks.pytorch.tensors import loaded_torch, view_of
from nnviz.models.structure.shadow import Strided
from nnviz.models.structure.torch_operators import OperatorCall, tensors_in

SOFTMAXES = {"softmax", "_softmax", "_safe_softmax", "special_softmax", "exp"}
PEAKS = {"max", "amax", "logsumexp"}
_COPIES = {"reshape", "reshape_as", "flatten", "unflatten", "contiguous", "clone"}
_COPIES |= {"to", "_to_copy", "type_as"}
_REPEATS = {"repeat", "repeat_interleave", "tile"}
_TIMES, _OVER = {"mul", "multiply"}, {"div", "divide", "true_divide"}
_MASKS = {"add", "sub", "masked_fill", "where", "index_put", "fill", "copy"}
# After one of these, scores are no longer a multiple of the product plus a mask.
_BENDS = {"tanh", "clamp", "clamp_min", "clamp_max", "maximum", "minimum", "nan_to_num", "relu"}
_BENDS |= {"log", "pow", "neg", "rsub", "tril", "triu", "dropout", "native_dropout"}
STEPS = _COPIES | _REPEATS | _TIMES | _OVER | _MASKS | _BENDS
_LONGEST = 16  # A running sum would otherwise keep all its terms alive.


@dataclass(eq=False)
class SoftmaxCall:
    """`exp` counts as one, since a model may divide by the sum itself. It then has no axis."""

    scores: Any
    trail: "Trail | None"  # This leads to the scores, if they come from a product.
    axis: int | None
    # To hold the result itself would keep its memory, and so this trail, alive for ever.
    memory: Callable[[], Any]  # It gives that of the result, for as long as the model keeps it.
    empty: Any  # This tensor has the result's number type and device.
    listed: set[tuple[int, int]] = field(default_factory=set)  # These parts have been reported.


class _Step(NamedTuple):
    name: str
    again: Callable[[Any], Any]  # It does the same to another tensor.
    read: Strided
    written: Strided | None  # It is None for a step that works in place.


class Trail(NamedTuple):
    source: Product | SoftmaxCall
    start: Strided
    steps: tuple[_Step, ...] = ()
    scale: float | None = 1.0  # The source was multiplied by this. It is None after a bend.

    @property
    def only_moves(self) -> bool:
        return all(step.name in _COPIES | _REPEATS for step in self.steps)

    def places(self, tensor: Any) -> Array:
        """For each element of a tensor at the trail's end, its number in the source's result."""
        torch, shape = loaded_torch(), self.start.shape
        numbers = torch.arange(math.prod(shape), dtype=torch.int32).reshape(shape)
        return self._taken_again(numbers, tensor, with_arithmetic=False).numpy()

    def mask(self, tensor: Any) -> Any:
        """What the tensor would hold if the source's product had been 0."""
        assert isinstance(self.source, Product)
        torch = loaded_torch()
        zeros = tensor.new_zeros(
            self.start.shape, dtype=torch.promote_types(tensor.dtype, torch.float)
        )
        first = zeros if self.source.added is None else zeros + self.source.added
        return self._taken_again(first, tensor, with_arithmetic=True)

    def _taken_again(self, first: Any, tensor: Any, with_arithmetic: bool) -> Any:
        memory = _laid_out(first, self.start)
        for step in self.steps:
            x = memory.as_strided(*step.read)
            if step.name in _REPEATS or (with_arithmetic and step.name not in _COPIES):
                x = step.again(x)
            elif step.written in (None, step.read):
                continue
            if step.written is not None:
                x = x.reshape(step.written.shape) if step.name in _COPIES else x
                memory = _laid_out(x, step.written)
        return memory.as_strided(*view_of(tensor))


def _laid_out(values: Any, view: Strided) -> Any:
    if values.shape == view.shape and view_of(values) == view == Strided.dense(view.shape):
        return values.reshape(-1)
    ends = ((size - 1) * stride for size, stride in zip(view.shape, view.strides, strict=True))
    memory = values.new_zeros(view.offset + sum(ends) + 1)
    memory.as_strided(*view).copy_(values)
    return memory


def is_plain(tensor: Any) -> bool:
    """Whether it holds floats in memory of its own, as a sparse or a nested tensor does not."""
    torch = loaded_torch()
    return (
        type(tensor) in (torch.Tensor, torch.nn.Parameter)
        and tensor.is_floating_point()
        and tensor.layout is torch.strided
        and not tensor.is_nested
        and tensor.numel() > 0
    )


class Trails:
    """Each method is told of an operator that has just run."""

    def __init__(self) -> None:
        self._trails: WeakKeyDictionary[Any, Trail] = WeakKeyDictionary()
        self._terms: WeakKeyDictionary[Any, Terms] = WeakKeyDictionary()
        self._scales: WeakKeyDictionary[Any, float] = WeakKeyDictionary()
        self._peaks: WeakSet[Any] = WeakSet()

    def of(self, tensor: Any) -> Trail | None:
        return self._trails.get(tensor.untyped_storage()) if is_plain(tensor) else None

    def of_weights(self, tensor: Any) -> Trail | None:
        trail = self.of(tensor)
        return trail if trail and isinstance(trail.source, SoftmaxCall) else None

    def scale_in(self, tensor: Any) -> float:
        """The number by which the model last multiplied it, as in `(q * scale) @ k`."""
        return self._scales.get(tensor.untyped_storage(), 1.0)

    def start_at_product(self, product: Product, result: Any) -> None:
        for factor in product.factors:
            self._end_scores(factor.tensor)
        self._trails[result.untyped_storage()] = Trail(product, view_of(result), (), product.scale)

    def start_at_softmax(self, op: OperatorCall) -> None:
        scores, result = op.args[0], op.returned
        trail, memory = self.of(scores), result.untyped_storage()
        if is_plain(scores):
            scores = result.log() if memory is scores.untyped_storage() else scores
            trail = trail if trail and isinstance(trail.source, Product) else None
            source = SoftmaxCall(scores, trail, op.get("dim"), ref(memory), result.new_empty(0))
            self._trails[memory] = Trail(source, view_of(result))

    def note_peak(self, op: OperatorCall) -> None:
        self._peaks.update(each.untyped_storage() for each in tensors_in([op.returned])[:1])

    def summed(self, op: OperatorCall) -> Product | None:
        terms = self._terms.get(op.args[0].untyped_storage()) if is_plain(op.args[0]) else None
        return terms.summed_by(op) if terms else None

    def step(self, op: OperatorCall) -> None:
        result, memory = op.returned, op.returned.untyped_storage()
        is_in_place = op.operator._schema.is_mutable
        operands = {place: each for place, each in enumerate(op.args) if is_plain(each)}
        if not is_in_place and any(each.untyped_storage() is memory for each in operands.values()):
            return  # It is a view after all, as a dropout in eval mode is.
        number = _multiplier(op)
        self._note_factors(op, number, is_in_place)
        found = {place: trail for place, each in operands.items() if (trail := self.of(each))}
        if not found or (is_in_place and 0 not in found):
            return
        place = 0 if is_in_place else min(found, key=lambda n: not self.of_weights(operands[n]))
        trail, x = found.pop(place), operands[place]
        has_met_values = op.name in _TIMES and result.numel() > x.numel()
        if has_met_values or len(trail.steps) == _LONGEST:
            return
        for other in found:
            self._end_scores(operands[other])
        scale = None if found or op.name in _BENDS or trail.scale is None else trail.scale * number
        step = _Step(
            op.name, self._again(op, place), view_of(x), None if is_in_place else view_of(result)
        )
        self._trails[memory] = trail._replace(steps=(*trail.steps, step), scale=scale)

    def carry_over(self, old: Any, new: Any) -> None:
        """A hook on a layer's output has put a new tensor in place of an old one."""
        if trail := self.of(old):
            step = _Step("hook", lambda x: x, view_of(old), view_of(new))
            steps = (*trail.steps, step)
            self._trails[new.untyped_storage()] = trail._replace(steps=steps, scale=None)

    def _note_factors(self, op: OperatorCall, number: float, is_in_place: bool) -> None:
        x, memory = op.args[0], op.returned.untyped_storage()
        if is_in_place or not is_plain(x):
            self._terms.pop(memory, None)
        elif 0 < number < 1 or (op.name in _COPIES and self.scale_in(x) != 1):
            self._scales[memory] = number * self.scale_in(x)
        elif op.name in _TIMES:
            factors, earlier = op.args[:2], self._terms.pop(x.untyped_storage(), None)
            # In `weights * values * mask`, the first two count, and the check tells if that is all.
            is_third = earlier and earlier.layout == layout_of(x) and x.shape == op.returned.shape
            if earlier and is_third and not self.of(x) and any(map(self.of_weights, earlier[:2])):
                factors = earlier[:2]
            if is_plain(factors[1]):
                self._terms.pop(factors[1].untyped_storage(), None)
                self._terms[memory] = Terms(factors[0], factors[1], layout_of(op.returned))

    def _again(self, op: OperatorCall, place: int) -> Callable[[Any], Any]:
        operator, kwargs = op.operator, op.kwargs
        before, after = op.args[:place], op.args[place + 1 :]
        others = [each.untyped_storage() for each in after if is_plain(each)]
        if op.name == "sub" and any(each in self._peaks for each in others):
            return lambda x: x  # Taking off the largest score is part of the softmax, and no mask.
        return lambda x: operator(*before, x, *after, **kwargs)

    def _end_scores(self, tensor: Any) -> None:
        """In a loop, each product would otherwise keep the one before it alive."""
        if (trail := self.of(tensor)) and isinstance(trail.source, Product):
            del self._trails[tensor.untyped_storage()]


def _multiplier(op: OperatorCall) -> float:
    """The one number by which an operator multiplies a tensor, or 1 if it does anything else."""
    if op.name not in _TIMES | _OVER:
        return 1.0
    for each in op.args[1::-1] if op.name in _TIMES else op.args[1:2]:
        if isinstance(each, int | float) or (is_plain(each) and each.numel() == 1):
            return float(each) if op.name in _TIMES else 1 / (float(each) or math.nan)
    return 1.0
