"""The What if? tab: force a gate, and compare the run with the unchanged one."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

from nnviz.core.hooks import Force
from nnviz.core.options import Spec
from nnviz.display.abilities import Forceable
from nnviz.display.difference import difference_timeline, parting_step
from nnviz.display.forces import described_in, forcing_of, idle_reasons
from nnviz.display.scene import Position
from nnviz.display.trace import Trace
from nnviz.views.box import Box, Ends
from nnviz.views.fields import Field
from nnviz.views.layer.forces import MOST_FORCES, change_forces, force_text
from nnviz.views.layer.run import LayerRun
from nnviz.views.layer.weights_tab import ways_back
from nnviz.views.link import Link
from nnviz.views.view import View

_SETTINGS = {"shut": "Shut (0)", "open": "Open (1)", "value": "A value"}
_VALUE = Field("force_value", Spec(float, "", -100, 100), 0.5, "Value")


def show(view: View, box: Box, run: LayerRun, where: Position) -> None:
    box, can_force = box.unrestricted(), isinstance(run.trace, Forceable)
    if can_force:
        early = run.trace.steps // 5
        force_form(box.row(align="bottom"), run.trace, run.forces, where, (early, early + 2))
    idle = idle_reasons(run.forces, run.trace, row_length(run, where))
    for reason in idle:
        box.text(reason, "info")
    if run.edits or len(idle) < len(run.forces):
        _comparison(view, box, run, where)
    elif not idle:
        offer = "Force a gate here, or edit" if can_force else "Edit"
        box.caption(
            f"{offer} any number in the Weights tab, to see before, after and the difference."
        )
    row = box.row()
    ways_back(row)
    unforce_buttons(row, run.trace, run.forces)


def row_length(run: LayerRun, where: Position) -> int:
    return int(run.lengths[where.row]) if run.lengths else len(run.prepared.values)


def unforce_buttons(row: Box, trace: Trace, forces: Sequence[Force]) -> None:
    for force in dict.fromkeys(forces):
        row.button(
            f"✕ {described_in(trace, force)}",
            partial(change_forces, remove=[force]),
            key=f"_unforce_{force_text(force).replace(':', '_')}",
            help="Remove this what-if.",
            removes=True,
        )


def force_form(
    row: Box,
    trace: Trace,
    forces: Sequence[Force],
    where: Position,
    usual_steps: Ends,
    usual_units: Ends | None = None,
    opens: Mapping[str, Any] | None = None,
) -> None:
    """`opens` holds any further keys that bring this trace into the player."""
    widths = forcing_of(trace).forceable(where)
    titles = {name: name.replace("_", " ") for name in widths}
    name = row.menu("force_what", "Force", titles, width=140)
    to = row.menu("force_to", "To", _SETTINGS, width=120)
    value = row.control(_VALUE, step=0.1, width=90) if to == "value" else float(to == "open")
    units = row.span("force_units", "Units", widths[name], usual_units or (0, widths[name] - 1))
    steps = row.span("force_steps", "Steps", trace.steps, usual_steps)
    force = Force(name, value, units, steps, where.layer, where.reverse)

    def add(link: Link) -> None:
        change_forces(link, add=[force])
        link.put({"t": steps[-1 if force.reverse else 0], "unit": units[0]})
        link.put({"units": None, **(opens or {})})  # With no page named, the unit's own opens.
        link.moves_player = True

    row.button("Force it", add, look="primary", disabled=len(forces) >= MOST_FORCES)


def _comparison(view: View, box: Box, run: LayerRun, where: Position) -> None:
    before, after = run.unchanged_trace.results(where), run.trace.results(where)
    titles = {name: name for name in after}
    name = box.menu("state", "Compare", titles, as_buttons=True, shows_label=False)
    parting = parting_step(before[name], after[name], where.reverse)
    if parting is None:
        box.text(f"The change makes **no difference** to `{name}` here, to three decimals.")
    else:
        box.text(f"Before and after **part at {run.trace.step_word} {parting}**, the dashed line.")
    figure = difference_timeline(name, before[name], after[name], where.units, parting)
    view.chart(box, "difference", figure, "Before, after and their difference")
