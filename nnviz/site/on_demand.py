"""In the browser, code and weights that most pages do without are downloaded when first used.

They come in packs, which are zip files. `bundle` decides what is in each.
"""

import builtins
import io
import sys
import zipfile
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any
from zipimport import zipimporter

from nnviz.site.archives import unzipped


class LostDownloadError(Exception):
    """It is no UserError, since a view would take that for a mistake in its link."""


class Packs:
    """`pack_of` is keyed by a module's name, or by a file's path within `folder`."""

    def __init__(
        self, folder: Path, pack_of: Mapping[str, str], read: Callable[[str], bytes]
    ) -> None:
        self._folder, self._pack_of, self._read = folder, pack_of, read
        self._unpacked: set[str] = set()
        self._plain_open = io.open

    def install(self) -> None:
        sys.meta_path.insert(0, self)
        builtins.open = io.open = self.open  # pathlib uses the second name.
        _forget_listings()  # The snapshot remembers the files that the build had.

    def find_spec(self, name: str, *_: Any) -> None:
        """Python asks this before each import. Its usual finders then come upon the module."""
        self._fetch(name)

    def open(self, file: Any, *arguments: Any, **options: Any) -> Any:
        self._fetch(str(file).removeprefix(f"{self._folder}/"))
        return self._plain_open(file, *arguments, **options)

    def _fetch(self, name: str) -> None:
        if (pack := self._pack_of.get(name)) is None or pack in self._unpacked:
            return
        try:
            files = unzipped(self._read(pack))
        except zipfile.BadZipFile:  # A school's network may answer with its login page.
            raise LostDownloadError(pack) from None
        self._unpacked.add(pack)  # This comes first, since writing a file opens it too.
        for file, data in files.items():
            (path := self._folder / file).parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(data)
        _forget_listings()


def _forget_listings() -> None:
    """`importlib.invalidate_caches` does this too, but first imports much that we never use."""
    for finder in sys.path_importer_cache.values():
        if isinstance(finder, zipimporter):  # Only its listing would outlast the finder.
            finder.invalidate_caches()
    sys.path_importer_cache.clear()
