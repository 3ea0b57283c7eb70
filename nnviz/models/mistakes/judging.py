"""How far each row's answer is from its target."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np

from nnviz.core.arrays import Array
from nnviz.core.errors import UserError
from nnviz.models.mistakes.reading import class_names, has_targets
from nnviz.models.mistakes.targets import CLASSES, LABELS, NUMBERS, SEQUENCE, TEXT
from nnviz.models.prediction import joined
from nnviz.models.record import RunRecord
from nnviz.models.structure.readout import IDS, PROBABILITIES

NO_ANSWER = -1  # This stands for the class of an answer with a NaN.
_MOST_CLASSES, _MOST_WRITTEN = 2000, 200


class Judged(NamedTuple):
    """One row's answer beside its target."""

    row: int
    # It is the mean cross-entropy, the mean squared error, or the edits for each piece of the
    # target. A model that gives classes and no scores has 1 for a wrong one.
    loss: float
    wrong: int | None  # This counts wrong classes or labels, or edits. Plain values have None.
    asked: int  # This counts the classes, labels, values or pieces that the target has.
    answer: Any  # A label or a number, or a list of them, or a text.
    target: Any


@dataclass(frozen=True, eq=False, repr=False)
class Mistakes(Sequence[Judged]):
    """The rows of a run from the worst to the best, each as a `Judged`. See `Run.mistakes`.

    >>> import nnviz
    >>> scores = [[2.0, 0.0], [3.0, 0.0], [0.0, 1.0]]
    >>> run = nnviz.capture(nnviz.ReLU(), scores, axes="batch x", labels="ab", targets=[0, 1, 1])
    >>> run.mistakes().rows, run.mistakes().confusion.tolist()
    ([1, 2, 0], [[1, 0], [1, 1]])
    """

    kind: str
    judged: Sequence[Judged]
    labels: Sequence[str] = ()
    # As (answers, 3): each one's row, its target and what the model gave. Classes are indices. For
    # LABELS a label comes in place of the row. Sequences have none.
    pairs: Array = field(default_factory=lambda: np.zeros((0, 3)))
    has_scores: bool = True  # A model may also return only the classes that it chose.
    draw: Callable[[int], str] | None = None  # It gives the run's page, open on a row.
    shown: int | None = None

    def __getitem__(self, index: Any) -> Any:
        return self.judged[index]

    def __len__(self) -> int:
        return len(self.judged)

    @property
    def rows(self) -> list[int]:
        return [each.row for each in self.judged]

    @property
    def confusion(self) -> Array:
        """(classes, classes): how often each right class, down, got each answer, across."""
        if self.kind != CLASSES:
            raise UserError("Only answers that are one class each have a confusion matrix.")
        if len(self.labels) > _MOST_CLASSES:
            raise UserError(f"{len(self.labels):,} classes are too many. Use `confusions`.")
        counts = np.zeros((len(self.labels),) * 2, int)
        _, right, given = self.pairs[self.pairs[:, 2] != NO_ANSWER].T
        np.add.at(counts, (right, given), 1)
        return counts

    @property
    def confusions(self) -> Mapping[tuple[str, str | None], int]:
        """{(right, answered): count} of the wrong classes, with the commonest first."""
        wrong = self.pairs[self.pairs[:, 1] != self.pairs[:, 2]] if self.kind == CLASSES else ()
        counts = Counter((self.labels[a], _name(self.labels, b)) for _, a, b in wrong)
        return dict(counts.most_common())

    @property
    def summary(self) -> str:
        asked, wrong = sum(each.asked for each in self), sum(each.wrong or 0 for each in self)
        if self.kind == NUMBERS:
            with np.errstate(all="ignore"):
                errors = np.abs(self.pairs[:, 2] - self.pairs[:, 1])
                size = np.sqrt(np.mean(errors**2))
            return f"The errors' root mean square is {size:.3g}, and they reach {errors.max():.3g}."
        flawed = sum(bool(each.wrong) for each in self)
        rows = f"{flawed:,} of {len(self):,} rows {'is' if flawed == 1 else 'are'} wrong"
        if self.kind == CLASSES and asked == len(self):
            return f"{rows}."
        share = f"{wrong / max(1, asked):.1%}"
        if self.kind in (SEQUENCE, TEXT):
            pieces = "characters" if self.kind == TEXT else "labels"
            return f"{rows}. The edits that mend them come to {share} of the {asked:,} {pieces}."
        things = "steps" if self.kind == CLASSES else "labels"
        return f"{rows} somewhere, in {wrong:,} of {asked:,} {things} ({share})."

    def show(self, row: int) -> "Mistakes":
        """The same list, which a notebook opens on this row and not on the worst."""
        if row not in self.rows:
            raise UserError(f"There is no row {row!r:.40} with a target. See `rows`.")
        return replace(self, shown=row)

    def _repr_html_(self) -> str | None:
        return self.draw and self.draw(self.rows[0] if self.shown is None else self.shown)

    def __repr__(self) -> str:
        lines = [
            f"row {each.row}: {each.answer!r:.60} for {each.target!r:.60}, loss {each.loss:.3g}"
            for each in self.judged[:10]
        ]
        return "\n".join([f"{self.summary} The worst come first:", *lines])


def mistakes_of(run: RunRecord) -> Mistakes:
    if run.told.targets is None:
        raise UserError("The run has no right answers. Pass them to nnviz.capture as targets=.")
    run.known_readout()
    if not has_targets(run):
        raise UserError("The answer is now read otherwise than its targets. Pass answer= too.")
    found = [each for row in range(run.rows) if (each := _judged(run, row))]
    # A NaN is the worst answer of all.
    judged = sorted((each for each, _ in found), key=lambda each: -_nan_first(each.loss))
    kind = run.told.targets.kind
    labels = () if kind == NUMBERS else class_names(run)
    pairs = np.concatenate([pairs for _, pairs in found])
    return Mistakes(kind, judged, labels, pairs, run.known_readout().scale != IDS)


def worth_listing(run: RunRecord) -> Mistakes | None:
    """The mistakes that a page lists. One answer alone says all beside the prediction."""
    found = mistakes_of(run) if has_targets(run) else None
    return found if found and (run.rows > 1 or found[0].asked > 1) else None


def _nan_first(loss: float) -> float:
    return np.inf if np.isnan(loss) else min(loss, np.finfo(float).max)


def judged_row(run: RunRecord, row: int) -> Judged | None:
    """None if the run has no target for this row."""
    found = _judged(run, row) if has_targets(run) else None
    return found[0] if found else None


@np.errstate(all="ignore")
def _judged(run: RunRecord, row: int) -> tuple[Judged, Array] | None:
    targets = run.told.targets
    assert targets is not None
    if targets.values is None:
        return _sequence(run, row, targets.kind, targets.pieces[row]), np.zeros((0, 3))
    raw = run.known_readout().raw(run.output, row)
    right = targets.values[row, : len(raw)]
    if not (steps := ~np.isnan(right).all(axis=1)).any():
        return None
    judge = {CLASSES: _classes, LABELS: _labels, NUMBERS: _numbers}[targets.kind]
    return judge(run, row, raw[steps].astype(float), right[steps])


def _classes(run: RunRecord, row: int, raw: Array, right: Array) -> tuple[Judged, Array]:
    scale, names, wanted = run.known_readout().scale, class_names(run), right[:, 0].astype(int)
    if scale == IDS:
        given = raw[:, 0].astype(int) % len(names)
        losses = (given != wanted).astype(float)
    else:
        if raw.shape[1] == 1:
            logs = np.hstack(_logs_of_no_and_yes(raw, scale))
        elif scale == PROBABILITIES:
            logs = np.log(raw)
        else:  # The logarithm of a softmax tells apart answers that are all but certain.
            logs = raw - np.logaddexp.reduce(raw, axis=1, keepdims=True)
        given = np.where(np.isnan(logs).any(axis=1), NO_ANSWER, logs.argmax(axis=1))
        losses = -logs[np.arange(len(raw)), wanted]
    answer, target = (_one_or_all([_name(names, n) for n in each]) for each in (given, wanted))
    wrong = int((given != wanted).sum())
    judged = Judged(row, float(losses.mean()) + 0.0, wrong, len(raw), answer, target)
    return judged, np.column_stack([np.full(len(raw), row), wanted, given])


def _labels(run: RunRecord, row: int, raw: Array, right: Array) -> tuple[Judged, Array]:
    no, yes = _logs_of_no_and_yes(raw, run.known_readout().scale)
    names, asked = class_names(run), ~np.isnan(right)
    given = np.where(np.isnan(raw), NO_ANSWER, yes >= no)
    answer, target = (
        _one_or_all([[names[n] for n in np.flatnonzero(step == 1).tolist()] for step in each])
        for each in (given, right)
    )
    loss, wrong = -np.where(right == 1, yes, no)[asked].mean(), (given != right)[asked].sum()
    pairs = np.column_stack([np.nonzero(asked)[1], right[asked], given[asked]]).astype(int)
    return Judged(row, float(loss), int(wrong), len(pairs), answer, target), pairs


def _numbers(run: RunRecord, row: int, raw: Array, right: Array) -> tuple[Judged, Array]:
    asked = ~np.isnan(right)
    pairs = np.column_stack([np.full(asked.sum(), row), right[asked], raw[asked]])
    answer, target = (_one_or_all(each[asked].tolist()) for each in (raw, right))
    loss = float(np.mean((raw - right)[asked] ** 2))
    return Judged(row, loss, None, len(pairs), answer, target), pairs


def _sequence(run: RunRecord, row: int, kind: str, right: Sequence[str]) -> Judged:
    prediction = run.prediction(row)
    given = list(prediction.text if kind == TEXT else prediction.sequence)
    edits = edit_distance(given, right)
    loss = np.nan if None in prediction.sequence else edits / max(1, len(right))
    if kind == TEXT:
        return Judged(row, loss, edits, len(right), prediction.text, "".join(right))
    return Judged(row, loss, edits, len(right), given, list(right))


def edit_distance(first: Sequence[str | None], second: Sequence[str | None]) -> int:
    """The fewest insertions, deletions and replacements that turn one into the other.

    >>> edit_distance("kitten", "sitting")
    3
    """
    shorter, longer = sorted((first, second), key=len)
    codes = {piece: code for code, piece in enumerate({*shorter, *longer})}
    across, places = np.array([codes[piece] for piece in longer], int), np.arange(len(longer) + 1)
    costs = places  # These turn what has been read of the shorter into each start of the longer.
    for done, piece in enumerate(shorter, 1):
        best = np.append(done, np.minimum(costs[1:] + 1, costs[:-1] + (across != codes[piece])))
        costs = np.minimum.accumulate(best - places) + places  # An insertion costs 1 a place.
    return int(costs[-1])


def _logs_of_no_and_yes(raw: Array, scale: str) -> tuple[Array, Array]:
    if scale == PROBABILITIES:
        return np.log1p(-raw), np.log(raw)
    return -np.logaddexp(0, raw), -np.logaddexp(0, -raw)


def _name(labels: Sequence[str], index: int) -> str | None:
    return None if index == NO_ANSWER else labels[index]


def _one_or_all(answers: list[Any]) -> Any:
    return answers[0] if len(answers) == 1 else answers


def in_words(kind: str, value: Any) -> str:
    """A `Judged`'s answer or target as a page writes it."""
    if value is None:
        return "NaN"
    if not isinstance(value, list):
        return f"{value:.3g}".replace("-", "−").replace("nan", "NaN") if kind == NUMBERS else value
    if kind == SEQUENCE:
        return joined([each or "" for each in value])
    between = " " if kind == CLASSES else "; " if value and isinstance(value[0], list) else ", "
    words = between.join(in_words(kind, each) for each in value[:_MOST_WRITTEN]) or "none"
    return words + " …" * (len(value) > _MOST_WRITTEN)
