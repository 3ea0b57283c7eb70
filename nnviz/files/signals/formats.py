"""A file's content tells its format, and each format gives a table."""

import io
import re

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from nnviz.core.errors import UserError
from nnviz.files import kinds, limits, numpy_file
from nnviz.files.kinds import Purpose
from nnviz.files.signals import arff, delimited, json_table, packed, sound, workbook
from nnviz.files.signals.table import ReadOptions, Table
from nnviz.files.source import Source, parsing
from nnviz.files.stored import Region
from nnviz.files.text import open_text

_SKTIME = re.compile(r"(?i)([#%].*\n|\s)*@(problemname|classlabel)")


def table_of(source: Source, options: ReadOptions) -> Table:
    kind, beside = kinds.expect(source, Purpose.TABLE), list[str]()
    if kind is kinds.GZIP:
        source = packed.from_gzip(source)
    elif kind is kinds.ZIP or kind is kinds.ONE_ARRAY:
        source, beside = packed.from_zip(source)
    table = _unpacked_table(source, options)
    table.note("These files in the archive are left out", beside)
    return table


def _unpacked_table(source: Source, options: ReadOptions) -> Table:
    kind, data = kinds.expect(source, Purpose.TABLE), source.whole()
    match kind:
        case kinds.NPY:
            return _from_npy(data, options)
        case kinds.WORKBOOK:
            return workbook.read(data, options)
        case kinds.PARQUET:
            return _from_parquet(io.BytesIO(data))
        case kinds.SOUND:
            return sound.read(data)
        case kinds.TEXT:
            with open_text(data) as text:
                return _from_text(text, options)
        case None:
            raise UserError(
                "This is not text, a workbook, .npy, Parquet or a recording. If it holds a signal, "
                "save that as CSV."
            )
    raise UserError(f"There is {kind.name} inside this archive. Unpack it, and give the table.")


def _from_text(file: io.TextIOWrapper, options: ReadOptions) -> Table:
    start = file.read(2**16).lstrip()
    file.seek(0)
    if _SKTIME.match(start):
        raise UserError("This is sktime's .ts file. Save it as CSV.")
    if arff.START.match(start):
        return arff.read(file, options)
    if json_table.START.match(start[:4096]):
        return json_table.read(file.read())
    # Python prints a list or an array like this.
    if re.fullmatch(r"\[[-+\d.,eE\s\[\]nNaif]*", start[:4096]):
        rows = re.sub(r"[\s,\[]+", " ", file.read()).split("]")
        lines = rows if len(rows) > 2 else " ".join(rows).split()
        return delimited.read(io.StringIO("\n".join(filter(str.strip, lines))), options)
    return delimited.read(file, options)


def _from_parquet(file: io.BytesIO) -> Table:
    with parsing("its Parquet data", pa.ArrowException, OSError):
        about, schema = pq.read_metadata(file), pq.read_schema(file)
        groups = [about.row_group(n) for n in range(about.num_row_groups)]
        limits.check_table(sum(group.num_rows for group in groups), about.num_columns)
        limits.check_unpacked(sum(group.total_byte_size for group in groups))
        flat = [each.name for each in schema if not pa.types.is_nested(each.type)]
        # A text that many rows repeat stays one text until its size has been checked.
        found = pq.ParquetFile(file, read_dictionary=flat).read(flat)
        frame = found.to_pandas(ignore_metadata=True)
    texts = frame.select_dtypes("category").items()
    limits.check_unpacked(
        sum(int(each.map(len, "ignore").astype(float).sum()) for _, each in texts)
    )
    table = Table.of(frame.rename(columns=lambda name: name.replace("__index_level_", "Unnamed: ")))
    table.note("Columns that hold lists are left out", sorted(set(schema.names) - set(flat)))
    return table


def _from_npy(data: bytes, options: ReadOptions) -> Table:
    shape, _, dtype, _ = numpy_file.header_of(Region(len(data), Source(data).read))
    if dtype.hasobject or not (dtype.kind in "biuf" or (dtype.names and len(shape) == 1)):
        raise UserError(f"The array holds {dtype!s:.60}, not real numbers. Save it as floats.")
    axes = [size for size in shape if size != 1] if len(shape) > 2 else shape
    if not 1 <= len(axes) <= 2 or 0 in axes:
        raise UserError(f"The array has shape {shape}. Save it as (steps,) or (steps, channels).")
    size = axes[0], len(dtype.names or ()) or (axes[1] if len(axes) == 2 else 1)
    limits.check_table(*(size[::-1] if options.series_per_row else size))
    array = np.load(io.BytesIO(data)).reshape(axes).astype(dtype.newbyteorder("="))
    if dtype.names:  # A field may hold an array, which then counts as text.
        return Table.of(pd.DataFrame({name: list(array[name]) for name in dtype.names}))
    return Table.of(pd.DataFrame(array))
