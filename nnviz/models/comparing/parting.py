"""From the quantity that differs first to all that is said of that place."""

from nnviz.core.arrays import Array
from nnviz.models.comparing.causes import Causes, causes_at
from nnviz.models.comparing.findings import Curves, Gaps, Pair, Parting, RunNames
from nnviz.models.comparing.fusing import with_makers
from nnviz.models.comparing.measuring import Measure, Sides, gaps_of
from nnviz.models.comparing.pairing import Pairing
from nnviz.models.structure.clocks import Clock

_CURVE = 200  # A curve has up to this many steps or units, around the parting.


def parting_in(pair: Pair, sides: Sides, pairing: Pairing, names: RunNames) -> Parting:
    measures = sides.quantities()
    if sides.a.stage.weights:
        sides = sides._replace(b=with_makers(sides.b, pairing.b))
    elif sides.b.stage.weights:
        sides = sides._replace(a=with_makers(sides.a, pairing.a))
    measure = sides.first_to_differ(measures) or measures[-1]
    causes = causes_at(sides, measure, names)
    if measure.first and measures[-1].is_moved:
        moved = "Their outputs have the same numbers in another order."
        causes = causes._replace(reasons=(moved, *causes.reasons))
    clock = Clock(()) if sides.keeps_last_step else sides.a.layer.clock
    return parting_at(pair, measure, measures, clock, causes)


def parting_at(
    pair: Pair | None, measure: Measure, measures: list[Measure], clock: Clock, causes: Causes
) -> Parting:
    a, b = measure.of.values, measure.other
    if measure.first:
        step, row = measure.first
        unit = measure.unit_at(step, row)
    elif a.shape[1] != b.shape[1]:
        step, row, unit = min(a.shape[1], b.shape[1]), 0, 0
    else:
        step, row, unit = 0, 0, min(a.shape[2], b.shape[2])

    def value(values: Array) -> float | None:
        found = values[row : row + 1, step : step + 1, unit : unit + 1]
        return float(found.item()) if found.size else None

    has_steps = clock.axes.steps is not None and clock.steps == a.shape[1]
    is_by_step = max(a.shape[1], b.shape[1]) > 1 and unit < min(a.shape[2], b.shape[2])
    homes = clock.homes[step].tolist() if clock.homes is not None and step < clock.steps else [-1]
    start = max(0, (step if is_by_step else unit) - _CURVE // 2)
    curves = [
        each[row : row + 1, :, unit] if is_by_step else each[row : row + 1, step : step + 1]
        for each in (a, b)
    ]
    shown = [tuple(each.ravel()[start : start + _CURVE].astype(float).tolist()) for each in curves]
    return Parting(
        pair=pair,
        quantity=measure.of.name,
        reverse=measure.of.reverse,
        head=measure.of.head,
        step=step if has_steps or is_by_step else None,
        row=row,
        unit=unit,
        a=value(a),
        b=value(b),
        raw_steps=(homes[0], homes[1]) if has_steps and homes[0] >= 0 else None,
        causes=causes.kinds,
        weights=causes.weights,
        reasons=causes.reasons,
        within=_within(measures, measure.of.reverse),
        curves=Curves(shown[0], shown[1], start, is_by_step),
    )


def _within(measures: list[Measure], reverse: bool) -> tuple[Gaps, ...]:
    """Each quantity of the direction that parts, with all heads together."""
    by_name: dict[str, list[Measure]] = {}
    for each in measures:
        if each.of.reverse == reverse or each is measures[-1]:
            by_name.setdefault(each.of.name, []).append(each)
    return tuple(gaps_of(name, each) for name, each in by_name.items())
