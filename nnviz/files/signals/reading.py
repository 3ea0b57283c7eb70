"""Reading a signal from a file or an upload."""

import os
import warnings
from collections.abc import Sequence
from typing import Any

from nnviz.core.errors import naming_file
from nnviz.files.signals.table import ReadOptions, Signal
from nnviz.files.source import Source


def read_signal(
    path: str | os.PathLike[str],
    *,
    separator: str | None = None,
    decimal: str | None = None,
    header: int | None = None,
    columns: Sequence[str | int] | None = None,
    missing: str | float | None = None,
    series_per_row: bool | None = None,
    reverse: bool | None = None,
) -> Signal:
    """The numeric columns of a text, workbook, .npy, Parquet, JSON or sound file, zipped or not.

    The result has `values` as (steps, channels), with NaN for an empty cell, and `names`, `times`
    and `notes`. Whatever is left out or changed gets a warning. Each keyword overrules a guess:

    separator, decimal   the characters between two cells, and before a number's fraction
    header               the row that has the names, counted from 0, or False for none
    columns              those to keep, by name or index
    missing              a text or a number that stands for an empty cell
    series_per_row       each row is a series, and not a step
    reverse              the file has its newest step first

    >>> np.savetxt("tide.csv", [[1.5, 20], [2.5, 21]], delimiter=",", header="sea,air", comments="")
    >>> signal = read_signal("tide.csv")
    >>> signal.values.shape, list(signal.names)
    ((2, 2), ['sea', 'air'])
    """
    options = ReadOptions(separator, decimal, header, columns, missing, series_per_row, reverse)
    signal = _read(Source(path), options)
    for note in signal.notes:
        warnings.warn(note, stacklevel=2)
    return signal


def signal_from_bytes(data: bytes, name: str, **keywords: Any) -> Signal:
    """The same for an upload, without warnings. `name` only heads a message."""
    with naming_file(name):
        return _read(Source(data), ReadOptions(**keywords))


def _read(source: Source, options: ReadOptions) -> Signal:
    # pandas is slow to load, so `import nnviz` does not import the modules that need it.
    from nnviz.files.signals import channels, formats

    return channels.signal_of(formats.table_of(source, options), options)
