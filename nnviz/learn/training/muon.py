"""Muon, with the arithmetic of PyTorch's, but in the weights' own precision."""

import math
from collections.abc import Iterable

import numpy as np

from nnviz.core.arrays import Array
from nnviz.core.parameter import Parameter

_MOMENTUM = 0.95


class Muon:
    """Moves each matrix by its running mean gradient, with every direction made equally strong."""

    def __init__(
        self, matrices: Iterable[Parameter], learning_rate: float, weight_decay: float
    ) -> None:
        self.learning_rate, self._weight_decay = learning_rate, weight_decay
        self._means = [(each, np.zeros(each.shape, each.dtype)) for each in matrices]

    def step(self) -> None:
        """Every matrix must have a `.grad`."""
        for matrix, mean in self._means:
            grad = matrix.grad
            assert grad is not None
            mean += (1 - _MOMENTUM) * (grad - mean)
            ahead = grad + _MOMENTUM * (mean - grad)
            rows, columns = matrix.shape
            matrix *= 1 - self.learning_rate * self._weight_decay
            rate = self.learning_rate * math.sqrt(max(1, rows / columns))
            matrix -= rate * _orthogonalised(ahead)


def _orthogonalised(matrix: Array) -> Array:
    """Five Newton-Schulz steps bring each singular value near 1, and keep its direction."""
    if len(matrix) > matrix.shape[1]:
        return _orthogonalised(matrix.T).T
    x = matrix / max(float(np.linalg.norm(matrix)), 1e-7)
    for _ in range(5):
        gram = x @ x.T
        x = 3.4445 * x + (-4.775 * gram + 2.0315 * gram @ gram) @ x
    return x
