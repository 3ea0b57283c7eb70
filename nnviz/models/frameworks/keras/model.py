"""Capturing a live Keras 3 model, by standing in for each layer's `call` during one pass."""

import inspect
import math
import sys
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import nullcontext
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from nnviz.core.arrays import Array
from nnviz.core.errors import UserError
from nnviz.models.call import Call
from nnviz.models.frameworks.borrowing import Undo, keep_attributes
from nnviz.models.frameworks.foreign_call import LINEAR_PART, Given, Plan, report
from nnviz.models.frameworks.keras import attention, layouts
from nnviz.models.frameworks.keras.plans import (
    Planner,
    is_built_in,
    is_tensor,
    known_class,
    loaded_keras,
    norm_or_activation,
    precision_of,
    to_array,
    with_arrays,
)
from nnviz.models.frameworks.live_model import (
    Between,
    Declared,
    Input,
    LiveModel,
    in_signature_order,
    names_of,
    owner_and_method,
)
from nnviz.models.frameworks.pytorch.attention.finder import Finder, Known
from nnviz.models.frameworks.pytorch.guard import compute_exactly, keep_random_state, stop_gradients
from nnviz.models.nesting import leaves, mapped, named_leaves
from nnviz.models.recorder import Recorder
from nnviz.models.structure import shadow as sh
from nnviz.models.structure.follower import CONSTANT, Follower, Mark
from nnviz.models.structure.torch_follower import TorchFollower


class KerasModel(LiveModel):
    declared = Declared(batch_axis=0)

    @staticmethod
    def takes(model: object) -> bool:
        is_keras_3 = hasattr(sys.modules.get("keras"), "ops")
        return is_keras_3 and isinstance(owner_and_method(model)[0], loaded_keras().layers.Layer)

    def __init__(self, model: Any, args: Sequence[Any], kwargs: Mapping[str, Any]) -> None:
        self._model, self._method = owner_and_method(model)
        # These would run a compiled loop over batches, and give what a plain call gives.
        if self._method in ("call", "predict", "predict_on_batch"):
            self._method, kwargs = "__call__", {k: v for k, v in kwargs.items() if k != "verbose"}
        if not self._model.built and self._method == "__call__":
            raise UserError(f"{self._model.name!r} has no weights yet. Call the model once first.")
        self.title, self._known = self._model.name, Known()
        function = self._model.call if self._method == "__call__" else model
        self._arguments = _as_arrays((list(args), in_signature_order(function, kwargs)))
        self.inputs = [
            Input(names_of(path, function), x) for path, x in named_leaves(self._arguments)
        ]
        if not self.inputs:
            raise UserError("capture needs the model's input array, as in capture(model, x).")

    def parts(self) -> Iterable[object]:
        return list(self._model._flatten_layers())

    def _run(
        self, changed: Mapping[int, Array], recorder: Recorder, between: Between, undo: Undo
    ) -> Any:
        arrays = [changed.get(n, each.array).copy() for n, each in enumerate(self.inputs)]
        recorder.follower = Follower([each.shape for each in arrays])
        finder = attention.KerasFinder(recorder, (), self._known)
        if is_on_torch := loaded_keras().backend.backend() == "torch":
            stop_gradients(undo)
            keep_random_state(undo)
            compute_exactly(undo)
        _keep_variables(undo)
        for layer in self._model._flatten_layers():
            if not is_built_in(type(layer)):
                keep_attributes(layer, undo)
        if between:
            self._call(*mapped(self._arguments, np.array))
            between()
        if is_on_torch and finder.is_needed:
            arrays = _followed(arrays, recorder, finder, undo)
        args, kwargs = mapped(self._arguments, lambda _: arrays.pop(0))
        for layer in self._model._flatten_layers():
            # Keras sends the calls of a quantized layer to another method.
            call = "quantized_call" if layer.quantization_mode else "call"
            watcher = partial(_watched, recorder, finder, layer, layer is self._model)
            _stand_in(layer, call, watcher, undo)
            for name, each in attention.stand_ins(layer, recorder, finder).items():
                _stand_in(layer, name, each, undo)
        try:
            output = self._call(args, kwargs)
        except Exception:
            if recorder.failure:  # Keras rewrites the message of an error that passes through it.
                raise recorder.failure from None
            raise
        with recorder.reporting():
            recorder.output_marks = list(map(recorder.follower.mark_of, leaves(output, is_tensor)))
            return _as_arrays(output)

    def _call(self, args: Sequence[Any], kwargs: dict[str, Any]) -> Any:
        mode = {"training": False} if self._method == "__call__" else {}
        return getattr(self._model, self._method)(*args, **kwargs | mode)


def _followed(arrays: Sequence[Array], recorder: Recorder, finder: Finder, undo: Undo) -> list[Any]:
    recorder.follower = follower = TorchFollower(recorder.follower.shapes)
    tensors = list(map(loaded_keras().ops.convert_to_tensor, arrays))
    for number, tensor in enumerate(tensors if recorder.follows else ()):
        follower.set_mark(tensor, Mark(sh.of_input(number, follower.shapes[number])))
    finder.listen_through(follower, undo)
    follower.start(undo)
    return tensors


def _as_arrays(value: Any) -> Any:
    return mapped(value, to_array, is_tensor)


def _states_of(layer: Any) -> list[Any]:
    """The variables in which a stateful layer carries its state from one call to the next."""
    keras = loaded_keras()
    if isinstance(layer, keras.layers.Bidirectional):
        return _states_of(layer.forward_layer) + _states_of(layer.backward_layer)
    is_stateful = isinstance(layer, keras.layers.RNN) and layer.stateful
    return keras.tree.flatten(layer.states) if is_stateful else []


def _keep_variables(undo: Undo) -> None:
    """Within this scope, what this thread assigns to a variable never reaches the model."""
    scope = loaded_keras().StatelessScope()

    def leave() -> None:
        if hasattr(scope, "original_scope"):  # It has been entered.
            scope.__exit__()

    undo.append(leave)
    scope.__enter__()


def _stand_in(layer: Any, name: str, watcher: attention.StandIn, undo: Undo) -> None:
    held, real = vars(layer), getattr(layer, name)
    own = held.get(name)
    undo.append(partial(held.update, {name: own}) if own else partial(held.pop, name, None))
    held[name] = partial(watcher, real)


def _is_one_step(layer: Any) -> bool:
    """Whether the layers within this one are only its parts, as an LSTM's cell is."""
    keras = loaded_keras()
    if isinstance(layer, keras.layers.TimeDistributed):
        # Only a dense layer does to each step what it does to the whole sequence.
        return known_class(layer.layer) == "Dense"
    if attention.is_attention(layer) and not any(layer._flatten_layers(include_self=False)):
        return True
    is_plain = is_built_in(type(layer)) and not isinstance(layer, keras.Model)
    return is_plain or isinstance(layer, keras.layers.RNN) or known_class(layer) is not None


def _watched(
    recorder: Recorder,
    finder: Finder,
    layer: Any,
    is_the_model: bool,
    real: Callable[..., Any],
    /,
    *args: Any,
    **kwargs: Any,
) -> Any:
    """Reports a call of one of Keras's own layers, or of any other that calls none."""
    if not recorder.is_listening() or recorder.is_within_a_layer:
        return real(*args, **kwargs)
    follower, given = recorder.follower, inspect.signature(real).bind(*args, **kwargs).arguments
    with recorder.reporting():
        states = [to_array(each) for each in _states_of(layer)]
    is_declared = layouts.is_recurrent(layer, given)
    with (
        recorder.inside(layer.name, _is_one_step(layer)) as frame,
        follower.paused() if is_declared else nullcontext(),
    ):
        if isinstance(layer, loaded_keras().layers.TimeDistributed) and not frame.is_a_layer:
            returned = layouts.over_all_steps(layer, given)
        else:
            returned = real(*args, **kwargs)
    is_block = frame.has_parts and not frame.is_a_layer  # An attention is listed beside its layer.
    # An experiment hooks one layer, or the linear part of one, and needs no others.
    is_wanted = any(map(recorder.wants, (layer.name, layer.name + LINEAR_PART)))
    if not is_wanted or not (tensors := leaves(returned, is_tensor)) or (is_the_model and is_block):
        return returned
    with recorder.reporting():
        x = next(iter(leaves(given, is_tensor)), None)
        fed_by = CONSTANT if x is None else follower.mark_of(x)
        state = layouts.state_shadow(follower, given)
        if is_declared and recorder.follows:
            layouts.follow_recurrent(follower, layer, given, tensors)
        arguments, results = _as_arrays(given), list(map(to_array, tensors))
        if arguments.get("initial_state") is None:
            arguments["initial_state"] = states
        box = Call(
            name=layer.name,
            kind=type(layer).__name__,
            input=next(iter(leaves(arguments)), None),
            results=results,
            precision=precision_of(layer, tensors[0] if x is None else x),
            mark=follower.mark_of(tensors[0]),
            fed_by=fed_by.making,
            parameters=sum(math.prod(each.shape) for each in layer.weights),
        )
        if is_block:
            recorder.add_block(frame, box)
            return returned
        box, plan = _planned(recorder, layer, box, arguments)
        if frame.is_a_layer and (shut := attention.hidden_within(layer)):
            box = replace(box, doubt=f"{box.doubt} {shut}".strip(), attends=True)
        activation = getattr(getattr(layer, "layer", layer), "activation", None)
        function = getattr(activation, "__name__", "")
        changed = report(box, plan, recorder, Given(fed_by.shadow, state, function), tensors)
        if changed is None:
            return returned
        new = with_arrays(returned, changed)
        recorder.carry_over(tensors, leaves(new, is_tensor))
        if isinstance(follower, TorchFollower):
            for before, after in zip(tensors, leaves(new, is_tensor), strict=True):
                finder.trails.carry_over(before, after)
        return new


def _planned(
    recorder: Recorder, layer: Any, box: Call, arguments: Mapping[str, Any]
) -> tuple[Call, Plan | None]:
    """With no plan, the box says why, if its kind is one that nnviz knows."""
    layer = layer.layer if isinstance(layer, loaded_keras().layers.TimeDistributed) else layer
    if (x := box.input) is None:
        return box, None
    try:
        if (class_name := known_class(layer)) is None:
            return box, norm_or_activation(layer, x, arguments)
        key = id(layer), x.shape if "Conv" in class_name else ()
        planner = recorder.once(key, partial(Planner, layer, class_name, x.shape))
        return box, planner.plan(x, arguments, box.results)
    except UserError as error:
        return replace(box, doubt=f"nnviz cannot compute it exactly: {error}"), None
    except (NotImplementedError, LookupError, TypeError) as error:
        return replace(box, doubt=f"nnviz cannot read its config ({error!r:.80})."), None
