"""Building a saved module again from its description."""

import os
from collections.abc import Mapping
from typing import Any

from nnviz.kernels.arrays import Array
from nnviz.modules import saved_file
from nnviz.modules.cells import GRUCell, LSTMCell, RNNCell
from nnviz.modules.conv import Conv1d
from nnviz.modules.layer import Layer
from nnviz.modules.module import Module
from nnviz.modules.pool import LPPool1d
from nnviz.modules.sequential import Sequential
from nnviz.modules.simple import ConstantPad1d, Linear, ReLU, Tanh
from nnviz.modules.stacks import GRU, LSTM, RNN

_RECURRENT = (LSTMCell, GRUCell, RNNCell, LSTM, GRU, RNN)
LAYERS: dict[str, type[Layer[Any]]] = {
    layer.__name__: layer
    for layer in (*_RECURRENT, Conv1d, LPPool1d, Linear, ReLU, Tanh, ConstantPad1d)
}
_CONTAINERS: dict[str, type[Module]] = {"Module": Module, "Sequential": Sequential}
_DEEPEST = 64  # a much deeper tree would load, and then overflow the stack when it is cloned


def load(path: str | os.PathLike[str]) -> Any:
    """The module that `save` wrote, with its class, options, weights and mode."""
    with open(path, "rb") as file:
        return from_bytes(file.read())


def to_bytes(module: Module) -> bytes:
    """What `module.save` would write."""
    return module._saved()


def from_bytes(data: bytes) -> Module:
    arrays, description = saved_file.decode(data)
    if description is None:
        raise ValueError(
            "This safetensors file was not saved by nnviz, so it names no class or options. "
            "Use nnviz.read_checkpoint or the Inspect page, or build the module and call its load."
        )
    try:
        module = _build(description, arrays, "")
    except (LookupError, TypeError, AttributeError, RecursionError) as error:
        raise ValueError(f"The saved module is damaged ({error!r}). Save it again.") from None
    if spare := sorted(set(arrays) - set(module.state_dict())):
        raise ValueError(f"The saved module is damaged: its options have no place for {spare}.")
    return module


def _build(description: Mapping[str, Any], arrays: Mapping[str, Array], prefix: str) -> Module:
    if prefix.count(".") > _DEEPEST:
        raise ValueError(f"The saved module is nested more than {_DEEPEST} deep; flatten it.")
    name, children = description["class"], description["children"]
    keys = [*description["parameters"], *description["buffers"], *(each[0] for each in children)]
    if len(set(keys)) < len(keys) or any(len(each) != 2 for each in children):
        raise ValueError("The saved module is damaged: its members are misnamed. Save it again.")
    own = {key: arrays[prefix + key] for key in description["parameters"]}
    module: Module
    if name in LAYERS:
        options = LAYERS[name].options_type(**description["options"])
        module = LAYERS[name].from_weights(options, own, description["seed"])
    elif name in _CONTAINERS:
        module = _CONTAINERS[name]()
    else:
        raise ValueError(
            f"The file holds a {name!r}, which is not one of nnviz's classes. "
            "Build that module yourself and call its load method."
        )
    built = module.state_dict()
    for key in (key for key in own if key not in built):
        module.register_parameter(key, own[key])
    for key in description["buffers"]:
        module.register_buffer(key, arrays[prefix + key])
    for key, child in children:
        module.register_module(key, _build(child, arrays, f"{prefix}{key}."))
    module.training = bool(description["training"])
    return module
