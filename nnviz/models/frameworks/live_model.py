"""The one interface between nnviz and a framework."""

import inspect
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple

from nnviz.core.arrays import Array
from nnviz.core.errors import UserError
from nnviz.core.listing import long_list
from nnviz.layers.layer import Layer
from nnviz.models.frameworks.borrowing import Undo, borrowing
from nnviz.models.frameworks.understudy import Understudy
from nnviz.models.nesting import Path
from nnviz.models.recorder import Recorder
from nnviz.models.structure.readout import DeclaredAnswer

Between = Callable[[], None] | None
RunModel = Callable[[Mapping[int, Array], Recorder], Any]  # It does what `LiveModel.run` does.


class Input(NamedTuple):
    """One of the arrays among a model's arguments."""

    names: list[str]  # `capture` takes any of these as its `input`.
    array: Array


class Declared(NamedTuple):
    """What a framework says of a model, so that nobody has to tell or to find it out."""

    batch_axis: int | None = None
    labels: Sequence[str] | None = None
    answer: DeclaredAnswer | None = None


class LiveModel(ABC):
    """A model together with the arguments that it was captured on, ready to be run again."""

    title: str  # The model's class or file.
    inputs: Sequence[Input]
    declared = Declared()

    @staticmethod
    @abstractmethod
    def takes(model: object) -> bool:
        """Whether the model belongs to this framework. It must not import the framework."""

    @abstractmethod
    def __init__(self, model: Any, args: Sequence[Any], kwargs: Mapping[str, Any]) -> None:
        """`model` may also be one of a model's methods."""

    def run(self, changed: Mapping[int, Array], recorder: Recorder, between: Between = None) -> Any:
        """The model's output as NumPy arrays, with `changed` in place of those inputs.

        Each call of a layer goes to `recorder.add`, and the model goes on with whatever that
        returns. The model is left as it was. With `between`, an unrecorded call comes first, and
        then that function.
        """
        return borrowing(partial(self._run, changed, recorder, between))

    @abstractmethod
    def _run(
        self, changed: Mapping[int, Array], recorder: Recorder, between: Between, undo: Undo
    ) -> Any:
        """The pass itself. It adds to `undo` whatever takes back its changes to the model."""

    def parts(self) -> Iterable[object]:
        """The modules or layers, whose attributes could hold a state."""
        return ()

    def understudy(self, name: str, twin: Layer[Any]) -> Understudy | None:
        """A copy of `twin` that can take the calls of this module, if the framework has one."""
        return None

    def take_list_as_input(self, numbers: Sequence[int]) -> None:  # noqa: B027
        """Count an argument that lists just these numbers among the inputs, so that it can change.

        A check must shorten the rows' lengths if the model unpacks by them, as only PyTorch does.
        """

    def input_named(self, given: object) -> int:
        for exactly in True, False:
            found = [
                number
                for number, each in enumerate(self.inputs)
                if any(_fits(name, str(given), exactly) for name in each.names)
            ]
            if len(found) == 1:
                return found[0]
        names = [each.names[0] for each in self.inputs]
        raise UserError(f"input must name one of {long_list(names)}, and not {given!r:.60}.")


def _fits(name: str, given: str, exactly: bool) -> bool:
    return name == given if exactly else name.endswith(f".{given}") or name.startswith(f"{given}.")


def owner_and_method(model: Any) -> tuple[Any, str]:
    """For `model.generate`, the model and "generate"."""
    if not inspect.ismethod(model):
        return model, "__call__"
    owner = model.__self__
    # A decorator may have renamed the function, so the name is the one that leads to it.
    for name in (model.__name__, *dir(type(owner))):
        if getattr(type(owner), name, None) is model.__func__:
            return owner, name
    return owner, model.__name__


def _parameters_of(function: Callable[..., Any]) -> list[str]:
    try:
        parameters = inspect.signature(function).parameters.values()
    except (TypeError, ValueError):
        return []
    return [
        each.name for each in parameters if each.kind not in (each.VAR_POSITIONAL, each.VAR_KEYWORD)
    ]


def in_signature_order(forward: Callable[..., Any], kwargs: Mapping[str, Any]) -> dict[str, Any]:
    """Keyword arguments as the function lists them, so that its first input comes first."""
    return {name: kwargs[name] for name in _parameters_of(forward) if name in kwargs} | dict(kwargs)


def names_of(path: Path, function: Callable[..., Any]) -> list[str]:
    """For a path within (args, kwargs): with the argument's name, and with its position."""
    _, first, *rest = path
    parameters = _parameters_of(function)
    if isinstance(first, int):
        firsts = [*parameters[first : first + 1], first]
    else:
        firsts = [first, *([parameters.index(first)] if first in parameters else [])]
    return [".".join(map(str, (each, *rest))) for each in firsts]


def argument(args: Sequence[Any], kwargs: Mapping[str, Any], index: int, name: str) -> Any:
    return args[index] if len(args) > index else kwargs.get(name)
