"""Telling a matrix memory from its keys, most of which lie in the modules within it."""

import json
from collections.abc import Callable, Mapping, MutableMapping
from pathlib import Path
from typing import Any

from nnviz.core.errors import UserError
from nnviz.core.state_keys import joined
from nnviz.files import limits
from nnviz.files.checkpoints.contents import Described
from nnviz.files.source import PathOrBytes
from nnviz.files.stored import Tensor
from nnviz.layers.catalog import LAYERS
from nnviz.layers.memory.mamba import MambaOptions
from nnviz.layers.memory.mamba_keys import SILU, options_for

ASSUMED = (
    "nnviz assumes the original Mamba, with SiLU. FalconMamba has the same keys and computes "
    "something else, and only a config.json beside the file tells read_checkpoint which it is."
)


def is_memory(tensors: Mapping[str, Tensor]) -> bool:
    """It holds only after `take_in_parts`, since no other module has such a name with a dot."""
    return "in_proj.weight" in tensors


def mamba_options(tensors: Mapping[str, Tensor]) -> MambaOptions:
    return options_for({name: each.shape for name, each in tensors.items()})


def take_in_parts(
    modules: MutableMapping[str, dict[str, Tensor]],
    described: Mapping[str, Described],
    within: Callable[[str], list[str]],
) -> dict[str, str]:
    """A memory's parts become its own tensors. It returns why each look-alike is none.

    `within` lists the modules inside the one with some prefix.
    """
    # LinearAttention has keys of nnviz's own, so only a file that nnviz saved has one.
    own = [prefix for prefix in described if joined(prefix, "write_proj") in modules]
    own = [prefix for prefix in own if described[prefix].class_name in LAYERS]
    refused = {}
    for prefix in [*own, *(prefix for prefix, tensors in modules.items() if "A_log" in tensors)]:
        parts = [part for part in within(prefix) if part != prefix and part in modules]
        start = len(prefix) + 1 if prefix else 0
        tensors = modules.get(prefix, {}) | {
            f"{part[start:]}.{name}": each for part in parts for name, each in modules[part].items()
        }
        try:
            if prefix not in described:
                mamba_options(tensors)
        except UserError as error:
            refused[prefix] = str(error)
            continue
        for part in parts:
            del modules[part]
        modules[prefix] = tensors
    return refused


def config_beside(source: PathOrBytes) -> Mapping[str, Any]:
    """What `transformers` or the reference saved beside the weights. It may be empty."""
    if isinstance(source, bytes | bytearray | memoryview):
        return {}
    try:
        with Path(source).with_name("config.json").open("rb") as file:
            config = json.loads(file.read(limits.INDEX_BYTES))
    except (OSError, ValueError, RecursionError):  # A bad neighbour must not stop this file.
        return {}
    return config if isinstance(config, dict) else {}


def note_from(config: Mapping[str, Any]) -> str:
    """What is still assumed of a layer with Mamba's keys. It refuses one that is no Mamba."""
    if config.get("model_type") == "falcon_mamba":
        raise UserError(
            "config.json says that it is a FalconMamba, which also normalises Δ, B and C. nnviz "
            "opens only the original Mamba."
        )
    is_of_transformers = config.get("model_type") == "mamba"
    if is_of_transformers and (activation := config.get("hidden_act", "silu")) not in SILU:
        raise UserError(f"config.json has hidden_act={activation!r:.40}, and a Mamba has SiLU.")
    return "" if is_of_transformers or "ssm_cfg" in config else ASSUMED
