"""Keras's attention layers. Each has one method that goes from queries and keys to what is read.

Standing in for that method shows the real arrays on every backend, whatever the layer's sizes.
"""

import inspect
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from nnviz.core.listing import long_list
from nnviz.layers.attention import masks
from nnviz.layers.attention.attend import usual_scale
from nnviz.models.call import Call, subclass_doubt
from nnviz.models.frameworks.foreign_attention import (
    ATTENTION_PART,
    HEADS_FIRST,
    Value,
    Way,
    by_dot_products,
    by_scores,
    report_attention,
)
from nnviz.models.frameworks.keras.plans import (
    is_built_in,
    loaded_keras,
    precision_of,
    to_array,
    with_arrays,
)
from nnviz.models.frameworks.pytorch.attention.finder import Finder
from nnviz.models.recorder import Recorder
from nnviz.models.structure import shadow as sh
from nnviz.models.structure.follower import Mark

_SEVERAL_AXES = "nnviz opens attention only on inputs of (batch, steps, features)."
StandIn = Callable[..., Any]  # It takes the real method, and then that method's arguments.


class KerasFinder(Finder):
    """On PyTorch's backend, this finds the attention that a model computes with `keras.ops`."""

    def name_within(self, module: str | None) -> str:
        return f"{module or 'model'}{ATTENTION_PART}"


def stand_ins(layer: Any, recorder: Recorder, finder: Finder) -> dict[str, StandIn]:
    """For each of this layer's methods that must be watched, by name."""
    keras = loaded_keras()
    if not is_attention(layer):
        return {}
    name = "_apply_scores" if isinstance(layer, keras.layers.Attention) else "_compute_attention"
    is_rewritten = not is_built_in(getattr(type(layer), name))
    if is_rewritten and keras.backend.backend() == "torch":
        return {}  # It may compute anything, so it is left to the finder.
    if name == "_compute_attention":
        return {name: _ManyHeads(layer, recorder, finder).watched}
    watcher = _OneHead(layer, recorder, finder)
    return {"_calculate_scores": watcher.scored, name: watcher.watched}


def is_attention(layer: Any) -> bool:
    layers = loaded_keras().layers
    return isinstance(
        layer, layers.MultiHeadAttention | layers.GroupQueryAttention | layers.Attention
    )


def hidden_within(layer: Any) -> str:
    """For a layer whose parts are not listed, a sentence about any attention among them."""
    names = [each.name for each in layer._flatten_layers(include_self=False) if is_attention(each)]
    return f"nnviz does not show the attention within it, in {long_list(names)}." if names else ""


class _Watcher:
    """The watched method returns what was read, and the weights or None."""

    ndim: int  # What was read has this many axes, if the layer attends over one.

    def __init__(self, layer: Any, recorder: Recorder, finder: Finder) -> None:
        self._layer, self._name = layer, layer.name + ATTENTION_PART
        self._recorder, self._finder = recorder, finder

    def _ways(self, given: Mapping[str, Any]) -> Iterator[Way]:
        raise NotImplementedError

    def _value(self, tensor: Any) -> Value:
        return Value(to_array(tensor), self._recorder.follower.mark_of(tensor).shadow)

    def _inward(self, tensor: Any) -> Value:
        value = self._value(tensor)
        return value.transposed(HEADS_FIRST) if self.ndim == 4 else _with_heads(value)

    def watched(self, real: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
        if not (recorder := self._recorder).is_listening():
            return real(*args, **kwargs)
        with self._finder.within_attention(is_trusted=True):  # It would be listed twice.
            returned = real(*args, **kwargs)
        # Within a recurrent cell, the backend may be running a compiled loop.
        if recorder.innermost != self._layer.name or not recorder.wants(self._name):
            return returned
        with recorder.reporting():
            return self._report(inspect.signature(real).bind(*args, **kwargs).arguments, returned)

    def _report(self, given: Mapping[str, Any], returned: Sequence[Any]) -> Any:
        recorder, (read, weights) = self._recorder, returned
        box = Call(
            self._name, "attention", None, [to_array(read)], None, precision_of(self._layer, read)
        )
        cause, shadows, changed = _SEVERAL_AXES, None, None
        if len(read.shape) == self.ndim:
            results = [self._inward(read).array]
            results += [] if weights is None else [_with_heads(self._value(weights)).array]
            opened = replace(box, results=results, doubt=self._doubt())
            cause, shadows, changed = report_attention(opened, self._ways(given), recorder)
        if cause:
            mark = recorder.follower.mark_of(read)
            changed = recorder.add(replace(box, doubt=cause, attends=True, mark=mark))
            new = read if changed is None else with_arrays(read, changed)
            recorder.carry_over([read], [new])
            return new, weights
        if changed is not None:
            changed[0] = changed[0].transpose(HEADS_FIRST) if self.ndim == 4 else changed[0][:, 0]
            changed[1:] = [each.reshape(tuple(weights.shape)) for each in changed[1:]]
            read, weights = with_arrays((read, weights), changed)
        if shadows:
            by_step, by_key = sh.transposed(shadows.output, HEADS_FIRST), shadows.weights
            if self.ndim == 3:
                by_step = by_key = sh.reduced(shadows.output, 4, [1], keeps_axes=False)
            recorder.follower.set_mark(read, Mark(by_step))
            if weights is not None:
                recorder.follower.set_mark(weights, Mark(by_key))
        if changed is not None:
            tensors = [read, weights][: len(changed)]
            recorder.carry_over(tensors, tensors)
        return read, weights

    def _doubt(self) -> str:
        kind = type(self._layer)
        return "" if is_built_in(kind) else subclass_doubt(kind)


class _ManyHeads(_Watcher):
    ndim = 4

    def _ways(self, given: Mapping[str, Any]) -> Iterator[Way]:
        if not {"query", "key", "value"} <= given.keys():
            return
        q, k, v = (self._inward(given[name]) for name in ("query", "key", "value"))
        mask = None
        if given.get("attention_mask") is not None:
            mask = self._value(given["attention_mask"])
            mask = _with_heads(mask._replace(array=mask.array != 0))
        if given.get("use_causal_mask"):
            earlier = ~masks.causal_mask(q.shape[2], k.shape[2])
            mask = mask._replace(array=mask.array & earlier) if mask else Value(earlier, {})
        scale = usual_scale(q.shape[3])
        yield by_dot_products(q, k, v, mask, scale, "zero")
        # A padded query sees no key. It reads zeros if Keras computes the weights itself, but the
        # backends' own kernels hide keys by one huge number, so there it reads all keys alike.
        if mask is not None and not (sees := mask.array.any(-1, keepdims=True)).all():
            huge = np.finfo(q.array.dtype).min / 2
            added = np.where(sees, masks.added(mask.array, q.array.dtype, hides=False), huge)
            yield by_dot_products(q, k, v, mask._replace(array=added), scale, "zero")


class _OneHead(_Watcher):
    """This is for Attention, which is Luong's, and AdditiveAttention, which is Bahdanau's."""

    ndim = 3

    def scored(self, real: Callable[..., Any], /, query: Any, key: Any) -> Any:
        if self._recorder.is_listening():
            self._compared = query, key
        return real(query, key)

    def _ways(self, given: Mapping[str, Any]) -> Iterator[Way]:
        layer, v, mask = self._layer, self._inward(given["value"]), None
        if given.get("scores_mask") is not None:
            mask = self._value(given["scores_mask"])
            mask = mask._replace(array=mask.array != 0)
            # A mask of the keys alone is (batch, keys).
            mask = mask.reshaped((len(mask.array), 1, -1, mask.shape[-1]))
        is_plain = (
            type(layer)._calculate_scores is loaded_keras().layers.Attention._calculate_scores
        )
        if is_plain and layer.score_mode == "dot":
            scale = 1.0 if layer.scale is None else float(to_array(layer.scale))
            q, k = map(self._inward, self._compared)
            yield by_dot_products(q, k, v, mask, scale, "zero")
        scores = self._inward(given["scores"])
        if mask is not None:
            shadow = sh.mixed([scores.shadow, sh.distant(mask.shadow)])
            scores = Value(np.where(mask.array, scores.array, -np.inf), shadow)
        yield by_scores(scores, v, "zero")


def _with_heads(value: Value) -> Value:
    """Keras gives (batch, queries, keys) an axis for the heads, and leaves others to broadcast."""
    shape = value.shape
    return value.reshaped((shape[0], 1, *shape[1:])) if len(shape) == 3 else value
