"""The Language page, and the Find units tab that other pages share with it."""

import re

import numpy as np
import pytest

import nnviz
from nnviz.learn.language.gallery import gallery_of
from nnviz.learn.language.model import About, CharacterModel, shipped
from nnviz.views.blocks import Panel, Player
from nnviz.views.resolve import resolve
from tests.support.views import after_upload, after_using, opened, said
from tests.support.words import panel


def reading(text, **keys):
    view = resolve("language", {"text": text, **keys})
    view.page = "language"
    return view


def drawing(view, kind):
    return next(each for each in view.blocks(Player)[0].scene.drawings if each["type"] == kind)


def test_it_opens_on_the_unit_that_a_search_finds_and_holding_it_closes_quotes():
    view, best = opened("language"), gallery_of(shipped()).exhibits[0]
    assert view.link.text("unit") == str(best.unit)
    assert view.facts["tracks_quotes"] > 0.85
    assert "counted 30 times" in said(view)
    assert f"<b>Unit {best.unit} tracks it" in panel(after_using(view, "_tabs", "find"), "found")

    held = after_using(view, "Hold it on")
    assert held.facts["stray_percent"] > 5 * view.facts["stray_percent"]
    step = held.link.index("t")
    assert held.facts["quote_percent"][step] > 20 + view.facts["quote_percent"][step]
    assert drawing(held, "guesses")["unforced"] is not None
    freed = after_using(held, "Let go")
    np.testing.assert_array_equal(freed.trace.output, view.trace.output)


def test_plain_forms_are_read_and_unknown_characters_are_marked():
    view = reading("“Cafe\u0301 Æ…”\r\n<i>😀\u200b")
    assert "".join(drawing(view, "text")["tokens"]) == '"Cafe Ae..."↵<i>😀�'
    assert drawing(view, "text")["unknown"] == [13, 15, 16, 17]
    assert "é as e" in said(view)
    assert "never saw** < > 😀 �" in said(view)
    plain = reading('"Cafe Ae..."')
    np.testing.assert_allclose(view.trace.output[:12], plain.trace.output, atol=1e-6)


@pytest.mark.parametrize("tab", ["find", "continue", "whatif"])
def test_text_stays_text(tab):
    view = reading('<img src=x> "so" <img> and <img>', tab=tab, force="cell:1:0-9:0-99:0:0")
    assert not any("<img" in each.html for each in view.blocks(Panel))
    assert view.blocks(Panel)


def test_a_link_with_a_text_past_the_limit_is_refused():
    assert "reads up to 2,000" in said(reading("a" * 2001))


def test_the_continuation_follows_the_seed_the_temperature_and_the_force():
    def written(**keys):
        html = panel(reading("It was late, and", tab="continue", write=60, **keys), "written")
        return [re.sub("<.*?>", "", each) for each in html.split('"continuation">')[1:]]

    assert written(seed=1) == written(seed=1) != written(seed=2)
    assert written(seed=1, temperature=0) == written(seed=2, temperature=0)
    # This force starts at the last character, and so mostly acts on what is written.
    free, forced = written(seed=1, force="cell:2:0-60:15-15:0:0")
    assert free.startswith(written(seed=1)[0])
    assert forced[:60] != free[:60]


def test_a_teachers_own_model_opens_with_its_own_samples_and_alphabet():
    about = About("abé ", "<b>my book", samples=["abé ba ab ébé abba"])
    data = CharacterModel.untrained(about, units=3, seed=0).to_bytes()
    view = after_upload(after_using(opened("language"), "Hold it on"), "language_model", data, "m")
    assert view.trace.output.shape == (18, 3)
    assert drawing(view, "text")["unknown"] == []
    assert not view.notices
    assert after_using(view, "model", "war_and_peace").trace.output.shape[1] > 3
    assert "does not carry uploads" in said(resolve("language", view.link.values))


def test_a_column_that_is_no_input_finds_its_unit_in_the_right_rows():
    source = np.random.default_rng(0)
    x = source.normal(size=200)
    view = opened("gru?weights=random&input_size=1&hidden_size=40&signal=upload&tab=find")
    table = "x,label\n" + "".join(f"{each:.6f},0\n" for each in x)
    view = after_using(after_upload(view, "signal", table.encode(), "t.csv"), "columns", ["0"])
    view = after_using(after_using(view, "start", 30), "every", 2)

    label = source.normal(size=200)
    label[30::2] = view.trace.layer().hidden[:, 0, 37]
    table = "x,label\n" + "".join(f"{a:.6f},{b:.6f}\n" for a, b in zip(x, label, strict=True))
    keys = view.link.values | {"find_column": "1"}
    after_upload(view, "signal", table.encode(), "t.csv")
    view = resolve("gru", keys, view.uploads)
    view.page = "gru"
    assert "<b>Unit 37 tracks it</b>, with 1.00" in panel(view, "found")
    chosen = after_using(view, "found", {"0": "on"})
    assert chosen.link.text("unit") == "37"
    assert 37 in chosen.blocks(Player)[0].scene.where.units


def test_the_lessons_challenge_takes_both_finding_and_forcing():
    view = opened("lessons?lesson=units&step=5")
    assert "Solved" not in said(after_using(view, "_hold_0"))
    view = after_using(after_using(view, "find", "inside_quotes"), "found", {"0": "on"})
    assert "Met:" in said(view)
    assert "Solved" not in said(view) + said(after_using(view, "_hold_1"))
    assert "Solved" in said(after_using(view, "_hold_0"))


def test_a_captured_word_model_gets_coloured_text_and_the_search(tmp_path):
    vocabulary = ["the", "film", "was", "not", "<b>good"]
    ids = np.random.default_rng(0).integers(5, size=60)
    words = [vocabulary[each] for each in ids]
    gru = nnviz.GRU(4, 8, seed=0)
    model = nnviz.Sequential(nnviz.Embedding(5, 4, seed=0), gru)
    run = nnviz.capture(model, ids, tokens=words)
    run.save(tmp_path / "run.nnviz")
    view = after_upload(opened("inspect"), "checkpoint", (tmp_path / "run.nnviz").read_bytes(), "r")
    view = after_using(view, "colour", "update_gate")
    text = drawing(view, "text")
    assert (text["tokens"], text["between"], text["array"]) == (words, " ", "update_gate")

    view = after_using(after_using(view, "_tabs", "find"), "find", "pattern")
    view = after_using(view, "pattern", r"\bnot\b")
    best = nnviz.find_units(run["1"], ids == 3)[0]
    assert f"<b>Unit {best.unit} tracks it</b>, with {best.score:.2f}" in panel(view, "found")
    assert "<b>good" not in panel(view, "found")

    table = "label\n" + "\n".join(map(str, run["1"].layer().hidden[:, 0, 5]))
    view = after_using(after_upload(view, "signal", table.encode(), "t.csv"), "find", "column")
    assert "<b>Unit 5 tracks it</b>, with 1.00" in panel(view, "found")
    assert "has 2 rows" in said(after_upload(view, "signal", b"label\n1\n2", "t.csv"))


def test_the_model_page_finds_units_that_follow_its_input():
    assert "<b>unit " in panel(opened("model?tab=find"), "found")
