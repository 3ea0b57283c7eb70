"""A download holds what its page shows."""

import csv
import io
import json
import re

import numpy as np
import pytest

from nnviz.layers.catalog import from_bytes
from nnviz.views.blocks import Download, Player
from tests.support.views import after_using, opened, played
from tests.support.words import download, words


@pytest.mark.parametrize(
    ("address", "results"),
    [
        ("rnn?compare=1", {name: f"{name}.hidden" for name in ("rnn", "gru", "lstm")}),
        ("gru?compare=1", {name: f"{name}.hidden" for name in ("pytorch", "textbook")}),
        ("lppool1d?compare=1", {"lppool1d": "output", "avgpool1d": "average", "maxpool1d": "max"}),
    ],
)
def test_a_comparisons_downloads_hold_every_layer(address, results):
    view = opened(f"{address}&tab=download")
    arrays = np.load(io.BytesIO(download(view, "Trace as .npz").make()))
    table = download(view, "Trace as CSV").make().decode("utf-8-sig")
    page = download(view, "Player as one HTML file").make()
    held = json.loads(re.search(r'<script id="views".*?>(.*?)</script>', page)[1])
    assert held["views"][0]["scene"]["html"] == view.blocks(Player)[0].scene.html
    for name, shown in results.items():
        wanted = played(view, shown).ravel()
        np.testing.assert_array_equal(arrays[f"{name}.output"].ravel(), wanted)
        lines = [each for each in csv.reader(io.StringIO(table)) if each[0] == f"{name}.output"]
        np.testing.assert_array_equal(np.float32([each[-1] for each in lines]), wanted)
        module = from_bytes(download(view, f"Saved module: {name}").make())
        again = module.trace(arrays[f"{name}.input"]).output
        np.testing.assert_allclose(again.ravel(), wanted, atol=1e-6)


def test_an_exported_layer_names_its_forces_and_edits():
    view = opened("lstm?tab=download&force=forget_gate:0:1-2:9-11:0:0&edit=input.0.0.3:2")
    page = download(view, "Player as one HTML file").make()
    assert "Forced: forget gate = 0, units 1–2, steps 9–11. Values edited by hand: 1." in page


@pytest.mark.parametrize("page", ["attention", "linear_attention"])
def test_an_exported_force_calls_a_head_a_head(page):
    view = opened(f"{page}?embed_dim=4&num_heads=2&tab=download&force=read:0:0-0:1-1:1:0")
    assert "read = 0, unit 0, step 1, head 1." in download(view, "Player as one HTML file").make()


def answers(view):
    """The key's results by section and name."""
    found = {}
    for heading, table in re.findall(
        r"<h2>([^<]*)</h2><table(.*?)</table>", download(view, "Answer key").make()
    ):
        for name, result in re.findall(r"<th>(.*?)</th>.*?<b>(.*?)</b>", table):
            found[heading, words(name)] = float(result.replace("−", "-"))
    return found


def moved_to(view, step):
    """The link as it stands once the player has moved with the tab open."""
    keys = view.link.values | {"t": step}
    return opened(f"{view.page}?{'&'.join(f'{key}={value}' for key, value in keys.items())}")


@pytest.mark.parametrize("step", [0, 4, 9])
@pytest.mark.parametrize(
    ("address", "section"),
    [
        ("lstm_cell?", "Step"),
        ("lstm?hidden_size=2&proj_size=1&batch=2&row=1&lengths=12,10", "Step"),
        ("gru?num_layers=2&bidirectional=true&layer=1&reverse=1", "Layer 1, backward: Step"),
        ("rnn?num_layers=2&layer=1", "Layer 1: Step"),
    ],
)
def test_a_worksheet_works_out_the_players_step(address, section, step):
    sizes = "" if "hidden_size" in address else "&hidden_size=1"
    view = moved_to(opened(f"{address}{sizes}&weights=random&length=12&tab=worksheet"), step)
    wanted = played(view, "hidden")[step, 0]
    assert answers(view)[f"{section} {step}", "h[0]"] == pytest.approx(wanted, abs=0.012)


@pytest.mark.parametrize(
    "address",
    [
        "conv1d?weights=random&out_channels=1&kernel_size=3&padding=1",
        "conv1d?weights=random&out_channels=1&kernel_size=3&stride=2&padding=1",
        "lppool1d?norm_type=1&kernel_size=3&ceil_mode=true",
    ],
)
def test_a_worksheet_holds_the_players_window(address):
    start = opened(f"{address}&signal=noise&length=20&tab=worksheet")
    for step, wanted in enumerate(played(start, "output")[:, 0]):
        view = moved_to(start, step)
        first = re.search(r"x is samples (\d+)", download(view, "Worksheet").make())
        own = step - (int(first[1]) // view.trace.window.stride if first else 0)
        assert answers(view)["Output", f"y[0,\xa0{own}]"] == pytest.approx(wanted, abs=0.03)


def test_a_named_step_or_a_variant_holds_a_worksheet_still():
    view = opened("lstm_cell?weights=random&hidden_size=1&tab=worksheet&t=5")
    assert [each.file_name for each in view.blocks(Download)] == [
        "worksheet-0-from-5.html",
        "answers-0-from-5.html",
    ]
    named = after_using(view, "_sheet_follows", False)
    assert named.link.text("sheet_from") == "5"
    for still in named, after_using(view, "variant", 3):
        assert answers(moved_to(still, 20)) == answers(still)
    assert answers(after_using(named, "_sheet_follows", True)) == answers(view)


@pytest.mark.parametrize("page", ["attention", "linear_attention", "mamba"])
def test_a_worksheet_names_its_tokens_unless_it_draws_new_numbers(page):
    address = f"{page}?text=a <b> c&tab=worksheet&sheet_steps=2&sheet_from=1"
    sheet = download(opened(address), "Worksheet").make()
    assert "In the input, step 1 is “&lt;b&gt;”, step 2 is “c”." in sheet
    assert "“" not in download(opened(f"{address}&variant=1"), "Worksheet").make()


def test_a_worksheet_names_the_input_of_an_upper_layer():
    keys = "weights=random&hidden_size=1&num_layers=2&bidirectional=true&tab=worksheet"
    sheet = words(download(opened(f"rnn?{keys}"), "Worksheet").make())
    assert "x of layer 1 is the output h of layer 0 at the same step: first the forward" in sheet
    assert "input x of layer 0" in sheet
