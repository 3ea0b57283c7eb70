"""The state that an ONNX file tells a recurrent node to start from."""

from typing import Any

import numpy as np

from nnviz.core.arrays import Array
from nnviz.core.errors import UserError
from nnviz.models.foreign.onnx_graph import Graph, Node
from nnviz.models.foreign.onnx_rearranging import PLUMBING, REARRANGING, REPEATING

_REPEATING = (*REPEATING, "Identity")  # These give a state the size of the batch.
_LONGEST_CHAIN = 16


def stored_state(graph: Graph, name: str, depth: int = 0) -> Array | None:
    """None for zeros, and for a state that the model's caller gives.

    Raises UserError for a state that takes more than repeating and slicing what the file holds.
    """
    maker = graph.maker(name)
    if not name or (maker is None and not graph.is_initializer(name)):
        return None
    try:
        value = graph.constant(name)
    except UserError:
        if maker is None or depth > _LONGEST_CHAIN:
            raise
        return _made_by(maker, depth + 1)
    return value if value.any() else None


def _made_by(node: Node, depth: int) -> Array | None:
    if node.operator == "ConstantOfShape":
        filler = node.attributes.get("value")
        value = np.zeros(1) if filler is None else node.graph.storage.array(filler)
        return value if value.any() else None
    if node.operator in PLUMBING and (node.operator != "Concat" or len({*node.proto.input}) == 1):
        state = stored_state(node.graph, node.input(0), depth)
        if state is None or node.operator in _REPEATING:
            return state
        # PyTorch's exporter slices each layer's rows out of one state.
        if node.operator == "Slice" and np.array_equal(_axes(node), [0]):
            if state.ndim < 3 or len(state) == 1:
                return state
            bounds = [node.constant(place) for place in range(1, len(node.proto.input))]
            return REARRANGING["Slice"](node.attributes, state, *bounds)[0]
    raise UserError("the graph computes its initial state.")


def _axes(slicing: Node) -> Any:
    """They are an attribute up to version 9, and an input after that."""
    return slicing.attributes.get("axes", slicing.constant(3))


def for_any_batch(state: Array, directions: int, units: int, batch_first: bool) -> Array:
    """As (directions, batch, units). Rows that are all alike become one."""
    state = state.reshape((1,) * (3 - state.ndim) + state.shape)
    state = state.swapaxes(0, 1) if batch_first else state
    state = np.broadcast_to(state, (directions, state.shape[1], units))
    return state[:, :1] if (state == state[:, :1]).all() else state
