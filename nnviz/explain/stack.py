"""How far each layer of a stack of windows sees."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from nnviz.kernels.arrays import Array
from nnviz.kernels.windows import NOTHING
from nnviz.modules.feedforward import WindowTrace


class Reach(NamedTuple):
    length: int
    field: int  # input samples from the first that a position reads to the last, edges aside
    jump: int  # input samples between neighbouring positions
    # Which positions read a later input than their own. That has a meaning only where the layer
    # is as long as the input, so that position t stands for time t; elsewhere this is None.
    future: Array | None


def reaches(layers: Iterable[WindowTrace]) -> Iterator[Reach]:
    field, jump, latest = 1, 1, None
    for layer in layers:
        if latest is None:
            times = latest = np.arange(layer.input.shape[-1])
        latest = np.append(latest, NOTHING)[layer.sources].max(axis=1)
        field, jump = field + (layer.window.span - 1) * jump, jump * layer.window.stride
        aligned = jump == 1 and len(latest) == len(times)
        yield Reach(len(latest), field, jump, latest > times if aligned else None)
