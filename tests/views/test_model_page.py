"""The Model page, and a saved run on Inspect."""

import base64
import io
import re
import threading
import wave
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import numpy as np
import pytest
from PIL import Image

import nnviz
from nnviz.learn import digits
from nnviz.learn.training.run import trained_model
from nnviz.models import run_file
from nnviz.models.experiments import trials
from nnviz.views.blocks import Control, Download, PageLink, Panel, Player, Text
from nnviz.views.link import choices_in
from nnviz.views.menu import PAGES
from nnviz.views.model.subject import Subject
from nnviz.views.resolve import resolve
from nnviz.views.uploads import Uploads
from tests.support.views import after_upload, after_using, opened, played, said
from tests.support.words import panel, words

QUICK = "model?tab=download"  # It leaves out the silencing of every unit.


def prediction(view):
    return words(re.search(r'data-testid="prediction">(.*?)</p>', panel(view))[1])


def inspecting(run):
    return after_upload(opened("inspect", Uploads()), "checkpoint", run_file.encode(run), "a.nnviz")


def test_it_opens_on_a_digit_with_both_figures_and_the_credit():
    view = opened("model")
    assert prediction(view).startswith("seven ")
    assert digits.measured_figures().summary in said(view)
    assert "CC BY-SA" in said(view)
    assert "Silence each of 64 units of gru" in panel(view, "why")
    assert "cannot show" in panel(view, "why")
    assert not view.notices


@pytest.mark.parametrize(
    "link", ["model?embed=1", "model?present=1", "lessons?lesson=sound&step=2"]
)
def test_the_credit_is_below_the_picture_where_no_sidebar_shows(link):
    texts = [each.markdown for each in opened(link).body.walk() if isinstance(each, Text)]
    assert any("Free Spoken Digit Dataset" in each for each in texts)


def test_every_layer_opens_where_the_cursor_stood():
    view = opened(QUICK)
    for part in range(7):
        view = after_using(view, "overview", {"part": str(part), "at": 5000.2})
        first, last = played(view, "raw_spans")[view.blocks(Player)[0].position["t"]]
        assert first <= 5000 <= last
        assert f"Inside {list(digits.load_recogniser()._children)[part]}" in said(view)
    head = opened(f"{QUICK}&part=6&why=output").blocks(Player)[0]
    terms = head.scene.sums["output"].terms(0, head.position["unit"])
    scores = digits.load_recogniser()(digits.sample_clips()["7_george_0"].prepared().input)
    assert sum(term.value for term in terms) == pytest.approx(scores[0, 7], abs=1e-4)


def test_a_recording_is_prepared_and_a_bad_one_is_refused():
    samples = digits.sample_clips()["3_lucas_0"].samples()
    with wave.open(file := io.BytesIO(), "wb") as sound:
        sound.setparams((2, 2, 16_000, 0, "NONE", ""))
        sound.writeframes((np.pad(samples, 6000).repeat(4) * 9000).astype("<i2").tobytes())
    view = after_upload(opened(QUICK, Uploads()), "microphone", file.getvalue(), "voice.wav")
    assert prediction(view).startswith("three ")
    assert "Resampled from 16,000 Hz" in said(view)
    assert "does not carry recordings" in said(opened(f"{QUICK}&clip=microphone"))
    with pytest.raises(nnviz.UserError, match="not a WAV"):
        after_upload(view, "recording", b"1\n2\n3\n", "a.csv")


def test_a_forced_gate_shows_the_new_prediction_beside_the_old():
    view = opened("model?tab=whatif&force_to=open&force_steps=26-48")
    forced = after_using(view, "Force it")
    assert prediction(forced).startswith("six ")
    assert f"Before: {prediction(view)}. After: six" in words(panel(forced, "forced"))
    assert "Solved" in said(
        opened(f"lessons?lesson=sound&step=7&force={forced.link.text('force')}")
    )
    assert prediction(opened(QUICK)) == prediction(view)


def test_raw_numbers_saturate_the_gates_until_they_get_the_trained_scale():
    raw = opened("model?model=forecaster&raw=1")
    assert "saturates" in said(raw)
    fitted, usual = after_using(raw, "_fit"), opened("model?model=forecaster")
    assert "saturates" not in said(fitted) + said(usual)
    np.testing.assert_allclose(fitted.facts["head"], usual.facts["head"], atol=1e-3)


def test_a_training_run_opens_with_its_head():
    train = opened("train?task=brackets&updates=3&text=(()")
    (link,) = (each for each in train.blocks(PageLink) if each.page == "model")
    view, model = opened(f"model?model={link.values['model']}&text=(()"), link.values["model"]
    trained = trained_model(model)
    wanted = trained.readout(trained.layer(view.facts["input"])[0])
    np.testing.assert_allclose(view.facts["belief"], wanted)
    assert view.blocks(Player)[0].scene.labels == list("(()")


@pytest.mark.parametrize(
    "keys",
    ["model=run_x", "clip=x&part=99&t=9999", "scale=0", "scale=1e-300&mean=1e300", "force=x:1"],
)
def test_a_bad_link_still_shows_a_model(keys):
    assert prediction(opened(f"{QUICK}&{keys}"))


def test_a_saved_run_of_100_layers_opens_one_at_a_time_on_inspect():
    model = nnviz.Sequential(*(nnviz.GRU(2, 2, seed=seed) for seed in range(100)))
    run = nnviz.capture(
        model, np.ones((3, 2)), tokens=["<b>", "a", "b"], labels=["<i>", "<u>"], answer="classes"
    )
    run.blank_input()
    view = after_using(inspecting(run), "overview", {"part": "70", "at": 2.5})
    np.testing.assert_array_equal(played(view, "hidden"), run["70"].output)
    assert prediction(view).startswith(run.prediction().label)
    assert "need the live model" in said(view)
    assert "&lt;b&gt;" in panel(view, "why")
    assert "<u>" not in panel(view)
    held = view.uploads["checkpoint"].content
    assert not any("trace" in vars(layer) for layer in held.layers.values())
    with pytest.raises(nnviz.UserError, match="damaged or cut short"):
        after_upload(view, "checkpoint", run_file.encode(run)[:-5], "a.nnviz")


def test_a_thumbnail_stands_under_the_input_that_made_it():
    x = np.zeros((1, 40))
    x[0, 30] = 1
    view = inspecting(nnviz.capture(nnviz.LPPool1d(2, 4), x))
    data = base64.b64decode(re.search(r"image/png;base64,([^\"]*)", panel(view))[1])
    opacity = np.array(Image.open(io.BytesIO(data)).convert("RGBA"))[0, :, 3]
    assert np.flatnonzero(opacity).tolist() == [28, 29, 30, 31]


def test_the_downloads_hold_the_run_with_its_experiments():
    page, file = (
        each.make() for each in opened("model?model=brackets&tab=download").blocks(Download)
    )
    assert [each.kind for each in run_file.decode(file).experiments] == [
        "shares",
        "blank",
        "silence",
    ]
    assert "Silence each of 2 units" in page


def test_home_plays_the_digit_model_and_leads_to_the_layer_that_is_clicked():
    home = resolve("home", {})
    assert [each.demo for each in home.blocks(Player)] == [True]
    panels = {each.key: each for each in home.blocks(Panel)}
    assert {f"card_{name}" for name in PAGES if PAGES[name].group} < panels.keys()
    link = home.use(panels["overview"], {"part": "1"})
    assert (link.leads_to, link.values["part"]) == ("model", "1")
    assert resolve("model", link.values).trace.options.norm_type == 2


def test_why_opens_with_the_shares_at_the_times_of_the_visitors_own_file():
    samples = digits.sample_clips()["7_george_0"].samples()
    with wave.open(file := io.BytesIO(), "wb") as sound:
        sound.setparams((1, 2, 8000, 0, "NONE", ""))
        sound.writeframes((np.pad(samples, (24_000, 4000)) * 9000).astype("<i2").tobytes())
    view = after_upload(opened("model", Uploads()), "recording", file.getvalue(), "late.wav")
    assert "shares of “seven”" in panel(view)
    view = after_using(view, "Run the other experiments")
    shares, _, blanks = panel(view, "why").partition("Blank each")
    times = re.findall(r"<small>([\d.]+)–([\d.]+) s", shares)
    assert (times[0][0], times[-1][1]) == re.search(r"from (\S+) s to (\S+) s", said(view)).groups()
    assert float(times[0][0]) > 2.9
    assert "–".join(times[-1]) in blanks
    assert (
        view.facts["shares"].max()
        > 0.25
        > 0.02
        > view.facts["output"][7] - view.facts["blanked"].min()
    )


def test_the_digits_worst_clip_opens_with_a_click():
    view = opened("model?tab=mistakes")
    assert "4 of 35 rows are wrong" in panel(view, "mistakes")
    worst = re.search(r'data-open-row="(\d+)"', panel(view, "mistakes"))[1]
    view = after_using(view, "mistakes", {"row": worst})
    assert (view.link.text("clip"), prediction(view)[:4]) == ("4_nicolas_1", "five")
    assert "The right answer: <b>four</b>" in panel(view)


def test_a_saved_run_opens_on_its_worst_row_and_any_other_with_a_click():
    x = np.arange(250.0).reshape(250, 1, 1)
    run = nnviz.capture(nnviz.ReLU(), x, axes="batch time x", targets=[-1.0] * 250)
    view = inspecting(run)
    assert prediction(view) == "249"
    chosen, view = choices_in(view.link.values), after_using(view, "ranks", "200")
    assert choices_in(view.link.values) == chosen  # So Undo has nothing to take back.
    assert '<tr data-open-row="7"' in panel(view, "mistakes")
    assert prediction(after_using(view, "mistakes", {"row": "7"})) == "7"
    assert prediction(after_using(view, "mistakes", {"row": "x"})) == "0"


def test_visitors_who_ask_at_once_wait_for_one_experiment():
    subject = Subject(nnviz.capture(nnviz.GRU(1, 2), np.ones((3, 1, 1), "float32")))
    asked, both_are_asking = [], threading.Barrier(2)

    def ask():
        asked.append(1)
        with suppress(threading.BrokenBarrierError):
            both_are_asking.wait(0.2)
        return "answer"

    with ThreadPoolExecutor(2) as pool:
        answers = list(pool.map(lambda _: subject.remembered("question", ask), range(2)))
    assert (answers, asked) == (["answer"] * 2, [1])


def test_a_rescaled_input_is_answered_first_and_experimented_on_when_asked(monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(trials, "check_model", lambda *_: pytest.fail("An experiment has begun."))
        view = opened("model?model=forecaster&mean=0.37")
    assert "what mattered" not in panel(view)
    asked = after_using(view, "_ask")
    assert "what mattered" in panel(asked)
    assert "Silence each of" in panel(asked, "why")
    assert panel(asked, "why") != panel(opened("model?model=forecaster"), "why")
    assert prediction(asked) == prediction(view)
    # Whoever has asked once gets the experiments of each later input too.
    assert panel(after_using(asked, "mean", 0.5), "why") != panel(asked, "why")


def test_a_remembered_map_is_that_of_the_link():
    keys = ["", "explain=six", "stretches=4", "mean=0.01", "mean=0.02", "present=1&panels=map"]
    assert len({panel(opened(f"{QUICK}&{each}")) for each in keys}) == len(keys)


def test_each_row_has_its_own_experiments():
    link = "model?model=bugs&batch_first=true&tab=why&stretches=2&row="
    assert panel(opened(f"{link}0"), "why") != panel(opened(f"{link}1"), "why")


def test_the_bugs_open_on_their_report_and_take_no_scale_that_it_would_ignore():
    view = opened("model?model=bugs")
    assert [each.key for each in view.blocks(Panel)] == ["check"]
    inside = after_using(view, "Open the layers")
    assert inside.blocks(Player)
    assert "mean" not in {each.key for each in inside.blocks(Control)}
    scaled = opened(f"model?model=bugs&part={inside.link.text('part')}&mean=50")
    assert panel(scaled) == panel(inside)
    assert "takes no mean and scale" in said(scaled)
    assert not after_using(inside, "Close the layers").blocks(Player)


def test_a_pages_experiment_shows_no_bar_in_the_log(monkeypatch, capsys):
    monkeypatch.setattr(trials, "PATIENCE", 0)
    assert "Silence each of" in panel(opened("model?model=forecaster&mean=0.71&tab=why"), "why")
    assert not capsys.readouterr().err
