"""The nodes of an ONNX model, and the constants that they read. The graph is never run.

`onnx` is slow to import, so the functions that need it import it.
"""

import math
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from nnviz.core.arrays import Array
from nnviz.core.errors import UserError
from nnviz.models.foreign.onnx_external import Fetch, from_nowhere
from nnviz.models.foreign.onnx_rearranging import REARRANGING, most_bytes

_LONGEST_CHAIN = 64  # A weight may pass through this many nodes on its way to a layer.


@dataclass(frozen=True)
class Storage:
    """Where a model's tensors are. `spend` hears of each size in bytes before it is taken."""

    fetch: Fetch = from_nowhere
    spend: Callable[[int], None] = lambda size: None

    def array(self, tensor: Any) -> Array:
        from onnx import TensorProto, numpy_helper

        self.spend(_size_of(tensor))
        if tensor.data_location == TensorProto.EXTERNAL:
            data = self.external(tensor)
            tensor = TensorProto(dims=tensor.dims, data_type=tensor.data_type, raw_data=data)
        return np.asarray(numpy_helper.to_array(tensor))

    def external(self, tensor: Any) -> bytes:
        place = {each.key: _text(each.value) for each in tensor.external_data}
        # The stated length counts where it is less, as it is for numbers of under a byte.
        size = min(_size_of(tensor), int(place.get("length", _size_of(tensor))))
        if min(offset := int(place.get("offset", 0)), size) < 0:
            raise ValueError("a place in the file is negative")
        where = f"its weights are external data in {place['location']!r:.80}"
        try:
            data = self.fetch(place["location"], offset, size)
        except UserError as error:
            raise UserError(f"{where}, {error}") from None
        if len(data) < size:
            raise UserError(f"{where}, which is truncated, or belongs to another export.")
        return data


def _size_of(tensor: Any) -> int:
    from onnx.helper import tensor_dtype_to_np_dtype

    if min(tensor.dims, default=0) < 0:
        raise ValueError("a size is negative")
    return math.prod(tensor.dims) * tensor_dtype_to_np_dtype(tensor.data_type).itemsize


class Graph:
    """A graph, or a subgraph that also sees the values of the graphs around it.

    `known` has the values of a pass, if there was one. They then count as constants.
    """

    def __init__(
        self,
        proto: Any,
        storage: Storage,
        outer: "Graph | None" = None,
        known: Mapping[str, Array] | None = None,
    ) -> None:
        self.storage, self.outer = storage, outer
        self.nodes = [Node(each, self) for each in proto.node]
        self.declared = {each.name: each for each in (*proto.input, *proto.value_info)}
        self._inputs = {each.name for each in proto.input}
        self._initializers = {each.name: each for each in proto.initializer}
        self._makers = {name: node for node in self.nodes for name in node.proto.output}
        self._known: dict[str, Array] = dict(known or {})

    def all_nodes(self) -> Iterator["Node"]:
        """Each node, followed by those of its branches or its loop's body."""
        for node in self.nodes:
            yield node
            yield from node.inner_nodes()

    def is_initializer(self, name: str) -> bool:
        return name in self._initializers or bool(self.outer and self.outer.is_initializer(name))

    def maker(self, name: str) -> "Node | None":
        return self._makers.get(name) or (self.outer.maker(name) if self.outer else None)

    def constant(self, name: str, depth: int = 0) -> Array:
        if name in self._known:
            pass
        elif name in self._initializers:
            self._known[name] = self.storage.array(self._initializers[name])
        elif name in self._makers:
            node = self._makers[name]
            self._known |= zip(node.proto.output, node.results(depth + 1), strict=True)
        elif self.outer and name not in self._inputs:
            return self.outer.constant(name, depth)
        else:
            raise UserError(f"its weights come from the input {name!r:.80}, not from the file.")
        return self._known[name]


@dataclass(frozen=True, eq=False)
class Node:
    proto: Any
    graph: Graph

    @property
    def name(self) -> str:
        """A node need not have a name, and then goes by that of its output."""
        return _text(self.proto.name or next(filter(None, self.proto.output), self.proto.op_type))

    @property
    def operator(self) -> str:
        domain, operator = _text(self.proto.domain), _text(self.proto.op_type)
        return operator if domain in ("", "ai.onnx") else f"{domain}.{operator}"

    @cached_property
    def attributes(self) -> dict[str, Any]:
        from onnx.helper import get_attribute_value

        return {each.name: _text(get_attribute_value(each)) for each in self.proto.attribute}

    @property
    def has_body(self) -> bool:
        """A branch or a loop may read values that are not among the node's own inputs."""
        return any(each.HasField("g") for each in self.proto.attribute)

    def inner_nodes(self) -> Iterator["Node"]:
        for attribute in self.proto.attribute:
            if attribute.HasField("g"):
                yield from Graph(attribute.g, self.graph.storage, self.graph).all_nodes()

    def input(self, place: int) -> str:
        """The name of an input. It is empty for one that is left out."""
        return self.proto.input[place] if place < len(self.proto.input) else ""

    @property
    def output(self) -> str:
        """The name of the first output."""
        return str(self.proto.output[0])

    @property
    def outputs(self) -> list[str]:
        """The names of those that are not left out."""
        return [name for name in self.proto.output if name]

    def constant(self, place: int, depth: int = 0) -> Array | None:
        return self.graph.constant(name, depth) if (name := self.input(place)) else None

    def declared_length(self) -> int | None:
        """The size of the last axis of the first input, if the file states it."""
        declared = self.graph.declared.get(self.input(0))
        axes = declared.type.tensor_type.shape.dim if declared else []
        return (axes[-1].dim_value or None) if axes else None

    def results(self, depth: int) -> list[Array]:
        """The outputs of a node that holds a constant, or rearranges some."""
        if self.operator == "Constant":
            ((kind, value),) = self.attributes.items()
            return [self.graph.storage.array(value) if kind == "value" else np.array(value)]
        if "Dequantize" in self.operator:
            raise UserError("it is quantized. Export the model from before it was quantized.")
        if self.operator not in REARRANGING or depth > _LONGEST_CHAIN:
            raise UserError(
                f"its weights are computed, by a {self.operator:.40} node, and reading runs no "
                "graph. Export the model with constant folding."
            )
        inputs = [self.constant(place, depth) for place in range(len(self.proto.input))]
        attributes = self.attributes | {"num_outputs": len(self.proto.output)}
        self.graph.storage.spend(most_bytes(self.operator, attributes, inputs))
        return REARRANGING[self.operator](attributes, *inputs)


def _text(value: Any) -> Any:
    """ONNX keeps text as bytes."""
    if isinstance(value, list):
        return [_text(each) for each in value]
    return value.decode(errors="replace") if isinstance(value, bytes) else value
