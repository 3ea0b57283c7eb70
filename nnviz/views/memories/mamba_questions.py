"""Two questions about Mamba."""

import numpy as np

from nnviz.core.hooks import Force
from nnviz.display.scene import Position
from nnviz.layers.memory.mamba import MambaOptions
from nnviz.views.layer.forces import force_text
from nnviz.views.layer.run import LayerRun
from nnviz.views.questions import Question, Questions, number, table

_LAGS, _STEPS, _MOST_ENTRIES = 5, 3, 2
_HELD = {"step_size": (1, 3), "B": (1, 2), "C": (0.5, 2)}  # Each has its value and its units.
HOLDING = ";".join(
    force_text(Force(name, value, range(units), range(500)))
    for name, (value, units) in _HELD.items()
)


def two_gates(run: LayerRun, row: int, head: int) -> str:
    trace = run.trace
    logs, rates = trace.parameters["A_log"][0, :_MOST_ENTRIES], trace.A[0, :_MOST_ENTRIES]
    heads = [f"keeps, if A_log = {number(each)}" for each in logs]
    rows = [
        (f"Δ = {dt:g}", *(f"{share:.0%}" for share in np.exp(dt * rates)), f"{dt:g} × x B")
        for dt in (0.01, 0.1, 1, 5)
    ]
    return table(["channel 0", *heads, "writes"], rows)


def kernels(run: LayerRun, row: int) -> dict[int, list[float]]:
    """For the last few steps of channel 0, the weight on x now, one step back, and so on."""
    steps = run.trace.steps_of(Position((0,), row=row))
    found: dict[int, list[float]] = {}
    for t in range(run.trace.steps)[-_STEPS:]:
        surviving, found[t] = steps.query[t], []  # This is C times the decays since step s.
        for s in range(t, max(-1, t - _LAGS), -1):
            found[t].append(float(surviving @ steps.key[s] * steps.gate[s, 0]))
            surviving = surviving * steps.decay[s, 0]
    return found


def same_kernel(run: LayerRun, row: int, head: int) -> str:
    found = kernels(run, row)
    rows = [
        (f"at step {t}", *map(number, each), *["–"] * (_LAGS - len(each)))
        for t, each in found.items()
    ]
    *earlier, last = found.values()
    is_same = all(np.allclose(each, last[: len(each)], atol=1e-5) for each in earlier)
    verdict = (
        "These steps share one kernel, as in a convolution."
        if is_same
        else "Each step has a kernel of its own."
    )
    heads = ["channel 0's weight on x", "now", *(f"{lag} back" for lag in range(1, _LAGS))]
    return table(heads, rows) + (f"<p><b>{verdict}</b></p>" if earlier else "")


QUESTIONS = Questions(
    {
        "step_size": Question(
            "What are Δ and A_log?",
            {"weights": "skipping"},
            "**Δ is how much time a token makes pass, and A = −exp(`A_log`) how fast an entry "
            "fades.** A large Δ wipes the old and writes the new, and a small Δ does neither. So "
            "this one number is a forget gate and an input gate at once.",
            two_gates,
        ),
        "kernel": Question(
            "When is it a convolution?",
            {"weights": "skipping", "t": 5},
            "**With Δ, B and C fixed, a past input's weight depends only on how long ago it "
            "came.** That is a convolution, with the kernel C·exp(Δ·A)ⁿ·Δ·B. Mamba computes all "
            "three from the input, so it can skip an “um”.",
            same_kernel,
            {"Let the input choose": {"force": None}, "Hold Δ, B and C": {"force": HOLDING}},
        ),
    },
    MambaOptions.defaults(),
)
