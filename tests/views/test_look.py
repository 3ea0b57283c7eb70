"""What a newcomer, or the back row of a class, gets to see."""

import re

import numpy as np
import pytest

from nnviz.display.timeline import Timeline
from nnviz.views.blocks import Chart, Choices, Panel, Player
from tests.support.views import after_using, opened, said


def html_of(view):
    scenes = [each.scene.html for each in view.blocks(Player)]
    return "".join([*scenes, *(each.html for each in view.blocks(Panel))])


def titles_of(figure):
    return [re.sub("<(?!br).*?>", "", each["text"]) for each in figure["layout"]["annotations"]]


@pytest.mark.parametrize(
    ("address", "hints"),
    [("home", ["on the Model page"]), ("model", ["below"]), ("lessons?lesson=memory", [])],
)
def test_the_maps_hint_says_where_a_layer_opens(address, hints):
    assert re.findall(r"Click a layer to open it (.*?)\.", html_of(opened(address))) == hints


@pytest.mark.parametrize("keys", ["step=1", "step=1&answer=2", "step=2", "step=2&answer=3"])
def test_the_first_lesson_names_no_gate_before_it_explains_them(keys):
    view = opened(f"lessons?lesson=memory&{keys}")
    words = f"{said(view)} {re.sub('<.*?>', ' ', view.blocks(Player)[0].scene.html)}"
    assert not re.search(r"\b(gates?|shut)\b", words, re.IGNORECASE)


@pytest.mark.parametrize(("page", "valves"), [("rnn", False), ("gru", True), ("gradients", True)])
def test_a_circuits_legend_has_valves_only_if_the_circuit_does(page, valves):
    html = html_of(opened(page))
    assert "thicker is larger" in html
    assert ("nv-key-valve" in html) == valves


def test_a_long_channel_name_is_wrapped():
    figure = opened("lstm?weights=forecaster").blocks(Chart)[0].figure
    assert titles_of(figure)[0] == "input<br>━━ sunspots,<br>standardised"


def test_very_long_names_keep_the_ends_that_tell_them_apart():
    timeline = Timeline(0, 1)
    timeline.lines("input", {f"{'sensor ' * 20}{end}": np.zeros(2) for end in ("left", "right")})
    lines = titles_of(timeline.figure())[0].split("<br>")
    assert [line.split()[-1] for line in lines[3::3]] == ["left", "right"]


def test_numbers_have_a_true_minus():
    assert html_of(opened("modules")).count(">−0.004<") == 3
    assert "e−22" in said(opened("gradients?tab=values"))


def test_a_presented_timeline_keeps_every_row_with_a_title_of_one_line():
    whole, presented = (opened(each).blocks(Chart)[0].figure for each in ("lstm", "lstm?present=1"))
    assert titles_of(presented) == [each.replace("<br>", " ") for each in titles_of(whole)]
    assert presented["layout"]["height"] < 260


@pytest.mark.parametrize(("page", "chart"), [("model", "timeline"), ("train", "example")])
def test_a_panel_with_no_room_on_a_projector_can_still_be_asked_for(page, chart):
    view = opened(f"{page}?present=1")
    ticked = view.blocks(Choices)[0].value
    assert "timeline" not in ticked
    assert chart not in [each.key for each in view.blocks(Chart)]
    view = after_using(view, "panels", [*ticked, "timeline"])
    assert chart in [each.key for each in view.blocks(Chart)]


def test_a_presenter_can_change_the_modules_weight():
    view = after_using(opened("modules?present=1"), "weight", 2.5)
    assert html_of(view).count(">2.500<") == 2
