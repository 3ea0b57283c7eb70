"""What Keras saves: a .keras archive, a .weights.h5 file, or a legacy .h5 file."""

import json
import math
from collections import Counter
from dataclasses import replace
from typing import Any

from nnviz.core.errors import UserError
from nnviz.core.listing import listed, long_list
from nnviz.files import archive, limits
from nnviz.files.checkpoints import hdf5, keras_guess, keras_layout, keras_legacy_layout, wording
from nnviz.files.checkpoints.contents import Contents
from nnviz.files.checkpoints.foreign_layers import ForeignLayers
from nnviz.files.checkpoints.keras_layout import SavedLayer
from nnviz.files.source import Source, parsing
from nnviz.models.foreign import keras_layers

_CONFIG, _WEIGHTS, _METADATA = "config.json", "model.weights.h5", "metadata.json"


def read(source: Source) -> Contents | None:
    if source.head(8) == hdf5.MAGIC:
        return _contents(source.whole(), None, "")
    if source.head(4) != archive.MAGIC:
        return None
    zipped = archive.Archive(source)
    if _CONFIG not in zipped.members or _WEIGHTS not in zipped.members:
        return None
    with parsing(f"its {_METADATA}"):
        metadata = _json(zipped, _METADATA) if _METADATA in zipped.members else {}
        version = str(metadata.get("keras_version", ""))
    with parsing(f"its {_CONFIG}"):
        model = _json(zipped, _CONFIG)
        return _contents(bytes(zipped.whole(_WEIGHTS)), model, version)


def _json(zipped: archive.Archive, name: str) -> Any:
    limits.check_index(zipped.members[name].file_size, limits.INDEX_BYTES)
    return json.loads(bytes(zipped.whole(name)))


def _contents(data: bytes, model: Any, version: str) -> Contents:
    """`version` is that of Keras. An HDF5 file that stands alone states its own, if any."""
    file, found, others = hdf5.Hdf5(data), ForeignLayers(), []
    version = version or str(file.attribute("", "keras_version"))
    with parsing("its list of layers"):
        layers = keras_legacy_layout.layers(file) or keras_layout.layers(file, model)
        if not layers and not file.links:
            raise UserError(
                "This HDF5 file is not laid out as Keras saves a model or its weights. "
                f"It holds {listed(list(file.datasets)) if file.datasets else 'no arrays'}."
            )
        for layer in _named_apart(layers):
            guess = None if layer.entry else keras_guess.guessed(layer, file)
            entry = guess.entry if guess else layer.entry
            class_name = keras_layers.class_of(entry) if entry else ""
            if class_name not in keras_layers.CLASSES:
                others.append(layer.name)
                continue
            with found.trying(layer.name) as keep:
                found.spend(sum(4 * math.prod(file.shape(path)) for path in layer.weights))
                weights = [file.array(path) for path in layer.weights]
                if "Conv" in class_name and file.attribute("", "backend") == "theano":
                    weights[0] = weights[0][::-1]  # Theano ran a kernel from its last tap.
                config, shape = entry["config"], _input(entry)
                twin = keras_layers.translated(class_name, config, weights, shape, version)
                keep(twin.noting(guess.note) if guess else twin, guess.unknown if guess else ())
    notes = [wording.other_layers(long_list(others))] if others else []
    if file.links:
        notes.append(f"Not read, because nnviz follows no HDF5 link: {listed(file.links)}.")
    return found.contents(*notes)


def _named_apart(layers: list[SavedLayer]) -> list[SavedLayer]:
    """Nested models may each have a layer of the same name. Those get their owners' names too."""
    counts = Counter(layer.name for layer in layers)
    return [
        replace(layer, name="/".join([*layer.owners, layer.name]))
        if counts[layer.name] > 1
        else layer
        for layer in layers
    ]


def _input(entry: Any) -> Any:
    """The shape of a layer's input, if the file states it."""
    built_for = (entry.get("build_config") or {}).get("input_shape")
    return built_for or entry["config"].get("batch_input_shape")
