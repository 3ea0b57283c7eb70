import numpy as np
import pytest

from nnviz.learn.prepare import prepare
from nnviz.learn.samples import SAMPLES, values_of

RAMP = np.arange(1.0, 21)[:, None]


def test_the_recorded_signals_are_whole():
    assert [len(values_of(name)) for name in ("ecg", "sunspots", "co2")] == [3600, 309, 2284]
    assert np.isnan(values_of("co2")).sum() == 59
    assert all(SAMPLES[name].credit for name in ("ecg", "sunspots", "co2"))


def test_extra_channels_are_delays_and_extra_rows_are_later_stretches():
    found = prepare(RAMP, ["x"], start=1, length=3, channels=3, batch=2)
    assert found.values[:, 0].T.tolist() == [[2, 3, 4], [1, 2, 3], [0, 1, 2]]
    assert found.values[:, 1, 0].tolist() == [5, 6, 7]
    assert found.names == ["x", "x (t−1)", "x (t−2)"]
    assert "delayed j steps" in found.notes[-1]


def test_a_stretch_is_thinned_and_ends_with_the_signal():
    found = prepare(RAMP, ["x"], start=10, length=9, every=4)
    assert found.values.ravel().tolist() == [11, 15, 19]
    assert "ends after 3 of the 9" in found.notes[0]


def test_gaps_are_filled_from_beyond_the_stretch_and_counted():
    signal = RAMP.copy()
    signal[[4, 5, 15]] = [[np.nan], [np.inf], [np.nan]]
    found = prepare(signal, ["x"], start=2, length=4, channels=2)
    assert found.values[:, 0, 0].tolist() == [3, 4, 5, 6]
    assert found.notes[0].startswith("2 missing values")
    with pytest.raises(ValueError, match="'x' has no numbers"):
        prepare(RAMP * np.nan, ["x"], 0, 4)


def test_scaling_is_over_the_stretch_and_survives_a_constant():
    signal = np.column_stack([RAMP**2, np.full(20, 0.1)])
    standard = prepare(signal, "ab", 3, 7, scale="standard").values[:, 0]
    assert (standard[:, 0].mean(), standard[:, 0].std()) == pytest.approx((0, 1))
    np.testing.assert_allclose(standard[:, 1], 0, atol=1e-12)
    assert prepare(signal, "ab", 3, 7, scale="range").values[[0, -1], 0, 0].tolist() == [-1, 1]
