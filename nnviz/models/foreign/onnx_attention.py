"""Where an ONNX graph may attend, by its nodes alone: a Softmax whose result weighs something."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from nnviz.models.foreign.onnx_graph import Node
from nnviz.models.foreign.onnx_products import PRODUCTS
from nnviz.models.foreign.onnx_rearranging import REPEATING, RESHAPING

QUANTIZED = ("MatMulInteger", "QLinearMatMul")
_ROUNDING = ("QuantizeLinear", "DequantizeLinear", "DynamicQuantizeLinear")
_FIRST_INPUT = (*RESHAPING, *REPEATING, *_ROUNDING, "Transpose", "Div", "Clip")
_ANY_INPUT = ("Mul", "Where")  # These may mask the weights after the softmax.
_LONGEST_PATH = 8


class SoftmaxPath(NamedTuple):
    softmax: Node
    path: tuple[Node, ...]  # The weights pass through these on their way to the product.
    product: Node
    place: int  # The weights are this one of the product's two arrays, and the values the other.
    end: Node  # This gives what was read. It is the product, or the ReduceSum after a Mul.

    @property
    def weights(self) -> str:
        return _factors(self.product)[self.place]

    @property
    def values(self) -> str:
        return _factors(self.product)[1 - self.place]


def _factors(product: Node) -> tuple[str, str]:
    return product.input(0), product.input(3 if product.operator == "QLinearMatMul" else 1)


def is_fused(node: Node) -> bool:
    """The standard has one such operator, and ONNX Runtime a dozen of its own."""
    return "Attention" in node.operator.rpartition(".")[2]


def weighings(nodes: Sequence[Node]) -> Iterator[SoftmaxPath]:
    readers = defaultdict(list)
    for node in nodes:
        for name in set(node.proto.input):
            readers[name].append(node)
    for node in nodes:
        if node.operator == "Softmax":
            yield from _weighings_after(node, (), readers, set())


def _weighings_after(
    softmax: Node, path: tuple[Node, ...], readers: Mapping[str, list[Node]], seen: set[Node]
) -> Iterator[SoftmaxPath]:
    name = (softmax, *path)[-1].output
    for node in readers[name]:
        if node in seen:
            continue
        seen.add(node)
        operator, factors = node.operator, _factors(node)
        ends = [node] if operator in (*PRODUCTS, *QUANTIZED) else []
        if operator == "Mul":
            ends = [each for each in readers[node.output] if each.operator == "ReduceSum"]
        if factors.count(name) == 1:
            yield from (SoftmaxPath(softmax, path, node, factors.index(name), end) for end in ends)
        passes_on = operator in _ANY_INPUT or (operator in _FIRST_INPUT and node.input(0) == name)
        if passes_on and len(path) < _LONGEST_PATH:
            yield from _weighings_after(softmax, (*path, node), readers, seen)


def within(node: Node) -> list[str]:
    """The names of the nodes that attend in this one's body, whose values no pass shows."""
    nodes = list(node.inner_nodes())
    found = [each.softmax for each in weighings(nodes) if not _is_stored(each)]
    return [each.name for each in nodes if each in found or is_fused(each)]


def _is_stored(weighing: SoftmaxPath) -> bool:
    graph, name = weighing.product.graph, weighing.values
    maker = graph.maker(name)
    return graph.is_initializer(name) or (maker is not None and maker.operator == "Constant")
