"""1-D convolution as one matrix product.

    y[n, o, t] = b[o] + Σ_c Σ_k w[o, c, k] · x[n, c, t·stride + k·dilation]

Here x is padded, and c runs over the input channels of o's group.
"""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from nnviz.kernels.arrays import Array
from nnviz.kernels.windows import Window


def _columns(padded: Array, window: Window, groups: int) -> Array:
    """(N, C, L) to (N, groups, C/groups · K, windows)."""
    view = sliding_window_view(padded, window.span, axis=2)
    taps = view[:, :, :: window.stride, :: window.dilation].transpose(0, 1, 3, 2)
    batch, channels, size, count = taps.shape
    return np.ascontiguousarray(taps).reshape(batch, groups, channels // groups * size, count)


def _filters(weight: Array, groups: int) -> Array:
    return weight.reshape(groups, len(weight) // groups, -1)


def forward(x: Array, weight: Array, bias: Array | None, window: Window, groups: int) -> Array:
    product = _filters(weight, groups) @ _columns(window.pad(x), window, groups)
    y = product.reshape(len(x), len(weight), product.shape[-1])
    if bias is not None:
        y += bias[:, None]
    return y


def backward(
    x: Array, weight: Array, window: Window, groups: int, grad: Array
) -> tuple[Array, Array]:
    """The gradients of the input and of the weight."""
    padded = window.pad(x)
    batch, outputs, count = grad.shape
    grouped = grad.reshape(batch, groups, outputs // groups, count)
    grad_weight = (grouped @ _columns(padded, window, groups).swapaxes(2, 3)).sum(axis=0)
    grad_columns = _filters(weight, groups).swapaxes(1, 2) @ grouped
    grad_taps = grad_columns.reshape(batch, x.shape[1], window.size, count)
    grad_padded = np.zeros_like(padded)
    for k in range(window.size):
        grad_padded[:, :, window.tap(k, count)] += grad_taps[:, :, k]
    return window.unpad(grad_padded), grad_weight.reshape(weight.shape)
