"""Watching a Mamba mixer. It takes and returns no state, and keeps that in a cache instead."""

import inspect
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from nnviz.models.call import Call, Recipe
from nnviz.models.checking import verify
from nnviz.models.frameworks.pytorch.attention.found import Found
from nnviz.models.frameworks.pytorch.tensors import arrays_in, is_tensor, to_array
from nnviz.models.frameworks.pytorch.watcher import Watcher
from nnviz.models.recorder import StackFrame
from nnviz.models.structure import declared
from nnviz.models.structure import shadow as sh
from nnviz.models.structure.follower import Mark
from nnviz.models.structure.shadow import Shadow

_CACHES = "cache", "cache_params", "inference_params"  # The libraries have these names for it.
_UNKNOWN_CACHE = "It keeps its state in a {}, which nnviz cannot read. Call it without a cache."
_STARTS_ANEW = (
    "It read several tokens after its cache, and `transformers` then starts the memory anew. Feed "
    "one token at a time, or all without a cache."
)


class MixerWatcher(Watcher):
    """An opened mixer is one layer, and the state in its cache counts among its results."""

    _cache: Any = None  # This and the next are those of the call that is under way.
    _given: tuple[Shadow, list[Shadow]]  # These are the shadows of the input and of the states.

    def _hides_parts(self, call: Call) -> bool:
        return call.recipe is not None

    def _precision(self, tensors: Sequence[Any]) -> str:
        """Even in a float64 model, these libraries compute A in float32."""
        return super()._precision(tensors).replace("float64", "float32")

    def _begun(self, x: Any, args: Sequence[Any], kwargs: Mapping[str, Any]) -> Call:
        call = super()._begun(x, (), {})
        if call.recipe is None or self._finder.is_hooked_within(self._name):
            return self._as_block(call, call.doubt or "A hook names a layer within it.")
        names = list(inspect.signature(type(self._module).forward).parameters)[1:]
        named = dict(zip(names, args, strict=False)) | dict(kwargs)
        self._cache = next((named[key] for key in _CACHES if named.get(key) is not None), None)
        if self._cache is not None and not hasattr(self._cache, "get_recurrent_state"):
            return self._as_block(call, _UNKNOWN_CACHE.format(type(self._cache).__name__))
        if (state := self._cached_state()) and x.shape[1] > 1:
            return self._as_block(call, _STARTS_ANEW)

        shadow, others = self._mark_of(x).shadow, {}
        if is_tensor(mask := named.get("attention_mask")) and not to_array(mask).all():
            shadow = sh.mixed([shadow, sh.unsqueezed(self._mark_of(mask).shadow, 2, -1)])
            others = {"mask": to_array(mask)}
        self._given = shadow, [self._mark_of(each).shadow for each in state]
        return replace(call, recipe=replace(call.recipe, states=arrays_in(state), others=others))

    def _as_block(self, call: Call, cause: str) -> Call:
        """The run then lists the layers within it."""
        note = f"A {call.kind} does not open as a Mamba, so the run lacks its memory. {cause}"
        if note not in self._recorder.notes:
            self._recorder.notes.append(note)
        return replace(call, recipe=None, doubt="")

    def _cached_state(self) -> list[Any]:
        """The cache's own tensors, in the form of the twin's state. A new cache has none."""
        if self._cache is None:
            return []
        index, kept = self._module.layer_idx, self._module.conv1d.kernel_size[0] - 1
        inputs, memory = self._cache.get_conv_state(index), self._cache.get_recurrent_state(index)
        return [] if memory is None else [inputs[..., inputs.shape[-1] - kept :], memory]

    def _report(
        self, call: Call, frame: StackFrame, held: list[Found], x: Any, returned: Any
    ) -> Any:
        if call.recipe is None or not is_tensor(returned):
            return super()._report(call, frame, held, x, returned)
        results = [returned, *self._cached_state()]
        if self._recorder.follows:
            call = self._followed(call, call.recipe, results, x)
        output, *state = super()._report(call, frame, held, x, results)
        if state and state[1] is not results[2]:  # The next call must start from a hooked memory.
            results[2].copy_(state[1])
        return output

    def _followed(self, call: Call, recipe: Recipe, results: list[Any], x: Any) -> Call:
        """Operator by operator, a state looks like any other way from one step to the next."""
        precision, follower = self._precision([x, *results]), self._recorder.follower
        verdict = verify(replace(call, results=arrays_in(results), precision=precision))
        if (trace := verdict.trace) is None:
            return call
        given, states = self._given
        first = declared.first_state(trace, zip(states, recipe.states, strict=True))
        if shadows := declared.along_time(follower, trace, given, first, recipe):
            output, final = shadows
            follower.set_mark(results[0], Mark(output, follower.making_of(results[0])))
            for each in results[1:]:
                follower.set_mark(each, Mark(declared.last_state(trace, final, each.ndim)))
        return replace(call, trace=trace, tolerance=verdict.tolerance)
