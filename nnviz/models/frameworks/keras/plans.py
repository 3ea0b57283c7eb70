"""How nnviz repeats a call of each Keras layer that it knows."""

import sys
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from nnviz.core.arrays import Array
from nnviz.core.errors import UserError
from nnviz.models.call import Recipe, subclass_doubt
from nnviz.models.checking import PRECISIONS
from nnviz.models.foreign import keras_layers, norms_and_activations, translation
from nnviz.models.foreign.keras_layers import ACTIVATION_LAYERS
from nnviz.models.foreign.translation import Surroundings, Translation
from nnviz.models.frameworks.foreign_call import Plan
from nnviz.models.nesting import is_array, leaves, mapped

_KNOWN = (*keras_layers.CLASSES, "Dense", "Embedding")


def loaded_keras() -> Any:
    """Whoever holds a Keras model has imported Keras, so nnviz never does."""
    return sys.modules["keras"]


def to_array(tensor: Any) -> Array:
    """A copy. Half precision becomes float32."""
    return translation.widened(np.array(loaded_keras().ops.convert_to_numpy(tensor)))


def is_tensor(value: object) -> bool:
    return is_array(value) or bool(loaded_keras().ops.is_tensor(value))


def with_arrays(returned: Any, arrays: Sequence[Array]) -> Any:
    """What a layer returned, with these values in place of its tensors' own."""
    waiting, ops = list(arrays), loaded_keras().ops

    def new(old: Any) -> Any:
        return ops.cast(ops.convert_to_tensor(np.array(waiting.pop(0))), old.dtype)

    return mapped(returned, new, is_tensor)


def precision_of(layer: Any, x: Any) -> str:
    """Most layers cast their input to their own type. A norm takes it as it comes."""
    names = layer.compute_dtype, str(x.dtype).removeprefix("torch.")
    known = [str(name) for name in names if name in PRECISIONS]
    return max(known, key=PRECISIONS.__getitem__, default="float32")


def is_built_in(class_or_method: Any) -> bool:
    return bool(class_or_method.__module__.startswith("keras."))


def known_class(layer: Any) -> str | None:
    """The class of Keras's that this layer is, or is derived from, if nnviz knows it."""
    own = [each.__name__ for each in type(layer).__mro__ if is_built_in(each)]
    return own[0] if own[0] in _KNOWN else None


class Planner:
    """Makes the plans for one layer. Raises UserError if nnviz cannot compute it."""

    def __init__(self, layer: Any, class_name: str, input_shape: tuple[int, ...]) -> None:
        _check_plain_weights(layer)
        self._layer, self._class, self._config = layer, class_name, layer.get_config()
        weights = [to_array(each) for each in layer.weights]
        # If a layer ends on a function that nnviz lacks, such as softmax, Keras applies it.
        activation = self._config.get("activation", "linear")
        self._is_recurrent = class_name not in ("Dense", "Embedding") and "Conv" not in class_name
        self._is_split = not self._is_recurrent and activation not in list(ACTIVATION_LAYERS)
        config = self._config | {"activation": "linear"} if self._is_split else self._config
        self._translation = _translated(class_name, config, weights, input_shape)

    def plan(self, x: Array, arguments: Mapping[str, Any], returned: Sequence[Array]) -> Plan:
        """`arguments` has the call's other arguments as arrays, by name."""
        if self._class.endswith("Cell"):
            plan = Plan(self._recipe(x, leaves(arguments["states"])), final_states=returned[1:])
        elif self._is_recurrent:
            plan = self._recurrent(x, arguments, returned)
        else:
            plan = self._feedforward(x)
        kind = type(self._layer)
        return plan if kind.__name__ == self._class else replace(plan, doubt=subclass_doubt(kind))

    def _recipe(self, x: Array, states: Sequence[Array] = ()) -> Recipe:
        twin = self._translation
        return Recipe(twin.snapshot, x, states, surroundings=twin.surroundings)

    def _feedforward(self, x: Array) -> Plan:
        swaps = self._config.get("data_format") == "channels_last"

        def in_keras_axes(results: Sequence[Array]) -> Array:
            return results[0].mT if swaps else results[0]

        def as_returned(results: Sequence[Array]) -> list[Array]:
            y = in_keras_axes(results)
            if self._is_split:
                y = to_array(self._layer.activation(loaded_keras().ops.convert_to_tensor(y.copy())))
            return [y]

        x = x.astype(np.int64) if self._class == "Embedding" else x
        return Plan(
            self._recipe(x.mT if swaps else x),
            as_returned,
            function_input=in_keras_axes if self._is_split else None,
        )

    def _recurrent(self, x: Array, arguments: Mapping[str, Any], returned: Sequence[Array]) -> Plan:
        mask = next(iter(leaves(arguments.get("mask"))), None)
        backward = self._translation.adaptation.flips_input
        if backward:
            x, mask = x[:, ::-1], None if mask is None else mask[:, ::-1]
        recipe = self._recipe(x.swapaxes(0, 1), self._stacked(arguments["initial_state"]))
        if mask is not None and not mask.all():
            recipe = self._under_mask(recipe, mask.reshape(len(mask), -1) != 0)
        count = len(recipe.twin.zero_states(1)) * self._directions
        finals = self._stacked(returned[-count:]) if self._layer.return_state else []
        return Plan(recipe, self._as_returned, final_states=finals, reads_backward=backward)

    def _under_mask(self, recipe: Recipe, mask: Array) -> Recipe:
        batch = recipe.input.shape[1]
        mask = mask.repeat(batch, axis=0) if len(mask) == 1 else mask  # One row may serve them all.
        others = {"mask": mask}
        if getattr(self._layer, "forward_layer", self._layer).zero_output_for_mask:
            others["zero_output_for_mask"] = np.array(True)
        # A run takes each row to end at its length, which is just past the last step that it reads.
        lengths = np.where(mask, np.arange(1, mask.shape[1] + 1), 1).max(axis=1)
        return replace(recipe, lengths=lengths, others=others)

    @property
    def _directions(self) -> int:
        return 2 if self._class == "Bidirectional" else 1

    def _stacked(self, states: Any) -> list[Array]:
        """Keras lists one direction's states and then the other's. PyTorch stacks each pair."""
        states = leaves(states)
        count = len(states) // self._directions
        return [np.stack(states[index::count]) for index in range(count)]

    def _as_returned(self, results: Sequence[Array]) -> list[Array]:
        (output, *finals), layer = results, self._layer
        parts = np.split(output.swapaxes(0, 1), self._directions, axis=2)
        if not layer.return_sequences:
            parts = [parts[0][:, -1], *(each[:, 0] for each in parts[1:])]
        if self._directions == 2 and layer.merge_mode == "concat":
            parts = [np.concatenate(parts, axis=-1)]
        elif self._directions == 2 and layer.merge_mode:
            parts = [self._translation.adaptation.merged(*parts)]
        states = [final[index] for index in range(self._directions) for final in finals]
        return parts + states if layer.return_state else parts


def norm_or_activation(layer: Any, x: Array, arguments: Mapping[str, Any]) -> Plan | None:
    name = type(layer).__name__
    is_known = name in norms_and_activations.KERAS_CLASSES and x.dtype.kind == "f"
    is_masked = name == "Softmax" and arguments.get("mask") is not None
    if not is_known or is_masked or not is_built_in(type(layer)):
        return None
    weights = {each.name: to_array(each) for each in layer.weights}
    twin = norms_and_activations.of_keras(name, layer.get_config(), weights, x)
    return Plan(Recipe(twin.snapshot, x)) if twin else None


def _check_plain_weights(layer: Any) -> None:
    """These layers have further weights, in another order, and compute with all of them."""
    if mode := getattr(layer, "quantization_mode", None):
        raise UserError(f"it is quantized to {mode}. Capture the float model to open it.")
    if getattr(layer, "lora_enabled", False):
        raise UserError(
            "it has a LoRA adapter. Saving merges that into the weights, so load them into a "
            "model without LoRA to open it."
        )


def _translated(
    class_name: str, config: Mapping[str, Any], weights: list[Array], input_shape: tuple[int, ...]
) -> Translation:
    if class_name == "Embedding":
        return translation.embedding(weights[0])
    if class_name == "Dense":
        linear = translation.linear(weights[0].T, weights[1] if config["use_bias"] else None)
        activation = ACTIVATION_LAYERS[config["activation"]]
        return replace(linear, surroundings=Surroundings(activation=activation))
    version = loaded_keras().__version__
    return keras_layers.translated(class_name, config, weights, input_shape, version)
