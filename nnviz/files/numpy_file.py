"""The header of a .npy array, which may be a file or a member of an .npz archive."""

import io
import math
import warnings
from typing import Any, NamedTuple

import numpy as np

from nnviz.files.source import damaged, parsing
from nnviz.files.stored import Region, integers

_LONGEST_HEADER = 10_012  # NumPy refuses a longer one too, but only after it has read it.


class Header(NamedTuple):
    shape: tuple[int, ...]
    fortran_order: bool
    dtype: np.dtype[Any]
    length: int


def header_of(region: Region) -> Header:
    """The header, checked against the bytes that follow it."""
    file = io.BytesIO(region.read(0, min(region.size, _LONGEST_HEADER)))
    with parsing("the header of an array"), warnings.catch_warnings(action="ignore"):
        version = np.lib.format.read_magic(file)
        if version == (1, 0):
            shape, fortran_order, dtype = np.lib.format.read_array_header_1_0(file)
        elif version == (2, 0):
            shape, fortran_order, dtype = np.lib.format.read_array_header_2_0(file)
        else:
            shape, fortran_order, dtype = _read_array_header_3_0(file)
    needed = 0 if dtype.hasobject else math.prod(integers(shape)) * dtype.itemsize
    if min(integers(shape), default=0) < 0 or file.tell() + needed > region.size:
        raise damaged(f"an array of shape {shape} does not fit the bytes stored for it")
    return Header(shape, fortran_order, dtype, file.tell())


def _read_array_header_3_0(file: io.BytesIO) -> tuple[tuple[int, ...], bool, np.dtype[Any]]:
    """Version 3.0 is 2.0 in UTF-8, and NumPy has no public function that reads it.

    The header is a Python literal, so it means the same with its other letters escaped.
    """
    text = file.read(int.from_bytes(file.read(4), "little")).decode()
    escaped = text.encode("ascii", "backslashreplace")
    older = io.BytesIO(len(escaped).to_bytes(4, "little") + escaped)
    return np.lib.format.read_array_header_2_0(older, max_header_size=len(escaped))
