"""Power-average pooling over the last axis: y = (K · mean(x^p))^(1/p).

As in PyTorch there is no absolute value, except at p = ±inf, and a partial last window is
averaged over the samples it has. Each loop runs over the K taps, for all windows at once.
"""

import math

import numpy as np

from nnviz.core.arrays import Array
from nnviz.layers.window.windows import Window

_TILE = 2**18  # This many samples are raised to the power at a time.


def fold(values: Array, window: Window, combine: np.ufunc) -> Array:
    """Combine each window's values from left to right, which is PyTorch's order of rounding."""
    count = window.count(values.shape[-1])
    folded = values[..., window.tap(0, count)].copy()
    for k in range(1, min(window.size, values.shape[-1])):
        tap = values[..., window.tap(k, count)]
        present = folded[..., : tap.shape[-1]]
        combine(present, tap, out=present)
    return folded


def samples_in(window: Window, length: int) -> Array:
    """How many samples each window holds; only the last can be short."""
    return np.minimum(length - np.arange(window.count(length)) * window.stride, window.size)


def powers(x: Array, p: float) -> Array:
    if math.isinf(p):
        return np.abs(x)
    if p == 2:
        return x * x  # This is several times as fast as a general power.
    # PyTorch cubes by multiplying. Sums of cubes cancel, so their last bit matters.
    return x * x * x if p == 3 else x ** float(p)


def totals(x: Array, p: float, window: Window) -> Array:
    """K · mean(x^p) of each window; at p = ±inf, its largest or smallest magnitude."""
    if math.isinf(p):
        return fold(powers(x, p), window, np.maximum if p > 0 else np.minimum)
    total = fold(powers(x, p), window, np.add)
    if (last := int(samples_in(window, x.shape[-1])[-1])) < window.size:
        total[..., -1] = total[..., -1] / last * window.size
    return total


def forward(x: Array, p: float, window: Window) -> Array:
    rows = x.reshape(-1, x.shape[-1])
    total = np.empty((len(rows), window.count(x.shape[-1])), x.dtype)
    # A few rows at a time, so that their powers stay in the cache for all K taps.
    step = max(1, _TILE // x.shape[-1])
    for first in range(0, len(rows), step):
        total[first : first + step] = totals(rows[first : first + step], p, window)
    total = total.reshape(*x.shape[:-1], total.shape[1])
    if p == 2:
        np.sqrt(total, total)
    elif not math.isinf(p):
        total **= 1 / p
    return total


def winners(x: Array, p: float, window: Window) -> Array:
    """At p = ±inf, the tap that each window picks: the first of equals."""
    sources = window.sources(x.shape[-1])
    scores = np.where(sources < 0, -np.inf, math.copysign(1, p) * np.abs(x)[..., sources])
    return np.asarray(scores.argmax(axis=-1))


def backward(x: Array, p: float, window: Window, grad: Array) -> Array:
    if math.isinf(p):
        # In PyTorch, the slope of |x| at NaN is 0.
        picked, slope = winners(x, p, window), np.nan_to_num(np.sign(x))
    else:
        total, slope = totals(x, p, window), x ** float(p - 1)
        scale = (window.size / samples_in(window, x.shape[-1])).astype(x.dtype)
        grad = np.where(total == 0, 0, grad * total ** (1 / p - 1) * scale)
    spread = np.zeros_like(x)
    for k in range(min(window.size, x.shape[-1])):
        tap = spread[..., window.tap(k, grad.shape[-1])]
        share = np.where(picked == k, grad, 0) if math.isinf(p) else grad
        tap += share[..., : tap.shape[-1]]
    return spread * slope
