"""A file on disk or in memory, read a piece at a time."""

import io
import os
import struct
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tokenize import TokenError
from typing import Any

from nnviz.core.errors import UserError, refuse_folder
from nnviz.files import limits
from nnviz.models.foreign import onnx_external
from nnviz.models.foreign.onnx_external import Fetch, from_nowhere

PathOrBytes = str | os.PathLike[str] | bytes | bytearray | memoryview

# zipfile, json, pickletools and NumPy's header parser raise these on bytes that make no sense.
_NONSENSE = (
    *(ValueError, LookupError, TypeError, OverflowError, EOFError, RuntimeError, SyntaxError),
    *(AttributeError, TokenError, struct.error, zipfile.BadZipFile, zlib.error),
)


def damaged(detail: str) -> UserError:
    return UserError(
        f"The file is truncated or damaged: {detail}. Save, copy or download it again."
    )


@contextmanager
def parsing(part: str, *own_errors: type[Exception]) -> Iterator[None]:
    """Report a parser's failure as damage to `part` of the file."""
    failures: tuple[type[Exception], ...] = (*_NONSENSE, *own_errors)
    try:
        yield
    except UserError:
        raise
    except failures as error:
        raise damaged(f"{part} cannot be read") from error


class Source:
    """A file's bytes. It holds no open file or position, so threads may keep and share it."""

    def __init__(self, origin: PathOrBytes, beside: Fetch = from_nowhere) -> None:
        self._memory: memoryview | None = None
        self._bytes = origin if isinstance(origin, bytes) else None
        self.beside = beside  # It reads the other files that this one names.
        if isinstance(origin, bytes | bytearray | memoryview):
            self._memory = memoryview(origin).cast("B")
            self.size = len(self._memory)
        else:
            refuse_folder(origin)
            self._path = os.path.abspath(origin)
            self.beside = onnx_external.beside(Path(self._path))
            self._stamp = _stamp(os.stat(self._path))
            self.size = self._stamp[0]
        limits.check_file(self.size)

    def read(self, start: int, count: int) -> memoryview:
        if start < 0 or count < 0 or start + count > self.size:
            raise damaged(f"it ends after {self.size:,} bytes, before its contents do")
        if self._memory is not None:
            return self._memory[start : start + count]
        return memoryview(self._from_disk(start, count))

    def _from_disk(self, start: int, count: int) -> bytes:
        with open(self._path, "rb") as file:
            if _stamp(os.fstat(file.fileno())) != self._stamp:
                raise UserError("The file has changed since it was opened. Open it again.")
            file.seek(start)
            return file.read(count)

    def whole(self) -> bytes:
        """It makes no second copy, since a table may have 200 MB."""
        if self._memory is None:
            return self._from_disk(0, self.size)
        return self._bytes or bytes(self._memory)

    def head(self, count: int) -> bytes:
        return bytes(self.read(0, min(count, self.size)))


def _stamp(status: os.stat_result) -> tuple[int, int]:
    return status.st_size, status.st_mtime_ns


class Stream(io.BufferedReader):
    """A source as a file object, which refuses a single read of more than `most` bytes."""

    def __init__(self, source: Source, most: int) -> None:
        super().__init__(_Cursor(source))
        self._size, self.most = source.size, most

    def read(self, size: int | None = -1, /) -> bytes:
        if size is None or size < 0 or size > io.DEFAULT_BUFFER_SIZE:
            # BufferedReader would allocate whatever length the file declares.
            left = max(self._size - self.tell(), 0)
            size = left if size is None or size < 0 else min(size, left)
            limits.check_index(size, self.most)
        return super().read(size)


class _Cursor(io.RawIOBase):
    def __init__(self, source: Source) -> None:
        self._source, self._position = source, 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = 0, /) -> int:
        self._position = max((0, self._position, self._source.size)[whence] + offset, 0)
        return self._position

    def readinto(self, buffer: Any, /) -> int:
        count = max(min(len(buffer), self._source.size - self._position), 0)
        if count:
            buffer[:count] = self._source.read(self._position, count)
        self._position += count
        return count
