"""Each hand-built preset does what its sentence claims, on the signal that it opens on."""

import numpy as np
import pytest

import nnviz
from nnviz.learn.prepare import prepare
from nnviz.learn.presets import HAND_BUILT
from nnviz.learn.samples import SAMPLES, values_of


def opened(family, name):
    """The input as (T, C), and the steps of a cell or the output of a filter."""
    preset = HAND_BUILT[family][name]
    view = vars(SAMPLES[preset.view["signal"]]) | preset.view
    stretch = [view[key] for key in ("start", "length", "every")]
    x = prepare(values_of(view["signal"]), view["channels"], *stretch).values[:, 0]
    module = getattr(nnviz, family + "Cell" * (family != "Conv1d"))(**preset.options)
    module.load_state_dict(preset.weights())
    return x, module(x.T)[0] if family == "Conv1d" else module.unroll(x).layer()


def memory(family, steps):
    return (steps.cell if family == "LSTM" else steps.hidden)[:, 0]


def stored(x):
    """tanh of the value at the latest write."""
    latest = np.maximum.accumulate(np.where(x[:, 1] == 1, np.arange(len(x)), -1))
    return np.where(latest < 0, 0, np.tanh(x[latest, 0]))


@pytest.mark.parametrize("family", ["LSTM", "GRU"])
def test_the_latch_holds_what_was_written(family):
    x, steps = opened(family, "latch")
    assert x[:, 1].sum() == 3
    np.testing.assert_allclose(memory(family, steps)[:, 0], stored(x), atol=2e-3)


def test_the_rnn_cannot_latch():
    x, steps = opened("RNN", "latch")
    assert np.abs(steps.hidden[:, 0, 0] - stored(x)).mean() > 0.4


def test_the_counter_counts_and_resets():
    x, steps = opened("LSTM", "counter")
    counts = [0]
    for tick, reset in x:
        counts.append(0 if reset else counts[-1] + tick)
    np.testing.assert_allclose(steps.cell[:, 0, 0], counts[1:], atol=0.01)
    assert max(counts) >= 6
    assert steps.hidden.max() <= 1


@pytest.mark.parametrize("family", ["LSTM", "GRU"])
def test_the_leaky_average_keeps_80_percent(family):
    x, steps = opened(family, "average")
    wanted = np.convolve(np.tanh(x[:, 0]), 0.2 * 0.8 ** np.arange(len(x)))[: len(x)]
    np.testing.assert_allclose(memory(family, steps)[:, 0], wanted, atol=1e-5)


def test_the_rnns_average_settles_below_its_input():
    x, steps = opened("RNN", "average")
    assert 0.5 < steps.hidden[30:44].mean() < 0.75 * x[30:44].mean()


def test_the_echo_fades_and_the_flip_flop_sticks():
    _, steps = opened("RNN", "echo")
    echo, flip_flop = steps.hidden[:, 0].T
    assert echo[4] > 0.9
    assert 0 < echo[19] < 0.03
    assert flip_flop[4:20].min() > 0.95
    assert flip_flop[20:36].max() < -0.95


def test_the_lstm_watches_the_heartbeat():
    x, steps = opened("LSTM", "heartbeat")
    beats, rest = x[:, 0] > 0.8, x[:, 0] < 0.3
    timer, tally, _ = steps.cell[:, 0].T
    assert np.diff(beats.astype(int)).clip(0).sum() == 2
    assert timer[beats].max() < 0.1
    assert np.diff(timer)[rest[1:]].min() > 0.02
    assert np.diff(tally)[beats[1:]].min() > 0.2
    assert np.abs(np.diff(tally)[rest[1:]]).max() < 0.005
    assert np.abs(steps.hidden[beats, 0, 2]).max() < 0.02 < steps.cell[beats, 0, 2].min()


def test_the_gru_watches_the_heartbeat():
    x, steps = opened("GRU", "heartbeat")
    beats = x[:, 0] > 0.8
    timer, follower = steps.hidden[:, 0].T
    assert timer[beats].max() < 0.05 < 0.3 < timer[np.flatnonzero(beats)[0] - 2]
    assert np.abs(np.diff(follower)[beats[1:]]).max() < 0.02


def test_the_smoother_shrinks_the_noise():
    x, y = opened("Conv1d", "smoother")
    np.testing.assert_allclose(y, np.convolve(x[:, 0], np.ones(5) / 5, "same"), atol=1e-6)
    assert y[15:41].std() < 0.6 * x[15:41].std()


def test_the_edge_detector_marks_a_rise_and_a_fall():
    _, y = opened("Conv1d", "edge")
    assert {t: value for t, value in enumerate(y) if value} == {11: 1, 12: 1, 43: -1, 44: -1}


def test_the_beat_detector_fires_at_narrow_beats_only():
    x, y = opened("Conv1d", "beat")
    assert x[115:128].max() > 1  # the wide beat
    assert (x[y > 0] > 0.6).all()
    assert {round(t / 10) for t in np.flatnonzero(y > 0)} == {2, 7}
