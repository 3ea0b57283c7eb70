"""The run that a page shows, with what the page knows about it."""

import threading
from collections.abc import Callable, Collection, Hashable
from dataclasses import dataclass
from typing import Any, TypeVar
from weakref import WeakKeyDictionary

from nnviz.models.experiments.findings import BLANK, HEADS, SHARES, SILENCE
from nnviz.models.experiments.trials import without_progress
from nnviz.models.pictures.overview import NO_EXTRAS, Extras
from nnviz.models.record import RunRecord
from nnviz.views.box import Box

T = TypeVar("T")
EVERY_EXPERIMENT = (SHARES, BLANK, SILENCE, HEADS)
_REMEMBERED = 48  # This many results are kept for one run, for as long as the run is.
_experiments: WeakKeyDictionary[RunRecord, dict[Hashable, Any]] = WeakKeyDictionary()
_lock = threading.Lock()
_asking = threading.RLock()  # One serves all runs, since their passes take turns anyway.


@dataclass(frozen=True)
class Subject:
    """Visitors may share its run, so a view never changes that."""

    run: RunRecord
    extras: Extras = NO_EXTRAS
    credit: str = ""
    start: int | None = None  # The cursor opens on this raw step.
    # The mean and the scale that suit the weights. With None, the page offers no others.
    trained_with: tuple[float, float] | None = (0.0, 1.0)
    mistakes_tab: Callable[[Box], None] | None = None  # It lists other inputs of the same model.
    # These experiments come with the picture. The others take long, and wait until someone asks.
    unasked: Collection[str] = ()

    def remembered(self, question: Hashable, ask: Callable[[], T]) -> T:
        """A class asks all at once, so the first works it out and the others wait for that."""
        if (found := self._recalled(question)) is not None:
            return found
        with _asking, without_progress():
            if (found := self._recalled(question)) is None:
                found = ask()
                with _lock:
                    recent = list(_experiments.get(self.run, {}).items())[1 - _REMEMBERED :]
                    _experiments[self.run] = dict([*recent, (question, found)])
        return found

    def _recalled(self, question: Hashable) -> Any:
        with _lock:
            return _experiments.get(self.run, {}).get(question)
