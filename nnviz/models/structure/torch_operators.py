"""One call of a PyTorch operator, and what the rules for such calls are written with."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache, partial
from importlib import import_module
from typing import Any

import numpy as np

from nnviz.core.arrays import Array
from nnviz.models.frameworks.pytorch.tensors import loaded_torch, unexpanded
from nnviz.models.structure import layer_shadows
from nnviz.models.structure import shadow as sh
from nnviz.models.structure.follower import CONSTANT, PAIRS, Mark
from nnviz.models.structure.layer_shadows import HIDING
from nnviz.models.structure.shadow import Shadow, Shape

UNCHANGED = Mark({})  # A rule gives this very object for a result that is a view of its input.


def tensors_in(values: Sequence[Any]) -> list[Any]:
    found, tensor = [], loaded_torch().Tensor
    for value in values:
        if isinstance(value, tensor):
            found.append(value)
        elif isinstance(value, list | tuple):
            found += tensors_in(value)
    return found


@cache
def _arguments_of(operator: Any) -> dict[str, tuple[int, Any]]:
    schema = operator._schema.arguments
    return {each.name: (place, each.default_value) for place, each in enumerate(schema)}


@dataclass
class OperatorCall:
    """One call of an operator. `op["dim"]` is an argument, by its name in the schema."""

    follower: Any
    name: str
    operator: Any
    args: Any
    kwargs: Any
    returned: Any = None

    def __getitem__(self, name: str) -> Any:
        place, default = _arguments_of(self.operator)[name]
        return self.args[place] if place < len(self.args) else self.kwargs.get(name, default)

    def get(self, name: str, otherwise: Any = None) -> Any:
        return self[name] if name in _arguments_of(self.operator) else otherwise

    def mark(self, value: Any) -> Mark:
        return (
            self.follower.mark_of(value) if isinstance(value, loaded_torch().Tensor) else CONSTANT
        )

    @property
    def x(self) -> Mark:
        return self.mark(self.args[0])

    @property
    def shape(self) -> Shape:
        return tuple(self.args[0].shape)

    @property
    def result_shape(self) -> Shape:
        return tuple(tensors_in([self.returned])[0].shape)

    def has_fixed_weights(self) -> bool:
        return not any(map(self.follower.is_followed, tensors_in(self.args[1:])))


# A rule gives one mark for all the results, or one for each. None means that it cannot tell.
Rule = Callable[[OperatorCall], Mark | list[Mark] | None]
RULES: dict[str, Rule] = {}


def VIEW(op: OperatorCall) -> Mark:
    return UNCHANGED


def rule(names: str) -> Callable[[Rule], Rule]:
    """Make the function below the rule for the operators that have these names."""

    def register(function: Rule) -> Rule:
        RULES.update(dict.fromkeys(names.split(), function))
        return function

    return register


@cache
def in_pieces(operator: Any) -> Callable[..., Any] | None:
    """PyTorch's own way to compute the operator from others, if that is how it is defined."""
    key = loaded_torch()._C.DispatchKey.CompositeImplicitAutograd
    return partial(operator._op_dk, key) if operator.has_kernel_for_dispatch_key(key) else None


@cache
def decomposition_of(operator: Any) -> Callable[..., Any] | None:
    # It runs besides the operator, so it must neither change anything nor draw random numbers.
    if operator._schema.is_mutable or loaded_torch().Tag.nondeterministic_seeded in operator.tags:
        return None
    return import_module("torch._decomp").decomposition_table.get(operator)


def values_of(tensor: Any) -> Array:
    """Without the copies that an expanded axis would make."""
    tensor = unexpanded(tensor)
    return (tensor.float() if tensor.is_floating_point() else tensor).numpy(force=True)


def unless_hidden(mark: Mark, added: Any) -> Mark:
    """Only an attention's scores are worth the search for a mask."""
    if mark.making.form != PAIRS or not added.is_floating_point():
        return mark
    return Mark(layer_shadows.hidden(mark.shadow, values_of(added) <= HIDING), mark.making)


def unpacked(shadow: Shadow, shape: Shape, steps: Array, rows: Array) -> Shadow:
    """From that of a PackedSequence's data to that of (steps, batch, …)."""

    def pad(numbers: Array) -> Array:
        padded = np.zeros((steps.max() + 1, rows.max() + 1, *numbers.shape[1:]), int)
        padded[steps, rows] = numbers
        return padded

    return sh.moved([(shadow, shape)], [0], pad)
