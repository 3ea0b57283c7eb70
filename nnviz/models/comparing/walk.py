"""Going through the pairs of two runs, in order, to the first that differs."""

from collections.abc import Container
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from nnviz.core.listing import listed
from nnviz.models.comparing import answers
from nnviz.models.comparing.causes import Causes
from nnviz.models.comparing.findings import (
    INPUT,
    LENGTH,
    NAME,
    ORDER,
    ComparisonFindings,
    Pair,
    Parting,
    RunNames,
)
from nnviz.models.comparing.measuring import Measure, Sides, gaps_of
from nnviz.models.comparing.pairing import Pairing, pair_up
from nnviz.models.comparing.parting import parting_at, parting_in
from nnviz.models.comparing.pieces import Piece, pieces_of, tolerance_for
from nnviz.models.comparing.weights import differing_weights
from nnviz.models.record import RunRecord
from nnviz.models.structure.clocks import Clock


class _Verdict(NamedTuple):
    sides: Sides
    pair: Pair
    differs: bool
    is_doubtful: bool  # The difference may lie in how they were paired, or in their layout.


@np.errstate(all="ignore")
def compare_runs(
    a: RunRecord,
    b: RunRecord,
    names: RunNames = ("A", "B"),
    tolerance: float | None = None,
    shut: tuple[Container[str], Container[str]] = ((), ()),
) -> ComparisonFindings:
    """`shut` names each run's layers that count by their outputs alone."""
    runs, notes = (a, b), list[str]()
    pairing = pair_up(runs, pieces_of(a, b, shut[0]), pieces_of(b, a, shut[1]))
    if tolerance is not None:  # The pairs stay as they are, however loose or strict it is.
        pairing = pairing._replace(
            pairs=[(sides._replace(told=tolerance), basis) for sides, basis in pairing.pairs]
        )
    verdicts = [_verdict(sides, basis) for sides, basis in pairing.pairs]
    inputs, last = answers.raw_inputs(runs, names, notes), pairing.a[-1:] + pairing.b[-1:]
    if tolerance is None:
        tolerance = max(
            [*(each.tolerance for each in last), *(tolerance_for(r.input) for r in runs)]
        )
    elif inputs:
        inputs = replace(inputs, tolerance=tolerance)
    size = max((each.term_size for each in last), default=0.0)
    answer = answers.answers(runs, names, notes, tolerance, size)
    answers_differ = answer is not None and _differs(answer, a.steps == b.steps)

    first = _first_to_part(verdicts, answer is not None and not answers_differ)
    before = verdicts[: len(verdicts) if first is None else first]
    parting = at = None
    if first is not None:
        at = verdicts[first].sides
        parting = parting_in(verdicts[first].pair, at, pairing, names)
    elif answer and answers_differ:
        clock = a.readout.clock if a.readout else Clock(())
        parting = parting_at(None, answer, [answer], clock, Causes((), (), ()))
    if parting and (INPUT in parting.causes or not (parting.causes or (at and at.inputs()))):
        if inputs and inputs.first:
            step, row = inputs.first
            own = f"The models' own inputs differ, first at step {step} of row {row}."
            reason = answers.swapped_axes(runs, names) or own
            parting = replace(parting, reasons=(*parting.reasons, reason))
        else:
            agreeing = next((each.sides for each in reversed(before) if not each.differs), None)
            parting = _with_origin(parting, pairing, agreeing, at, names)
    if parting and answer and not answers.swapped_axes(runs, names):
        notes += answers.predictions(runs, names, answer.first[1] if answer.first else parting.row)
    return ComparisonFindings(
        names=names,
        titles=(a.title, b.title),
        inputs=gaps_of("input", [inputs]) if inputs else None,
        pairs=tuple(each.pair for each in verdicts),
        answers=gaps_of(answers.ANSWER, [answer]) if answer else None,
        unpaired=(_unpaired(pairing.a, pairing), _unpaired(pairing.b, pairing)),
        parting=parting,
        notes=(*notes, *_notes(before, names)),
    )


def _unpaired(pieces: list[Piece], pairing: Pairing) -> tuple[str, ...]:
    """A dropout computes nothing here, so it comes last."""
    ranked = sorted(pairing.unpaired(pieces), key=lambda each: each.layer.is_idle)
    return tuple(each.title for each in ranked)


def _differs(measure: Measure, have_same_length: bool) -> bool:
    """From inputs of one length, a step more or less is a difference too."""
    a, b = measure.of.values.shape, measure.other.shape
    return bool(measure.first) or (have_same_length and a[1:] != b[1:])


def _verdict(sides: Sides, basis: str) -> _Verdict:
    measures = sides.quantities()
    output, first = measures[-1], sides.first_to_differ(measures)
    # Another framework may put a constant into the scores, which the softmax takes out again.
    if not (sides.is_same_model or sides.a.stage.is_stepwise or output.first):
        measures, first = [output], None
    a, b, parts = sides.a, sides.b, (sides.a.stage.part, sides.b.stage.part)
    pair = Pair(a.layer.name, b.layer.name, parts, basis, gaps_of("", measures))
    differs = first is not None or _differs(output, sides.have_same_length)
    is_doubtful = differs and basis != NAME and (basis == ORDER or not first or output.is_moved)
    return _Verdict(sides, pair, differs, is_doubtful)


def _first_to_part(verdicts: list[_Verdict], answers_agree: bool) -> int | None:
    """A doubtful difference counts only if the next sure pair differs too."""
    for index, verdict in enumerate(verdicts):
        if not verdict.differs:
            continue
        sure = (each for each in verdicts[index:] if not each.is_doubtful)
        # One that reads the same input stands beside it, and so says nothing about it.
        after = (e for e in sure if e is verdict or not _read_alike(e.sides.a, verdict.sides.a))
        if next((each.differs for each in after), not answers_agree):
            return index
    return None


def _read_alike(first: Piece, second: Piece) -> bool:
    a, b = first.input, second.input
    return a is not None and b is not None and np.array_equal(a, b)


def _with_origin(
    parting: Parting, pairing: Pairing, last: Sides | None, at: Sides | None, names: RunNames
) -> Parting:
    """For a difference that no pair has made. `last` still agrees, and `at` no longer does."""

    def between(pieces: list[Piece], side: int) -> list[str]:
        start = pieces.index((last.a, last.b)[side]) if last else 0
        stop = pieces.index((at.a, at.b)[side]) if at else len(pieces)
        return [e.title for e in pairing.unpaired(pieces[start:stop]) if not e.layer.is_idle]

    said, causes = [f"They still agree at {last.a.title!r}."] if last else [], parting.causes
    ours, theirs = (last.a.output.shape[1], last.b.output.shape[1]) if last else (0, 0)
    if last and ours != theirs and not last.keeps_last_step:
        said += [
            f"But its steps there number {ours:,} in {names[0]}, and {theirs:,} in {names[1]}."
        ]
        causes = (*causes, LENGTH)
    found = zip(names, (between(pairing.a, 0), between(pairing.b, 1)), strict=True)
    places = [f"{listed(titles, 4)} in {name}" for name, titles in found if titles]
    if places or ((INPUT in causes or at is None) and LENGTH not in causes):
        places.append("what the models do outside their listed layers, or their other arguments")
        said.append(f"Look at {'; at '.join(places)}.")
    return replace(parting, causes=causes, reasons=(*parting.reasons, *said))


def _notes(before: list[_Verdict], names: RunNames) -> list[str]:
    """What was seen before the parting, and does not count as one."""
    notes = []
    if passed := [each.pair.titles[0] for each in before if each.differs]:
        notes.append(
            f"{listed(passed)} did not match, but the next sure pair or the answer does. So the "
            "two may be laid out otherwise, or may not be the same layer."
        )
    named = [each for each in before if each.pair.basis == NAME]
    if unseen := [each.pair.titles[0] for each in named if differing_weights(each.sides, names)]:
        notes.append(f"The weights of {listed(unseen)} differ, but this input does not show it.")
    with_nan = (e for e in before if np.isnan(e.sides.a.output[e.sides.a.is_real]).any())
    if broken := next(with_nan, None):
        notes.append(f"Both runs have NaN in the same places, first in {broken.pair.titles[0]!r}.")
    return notes
