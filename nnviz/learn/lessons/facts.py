"""The names that a lesson's expressions can use, read from what a page computed."""

from collections.abc import Mapping
from typing import Any

from nnviz.explain.stack import levels
from nnviz.learn.gradient_flow import Flow
from nnviz.learn.lessons.expression import Facts, whole
from nnviz.modules.feedforward import PositionTrace
from nnviz.modules.recurrent_trace import RecurrentTrace
from nnviz.modules.sequential import SequentialTrace
from nnviz.modules.trace import Trace


def trace_facts(trace: Trace) -> Facts:
    facts: dict[str, Any] = {"input": trace.input, "output": trace.output}
    facts["parameters"] = sum(each.size for each in trace.parameters.values())
    if isinstance(trace, RecurrentTrace):
        states = {name: getattr(trace, name) for name in ("h_0", "h_n", "c_0", "c_n")}
        facts |= {name: value for name, value in states.items() if value is not None}
        for (layer, reverse), sweep in trace.sweeps.items():
            own = {name: sweep.values[name][:, 0] for name in trace.kind.quantities}
            end = f"_l{layer}{'_reverse' * reverse}"
            facts = own | facts | {name + end: value for name, value in own.items()}
    if isinstance(trace, PositionTrace):
        facts["reads"] = lambda position: trace.receptive_field(whole(position))
    if isinstance(trace, SequentialTrace):
        top = levels(trace)[-1]
        future = {} if top.future is None else {"future": top.future.sum()}
        return facts | {"field": top.field, "jump": top.jump} | future
    return facts | dict(trace.parameters)


def gradient_facts(flows: Mapping[str, Flow]) -> Facts:
    """`rnn[d]` is the size of the gradient d steps back."""
    return {name.lower(): flow.sizes for name, flow in flows.items()} | {
        "forget_gate": flows["LSTM"].trace.layer().forget_gate[:, 0],
        "update_gate": flows["GRU"].trace.layer().update_gate[:, 0],
    }
