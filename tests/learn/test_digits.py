"""The spoken-digit recogniser, the preparing of recordings, and the training command."""

import json
import shutil

import numpy as np
import pytest

import nnviz
from nnviz.learn import digits
from nnviz.learn.digits import training
from nnviz.learn.digits.__main__ import main
from nnviz.learn.digits.model import WEIGHTS, build
from nnviz.learn.digits.recording import resampled
from tests.support.app import ROOT
from tests.support.oracle import assert_close, leaf, noise, torch
from tests.test_docs import run_examples

CLIPS = digits.sample_clips()
MODEL = digits.load_recogniser()
SEVEN = CLIPS["7_theo_0"].samples()
MANUAL = ROOT / "docs" / "digits.md"


def answers(recordings):
    return MODEL(np.concatenate([each.input for each in recordings])).argmax(axis=1)


def tone(hertz, seconds, rate=8000):
    return np.sin(2 * np.pi * hertz * np.arange(round(seconds * rate)) / rate)


def from_a_laptop(sound, rate, seed=0):
    """Stereo, after a second's wait, with hiss, mains hum, an offset and the button's click."""
    count = round(len(sound) * rate / 8000)
    word = np.fft.irfft(np.fft.rfft(sound), count)
    heard = np.pad(0.02 * word / word.std(), rate)
    heard += 0.002 * noise(len(heard), seed=seed) + 0.01 * tone(50, len(heard) / rate, rate) + 0.2
    heard[-rate // 5 : -rate // 5 + rate // 500] += 0.7
    return np.stack([heard, 0.5 * heard], axis=1)


def test_what_ships_is_small_and_unseen_in_training():
    assert WEIGHTS.stat().st_size < 300_000
    assert sorted(clip.digit for clip in CLIPS.values()) == sorted([*range(10)] * 3)
    assert all(clip.take < 5 for clip in CLIPS.values())


def test_the_shipped_model_is_the_one_that_the_code_builds():
    assert repr(MODEL) == repr(build(0))
    assert_close(MODEL.filters.weight, np.asarray(build(0).filters.weight))


def test_each_filter_answers_most_to_its_own_frequency():
    energies = MODEL[:2](np.array([[tone(hertz, 0.2)] for hertz in digits.band_centres()]))
    assert energies.mean(axis=2).argmax(axis=0).tolist() == list(range(24))


def test_it_hears_the_samples():
    heard = answers(clip.prepared() for clip in CLIPS.values())
    assert (heard == [clip.digit for clip in CLIPS.values()]).sum() >= 29


@pytest.mark.parametrize("rate", [16000, 44100])
def test_it_hears_them_through_a_laptops_microphone(rate):
    sounds = [from_a_laptop(clip.samples(), rate, clip.digit) for clip in CLIPS.values()]
    heard = answers(digits.prepare_recording(sound, rate) for sound in sounds)
    assert (heard == [clip.digit for clip in CLIPS.values()]).sum() >= 28


def test_the_notes_say_what_was_done():
    sound = np.concatenate([np.zeros(8000), tone(500, 0.4), np.zeros(4000), tone(500, 0.1) / 2])
    recording = digits.prepare_recording(np.stack([sound.repeat(2)] * 2, axis=1), 16000)
    notes = " ".join(recording.notes)
    for said in ("2 channels", "from 16,000 Hz", "s of 2.00 s", "1 other sound"):
        assert said in notes
    assert recording.word_start == pytest.approx(8000 - 0.44 * 8000, abs=160)  # With its margins.
    assert not recording.samples[: recording.word_start].any()
    assert recording.samples[-2000:-1000].std() == pytest.approx(0.1, rel=0.02)


def test_scale_and_offset_make_no_difference():
    wanted = digits.prepare_recording(SEVEN, 8000).samples
    for sound in (SEVEN * 1e-4, SEVEN + 0.5, (SEVEN * 2**15).astype(np.int16)):
        np.testing.assert_allclose(digits.prepare_recording(sound, 8000).samples, wanted, atol=1e-5)


@pytest.mark.parametrize("rate", [8000, 11025, 22050, 44100, 48000])
def test_resampling_keeps_a_low_tone_and_drops_one_that_would_alias(rate):
    too_high = tone(5000, 0.5, rate) if rate > 10_000 else 0
    result = resampled(tone(1000, 0.5, rate) + too_high, rate)
    np.testing.assert_allclose(result[400:-400], tone(1000, 0.5)[400:-400], atol=0.01)


@pytest.mark.parametrize(
    ("samples", "rate", "message"),
    [
        (np.zeros(8000), 8000, "silent"),
        (np.full(8000, 0.3), 8000, "silent"),
        (noise(48000) / 1000 + 0.1, 16000, "No word stands out"),
        (np.pad(noise(16000), (4000, 0)), 8000, "No word stands out"),
        (tone(440, 0.5), 8000, "No word stands out"),
        (np.pad([1.0], 8000), 8000, "only a click"),
        (np.pad(tone(440, 1.5), 8000) + noise(28000) / 1000, 8000, "goes on for 1.5"),
        (noise(16 * 8000), 8000, "lasts 16.00 s"),
        ([], 8000, "lasts 0.00 s"),
        (noise(2, 8000), 8000, "transpose it"),
        (np.append(SEVEN, np.nan), 8000, "not finite"),
        (SEVEN, 8, "sample rate"),
        (SEVEN, None, "sample rate"),
    ],
)
def test_a_recording_without_one_word_is_refused(samples, rate, message):
    with pytest.raises(nnviz.UserError, match=message):
        digits.prepare_recording(samples, rate)


def test_the_loss_has_pytorchs_gradient():
    scores, wanted = leaf(noise(4, 10, dtype="float64")), np.array([3, 0, 9, 3])
    loss = torch.nn.CrossEntropyLoss(label_smoothing=training.LABEL_SMOOTHING)
    loss(scores, torch.tensor(wanted)).backward()
    assert_close(training.loss_gradient(scores.detach().numpy(), wanted), scores.grad)


def test_the_command_trains_on_later_takes_and_scores_on_the_first(tmp_path, capsys):
    # The test takes swap the two sounds' digits, so all are wrong unless they leak into training.
    for speaker in ("ann", "bob"):
        for digit, clip in enumerate([CLIPS["6_jackson_0"], CLIPS["1_george_0"]]):
            shutil.copy(clip.path, tmp_path / f"{digit}_{speaker}_5.wav")
            for take in (0, 1):
                shutil.copy(clip.path, tmp_path / f"{1 - digit}_{speaker}_{take}.wav")
    output = tmp_path / "trained"
    main([str(tmp_path), str(output), "--epochs", "400"])
    assert "Test takes: 0.0% (0 of 8)" in capsys.readouterr().out
    model = nnviz.load(output / WEIGHTS.name)
    assert model(CLIPS["6_jackson_0"].prepared().input).argmax() == 0
    assert model(CLIPS["1_george_0"].prepared().input).argmax() == 1

    main([str(tmp_path), str(output), "--epochs", "1", "--leave-one-out"])
    left_out = json.loads((output / "figures.json").read_text())["left_out"]
    assert {name: each["clips"] for name, each in left_out.items()} == {"ann": 6, "bob": 6}


@pytest.mark.parametrize(
    ("names", "message"),
    [
        ([], "no WAV file"),
        (["seven.wav"], "not named digit_speaker_take"),
        (["7_ann_0.wav"], "later takes to train on"),
        (["7_ann_0.wav", "7_ann_5.wav"], "7_ann_0.wav cannot be read"),
    ],
)
def test_the_command_names_a_wrong_folder(names, message, tmp_path, capsys):
    for name in names:
        (tmp_path / name).write_text("This is no sound.")
    with pytest.raises(SystemExit):
        main([str(tmp_path), str(tmp_path)])
    assert message in capsys.readouterr().err


def test_the_manual_runs_and_states_the_measured_figures():
    run_examples(MANUAL)
    figures, text = digits.measured_figures(), MANUAL.read_text("utf-8")
    for score in (figures.test_takes, *figures.left_out.values()):
        assert str(score) in text
    assert f"{figures.new_speaker_accuracy:.1%}" in text
    assert figures.test_takes.accuracy >= 0.97
    assert figures.new_speaker_accuracy >= 0.8
