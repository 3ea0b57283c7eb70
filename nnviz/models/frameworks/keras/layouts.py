"""The Keras layers that loop over time in Python, whose operators would not show their layout."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from nnviz.models.frameworks.keras.plans import is_built_in, known_class, loaded_keras, to_array
from nnviz.models.structure import shadow as sh
from nnviz.models.structure.follower import Follower, Mark
from nnviz.models.structure.shadow import Shadow

Arguments = Mapping[str, Any]  # These are a call's, by name.


def _tensors(value: Any) -> list[Any]:
    keras = loaded_keras()
    return [each for each in keras.tree.flatten(value) if keras.ops.is_tensor(each)]


def is_recurrent(layer: Any, given: Arguments) -> bool:
    """Whether it is Keras's own loop over (batch, steps, features), or one of its cells."""
    layers = loaded_keras().layers
    x: Any = next(iter(given.values()), None)
    if not is_built_in(type(layer).call) or not loaded_keras().ops.is_tensor(x):
        return False
    if isinstance(layer, layers.RNN | layers.Bidirectional):
        return len(x.shape) == 3
    return (known_class(layer) or "").endswith("Cell") and len(x.shape) == 2


def state_shadow(follower: Follower, given: Arguments) -> Shadow:
    states = _tensors([given.get("initial_state"), given.get("states")])
    return sh.mixed(follower.mark_of(each).shadow for each in states if len(each.shape) == 2)


def follow_recurrent(
    follower: Follower, layer: Any, given: Arguments, results: Sequence[Any]
) -> None:
    x = next(iter(given.values()))
    shadow, state, shape = follower.mark_of(x).shadow, state_shadow(follower, given), tuple(x.shape)
    if len(shape) == 2:
        output, final = follower.recurrent(shadow, (1, *shape), state)
    else:
        masks = _tensors(given.get("mask"))
        present = to_array(masks[0]).reshape(shape[:2]).T.astype(bool) if masks else None
        shadow, both_ways = sh.transposed(shadow, [1, 0, 2]), hasattr(layer, "backward_layer")
        if getattr(layer, "go_backwards", False):
            shadow = sh.windowed(shadow, 3, 0, np.arange(shape[1])[::-1, None])
            present = None if present is None else present[::-1]
        output, final = follower.recurrent(
            shadow, (shape[1], shape[0], shape[2]), state, both_ways, present
        )
    for each in results:
        shadow = sh.transposed(output, [1, 0, 2]) if len(each.shape) == 3 else final
        follower.set_mark(each, Mark(shadow))


def over_all_steps(layer: Any, given: Arguments) -> Any:
    """What TimeDistributed gives, from one call of its layer with the steps folded into the batch.

    Keras may map the layer over the steps with vmap, whose tensors cannot be read.
    """
    ops, x, inner = loaded_keras().ops, given["inputs"], layer.layer
    rows, steps, *rest = x.shape
    more = {"training": given.get("training")} if inner._call_has_training_arg else {}
    if inner._call_has_mask_arg and (mask := given.get("mask")) is not None:
        more["mask"] = ops.reshape(mask, (rows * steps, *mask.shape[2:]))
    output = inner.call(ops.reshape(x, (rows * steps, *rest)), **more)
    return ops.reshape(output, (rows, steps, *output.shape[1:]))
