"""How nnviz repeats each ONNX node that it knows."""

from collections.abc import Sequence

import numpy as np

from nnviz.core.arrays import Array
from nnviz.core.errors import UserError
from nnviz.layers.recurrent.adapted import flipped
from nnviz.models.call import Recipe
from nnviz.models.foreign import norms_and_activations, onnx_layers, onnx_pools, translation
from nnviz.models.foreign.onnx_graph import Node
from nnviz.models.foreign.onnx_layers import INITIAL_C, INITIAL_H, LENGTHS
from nnviz.models.foreign.translation import GATE_COUNTS, Translation
from nnviz.models.frameworks.foreign_call import Plan

_SAME = (
    "With dilations, or a stride wider than the window, ONNX Runtime's auto_pad is not the "
    "standard's. Export it with explicit pads."
)


def translated(node: Node, x: Array, fixed: Sequence[bool], opset: int) -> Translation | None:
    """`fixed` says which of the node's inputs do not depend on the model's inputs.

    Returns None for an operator that nnviz has no layer for.
    """
    if onnx_layers.is_layer(node):
        if node.operator == "Conv" and x.ndim != 3:
            return None
        return onnx_layers.translated(node, x.shape[-1])
    if node.operator in onnx_pools.OPERATORS:
        return onnx_pools.translated(node, x.shape[-1]) if x.ndim == 3 else None
    if node.operator in norms_and_activations.ONNX_OPERATORS and all(fixed[1:]):
        return norms_and_activations.of_onnx(node, x, opset)
    attributes = node.attributes
    if node.operator == "Gather" and fixed[0] and not attributes.get("axis"):
        table = node.constant(0)
        return translation.embedding(table) if table is not None and table.ndim == 2 else None
    if node.operator in ("Gemm", "MatMul") and all(fixed[1:]) and not attributes.get("transA"):
        try:
            return _linear(node)
        except UserError:  # It is quantized, or its shapes are not those of a dense layer.
            return None
    return None


def _linear(node: Node) -> Translation | None:
    weight, bias, attributes = node.constant(1), node.constant(2), node.attributes
    if weight is None or weight.ndim != 2:
        return None
    weight = attributes.get("alpha", 1) * (weight if attributes.get("transB") else weight.T)
    return translation.linear(weight, None if bias is None else attributes.get("beta", 1) * bias)


def plan(node: Node, twin: Translation, x: Array) -> Plan:
    if node.operator in GATE_COUNTS:
        return _recurrent(node, twin, x)
    if node.operator == "Gather":  # ONNX counts a negative index from the end.
        x = np.where(x < 0, x + len(twin.weights["weight"]), x)
    recipe = Recipe(twin.snapshot, x, surroundings=twin.surroundings)
    # A MaxPool may also return where each maximum lies, and a norm its mean. Those pass through.
    indices = [node.graph.constant(name) for name in node.proto.output[1:] if name]
    is_pool = node.operator in onnx_pools.OPERATORS
    pads_itself = is_pool and "SAME" in node.attributes.get("auto_pad", "")
    return Plan(recipe, lambda results: [*results, *indices], _SAME if pads_itself else "")


def _recurrent(node: Node, twin: Translation, x: Array) -> Plan:
    lengths, blanks = node.constant(LENGTHS), twin.snapshot.zero_states(x.shape[1]).values()
    given = [node.constant(place) for place in (INITIAL_H, INITIAL_C)]
    states = [b if state is None else state for b, state in zip(blanks, given, strict=False)]

    def in_order(steps: Array) -> Array:
        return flipped(steps, lengths) if twin.adaptation.flips_input else steps

    def as_returned(results: Sequence[Array]) -> list[Array]:
        output, *finals = results
        # ONNX gives the directions an axis of their own: (steps, directions, batch, units).
        y = np.stack(np.split(in_order(output), len(finals[0]), axis=2), axis=1)
        return [each for each, name in zip([y, *finals], node.proto.output, strict=False) if name]

    recipe = Recipe(twin.snapshot, in_order(x), states, lengths)
    return Plan(recipe, as_returned, reads_backward=twin.adaptation.flips_input)
