"""What a model holds beyond its own attributes: helper objects, small weights and generators.

A capture puts back what a model usually changes. A check looks for the unusual, and so needs more.
"""

import copy
import random
import sys
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from types import SimpleNamespace
from typing import Any, NamedTuple

import numpy as np

from nnviz.models.frameworks.borrowing import Undo, keep_attributes, refill
from nnviz.models.frameworks.pytorch.guard import put_back

_DEEPEST = 3
_MOST_ITEMS = 1000  # A larger container is a vocabulary or the like, and is not searched.
_MOST_NUMBERS = 100_000  # A larger array is taken for a weight, and is not copied.
_LIBRARIES = {"torch", "keras", "numpy", "nnviz", *sys.stdlib_module_names}


class _Generator(NamedTuple):
    rewind: Callable[[], object]
    draw: Callable[[], object]


class HiddenState:
    def __init__(self, parts: Iterable[object]) -> None:
        """`parts` are the model's modules or layers."""
        parts = list(parts)
        self._undo: Undo = []
        self._generators = list(_global_generators())
        self._met = set(map(id, parts))
        for part in parts:
            self._keep_all(vars(part).values(), 0)

    def put_back(self) -> None:
        for step in self._undo:
            step()
        self.rewind()

    def rewind(self) -> None:
        """The random numbers come again, and all else stays."""
        for each in self._generators:
            each.rewind()

    def draw(self) -> None:
        """Other random numbers come next."""
        for each in self._generators:
            each.draw()

    def _keep_all(self, values: Iterable[object], depth: int) -> None:
        for value in list(values):
            if not isinstance(value, int | float | str | None) and id(value) not in self._met:
                self._met.add(id(value))
                self._keep(value, depth + 1)

    def _keep(self, value: Any, depth: int) -> None:
        if generator := _as_generator(value):
            self._generators.append(generator)
        elif isinstance(value, np.ndarray):
            if value.flags.writeable and value.size <= _MOST_NUMBERS:
                self._undo.append(partial(np.copyto, value, value.copy()))
        elif "torch" in sys.modules and isinstance(value, sys.modules["torch"].Tensor):
            self._keep_tensor(value)
        elif depth > _DEEPEST:
            pass
        elif isinstance(value, dict | list | set | deque | tuple):
            # Each pass puts back a module's own lists, dicts and sets.
            if isinstance(value, deque) or (depth > 1 and not isinstance(value, tuple)):
                self._undo.append(partial(refill, value, copy.copy(value)))
            if len(value) <= _MOST_ITEMS:
                self._keep_all(value.values() if isinstance(value, dict) else value, depth)
        elif _is_a_helper(value):
            keep_attributes(value, self._undo)
            self._keep_all(vars(value).values(), depth)

    def _keep_tensor(self, tensor: Any) -> None:
        is_plain = tensor.layout is sys.modules["torch"].strided and not tensor.is_quantized
        if is_plain and not tensor.is_nested and tensor.numel() <= _MOST_NUMBERS:
            self._undo.append(partial(put_back, tensor, tensor.detach().clone()))


def _is_a_helper(value: object) -> bool:
    is_users = type(value).__module__.partition(".")[0] not in _LIBRARIES
    return hasattr(value, "__dict__") and (is_users or isinstance(value, SimpleNamespace))


def _global_generators() -> Iterator[_Generator]:
    yield _Generator(partial(random.setstate, random.getstate()), random.random)
    yield _Generator(partial(np.random.set_state, np.random.get_state()), np.random.random)
    if torch := sys.modules.get("torch"):
        on_gpus = torch.cuda.default_generators if torch.cuda.is_initialized() else ()
        yield from filter(None, map(_as_generator, [torch.default_generator, *on_gpus]))
    if seeds := sys.modules.get("keras.src.random.seed_generator"):
        yield from filter(None, [_as_generator(seeds.global_seed_generator())])


def _as_generator(value: Any) -> _Generator | None:
    torch, keras = sys.modules.get("torch"), sys.modules.get("keras")
    if isinstance(value, np.random.Generator):
        bits = value.bit_generator
        return _Generator(partial(setattr, bits, "state", bits.state), value.random)
    if isinstance(value, np.random.RandomState):
        return _Generator(partial(value.set_state, value.get_state()), value.random)
    if type(value) is random.Random:
        return _Generator(partial(value.setstate, value.getstate()), value.random)
    if torch and isinstance(value, torch.Generator):
        draw = partial(torch.rand, 1, generator=value, device=value.device)
        return _Generator(partial(value.set_state, value.get_state()), draw)
    if keras and hasattr(keras, "random") and isinstance(value, keras.random.SeedGenerator):
        return _Generator(partial(value.state.assign, value.state.numpy().copy()), value.next)
    return None
