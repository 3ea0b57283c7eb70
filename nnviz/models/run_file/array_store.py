"""The arrays of a run that is being written, each of them once."""

import zlib
from typing import Any

import numpy as np

from nnviz.core.arrays import Array
from nnviz.core.errors import UserError
from nnviz.models.run_file.container import bytes_of


class ArrayStore:
    """One layer's output is often the next one's input, and two layers may share their weights."""

    def __init__(self) -> None:
        self.arrays: dict[str, Array] = {}
        self.asked: list[str] = []  # This has the key of every call, so that parts can be sized.
        self._keys: dict[tuple[Any, ...], str] = {}

    def key(self, array: Array | None) -> str | None:
        if array is None:
            return None
        if array.dtype.kind not in "biuf":
            raise UserError(
                f"A run file holds only real numbers, and this run has {array.dtype}. If only "
                "some layers have them, save the others, with run.save(path, layers=[…])."
            )
        array = np.asarray(array, order="C")
        likeness = array.dtype.name, array.shape, zlib.crc32(bytes_of(array))
        key = self._keys.get(likeness)
        if key is None or not np.array_equal(bytes_of(self.arrays[key]), bytes_of(array)):
            key = self._keys[likeness] = str(len(self.arrays))
            self.arrays[key] = array
        self.asked.append(key)
        return key
