"""From a run to the bytes of its file."""

import json
import math
from collections.abc import Iterable, Mapping
from dataclasses import asdict
from typing import Any

import numpy as np

from nnviz.core.arrays import Array
from nnviz.core.errors import UserError
from nnviz.core.hooks import Force
from nnviz.core.listing import long_list
from nnviz.layers.layer import Layer
from nnviz.models.call import Recipe
from nnviz.models.experiments.belief import belief_of
from nnviz.models.experiments.forcing import Forcing
from nnviz.models.mistakes.reading import has_targets
from nnviz.models.nesting import named_parts
from nnviz.models.record import RunRecord
from nnviz.models.recorder import module_name
from nnviz.models.run_file import container
from nnviz.models.run_file.advice import advice
from nnviz.models.run_file.array_store import ArrayStore
from nnviz.models.run_file.checks import values_to_open
from nnviz.models.run_file.container import CLOCK_TABLES, MB
from nnviz.models.run_file.report import report_as_json
from nnviz.models.run_layer import RunLayer
from nnviz.models.structure.clocks import Clock
from nnviz.models.structure.readout import Readout

SMALL_TABLE = MB  # A table of up to this many bytes is kept whole.
UNREAD = "The rows that the input did not read were not saved, and are NaN, in the table of"
TOO_LARGE = "It is too large to open from a run file."
_ENTRY = 100  # An array's entry in the header takes fewer bytes than this.


def encode(run: RunRecord) -> bytes:
    writer = _Writer(run)
    description = writer.description()
    size = sum(each.nbytes for each in writer.store.arrays.values())
    if size <= container.MOST_BYTES:
        size = len(data := container.packed(description, writer.store.arrays))
    if size > container.MOST_BYTES:
        raise UserError(f"{container.too_large(size)} {writer.advice(description)}")
    container.check_sizes(data)
    return data


class _Writer:
    def __init__(self, run: RunRecord) -> None:
        self.store, self._run = ArrayStore(), run
        self._array = self.store.key
        self._keys: dict[int, list[str]] = {}  # These are the arrays of each layer and twin, by id.
        self._recipes = {
            name: layer.recipe
            for name, layer in run.layers.items()
            if layer.recipe and values_to_open(layer.recipe) <= container.MOST_VALUES
        }
        twins = {id(recipe.twin): recipe.twin for recipe in self._recipes.values()}
        self._twins, self._numbers = list(twins.values()), {k: n for n, k in enumerate(twins)}

    def description(self) -> dict[str, Any]:
        run = self._run
        said = {
            "title": run.title,
            "input": self._array(run.input),
            "axes": run.axes,
            "output": self._nested(run.output),
            "readout": run.readout and self._readout(run.readout),
            "unknown": dict(run.unknown),
            "beliefs": self._beliefs(),
            "tokens": run.tokens,
            "labels": run.labels,
            "saturated": run.saturated,
            "experiments": [asdict(each) for each in run.experiments],
            "report": run.report and report_as_json(run.report),
            "targets": self._targets(),
            "hooked": run.hooked,
            "comparisons": [asdict(each) for each in run.comparisons],
            "forcing": run.forcing and self._forcing(run.forcing),
            "left_out": dict(run.left_out),
        }
        self._keys[id(run)] = list(self.store.asked)
        twins = self._written_twins()
        return said | {
            "layers": list(map(self._layer, run.layers.values())),
            "blocks": list(map(self._layer, run.blocks.values())),
            "twins": twins,
            "notes": self._notes(twins),
        }

    def advice(self, description: Mapping[str, Any]) -> str:
        run, arrays = self._run, self.store.arrays
        # The header holds the description as a string, so it is escaped twice.
        text = len(json.dumps(json.dumps(description))) + _ENTRY * len(arrays)

        def size_of(names: Iterable[str]) -> int:
            holders: list[object] = [run]
            for name in names:
                layer = run.layers[name]
                holders.append(layer)
                holders += [run.blocks[each] for each in layer.within if each in run.blocks]
                holders += [self._recipes[name].twin] if name in self._recipes else []
            keys = {key for holder in holders for key in self._keys[id(holder)]}
            return text + sum(arrays[key].nbytes for key in keys)

        return advice(run, size_of, container.MOST_BYTES)

    def _notes(self, twins: list[dict[str, Any]]) -> list[str]:
        notes = [note for note in self._run.notes if not note.startswith(UNREAD)]
        layers = self._run.layers.values()
        partial = [
            module_name(self._run.layers[name].title)
            for name, recipe in self._recipes.items()
            if twins[self._numbers[id(recipe.twin)]]["ids"]
        ]
        if partial:
            notes.append(f"{UNREAD} {long_list(list(dict.fromkeys(partial)))}.")
        shut = [each.title for each in layers if each.recipe and each.name not in self._recipes]
        if shut:
            notes.append(f"These are too large to open from a run file: {long_list(shut)}.")
        return notes

    def _nested(self, value: Any) -> dict[str, Any]:
        """Any mapping, dataclass or namespace becomes a dict, with its arrays in the same order."""
        if isinstance(value, np.ndarray):
            return {"array": self._array(value)}
        if (parts := named_parts(value)) is not None:
            pairs = [[_plain(key, repr(key)), self._nested(each)] for key, each in parts.items()]
            return {"dict": pairs}
        if isinstance(value, tuple | list):
            return {"list" if isinstance(value, list) else "tuple": list(map(self._nested, value))}
        return {"plain": _plain(value, f"<{type(value).__name__}>")}

    def _targets(self) -> dict[str, Any] | None:
        if (targets := self._run.told.targets) is None or not has_targets(self._run):
            return None
        return vars(targets) | {"values": self._array(targets.values)}

    def _forcing(self, forcing: Forcing) -> dict[str, Any]:
        return {
            "forces": [[layer, _written_force(force)] for layer, force in forcing.forces],
            "output": self._nested(forcing.unforced_output),
            "belief": self._array(forcing.unforced_belief),
        }

    def _layer(self, layer: RunLayer) -> dict[str, Any]:
        first = len(self.store.asked)
        recipe = self._recipes.get(layer.name) if layer.recipe else None
        said = {
            "name": layer.name,
            "kind": layer.kind,
            "input": self._array(layer.input),
            "output": self._array(layer.output),
            "clock": self._clock(layer.clock),
            "parameters": layer.parameters,
            "within": layer.within,
            "recipe": recipe and self._recipe(recipe),
            "tolerance": layer.tolerance,
            "cause": layer.cause if recipe is layer.recipe else TOO_LARGE,
        }
        if layer.is_attention:
            said["attention"] = {
                "keys": recipe and layer.key_clock and self._clock(layer.key_clock)
            }
        self._keys[id(layer)] = self.store.asked[first:]
        return said

    def _clock(self, clock: Clock) -> dict[str, Any]:
        return vars(clock) | {name: self._array(getattr(clock, name)) for name in CLOCK_TABLES}

    def _readout(self, readout: Readout) -> dict[str, Any]:
        said = {"leaf": readout.leaf, "scale": readout.scale, "blank": readout.blank}
        return said | {"clock": self._clock(readout.clock)}

    def _beliefs(self) -> list[Any]:
        """An answer at each step is its own belief. Any other needs the live model."""
        run = self._run
        if run.readout is None or run.readout.axes.steps is not None:
            return []
        found = [belief_of(run, row) for row in range(run.rows)]
        return [belief and list(map(self._array, belief)) for belief in found]

    def _recipe(self, recipe: Recipe) -> dict[str, Any]:
        replaced = {}
        for name in sorted({key[0] for key in recipe.replaced}):
            keys = [key for key in recipe.replaced if key[0] == name]
            values = np.array([recipe.replaced[key] for key in keys])
            replaced[name] = self._array(np.array([key[1:] for key in keys])), self._array(values)
        return {
            "twin": self._numbers[id(recipe.twin)],
            "input": self._array(recipe.input),
            "states": list(map(self._array, recipe.states)),
            "lengths": self._array(recipe.lengths),
            "others": {name: self._array(each) for name, each in recipe.others.items()},
            "joined": recipe.joined,
            "replaced": replaced,
            "surroundings": asdict(recipe.surroundings) if recipe.surroundings else None,
        }

    def _written_twins(self) -> list[dict[str, Any]]:
        inputs: list[list[Array]] = [[] for _ in self._twins]
        for recipe in self._recipes.values():
            inputs[self._numbers[id(recipe.twin)]].append(recipe.input)
        return list(map(self._twin, self._twins, inputs))

    def _twin(self, twin: Layer[Any], inputs: list[Array]) -> dict[str, Any]:
        first, ids = len(self.store.asked), twin.rows_read(inputs)
        weights = {
            name: np.asarray(each)
            for name, each in (*twin.named_parameters(), *twin.named_buffers())
        }
        values = sum(math.prod(shape) for _, shape in twin.parameter_shapes(twin.options))
        if ids is not None and (not weights or 4 * values > SMALL_TABLE):
            weights = {"weight": twin.forward(ids)}
        else:
            ids = None
        said = {
            "class": twin.name(),
            "options": twin.options.as_dict(),
            "weights": {name: self._array(each) for name, each in weights.items()},
            "ids": self._array(ids),
        }
        self._keys[id(twin)] = self.store.asked[first:]
        return said


def _written_force(force: Force) -> list[Any]:
    units, steps = ([int(span.start), int(span.stop)] for span in (force.units, force.steps))
    return [force.name, force.value, units, steps, int(force.layer), bool(force.reverse)]


def _plain(value: Any, otherwise: str) -> Any:
    """An object that a file cannot hold is kept as text."""
    value = value.item() if isinstance(value, np.generic) else value
    return value if value is None or isinstance(value, str | int | float) else otherwise
