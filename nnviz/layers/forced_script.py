"""How a script repeats the forces of a call."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace

from nnviz.core.hooks import Force
from nnviz.display.scripts.plain import number


def clipped(force: Force, steps: int, units: int) -> Force:
    """The same force, with its ranges cut to what the quantity has."""
    return replace(
        force,
        steps=range(force.steps.start, min(force.steps.stop, steps), force.steps.step),
        units=range(force.units.start, min(force.units.stop, units)),
    )


def as_slice(span: range) -> str:
    return f"{span.start:d}:{span.stop:d}" + (f":{span.step:d}" if span.step != 1 else "")


def hook_lines(forces: Iterable[Force], module: str, has_directions: bool = False) -> list[str]:
    """nnviz's lines that put these forces on the layer that `module` names."""
    lines = []
    for force in forces:
        value = number(force.value).replace("torch.", "np.")
        place = f"event.layer == {force.layer:d}"
        if has_directions:
            place += " and event.reverse" if force.reverse else " and not event.reverse"
        lines += [
            "def what_if(event):",
            f"    if {place} and event.step in {force.steps!r}:",
            f"        event.value[:, {as_slice(force.units)}] = {value}",
            "        return event.value",
            "",
            f'{module}.register_gate_hook("{force.name}", what_if)',
            "",
        ]
    return lines


def hook_notes(
    replaced: Collection[str], forces: Sequence[Force], other_hooks: Collection[str]
) -> list[str]:
    """`replaced` names the quantities that were changed, by a force or by one of `other_hooks`."""
    if set(replaced) - {force.name for force in forces}:
        changed = "changed"
    elif set(replaced) & set(other_hooks):
        changed = "may have changed"  # A trace does not tell whose value it was, if both could act.
    else:
        return []
    return [f"A hook {changed} values of this call, and this script runs without that hook."]
