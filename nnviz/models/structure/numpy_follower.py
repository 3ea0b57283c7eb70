"""Following the NumPy that a model of nnviz's own modules does between its layers.

The model is given arrays of a subclass, which reports what is done to them. An array that comes
about in any other way lies in memory that has no mark, and is not known.
"""

from collections.abc import Callable, Iterable, Sequence
from contextvars import ContextVar
from typing import Any

import numpy as np

from nnviz.core.arrays import Array
from nnviz.models.nesting import leaves, mapped
from nnviz.models.structure import shadow as sh
from nnviz.models.structure.follower import (
    CONSTANT,
    Follower,
    Making,
    Mark,
    arithmetic_making,
    joined_mark,
)
from nnviz.models.structure.memory import Location, Memories
from nnviz.models.structure.shadow import Shadow, Shape, Strided

FOLLOWER: ContextVar["NumpyFollower | None"] = ContextVar("follower", default=None)
_NAMES = {"subtract": "sub", "multiply": "mul", "divide": "div", "negative": "neg"}
_SUMMARIES = {"add": "sum", "maximum": "max"}
_MOVES = (np.pad, np.roll, np.tile, np.repeat, np.take, np.copy, np.take_along_axis)


def _plain(value: Any) -> Any:
    return mapped(value, lambda array: array.view(np.ndarray))


def _is_a_pattern(array: Array) -> bool:
    """Zeros, a causal mask and the like can be made from nothing but a few numbers."""
    if (array == array.flat[:1]).all():
        return True
    is_a_table = array.ndim > 1 and min(array.shape[-2:]) > 1
    if not is_a_table or len(np.unique(array)) > 2:
        return False
    return bool((array[..., 1:, 1:] == array[..., :-1, :-1]).all())  # Each diagonal is even.


def place_of(array: Array) -> tuple[Array, Location]:
    """The array that owns the memory, and where this one lies in it."""
    owner = array
    while isinstance(owner.base, np.ndarray):
        owner = owner.base
    start = array.__array_interface__["data"][0] - owner.__array_interface__["data"][0]
    strides = tuple(stride // array.itemsize for stride in array.strides)
    view = Strided(array.shape, strides, start // array.itemsize)
    return owner, Location(id(owner), owner.nbytes // array.itemsize, view, array.itemsize)


class NumpyFollower(Follower):
    def __init__(self, shapes: Sequence[Shape], constants: Iterable[Array]) -> None:
        super().__init__(shapes)
        self._memories = Memories({})
        self._owners: list[Array] = []  # While an array lives, no other can get its id.
        self._left: Shadow = {}  # This is the shadow of all that has become a number of Python's.
        self._constants = {place_of(each)[1].memory for each in constants}

    def mark_of(self, array: Any) -> Mark:
        if not isinstance(array, np.ndarray):
            return Mark(self._left)
        if (mark := self._memories.read(place := place_of(array)[1])) is not None:
            return mark
        if place.memory in self._constants:
            return CONSTANT
        if _is_a_pattern(_plain(array)):
            return Mark(self._left)
        self.lost_at = self.lost_at or "a function of NumPy's"
        return self.unknown()

    def set_mark(self, array: Any, mark: Mark) -> None:
        owner, place = place_of(array)
        self._owners.append(owner)
        self._memories.write(place, mark)

    def set_making(self, array: Any, making: Making) -> None:
        self._memories.rename(place_of(array)[1].memory, making)

    def followed(self, result: Any, mark: Mark) -> Any:
        self.set_mark(array := np.asarray(result), mark)
        return array.view(Followed)

    def leave(self, array: Array) -> None:
        self._left = sh.mixed([self._left, sh.doubted(self.mark_of(array).shadow)])
        self.lost_at = self.lost_at or "a value that left NumPy"

    def moving(self, array: Array, move: Callable[[Array], Any], *choosers: Any) -> Any:
        """`move` only copies elements. `choosers` are the arrays that tell it which."""
        result = np.asarray(move(_plain(array)))
        if place_of(result)[1].memory == place_of(array)[1].memory:
            return result.view(Followed)
        shadow, making = self.mark_of(array)
        shadow = sh.moved([(shadow, array.shape)], range(array.ndim), move)
        chosen = [
            self.mark_of(each).shadow for each in leaves(choosers) if isinstance(each, Followed)
        ]
        return self.followed(
            result, Mark(sh.mixed([shadow, sh.distant(sh.overall(sh.mixed(chosen)))]), making)
        )

    def reducing(self, name: str, array: Array, result: Any, axis: Any) -> Mark:
        shadow, making = self.mark_of(array)
        axes = range(array.ndim) if axis is None else np.ravel(axis).tolist()
        shadow = sh.reduced(shadow, array.ndim, axes, np.ndim(result) == array.ndim)
        return Mark(shadow, making.then(name))

    def of_ufunc(
        self, ufunc: Any, method: str, given: Sequence[Any], axis: Any, result: Any
    ) -> Mark:
        name, marks = ufunc.__name__, list(map(self.mark_of, given))
        if method == "reduce":
            return self.reducing(_SUMMARIES.get(name, name), given[0], result, axis)
        if method == "accumulate":
            return Mark(sh.scanned(marks[0].shadow, given[0].ndim, axis))
        if name == "matmul" and np.ndim(given[1]) > 1:
            left = np.atleast_2d(_plain(given[0]))
            shape = np.shape(result) if given[0].ndim > 1 else (1, *np.shape(result))
            return self.product(marks[0], marks[1], shape, lambda: left)
        if method != "__call__" or ufunc.signature:
            return self.lose(f"NumPy's {name}", marks)
        is_relu = name == "maximum" and np.isscalar(given[1]) and given[1] == 0
        making = arithmetic_making("relu" if is_relu else _NAMES.get(name, name), marks)
        return Mark(sh.mixed(mark.shadow for mark in marks), making)

    def of_function(self, function: Any, args: Any, kwargs: Any, result: Array) -> Mark:
        """For `where`, `concatenate` and `stack`."""
        if function is np.where:
            return Mark(sh.mixed(self.mark_of(each).shadow for each in args))
        axis = args[1] if len(args) > 1 else kwargs.get("axis", 0)
        parts = [(self.mark_of(each), np.shape(each)) for each in args[0]]
        return joined_mark(parts, result.ndim, axis)


def _moving_method(name: str) -> Any:
    def method(self: "Followed", *args: Any, **kwargs: Any) -> Any:
        def move(array: Array) -> Any:
            return getattr(np.ndarray, name)(array, *_plain(args), **_plain(kwargs))

        follower = FOLLOWER.get()
        return follower.moving(self, move, args) if follower else move(_plain(self))

    return method


def _leaving_method(name: str) -> Any:
    def method(self: "Followed", *args: Any) -> Any:
        if follower := FOLLOWER.get():
            follower.leave(self)
        return getattr(_plain(self), name)(*args)

    return method


def _reducing_method(name: str) -> Any:
    def method(self: "Followed", axis: Any = None, *args: Any, **kwargs: Any) -> Any:
        result = getattr(_plain(self), name)(axis, *args, **kwargs)
        if follower := FOLLOWER.get():
            return follower.followed(result, follower.reducing(name, self, result, axis))
        return result

    return method


class Followed(np.ndarray[Any, Any]):
    """An array that tells the present follower what is done to it. With none, it is a plain one."""

    __getitem__, reshape, ravel, flatten, copy, take, repeat = map(
        _moving_method, ("__getitem__", "reshape", "ravel", "flatten", "copy", "take", "repeat")
    )
    __float__, __int__, item, tolist = map(
        _leaving_method, ("__float__", "__int__", "item", "tolist")
    )
    mean, std, var, argmax, argmin = map(
        _reducing_method, ("mean", "std", "var", "argmax", "argmin")
    )

    def astype(self, *args: Any, **kwargs: Any) -> Any:
        result, follower = _plain(self).astype(*args, **kwargs), FOLLOWER.get()
        return follower.followed(result.copy(), follower.mark_of(self)) if follower else result

    def __setitem__(self, index: Any, value: Any) -> None:
        follower, target = FOLLOWER.get(), _plain(self)[_plain(index)]
        is_view = isinstance(target, np.ndarray) and np.may_share_memory(target, _plain(self))
        if follower and is_view:
            follower.set_mark(target, follower.mark_of(value))
        elif follower:
            marks = map(follower.mark_of, [self, value, *leaves(index)])
            follower.set_mark(self, follower.lose("an assignment by indices", marks))
        _plain(self)[_plain(index)] = _plain(value)

    def __array_ufunc__(self, ufunc: Any, method: str, *given: Any, **kwargs: Any) -> Any:
        result, follower = getattr(ufunc, method)(*_plain(given), **_plain(kwargs)), FOLLOWER.get()
        if follower is None or result is None or isinstance(result, tuple):
            return result
        return follower.followed(
            result, follower.of_ufunc(ufunc, method, given, kwargs.get("axis", 0), result)
        )

    def __array_function__(self, function: Any, types: Any, args: Any, kwargs: Any) -> Any:
        follower = FOLLOWER.get()
        is_filled = function is np.pad and (len(args) > 2 or kwargs)
        if follower and function in _MOVES and isinstance(args[0], Followed) and not is_filled:
            rest, keywords = _plain((args[1:], kwargs))
            return follower.moving(args[0], lambda x: function(x, *rest, **keywords), args[1:])
        if follower is None or function not in (np.concatenate, np.stack, np.where):
            # NumPy writes most of its functions with ufuncs and methods, which are followed.
            return super().__array_function__(function, types, args, kwargs)
        result = function(*_plain(args), **_plain(kwargs))
        if not isinstance(result, np.ndarray):
            return result
        return follower.followed(result, follower.of_function(function, args, kwargs, result))
