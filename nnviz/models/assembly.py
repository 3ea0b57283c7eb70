"""From a live model to the record of its run."""

from collections.abc import Mapping
from dataclasses import replace
from types import MappingProxyType
from typing import Any, NamedTuple

from nnviz.core.arrays import Array, freeze
from nnviz.core.errors import UserError
from nnviz.models import notes
from nnviz.models.checking import verify
from nnviz.models.frameworks.live_model import LiveModel, RunModel
from nnviz.models.nesting import mapped
from nnviz.models.record import RunRecord
from nnviz.models.recorder import OUTPUT, ListedCall, ModelHooks, Recorder
from nnviz.models.run_layer import RunLayer, hooked_gates
from nnviz.models.settling import Settled, settle
from nnviz.models.structure.clocks import Clocks
from nnviz.models.told import Told


class Pass(NamedTuple):
    recorder: Recorder
    output: Any
    calls: Mapping[str, ListedCall]  # Listing them joins a loop's calls, so it is done once.


def assemble(live: LiveModel, told: Told, hooks: ModelHooks, x: Array | None = None) -> RunRecord:
    """With `x`, the model gets that in place of the input that `told` names."""
    changed = {} if x is None or told.input is None else {told.input: x}
    done = one_pass(live.run, changed, hooks)
    settled = settle(live, live.run, changed, told, done.recorder, done.output)
    return record_of(live, settled, changed, hooks, done)


def record_of(
    live: LiveModel, settled: Settled, changed: Mapping[int, Array], hooks: ModelHooks, done: Pass
) -> RunRecord:
    recorder, output, calls = done
    raw, hooked = settled.raw, [(name, OUTPUT) for name in recorder.replaced_outputs]
    clocks = Clocks(raw)
    layers = {name: _layer(name, listed, clocks) for name, listed in calls.items()}
    blocks = {name: _layer(name, listed, clocks) for name, listed in recorder.blocks().items()}
    run = RunRecord(
        title=live.title,
        input=freeze(changed.get(raw.input, live.inputs[raw.input].array)),
        axes=raw.axes,
        output=output,
        layers=MappingProxyType(layers),
        readout=settled.readout,
        tokens=settled.told.tokens,
        labels=settled.labels,
        notes=[],
        blocks=MappingProxyType(blocks),
        unknown=settled.unknown,
        live=live,
        told=settled.told,
        hooks=hooks,
        hooked=[*hooked_gates(layers), *hooked],
    )
    precisions = {name: listed.call.precision for name, listed in calls.items()}
    said = [
        *recorder.notes,
        *settled.notes,
        *notes.about(run, precisions, recorder.follower.lost_at),
    ]
    return notes.with_saturation(replace(run, notes=said))


def one_pass(run_model: RunModel, changed: Mapping[int, Array], hooks: ModelHooks) -> Pass:
    recorder = Recorder(hooks)
    try:
        output = run_model(changed, recorder)
    except UserError:
        raise
    except Exception as error:
        if recorder.failure is not None:
            raise
        # A model that takes gradients of its own cannot be followed. Any other fails again here.
        recorder = Recorder(hooks, follows=False)
        recorder.notes.append(
            f"The model cannot be followed, since that led to {error!r:.100}. So any attention "
            "that functions compute is not listed."
        )
        output = None
    if not recorder.follows:
        output = run_model(changed, recorder)
    return Pass(recorder, mapped(output, freeze), recorder.calls())


def _layer(name: str, listed: ListedCall, clocks: Clocks) -> RunLayer:
    """A layer opens only if nnviz's twin of it gives what it really returned."""
    call, verdict = listed.call, verify(listed.call)
    declared = verdict.trace.time_axes if verdict.trace else None
    key_clock = None
    if call.recipe and verdict.trace and call.values is not None:
        key_clock = clocks.of(call.values, call.recipe.values.shape, declared)
    return RunLayer(
        name=name,
        kind=call.kind,
        input=None if call.input is None else freeze(call.input),
        output=freeze(call.results[0]),
        clock=clocks.of(call.mark.shadow, call.results[0].shape, declared),
        recipe=call.recipe if verdict.trace else None,
        tolerance=verdict.tolerance,
        cause=verdict.cause,
        checked=verdict.trace,
        parameters=call.parameters,
        within=listed.within,
        fed_by=call.fed_by,
        is_attention=call.is_attention,
        key_clock=key_clock,
    )
