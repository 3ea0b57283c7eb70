"""Following an ONNX graph, node by node. Its arrays go by their names."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from typing import Any

import numpy as np

from nnviz.core.arrays import Array
from nnviz.models.foreign import onnx_layers
from nnviz.models.foreign.onnx_graph import Node
from nnviz.models.foreign.onnx_products import letters_of
from nnviz.models.foreign.onnx_rearranging import RESHAPING, SHAPE_ONLY
from nnviz.models.structure import layer_shadows
from nnviz.models.structure import shadow as sh
from nnviz.models.structure.follower import (
    CONSTANT,
    PAIRS,
    SCORES,
    WEIGHTS,
    Follower,
    Making,
    Mark,
    arithmetic_making,
    joined_mark,
)
from nnviz.models.structure.shadow import Shape

_POINTWISE = (
    "Abs Add And Ceil Celu Clip Cos Cosh DequantizeLinear Div Elu Equal Erf Exp Floor Gelu Greater "
    "GreaterOrEqual HardSigmoid HardSwish IsInf IsNaN LeakyRelu Less LessOrEqual Log Max Mean "
    "Min Mish Mod Mul Neg Not Or Pow PRelu QuantizeLinear Reciprocal Relu Round Selu Sigmoid "
    "Sign Sin Sinh Softplus Softsign Sqrt Sub Sum Tan Tanh ThresholdedRelu Where Xor"
)
_MOVING = "Expand Gather GatherElements GatherND Pad ReverseSequence Slice Split Tile Trilu"
_REDUCING = (
    "ArgMax ArgMin ReduceL1 ReduceL2 ReduceLogSumExp ReduceMax ReduceMean ReduceMin ReduceProd "
    "ReduceSum ReduceSumSquare"
)
_WINDOWS = "AveragePool Conv ConvTranspose LpPool MaxPool"
_GLOBAL_POOLS = "GlobalAveragePool GlobalLpPool GlobalMaxPool"
_NORMS = (
    "BatchNormalization GroupNormalization InstanceNormalization LayerNormalization "
    "LpNormalization RMSNormalization"
)


class OnnxFollower(Follower):
    def __init__(self, shapes: Sequence[Shape], opset: int) -> None:
        super().__init__(shapes)
        self._marks: dict[str, Mark] = {}
        self._opset = opset
        self._values: Mapping[str, Array] = {}
        rules: dict[str, Callable[[Node], Mark | list[Mark] | None]] = {
            _POINTWISE: self._pointwise,
            " ".join(RESHAPING): self._reshaping,
            _MOVING: self._moving,
            _REDUCING: self._reducing,
            _WINDOWS: self._window,
            _NORMS: self._norm,
            _GLOBAL_POOLS: self._global_pool,
            "Transpose": self._transpose,
            "Concat": self._concat,
            "CumSum": self._running_sum,
            "TopK": self._largest,
            "Softmax LogSoftmax": self._softmax,
            "Gemm MatMul": self._product,
            "Einsum": self._einsum,
            "GRU LSTM RNN": self._recurrent,
        }
        self._rules = {name: rule for names, rule in rules.items() for name in names.split()}

    def mark_of(self, array: Any) -> Mark:
        return self._marks.get(array, CONSTANT)

    def set_mark(self, array: Any, mark: Mark) -> None:
        self._marks[array] = mark

    def follow(self, node: Node, values: Mapping[str, Array]) -> None:
        """`values` has the arrays of the pass, by name."""
        inner = [name for each in node.inner_nodes() for name in each.proto.input]
        given = [self.mark_of(name) for name in (*node.proto.input, *inner)]
        if node.operator in SHAPE_ONLY or not any(mark.shadow for mark in given):
            return
        self._values, marks = values, None
        # A rule that meets a form of its operator which it does not know must not stop the capture.
        with suppress(LookupError, ValueError, TypeError, RuntimeError, AttributeError):
            marks = self._rules[node.operator](node)
        marks = marks or self.lose(f"the node {node.name!r}", given)
        for index, name in enumerate(node.proto.output):
            if name:
                self._marks[name] = marks if isinstance(marks, Mark) else marks[index]

    def _x(self, node: Node, place: int = 0) -> Mark:
        return self.mark_of(node.input(place))

    def _value(self, node: Node, place: int) -> Any:
        name = node.input(place)
        return self._values[name] if name in self._values else node.constant(place)

    def _shape(self, node: Node, place: int = 0) -> Shape:
        return self._value(node, place).shape

    def _result_shape(self, node: Node) -> Shape:
        return self._values[node.output].shape

    def _has_fixed_weights(self, node: Node, last: int | None = None) -> bool:
        return not any(self.mark_of(name).shadow for name in node.proto.input[1:last])

    def _pointwise(self, node: Node) -> Mark:
        marks = [self.mark_of(name) for name in node.proto.input]
        if node.operator == "Add":
            for place, mark in enumerate(marks):
                if mark.making.form == PAIRS:
                    is_hidden = self._value(node, 1 - place) <= layer_shadows.HIDING
                    marks[place] = Mark(layer_shadows.hidden(mark.shadow, is_hidden), mark.making)
        if node.operator == "Where":
            # PyTorch clears the weights of a query that sees no key in this way.
            if [mark.making.form for mark in marks[1:] if mark.shadow] == [WEIGHTS]:
                return Mark(sh.mixed(mark.shadow for mark in marks), Making(WEIGHTS))
            for place in 1, 2:
                is_hidden = self._value(node, 0) == (place == 2)
                shadow = layer_shadows.hidden(marks[place].shadow, np.asarray(is_hidden))
                marks[place] = Mark(shadow, marks[place].making)
        function = "mask" if node.operator == "Where" else node.operator.lower()
        function = "" if function in ("mean", "sum", "max") else function  # These have no axis.
        return Mark(sh.mixed(mark.shadow for mark in marks), arithmetic_making(function, marks))

    def _reshaping(self, node: Node) -> Mark:
        shadow, making = self._x(node)
        return Mark(sh.reshaped(shadow, self._shape(node), self._result_shape(node)), making)

    def _transpose(self, node: Node) -> Mark:
        order = node.attributes.get("perm") or range(len(self._shape(node)))[::-1]
        return Mark(sh.transposed(self._x(node).shadow, order), self._x(node).making)

    def _concat(self, node: Node) -> Mark:
        places = range(len(node.proto.input))
        parts = [(self._x(node, place), self._shape(node, place)) for place in places]
        return joined_mark(parts, len(self._result_shape(node)), node.attributes["axis"])

    def _moving(self, node: Node) -> Mark | list[Mark]:
        """ONNX's own reference code does the node to the elements' numbers."""
        from onnx.reference import ReferenceEvaluator

        (shadow, making), shape = self._x(node), self._shape(node)
        choosers = sh.mixed(self.mark_of(name).shadow for name in node.proto.input[1:])
        if not shadow and node.operator == "Gather" and not node.attributes.get("axis"):
            for _ in shape[1:]:  # This is an embedding.
                choosers = sh.unsqueezed(choosers, len(self._result_shape(node)), -1)
            return Mark(choosers)
        given = {
            name: self._value(node, n) for n, name in enumerate(node.proto.input) if n and name
        }
        if node.operator == "Pad" and node.input(2):
            given[node.input(2)] = np.zeros((), np.int64)
        evaluator = ReferenceEvaluator(node.proto, opsets={"": self._opset})

        def moved(index: int) -> Mark:
            def move(numbers: Array) -> Any:
                return evaluator.run(None, given | {node.input(0): numbers})[index]  # type: ignore[index]

            own = sh.moved([(shadow, shape)], range(len(shape)), move)
            return Mark(sh.mixed([own, sh.distant(sh.overall(choosers))]), making)

        return list(map(moved, range(len(node.proto.output))))

    def _reducing(self, node: Node) -> Mark:
        (shadow, making), ndim, attributes = self._x(node), len(self._shape(node)), node.attributes
        axes = attributes.get("axes", self._value(node, 1) if node.input(1) else [])
        axes = [attributes.get("axis", 0)] if "Arg" in node.operator else list(axes) or range(ndim)
        shadow = sh.reduced(shadow, ndim, axes, len(self._result_shape(node)) == ndim)
        return Mark(shadow, making.then(node.operator.removeprefix("Reduce").lower()))

    def _largest(self, node: Node) -> Mark:
        axes = [node.attributes.get("axis", -1)]
        return Mark(sh.reduced(self._x(node).shadow, len(self._shape(node)), axes))

    def _running_sum(self, node: Node) -> Mark | None:
        if node.attributes.get("reverse"):
            return None
        ndim, axis = len(self._shape(node)), int(self._value(node, 1).item())
        return Mark(sh.scanned(self._x(node).shadow, ndim, axis))

    def _softmax(self, node: Node) -> Mark | None:
        ndim = len(self._shape(node))
        axis = node.attributes.get("axis", -1 if self._opset >= 13 else 1)
        if self._opset < 13 and axis % ndim != ndim - 1:  # It then took in all the later axes too.
            return Mark(sh.normalised(self._x(node).shadow, ndim, range(axis % ndim, ndim)))
        function = "softmax" if node.operator == "Softmax" else "log_softmax"
        return self.softmax(self._x(node), ndim, axis, function)

    def _norm(self, node: Node) -> Mark | None:
        x, ndim, operator = self._x(node), len(self._shape(node)), node.operator
        if not self._has_fixed_weights(node) or node.attributes.get("training_mode"):
            return None
        if operator == "BatchNormalization":
            return Mark(x.shadow, arithmetic_making("add", [x]))
        firsts = {"GroupNormalization": 1, "InstanceNormalization": 2}
        first = firsts.get(operator, node.attributes.get("axis", -1)) % ndim
        axes = [first] if operator == "LpNormalization" else range(first, ndim)
        return Mark(sh.normalised(x.shadow, ndim, axes))

    def _product(self, node: Node) -> Mark | None:
        left, right, shape = self._x(node), self._x(node, 1), self._result_shape(node)
        if node.attributes.get("transA") or min(len(self._shape(node, n)) for n in (0, 1)) < 2:
            return None
        if node.attributes.get("transB"):
            right = Mark(sh.transposed(right.shadow, [1, 0]), right.making)
        shadow, making = self.product(left, right, shape, lambda: self._value(node, 0))
        return Mark(sh.mixed([shadow, self._x(node, 2).shadow]), making)

    def _einsum(self, node: Node) -> Mark | None:
        """One that sums over one shared axis is a MatMul of its arrays, once they are turned."""
        *given, result = letters_of(node, *(len(self._shape(node, place)) for place in (0, 1)))
        (inner,) = set("".join(given)) - set(result)
        # Digits stand for axes of length 1, where an array has no axis of its own.
        row, column = (
            next((each for each in result[::-1] if each not in other), digit)
            for other, digit in zip(given[::-1], "01", strict=True)
        )
        leading = "".join(each for each in result if each not in (row, column))
        turned, places = [leading + row + inner, leading + inner + column], [0, 1]
        if 0 <= result.find(column) < result.find(row):  # Queries come before keys, and go left.
            row, column, places = column, row, [1, 0]
            turned = [leading + inner + column, leading + row + inner]
        left, right = (
            Mark(_turned(self._x(node, n).shadow, given[n], turned[n]), self._x(node, n).making)
            for n in places
        )
        sizes = dict(zip(result, self._result_shape(node), strict=True))
        order = leading + row + column

        def left_values() -> Array:
            old, new = given[places[0]], turned[places[0]]
            missing = "".join(each for each in new if each not in old)
            values = self._value(node, places[0])[(None,) * len(missing)]
            return np.asarray(values.transpose(list(map((missing + old).index, new))))

        shape = tuple(sizes.get(each, 1) for each in order)
        shadow, making = self.product(left, right, shape, left_values)
        return Mark(_turned(shadow, order, result), making)

    def _window(self, node: Node) -> Mark | None:
        if not self._has_fixed_weights(node):
            return None
        attributes, has_weights = node.attributes, "Conv" in node.operator
        sizes, outputs = self._shape(node)[2:], self._result_shape(node)[2:]
        kernels = self._shape(node, 1)[2:] if has_weights else attributes["kernel_shape"]
        strides, gaps = (
            attributes.get(name, [1] * len(sizes)) for name in ("strides", "dilations")
        )
        before, padding = attributes.get("pads", [0] * len(sizes)), attributes.get("auto_pad", "")
        if padding.startswith("SAME") or "output_shape" in attributes:
            if node.operator == "ConvTranspose":
                return None
            spans = (np.array(outputs) - 1) * strides + (np.array(kernels) - 1) * gaps + 1
            before = ((np.maximum(spans - sizes, 0) + (padding == "SAME_LOWER")) // 2).tolist()
        is_transposed = "Transpose" in node.operator
        taps_of = layer_shadows.transposed_taps if is_transposed else layer_shadows.window_taps
        taps = list(map(taps_of, sizes, outputs, kernels, strides, before, gaps))
        shadow = self.window(self._x(node).shadow, self._shape(node), taps, has_weights)
        return Mark(shadow, Making(SCORES if has_weights else self._x(node).making.form))

    def _global_pool(self, node: Node) -> Mark:
        (shadow, making), ndim = self._x(node), len(self._shape(node))
        function = {"GlobalAveragePool": "mean", "GlobalMaxPool": "max"}.get(node.operator, "")
        return Mark(sh.reduced(shadow, ndim, range(2, ndim)), making.then(function))

    def state_of(self, node: Node) -> sh.Shadow:
        """The shadow of a recurrent node's initial state, as (batch, units)."""
        given = (self._x(node, place).shadow for place in (5, 6) if onnx_layers.is_layer(node))
        return sh.reduced(sh.mixed(given), 3, [0], keeps_axes=False)

    def _recurrent(self, node: Node) -> list[Mark] | None:
        if not self._has_fixed_weights(node, 4):
            return None
        x, shape, present = self._x(node).shadow, self._shape(node), None
        if node.input(4):
            present = np.arange(shape[0])[:, None] < self._value(node, 4)
        direction, backward = node.attributes.get("direction"), np.arange(shape[0])[::-1, None]
        if direction == "reverse":
            x, present = sh.windowed(x, 3, 0, backward), None if present is None else present[::-1]
        output, final = self.recurrent(
            x, shape, self.state_of(node), direction == "bidirectional", present
        )
        output = sh.windowed(output, 3, 0, backward) if direction == "reverse" else output
        # ONNX gives the directions an axis of their own: (steps, directions, batch, units).
        return [Mark(sh.unsqueezed(output, 3, 1)), Mark(final), Mark(final)]


def _turned(shadow: sh.Shadow, old: str, new: str) -> sh.Shadow:
    """Each letter is an axis. One that only `old` or only `new` has is of length 1."""
    letters = "".join(each for each in new if each not in old) + old
    order = [letters.index(each) for each in (*(each for each in old if each not in new), *new)]
    return sh.transposed(shadow, order)
