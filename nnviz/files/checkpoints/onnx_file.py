"""An ONNX model: a protocol buffer with a graph of nodes."""

from collections import defaultdict
from typing import Any

from nnviz.core.listing import listed
from nnviz.files import archive, limits
from nnviz.files.checkpoints import onnx_parts, wording
from nnviz.files.checkpoints.contents import Contents
from nnviz.files.checkpoints.foreign_layers import ForeignLayers
from nnviz.files.source import Source, damaged
from nnviz.models.foreign import onnx_layers
from nnviz.models.foreign.onnx_graph import Graph, Node, Storage
from nnviz.models.foreign.onnx_rearranging import PLUMBING, SHAPE_ONLY

# The format has no signature, but every writer starts with field 1, the format's version.
_FIRST_FIELD = b"\x08"
_MOST_OPERATORS = 100
_NAMES_TO_AN_OPERATOR = 3
# Exporters work out sizes with these. On anything that depends on the input, they are real work.
_SIZE_ARITHMETIC = {"Add", "Sub", "Mul", "Div", "Mod", "Equal", "Where", "Range", "ConstantOfShape"}


def read(source: Source) -> Contents | None:
    if source.head(4) == archive.MAGIC:
        zipped = archive.Archive(source)
        if name := onnx_parts.model_in(zipped):
            limits.check_file(zipped.members[name].file_size)
            source = Source(zipped.whole(name), onnx_parts.in_archive(zipped, name))
    if source.head(1) != _FIRST_FIELD:
        return None
    model, found = _parsed(source), ForeignLayers()
    graph, nodes = Graph(model.graph, Storage(source.beside, found.spend)), []
    for count, node in enumerate(graph.all_nodes()):
        limits.check_parts(count)
        nodes.append(node)
        if onnx_layers.is_layer(node):
            with found.trying(node.name) as keep:
                keep(onnx_layers.as_called(node, onnx_layers.translated(node)))
    return found.contents(*_other_nodes(nodes), *_in_functions(model))


def _parsed(source: Source) -> Any:
    import onnx
    from google.protobuf.message import DecodeError

    try:
        model = onnx.ModelProto.FromString(source.whole())
    except DecodeError:
        raise damaged("it starts as an ONNX model does, but is not a whole one") from None
    if not model.HasField("graph"):
        raise damaged("it starts as an ONNX model does, but has no graph")
    limits.check_parts(len(model.graph.node))
    return model


def _other_nodes(nodes: list[Node]) -> list[str]:
    """One note that names the nodes which compute, and only counts the plumbing between them."""
    computing, plumbing = _sorted_out(nodes)
    sentences = [wording.other_layers(_by_operator(computing))] if computing else []
    if plumbing:
        sentences.append(
            f"Nodes that only rearrange values or work out shapes are left out ({len(plumbing):,})."
        )
    return [" ".join(sentences)] if sentences else []


def _sorted_out(nodes: list[Node]) -> tuple[list[Node], list[Node]]:
    """Of the nodes that are no layers, those that compute and those that are plumbing."""
    computing, plumbing = [], []
    is_fixed = {"": True}  # A fixed value does not depend on the numbers that the model is given.
    for node in nodes:
        inputs = [is_fixed.get(name, node.graph.is_initializer(name)) for name in node.proto.input]
        fixed = node.operator in SHAPE_ONLY or (all(inputs) and not node.has_body)
        is_fixed |= {name: fixed for name in node.proto.output if name}
        if onnx_layers.is_layer(node) or node.operator == "Constant":
            continue
        is_embedding = node.operator == "Gather" and inputs == [True, False]
        moves_values = node.operator in PLUMBING and not is_embedding
        finds_sizes = node.operator in SHAPE_ONLY or (fixed and node.operator in _SIZE_ARITHMETIC)
        if moves_values or finds_sizes:
            plumbing.append(node)
        else:
            computing.append(node)
    return computing, plumbing


def _by_operator(nodes: list[Node]) -> str:
    """As in: 2 Gemm ('fc1', 'fc2'), 1 Relu ('act')."""
    names = defaultdict(list)
    for node in nodes:
        names[node.operator].append(node.name)
    groups = [
        f"{len(own):,} {operator:.40} ({listed(own, _NAMES_TO_AN_OPERATOR)})"
        for operator, own in names.items()
    ]
    more = len(groups) - _MOST_OPERATORS
    return ", ".join(groups[:_MOST_OPERATORS]) + (f" and {more:,} more kinds" if more > 0 else "")


def _in_functions(model: Any) -> list[str]:
    names = [
        str(function.name)
        for function in model.functions
        if any(node.op_type in onnx_layers.OPERATORS for node in function.node)
    ]
    note = (
        f"Left out the layers inside the functions {listed(names)}. Write them into the "
        "graph first, with onnx.inliner.inline_local_functions."
    )
    return [note] if names else []
