"""A model's name in a link, such as recall_twice_delta_n8_s0, which is enough to make it again."""

import re
from functools import lru_cache, partial

from nnviz.core.errors import UserError
from nnviz.core.module import Module
from nnviz.learn.recall import PREFIX
from nnviz.learn.recall.kinds import KINDS
from nnviz.learn.recall.learner import UPDATES, Learner, TrainingSetup
from nnviz.learn.recall.results import shipped, usual_course
from nnviz.learn.recall.tasks import TASKS
from nnviz.learn.training.slices import Replay

LAST_SEED = 2**32 - 1
_NAME = re.compile(
    f"{PREFIX}({'|'.join(TASKS)})_({'|'.join(KINDS)})_n([0-9]{{1,2}})_s([0-9]{{1,10}})"
)


def name_of(kind: str, course: TrainingSetup) -> str:
    return f"{PREFIX}{course.task}_{kind}_n{course.size}_s{course.seed}"


def parse_name(text: str) -> tuple[str, TrainingSetup]:
    if found := _NAME.fullmatch(text):
        course = TrainingSetup(found[1], int(found[3]), int(found[4]))
        if 1 <= course.size <= TASKS[course.task].largest_trained and course.seed <= LAST_SEED:
            return found[2], course
    raise UserError(
        f"{text!r:.80} is not the name of a model from the Recall page, which reads like "
        f"{name_of('delta', usual_course('twice'))}. Copy the whole link again."
    )


def trained_model(kind: str, course: TrainingSetup) -> Module:
    """The caller's own copy. A model that does not ship is trained now, in a few seconds."""
    if course == usual_course(course.task):
        return shipped(course.task).models[kind].clone()
    return _replay(kind, course).model()


@lru_cache(maxsize=32)
def _replay(kind: str, course: TrainingSetup) -> Replay:
    return Replay(partial(Learner, kind, course), UPDATES)
