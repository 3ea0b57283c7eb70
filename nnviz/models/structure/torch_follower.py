"""Following PyTorch's tensors, operator by operator. torch_rules.py says what each one does."""

import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, suppress
from functools import cache
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np

from nnviz.layers.recurrent.packed import is_packed, places_in
from nnviz.models.frameworks.pytorch.tensors import loaded_torch, view_of
from nnviz.models.structure import shadow as sh
from nnviz.models.structure import torch_operators, torch_rules
from nnviz.models.structure.follower import CONSTANT, Follower, Making, Mark
from nnviz.models.structure.memory import Location, Memories
from nnviz.models.structure.shadow import Shadow, Shape
from nnviz.models.structure.torch_operators import OperatorCall, tensors_in

# It is told of each operator that has run, and returns what the model goes on with.
Listener = Callable[[Any, Any, Any, Any], Any]
_LEAVING = ("item", "_local_scalar_dense", "resolve_neg")  # The last is part of tolist and numpy.


class TorchFollower(Follower):
    def __init__(self, shapes: Sequence[Shape]) -> None:
        super().__init__(shapes)
        self._memories = Memories(WeakKeyDictionary())
        self._torch = loaded_torch()
        self._mode = _mode_class()(self.run)
        self._left: Shadow = {}  # This is the shadow of all that has left PyTorch.
        self._left_by = ""
        self._arrays: list[tuple[Any, Mark]] = []  # These inputs are NumPy's.
        self.listener: Listener | None = None
        # This one hears only the model's own operators, and not the pieces that they are made of.
        self.outer_listener: Callable[[Any, Any, Any, Any], None] | None = None

    def start(self, undo: list[Callable[[], object]]) -> None:
        """Below autograd, an operator such as `lstm` arrives whole instead of in its pieces."""
        guard, core = self._torch._C._AutoDispatchBelowAutograd(), self._torch._C
        depth = core._len_torch_dispatch_stack()

        def stop() -> None:
            while core._len_torch_dispatch_stack() > depth:
                core._pop_torch_dispatch_stack(None)

        undo += [stop, lambda: guard.__exit__(None, None, None)]
        guard.__enter__()
        core._push_on_torch_dispatch_stack(_mode_class()(self._run_outermost))

    def paused(self) -> AbstractContextManager[Any]:
        return self._torch._C._DisableTorchDispatch()

    def _place(self, tensor: Any) -> Location | None:
        """None for a tensor with no plain memory, such as a sparse one."""
        try:
            memory, view = tensor.untyped_storage(), view_of(tensor)
        except (RuntimeError, NotImplementedError):
            return None
        unit = tensor.element_size()
        return Location(memory, memory.nbytes() // unit, view, unit)

    def is_followed(self, tensor: Any) -> bool:
        try:
            return tensor.untyped_storage() in self._memories
        except (RuntimeError, NotImplementedError):
            return False

    def mark_of(self, array: Any, batch_first: bool = False) -> Mark:
        """A PackedSequence counts as the padded array."""
        if is_packed(array):
            shadow, making = self.mark_of(array.data)
            shadow = torch_operators.unpacked(shadow, tuple(array.data.shape), *places_in(array))
            order = [1, 0, *range(2, array.data.ndim + 1)]
            return Mark(sh.transposed(shadow, order) if batch_first else shadow, making)
        if not isinstance(array, self._torch.Tensor):
            return self.unknown()
        place = self._place(array)
        return (self._memories.read(place) if place else None) or CONSTANT

    def making_of(self, array: Any) -> Making:
        """This spares working out the shadow of a view."""
        tensor = array.data if is_packed(array) else array
        is_followed = isinstance(tensor, self._torch.Tensor) and self.is_followed(tensor)
        return self._memories.making_in(tensor.untyped_storage()) if is_followed else Making()

    def set_mark(self, array: Any, mark: Mark) -> None:
        if isinstance(array, np.ndarray):
            self._arrays.append((array, mark))
        elif place := self._place(array):
            self._memories.write(place, mark)
        elif mark.shadow:
            self._leave("a sparse or nested tensor", mark)

    def set_making(self, array: Any, making: Making) -> None:
        if self.is_followed(tensor := array.data if is_packed(array) else array):
            self._memories.rename(tensor.untyped_storage(), making)

    def _leave(self, what: str, mark: Mark) -> None:
        self._left = sh.mixed([self._left, sh.doubted(mark.shadow)])
        self._left_by = what

    def returning(self) -> Mark:
        """The mark of a number or a tensor that comes in from Python."""
        if self._left:
            self.lost_at = self.lost_at or self._left_by
        return Mark(self._left)

    def arriving(self, tensor: Any) -> Mark:
        """The mark of a tensor that is made from an array or a list."""
        for array, mark in self._arrays:
            if (array.ctypes.data, array.shape) == (tensor.data_ptr(), tensor.shape):
                return mark
        if self._arrays and tensor.numel() > 1:
            return self.lose("NumPy", [self.returning(), *(mark for _, mark in self._arrays)])
        return self.returning()

    def _run_outermost(self, operator: Any, args: Any, kwargs: Any) -> Any:
        returned = self.run(operator, args, kwargs)
        if self.outer_listener:
            self.outer_listener(operator, args, kwargs, returned)
        return returned

    def run(self, operator: Any, args: Any, kwargs: Any) -> Any:
        name, rule = torch_rules.rule_for(operator)
        if rule is torch_operators.VIEW:
            return operator(*args, **kwargs)
        tensors = tensors_in([*args, *kwargs.values()])
        if not (self._left or self._arrays) and not any(map(self.is_followed, tensors)):
            returned = operator(*args, **kwargs)
        elif name in _LEAVING:
            returned = operator(*args, **kwargs)
            if not isinstance(returned, bool):  # A yes or a no only chooses the model's path.
                self._leave("a value that left PyTorch", self.mark_of(args[0]))
        elif rule is None and (pieces := torch_operators.in_pieces(operator)):
            with self._following():
                return pieces(*args, **kwargs)
        else:
            returned = self._by_rule(OperatorCall(self, name, operator, args, kwargs), rule)
        return self.listener(operator, args, kwargs, returned) if self.listener else returned

    @contextmanager
    def _following(self) -> Iterator[None]:
        """PyTorch turns a mode off while it handles an operator, and this turns it on again."""
        self._torch._C._push_on_torch_dispatch_stack(self._mode)
        try:
            yield
        finally:
            self._torch._C._pop_torch_dispatch_stack(None)

    def _by_rule(self, op: OperatorCall, rule: torch_operators.Rule | None) -> Any:
        op.returned = op.operator(*op.args, **op.kwargs)
        results, marks = tensors_in([op.returned]), None
        # A rule that meets a form of its operator which it does not know must not stop the model.
        with suppress(LookupError, ValueError, TypeError, RuntimeError, NotImplementedError):
            marks = rule(op) if rule else self._by_decomposing(op)
        if marks is None:
            given = tensors_in([*op.args, *op.kwargs.values()])
            marks = self.lose(f"the operator {op.name}", map(self.mark_of, given))
        if not results and op.operator._schema.is_mutable:
            results = tensors_in(op.args[:1])
        for index, tensor in enumerate(results):
            mark = marks if isinstance(marks, Mark) else marks[index]
            if mark is not torch_operators.UNCHANGED and (mark.shadow or self.is_followed(tensor)):
                self.set_mark(tensor, mark)
        return op.returned

    def _by_decomposing(self, op: OperatorCall) -> list[Mark] | None:
        """PyTorch can write many operators in terms of simpler ones. Only their marks are used."""
        if (simpler := torch_operators.decomposition_of(op.operator)) is None:
            return None
        with self._following():
            again = simpler(*op.args, **op.kwargs)
        if again is NotImplemented:
            return None
        return [self.mark_of(each) for each in tensors_in([again])]


@cache
def _mode_class() -> Any:
    base: Any = sys.modules["torch.utils._python_dispatch"].TorchDispatchMode

    class Mode(base):  # type: ignore[misc]
        def __init__(self, run: Callable[[Any, Any, Any], Any]) -> None:
            super().__init__()
            self.run = run

        @classmethod
        def _should_skip_dynamo(cls) -> bool:
            return False  # Otherwise the first operator would import PyTorch's compiler.

        def __torch_dispatch__(self, operator: Any, _: Any, args: Any, kwargs: Any = None) -> Any:
            return self.run(operator, args, kwargs or {})

    return Mode
