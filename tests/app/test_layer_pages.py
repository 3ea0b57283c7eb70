"""The layer pages under AppTest. The numbers are those that the player is sent."""

import numpy as np
import pytest

import nnviz
from nnviz.views.layer.catalog import LAYER_PAGES
from nnviz.views.menu import PAGES
from nnviz.views.pages.home import EXAMPLES
from nnviz.views.view import TABS
from tests.support.app import button, link_of, messages, on_screen, rerun, sent_to, visit


@pytest.mark.parametrize("page", PAGES)
def test_every_page_opens_cleanly_and_its_link_reopens_it(page):
    app = visit(page)
    assert not app.error
    assert not app.warning
    again = visit(page, **link_of(app))
    assert link_of(again) == link_of(app)
    assert sent_to(again, "player") == sent_to(app, "player")


@pytest.mark.parametrize(
    ("page", "signal", "credit"),
    [("lstm", "ecg", "MIT-BIH"), ("lstm", "sunspots", "NOAA")]
    + [(page, "co2", "Keeling") for page in LAYER_PAGES],
)
def test_real_signals_run_with_their_credit(page, signal, credit):
    app = visit(page, signal=signal)
    captions = " ".join(each.value for each in app.caption)
    drawn = {"hidden", "output", "read"} & set(sent_to(app, "player")[0]["scene"]["arrays"])
    assert drawn
    assert all(np.isfinite(on_screen(app, name)).all() for name in drawn)
    assert credit in captions
    assert ("missing values filled" in captions) == (signal == "co2")


@pytest.mark.parametrize("page", LAYER_PAGES)
def test_every_option_is_a_widget_with_help(page):
    app = visit(page)
    kinds = app.number_input, app.selectbox, app.checkbox, app.slider
    helped = {each.label for kind in kinds for each in kind if each.help}
    assert set(LAYER_PAGES[page].layer.options_type.specs()) <= {*helped, *LAYER_PAGES[page].hidden}


@pytest.mark.parametrize("page", LAYER_PAGES)
@pytest.mark.parametrize("tab", ["weights", "whatif", "code", "download", "worksheet"])
def test_only_the_open_tab_is_drawn(page, tab):
    app = visit(page, tab=tab)
    assert not app.error
    assert f'aria-selected="true">{TABS[tab]}<' in sent_to(app, "panel")[0]["html"]
    assert not any("nv-tensors" in each["html"] for each in sent_to(app, "panel"))


def test_a_link_gives_pytorchs_numbers():
    torch = pytest.importorskip("torch")
    options = {"num_layers": 2, "bidirectional": True, "batch_first": True, "proj_size": 2}
    place = {"layer": 1, "reverse": 1}
    app = visit("lstm", hidden_size=3, seed=7, values="1,0,-1;.5, 2, 3", **options, **place)
    torch.manual_seed(7)
    output, _ = torch.nn.LSTM(2, 3, **options)(torch.tensor([[[1, 0.5], [0, 2], [-1, 3]]]))
    np.testing.assert_allclose(
        on_screen(app, "hidden")[:, :2], output[0, :, 2:].detach(), atol=1e-5
    )


def test_an_omitted_option_means_pytorchs_default():
    assert link_of(visit("conv1d"))["padding"] == "same"
    app = visit("conv1d", weights="smoother", values="1,2,3,4,5,6")
    np.testing.assert_allclose(on_screen(app, "output").ravel(), [3, 4])


@pytest.mark.parametrize("label", EXAMPLES)
def test_the_home_pages_examples_open_what_they_name(label):
    page, values = EXAMPLES[label]
    app = visit(page, **values)
    assert messages(app) == ""
    assert page == "modules" or label in [each.value for each in app.markdown]
    if page == "lppool1d":
        assert on_screen(app, "output").ravel().tolist() == [3, 12]


def test_a_preset_that_cannot_survive_gives_way_and_says_so():
    app = visit("lstm")
    rerun(app.checkbox(key="batch_first").check())
    assert link_of(app)["weights"] == "heartbeat"
    rerun(app.number_input(key="hidden_size").set_value(5))
    assert (link_of(app)["weights"], link_of(app)["signal"]) == ("random", "ecg")
    assert "now random" in messages(app)


@pytest.mark.parametrize(
    ("page", "bad", "words"),
    [
        ("lstm", {"num_layers": "many"}, "num_layers must be a whole number from 1 to 8"),
        ("lstm", {"hidden_size": 10**9}, "hidden_size must be a whole number from 1 to 2048"),
        ("lstm", {"hidden_size": 2, "proj_size": 2}, "proj_size=2 must be smaller"),
        ("lstm", {"hidden_size": 2048}, "parameters, and the app's limit"),
        ("lstm", {"hidden_size": 256, "length": 2000, "batch": 16}, "the app's limit"),
        ("gru", {"weights": "nope"}, "weights must be"),
        ("gru", {"weights": "upload"}, "does not carry uploads"),
        ("gru", {"weights": "run_x"}, "not the name of a training run"),
        ("gru", {"signal": "nope"}, "signal must be"),
        ("gru", {"signal": "sunspots", "start": 400}, "start must be a whole number from 0 to 308"),
        ("gru", {"values": "1,x"}, "'x' is not a finite number"),
        ("gru", {"values": "1,2;3"}, "same count"),
        ("gru", {"values": "0,5 0,7"}, "decimals with a point"),
        ("gru", {"batch": 2, "lengths": "3"}, "lengths has 1 entries, but batch=2"),
        ("gru", {"batch": 2, "lengths": "3,0"}, "lengths[1] is 0"),
        ("gru", {"force": "forget_gate:0:0-0:0-1:0:0"}, "use one of reset_gate"),
        ("gru", {"edit": "bias_ih_l0.999:1"}, "no [999] to edit"),
        ("conv1d", {"padding": "same", "stride": 2}, "needs stride=1"),
        ("conv1d", {"padding": -1}, "padding must be"),
        ("conv1d", {"padding": "same", "dilation": 1024, "kernel_size": 1024}, "app's limit"),
        ("lppool1d", {"norm_type": 0}, "norm_type must not be 0"),
        ("lppool1d", {"norm_type": "nan"}, "norm_type must be a number"),
        ("lppool1d", {"kernel_size": 99}, "wider than the input"),
    ],
)
def test_a_bad_link_gets_a_sentence_and_keeps_the_rest(page, bad, words):
    app = visit(page, **{"seed": 5, "signal": "step"} | bad)
    assert words in messages(app)
    assert link_of(app)["seed"] == "5"
    assert app.number_input(key="batch")


def test_an_impossible_combination_can_be_undone_in_place():
    app = visit("conv1d", weights="beat", stride=2)
    rerun(app.selectbox(key="padding").set_value("same"))
    assert app.error
    rerun(app.selectbox(key="padding").set_value("2"))
    assert (messages(app), link_of(app)["weights"]) == ("", "beat")


def test_forcing_a_gate_breaks_the_latch_and_undo_mends_it():
    app = visit("lstm_cell", tab="whatif")
    before = on_screen(app, "cell")
    rerun(button(app, "Force it").click())
    assert link_of(app)["force"] == "forget_gate:0:0-0:9-11:0:0"
    assert abs(on_screen(app, "cell")[12, 0]) < 1e-3 < 0.6 < before[12, 0]
    assert sent_to(app, "player")[0]["position"]["t"] == 9
    assert any("part at step 9" in each.value for each in app.markdown)
    rerun(button(app, "Back to the preset").click())
    np.testing.assert_array_equal(on_screen(app, "cell"), before)
    rerun(button(app, "Undo").click())
    assert "force" in link_of(app)


def test_edits_reach_weights_state_and_input():
    torch = pytest.importorskip("torch")
    edit = "weight_hh.1.1:0.5,-2;h_0.0.0.1:0.3;input.0.0.1:7"
    app = visit("lstm_cell", input_size=1, hidden_size=2, seed=1, values="1,2", edit=edit)
    torch.manual_seed(1)
    cell = torch.nn.LSTMCell(1, 2).requires_grad_(False)
    cell.weight_hh[1, 1], cell.weight_hh[2, 0] = 0.5, -2
    state = cell(torch.tensor([1.0]), (torch.tensor([0, 0.3]), torch.zeros(2)))
    np.testing.assert_allclose(
        on_screen(app, "hidden")[1], cell(torch.tensor([7.0]), state)[0], atol=1e-6
    )


def test_a_long_link_says_so_and_offers_the_module():
    edit = "weight_hh_l0.0.0:" + ",".join(["0.125"] * 400)
    app = visit("lstm", hidden_size=10, edit=edit)
    assert "2,000 characters" in messages(app)
    assert app.get("download_button")[0].label == "Download the saved module"


def test_a_wide_layer_is_paged_and_a_link_finds_its_unit():
    app = visit("lstm", hidden_size=256, num_layers=3, length=200, unit=100, layer=2)
    assert sent_to(app, "player")[0]["scene"]["where"]["units"] == list(range(96, 112))
    rerun(app.selectbox(key="rank").set_value("active"))
    x = np.sin(2 * np.pi * np.arange(200) / 24).round(4)[:, None]
    spread = nnviz.LSTM(1, 256, 3, seed=0)(x)[0].std(axis=0)
    assert sent_to(app, "player")[0]["scene"]["where"]["units"][0] == spread.argmax()


def test_sums_are_sent_only_when_asked_for():
    assert sent_to(visit("gru"), "player")[0]["scene"]["sums"] is None
    assert "candidate" in sent_to(visit("gru", why="hidden"), "player")[0]["scene"]["sums"]


def test_the_code_tab_repeats_what_is_on_screen():
    view = {"hidden_size": 2, "num_layers": 2, "dropout": 0.5, "layer": 1, "length": 6}
    changes = {"edit": "h_0.1.0.0:1", "force": "reset_gate:0:0-1:2-3:0:0"}
    app, results = visit("gru", tab="code", **view, **changes), {}
    exec(app.code[0].value, results)
    np.testing.assert_array_equal(results["output"][:, 0], on_screen(app, "hidden"))


def test_a_download_that_would_be_too_large_says_so_instead():
    app = visit(
        "gru", hidden_size=16, num_layers=8, bidirectional=True, length=1300, tab="download"
    )
    assert [each.label for each in app.get("download_button")] == ["Trace as .npz", "Saved module"]
    assert sum("shorter stretch" in each.value for each in app.caption) == 2


def test_a_closed_expander_sends_no_widget_but_its_keys_hold():
    app = visit("gru", unfolded=False, hidden_size=2, bias=False, length=7)
    assert not any(each.children for each in app.expander)
    assert "`GRU(1, 2, bias=False)`" in [each.value for each in app.markdown]
    assert len(on_screen(app, "hidden")) == 7


def test_a_stride_turns_same_padding_into_its_number():
    app = rerun(visit("conv1d").number_input(key="stride").set_value(2))
    assert (link_of(app)["padding"], len(on_screen(app, "output"))) == ("2", 80)
    assert "needs stride=1" in messages(app)
    assert not app.error


def test_a_typed_size_past_the_limit_gets_a_sentence_and_changes_nothing():
    app = rerun(visit("lstm").number_input(key="hidden_size").set_value(5000))
    assert "from 1 to 2048, not 5000" in messages(app)
    assert app.number_input(key="hidden_size").value == 3
