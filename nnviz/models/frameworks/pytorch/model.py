"""Capturing a PyTorch model, by standing in for each module's `forward` during one pass."""

import sys
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from nnviz.core.arrays import Array
from nnviz.core.errors import UserError
from nnviz.layers.layer import Layer
from nnviz.models.frameworks.borrowing import Undo
from nnviz.models.frameworks.live_model import (
    Between,
    LiveModel,
    in_signature_order,
    owner_and_method,
)
from nnviz.models.frameworks.pytorch import hugging_face, script
from nnviz.models.frameworks.pytorch.attention.finder import Finder, Known
from nnviz.models.frameworks.pytorch.guard import borrowed, is_script
from nnviz.models.frameworks.pytorch.inputs import TorchInputs
from nnviz.models.frameworks.pytorch.mixer_watcher import MixerWatcher
from nnviz.models.frameworks.pytorch.tensors import is_tensor, loaded_torch, to_array
from nnviz.models.frameworks.pytorch.twins import is_mixer
from nnviz.models.frameworks.pytorch.watcher import Watcher
from nnviz.models.frameworks.understudy import Understudy, torch_understudy
from nnviz.models.nesting import is_array, leaves, mapped
from nnviz.models.recorder import Recorder
from nnviz.models.structure.follower import Follower
from nnviz.models.structure.torch_follower import TorchFollower

SHARED = (
    "Another thread called the model while the capture had it in eval mode. That call ran without "
    "dropout, and what it changed in the model was undone. To train meanwhile, capture a copy."
)
EXPORTED = (
    "In a program from torch.export, nnviz saw no layer but attention. Capture the original model."
)


def _owner_and_method(model: Any) -> tuple[Any, str]:
    if "torch" in sys.modules and isinstance(model, loaded_torch().ScriptMethod):
        return loaded_torch().jit._recursive.wrap_cpp_module(model.owner), model.name
    return owner_and_method(model)


class TorchModel(LiveModel):
    @staticmethod
    def takes(model: object) -> bool:
        owner = _owner_and_method(model)[0]
        return "torch" in sys.modules and isinstance(owner, loaded_torch().nn.Module)

    def __init__(self, model: Any, args: Sequence[Any], kwargs: Mapping[str, Any]) -> None:
        self._model, self._method = owner, method = _owner_and_method(model)
        for name, module in owner.named_modules():
            if getattr(module, "has_uninitialized_params", bool)():
                raise UserError(f"{name!r} has no weights yet. Call the model once first.")
        if any(parameter.is_meta for parameter in owner.parameters()):
            raise UserError("The model is on the meta device and has no values. Load it first.")
        self.title = getattr(owner, "original_name", type(owner).__name__)
        self.title += "" if method in ("__call__", "forward") else f".{method}"
        function = owner.forward if method == "__call__" else model
        self._arguments = TorchInputs(args, in_signature_order(function, kwargs), function)
        self.inputs, self.declared = self._arguments.inputs(), hugging_face.declared_by(owner)
        self._known = Known()
        if not self.inputs:
            raise UserError("capture needs the model's input tensor, as in capture(model, x).")

    def parts(self) -> Iterable[object]:
        return [each for each in self._model.modules() if not is_script(each)]

    def take_list_as_input(self, numbers: Sequence[int]) -> None:
        self._arguments.listed = list(numbers)
        self.inputs = self._arguments.inputs()

    def understudy(self, name: str, twin: Layer[Any]) -> Understudy | None:
        return torch_understudy(dict(self._model.named_modules()).get(name), twin)

    def _run(
        self, changed: Mapping[int, Array], recorder: Recorder, between: Between, undo: Undo
    ) -> Any:
        shapes = [changed.get(n, each.array).shape for n, each in enumerate(self.inputs)]
        follower, recorder.follower = TorchFollower(shapes), Follower(shapes)
        was_training = any(getattr(each, "training", False) for each in self._model.modules())
        model = borrowed(self._model, undo)
        if between:
            args, kwargs = self._arguments.fresh(changed, None)
            getattr(model, self._method)(*args, **kwargs)
            between()
        args, kwargs = self._arguments.fresh(changed, follower if recorder.follows else None)
        modules = dict(model.named_modules())
        finder = Finder(recorder, modules, self._known)
        for name, module in modules.items():
            # A parametrization computes a weight, and is no step of the model.
            is_step = "parametrizations" not in name.split(".")
            if is_step and not is_script(module) and (recorder.wants(name) or finder.is_needed):
                kind = MixerWatcher if any(map(is_mixer, type(module).__mro__)) else Watcher
                kind(recorder, finder, name, module).stand_in()
        if finder.is_needed:
            finder.listen_through(follower, undo)
        if any(map(is_script, model.modules())) and (recorder.keeps or recorder.hooks):
            follower.listener = script.listener(model, recorder, undo)
        if follower.outer_listener or follower.listener:
            recorder.follower = follower
            follower.start(undo)
        try:
            output = getattr(model, self._method)(*args, **kwargs)
        except Exception:
            if recorder.failure:  # TorchScript rewrites an error that passes through it.
                raise recorder.failure from None
            raise
        if recorder.keeps and hasattr(model, "range_constraints") and self._known.names:
            recorder.notes.append(EXPORTED)
        if was_training and recorder.saw_another_thread:
            recorder.notes.append(SHARED)
        with follower.paused():
            returned = leaves(output, lambda each: is_tensor(each) or is_array(each))
            if recorder.keeps:
                recorder.output_marks = list(map(recorder.follower.mark_of, returned))
            return mapped(output, to_array, is_tensor)
