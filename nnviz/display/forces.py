"""Forced gates in words."""

from collections.abc import Sequence

from nnviz.core.errors import UserError
from nnviz.core.hooks import EVERY, Force
from nnviz.display.abilities import Forceable
from nnviz.display.scene import Place, Position
from nnviz.display.text import in_words
from nnviz.display.trace import Trace


def forcing_of(trace: Trace) -> Forceable:
    """The trace itself, for a caller that cannot do without a force."""
    if not isinstance(trace, Forceable):
        raise UserError(f"{trace.name} has no gate to force.")
    return trace


def described(force: Force, steps: int, places: Sequence[Place], place_word: str) -> str:
    """`steps`, `places` and `place_word` are those of the layer that it acts on."""
    parts = [f"{force.name.replace('_', ' ')} = {force.value:g}"]
    if force.units != EVERY:
        parts.append(_stretch("unit", force.units))
    if force.steps.start >= steps:
        parts.append(f"{_stretch('step', force.steps)} (past the end)")
    elif force.steps.start or force.steps.stop <= steps:
        parts.append(_stretch("step", force.steps))
    elif force.steps != EVERY:
        parts.append("every step")
    if len(places) > 1:
        parts.append(f"{place_word} {force.layer}{' backward' if force.reverse else ''}")
    return ", ".join(parts)


def described_in(trace: Trace, force: Force) -> str:
    forced = forcing_of(trace)
    return described(force, trace.steps, forced.places, forced.place_word)


def _stretch(word: str, span: range) -> str:
    return f"{word}s {span[0]}–{span[-1]}" if len(span) > 1 else f"{word} {span[0]}"


def why_idle(force: Force, trace: Trace, length: int | None = None) -> str:
    """Why a force never acts, or "" if it does. `length` is a row's, if that ends early."""
    name, length = in_words(force.name), length or trace.steps
    width = forcing_of(trace).forceable(Position((), force.layer, force.reverse))[force.name]
    if force.steps.start >= length:
        whole = "the input" if length == trace.steps else "this row"
        return (
            f"The force on the {name} never acts: it starts at step {force.steps.start}, past the "
            f"end of {whole}, whose last step is {length - 1}."
        )
    if force.units.start >= width:
        return (
            f"The force on the {name} never acts: it starts at unit {force.units.start}, and the "
            f"last unit of the {name} is {width - 1}."
        )
    return ""


def idle_reasons(forces: Sequence[Force], trace: Trace, length: int | None = None) -> list[str]:
    """A sentence for each force that never acts."""
    return [reason for force in forces if (reason := why_idle(force, trace, length))]
