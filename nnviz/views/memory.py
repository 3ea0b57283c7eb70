"""What a host remembers of a visitor besides their link and their files."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from nnviz.learn.lessons.progress import LessonProgress
from nnviz.learn.training.progress import Progress

if TYPE_CHECKING:  # Most pages of the static site start without the code for runs and races.
    from nnviz.learn.recall.race import Race
    from nnviz.models.record import RunRecord


@dataclass
class Memory:
    """A view only reads it. The changes of its buttons may write to it."""

    lessons: LessonProgress = field(default_factory=LessonProgress)
    # A host that trains in slices keeps the run here. Without it, a view trains to the end at once.
    training: Progress | None = None
    race: "Race | None" = None  # The Recall page's models train here.
    # The texts of the lessons that a teacher has built into a site, by their names in a link.
    course: dict[str, str] = field(default_factory=dict)
    reads_tables: bool = True  # The static site lacks the packages for that.
    # A loaded lesson's text is in `lessons`, and is parsed into here when it is first needed.
    opened_files: dict[str, Any] = field(default_factory=dict)
    # The teacher's runs, likewise. A run may be large, so it is loaded only when it is opened.
    runs: dict[str, Callable[[], "RunRecord"]] = field(default_factory=dict)
