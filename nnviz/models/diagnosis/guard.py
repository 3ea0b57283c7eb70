"""The passes of a check are counted, and all start from the same state and random numbers."""

from collections.abc import Mapping
from typing import Any

from nnviz.core.arrays import Array
from nnviz.models.diagnosis.findings import CannotTell
from nnviz.models.diagnosis.hidden_state import HiddenState
from nnviz.models.frameworks.borrowing import Undo, borrowing
from nnviz.models.frameworks.live_model import LiveModel
from nnviz.models.recorder import Recorder

MOST_PASSES = 60


class Guard:
    def __init__(self, live: LiveModel) -> None:
        self.live, self.passes = live, 0
        self._state = borrowing(lambda _: HiddenState(live.parts()))

    def run(
        self,
        changed: Mapping[int, Array],
        recorder: Recorder,
        after_a_call: bool = False,
        other_draws: int = 0,
    ) -> Any:
        """As `LiveModel.run`. Each of the last two arguments lifts one half of the guard."""
        if self.passes + 1 + after_a_call > MOST_PASSES:
            raise CannotTell(f"The check had used up its {MOST_PASSES} passes.")
        self.passes += 1 + after_a_call

        def guarded(undo: Undo) -> Any:
            undo.append(self._state.put_back)
            for _ in range(other_draws):
                self._state.draw()
            return self.live.run(changed, recorder, self._state.rewind if after_a_call else None)

        return borrowing(guarded)
