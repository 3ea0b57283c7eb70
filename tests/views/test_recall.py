"""The Recall page: its sentences, its links, and training in both hosts."""

import re
from dataclasses import replace
from itertools import pairwise
from urllib.parse import urlencode

import numpy as np
import pytest

from nnviz.learn.recall import learner, race
from nnviz.learn.recall.kinds import KINDS
from nnviz.learn.recall.results import shipped
from nnviz.learn.recall.tasks import TASKS
from nnviz.views.blocks import Chart, PageLink, ProgressBar
from nnviz.views.recall import findings
from tests.support.hosts import HOSTS
from tests.support.views import after_using, opened, said
from tests.support.words import panel


def with_accuracies(task, **shares):
    results = shipped(task)
    shape = results.accuracies["lstm"].shape
    return replace(results, accuracies={n: np.full(shape, shares.get(n, 0.2)) for n in KINDS})


def test_a_stray_lesson_key_leaves_the_page_whole():
    assert opened("recall?lesson=lstm").headline.blocks


def test_the_sentences_follow_the_results():
    words = findings.summary(with_accuracies("parity", window=0.97))
    assert "At 16 bits, **Window** gets 97% right. The others get 20%" in words
    assert "252 for the window" in words
    assert "**none reaches 90%**. Mamba gets 50%" in findings.summary(
        with_accuracies("pairs", mamba=0.5)
    )


@pytest.mark.parametrize("kind", KINDS)
def test_every_kind_loses_somewhere(kind):
    assert findings.losses(kind, [shipped(task) for task in TASKS])


def test_a_kind_that_solves_all_in_a_fixed_state_would_lose_nowhere():
    every = [with_accuracies(task, lstm=1, attention=1) for task in TASKS]
    assert findings.losses("lstm", every) == []
    assert findings.losses("attention", every) == ["storage, which grows"]


def test_wrong_answers_are_struck_out():
    view = opened("recall?task=parity")
    right = re.findall(r"<b>(\d)</b>", panel(view, "example"))
    cards = re.findall(r'class="nv-digits">(.*?)</p>', panel(view, "maps"))
    assert (len(cards), len(right)) == (len(KINDS), 12)
    for card in cards:
        for (digit, tag), wanted in zip(re.findall(r"(\d)</(.)>", card), right, strict=True):
            assert (digit == wanted) == (tag == "b")


@pytest.mark.parametrize("task", TASKS)
def test_each_model_opens_on_its_layers_page_with_the_same_numbers(task):
    links = opened(f"recall?task={task}&example=3&example_size=3").blocks(PageLink)
    x = TASKS[task].clear_example(3, 3).inputs
    for (name, kind), link in zip(KINDS.items(), links, strict=True):
        view = opened(f"{link.page}?{urlencode(link.values)}")
        assert not [each for each in view.notices if each.kind != "info"]
        wanted = kind.trace(shipped(task).models[name].layer, x).output
        np.testing.assert_allclose(view.trace.output, wanted, atol=1e-5)


def test_the_name_alone_is_enough():
    view = opened("attention?weights=recall_twice_rotary_n8_s0")
    assert not view.notices
    assert (view.trace.options.rotary, view.link.text("mask")) == (True, "causal")


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("recall_pairs_delta_n16_s0", "belong to LinearAttention"),
        ("recall_pairs_lstm_n27_s0", "Copy the whole link"),
        ("recall_parity_lstm_n0_s0", "Copy the whole link"),
        ("recall_pairs_lstm_n2_s9999999999", "Copy the whole link"),
        ("recall_", "Copy the whole link"),
    ],
)
def test_a_bad_name_is_told_of(name, message):
    view = opened(f"lstm?weights={name}")
    assert message in said(view)
    assert view.link.text("weights") == "random"


@pytest.mark.parametrize("task", TASKS)
@pytest.mark.parametrize("size", [1, 26])
def test_the_smallest_and_the_largest_example_are_drawn(task, size):
    view = opened(f"recall?task={task}&example_size={size}")
    assert not view.notices
    assert panel(view, "maps").count("<figure") == len(KINDS)


@pytest.mark.parametrize(("key", "value"), [("seed", 9), ("size", 3), ("task", "parity")])
def test_only_the_button_starts_training(key, value):
    assert "live" not in after_using(opened("recall?live=1"), key, value).link


@pytest.mark.parametrize("host", HOSTS)
def test_training_again_ends_on_the_students_own_results(host, monkeypatch):
    for module in learner, race:
        monkeypatch.setattr(module, "UPDATES", 2)
    monkeypatch.setattr(race, "QUESTIONS", 4)
    visitor = host().open("recall?task=parity&size=3&seed=7")
    assert visitor.visit.training is None
    visitor.do("Train them all again")
    assert visitor.view.blocks(ProgressBar)
    assert not visitor.view.blocks(PageLink)
    while visitor.visit.training.playing:
        visitor.visit.training.tick()
    visitor.do("Another example")
    assert "**Your run.** At 6 bits" in said(visitor.view)
    assert visitor.view.blocks(Chart)[0].figure["data"][0]["x"][:4] == [2, 3, 4, 6]
    assert visitor.view.blocks(PageLink)[1].values["weights"] == "recall_parity_lstm_n3_s7"
    visitor.do("Back to the first results")
    assert visitor.visit.training is None
    assert "At 16 bits" in said(visitor.view)


@pytest.mark.parametrize("keys", ["", "&example=1", "&example_size=2", "&example_size=26"])
def test_an_example_of_twice_changes_every_digit_after_other_keys(keys):
    html = panel(opened(f"recall?task=twice{keys}"), "example")
    writes = re.findall(r"<code>(\w) (\d)</code>", html)
    assert len(set(writes)) == len(writes) >= 4
    assert all(first[0] != second[0] for first, second in pairwise(writes))


@pytest.mark.parametrize(("task", "has_frames"), [("pairs", True), ("parity", False)])
def test_frames_are_explained_only_where_a_token_holds_the_answer(task, has_frames):
    assert ("A frame marks" in said(opened(f"recall?task={task}"))) == has_frames
