"""Back from a Softmax, through masks and scales, to the product of the queries and the keys."""

from typing import NamedTuple

import numpy as np

from nnviz.models.foreign.onnx_graph import Graph, Node
from nnviz.models.foreign.onnx_products import PRODUCTS, letters_of
from nnviz.models.foreign.onnx_rearranging import RESHAPING
from nnviz.models.frameworks.foreign_attention import Value
from nnviz.models.frameworks.onnx.weighing import Look, arranged, axis_after
from nnviz.models.structure import shadow as sh

_LONGEST_PATH = 10


class Scoring(NamedTuple):
    """scores = queries keysᵀ × scale + mask. Queries and keys are (leading axes, steps, units)."""

    queries: Value
    keys: Value
    scale: float
    mask: Value  # It broadcasts to the scores.

    def masked(self, array: np.ndarray, by: Value) -> "Scoring":
        return self._replace(mask=Value(array, sh.mixed([self.mask.shadow, by.shadow])))


class Scorings:
    def __init__(self, graph: Graph, look: Look, varying: set[str]) -> None:
        """`varying` names the values that depend on the model's inputs."""
        self._graph, self._look, self._varying = graph, look, varying

    def behind(self, name: str, axis: int, depth: int = 0) -> Scoring | None:
        """`axis` is that of the keys. This is None if the scores come about in another way."""
        node, shape = self._graph.maker(name), self._look(name).shape
        if node is None or name not in self._varying or depth > _LONGEST_PATH:
            return None
        if node.operator in PRODUCTS:
            return self._of_product(node, axis)
        if node.operator in RESHAPING:
            before = self._look(node.input(0)).shape
            found = self.behind(node.input(0), axis_after(axis, shape, before), depth + 1)
            if found is None or not found.mask.array.any():
                return found and found._replace(mask=_no_mask(found.queries))
            return found._replace(mask=found.mask.broadcast(before).reshaped(shape))
        places = {"Add": (0, 1), "Mul": (0, 1), "Sub": (0,), "Div": (0,), "Where": (1, 2)}
        for place in places.get(node.operator, ()):
            if self._look(node.input(place)).shape == shape and (
                found := self.behind(node.input(place), axis, depth + 1)
            ):
                return self._after(node, place, found)
        return None

    def _after(self, node: Node, place: int, found: Scoring) -> Scoring | None:
        """What a node makes of the scores, which are its input at `place`."""
        mask = found.mask.array
        if node.operator == "Where":
            condition, fill = self._look(node.input(0)), self._look(node.input(3 - place))
            return found.masked(
                np.where(condition.array == (place == 1), mask, fill.array), condition
            )
        other = self._look(node.input(1 - place))
        if node.operator in ("Add", "Sub"):
            return found.masked(mask + other.array * (1 if node.operator == "Add" else -1), other)
        if (factor := self._factor(node, place)) is None:
            return None
        return found._replace(scale=found.scale * factor).masked(mask * factor, other)

    def _factor(self, node: Node | None, place: int) -> float | None:
        """The number by which a node multiplies its input at `place`, if that is all it does."""
        if node is None or (node.operator, place) not in (("Mul", 0), ("Mul", 1), ("Div", 0)):
            return None
        name = node.input(1 - place)
        number = self._look(name).array
        if name in self._varying or number.size != 1 or not number.item():
            return None
        return float(number.item() if node.operator == "Mul" else 1 / number.item())

    def _unscaled(self, name: str) -> tuple[Value, float]:
        """Exporters scale the queries, or both the queries and the keys, before their product."""
        node, value = self._graph.maker(name), self._look(name)
        for place in 0, 1:
            if node and (factor := self._factor(node, place)):
                return self._look(node.input(place)).reshaped(value.shape), factor
        return value, 1.0

    def _of_product(self, node: Node, axis: int) -> Scoring | None:
        if not self._varying.issuperset(node.proto.input[:2]):
            return None  # It is a dense layer, which gives each key a learned score.
        (q, of_q), (k, of_k) = self._unscaled(node.input(0)), self._unscaled(node.input(1))
        ours, theirs, result = letters_of(node, len(q.shape), len(k.shape))
        if (key := result[axis]) in ours:
            q, k, ours, theirs = k, q, theirs, ours
        query = "".join(each for each in result if each not in theirs)[-1:]
        leading = "".join(each for each in result if each not in query + key)
        width = "".join(each for each in ours if each not in result)
        q, k = arranged(q, ours, leading, query, width), arranged(k, theirs, leading, key, width)
        sizes = np.broadcast_shapes(q.shape[:-2], k.shape[:-2])
        q, k = (each.broadcast((*sizes, *each.shape[-2:])) for each in (q, k))
        return Scoring(q, k, of_q * of_k, _no_mask(q))


def _no_mask(like: Value) -> Value:
    return Value(np.zeros((), like.array.dtype), {})
