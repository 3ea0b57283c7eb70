"""The dotted keys of a state dict, and matching them when they differ by a prefix."""

import re
from collections.abc import Container, Iterator, Mapping, Sequence
from typing import TypeVar

T = TypeVar("T")
# DataParallel and torch.compile hold the model as a child with one of these names.
_WRAPPER = re.compile(r"(?<![^.])(module|_orig_mod)\.")


def joined(prefix: str, name: str) -> str:
    return f"{prefix}.{name}" if prefix else name


def unwrapped(state: Mapping[str, T], own: Container[str]) -> dict[str, T]:
    """`state` without the wrappers' names, in the keys where that gives one of `own`."""
    renamed: dict[str, T] = {}
    for key, value in state.items():
        shorter = () if key in own else _without_wrappers(str(key))
        free = (each for each in shorter if each not in state and each not in renamed)
        renamed[next((each for each in free if each in own), key)] = value
    return renamed


def _without_wrappers(key: str) -> Iterator[str]:
    """The key without its first wrapper, then without its first two, and so on."""
    while _WRAPPER.search(key):
        key = _WRAPPER.sub("", key, count=1)
        yield key


def advice(missing: Sequence[str], unexpected: Sequence[str]) -> str:
    """What to do about keys that do not match."""
    given = {str(key) for key in unexpected}
    for key in sorted(given):
        if missing and key.endswith(f".{missing[0]}"):
            prefix = key.removesuffix(missing[0])
            if all(prefix + name in given for name in missing):
                return f"The missing keys are there under the prefix {prefix!r}; remove it."
    return "Build the module with the options they were saved with, or pass strict=False."
