"""A long attention, a stretch of its queries at a time. Whole, one head would take tens of MB."""

from dataclasses import replace

from nnviz.core.arrays import Array
from nnviz.display.trace import Axes
from nnviz.layers.attention.record import AttentionRecord
from nnviz.layers.attention.trace import BareTrace
from nnviz.models.run_layer import RunLayer
from nnviz.models.structure.clocks import Clock

MOST_WEIGHTS = 512 * 512  # The player takes this many of one head's weights at a time.


def queries_at_once(layer: RunLayer) -> int | None:
    """None if the player takes the layer whole."""
    weights = layer.workload().get("scores in a head", 0)
    if weights <= MOST_WEIGHTS:
        return None
    fitting = max(1, MOST_WEIGHTS * layer.clock.steps // weights)
    return fitting // 50 * 50 or fitting


def stretch_of(layer: RunLayer, queries: slice) -> RunLayer:
    """These queries with all the keys. It has the heads, and not the projections around them."""
    trace, clock = layer.trace, layer.clock
    assert isinstance(trace, AttentionRecord)
    whole = trace.heads

    def cut(name: str, array: Array, axis: int) -> Array:
        is_by_key = name in ("keys", "values")
        return array if is_by_key else array[(slice(None),) * axis + (queries,)]

    seen = {name: cut(name, each, 2) for name, each in whole.quantities.items()}
    heads = whole._replace(
        quantities=seen,
        mask=None if whole.mask is None else cut("mask", trace.mask, 2),
        replaced={name: cut(name, each, 1) for name, each in whole.replaced.items()},
    )
    first, read = seen.get("queries", seen["scores"]), seen["read"]
    part = BareTrace(
        trace.name, None, {}, first, read, trace.origin, heads, trace.forces, trace.other_hooks, {}
    )
    spans, reach, homes = (
        None if table is None else table[queries]
        for table in (clock.spans, clock.reach, clock.homes)
    )
    clock = Clock(read.shape, Axes(2, 0), spans, reach, homes, clock.is_exact, clock.order)
    return replace(layer, output=read, clock=clock, checked=part, first_step=queries.start)
