"""What the browser's worker runs first."""

import json
import time
from collections.abc import Callable
from functools import cache, partial
from pathlib import Path
from typing import Any, NamedTuple

from nnviz.core.errors import UserError
from nnviz.site.host import Host
from nnviz.site.on_demand import LostDownloadError, Packs
from nnviz.views.memory import Memory

# The build puts these files beside the package.
COURSE = "course.json"  # It holds the teacher's `Course`.
PACKS = "packs.json"  # It says which pack has each module or file.


class Course(NamedTuple):
    """The lessons and runs that a teacher has added, by their names in a link."""

    lessons: dict[str, str]  # These are the lessons' texts.
    runs: dict[str, str]  # These name the runs' files among the site's assets.

    def memory(self, read: Callable[[str], bytes]) -> Memory:
        """A new visitor's memory. `read` gives the bytes of an asset."""

        @cache
        def run_in(file: str) -> Any:
            try:
                from nnviz.models import run_file  # Few visits need it.

                return run_file.decode(read(file))
            except LostDownloadError:
                fix = "Check your connection, and reload."
                raise UserError(f"The run could not be downloaded. {fix}") from None

        runs = {name: partial(run_in, file) for name, file in self.runs.items()}
        return Memory(reads_tables=False, course=self.lessons, runs=dict(runs))


def draw_a_page() -> None:
    """The LSTM's page stands for what every page needs.

    Nobody sees it. The build draws it to load that code, and the worker to warm Python up.
    """
    Host(Memory()).answer(json.dumps({"open": "lstm", "query": ""}))


def start(download: Callable[[str], Any]) -> Host:
    """`download` is the worker's function that gives an asset's bytes, or None."""

    def read(name: str) -> bytes:
        if (data := download(name)) is None:
            raise LostDownloadError(name)
        return data.to_bytes()

    # Pyodide has no clock for a thread, and only one thread.
    time.thread_time = time.process_time
    folder = Path(__file__).parents[2]
    course = Course(*json.loads((folder / COURSE).read_bytes()))
    Packs(folder, json.loads((folder / PACKS).read_bytes()), read).install()
    return Host(course.memory(read))
