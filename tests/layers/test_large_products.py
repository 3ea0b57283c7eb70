"""Large products are taken in pieces. The parity tests' sizes are too small to reach that."""

import numpy as np
import pytest

import nnviz
from nnviz.layers.recurrent.tuned import products, wide_lstm
from nnviz.layers.window import conv, power_mean
from tests.support.oracle import noise, torch, twin_of


@pytest.mark.parametrize("units", [64, 96, 100])  # 100 cannot be cut into even bands
@pytest.mark.parametrize(
    ("layer", "options"),
    [(nnviz.LSTM, {}), (nnviz.LSTM, {"proj_size": 48}), (nnviz.GRU, {}), (nnviz.RNN, {})],
)
def test_a_wide_recurrent_layer_matches_pytorch(layer, options, units):
    batch, inputs = 300, 70
    assert units * min(units, inputs) * batch > products._SMALL_PRODUCT
    module = layer(inputs, units, bidirectional=True, seed=0, dtype="float64", **options)
    x = noise(3, batch, inputs, dtype="float64")
    expected = twin_of(module)(torch.tensor(x))[0].detach()
    np.testing.assert_allclose(module.trace(x).output, expected, atol=1e-10)


@pytest.mark.parametrize("steps", [1, 300])  # One step is lighter than the weights.
@pytest.mark.parametrize("layer", [nnviz.LSTM, nnviz.GRU, nnviz.RNN])
def test_a_few_rows_through_a_large_layer_match_pytorch(layer, steps):
    module, x = layer(640, 640, bidirectional=True, seed=0), noise(steps, 3, 640)
    assert products._is_thin_batch(module.weight_hh_l0, 3)
    expected = twin_of(module)(torch.tensor(x))[0].detach()
    np.testing.assert_allclose(module.trace(x).output, expected, atol=1e-5)


@pytest.mark.parametrize("last_row_starts_at", [0, 0.5])
def test_a_short_input_meets_every_state_and_broken_weight_as_in_pytorch(last_row_starts_at):
    module, x = nnviz.LSTM(16, 5, seed=0), noise(1, 3, 16)
    assert products.weights_outweigh(x)
    module.weight_hh_l0[2, 0] = np.nan
    state = np.zeros((2, 1, 3, 5), "float32")
    state[0, 0, -1] = last_row_starts_at
    expected = twin_of(module)(torch.tensor(x), tuple(torch.tensor(state)))[0].detach()
    assert expected.isnan().sum() == 3
    np.testing.assert_allclose(module.trace(x, tuple(state)).output, expected, atol=1e-6)


@pytest.mark.parametrize("scale", [1, 1e4])  # The large input overflows exp.
@pytest.mark.parametrize("bias", [True, False])
def test_the_wide_lstm_step_matches_pytorch_forward_and_backward(bias, scale):
    module = nnviz.LSTM(5, 64, 2, bias=bias, bidirectional=True, seed=0)
    x, state = noise(6, 16, 5) * np.float32(scale), (noise(4, 16, 64), noise(4, 16, 64) / 2)
    assert x.shape[1] * 64 >= wide_lstm.WIDE
    lengths, twin = [6, 3, 1, 5] * 4, twin_of(module)
    rows = torch.nn.utils.rnn.pack_padded_sequence(torch.tensor(x), lengths, enforce_sorted=False)
    packed, (_, c_n) = twin(rows, tuple(map(torch.tensor, state)))
    expected = torch.nn.utils.rnn.pad_packed_sequence(packed)[0]
    expected.sum().backward()

    trace = module.trace(x, state, lengths=lengths)
    close = {"atol": 1e-5 if scale == 1 else 1e-3, "rtol": 1e-4}
    np.testing.assert_allclose(trace.output, expected.detach(), **close)
    np.testing.assert_allclose(trace.c_n, c_n.detach(), **close)
    grads = module.backward(trace, np.ones_like(trace.output)).parameters
    np.testing.assert_allclose(grads["weight_hh_l1"], twin.weight_hh_l1.grad, atol=1e-3)


@pytest.mark.parametrize("name", list(nnviz.LSTM.cell_kind.quantities))
def test_the_wide_lstm_step_records_and_forces_what_the_narrow_one_does(name):
    module, x = nnviz.LSTM(5, 64, seed=0), noise(6, 16, 5)
    module.register_gate_hook(name, lambda event: event.value / 2 if event.step == 2 else None)
    wide, narrow = module.trace(x).layer(), module.trace(x[:, :2]).layer()
    for each in module.kind.quantities:
        np.testing.assert_allclose(getattr(wide, each)[:, :2], getattr(narrow, each), atol=1e-6)


@pytest.mark.parametrize(("batch", "length"), [(2, 50_000), (7, 9000)])
def test_a_convolution_in_tiles_matches_pytorch(batch, length):
    module = nnviz.Conv1d(8, 6, 5, stride=2, padding=3, dilation=2, groups=2, seed=0)
    x = noise(batch, 8, length)
    assert x.size * 5 / 2 > conv._TILE
    expected = twin_of(module)(torch.tensor(x)).detach()
    np.testing.assert_allclose(module(x), expected, atol=1e-5)


@pytest.mark.parametrize("shape", [(3, 5, 30_001), (2, 300_001)])
def test_pooling_in_tiles_matches_pytorch(shape):
    module, x = nnviz.LPPool1d(2, 4, 3, ceil_mode=True), noise(*shape)
    assert x.size > power_mean._TILE
    np.testing.assert_allclose(module(x), twin_of(module)(torch.tensor(x)), atol=1e-5)
