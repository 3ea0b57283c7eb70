"""How much a file may ask for. Each check runs before the memory or the time is spent."""

from nnviz.core.errors import UserError

MB = 2**20  # Streamlit counts an upload's megabytes this way.

FILE_BYTES = 200 * MB
UNPACKED_BYTES = 1024 * MB
WORKBOOK_BYTES = 100 * MB  # This is the unpacked size. A workbook is far slower to read than a CSV.

ROWS = 5_000_000
COLUMNS = 4096
CELLS = 25_000_000
LINE_CHARACTERS = 1_000_000

INDEX_BYTES = 8 * MB  # This bounds a zip's directory and a safetensors header.
PICKLE_BYTES = 64 * MB
PICKLE_STEPS = 2_000_000
PARTS = 200_000  # This bounds an ONNX graph's nodes, and an HDF5 file's groups and arrays.
HDF5_SECONDS = 30
NAME_CHARACTERS = 1000
NESTING = 16


def _too_large(cause: str) -> UserError:
    return UserError(f"{cause}. Save only the part that you want to look at.")


def check_file(size: int) -> None:
    if size == 0:
        raise UserError("The file is empty. Save or download it again.")
    if size > FILE_BYTES:
        limit = f"the limit is {FILE_BYTES // MB} MB"
        raise _too_large(f"The file has {size / MB:,.1f} MB, and {limit}")


def check_unpacked(size: int) -> None:
    if size > UNPACKED_BYTES:
        limit = f"the limit is {UNPACKED_BYTES / 1024 / MB:g} GB"
        raise _too_large(f"The file unpacks to {size // MB:,} MB, and {limit}")


def check_parts(count: int) -> None:
    if count > PARTS:
        raise _too_large(f"The file has more than {PARTS:,} nodes or arrays, which is the limit")


def check_index(size: int, limit: int) -> None:
    if size > limit:
        raise _too_large(f"The file's list of contents is over the limit of {limit // MB} MB")


def check_unpacked_table(size: int) -> None:
    """A compressed table may be as large as a plain one."""
    if size > FILE_BYTES:
        raise _too_large(f"The file unpacks to more than {FILE_BYTES // MB} MB, which is the limit")


def check_workbook(size: int) -> None:
    if size > WORKBOOK_BYTES:
        raise UserError(
            f"The workbook unpacks to {size // MB:,} MB, and the limit for .xlsx is "
            f"{WORKBOOK_BYTES // MB} MB. Save the sheet as CSV, which may be larger."
        )


def check_line(length: int) -> None:
    if length > LINE_CHARACTERS:
        raise UserError(
            f"A line has more than {LINE_CHARACTERS:,} characters, which is the limit. "
            "Put each time step on a line of its own."
        )


def check_sound(samples: int, sample_rate: int) -> None:
    if samples > ROWS:
        raise UserError(
            f"The recording lasts {samples / sample_rate:,.0f} s, and the limit is {ROWS / 1e6:g} "
            f"million samples, or {ROWS // sample_rate:,} s at its rate. Save a shorter stretch."
        )


def check_table(rows: int, columns: int) -> None:
    if rows > ROWS:
        raise UserError(
            f"The signal has more than {ROWS / 1e6:g} million rows, which is the limit. "
            "Save a shorter stretch."
        )
    if columns > COLUMNS:
        raise UserError(
            f"The signal has {columns:,} columns, and the limit is {COLUMNS:,}. "
            "Each row is one time step: if time runs along the rows, choose one series per row."
        )
    if rows * columns > CELLS:
        raise UserError(
            f"The signal has more than {CELLS / 1e6:g} million cells (rows × columns), which is "
            "the limit. Save a shorter stretch, or fewer columns."
        )
