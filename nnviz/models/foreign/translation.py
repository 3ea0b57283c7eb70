"""Another framework's layer, in PyTorch's names, gate order and axes."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from nnviz.core.arrays import Array
from nnviz.core.errors import UserError
from nnviz.layers.catalog import LAYERS
from nnviz.layers.layer import Layer
from nnviz.layers.pointwise.absolute import Abs
from nnviz.layers.pointwise.embedding import Embedding, EmbeddingOptions
from nnviz.layers.pointwise.linear import Linear, LinearOptions
from nnviz.layers.recurrent.adapted import Adaptation
from nnviz.layers.recurrent.kernel import Weights
from nnviz.layers.sequential.module import Sequential
from nnviz.layers.window.conv import Conv1d, Conv1dOptions
from nnviz.layers.window.pad import ConstantPad1d, ConstantPad1dOptions

GATE_COUNTS = {"LSTM": 4, "GRU": 3, "RNN": 1}


@dataclass(frozen=True)
class Surroundings:
    """What Keras and ONNX do within a layer, and PyTorch in layers of their own."""

    padding: tuple[int, int] | None = None
    activation: str | None = None  # It is the name of an nnviz layer.
    takes_magnitudes: bool = False  # The layer then reads the absolute value of its input.

    def __post_init__(self) -> None:
        if self.activation not in (None, "ReLU", "Tanh"):
            raise UserError(f"A layer cannot end on {self.activation!r:.40}.")
        if self.padding is not None:
            object.__setattr__(self, "padding", ConstantPad1dOptions(self.padding, 0).padding)

    def __bool__(self) -> bool:
        return bool(self.padding or self.activation or self.takes_magnitudes)

    def around(self, layer: Layer[Any]) -> Any:
        before: list[Layer[Any]] = [Abs()] if self.takes_magnitudes else []
        before += [ConstantPad1d(self.padding, 0.0)] if self.padding else []
        after = [LAYERS[self.activation]()] if self.activation else []
        return Sequential(*before, layer, *after) if self else layer


@dataclass(frozen=True, eq=False)
class Translation:
    layer: type[Layer[Any]]
    options: Any
    weights: Mapping[str, Array]
    surroundings: Surroundings = Surroundings()
    adaptation: Adaptation = field(default_factory=Adaptation)  # A recurrent layer's only.
    states: Sequence[Array] = ()  # The file tells a recurrent layer to start from these.
    notes: tuple[str, ...] = ()  # These are whole sentences for the user.

    def __post_init__(self) -> None:
        for name, shape in self.layer.parameter_shapes(self.options):
            if name not in self.weights or self.weights[name].shape != shape:
                raise UserError(f"its weights do not fit together as a {self.layer.__name__}.")

    def noting(self, *notes: str) -> "Translation":
        return replace(self, notes=(*self.notes, *notes))

    @cached_property
    def snapshot(self) -> Layer[Any]:
        """The layer without its surroundings, which all the calls of a run share."""
        return self.layer.snapshot(self.options, self.weights)


def as_floats(weight: Array) -> Array:
    """float64 stays, and other floats become float32."""
    if weight.dtype.kind != "f" and "float" not in weight.dtype.name:  # bfloat16 has kind V.
        raise UserError(f"its weights are {weight.dtype.name} values, as quantized ones are.")
    with np.errstate(all="ignore"):
        return weight.astype(np.float64 if weight.itemsize >= 8 else np.float32, copy=False)


def widened(array: Array) -> Array:
    """Half precision becomes float32, and any other array stays as it is."""
    return as_floats(array) if "float" in array.dtype.name else array


def in_gate_order(rows: Array, order: Sequence[int]) -> Array:
    """`order` says which of the blocks of rows is each of PyTorch's gates."""
    blocks = np.split(rows, len(order))
    return np.concatenate([blocks[index] for index in order])


def recurrent(class_name: str, directions: Sequence[Weights], **options: Any) -> Translation:
    """A single layer, or a cell, with the sizes that its weights have."""
    layer, first = LAYERS[class_name], directions[0]
    options |= {"bidirectional": True} if len(directions) == 2 else {}
    sizes = first.weight_ih.shape[-1], first.weight_hh.shape[-1]
    built = layer.options_type(*sizes, bias=first.bias_ih is not None, **options)
    weights = {
        name + built.suffix(*place): as_floats(array)
        for place, direction in zip(built.places(), directions, strict=True)
        for name, array in direction._asdict().items()
        if array is not None
    }
    return Translation(layer, built, weights)


def _weight_and_bias(weight: Array, bias: Array | None) -> dict[str, Array]:
    return {"weight": as_floats(weight)} | ({} if bias is None else {"bias": as_floats(bias)})


def linear(weight: Array, bias: Array | None) -> Translation:
    """`weight` is (out, in)."""
    options = LinearOptions(weight.shape[1], weight.shape[0], bias is not None)
    return Translation(Linear, options, _weight_and_bias(weight, bias))


def embedding(table: Array) -> Translation:
    options = EmbeddingOptions(table.shape[0], table.shape[1])
    return Translation(Embedding, options, {"weight": as_floats(table)})


def convolution(weight: Array, bias: Array | None, groups: int, **options: Any) -> Translation:
    """A Conv1d without padding. `weight` is (out, in / groups, kernel)."""
    out_channels, per_group, kernel_size = weight.shape
    groups = Conv1dOptions.specs()["groups"].check("groups", groups)
    sizes = per_group * groups, out_channels, kernel_size
    built = Conv1dOptions(*sizes, groups=groups, bias=bias is not None, **options)
    return Translation(Conv1d, built, _weight_and_bias(weight, bias))


def reach(conv: Translation) -> int:
    """How many positions a kernel covers beyond its first."""
    return int(conv.options.dilation * (conv.options.kernel_size - 1))


def padded(conv: Translation, left: int, right: int) -> Translation:
    """Conv1d pads both ends alike, or as 'same' does. Anything else needs a layer before it."""
    if min(left, right) < 0:
        raise UserError("its padding is negative.")
    if left == right:
        return replace(conv, options=replace(conv.options, padding=left))
    if conv.options.stride == 1 and right == left + 1 and left + right == reach(conv):
        return replace(conv, options=replace(conv.options, padding="same"))
    return replace(conv, surroundings=replace(conv.surroundings, padding=(left, right)))


def padded_same(conv: Translation, length: int | None, odd_left: bool = False) -> Translation:
    """Just enough padding for ⌈length / stride⌉ outputs. With a stride it depends on the length."""
    stride = conv.options.stride

    def sides(length: int) -> tuple[int, int]:
        total = max(reach(conv) - (length - 1) % stride, 0)
        left = (total + odd_left) // 2
        return left, total - left

    most, least = sides(1), sides(stride)
    if most[0] == least[0]:  # The windows start alike, and spare zeros on the right do no harm.
        return padded(conv, *most)
    length = length or stride
    return padded(conv, *sides(length)).noting(
        f"With stride {stride}, 'same' padding depends on the input's length. This one is right "
        f"for the lengths that leave {length % stride} when divided by {stride}."
    )
