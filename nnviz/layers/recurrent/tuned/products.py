"""The matrix products that the tuned kernels share."""

from collections.abc import Callable
from functools import partial

import numpy as np

from nnviz.core.arrays import Array
from nnviz.layers.recurrent.kernel import History, Weights

# Above this many multiplications, OpenBLAS would copy the weights anew at every step.
_SMALL_PRODUCT = 10**6
_BAND = 64  # This many rows of a large matrix stay in the cache for each batch row in turn.


def weights_outweigh(x: Array) -> bool:
    """Whether W is larger than all of W x, so that preparing W would cost more than it saves."""
    steps, batch, inputs = x.shape
    return steps * batch < inputs


def input_product(x: Array, weight: Array, bias: Array, out: Array | None = None) -> Array:
    """W x + b for all steps at once: (T, B, I) to (T, G·H, B)."""
    steps, batch, inputs = x.shape
    if out is None:
        out = np.empty((steps, len(weight), batch), x.dtype)
    if batch == 1:
        flat = out[:, :, 0]
        np.add(np.matmul(np.ascontiguousarray(x[:, 0]), weight.T, flat), bias, flat)
        return out
    if weights_outweigh(x):
        multiply = _row_by_row if _is_thin_batch(weight, batch) else np.matmul
        return np.add(multiply(weight, x.transpose(0, 2, 1), out), bias[:, None], out)
    # The bias is the weight of one more input, always 1, which saves a pass over the result.
    extended = np.ones((steps, inputs + 1, batch), x.dtype)
    extended[:, :-1] = x.transpose(0, 2, 1)
    bands = _bands(np.column_stack([weight, bias]), batch)
    np.matmul(bands, extended[:, None], out.reshape(steps, *bands.shape[:2], batch))
    return out


def hidden_product(weight: Array, out: Array) -> tuple[Callable[[Array, Array], Array], Array]:
    """A function and a view of `out`, such that `function(h, view)` writes U h into `out`."""
    if _is_thin_batch(weight, out.shape[1]):
        return partial(_row_by_row, weight), out
    bands = _bands(weight, out.shape[1])
    if len(bands) == 1:
        return weight.dot, out  # This is a cheaper call than matmul.
    return partial(np.matmul, bands), out.reshape(*bands.shape[:2], -1)


def _is_thin_batch(weight: Array, batch: int) -> bool:
    """Whether OpenBLAS would take longer to rearrange `weight` than to multiply by it."""
    is_large = weight.size * batch > _SMALL_PRODUCT and len(weight) % _BAND == 0
    return is_large and 1 < batch <= 4 and weight.dtype == np.float32


def _row_by_row(weight: Array, columns: Array, out: Array) -> Array:
    """`weight @ columns`, as a band times a vector at a time, for which nothing is rearranged."""
    bands = weight.reshape(-1, 1, _BAND, weight.shape[1])
    vectors = np.ascontiguousarray(columns.mT)[..., None, :, :, None]
    products = (bands @ vectors)[..., 0]  # Its last axes are bands, batch rows and a band's rows.
    out[:] = products.mT.reshape(out.shape)
    return out


def _bands(weight: Array, batch: int) -> Array:
    """`weight` as a stack of bands of rows, each small enough to be multiplied where it lies."""
    bands = weight[None]
    while batch > 1 and bands[0].size * batch > _SMALL_PRODUCT and bands.shape[1] % 32 == 0:
        bands = bands.reshape(2 * len(bands), -1, weight.shape[1])
    return bands


def blocks(buffer: Array, count: int) -> list[Array]:
    """The gates of a (T, G·H, B) buffer, as views."""
    units = buffer.shape[1] // count
    return [buffer[:, block * units : (block + 1) * units] for block in range(count)]


def weight_gradients(
    past: History, of_input_sums: Array, of_hidden_sums: Array
) -> tuple[Array, Weights]:
    """The gradients of the input and the weights, from those of W x + b and of U h + b'."""
    input_side = as_columns(of_input_sums)
    hidden_side = input_side if of_hidden_sums is of_input_sums else as_columns(of_hidden_sums)
    x, has_bias = past.x, past.weights.bias_ih is not None
    ones = np.ones(input_side.shape[1], x.dtype)
    weights = Weights(
        input_side @ x.reshape(-1, x.shape[2]),
        hidden_side @ as_columns(past.values["previous_hidden"]).T,
        input_side @ ones if has_bias else None,
        hidden_side @ ones if has_bias else None,
    )
    return (input_side.T @ past.weights.weight_ih).reshape(x.shape), weights


def as_columns(buffer: Array) -> Array:
    """(T, width, B) as (width, T·B)."""
    return buffer.transpose(1, 0, 2).reshape(buffer.shape[1], -1)
