"""One call of one of nnviz's own layers: how to repeat it, and where its results come from."""

import inspect
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from nnviz.layers.attention.record import AttentionRecord
from nnviz.layers.catalog import LAYERS
from nnviz.layers.layer import Layer
from nnviz.layers.trace import LayerTrace
from nnviz.models.call import Call, Recipe, subclass_doubt
from nnviz.models.checking import verified
from nnviz.models.frameworks.live_model import argument
from nnviz.models.nesting import leaves, mapped
from nnviz.models.recorder import Recorder
from nnviz.models.structure import declared
from nnviz.models.structure import shadow as sh
from nnviz.models.structure.attention_shadows import attended
from nnviz.models.structure.follower import REPEATABLE, SCORES, Follower, Making, Mark

Arguments = tuple[Sequence[Any], Mapping[str, Any]]


def with_recipe(call: Call, recorder: Recorder, layer: Layer[Any], given: Arguments) -> Call:
    twin = recorder.once(layer, lambda: layer.snapshot(layer.options, layer.state_dict()))
    doubt = "" if type(layer) is type(twin) else subclass_doubt(type(layer))
    call = replace(call, attends=twin.traits().attends)
    if call.attends:
        if (named := _by_keyword(twin, given)) is None:
            return replace(call, doubt=f"It takes other arguments than a {twin.name()}.")
        first, *_ = named
        x = np.array(named.pop(first))
        recipe = Recipe(twin, x, others={key: np.array(each) for key, each in named.items()})
        call = replace(call, input=x)
    elif call.input is None:
        return replace(call, doubt="It was given no array.")
    else:
        args, kwargs = mapped(given, np.array)
        state, lengths = argument(args, kwargs, 1, "hx"), argument(args, kwargs, 2, "lengths")
        lengths = None if lengths is None else np.array(lengths)
        keywords = set(inspect.signature(twin.trace_call).parameters) - {"lengths"}
        others = {key: np.array(kwargs[key]) for key in keywords if kwargs.get(key) is not None}
        states = leaves(state) if twin.hookable() else ()
        recipe = Recipe(twin, call.input, states, lengths, others=others)
    if hooks := layer.gate_hooks():
        recipe = recipe.hooked(hooks)[0]
    precision = "float64" if call.results[0].dtype == np.float64 else "float32"
    call = replace(call, recipe=recipe, precision=precision, doubt=doubt)
    return verified(call) if recorder.keeps else call


def _by_keyword(twin: Any, given: Arguments) -> dict[str, Any] | None:
    """An attention's arguments in order, without those that say no more than their default."""
    signature = inspect.signature(twin.trace)
    try:
        bound = signature.bind(*given[0], **given[1]).arguments
    except TypeError:
        return None
    named, before = {}, None
    for name, value in bound.items():
        default = signature.parameters[name].default
        # A key that is the query, or a value that is the key, may be left out.
        is_implied = default is None and value is before and name in ("key", "value")
        if value is not default and not is_implied:
            named[name] = before = value
    return named


def followed(call: Call, given: Arguments, follower: Follower) -> tuple[Call, list[Mark]]:
    """A mark for each of the call's results. An attention's call learns where its keys stand."""
    marks, count = list(map(follower.mark_of, leaves(given))), len(call.results)
    recipe, trace = call.recipe, call.trace
    if recipe is not None and isinstance(trace, AttentionRecord):
        named = _by_keyword(recipe.twin, given) or {}
        shadows = {name: follower.mark_of(each).shadow for name, each in named.items()}
        output, weights, values = attended(follower, trace, next(iter(shadows.values())), shadows)
        found = [Mark(output, Making(SCORES) if trace.parameters else Making())]
        for result in call.results[1:]:
            if result.size != trace.weights.size:  # It is the mean of the heads' weights.
                weights = sh.reduced(weights, 4, [1])
            found.append(Mark(sh.reshaped(weights, _with_heads(result, trace), result.shape)))
        return replace(call, values=values), found
    if recipe is not None and trace is not None:
        states = leaves(argument(*given, 1, "hx")) if recipe.states else []
        state = declared.first_state(trace, ((follower.mark_of(s).shadow, s) for s in states))
        if shadows_after := declared.along_time(follower, trace, marks[0].shadow, state, recipe):
            after, final = shadows_after
            form = SCORES if recipe.twin.has_weights else marks[0].making.form
            finals = [Mark(declared.last_state(trace, final, s.ndim)) for s in call.results[1:]]
            return call, [Mark(after, Making() if final else Making(form)), *finals]
        if type(recipe.twin) in LAYERS.values():
            return call, [_without_time(recipe.twin, trace, marks[0], follower)]
    return call, [follower.lose(f"the layer {call.name or call.kind!r}", marks)] * count


def _with_heads(weights: Any, trace: AttentionRecord) -> tuple[int, ...]:
    """The shape of returned weights as (batch, heads, queries, keys)."""
    batch, heads, *rest = trace.weights.shape
    return batch, heads if weights.size == trace.weights.size else 1, *rest


def _without_time(twin: Layer[Any], trace: LayerTrace, given: Mark, follower: Follower) -> Mark:
    """For a layer that reads each place alone, or all the places along some axes."""
    (x, making), ndim, function = given, trace.input.ndim, twin.name().lower()
    if twin.traits().only_trains:
        return given
    if twin.only_moves:
        return Mark(sh.moved([(x, trace.input.shape)], range(ndim), twin.forward), making)
    if trace.output.ndim > ndim:
        return Mark(sh.unsqueezed(x, ndim, -1))
    if twin.traits().is_dense:
        return Mark(follower.dense(x, ndim), Making(SCORES))
    if function == "softmax":
        return follower.softmax(given, ndim, trace.mixed_axes()[0])
    x = sh.normalised(x, ndim, trace.mixed_axes())
    if function in REPEATABLE:
        return Mark(x, making.then(function))
    return Mark(x, Making(SCORES) if trace.parameters else Making())
