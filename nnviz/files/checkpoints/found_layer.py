"""Telling a layer's class and options from the names and shapes of its tensors."""

import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from typing import Any

from nnviz.core.arrays import Array
from nnviz.core.errors import UserError
from nnviz.files import limits
from nnviz.files.checkpoints import attention, memories, wording
from nnviz.files.checkpoints.contents import NOT_A_TENSOR, Described, Stated, Unusable
from nnviz.files.source import parsing
from nnviz.files.stored import InMemory, Tensor
from nnviz.layers.catalog import LAYERS
from nnviz.layers.layer import Layer
from nnviz.layers.memory.mamba import Mamba
from nnviz.layers.recurrent.adapted import Adaptation, Adapted
from nnviz.models.foreign.translation import Surroundings

RECURRENT_KEY = re.compile(r"(weight_(ih|hh|hr)|bias_(ih|hh))(_l\d+(_reverse)?)?")
PARAMETER = re.compile(rf"weight|bias|{RECURRENT_KEY.pattern}|{attention.KEY.pattern}")
_BY_GATE_COUNT = {1: "RNN", 3: "GRU", 4: "LSTM"}
# Shapes cannot tell these options. They cannot tell dropout either, but eval mode has none.
_NOT_IN_SHAPES = (
    *("stride", "padding", "dilation", "groups", "padding_mode"),
    *("num_heads", "nonlinearity", "batch_first"),
)
_NO_DEFAULT = ("num_heads",)  # Any value would be a guess, so the user must give these.


@dataclass(frozen=True, eq=False)
class FoundLayer:
    """A layer in a checkpoint. Its weights stay in the file until `build`."""

    layer: type[Layer[Any]]
    options: Any  # Each unknown option has PyTorch's default here, or else holds a place.
    unknown: tuple[str, ...]
    tensors: Mapping[str, Tensor] = field(repr=False)
    seed: int | None = None
    note: str = ""  # This says what was assumed, and which keys under its prefix go unused.
    surroundings: Surroundings = field(default_factory=Surroundings)
    adaptation: Adaptation = field(default_factory=Adaptation)
    states: Sequence[Array] = field(default=(), repr=False)  # The file has it start from these.

    @classmethod
    def from_stated(cls, stated: Stated) -> "FoundLayer":
        twin = stated.translation
        tensors = {name: InMemory(each) for name, each in twin.weights.items()}
        note = " ".join(twin.notes)
        around = twin.surroundings, twin.adaptation, twin.states
        return cls(twin.layer, twin.options, stated.unknown, tensors, None, note, *around)

    @property
    def parameter_count(self) -> int:
        return sum(math.prod(tensor.shape) for tensor in self.tensors.values())

    @property
    def needed(self) -> tuple[str, ...]:
        """The unknown options without which it cannot be built."""
        return tuple(name for name in self.unknown if name in _NO_DEFAULT)

    def assumptions(self) -> str:
        """What `build` takes for granted if it gets only the answers that it needs."""
        assumed = {k: getattr(self.options, k) for k in self.unknown if k not in self.needed}
        shape = self.tensors["weight"].shape if "padding_mode" in assumed else ()
        # A ConvTranspose1d has the same keys, and only a bias of another size gives it away.
        may_be_transposed = bool(shape) and ("bias" not in self.tensors or shape[0] == shape[1])
        return wording.assumptions(assumed, may_be_transposed)

    def cost(self) -> int:
        """The bytes that `build` reads or unpacks."""
        return sum(tensor.cost() for tensor in self.tensors.values())

    def options_with(self, **answers: Any) -> Any:
        """The options, completed by `answers`. It reads no weights."""
        known = asdict(self.options)
        if "groups" in answers and "groups" in self.unknown:
            groups = self.options.specs()["groups"].check("groups", answers["groups"])
            known["in_channels"] *= groups
        for name, value in answers.items():
            if name not in known:
                raise UserError(f"{self.layer.__name__} has no option {name!r}.")
            if name not in self.unknown and value != known[name]:
                raise UserError(f"The file fixes {name}={known[name]!r}; it cannot be {value!r}.")
        return replace(self.options, **known | answers)

    def build(self, **answers: Any) -> Any:
        """The module, in eval mode. An unknown option that is not answered keeps its default."""
        if missing := [name for name in self.needed if name not in answers]:
            raise UserError(f"No file of weights holds {missing[0]}. Give it as in your model.")
        options = self.options_with(**answers)
        limits.check_unpacked(self.cost())
        weights = {name: tensor.read() for name, tensor in self.tensors.items()}
        layer = self.layer.from_weights(options, weights, self.seed)
        if self.adaptation or self.states:
            return Adapted(layer, self.adaptation, *self.states).eval()
        return self.surroundings.around(layer).eval()


def infer(tensors: Mapping[str, Tensor], described: Described | None) -> FoundLayer | None:
    """The layer that owns these tensors, which are named without their prefix.

    Returns None if they are something else, and raises UserError if they look like a layer but
    do not make one.
    """
    own = _parameters(tensors)
    if not own:
        return None
    for name, tensor in own.items():
        if isinstance(tensor, Unusable):
            raise UserError(f"{name} {tensor.cause}")
    if described and described.class_name in LAYERS:
        layer, options = LAYERS[described.class_name], None
    elif memories.is_memory(own):
        layer, options = Mamba, memories.mamba_options(own)
    elif attention.is_attention(own):
        layer, options = attention.layer_and_options(own)
    else:  # The description may name someone's subclass, and then the shapes tell its base.
        layer, options = _convolution(own) if "weight" in own else _recurrent(own)
    unknown = tuple(name for name in _NOT_IN_SHAPES if name in layer.options_type.specs())
    if described:
        with parsing("its description of the module"):
            options, unknown = layer.options_type(**described.options), ()
    _check_shapes(layer, options, own)
    return FoundLayer(layer, options, unknown, own, described.seed if described else None)


def _parameters(tensors: Mapping[str, Tensor]) -> dict[str, Tensor]:
    """The tensors that are named as the parameters of a layer that nnviz opens, if it is one."""
    if memories.is_memory(tensors):
        return dict(tensors)
    if attention.is_attention(tensors):
        return attention.parameters(tensors)
    named = {
        name: each
        for name, each in tensors.items()
        if PARAMETER.fullmatch(name) and each is not NOT_A_TENSOR
    }
    if any(map(RECURRENT_KEY.fullmatch, named)):
        # A cell of someone's own design often has a single `bias`. It stays, and fails the check.
        return {name: each for name, each in named.items() if name != "weight"}
    weight = named.get("weight")
    shape_is_unknown = isinstance(weight, Unusable) and not weight.shape
    return named if weight and (len(weight.shape) == 3 or shape_is_unknown) else {}


def _convolution(tensors: Mapping[str, Tensor]) -> tuple[type[Layer[Any]], Any]:
    out_channels, in_channels, kernel_size = tensors["weight"].shape
    layer = LAYERS["Conv1d"]
    return layer, layer.options_type(in_channels, out_channels, kernel_size, bias="bias" in tensors)


def _recurrent(tensors: Mapping[str, Tensor]) -> tuple[type[Layer[Any]], Any]:
    is_cell = "weight_ih" in tensors or "weight_hh" in tensors
    end = "" if is_cell else "_l0"

    def matrix(name: str) -> tuple[int, ...]:
        if name + end not in tensors:
            raise UserError(f"{name + end} is missing.")
        if len(shape := tensors[name + end].shape) != 2 or min(shape) < 1:
            raise UserError(f"{name + end} has shape {shape}, and should be a matrix.")
        return shape

    rows, width = matrix("weight_hh")
    options = {"input_size": matrix("weight_ih")[1], "bias": f"bias_ih{end}" in tensors}
    if "weight_hr_l0" in tensors and not is_cell:
        name, options["hidden_size"], options["proj_size"] = "LSTM", matrix("weight_hr")[1], width
    elif rows % width == 0 and rows // width in _BY_GATE_COUNT:
        name, options["hidden_size"] = _BY_GATE_COUNT[rows // width], width
    else:
        raise UserError(f"weight_hh{end} has shape {(rows, width)}, which is not 1, 3 or 4 gates.")
    if not is_cell:
        options["bidirectional"] = "weight_ih_l0_reverse" in tensors
        options["num_layers"] = sum(f"weight_ih_l{n}" in tensors for n in range(len(tensors)))
    layer = LAYERS[f"{name}Cell" if is_cell else name]
    return layer, layer.options_type(**options)


def _check_shapes(layer: type[Layer[Any]], options: Any, tensors: Mapping[str, Tensor]) -> None:
    spare = set(tensors)
    for name, shape in layer.parameter_shapes(options):
        if name not in tensors or tensors[name].shape != shape:
            given = f"has shape {tensors[name].shape}" if name in tensors else "is missing"
            raise UserError(f"{name} {given}, but this {layer.__name__} needs it as {shape}.")
        spare.remove(name)
    if spare:
        raise UserError(f"this {layer.__name__} has no place for {min(spare)}.")
