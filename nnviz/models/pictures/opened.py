"""One layer of a run in the player, with what ties its steps to the map."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise

import numpy as np

from nnviz.core.arrays import Array
from nnviz.display.abilities import Picture
from nnviz.display.properties import separator
from nnviz.display.scene import Names, Position, Scene
from nnviz.display.text import in_words, with_text
from nnviz.layers.attention.record import AttentionRecord
from nnviz.models.placing import middles
from nnviz.models.prediction import as_word
from nnviz.models.record import RunRecord
from nnviz.models.run_layer import RunLayer
from nnviz.models.structure.clocks import Clock

_LONGEST_TOKEN = 200


def first_to_open(run: RunRecord) -> int:
    """The first layer with gates, or else the first attention, or the first that was opened."""
    ranks = [
        (not layer.has_memory, not layer.hookable, not layer.is_opened or layer.is_idle)
        for layer in run.layers.values()
    ]
    return ranks.index(min(ranks)) if ranks else 0


def measured_spans(layer: RunLayer) -> Array | None:
    """What each step takes in of the raw input. An older file's spans were guesses."""
    clock = layer.clock
    return clock.spans if clock.is_exact and not clock.has_own_steps else None


def place_in(layer: RunLayer, row: int) -> int:
    """The row of the layer's picture that belongs to a row of the raw input."""
    return min(layer.clock.place_of(row), layer.picture.batch - 1)


def _first_few(tokens: list[str]) -> str:
    return " ".join(map(as_word, tokens[:4])) + (" …" if len(tokens) > 4 else "")


def step_names(run: RunRecord, clock: Clock | None, row: int, count: int) -> list[str | None]:
    """The tokens that each of an attention's queries or keys stands for, or None if not known."""
    tokens = run.tokens_of(row)
    if tokens is None or clock is None or clock.steps != count or not clock.is_exact:
        return [None] * count
    if clock.spans is None or clock.homes is None:
        return [None] * count
    if count == 1 and clock.homes[0, 0] != clock.homes[0, 1]:  # It is a summary, and no token.
        return [None]
    # A decoder's first step has the home of the state that it starts from, but no span.
    pairs = zip(clock.homes.tolist(), clock.spans[:, 1].tolist(), strict=True)
    return [
        _first_few(tokens[first : last + 1]) or None if min(first, end) >= 0 else None
        for (first, last), end in pairs
    ]


def _attention_names(run: RunRecord, layer: RunLayer, row: int, own_steps: Sequence[str]) -> Names:
    """Keys without names of their own would be taken for the queries' steps."""
    assert isinstance(layer.trace, AttentionRecord)
    sides = zip((layer.clock, layer.key_clock), layer.trace.weights.shape[2:], strict=True)
    queries, keys = (step_names(run, clock, row, count) for clock, count in sides)
    if len(own_steps) == len(queries) and not any(queries):
        queries = list(own_steps)
    if layer.first_step is not None:  # The player counts a stretch's queries from 0.
        queries = [name or f"step {n}" for n, name in enumerate(queries, layer.first_step)]
    steps, key_steps = ([name or "" for name in each] for each in (queries, keys))
    return Names((), steps if any(queries) else None, key_steps)


def names_for(run: RunRecord, layer: RunLayer, row: int, own_steps: Sequence[str] = ()) -> Names:
    """Each step is named after the tokens that it takes in, and the head's units by the labels.

    `own_steps` name a decoder's queries.
    """
    if layer.is_attention and layer.is_opened:
        return _attention_names(run, layer, row, own_steps)
    tokens, spans, steps = run.tokens_of(row), measured_spans(layer), None
    if tokens is not None and spans is not None:
        steps = [_first_few(tokens[max(first, 0) : last + 1]) for first, last in spans.tolist()]
    has_own_picture = isinstance(layer.trace, Picture) and layer.is_opened
    if has_own_picture and layer.trace.steps != len(steps or ()):
        steps = None  # Its timeline runs along its input, which has other steps.
    is_head = run.labels is not None and layer.name in list(run)[-2:] and not layer.hookable
    if is_head and len(run.labels or ()) == layer.by_step(row).shape[1] == layer.output.shape[-1]:
        return Names(run.labels or (), steps)
    return Names((), steps)


def tokens_for(run: RunRecord, layer: RunLayer, row: int) -> list[str] | None:
    """The text that is new at each step of a layer with gates, if the run has any."""
    tokens, homes = run.tokens_of(row), layer.clock.homes
    if tokens is None or homes is None or not (layer.has_memory and layer.clock.is_exact):
        return None
    if len(homes) != layer.picture.steps:
        return None
    stretches = list(pairwise([0, *np.maximum.accumulate(homes[:, 1] + 1)]))
    if (np.diff(homes[homes[:, 1] >= 0, 1]) < 0).any():  # It reads the text in another order.
        stretches = [(max(first, 0), last + 1) for first, last in homes.tolist()]
    tokens = list(map(as_word, tokens))
    between = separator(tokens)
    return [between.join(tokens[start:stop])[:_LONGEST_TOKEN] for start, stop in stretches]


def scene_of(
    run: RunRecord,
    layer: RunLayer,
    where: Position,
    with_sums: bool,
    colour: str = "",
    row: int = 0,
    own_steps: Sequence[str] = (),
) -> Scene:
    """A run with tokens gets its text, coloured by the quantity `colour` or else by the memory.

    `row` is the raw input's, and `where.row` the layer's, which may have sorted them.
    """
    scene = layer.picture.scene(where, names_for(run, layer, row, own_steps), with_sums)
    if tokens := tokens_for(run, layer, row):
        colour = colour or next(iter(layer.picture.quantities(where)))
        scene = with_text(scene, tokens, colour, f"Unit {{unit}}'s {in_words(colour)}")
    clock, ties = layer.clock, _part(run, layer)
    if clock.axes.steps is None and clock.is_exact:
        ties["raw_spans"] = np.array([[0, run.steps - 1]])  # It is a bound, so nothing is lit.
    if clock.homes is not None and clock.steps == scene.steps:
        ties["raw_middles"] = middles(clock.homes, run.steps)[:, None]
        if (spans := measured_spans(layer)) is not None:
            ties["raw_spans"] = spans
    if layer.first_step:
        ties["first_step"] = np.array([[layer.first_step]])
    if run.rows > 1:  # The player's menu then counts the rows as the map does.
        scene = replace(scene, where=replace(scene.where, row=row), rows=run.rows)
    return replace(scene, arrays=scene.arrays | ties)


def empty_scene(run: RunRecord, layer: RunLayer, row: int) -> Scene:
    """For a layer that cannot be opened. The map still needs a player to answer its clicks."""
    return Scene(Position((0,), row=row), 1, "", _part(run, layer), rows=run.rows)


def _part(run: RunRecord, layer: RunLayer) -> dict[str, Array]:
    return {"part": np.array([[list(run).index(layer.name)]])}
