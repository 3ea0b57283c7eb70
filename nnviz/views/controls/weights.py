"""The choice of weights: a preset, a training run, the visitor's own layer, or random ones."""

from collections.abc import Mapping
from functools import cache
from typing import Any

import numpy as np

from nnviz.core.arrays import Array
from nnviz.core.errors import UserError
from nnviz.layers.layer import Layer
from nnviz.learn import recall
from nnviz.learn.presets import HAND_BUILT, Preset
from nnviz.learn.samples import SAMPLES
from nnviz.learn.settings import parse_run_name
from nnviz.learn.trained import TRAINED
from nnviz.learn.training.run import trained_layer
from nnviz.views.box import Box
from nnviz.views.controls.options import HALF_WIDTH
from nnviz.views.controls.signal import INPUT_KEYS, chosen_input
from nnviz.views.fields import Field, choice, whole
from nnviz.views.layer.edits import drop_edits
from nnviz.views.link import Link
from nnviz.views.uploads import PRIVATE
from nnviz.views.view import View

RANDOM, BLANK, UPLOAD = "random", "zeros", "upload"

SEED = whole("seed", "Seed", "The same weights as after torch.manual_seed.", 0, 0, 2**32 - 1)

_FREE = {RANDOM: "Random", BLANK: "All zero, to type into"}


def _of_layer(title: str, watch: str, layer: Any, view: Mapping[str, Any]) -> Preset:
    return Preset(title, watch, layer.options.changed(), layer.state_dict, view)


def shipped_presets(layer: type[Layer[Any]]) -> dict[str, Preset]:
    return _shipped(layer.sequence_form().__name__)


@cache
def _shipped(name: str) -> dict[str, Preset]:
    found = dict(HAND_BUILT.get(name, {}))
    for (cell, key), each in TRAINED.items():
        if cell == name:
            view = {"signal": f"task_{each.task}", "length": each.length, "unit": each.unit}
            found[key] = _of_layer(each.title, f"Unit {each.unit}: {each.watch}", each.load(), view)
    return found


def _run_preset(layer: type[Layer[Any]], name: str) -> Preset:
    settings, updates = parse_run_name(name)
    if type(trained := trained_layer(name)) is not layer.sequence_form():
        raise UserError(f"That run trained a {trained.name()}; open it on that page.")
    watch = f"These weights come from {updates} updates on the Train page."
    shown = {"signal": f"task_{settings.task}", "length": settings.length}
    return _of_layer("Your training run", watch, trained, shown)


def presets_for(layer: type[Layer[Any]], view: View) -> dict[str, Preset]:
    """Those that ship, the run that the link names, and the visitor's own layer."""
    link = view.link
    found, name = dict(shipped_presets(layer)), link.text("weights")
    try:
        if name.startswith("run_"):
            found[name] = _run_preset(layer, name)
        elif name.startswith(recall.PREFIX):
            from nnviz.views.recall.preset import recall_preset  # It needs every kind of layer.

            found[name] = recall_preset(layer, name)
    except UserError as error:
        link.warn(f"{error} Using random weights instead.")
        link.put({"weights": RANDOM})
    own = view.uploads.get("layer")
    if own and layer in (type(own.content), own.content.sequence_form()):
        watch = f"This is {own.name}. {PRIVATE} {own.note}"
        found[UPLOAD] = _of_layer("Your layer", watch, own.content, {})
    if name == UPLOAD and UPLOAD not in found:
        link.warn(
            "A link does not carry uploads, so these weights are random. "
            "Open your file on the Inspect page."
        )
        link.put({"weights": RANDOM})
    return found


def open_weights(layer: type[Layer[Any]], view: View, opening: str) -> dict[str, Preset]:
    """Fill in what the link leaves out, from the preset that it names or the page opens on."""
    link = view.link
    if "weights" not in link:
        if opening not in shipped_presets(layer) or any(
            key in link for key in (*layer.options_type.specs(), "seed")
        ):
            link.put({"weights": RANDOM})
        else:
            link.put({"weights": opening, **shipped_presets(layer)[opening].options})
    presets = presets_for(layer, view)
    if preset := presets.get(link.get(_field(presets))):
        defaults = {} if preset.whole_options else layer.options_type.defaults()
        link.suggest({key: value for key, value in preset.options.items() if key not in defaults})
        if "signal" not in link and "values" not in link:
            link.suggest(preset.view)
    return presets


def _field(presets: Mapping[str, Preset]) -> Field:
    titles = {name: each.title for name, each in presets.items()} | _FREE
    help = "Hand-built and trained weights do something that can be read; random ones do not."
    return choice("weights", "Weights", help, titles, RANDOM)


def fitted(layer: type[Layer[Any]], options: Any, preset: Preset) -> dict[str, Array] | None:
    """The preset's weights under this layer's names, or None if the options leave them no place."""
    given = {name.removesuffix("_l0"): value for name, value in preset.weights().items()}
    shapes = dict(layer.parameter_shapes(options))
    given = {
        name: each for name, each in given.items() if name in shapes or name not in preset.spare
    }
    same = {name.removesuffix("_l0"): shape for name, shape in shapes.items()}
    made_with = options.defaults() | dict(preset.options)
    other_maths = any(
        spec.changes_maths and getattr(options, name) != made_with[name]
        for name, spec in options.specs().items()
    )
    if other_maths or same != {name: value.shape for name, value in given.items()}:
        return None
    return {name: given[name.removesuffix("_l0")] for name in shapes}


def settle(
    layer: type[Layer[Any]], options: Any, link: Link, presets: Mapping[str, Preset]
) -> None:
    """Fall back to random weights if the options have outgrown the preset."""
    preset = presets.get(link.text("weights"))
    if preset and fitted(layer, options, preset) is None:
        edits = ", and your edits are set aside" if drop_edits(link, of_input=False) else ""
        text = f"“{preset.title}” does not fit these options, so the weights are now random{edits}."
        link.offer_undo(text)
        link.put({"weights": RANDOM})


def pick_weights(
    view: View, box: Box, layer: type[Layer[Any]], presets: Mapping[str, Preset], seed_box: Box
) -> None:
    """The seed comes and goes as options change, so it stands below them, where it moves none."""
    field = _field(presets)
    current = presets.get(view.link.pin(field))

    def choose(link: Link, name: str) -> None:
        link.put({"weights": name, "edit": None, "force": None})
        if (preset := presets.get(name)) is None:
            return
        link.jump(
            dict.fromkeys([*layer.options_type.specs(), "lengths"]) | dict(preset.options), True
        )
        # With random weights, a sample may only be left over from the last preset.
        own_signal = current is not None or link.text("signal") not in SAMPLES
        if preset.view and not (own_signal and chosen_input(view)):
            link.put(dict.fromkeys(INPUT_KEYS) | dict(preset.view))

    if box.control(field, choose) == RANDOM:
        view.link.pin(SEED)
        seed_box.control(SEED, width=HALF_WIDTH)


def build_layer(
    layer: type[Layer[Any]], options: Any, link: Link, presets: Mapping[str, Preset]
) -> Any:
    if not layer.has_weights:
        return layer.from_options(options)
    name, seed = link.text("weights"), link.get(SEED)
    if name in presets:
        weights = fitted(layer, options, presets[name]) or {}
        if name != UPLOAD:
            weights = {key: value.astype(np.float32) for key, value in weights.items()}
    elif name == BLANK:
        weights = {
            key: np.zeros(shape, np.float32) for key, shape in layer.parameter_shapes(options)
        }
    else:
        return layer.from_options(options, seed=seed)
    return layer.from_weights(options, weights, seed)
