"""From a file's bytes to its text, for every reader."""

import io

from nnviz.core.errors import UserError

# They are tried in turn, after any byte-order mark. Latin-1 fits all bytes, so none is guessed:
# a file of numbers has too few letters for that, and a guess takes °C for Chinese.
_ENCODINGS = ("utf-8", "windows-1252", "latin-1")


def open_text(data: bytes, newline: str | None = None) -> io.TextIOWrapper:
    """The bytes as a text file, so that a large table is not kept twice. `newline` is `open`'s.

    >>> [open_text("°C".encode(each)).read() for each in ("utf-8", "utf-16", "cp1252")]
    ['°C', '°C', '°C']
    """
    from bs4 import UnicodeDammit  # It is slow to load, and most views read no file.

    found = UnicodeDammit(data, user_encodings=_ENCODINGS)
    start = (found.unicode_markup or "")[:1000].rstrip("\0")
    if start.count("\0") > len(start) / 4:
        raise UserError(
            "This is not plain text, or is UTF-16 that is cut short or has no byte-order mark. "
            "Save it as UTF-8."
        )
    without_mark = io.BytesIO(found.detector.markup)
    return io.TextIOWrapper(without_mark, found.original_encoding, newline=newline)
