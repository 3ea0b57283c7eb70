"""No control undoes another choice without saying so, and sentences follow from results."""

import os
import re
from urllib.parse import urlencode

import numpy as np
import pytest
import safetensors.numpy

import nnviz
from nnviz.learn.presets import HAND_BUILT
from nnviz.learn.trained import TRAINED
from nnviz.views.blocks import Chart, Code, Download, Player
from nnviz.views.layer.catalog import page_for
from nnviz.views.pages.lessons import read_lesson
from tests.support.views import after_upload, after_using, opened, played, said


@pytest.mark.parametrize(
    ("family", "name"), [(f, name) for f in HAND_BUILT for name in HAND_BUILT[f]] + list(TRAINED)
)
def test_choosing_a_preset_brings_its_signal_and_unit(family, name):
    page, keys = page_for(getattr(nnviz, family))
    before = f"{page}?weights=random&hidden_size=7&kernel_size=2&signal=co2&{urlencode(keys)}"
    view = after_using(opened(before), "weights", name)
    assert view.link.text("weights") == name
    assert said(view).startswith("That replaced your signal")
    assert view.link.text("signal") != "co2"
    if (family, name) in TRAINED:
        assert view.blocks(Player)[0].position["unit"] == TRAINED[family, name].unit


@pytest.mark.parametrize(("control", "value"), [("compare", True), ("weights", "latch")])
def test_a_chosen_signal_outlasts_other_controls(control, value):
    view = after_using(after_using(opened("rnn"), "signal", "ecg"), "length", 33)
    view = after_using(view, control, value)
    assert (view.link.text("signal"), view.trace.steps, view.notices) == ("ecg", 33, [])


def test_a_preset_brings_its_own_signal_quietly_if_none_was_chosen():
    view = after_using(opened("lstm"), "weights", "latch")
    assert (view.link.text("signal"), view.notices) == ("store", [])


@pytest.mark.parametrize(
    ("address", "control", "value", "lost"),
    [
        ("gru?weights=latch&edit=bias_ih_l0.0:3", "weights", "average", "edits"),
        ("gru?weights=latch&force=hidden:0:0-0:0-0:0:0", "weights", "random", "forced gates"),
        ("gru?weights=latch&edit=bias_ih_l0.0:3", "cell", "mingru", "edits"),
        ("gru?hidden_size=2&values=1,2", "signal", "sine", "typed numbers"),
        ("gru?hidden_size=2&signal=sine&scale=range", "signal", "step", "scale"),
        ("gru?hidden_size=2&bidirectional=true", "weights", "latch", "bidirectional"),
        ("rnn?hidden_size=7", "compare", True, "hidden_size"),
        ("stack?layers=relu", "preset", "wav2vec2", "layers"),
        ("train?hidden_size=5", "task", "adding", "settings"),
    ],
)
def test_a_choice_that_is_replaced_is_named(address, control, value, lost):
    (notice,) = after_using(opened(address), control, value).notices
    assert notice.kind == "undo"
    assert lost in notice.text


def test_a_value_that_a_preset_puts_back_is_not_called_replaced():
    view = opened("mamba?weights=random&d_model=3&d_state=4&d_conv=1&expand=1")
    (notice,) = after_using(view, "When is it a convolution?").notices
    assert notice.text == "That replaced your d_state."


def test_an_option_that_follows_another_can_be_undone():
    view = after_using(opened("attention?weights=random&embed_dim=10&num_heads=2"), "num_heads", 3)
    assert [each.kind for each in view.notices] == ["undo"]


def test_the_three_cells_have_tabs_and_downloads_for_each():
    view = after_using(opened("rnn?compare=true&tab=download"), "tabs_for", "lstm")
    assert "lstm.npz" in [each.file_name for each in view.blocks(Download)]


def test_each_layer_of_a_checkpoint_keeps_its_own_answers():
    convolutions = {"a.weight": np.ones((4, 2, 3), "f4"), "b.weight": np.ones((3, 4, 3), "f4")}
    view = after_upload(opened("inspect"), "checkpoint", safetensors.numpy.save(convolutions), "m")
    view = after_using(after_using(view, "stride", 2), "groups", 2)
    second = after_using(view, "open", "1")
    assert after_using(second, "Open it").trace.options == nnviz.Conv1dOptions(4, 3, 3, bias=False)
    first = after_using(after_using(second, "open", "0"), "Open it")
    assert first.trace.options == nnviz.Conv1dOptions(4, 4, 3, 2, groups=2, bias=False)


def test_a_cut_table_says_so_beside_the_result():
    table = "\n".join(["level", *(str(n % 7) for n in range(1000))]).encode()
    view = after_upload(opened("lstm?hidden_size=2&signal=upload"), "signal", table, "a.csv")
    assert "rows 0 to 199 of 1,000" in said(view)
    assert "depend on it" not in said(view)
    assert "depend on it" in said(after_using(view, "bidirectional", True))
    assert " of 1,000" not in said(after_using(view, "length", 1000))


def test_same_padding_works_with_a_stride_on_the_stack_page():
    view = opened("stack?layers=conv:3:2:1:same&length=9")
    assert (view.notices, len(played(view, "output"))) == ([], 5)
    assert view.trace.receptive_field(1) == [1, 2, 3]


def test_the_gradients_banner_agrees_with_the_chart():
    view = opened("gradients?keep_bias=5")
    legend = dict(each["name"].split() for each in view.blocks(Chart)[0].figure["data"][:3])
    told = re.findall(r"\*\*([A-Za-z, ]+)\*\* it \*\*(\w+)\*\*: \w", said(view))
    assert {name: fate for names, fate in told for name in re.split(", | and ", names)} == legend


def test_a_lesson_may_not_reveal_a_step_that_its_view_lacks():
    lesson = """nnviz lesson 1
title: T
step: S
view: lstm?hidden_size=1&values=1,2,3
say: Look.
ask: Well?
reveal: t={}
choice: Yes
  when: 1 > 0
  reply: Yes.
choice: No
  when: 1 < 0
  reply: No."""
    assert read_lesson(lesson.format(2).encode(), "a").content.lesson.title == "T"
    with pytest.raises(nnviz.UserError, match=r"Line 7: .* t=9 is past its last step, which is 2"):
        read_lesson(lesson.format(9).encode(), "a")


def test_the_code_tab_shows_the_cells_plain_step():
    (code,) = opened("lstm?tab=code&language=step").blocks(Code)
    assert 'c = tap("cell", f * c + i * g)' in code.text


def test_a_failed_export_leaves_the_old_file(tmp_path, monkeypatch):
    def full_disk(_):
        raise OSError(28, "No space left on device")

    (path := tmp_path / "old.html").write_text("old")
    monkeypatch.setattr(os, "fsync", full_disk)
    with pytest.raises(OSError, match="No space"):
        nnviz.export_html(opened("gru").trace, path)
    assert path.read_text() == "old"
