"""The one table inside a gzip file or a zip archive."""

import gzip
import re

from nnviz.core.errors import UserError
from nnviz.core.listing import listed
from nnviz.files import limits
from nnviz.files.archive import Archive
from nnviz.files.source import Source, Stream, parsing

_HIDDEN = re.compile(r"(^|/)(\.[^./]|__MACOSX/|Thumbs\.db$|desktop\.ini$)")
_ABOUT = re.compile(r"(?i)(^|/)(readme|licen[cs]e|citation)[^/]*$")


def from_gzip(source: Source) -> Source:
    with parsing("its gzip stream", gzip.BadGzipFile):
        data = gzip.GzipFile(fileobj=Stream(source, source.size)).read(limits.FILE_BYTES + 1)
    limits.check_unpacked_table(len(data))
    return Source(data)


def from_zip(source: Source) -> tuple[Source, list[str]]:
    """The file inside, and the names of those beside it that only tell about it."""
    archive = Archive(source)
    names = [k for k, each in archive.members.items() if not (each.is_dir() or _HIDDEN.search(k))]
    about = list(filter(_ABOUT.search, names))
    if len(tables := [name for name in names if not _ABOUT.search(name)]) != 1:
        raise UserError(
            f"This zip archive holds {listed(names) if names else 'no file'}, and not one table. "
            "Unpack it, and give the file that you want."
        )
    limits.check_unpacked_table(archive.members[tables[0]].file_size)
    return Source(archive.whole(tables[0])), about
