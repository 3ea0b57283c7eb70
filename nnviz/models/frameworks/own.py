"""Capturing a model that is made of nnviz's own modules."""

from collections.abc import Iterable, Mapping, Sequence
from contextlib import nullcontext
from contextvars import copy_context
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from nnviz.core.arrays import Array
from nnviz.core.convert import as_copy
from nnviz.core.errors import UserError
from nnviz.core.module import WATCHER, Module
from nnviz.layers.layer import Layer
from nnviz.models.call import Call
from nnviz.models.frameworks import own_layers
from nnviz.models.frameworks.borrowing import Undo, keep_attributes
from nnviz.models.frameworks.live_model import (
    Between,
    Input,
    LiveModel,
    in_signature_order,
    names_of,
    owner_and_method,
)
from nnviz.models.frameworks.understudy import Understudy, own_understudy
from nnviz.models.nesting import is_array, leaves, mapped, named_leaves
from nnviz.models.recorder import Recorder, StackFrame
from nnviz.models.structure import shadow as sh
from nnviz.models.structure.follower import Follower, Making, Mark
from nnviz.models.structure.numpy_follower import FOLLOWER, NumpyFollower


class OwnModel(LiveModel):
    @staticmethod
    def takes(model: object) -> bool:
        return isinstance(owner_and_method(model)[0], Module)

    def __init__(self, model: Any, args: Sequence[Any], kwargs: Mapping[str, Any]) -> None:
        self._model, self._method = owner_and_method(model)
        self.title = self._model.name()
        function = self._model.forward if self._method == "__call__" else model
        args, kwargs = list(args), in_signature_order(function, kwargs)
        if not args and not kwargs:
            raise UserError("capture needs the model's input, as in capture(model, x).")
        holder, first = (args, 0) if args else (kwargs, next(iter(kwargs)))
        if not leaves(holder[first]):  # type: ignore[index]
            holder[first] = as_copy(holder[first], "The model's first input")  # type: ignore[index]
        self._arguments = mapped((args, kwargs), np.array)
        found = named_leaves(self._arguments)
        self.inputs = [Input(names_of(path, function), array) for path, array in found]

    def parts(self) -> Iterable[object]:
        return list(self._model.modules())

    def understudy(self, name: str, twin: Layer[Any]) -> Understudy | None:
        return own_understudy(dict(self._model.named_modules()).get(name), twin)

    def _run(
        self, changed: Mapping[int, Array], recorder: Recorder, between: Between, undo: Undo
    ) -> Any:
        arrays = [changed.get(n, each.array).copy() for n, each in enumerate(self.inputs)]
        shapes, held = [each.shape for each in arrays], []
        for module in self._model.modules():
            keep_attributes(module, undo)
            held += _keep_values(module, undo)
        names = {id(module): name for name, module in self._model.named_modules()}
        context, recorder.follower = copy_context(), Follower(shapes)
        context.run(WATCHER.set, partial(_watched, recorder, names))
        if between:
            args, kwargs = mapped(self._arguments, np.array)
            unrecorded = copy_context()
            unrecorded.run(WATCHER.set, partial(_watched, Recorder({}, keeps=False), names))
            unrecorded.run(getattr(self._model, self._method), *args, **kwargs)
            between()
        if recorder.follows:
            recorder.follower = follower = NumpyFollower(shapes, [*held, *self._model.parameters()])
            context.run(FOLLOWER.set, follower)
            arrays = [
                follower.followed(x, Mark(sh.of_input(n, x.shape))) for n, x in enumerate(arrays)
            ]
        args, kwargs = mapped(self._arguments, lambda _: arrays.pop(0))
        output = context.run(getattr(self._model, self._method), *args, **kwargs)
        recorder.output_marks = list(map(recorder.follower.mark_of, leaves(output)))
        return mapped(output, np.array)


def _keep_values(module: Module, undo: Undo) -> list[Array]:
    arrays = [*filter(is_array, vars(module).values()), *module.buffers(recurse=False)]
    if getattr(module, "max_norm", None):  # Such an Embedding rescales the rows that it reads.
        arrays += module.parameters(recurse=False)
    undo += [partial(np.copyto, each, each.copy()) for each in arrays if each.flags.writeable]
    return arrays


def _watched(
    recorder: Recorder, names: Mapping[int, str], module: Module, args: Any, kwargs: Any
) -> Any:
    """Makes a call, and reports it if it is a layer's or if it called no other module.

    A layer that the model makes on the way has no name, so it is followed but not listed.
    """
    name, follower = names.get(id(module)), recorder.follower
    layer = module if isinstance(module, Layer) and not module.is_block else None
    is_wanted = (layer is not None and recorder.follows) if name is None else recorder.wants(name)
    if not is_wanted:
        return module.forward(*args, **kwargs)
    arrays = leaves(given := (args, kwargs))
    x, fed_by = (np.array(arrays[0]), follower.making_of(arrays[0])) if arrays else (None, Making())
    with nullcontext(StackFrame("")) if name is None else recorder.inside(name) as frame:
        # A layer is followed by its declared layout, and so gets plain arrays.
        args, kwargs = given if layer is None else mapped(given, np.asarray)
        returned = module.forward(*args, **kwargs)
    if not (results := leaves(mapped(returned, np.array))):
        return returned
    call = Call(name or "", module.name(), x, results, fed_by=fed_by)
    if layer is not None:
        call = own_layers.with_recipe(call, recorder, layer, given)
        if isinstance(follower, NumpyFollower):
            call, waiting = own_layers.followed(call, given, follower)
            returned = mapped(
                returned, lambda each: follower.followed(np.array(each), waiting.pop(0))
            )
    if name is None:
        return returned
    count = recorder.once((name, "parameters"), lambda: sum(p.size for p in module.parameters()))
    old = leaves(returned)
    call = replace(call, mark=follower.mark_of(old[0]), parameters=count)
    if frame.has_parts and layer is None:
        recorder.add_block(frame, call)
    elif (changed := recorder.add(call, old)) is not None:
        returned = mapped(returned, lambda each: np.array(changed.pop(0)).view(type(each)))
        recorder.carry_over(old, leaves(returned))
    return returned
