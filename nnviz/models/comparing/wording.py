"""A comparison in words."""

import math
from itertools import groupby

from nnviz.core.listing import listed
from nnviz.models.comparing.findings import ComparisonFindings, Parting, WeightDifference

_MOST_WEIGHTS = 6


def headline(found: ComparisonFindings) -> str:
    first, second = found.names
    if (parting := found.parting) is None:
        if not found.agree:
            return f"{first} and {second} have no layer and no answer that can be compared."
        sure = sum(not each.is_guess or each.gaps.agree for each in found.pairs)
        parts = [f"{sure:,} paired layer{'s' * (sure != 1)}"] if sure else []
        parts += ["the answer"] if found.answers else []
        return f"{first} and {second} agree in {' and in '.join(parts) or 'all that was paired'}."
    where = "the answer"
    if parting.pair:
        ours, theirs = parting.pair.titles
        where = f"{quantity_words(parting)} of {ours}"
        if ours != theirs:
            where += f", which {'may be' if parting.pair.is_guess else 'is'} {theirs} in {second}"
    step = "" if parting.step is None else f", at step {parting.step}"
    verb = "seem to part" if parting.pair and parting.pair.is_guess else "part"
    return f"{first} and {second} first {verb} in {where}{step}."


def quantity_words(parting: Parting) -> str:
    direction = "backward " if parting.reverse else ""
    name = "hidden state" if parting.quantity == "hidden" else parting.quantity.replace("_", " ")
    return f"the {direction}{name}" if parting.head is None else f"head {parting.head}'s {name}"


def unit_word(parting: Parting) -> str:
    return "key" if parting.quantity in ("scores", "weights") else "unit"


def details(found: ComparisonFindings) -> list[str]:
    """The values and the reasons, or how near the two runs are."""
    if (parting := found.parting) is None:
        every = [*(each.gaps for each in found.pairs), found.answers]
        widest = max((e for e in every if e and e.agree), key=lambda e: e.largest, default=None)
        if widest is None or not widest.largest:
            return ["Every value that was compared is exactly the same."] if widest else []
        return [
            f"They are at most {widest.largest:.1g} of a layer's largest value apart, where "
            f"{widest.tolerance:g} is allowed."
        ]
    first, second = found.names
    a, b = _numbers(parting.a, parting.b)
    word = unit_word(parting)
    said = [f"Row {parting.row}, {word} {parting.unit} is {a} in {first} and {b} in {second}."]
    if parting.raw_steps and _is_elsewhere(found, parting, *parting.raw_steps):
        start, end = parting.raw_steps
        steps = f"step {start}" if start == end else f"steps {start} to {end}"
        said.append(f"That step stands for {steps} of {first}'s input.")
    if parting.pair and parting.pair.is_guess:
        said.append("The two were paired only by their size and their place, which is a guess.")
    return [*said, *parting.reasons]


def _is_elsewhere(found: ComparisonFindings, parting: Parting, start: int, end: int) -> bool:
    """Whether a reader would go wrong in taking the layer's step for the input's."""
    keeps_pace = found.inputs and parting.within[-1].steps == found.inputs.steps
    return not (start <= (parting.step or 0) <= end and (keeps_pace or start == end))


def _numbers(a: float | None, b: float | None) -> list[str]:
    """Each has as many digits as it takes to tell them apart."""
    digits = next((n for n in range(4, 17) if f"{a or 0:.{n}g}" != f"{b or 0:.{n}g}"), 4)
    return [
        "missing" if each is None else "NaN" if math.isnan(each) else f"{each:.{digits}g}"
        for each in (a, b)
    ]


def weight_lines(weights: tuple[WeightDifference, ...]) -> list[tuple[str, str]]:
    """The names and a sentence, for each set of weights that differ in the same way."""
    lines = []
    for (blocks, how), alike in groupby(weights, key=lambda each: (each.blocks, each.how)):
        words = [name.replace("_", " ") for name in blocks]
        # Three or more gates are most of a cell, and so say little.
        is_telling = len(words) < 3 and not all(word in how for word in words)
        rows = f" That is in the rows of the {' and the '.join(words)}." * is_telling
        lines.append((", ".join(each.name for each in alike), how + rows))
    if (more := len(lines) - _MOST_WEIGHTS) > 0:
        lines[_MOST_WEIGHTS:] = [(f"{more} more", "They are in parting.weights.")]
    return lines


def as_text(found: ComparisonFindings) -> str:
    lines = [headline(found), *(f"  {each}" for each in details(found))]
    if found.parting:
        lines += [f"    {names}: {how}" for names, how in weight_lines(found.parting.weights)]
    for name, titles in zip(found.names, found.unpaired, strict=True):
        lines += [f"Only in {name}, and so not compared: {listed(titles)}."] if titles else []
    return "\n".join([*lines, *found.notes])
