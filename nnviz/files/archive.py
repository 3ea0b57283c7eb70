"""A zip file whose members are read in part, within the limits."""

import struct
import zipfile
import zlib

from nnviz.core.errors import UserError
from nnviz.files import limits
from nnviz.files.source import Source, Stream, damaged, parsing

MAGIC = b"PK\x03\x04"
# A member's own header ends with the lengths of its name and of its extra field.
_LOCAL_HEADER = struct.Struct("<26xHH")
_BEST_DEFLATE_RATIO = 1032


class Archive:
    def __init__(self, source: Source) -> None:
        self._source = source
        stream = Stream(source, limits.INDEX_BYTES)
        with parsing("the directory at the end of its zip archive"):
            self._zip = zipfile.ZipFile(stream)
        stream.most = source.size
        self.members = {member.filename: member for member in self._zip.infolist()}
        limits.check_unpacked(sum(member.file_size for member in self.members.values()))
        for member in self.members.values():
            # With bzip2 or LZMA, a single read by zipfile could unpack any amount of data.
            known = member.compress_type in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED)
            if not known or member.flag_bits & 1:
                raise UserError(
                    "The file is a zip archive with a password or an unusual compression. "
                    "Unpack it, and open the file inside."
                )
            most = member.compress_size * (_BEST_DEFLATE_RATIO if member.compress_type else 1)
            if member.compress_size > source.size or member.file_size > most:
                raise damaged(f"{member.filename!r:.80} declares more bytes than it has")

    def is_packed(self, name: str) -> bool:
        """Whether reading a part of this member means unpacking all that comes before it."""
        return self.members[name].compress_type != zipfile.ZIP_STORED

    def whole(self, name: str) -> memoryview:
        return self.read(name, 0, self.members[name].file_size)

    def read(self, name: str, start: int, count: int) -> memoryview:
        member = self.members[name]
        with parsing(f"{name!r:.80} in its zip archive"):
            if self.is_packed(name):
                with self._zip.open(member) as file:
                    file.seek(start)
                    data = memoryview(file.read(count))
            else:
                header = self._source.read(member.header_offset, _LOCAL_HEADER.size)
                first = member.header_offset + len(header) + sum(_LOCAL_HEADER.unpack(header))
                data = self._source.read(first + start, count)
                # PyTorch can be told to skip checksums, and then writes 0.
                if count == member.file_size and member.CRC not in (0, zlib.crc32(data)):
                    raise damaged(f"{name!r:.80} fails its checksum")
        if len(data) != count:
            raise damaged(f"{name!r:.80} declares more bytes than it has")
        return data
