"""Capturing an ONNX file, which ONNX Runtime runs."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from nnviz.core.arrays import Array
from nnviz.core.errors import UserError
from nnviz.core.listing import long_list
from nnviz.models.call import Call
from nnviz.models.checking import precision_named
from nnviz.models.foreign import onnx_layers
from nnviz.models.foreign.onnx_graph import Graph, Node, Storage
from nnviz.models.foreign.onnx_rearranging import PLUMBING, SHAPE_ONLY
from nnviz.models.foreign.translation import Translation, widened
from nnviz.models.frameworks.borrowing import Undo
from nnviz.models.frameworks.foreign_call import Given, report
from nnviz.models.frameworks.live_model import Between, Input, LiveModel
from nnviz.models.frameworks.onnx import plans
from nnviz.models.frameworks.onnx.attention import AttentionReporter, Folds
from nnviz.models.frameworks.onnx.loading import loaded
from nnviz.models.frameworks.onnx.session import GraphPass, Sessions
from nnviz.models.nesting import is_array, leaves
from nnviz.models.recorder import Recorder
from nnviz.models.structure import shadow as sh
from nnviz.models.structure.follower import CONSTANT, Mark
from nnviz.models.structure.onnx_follower import OnnxFollower


class OnnxModel(LiveModel):
    @staticmethod
    def takes(model: object) -> bool:
        return isinstance(model, str | os.PathLike)

    def __init__(self, model: Any, args: Sequence[Any], kwargs: Mapping[str, Any]) -> None:
        proto, self.title = loaded(Path(model)), Path(model).name
        self._inputs = _inputs(proto.graph, args, kwargs)
        self._outputs = [each.name for each in proto.graph.output]
        self._sessions = Sessions(proto)
        self._twins: dict[tuple[str, tuple[int, ...]], Translation | None] = {}
        self._folds: Folds = {}
        self._opset = next(
            (each.version for each in proto.opset_import if each.domain in ("", "ai.onnx")), 1
        )
        self.inputs = [Input([name, str(n)], x) for n, (name, x) in enumerate(self._inputs.items())]

    def _run(
        self, changed: Mapping[int, Array], recorder: Recorder, between: Between, undo: Undo
    ) -> Any:
        """A graph has no state, so an earlier call would change nothing."""
        inputs = {
            name: _cast(changed[number], x.dtype, name) if number in changed else x
            for number, (name, x) in enumerate(self._inputs.items())
        }
        recorder.follower = follower = OnnxFollower([x.shape for x in inputs.values()], self._opset)
        for number, (name, x) in enumerate(inputs.items() if recorder.follows else ()):
            follower.set_mark(name, Mark(sh.of_input(number, x.shape)))
        replaced: dict[str, Array] = {}
        reported: set[str] = set()
        attentions = AttentionReporter(recorder, self._opset, self._folds)
        # When a hook changes a node's results, the model runs again with those in place.
        while True:
            done = self._sessions.run(inputs, replaced)
            if not (new := self._report_nodes(done, reported, recorder, follower, attentions)):
                recorder.output_marks = [
                    follower.mark_of(n) for n in self._outputs for _ in leaves(done.values[n])
                ]
                outputs = [done.values[name] for name in self._outputs]
                return outputs[0] if len(outputs) == 1 else tuple(outputs)
            replaced |= new

    def _report_nodes(
        self,
        done: GraphPass,
        reported: set[str],
        recorder: Recorder,
        follower: OnnxFollower,
        attentions: AttentionReporter,
    ) -> dict[str, Array]:
        """Report the nodes that are still to come, up to one whose results a hook changes."""
        values = {name: each for name, each in done.values.items() if is_array(each)}
        varying = set(self._inputs)  # These values depend on the numbers that the model was given.
        attentions.start(graph := Graph(done.graph, Storage(), known=values), varying)
        for node in graph.nodes:
            outputs = node.outputs
            fixed = [name not in varying for name in node.proto.input]
            if reported.intersection(outputs):
                varying.update(outputs)
                continue
            if node.operator in SHAPE_ONLY or (all(fixed) and not node.has_body):
                continue
            varying.update(outputs)
            reported.update(outputs)
            shut_attention, new = attentions.report(node)
            values |= new
            if follower.mark_of(outputs[0]) is CONSTANT:  # An Attention node has its mark by now.
                follower.follow(node, values)
            if new:
                recorder.carry_over(list(new), list(new))
            is_listed = node.operator not in PLUMBING or (node.operator == "Gather" and fixed[0])
            if is_listed and recorder.wants(node.name) and all(name in values for name in outputs):
                changed = self._report(node, fixed, values, recorder, follower, shut_attention)
                if changed is not None:
                    new = {**new, **dict(zip(outputs, changed, strict=True))}
            if new:
                return {name: np.array(each, values[name].dtype) for name, each in new.items()}
        return {}

    def _report(
        self,
        node: Node,
        fixed: list[bool],
        values: Mapping[str, Array],
        recorder: Recorder,
        follower: OnnxFollower,
        shut_attention: str,
    ) -> list[Array] | None:
        """`shut_attention` says why an attention that ends in this node did not open."""
        outputs = node.outputs
        results = [values[name] for name in outputs]
        given = [
            name for name, is_fixed in zip(node.proto.input, fixed, strict=True) if not is_fixed
        ]
        name = node.input(0) if onnx_layers.is_layer(node) else next(iter(given), "")
        x, fed_by = widened(values[name]) if name in values else None, follower.mark_of(name)
        precision = precision_named(results[0].dtype.name)
        box = Call(node.name, node.operator, x, list(map(widened, results)), None, precision)
        box, plan = replace(box, mark=follower.mark_of(outputs[0]), fed_by=fed_by.making), None
        if inner := [each.name for each in node.inner_nodes() if onnx_layers.is_layer(each)]:
            doubt = f"ONNX Runtime does not show what happens inside it, in {long_list(inner)}."
            box = replace(box, doubt=doubt)
        elif x is not None:
            key = outputs[0], x.shape
            try:
                if key not in self._twins:
                    self._twins[key] = plans.translated(node, x, fixed, self._opset)
                if twin := self._twins[key]:
                    plan = plans.plan(node, twin, x)
                    box = replace(box, parameters=sum(w.size for w in twin.weights.values()))
            except UserError as error:
                box = replace(box, doubt=f"nnviz cannot compute it exactly: {error}")
        if shut_attention:
            box = replace(box, doubt=f"{box.doubt} {shut_attention}".strip(), attends=True)
        changed = report(
            box, plan, recorder, Given(fed_by.shadow, follower.state_of(node)), outputs
        )
        if changed is not None:
            recorder.carry_over(outputs, outputs)
        return changed


def _inputs(graph: Any, args: Sequence[Any], kwargs: Mapping[str, Any]) -> dict[str, Array]:
    """The arguments by name, in the model's order and number types."""
    from onnx.helper import tensor_dtype_to_np_dtype

    declared = {each.name: each.type.tensor_type.elem_type for each in graph.input}
    optional = {each.name for each in graph.initializer}
    needed = [name for name in declared if name not in optional]
    given = dict(zip(needed, args, strict=False)) | dict(kwargs)
    fits = len(given) == len(args) + len(kwargs) and set(needed) <= set(given) <= set(declared)
    if not fits or not given:
        raise UserError(
            f"The model's inputs are {long_list(needed)}, but it was given {len(args)} in order "
            f"and {long_list(list(kwargs))} by name. Give each once, as in kwargs={{name: array}}."
        )
    try:
        types = {
            name: tensor_dtype_to_np_dtype(declared[name]) for name in declared if name in given
        }
    except KeyError:
        raise UserError("An input of the model is not a tensor, or the file is damaged.") from None
    return {name: _cast(np.asarray(given[name]), dtype, name) for name, dtype in types.items()}


def _cast(array: Array, dtype: np.dtype[Any], name: str) -> Array:
    """Floats may be rounded. No value may wrap around, lose its fraction or become infinite."""
    if dtype.kind not in "biuf" and np.can_cast(array.dtype, dtype, "same_kind"):
        return array.astype(dtype)
    if array.dtype.kind not in "biuf":
        raise UserError(f"The input {name!r} takes {dtype} values, not {array.dtype}.")
    with np.errstate(all="ignore"):
        cast = array.astype(dtype)
    is_changed = cast != array if dtype.kind in "biu" else np.isinf(cast) & ~np.isinf(array)
    if is_changed.any():
        raise UserError(
            f"The input {name!r} takes {dtype} values, and {array[is_changed][0]} is not one. "
            "Scale or round the input as it was for training."
        )
    return cast
