"""Accounting for every key of a state dict: a layer uses it, or the user hears why not."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import partial

from nnviz.core.errors import UserError
from nnviz.core.state_keys import joined
from nnviz.files import limits
from nnviz.files.checkpoints import attention, memories, true_weights, wording
from nnviz.files.checkpoints.contents import Described
from nnviz.files.checkpoints.found_layer import FoundLayer, infer
from nnviz.files.checkpoints.true_weights import Tensors
from nnviz.files.stored import Tensor

# PyTorch keeps a layer's own weights in child modules with these names.
_HOLDERS_OF_WEIGHTS = (".parametrizations.", "._all_weight_values.")
_MOST_DOTS = 80  # A key is looked at once for each layer above it, so its depth needs a bound.


@dataclass
class Account:
    """Each key lies under a prefix of `layers` or of `skipped`, or else is in `others`."""

    layers: dict[str, FoundLayer] = field(default_factory=dict)
    skipped: dict[str, str] = field(default_factory=dict)
    others: list[str] = field(default_factory=list)


def account_for(state_dict: Mapping[str, Tensor], described: Mapping[str, Described]) -> Account:
    account = Account()
    modules: dict[str, Tensors] = defaultdict(dict)
    for key, tensor in state_dict.items():
        if len(key) > limits.NAME_CHARACTERS or key.count(".") > _MOST_DOTS:
            account.others.append(key)
        else:
            prefix, name = _split(key)
            modules[prefix][name] = tensor

    # A file that describes its layers holds their weights just as they are used.
    assumed = {}
    if not described:
        true_weights.hand_down_raw_weights(modules)
        assumed = {prefix: true_weights.rebuild(tensors) for prefix, tensors in modules.items()}
    attention.take_in_out_proj(modules)
    within = partial(_keys_under, sorted_keys=sorted(modules))
    account.skipped |= memories.take_in_parts(modules, described, within)

    keys = sorted(joined(prefix, name) for prefix, own in modules.items() for name in own)
    explained: set[str] = set()
    for prefix, tensors in modules.items():
        try:
            layer = infer(tensors, described.get(prefix))
        except UserError as error:
            account.skipped[prefix] = " ".join([str(error), *assumed.get(prefix, [])])
            explained.update(joined(prefix, name) for name in tensors)
            continue
        if layer:
            inside = _keys_under(prefix, keys)
            explained.update(inside)
            names = (key[len(prefix) + 1 :] if prefix else key for key in inside)
            unused = [name for name in names if name not in layer.tensors]
            notes = [wording.unused_keys(layer.layer.__name__, unused)] if unused else []
            account.layers[prefix] = replace(layer, note=" ".join(assumed.get(prefix, []) + notes))
    account.others += [key for key in keys if key not in explained]
    return account


def _split(key: str) -> tuple[str, str]:
    """The prefix of the module that owns this key, and the key's name inside that module."""
    for holder in _HOLDERS_OF_WEIGHTS:
        if (start := f".{key}".find(holder)) >= 0:
            return key[:start].removesuffix("."), key[start:]
    prefix, _, name = key.rpartition(".")
    return prefix, name


def _keys_under(prefix: str, sorted_keys: list[str]) -> list[str]:
    """The keys of this module and of all the modules inside it."""
    if not prefix:
        return sorted_keys
    # The slash is the character that follows the dot.
    start, end = (bisect_left(sorted_keys, prefix + mark) for mark in "./")
    return sorted_keys[start:end]
