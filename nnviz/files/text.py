"""The encoding of a text file, for every reader."""

# A file of numbers has too few letters to tell one regional code page from another.
_ENCODINGS = ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252"]


def encoding_of(data: bytes) -> str:
    """The name of a codec. What is not text gets UTF-8, and then fails as a table or a lesson."""
    import chardet  # It is slow to load, and most views read no file.

    found = chardet.detect(data, max_bytes=2**20, include_encodings=_ENCODINGS)
    return found["encoding"] or "utf-8"
