"""The attentions of an ONNX graph: those that are spelled out in nodes, and the operator."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import NamedTuple

import numpy as np

from nnviz.core.arrays import Array
from nnviz.core.listing import long_list
from nnviz.layers.attention import masks
from nnviz.layers.attention.attend import usual_scale
from nnviz.models.call import Call
from nnviz.models.checking import precision_named
from nnviz.models.foreign import onnx_attention, translation
from nnviz.models.foreign.onnx_attention import QUANTIZED, SoftmaxPath
from nnviz.models.foreign.onnx_graph import Graph, Node
from nnviz.models.frameworks.foreign_attention import (
    ATTENTION_PART,
    HEADS_FIRST,
    Value,
    Way,
    by_dot_products,
    by_scores,
    report_attention,
)
from nnviz.models.frameworks.onnx.scoring import Scorings
from nnviz.models.frameworks.onnx.weighing import Fold, Weighed, put_back
from nnviz.models.recorder import Recorder
from nnviz.models.structure import shadow as sh
from nnviz.models.structure.follower import Mark
from nnviz.models.structure.shadow import Shape

_UNFUSED = "Export the model from before it was optimized."
_ALTERED = "Something changes its weights between the softmax and the values."
# Only a pass that is followed can tell rows from heads, so it leaves that for the experiments.
Folds = dict[tuple[str, Shape], Fold | None]


class Outcome(NamedTuple):
    cause: str = ""  # The node ends an attention that did not open, for this reason.
    changed: Mapping[str, Array] = {}  # Hooks replaced these values.


class AttentionReporter:
    """Reports the attentions of one pass, each just before the node that ends it."""

    def __init__(self, recorder: Recorder, opset: int, folds: Folds) -> None:
        self._recorder, self._opset, self._folds = recorder, opset, folds
        self._weighings: dict[str, SoftmaxPath] = {}

    def start(self, graph: Graph, varying: set[str]) -> None:
        """The graph runs again after each hook, and then lacks the nodes that were replaced."""
        self._graph, self._varying = graph, varying
        for each in onnx_attention.weighings(graph.nodes):
            self._weighings.setdefault(each.end.output, each)

    def report(self, node: Node) -> Outcome:
        if weighing := self._weighings.get(node.output):
            return self._spelled_out(weighing)
        if node.operator == "Attention":
            return self._operator(node)
        if onnx_attention.is_fused(node):
            return Outcome(f"ONNX Runtime does not show what happens inside it. {_UNFUSED}")
        if inner := onnx_attention.within(node):
            return Outcome(f"ONNX Runtime does not show the attention in {long_list(inner)}.")
        return Outcome()

    def _look(self, name: str) -> Value:
        array = translation.widened(self._graph.constant(name))
        return Value(array, self._recorder.follower.mark_of(name).shadow)

    def _box(self, name: str, end: Node, results: list[Value], doubt: str) -> Call:
        precision = precision_named(self._graph.constant(end.output).dtype.name)
        return Call(name, "", None, [each.array for each in results], None, precision, doubt)

    def _spelled_out(self, weighing: SoftmaxPath) -> Outcome:
        name = weighing.softmax.name + ATTENTION_PART
        both_vary = {weighing.weights, weighing.values} <= self._varying
        if not (both_vary and self._recorder.wants(name)):
            return Outcome()
        if weighing.product.operator in QUANTIZED:
            return Outcome("It is quantized. Export the model from before it was quantized.")
        shares, end = weighing.softmax.output, weighing.end.output
        try:
            weighed = Weighed(weighing, self._look, self._opset)
            if (key := (end, weighed.leading)) not in self._folds:
                self._folds[key] = weighed.fold()
            if (fold := self._folds[key]) is None:
                return Outcome()
            results = [fold(weighed.read(self._look(end))), fold(weighed.weights)]
        except ValueError:  # The softmax's shares serve some other end than a weighted sum.
            return Outcome()
        box = self._box(name, weighing.end, results, _ALTERED)
        reported = report_attention(box, self._ways(weighing, weighed, fold), self._recorder)
        if reported.changed is None:
            return Outcome(reported.cause)
        (read, weights), real = reported.changed, self._graph.constant
        changed = {
            end: put_back(read, real(end), lambda each: fold(weighed.read(each))),
            shares: put_back(weights, real(shares), lambda each: fold(weighed.scores(each))),
        }
        return Outcome(changed=changed)

    def _ways(self, weighing: SoftmaxPath, weighed: Weighed, fold: Fold) -> Iterator[Way]:
        """By its queries and keys if the graph has them, and otherwise by its scores."""
        softmax, v, weights = weighing.softmax, fold(weighed.values), fold(weighed.weights).array
        scores, shares = (
            fold(weighed.scores(self._look(name))) for name in (softmax.input(0), softmax.output)
        )
        # A graph may also hide keys after the softmax, or clear the NaN of a query that sees none.
        cleared = (weights == 0) & (shares.array != 0)
        blind_reads = "nan" if np.isnan(weights).any() else "zero"
        with suppress(ValueError), np.errstate(all="ignore"):
            scorings = Scorings(self._graph, self._look, self._varying)
            if found := scorings.behind(softmax.input(0), weighed.axis):
                q, k, mask = fold(found.queries), fold(found.keys), fold(weighed.scores(found.mask))
                mask = mask._replace(array=np.where(cleared, -np.inf, mask.array))
                has_mask = mask.array.any() or mask.shadow
                yield by_dot_products(q, k, v, mask if has_mask else None, found.scale, blind_reads)
        scores = scores._replace(array=np.where(cleared, -np.inf, scores.array))
        yield by_scores(scores, v, blind_reads)

    def _operator(self, node: Node) -> Outcome:
        """This is the standard's Attention, from opset 23 on."""
        name, attributes, end = node.name + ATTENTION_PART, node.attributes, node.output
        if not self._recorder.wants(name):
            return Outcome()
        if attributes.get("softcap"):
            return Outcome("It has softcap, which bends its scores, and nnviz does not.")

        def split(value: Value, count: str = "q_num_heads") -> Value:
            if len(value.shape) == 4:
                return value
            return value.reshaped((*value.shape[:2], attributes[count], -1)).transposed(HEADS_FIRST)

        q, past = split(self._look(node.input(0))), 0
        k, v = (split(self._look(node.input(place)), "kv_num_heads") for place in (1, 2))
        if node.input(4):
            past = self._look(node.input(4)).shape[2]
            k, v = _joined(self._look(node.input(4)), k), _joined(self._look(node.input(5)), v)
        mask, scale = self._operator_mask(node, q, k, past), attributes.get("scale")
        ways = (
            by_dot_products(q, k, v, mask, scale or usual_scale(q.shape[3]), blind_reads)
            for blind_reads in ("zero", "nan")
        )
        box = self._box(name, node, [split(self._look(end))], "")
        cause, shadows, changed = report_attention(box, ways, self._recorder)
        real = self._graph.constant(end)
        if shadows:
            read, shape = shadows.output, box.results[0].swapaxes(1, 2).shape
            if real.ndim == 3:
                read = sh.reshaped(sh.transposed(read, HEADS_FIRST), shape, real.shape)
            found = read, k.shadow, v.shadow, shadows.weights
            for output, shadow in zip(node.proto.output, found, strict=False):
                self._recorder.follower.set_mark(output, Mark(shadow if output else {}))
        if changed is None:
            return Outcome(cause)
        # A node is replaced whole, so its further results stay as they were.
        kept = {each: self._graph.constant(each) for each in node.outputs}
        return Outcome(changed=kept | {end: put_back(changed[0], real, split)})

    def _operator_mask(self, node: Node, q: Value, k: Value, past: int) -> Value | None:
        dtype, queries, keys = q.array.dtype, q.shape[2], k.shape[2]
        if not (node.input(3) or node.input(6) or node.attributes.get("is_causal")):
            return None
        mask, shadow = self._look(node.input(3)) if node.input(3) else (np.zeros(keys, dtype), {})
        mask = masks.added(mask, dtype, hides=False)
        if missing := keys - mask.shape[-1]:  # A short mask hides the keys beyond its end.
            ends = [(0, 0)] * (mask.ndim - 1) + [(0, missing)]
            mask = np.pad(mask, ends, constant_values=-np.inf)
            shadow = sh.reduced(shadow, mask.ndim, [-1])
        before: Array | int = past  # This many keys come before the first query's own.
        if node.input(6):
            lengths = self._look(node.input(6)).reshaped((-1, 1, 1, 1))
            mask = np.where(np.arange(keys) < lengths.array, mask, -np.inf)
            shadow, before = sh.mixed([shadow, lengths.shadow]), lengths.array - queries
        if node.attributes.get("is_causal"):
            mask = np.where(np.arange(keys) <= np.arange(queries)[:, None] + before, mask, -np.inf)
        return Value(mask, shadow)


def _joined(past: Value, new: Value) -> Value:
    parts = [(each.shadow, each.shape[2]) for each in (past, new)]
    return Value(np.concatenate([past.array, new.array], 2), sh.concatenated(parts, 4, 2))
