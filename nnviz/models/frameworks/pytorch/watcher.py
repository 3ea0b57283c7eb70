"""Standing in for one module's `forward`, and reporting its calls."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace
from functools import partial, update_wrapper
from typing import Any

import numpy as np

from nnviz.core.arrays import Array, freeze
from nnviz.core.errors import UserError
from nnviz.layers.catalog import LAYERS
from nnviz.layers.layer import Layer
from nnviz.layers.recurrent.packed import is_packed, unpacked
from nnviz.models.call import Call, Recipe, subclass_doubt
from nnviz.models.checking import verified
from nnviz.models.frameworks.live_model import argument, in_signature_order
from nnviz.models.frameworks.pytorch.attention.finder import Finder
from nnviz.models.frameworks.pytorch.attention.found import Found
from nnviz.models.frameworks.pytorch.attention.multi_head import others_and_values
from nnviz.models.frameworks.pytorch.tensors import (
    arrays_in,
    is_tensor,
    loaded_torch,
    precision_of,
    to_array,
    with_arrays,
)
from nnviz.models.frameworks.pytorch.twins import is_mixer, snapshot_of
from nnviz.models.nesting import leaves
from nnviz.models.recorder import Recorder, StackFrame
from nnviz.models.structure.follower import CONSTANT, Mark
from nnviz.models.structure.torch_follower import TorchFollower


class Watcher:
    """Reports a call of a layer that nnviz knows, or of any module that calls no other."""

    def __init__(self, recorder: Recorder, finder: Finder, name: str, module: Any) -> None:
        self._recorder, self._finder, self._name, self._module = recorder, finder, name, module
        self._doubt = _doubt(module)
        # A Transformer has dozens of dropouts, and those that are alike share one twin.
        is_dropout = type(module) is loaded_torch().nn.Dropout
        self._twin_key = ("dropout", module.p, module.inplace) if is_dropout else name
        self._is_batch_first = bool(getattr(module, "batch_first", False))

    def stand_in(self) -> None:
        """A hook would miss `layer.forward(x)`. `borrowed` takes these attributes away again."""
        # A forward hook may change the result, so then the whole call is watched too.
        for method in ("forward", "_call_impl") if self._module._forward_hooks else ("forward",):
            real = getattr(self._module, method)
            vars(self._module)[method] = update_wrapper(partial(self._watched, real), real)

    def _watched(self, real: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
        recorder, name = self._recorder, self._name
        if not recorder.is_listening() or recorder.innermost == name or recorder.is_within_a_layer:
            return real(*args, **kwargs)
        if not recorder.wants(name):
            with recorder.inside(name):  # An attention within it still takes its name.
                return real(*args, **kwargs)
        with recorder.reporting():
            in_order = in_signature_order(real, kwargs) if kwargs and not args else kwargs
            x = next(iter(leaves((args, in_order), is_tensor)), None)
            call = self._begun(x, args, kwargs)
        holding: AbstractContextManager[list[Found]] = nullcontext([])
        if call.recipe and call.recipe.attends:
            holding = self._finder.within_attention(is_trusted=not self._doubt)
        with recorder.inside(name, self._hides_parts(call)) as frame, holding as held:
            returned = real(*args, **kwargs)
        with recorder.reporting():
            return self._report(call, frame, held, x, returned)

    def _hides_parts(self, call: Call) -> bool:
        """Whether the modules that it calls are left out of the run."""
        return False

    def _precision(self, tensors: Sequence[Any]) -> str:
        return precision_of(tensors)

    def _begun(self, x: Any, args: Sequence[Any], kwargs: Mapping[str, Any]) -> Call:
        """The arguments are copied at once, since an in-place layer overwrites them."""
        recorder, name, module = self._recorder, self._name, self._module
        twin, cause = recorder.once(self._twin_key, partial(_twin_and_cause, module))
        given = None if x is None else freeze(to_array(x, self._is_batch_first))
        recipe, values = None, None
        if twin is None or given is None:
            pass
        elif not twin.traits().attends:
            states = arrays_in(argument(args, kwargs, 1, "hx")) if twin.hookable() else []
            lengths = unpacked(x, None, self._is_batch_first)[1] if is_packed(x) else None
            recipe = Recipe(twin, given, states, lengths)
        elif not self._finder.is_hooked_within(name):
            others, tensor = others_and_values(x, args, kwargs)
            recipe, values = Recipe(twin, given, others=others), self._mark_of(tensor).shadow
        return Call(
            name=name,
            kind=type(module).__name__,
            input=given,
            results=(),
            recipe=recipe,
            doubt=self._doubt if recipe else cause,
            fed_by=recorder.follower.making_of(x),
            parameters=recorder.once((name, "parameters"), partial(_parameter_count, module)),
            values=values,
        )

    def _report(
        self, call: Call, frame: StackFrame, held: list[Found], x: Any, returned: Any
    ) -> Any:
        """It returns what the model goes on with."""
        recorder = self._recorder
        if tensors := leaves(returned, is_tensor):
            is_block = frame.has_parts and call.recipe is None
            call = replace(
                call,
                results=self._arrays(tensors[:1] if is_block else tensors, call, x),
                precision=self._precision([x, *tensors]) if call.recipe else "float32",
                mark=self._mark_of(tensors[0]),
            )
        if held and (not tensors or (call := verified(call)).trace is None):
            # It computes more than a MultiheadAttention does, so the attention within is listed.
            call = replace(call, recipe=None, doubt="")
            for found in held:
                self._finder.report(found)
        if not tensors:
            return returned
        if frame.has_parts and call.recipe is None:
            recorder.add_block(frame, call)
            return returned
        if (changed := recorder.add(call, _made_by(call, tensors, x))) is None:
            return returned
        new = with_arrays(returned, changed, self._is_batch_first)
        old, fresh = (
            [t.data if is_packed(t) else t for t in leaves(each, is_tensor)]
            for each in (returned, new)
        )
        recorder.carry_over(old, fresh)
        for before, after in zip(old, fresh, strict=True):
            self._finder.trails.carry_over(before, after)
        return new

    def _arrays(self, tensors: Sequence[Any], call: Call, x: Any) -> list[Array]:
        """A Dropout in eval mode returns its input, and one copy of that is enough."""
        results = arrays_in(tensors, self._is_batch_first)
        if tensors[0] is x and call.input is not None and np.array_equal(results[0], call.input):
            results[0] = call.input
        return results

    def _mark_of(self, tensor: Any) -> Mark:
        follower = self._recorder.follower
        if not self._recorder.keeps:
            return CONSTANT
        if isinstance(follower, TorchFollower):
            return follower.mark_of(tensor, self._is_batch_first)
        return follower.unknown()


def _made_by(call: Call, tensors: Sequence[Any], x: Any) -> Sequence[Any]:
    """The results that count as this layer's work, when the answer is read."""
    making = call.mark.making
    # An answer is read by the softmax that made it, whichever modules ran that or handed it on.
    is_told = making.functions[-1:] == ("softmax",) or (tensors[0] is x and making == call.fed_by)
    return () if is_told and making.layer is not None else tensors


def _parameter_count(module: Any) -> int:
    return sum(each.numel() for each in module.parameters())


def _twin_and_cause(module: Any) -> tuple[Layer[Any] | None, str]:
    try:
        twin = snapshot_of(module)
    except (UserError, AttributeError) as error:
        return None, f"nnviz cannot copy it: {error}"
    is_quantized = (
        type(module).__module__.startswith("torch.ao.") and type(module).__name__ in LAYERS
    )
    if twin is None and is_quantized:
        return None, "It is quantized. Capture the float model to open it."
    return twin, ""


def _doubt(module: Any) -> str:
    """What most likely makes a module compute something else than its torch.nn class does."""
    if module._forward_hooks:
        return "A forward hook may change what it returns."
    if "forward" in vars(module):
        return "Its forward method was replaced."
    if not type(module).__module__.startswith("torch.nn.") and not is_mixer(type(module)):
        return subclass_doubt(type(module))
    return ""
