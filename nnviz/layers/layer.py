"""A module that is defined by an options object."""

import inspect
import math
import threading
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import chain
from types import MappingProxyType
from typing import Any, ClassVar, Generic, NamedTuple, Self, TypeVar

import numpy as np
from numpy.typing import ArrayLike

from nnviz.core import seeding
from nnviz.core.arrays import Array, freeze, frozen_copies
from nnviz.core.convert import Dtype, as_array, as_dtype, as_seed, check_device
from nnviz.core.docstrings import with_arguments
from nnviz.core.errors import UserError
from nnviz.core.hooks import Force, GateHook
from nnviz.core.module import Module
from nnviz.core.options import Options
from nnviz.core.parameter import Parameter
from nnviz.display.scene import Place
from nnviz.display.trace import Trace
from nnviz.layers.trace import LayerTrace, Origin

OptionsT = TypeVar("OptionsT", bound=Options)
Shapes = Iterator[tuple[str, tuple[int, ...]]]
Label = tuple[str, int]  # This says what an index stands for, as ("f", 1) for forget gate 1.

# Reading a gradient and writing back its sum are two steps, and threads could come between them.
_accumulating = threading.Lock()


class Traits(NamedTuple):
    """What a page must know of a kind of layer before it has built one."""

    takes_lengths: bool = False  # Each batch row can end at a step of its own.
    has_places: bool = False  # Some options give it several layers or directions.
    attends: bool = False  # It is an attention, so its places are heads and it has no gates.
    is_dense: bool = False  # Each result weighs the whole last axis, and stands for no one place.
    only_trains: bool = False  # In eval mode, it hands its input on unchanged.
    place_word: str = "layer"  # This is what one of its places is called.
    unit_result: str = "hidden"  # In a layer with gates, a unit is silent while this is held at 0.


def numbered(word: str, count: int) -> list[Label]:
    return [(word, number) for number in range(count)]


class Layer(Module, Generic[OptionsT]):
    """Takes its options' fields as constructor arguments and shows them as attributes."""

    options_type: ClassVar[type[Any]]
    has_weights: ClassVar[bool] = True
    only_moves: ClassVar[bool] = False  # Such a layer computes nothing, and rearranges its input.
    is_block: ClassVar[bool] = False  # A run records the layers within such a one, and not itself.
    channels_option: ClassVar[str | None] = None  # This option must equal the input's channels.
    # The class that declared the options. A user's subclass inherits it, and so its behaviour.
    _declared: ClassVar[type["Layer[Any]"]]
    _options: OptionsT
    _is_snapshot = False
    _built_for: object = None  # The parameters were built from these options.

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        if "options_type" in vars(cls):
            cls._declared = cls
            # The signature lets help() and editors list the real arguments.
            options = inspect.signature(cls.options_type).parameters.values()
            arguments = [each for each in options if each.kind != each.KEYWORD_ONLY]
            for name in cls._keywords():
                arguments.append(
                    inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=None)
                )
            arguments += [each for each in options if each.kind == each.KEYWORD_ONLY]
            cls.__signature__ = inspect.Signature(arguments)  # type: ignore[attr-defined]
            if cls.__doc__:
                cls.__doc__ = with_arguments(cls.__doc__, cls.options_type, arguments)

    @classmethod
    def _keywords(cls) -> tuple[str, ...]:
        """What the constructor takes besides the options."""
        return ("device", "dtype", "seed") if cls.has_weights else ()

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        extra = {name: kwargs.pop(name, None) for name in self._keywords()}
        check_device(extra.get("device"))
        self._start(self.options_type(*args, **kwargs), extra.get("seed"), extra.get("dtype"))
        self.reset()

    def _start(self, options: OptionsT, seed: object, dtype: object) -> None:
        Module.__init__(self)
        self.seed = as_seed(seed)
        self.dtype: Dtype | None = as_dtype(dtype) if self.has_weights else None
        self._built: dict[str, tuple[int, ...]] = {}
        self.options = options

    @classmethod
    def sequence_form(cls) -> type["Layer[Any]"]:
        """The class that runs these weights over a whole sequence, and so shares its presets."""
        return cls

    @classmethod
    def from_options(cls, options: OptionsT, **keywords: Any) -> Self:
        """The layer with these options; `seed` and `dtype` as in the constructor.

        >>> GRU.from_options(GRUOptions(2, 4, num_layers=3), seed=1)
        GRU(2, 4, num_layers=3)
        """
        return cls(**cls._checked(options).as_dict(), **keywords)

    @classmethod
    def from_weights(
        cls, options: OptionsT, weights: Mapping[str, Array], seed: int | None = None
    ) -> Self:
        """The layer around copies of `weights`. Options from a file allocate nothing else."""
        found, buffer_shapes = {}, dict(cls.buffer_shapes(cls._checked(options)))
        # A file may claim a trillion layers, so the shapes are made one at a time.
        for name, shape in chain(cls.parameter_shapes(options), buffer_shapes.items()):
            if name not in weights or weights[name].shape != shape:
                given = f"has shape {weights[name].shape}" if name in weights else "is missing"
                raise UserError(f"{name} {given}, but {options} needs it with shape {shape}.")
            found[name] = weights[name]
        double = any(array.dtype == np.float64 for array in found.values())
        layer = cls.__new__(cls)
        layer._start(options, seed, np.float64 if double else np.float32)
        layer._install({name: each for name, each in found.items() if name not in buffer_shapes})
        for name, shape in buffer_shapes.items():
            layer.register_buffer(name, found[name].astype(layer.dtype if shape else np.int64))
        return layer

    @classmethod
    def _checked(cls, options: OptionsT) -> OptionsT:
        if type(options) is not cls.options_type:
            wanted, given = cls.options_type.__name__, type(options).__name__
            raise UserError(f"{cls.__name__} takes {wanted}, not {given}.")
        return options

    @classmethod
    def parameter_shapes(cls, options: OptionsT) -> Shapes:
        """Names and shapes, in PyTorch's order of registration."""
        return iter(())

    @classmethod
    def buffer_shapes(cls, options: OptionsT) -> Shapes:
        """Those of the arrays that it keeps but does not learn. One with no axes is a count."""
        return iter(())

    def _parameter(self, name: str) -> Parameter:
        return self._parameters[name]  # type: ignore[return-value]

    def _fan_in(self) -> int:
        """Initial values lie within ±1/√fan_in."""
        return int(np.prod(self._built["weight"][1:]))

    @property
    def options(self) -> OptionsT:
        return self._options

    @options.setter
    def options(self, options: OptionsT) -> None:
        self._set_options(self._checked(options))

    def _set_options(self, options: OptionsT) -> None:
        self._options = options

    def __getattr__(self, name: str) -> Any:
        is_member = any(
            name in self.__dict__.get(each, ()) for each in ("_parameters", "_children")
        )
        if not is_member and name in self.options_type.specs():
            return self._option(name)
        return super().__getattr__(name)

    def _option(self, name: str) -> Any:
        """An option as PyTorch's attribute of that name reads."""
        return getattr(self.options, name)

    def __setattr__(self, name: str, value: Any) -> None:
        is_member = name in self._parameters or name in self._children
        if not is_member and name in self.options_type.specs():
            self.options = replace(self.options, **{name: value})
        else:
            super().__setattr__(name, value)

    def register_parameter(self, name: str, value: ArrayLike | None) -> Parameter | None:
        if name not in self._built:
            return super().register_parameter(name, value)
        setattr(self, name, value)  # This checks the shape, which the options fix.
        return self._parameters[name]

    def _install(self, values: Mapping[str, Array]) -> None:
        added = {name: each for name, each in self._parameters.items() if name not in self._built}
        own = {name: Parameter(as_array(each, name, self.dtype)) for name, each in values.items()}
        self._parameters = {**own, **added}
        self._built = {name: each.shape for name, each in own.items()}
        self._built_for = self.options

    def _draw(self, source: np.random.RandomState) -> None:
        for name, shape in self._built.items():
            self._parameter(name)[...] = seeding.draw(source, shape, self._fan_in() ** -0.5)

    def reset(self) -> None:
        shapes = self.parameter_shapes(self.options)
        self._install({name: np.zeros(shape, self.dtype) for name, shape in shapes})
        self._draw_anew()
        self._reset_children("reset")

    def reset_parameters(self) -> None:
        self._check_fit()
        self._draw_anew()
        self._reset_children("reset_parameters")

    def _draw_anew(self) -> None:
        if self.has_weights:
            self._draw(seeding.generator(self.seed))

    def _reset_children(self, method: str) -> None:
        getattr(Module, method)(self)

    def _convert(self, dtype: Dtype, parameters: Mapping[int, Parameter]) -> None:
        super()._convert(dtype, parameters)
        if self.has_weights:
            self.dtype = dtype

    def _check_fit(self) -> None:
        if self._options is self._built_for:
            return
        needed = dict(self.parameter_shapes(self.options))
        if needed != self._built:
            name = next(k for k in needed | self._built if needed.get(k) != self._built.get(k))
            raise UserError(
                f"The options changed and the parameters no longer fit: {name} is "
                f"{self._built.get(name, 'absent')} and should be {needed.get(name, 'absent')}. "
                "Call reset() to rebuild them."
            )

    def _weights(self, keep: bool) -> Mapping[str, Array]:
        """The parameters as plain arrays; with `keep`, as a trace's own copies."""
        self._check_fit()
        own = {name: np.asarray(self._parameter(name)) for name in self._built}
        return MappingProxyType(frozen_copies(own) if keep and not self._is_snapshot else own)

    def _input(self, x: ArrayLike, keep: bool) -> Array:
        array = as_array(x, "The input", self.dtype)
        # A run's arrays are read-only copies already, so its traces share them.
        is_shared = self._is_snapshot and not array.flags.writeable and array.flags.owndata
        return freeze(array.copy()) if keep and not is_shared else array

    def _origin(self) -> Origin:
        return Origin(self._declared, self.seed, self.training)

    def _check_trace(self, trace: Trace) -> None:
        if not isinstance(trace, LayerTrace) or trace.origin.layer is not self._declared:
            raise UserError(f"backward needs the result of {self.name()}.trace, not {trace!r:.80}.")
        if not self._has_parameters_of(trace):
            raise UserError(f"This trace is of {trace.options}, which does not fit {self!r}.")

    def _has_parameters_of(self, trace: LayerTrace) -> bool:
        return {name: each.shape for name, each in trace.parameters.items()} == self._built

    def _accumulate(self, grads: Mapping[str, Array]) -> None:
        for name, grad in grads.items():
            parameter = self._parameter(name)
            with _accumulating, np.errstate(all="ignore"):
                total = grad if parameter.grad is None else parameter.grad + grad
                parameter.grad = np.array(total, parameter.dtype, order="C")

    # A page runs any layer through the next methods, whatever axes the layer itself takes.

    @classmethod
    def workload(cls, options: OptionsT, steps: int, batch: int, channels: int) -> dict[str, int]:
        """What a trace of such an input would take, under the names of the app's limits."""
        raise NotImplementedError

    @classmethod
    def traits(cls) -> Traits:
        return Traits()

    def zero_states(self, batch: int) -> dict[str, Array]:
        """Each initial state by name, as (layers × directions, batch, units)."""
        return {}

    def axis_labels(self, name: str, shape: tuple[int, ...]) -> list[list[Label]]:
        """For each axis of a parameter or an initial state, what each index stands for."""
        return list(map(numbered, ("out", "in", "tap"), shape))

    def check_force(self, force: Force) -> None:
        raise UserError(f"{self.name()} has no gate to force.")

    def trace_signal(
        self,
        signal: Array,
        states: Sequence[Array] = (),
        lengths: Sequence[float] | None = None,
        forces: Sequence[Force] = (),
    ) -> LayerTrace:
        """The trace of (batch, channels, steps). A layer that takes other axes overrides this."""
        return self.trace(signal)

    def _key_mark(self) -> str:
        return "".join(f":{name}={value}" for name, value in self.options.beyond_pytorch().items())

    # A whole model's run repeats the calls of any layer through the next methods.

    @classmethod
    def snapshot(cls, options: OptionsT, weights: Mapping[str, Array]) -> "Layer[Any]":
        """The plain layer around read-only copies of `weights`, which all its traces share."""
        layer = cls._declared.from_weights(options, weights).eval()
        for parameter in layer.parameters():
            freeze(parameter)
        layer._is_snapshot = True
        return layer

    def rows_read(self, inputs: Sequence[Array]) -> Array | None:
        """Of a layer that looks its input up in a table, the rows that these calls need."""
        return None

    @classmethod
    def of_rows(cls, options: OptionsT, ids: Array, rows: Array) -> "Layer[Any]":
        """The snapshot of such a layer, from only these rows of its table."""
        raise UserError(f"{cls.__name__} has no table of rows.")

    def values_of_call(self, shape: tuple[int, ...]) -> int:
        """About how many numbers the trace of an input of this shape, in its own axes, takes."""
        *rows, channels, steps = (1, 1, *shape)
        work = self.workload(self.options, steps, math.prod(rows), channels)
        return max(work.get(key, 0) for key in ("recorded values", "padded values", "taps"))

    def workload_of_call(self, shape: tuple[int, ...], values: tuple[int, ...]) -> dict[str, int]:
        """Of a layer that looks up a second sequence, `workload` for these two shapes."""
        return {}

    def places(self) -> list[Place]:
        """Each layer and direction that a call runs through."""
        return [(0, False)]

    def places_of_call(self, shape: tuple[int, ...]) -> list[Place]:
        """The same for an input of this shape, which may be all that tells them."""
        return self.places()

    def hookable(self) -> list[str]:
        """The quantities within the layer that take a hook."""
        return []

    def silenceable(self) -> "Layer[Any] | None":
        """A writable copy that computes the same, if `silencing_rows` can hold its units at 0."""
        return None

    def silencing_rows(self, place: Place, unit: int) -> list[tuple[str, int, float]]:
        """Each parameter's name, a row of it, and the value that this row must have."""
        raise NotImplementedError

    def gate_hooks(self) -> list[tuple[str, GateHook]]:
        """The hooks that are registered, each with the name of its quantity."""
        return []

    def joined_steps(self, parts: Sequence[Array]) -> Array | None:
        """The inputs or outputs of successive calls as one sequence, if the layer can carry on."""
        return None

    def trace_call(
        self,
        x: Array,
        states: Sequence[Array] = (),
        lengths: Array | None = None,
        joined: bool = False,
        hooks: Sequence[tuple[str, GateHook]] = (),
    ) -> LayerTrace:
        """The trace of a call in the layer's own axes. With `joined`, x is from `joined_steps`."""
        return self.trace(x)

    def _description(self) -> dict[str, Any]:
        self._check_fit()
        return super()._description() | {"options": self.options.as_dict(), "seed": self.seed}

    @classmethod
    def _from_description(cls, description: Mapping[str, Any], own: Mapping[str, Array]) -> Self:
        options = cls.options_type(**description["options"])
        return cls.from_weights(options, own, description["seed"])
