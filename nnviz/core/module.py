"""The base of every layer: a tree of named parameters, buffers and children."""

import copy
import os
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextvars import ContextVar
from typing import Any, NamedTuple, Self, TypeVar

import numpy as np
from numpy.typing import ArrayLike

from nnviz.core import saved_file, state_keys
from nnviz.core.arrays import Array
from nnviz.core.convert import Dtype, as_array, as_copy, as_dtype, as_shaped, check_device
from nnviz.core.errors import UserError, refuse_folder
from nnviz.core.parameter import Parameter
from nnviz.core.printing import printed_tree

T = TypeVar("T")
_STORES = ("_parameters", "_buffers", "_children")

# While a model is captured, this function makes each call of a module. Being a context variable,
# it leaves other threads that share the model alone.
Watcher = Callable[["Module", tuple[Any, ...], dict[str, Any]], Any]
WATCHER: ContextVar[Watcher | None] = ContextVar("watcher", default=None)


class KeyMismatch(NamedTuple):
    missing_keys: list[str]
    unexpected_keys: list[str]


class Module:
    """The base of every layer and model, as in torch.nn.

    Subclass it, assign layers and Parameters as attributes, and define `forward`. Assigning an
    array to a parameter checks its shape and copies it. Assigning a Parameter ties the two.

    >>> class Tagger(Module):
    ...     def __init__(self):
    ...         super().__init__()
    ...         self.gru, self.head = GRU(3, 8), Linear(8, 2)
    ...     def forward(self, x):
    ...         return self.head(self.gru(x)[0])
    >>> tagger = Tagger().eval()
    >>> tagger(np.ones((5, 3))).shape, [name for name, _ in tagger.named_children()]
    ((5, 2), ['gru', 'head'])
    """

    _parameters: dict[str, Parameter | None]
    _buffers: dict[str, Array | None]
    _children: "dict[str, Module]"

    def __init__(self) -> None:
        self.__dict__.update({store: {} for store in _STORES})
        self.training = True

    @property
    def training(self) -> bool:
        """A capture sees eval mode without setting it, so other threads keep the real mode."""
        return self.__dict__["training"] and WATCHER.get() is None

    @training.setter
    def training(self, mode: bool) -> None:
        self.__dict__["training"] = mode

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        if watcher := WATCHER.get():
            return watcher(self, args, kwargs)
        return self.forward(*args, **kwargs)

    def forward(self, *args: Any, **kwargs: Any) -> Any:
        """What a call of the module computes."""
        raise NotImplementedError(f"{self.name()} has no forward method.")

    def __getattr__(self, name: str) -> Any:
        for store in _STORES:
            if name in self.__dict__.get(store, ()):
                return self.__dict__[store][name]
        raise AttributeError(f"{type(self).__name__} has no attribute {name!r}.")

    def __setattr__(self, name: str, value: Any) -> None:
        if name in self._parameters:
            self._parameters[name] = self._replacement(name, value)
        elif name in self._buffers:
            self.register_buffer(name, value)
        elif isinstance(value, Module) or name in self._children:
            self.register_module(name, value)
        elif isinstance(value, Parameter):
            self.register_parameter(name, value)
        else:
            super().__setattr__(name, value)

    def _replacement(self, name: str, value: ArrayLike) -> Parameter:
        old = self._parameters[name]
        if old is None:
            return value if isinstance(value, Parameter) else Parameter(value)
        if value is None:
            raise UserError(
                f"{name} cannot be None. To go without it, change the options and call reset()."
            )
        array = as_shaped(value, name, old)
        # Assigning a Parameter ties the two modules, as in PyTorch. Any other array is copied,
        # and so is a slice or a transpose of a Parameter.
        tied = isinstance(value, Parameter) and value.dtype == old.dtype
        tied = tied and not isinstance(getattr(value, "base", None), Parameter)
        return value if tied else Parameter(array)  # type: ignore[return-value]

    def _register(self, store: dict[str, Any], name: str, value: T) -> T:
        if not isinstance(name, str) or not name or "." in name:
            raise UserError(f"A name must be a non-empty string without dots, not {name!r}.")
        if name.startswith("__"):
            raise UserError(f"A name must not start with two underscores, as {name!r} does.")
        if name not in store and hasattr(self, name):
            raise UserError(f"{self.name()} already has an attribute {name!r}; use another name.")
        store[name] = value
        return value

    def register_parameter(self, name: str, value: ArrayLike | None) -> Parameter | None:
        """Add an array that is learned, and return it as a Parameter."""
        wrapped = value if value is None or isinstance(value, Parameter) else Parameter(value)
        return self._register(self._parameters, name, wrapped)

    def register_buffer(self, name: str, value: ArrayLike | None) -> Array | None:
        """Add an array that is saved with the module but not learned."""
        return self._register(self._buffers, name, None if value is None else as_copy(value, name))

    def register_module(self, name: str, module: "Module") -> "Module":
        """Add a child, as assigning it to an attribute does, and return it."""
        if not isinstance(module, Module):
            raise UserError(f"{name!r} must be an nnviz Module, not a {type(module).__name__}.")
        if any(each is self for each in module.modules()):
            raise UserError(f"{name!r} contains this module; a module cannot be its own child.")
        return self._register(self._children, name, module)

    def unregister_module(self, name: str) -> None:
        """Remove the child of this name."""
        if name not in self._children:
            raise UserError(f"No child is named {name!r}; there are {list(self._children)}.")
        del self._children[name]

    def _walk(self, prefix: str = "") -> "Iterator[tuple[str, Module]]":
        """Every path in the tree with its module. A shared module appears under each path."""
        yield prefix, self
        for name, child in self._children.items():
            yield from child._walk(state_keys.joined(prefix, name))

    def _members(self, stores: Iterable[str], prefix: str, recurse: bool) -> Iterator[Any]:
        for path, module in self._walk(prefix) if recurse else [(prefix, self)]:
            for store in stores:
                for name, value in module.__dict__[store].items():
                    if value is not None:
                        yield state_keys.joined(path, name), value

    def named_parameters(
        self, prefix: str = "", recurse: bool = True
    ) -> Iterator[tuple[str, Parameter]]:
        """Each parameter once, with its dotted name. With `recurse`, the children's too."""
        return _distinct(self._members(["_parameters"], prefix, recurse))

    def named_buffers(self, prefix: str = "", recurse: bool = True) -> Iterator[tuple[str, Array]]:
        """Each buffer once, with its dotted name. With `recurse`, the children's too."""
        return _distinct(self._members(["_buffers"], prefix, recurse))

    def named_children(self) -> "Iterator[tuple[str, Module]]":
        """Each module directly within this one, with its name."""
        return _distinct(self._children.items())

    def named_modules(self, prefix: str = "") -> "Iterator[tuple[str, Module]]":
        """This module and every one within it, each once, with its dotted name."""
        return _distinct(self._walk(prefix))

    def parameters(self, recurse: bool = True) -> Iterator[Parameter]:
        """`named_parameters` without the names.

        >>> sum(each.size for each in Linear(3, 2).parameters())
        8
        """
        return (value for _, value in self.named_parameters(recurse=recurse))

    def buffers(self, recurse: bool = True) -> Iterator[Array]:
        """`named_buffers` without the names."""
        return (value for _, value in self.named_buffers(recurse=recurse))

    def children(self) -> "Iterator[Module]":
        """`named_children` without the names."""
        return (value for _, value in self.named_children())

    def modules(self) -> "Iterator[Module]":
        """`named_modules` without the names."""
        return (value for _, value in self.named_modules())

    def apply(self, fn: "Callable[[Module], object]") -> Self:
        """Call `fn` on every module of the tree, children first."""
        for child in self.children():
            child.apply(fn)
        fn(self)
        return self

    def train(self, mode: bool = True) -> Self:
        """Put the whole tree in training mode, in which dropout acts. A new module is in it."""
        if not isinstance(mode, bool):
            raise UserError(f"mode must be True or False, not {mode!r}.")
        return self.apply(lambda module: setattr(module, "training", mode))

    def eval(self) -> Self:
        """Take the whole tree out of training mode."""
        return self.train(False)

    def is_training(self) -> bool:
        """`training`, under libtorch's name."""
        return self.training

    def zero_grad(self, set_to_none: bool = True) -> None:
        """Drop each parameter's `grad`, or fill it with zeros, since `backward` adds to it."""
        for parameter in self.parameters():
            if parameter.grad is not None:
                parameter.grad = None if set_to_none else np.zeros_like(parameter.grad)

    def to(self, dtype: object) -> Self:
        """Convert the parameters, their gradients and the float buffers, in place."""
        if str(dtype) == "cpu":
            return self
        target = as_dtype(dtype)
        # Each Parameter is converted once, so that tied parameters stay tied.
        converted = {id(each): _converted(each, target) for each in self.parameters()}
        for module in self.modules():
            module._convert(target, converted)
        return self

    def _convert(self, dtype: Dtype, parameters: Mapping[int, Parameter]) -> None:
        self._parameters = {name: parameters.get(id(p)) for name, p in self._parameters.items()}
        for name, buffer in self._buffers.items():
            if buffer is not None and buffer.dtype.kind == "f":
                self._buffers[name] = as_array(buffer, name, dtype)

    def reset(self) -> None:
        """Build the parameters anew from the options, replaying the seed."""
        for child in self.children():
            child.reset()

    def reset_parameters(self) -> None:
        """Draw the initial values again, into the arrays that exist."""
        for child in self.children():
            child.reset_parameters()

    def clone(self, device: object = None) -> Self:
        """A copy that shares no memory, without gradients and hooks."""
        check_device(device)
        twin = copy.deepcopy(self)
        twin.zero_grad()
        return twin

    def state_dict(self) -> dict[str, Array]:
        """Parameters and buffers by name. They are views: a later edit shows in them.

        >>> list(Linear(3, 2).state_dict())
        ['weight', 'bias']
        """
        members = self._members(["_parameters", "_buffers"], "", True)
        return {name: np.asarray(value) for name, value in members}

    def load_state_dict(self, state: Mapping[str, ArrayLike], strict: bool = True) -> KeyMismatch:
        """Copy values in. If anything does not fit, nothing changes.

        Keys may have the `module.` of DataParallel or the `_orig_mod.` of torch.compile. Without
        `strict`, keys that are missing or unexpected are returned, and not refused. With it, the
        error names any other prefix under which the keys lie.

        >>> Linear(3, 2).load_state_dict({"bias": [0, 1]}, strict=False)
        KeyMismatch(missing_keys=['weight'], unexpected_keys=[])
        """
        own = self.state_dict()
        state = state_keys.unwrapped(state, own)
        keys = KeyMismatch([k for k in own if k not in state], [k for k in state if k not in own])
        if strict and any(keys):
            raise UserError(
                f"These weights do not fit {self.name()}: missing keys {keys.missing_keys}, "
                f"unexpected keys {keys.unexpected_keys}. {state_keys.advice(*keys)}"
            )
        values = {key: as_shaped(state[key], key, own[key]).copy() for key in own if key in state}
        for key, value in values.items():
            own[key][...] = value
        return keys

    def is_serializable(self) -> bool:
        """Whether `save` may write this module. A subclass with unsavable state says no."""
        return all(child.is_serializable() for child in self.children())

    def _description(self) -> dict[str, Any]:
        """What `nnviz.load` needs, besides the arrays, to build this module again."""
        return {
            "class": self.name(),
            "training": self.training,
            "parameters": [name for name, each in self._parameters.items() if each is not None],
            "buffers": [name for name, each in self._buffers.items() if each is not None],
            "children": [[name, child._description()] for name, child in self._children.items()],
        }

    @classmethod
    def _from_description(cls, description: Mapping[str, Any], own: Mapping[str, Array]) -> Self:
        """The module that `_description` described, still without its children."""
        return cls()

    def _as_input(self, x: ArrayLike) -> Array:
        """The array that a container hands this module as its first: floats, for all but ids."""
        return as_array(x, "The input")

    def _key_mark(self) -> str:
        """What a file adds to each parameter's key, so that nothing loads it as another layer's."""
        return ""

    def _key_marks(self) -> dict[str, str]:
        return {
            state_keys.joined(path, name): mark
            for path, module in self._walk()
            if (mark := module._key_mark())
            for name, _ in module._members(["_parameters"], "", False)
        }

    def _saved(self) -> bytes:
        if not self.is_serializable():
            raise UserError(f"{self.name()} cannot be saved: it, or a child, is not serializable.")
        # Whatever is shared is still written under each of its names, so that PyTorch, and a
        # version of nnviz that knows nothing of sharing, find every key.
        extras = {
            "shared_modules": _repeats(self._walk()),
            "tied_parameters": _repeats(self._members(["_parameters"], "", True)),
            "key_marks": self._key_marks(),
        }
        description = self._description() | {key: each for key, each in extras.items() if each}
        return saved_file.encode(self.state_dict(), description)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write a safetensors file for `nnviz.load`, and for PyTorch if it has these layers.

        >>> GRU(2, 4, seed=0).save("gru.safetensors")
        >>> GRU(2, 4).load("gru.safetensors")
        GRU(2, 4)
        """
        saved_file.write(path, self._saved())

    def load(self, path: str | os.PathLike[str]) -> Self:
        """Copy in the weights of a safetensors file. The options stay as they are."""
        refuse_folder(path)
        with open(path, "rb") as file:
            arrays, description = saved_file.decode(file.read())
        ours, own = self._key_marks(), self.state_dict()
        theirs = state_keys.unwrapped(saved_file.key_marks(description), own)
        for key in state_keys.unwrapped(arrays, own):
            if key in own and ours.get(key) != theirs.get(key):
                raise UserError(
                    f"The file has {key + theirs.get(key, '')!r} where {self.name()} needs "
                    f"{key + ours.get(key, '')!r}, so the two compute different things. Build "
                    "the module with the options that the file was saved with."
                )
        self.load_state_dict(arrays)
        return self

    def name(self) -> str:
        """The name of its class."""
        return type(self).__name__

    def _arguments(self, libtorch: bool) -> str | None:
        """What a printed module has between its brackets."""
        return None

    def _printed(self, libtorch: bool) -> str:
        built_in = type(self).__module__.startswith("nnviz.")
        name = f"torch::nn::{self.name()}" if libtorch and built_in else self.name()
        children = {key: child._printed(libtorch) for key, child in self._children.items()}
        return printed_tree(libtorch, name, self._arguments(libtorch), children)

    def pretty_print(self) -> str:
        """The module as libtorch, PyTorch's C++ library, prints it."""
        return self._printed(libtorch=True)

    def __repr__(self) -> str:
        return self._printed(libtorch=False)


def _distinct(named: Iterable[tuple[str, T]]) -> Iterator[tuple[str, T]]:
    seen = set()
    for name, value in named:
        if id(value) not in seen:
            seen.add(id(value))
            yield name, value


def _repeats(named: Iterable[tuple[str, object]]) -> dict[str, str]:
    """Each later name of an object, with the first name that it has."""
    first_names: dict[int, str] = {}
    pairs = ((name, first_names.setdefault(id(value), name)) for name, value in named)
    return {name: first for name, first in pairs if name != first}


def _converted(parameter: Parameter, dtype: Dtype) -> Parameter:
    if parameter.dtype == dtype:
        return parameter
    twin = Parameter(as_array(parameter, "A Parameter", dtype))
    twin.grad = None if parameter.grad is None else parameter.grad.astype(dtype)
    return twin
