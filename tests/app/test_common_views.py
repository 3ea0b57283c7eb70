"""Views that visitors have in common, and those that they must not."""

import io
import wave

import numpy as np
import pytest

from nnviz.learn.digits import sample_clips
from nnviz.views.blocks import Uploader
from nnviz.views.menu import PAGES
from nnviz.views.resolve import resolve
from tests.support.app import link_of, on_screen, rerun, visit

RANDOM = {"weights": "random", "signal": "ecg", "length": 20}


def view_of(app):
    return app.session_state["app:session"].view


@pytest.mark.parametrize("page", PAGES)
def test_a_view_is_shared_only_if_it_cannot_depend_on_its_visitor(page):
    first, second = visit(page, batch=1), visit(page, batch=1)
    is_personal = page in ("lessons", "train", "language", "modules", "inspect")
    assert (view_of(first) is view_of(second)) != is_personal
    assert link_of(second) == resolve(page, {"batch": 1}).link.values


def test_a_pasted_table_stays_with_its_visitor():
    owner, other = visit("lstm", signal="upload"), visit("lstm", signal="upload")
    rerun(owner.text_area(key="_pasted").set_value("7\n8\n9\n"))
    assert on_screen(owner, "hidden").shape[0] == 3
    for app in rerun(other), visit("lstm", **link_of(owner)):
        assert not app.session_state["app:session"].uploads
        assert not view_of(app).uploads
        assert view_of(app) is not view_of(owner)


def test_one_visitors_change_leaves_a_shared_view_as_it_was():
    first, second = visit("gru", **RANDOM), visit("gru", **RANDOM)
    before, link = on_screen(second, "hidden"), link_of(second)
    rerun(first.number_input(key="hidden_size").set_value(7))
    assert link_of(rerun(second)) == link
    assert np.array_equal(on_screen(second, "hidden"), before)


def test_a_recording_stays_with_its_visitor():
    owner, other = visit("model"), visit("model")
    session = owner.session_state["app:session"]
    with wave.open(file := io.BytesIO(), "wb") as sound:
        sound.setparams((1, 2, 8000, 0, "NONE", ""))
        sound.writeframes((sample_clips()["3_lucas_0"].samples() * 9000).astype("<i2").tobytes())
    session.take_file(view_of(owner).blocks(Uploader)[0], file.getvalue(), "voice.wav")
    assert session.present_view().link.text("clip") == "microphone"
    for app in rerun(other), visit("model", **session.values):
        assert link_of(app)["clip"] == "7_george_0"
        assert not view_of(app).uploads


def test_a_race_stays_with_its_visitor():
    first, second = visit("recall", live=1), visit("recall", live=1)
    assert view_of(first) is not view_of(second)
