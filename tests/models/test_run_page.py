"""A run's page says what is known, reads its answer as people would, and keeps to its size."""

import html
import json
import re
from pathlib import Path

import numpy as np
import pytest

import nnviz
from nnviz.display import export
from nnviz.models import run_file
from nnviz.models.pictures import page as run_page
from nnviz.models.pictures.like_notes import merged
from nnviz.models.pictures.overview import overview
from nnviz.models.pictures.why import experiment_cards
from nnviz.models.placing import middles
from nnviz.views.blocks import Player
from nnviz.views.model.dates.page import UPDATES
from nnviz.views.model.dates.subject import subject_of
from nnviz.views.uploads import Uploads
from tests.support import pictured_models as models
from tests.support.pictured_models import captured, noise
from tests.support.torch_models import Net, nn, torch
from tests.support.views import after_upload, after_using, opened, played, said
from tests.support.words import panel, words


def inspecting(run, keys=""):
    view = after_upload(opened("inspect", Uploads()), "checkpoint", run_file.encode(run), "a.nnviz")
    return opened(f"inspect?{keys}", view.uploads) if keys else view


def verdict(run):
    return words(re.search(r'data-testid="prediction">(.*?)</p>', overview(run))[1]).strip()


def exported(run, folder, **options):
    nnviz.export_html(run, folder / "run.html", **options)
    return (folder / "run.html").read_text("utf-8")


def scenes(page):
    parts = re.findall(r'id="part-(\d+)">(.*?)</script>', page)
    return {int(part): json.loads(views)[0]["scene"] for part, views in parts}


def not_a_number():
    return models.spelling([0, 1], ["a", "b"], hooks={"": {"output": lambda e: e.value * np.nan}})


def no_numbers():
    return captured(Net(lambda model, x: str(model.gru(x)), gru=nn.GRU(2, 2)), noise(3, 1, 2))


KINDS = [models.sorting, models.translating, models.generating, models.losing_track]
KINDS += [models.without_axes, models.nested, not_a_number, no_numbers]


@pytest.mark.parametrize("make", KINDS)
def test_every_layer_and_tab_of_every_kind_of_run_opens(make, tmp_path):
    run = make()
    view = inspecting(run)
    for part in range(len(run)):
        view = after_using(view, "overview", {"part": str(part), "at": 2.5, "own": 1})
        assert played(view, "part").item() == part
        assert not view.notices
    for tab in ("why", "whatif", "find", "download"):
        assert not [n for n in inspecting(run, f"tab={tab}").notices if n[0] == "error"]
    assert len(scenes(exported(run, tmp_path))) == len(run)


def test_the_cursor_lights_what_a_step_reads_and_not_only_what_it_stands_for():
    def forward(model, x):
        return model.last(x + model.wide(x))

    model = Net(forward, wide=nn.Conv1d(1, 1, 5, padding=2), last=nn.Conv1d(1, 1, 1))
    view = inspecting(captured(model, noise(1, 1, 12)), "part=1")
    assert played(view, "raw_spans")[6].tolist() == [4, 8]


def test_nothing_is_lit_where_the_way_was_not_followed():
    before, after = (inspecting(models.losing_track(), f"part={part}") for part in (0, 1))
    assert "raw_spans" in before.blocks(Player)[0].scene.arrays
    assert "raw_spans" not in after.blocks(Player)[0].scene.arrays
    assert re.findall(r'data-title="(\w+)"[^>]*data-unknown', panel(after)) == ["after"]


def test_an_answer_that_is_not_known_names_the_argument_that_settles_it():
    card = words(overview(models.without_axes()))
    assert "The answer is not known" in card
    assert "Pass axes=" in card
    assert "time axis not known" in card


def test_reversed_steps_stand_beneath_those_that_they_came_from():
    model = Net(lambda model, x: model.conv(x.flip(-1)), conv=nn.Conv1d(1, 1, 3, padding=1))
    clock = captured(model, noise(1, 1, 6)).layers["conv"].clock
    assert middles(clock.homes, 6).tolist() == [5.5, 4.5, 3.5, 2.5, 1.5, 0.5]


@pytest.mark.parametrize("row", range(3))
def test_the_player_opens_the_right_row_of_a_sorted_batch(row, tmp_path):
    run = models.sorting()
    view = inspecting(run, f"row={row}")
    np.testing.assert_allclose(played(view, "hidden")[-1], run.output[row], atol=1e-6)
    assert view.blocks(Player)[0].scene.where.row == row
    (scene,) = scenes(exported(run, tmp_path, row=row)).values()
    held = scene["pool"][scene["arrays"]["hidden"]["pooled"]]
    assert held == export.packed(played(view, "hidden"))


def test_an_answer_at_each_step_that_looks_ahead_is_an_output_and_no_belief():
    conv = nn.Conv1d(1, 2, 3, padding="same")
    row = words(
        overview(captured(conv, noise(1, 1, 9), labels=["a", "b"])).partition("nv-belief")[2]
    )
    assert re.search(r"output\s*at each step", row)
    assert "if the input ended" not in row


def test_ctc_reads_as_words_on_the_card_and_on_the_map():
    run = models.spelling([1, 1, 0, 1, 3, 2, 2, 0], ["<pad>", "a", "b", "|"], answer="ctc")
    assert verdict(run) == "aa b"
    assert re.findall(r'%">(\w+)</span>', overview(run).partition("nv-belief")[2]) == ["aa", "b"]


def test_a_class_at_each_step_is_listed_beneath_the_last():
    run = models.spelling([0, 0, 0, 1], ["silence", "speech"], answer="steps")
    assert verdict(run).startswith("speech")
    assert "silence ×3, speech" in words(overview(run))


@pytest.mark.parametrize(("scores", "wanted"), [([1, -2, 3], "c, a"), ([-1, -2, -3], "a 27%")])
@pytest.mark.parametrize("last", [nn.Identity, nn.Sigmoid])
def test_several_labels_hold_at_once(scores, wanted, last):
    dense = nn.Linear(1, 3, bias=False)
    dense.weight.data = torch.tensor(scores).float()[:, None]
    told = {"labels": list("abc"), "answer": "multilabel"}
    assert verdict(captured(nn.Sequential(dense, last()), torch.ones(1), **told)) == wanted


def test_ids_read_as_words_with_no_chances():
    run = models.generating()
    assert verdict(run) == " ".join(["the", "cat", "sat"][each] for each in run.output[0])
    assert "nv-chances" not in overview(run)


def test_a_line_break_of_a_vocabulary_shows_as_one():
    run = models.spelling([0, 1, 2, 1], ["Ġa", "Ċ", ".ĊĊ"])
    assert "Ċ" not in overview(run)
    assert ".↵↵" in overview(run)


def test_an_export_names_a_decoder_s_queries():
    subject = subject_of("3 May 1999", int(UPDATES.default))
    page = run_page.run_html(subject.run, extras=subject.extras)
    assert scenes(page)[list(subject.run).index("attention")]["labels"] == list("1999-05-03")


def test_a_decoder_has_an_axis_of_its_own():
    run = models.translating()
    assert verdict(run) == " ".join(run.labels[each] for each in run.output[0].argmax(-1))
    axes = dict(re.findall(r'data-title="(\w+)".*?nv-strip nv-(\w+)', overview(run)))
    assert [axes[name] for name in ("encoder", "decoder", "head")] == ["timed", "own", "own"]
    view = after_using(inspecting(run), "overview", {"part": "2", "at": 8.5, "own": 2})
    assert view.blocks(Player)[0].position["t"] == 2
    assert "raw_middles" not in view.blocks(Player)[0].scene.arrays


def test_a_block_shows_its_output_and_its_parameters_and_a_small_model_has_no_tools():
    assert re.search(
        r"front\s*42 parameters\s*Sequential \(1, 2, 40\)", words(overview(models.nested()))
    )
    assert not re.search("nv-tools|nv-group|nv-axis", panel(opened("model?tab=download")))


def test_a_stopped_experiment_says_how_far_it_came():
    run = models.sorting()
    whole = run.silence_units()
    stopped = type(whole)(**vars(whole) | {"trials": whole.trials[:1], "untried": 3})
    assert "stopped after 1 of 4 trials" in experiment_cards(run, [stopped])


def test_like_notes_are_one_line():
    notes = ["'a' stays a plain box.", "Other.", "'b' stays a plain box.", "Other."]
    assert merged(notes) == ["Each of 'a', 'b' stays a plain box.", "Other."]


def test_an_export_takes_layers_blocks_and_units(tmp_path):
    run = models.nested()
    page = exported(run, tmp_path, layers=["front.0", "front.2.1"], units=[1])
    assert re.findall(
        r'data-title="(.*?)"', page.partition("<body>")[2].partition("<script")[0]
    ) == [
        "front.0.0",
        "front.0.1",
        "front.2.1",
    ]
    assert [scene["where"]["units"] for scene in scenes(page).values()] == [[1]] * 3
    assert "front.1.0" in re.search("not chosen.*?</details>", page)[0]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"units": [2]}, "some of 0 to 1"),
        ({"units": 1}, "some of 0 to 1"),
        ({"row": 1}, "no row 1"),
        ({"layers": ["frnt"]}, "such as 'front'"),
    ],
)
def test_an_export_refuses_what_the_run_lacks(options, message, tmp_path):
    with pytest.raises(nnviz.UserError, match=message):
        exported(models.nested(), tmp_path, **options)
    assert not list(tmp_path.iterdir())


def test_an_export_keeps_to_its_size_and_names_the_rest(tmp_path):
    layers = (nnviz.Linear(256, 256, seed=seed) for seed in range(12))
    x = np.random.RandomState(0).normal(size=(1, 1500, 256)).astype(np.float32)
    run = nnviz.capture(nnviz.Sequential(*layers), x, axes="batch time features")
    page = exported(run, tmp_path)
    assert 15e6 < len(page.encode()) <= 20e6
    named = html.unescape(re.search("do not fit.*?</summary>(.*?)</details>", page)[1]).split(", ")
    assert sorted([*map(int, named), *scenes(page)]) == list(range(12))
    assert len(run_page.notebook_html(run).encode()) <= 20e6


def test_an_exported_trace_takes_no_row_that_would_pass_the_size(tmp_path):
    trace = nnviz.GRU(2, 16, seed=0).trace(np.ones((3000, 8, 2)))
    page = exported(trace, tmp_path)
    assert len(page.encode()) <= 20e6
    assert "of 8 batch rows" in page


def test_a_layer_that_cannot_be_opened_leaves_the_map_working():
    model = nnviz.Sequential(nnviz.Tanh(), nnviz.LPPool1d(2, 1000))
    view = inspecting(nnviz.capture(model, np.ones((1, 1, 30_000))), "part=0")
    assert "cannot be opened here" in said(view)
    assert played(view, "part").item() == 0


def test_the_guesses_in_a_file_of_version_1_are_not_shown_as_measured(tmp_path):
    run = nnviz.load(Path(__file__).parent / "data" / "run_1.nnviz")
    held = scenes(exported(run, tmp_path))
    assert len(held) == len(run) == overview(run).count("data-unknown")
    assert not any("raw_spans" in each["arrays"] or each["labels"] for each in held.values())
    assert "if the input ended here" not in overview(run)


def test_a_layer_that_mixes_units_is_not_written_as_a_function_of_one():
    run = captured(nn.Sequential(nn.Tanh(), nn.Softmax(1), nn.Linear(2, 2)), noise(3, 5, 2))
    pages = [inspecting(run, f"part={part}").blocks(Player)[0].scene.html for part in range(3)]
    formulas = "y = Tanh(x)", "y = exp(x − largest) / sum", "y = Linear(x)"
    assert all(formula in page for formula, page in zip(formulas, pages, strict=True))
