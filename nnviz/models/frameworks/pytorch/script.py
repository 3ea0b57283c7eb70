"""Looking inside TorchScript, whose modules call no hooks.

Its operators still pass through PyTorch's dispatcher, and the follower hears each one whole, as
`aten::lstm` or `aten::conv1d`. The weights that it is given tell which layer it is.
"""

from collections.abc import Mapping
from functools import partial
from typing import Any

import numpy as np

from nnviz.core.errors import UserError
from nnviz.layers.catalog import LAYERS
from nnviz.models.call import Call, Recipe
from nnviz.models.frameworks.borrowing import Undo
from nnviz.models.frameworks.pytorch.guard import is_script
from nnviz.models.frameworks.pytorch.tensors import (
    arrays_in,
    is_tensor,
    loaded_torch,
    precision_of,
    to_array,
    with_arrays,
)
from nnviz.models.nesting import leaves
from nnviz.models.recorder import Recorder
from nnviz.models.structure.torch_follower import Listener

NOTE = (
    "Inside TorchScript, nnviz sees only convolutions, linear layers, embeddings, attention and "
    "recurrent layers on unpacked input. Whatever lies between them runs, but is not listed."
)

_WEIGHTS = ("weight", "bias", "params", "w_ih", "w_hh", "b_ih", "b_hh")
# Each operator's layer, with the options that its name implies.
_OPERATORS: dict[str, tuple[str, dict[str, str]]] = {
    "aten.conv1d.default": ("Conv1d", {}),
    "aten.conv1d.padding": ("Conv1d", {}),
    "aten._convolution.default": ("Conv1d", {}),
    "aten._convolution_mode.default": ("Conv1d", {}),
    "aten.linear.default": ("Linear", {}),
    "aten.embedding.default": ("Embedding", {}),
    "aten.lstm.input": ("LSTM", {}),
    "aten.gru.input": ("GRU", {}),
    "aten.rnn_tanh.input": ("RNN", {"nonlinearity": "tanh"}),
    "aten.rnn_relu.input": ("RNN", {"nonlinearity": "relu"}),
    "aten.lstm_cell.default": ("LSTMCell", {}),
    "aten.gru_cell.default": ("GRUCell", {}),
    "aten.rnn_tanh_cell.default": ("RNNCell", {"nonlinearity": "tanh"}),
    "aten.rnn_relu_cell.default": ("RNNCell", {"nonlinearity": "relu"}),
}


def listener(model: Any, recorder: Recorder, undo: Undo) -> Listener:
    """Hears each operator, and reports the layers within the model's TorchScript modules."""
    # An optimised graph would fuse its operators out of sight.
    core = loaded_torch()._C
    undo.append(partial(core._set_graph_executor_optimize, core._get_graph_executor_optimize()))
    core._set_graph_executor_optimize(False)
    recorder.notes.append(NOTE)
    owners: dict[int, str] = {}  # This has the module's name, by the address of each weight.
    for name, module in model.named_modules():
        for tensor in (*module.parameters(recurse=False), *module.buffers(recurse=False)):
            if is_script(module):
                owners.setdefault(tensor.data_ptr(), name)

    def heard(operator: Any, args: Any, kwargs: Mapping[str, Any], returned: Any) -> Any:
        if str(operator) not in _OPERATORS:
            return returned
        given = {each.name: each.default_value for each in operator._schema.arguments}
        given |= dict(zip(given, args, strict=False)) | dict(kwargs)
        kind, implied = _OPERATORS[str(operator)]
        weights = leaves([given.get(name) for name in _WEIGHTS], is_tensor)
        name = next(
            (owners[each.data_ptr()] for each in weights if each.data_ptr() in owners), None
        )
        if kind == "Conv1d" and (weights[0].ndim != 3 or given.get("transposed")):
            return returned
        # A frozen model's weights are constants, and belong to no module.
        if name is None and not is_script(model):
            return returned
        name = kind.lower() if name is None else name
        with recorder.reporting():
            return _report(recorder, name, kind, given | implied, weights, returned)

    return heard


def _report(
    recorder: Recorder,
    name: str,
    kind: str,
    given: Mapping[str, Any],
    weights: list[Any],
    returned: Any,
) -> Any:
    if not recorder.wants(name):
        return returned
    x, tensors = given.get("input", given.get("indices")), leaves(returned, is_tensor)
    array, recipe, doubt = to_array(x), None, ""
    try:
        # The tensors are kept with their twin, so that no others can get their addresses.
        addresses = tuple(each.data_ptr() for each in weights)
        key = kind, addresses, str(given.get("stride")), str(given.get("padding"))
        twin, _ = recorder.once(
            key, lambda: (_twin(kind, given, list(map(to_array, weights))), weights)
        )
        recipe = Recipe(twin, array, arrays_in(given.get("hx")))
    except (UserError, KeyError) as error:
        doubt = f"nnviz cannot copy it: {error}"
    call = Call(
        name=name,
        kind=kind,
        input=array,
        results=arrays_in(returned),
        recipe=recipe,
        precision=precision_of(returned),
        doubt=doubt,
        mark=recorder.follower.mark_of(tensors[0]),
        fed_by=recorder.follower.making_of(x),
        parameters=sum(each.numel() for each in weights),
    )
    if (changed := recorder.add(call, tensors)) is None:
        return returned
    new = with_arrays(returned, changed)
    recorder.carry_over(tensors, leaves(new, is_tensor))
    return new


def _twin(kind: str, given: Mapping[str, Any], weights: list[Any]) -> Any:
    """The layer for an operator. Its weights come in the order that the module registers them."""
    layer, first = LAYERS[kind], weights[0]
    states = leaves(given.get("hx"), is_tensor)
    found = {
        "in_channels": first.shape[1] * given.get("groups", 1),
        "out_channels": len(first),
        "kernel_size": first.shape[-1],
        "in_features": first.shape[1],
        "out_features": len(first),
        "num_embeddings": len(first),
        "embedding_dim": first.shape[1],
        "input_size": first.shape[1],
        "bias": bool(given.get("has_biases")) or is_tensor(given.get("bias", given.get("b_ih"))),
    }
    if states:
        width, units = states[0].shape[-1], states[-1].shape[-1]
        found |= {"hidden_size": units, "proj_size": width if width != units else 0}
    for name in ("stride", "padding", "dilation", "groups", "nonlinearity"):
        if name in given:
            found[name] = np.ravel(given[name])[0].item()
    for name in ("num_layers", "bidirectional", "batch_first"):
        if name in given:
            found[name] = given[name]
    known = layer.options_type.specs()
    options = layer.options_type(**{name: each for name, each in found.items() if name in known})
    names = [name for name, _ in layer.parameter_shapes(options)]
    return layer.snapshot(options, dict(zip(names, weights, strict=False)))
