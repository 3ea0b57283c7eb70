"""What the build does ahead, and would otherwise be most of a visitor's wait."""

import json
from collections.abc import Mapping
from typing import NamedTuple

from nnviz.site import node
from nnviz.site.archives import unzipped, zipped
from nnviz.site.supplies import STANDARD_LIBRARY


class Compiled(NamedTuple):
    """All three are keyed by the path of a module's file."""

    standard: dict[str, bytes]  # This is the standard library's bytecode.
    other: dict[str, bytes]
    first_used_by: dict[str, str]  # It names a page, or is "" for what every page needs.


class Snapshot(NamedTuple):
    """Python's memory once it has drawn a page. A visitor's Python goes on from there."""

    memory: bytes
    loaded: set[str]  # The modules of these files are in it.


def compiled(files: Mapping[str, bytes]) -> Compiled | None:
    if not (results := node.results_of("compile", _installed(files))):
        return None
    archive = results["compiled.zip"]
    first_used_by = json.loads(unzipped(archive, "used/")["pages.json"])
    return Compiled(unzipped(archive, "standard/"), unzipped(archive, "other/"), first_used_by)


def snapshot(
    files: Mapping[str, bytes], standard: Mapping[str, bytes], libraries: list[str]
) -> Snapshot | None:
    """The files are compiled already, since compiling would leave its litter in the memory."""
    more = {STANDARD_LIBRARY: zipped(standard), "libraries.json": json.dumps(libraries).encode()}
    if not (results := node.results_of("snapshot", _installed(files) | more)):
        return None
    return Snapshot(results["memory"], set(results["loaded.txt"].decode().splitlines()))


def _installed(files: Mapping[str, bytes]) -> dict[str, bytes]:
    return {f"{node.PACKAGES}/{name}": data for name, data in files.items()}
