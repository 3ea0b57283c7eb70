"""Mamba's call in reverse: the projections and the convolution around the plain backward step."""

from collections.abc import Iterator, Mapping
from functools import partial

import numpy as np

from nnviz.core.arrays import Array
from nnviz.layers.memory.mamba_record import MambaRecord, MambaState, convolved, masked, selection
from nnviz.layers.memory.record import MemoryGradients
from nnviz.layers.memory.scan import by_step, stacked
from nnviz.layers.pointwise.activations import logistic, silu_slope
from nnviz.layers.projecting import blank_gradients, project, project_back


@np.errstate(all="ignore")
def mamba_backward(trace: MambaRecord, grad: Array, dstate: MambaState) -> MemoryGradients:
    weights, x, u = trace.parameters, trace.values, masked(trace.input, trace.mask)
    found, tap = blank_gradients(weights), trace.stopped

    dgated = project_back(trace.read * trace.gate, weights, "out_proj", grad, found)
    z = np.split(project(u, weights, "in_proj"), 2, axis=2)[1]
    dz, dread = tap("gate", dgated * trace.read) * silu_slope(z), tap("read", dgated * trace.gate)
    found["D"] += (dread * x).sum((0, 1))

    dh, (dx, ddt, dB, dC) = _scan_back(trace, dstate.memory.astype(grad.dtype), dread, found)

    low_rank = selection(x, weights, trace.options)[0]
    dtotal = tap("step_size", ddt) * logistic(project(low_rank, weights, "dt_proj"))
    dlow_rank = project_back(low_rank, weights, "dt_proj", dtotal, found)
    dselection = np.concatenate([dlow_rank, tap("B", dB), tap("C", dC)], axis=2)
    dx = dx + dread * weights["D"] + project_back(x, weights, "x_proj", dselection, found)

    drecent, dprojected = _convolution_back(trace, tap("values", dx), dstate.recent, found)
    du = project_back(u, weights, "in_proj", np.concatenate([dprojected, dz], axis=2), found)
    return MemoryGradients(masked(du, trace.mask), found, MambaState(drecent, dh))


def _scan_back(
    trace: MambaRecord, dh: Array, dread: Array, found: dict[str, Array]
) -> tuple[Array, Iterator[Array]]:
    """The gradient of the first memory, and those of x, Δ, B and C."""
    steps, A = list(by_step([dread, *trace.selected])), trace.A
    memories, dsteps = [trace.initial.memory, *trace.memory.swapaxes(0, 1)], []
    for t, (dread_t, *vectors) in reversed(list(enumerate(steps))):
        old, new, tap = memories[t], memories[t + 1], partial(trace.stopped, step=t)
        seen = *vectors, trace.decay[:, t]
        dh, *dvectors, dA = trace.origin.layer.step_back(dh, dread_t, old, new, seen, A, tap)
        found["A_log"] += dA.sum(axis=0) * A
        dsteps.append(dvectors)
    return dh, map(stacked, zip(*reversed(dsteps), strict=True))


def _convolution_back(
    trace: MambaRecord, dx: Array, drecent: Array, found: Mapping[str, Array]
) -> tuple[Array, Array]:
    """From the gradients of x and of the last `recent` to those of the first and of the input."""
    kernel, steps = trace.parameters["conv1d.weight"][:, 0], trace.steps
    total, padded = convolved(trace.initial.recent, trace.projected, trace.parameters)
    dtotal, dpadded = masked(dx * silu_slope(total), trace.mask), np.zeros_like(padded)
    dpadded[:, steps:] = drecent.mT
    for n in range(kernel.shape[1]):
        dpadded[:, n : n + steps] += dtotal * kernel[:, n]
        found["conv1d.weight"][:, 0, n] = (dtotal * padded[:, n : n + steps]).sum((0, 1))
    if "conv1d.bias" in found:
        found["conv1d.bias"][...] = dtotal.sum((0, 1))
    return dpadded[:, :-steps].mT, dpadded[:, -steps:]
