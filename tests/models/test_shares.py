"""Shapley shares, against their definition on the framework's own model and against Captum."""

from itertools import permutations

import numpy as np
import pytest
import torch
from torch import nn
from torch.nn.utils.rnn import pack_padded_sequence

import nnviz
from nnviz.learn import digits
from nnviz.models import run_file
from nnviz.models.pictures.page import run_html
from nnviz.models.pictures.why import experiment_cards
from tests.models.test_damaged_run_file import put
from tests.models.test_run_file import rewritten

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


class Reader(nn.Module):
    """`how` makes the answer. It notes the rows of every call."""

    def __init__(self, how, batch_first=True):
        super().__init__()
        torch.manual_seed(0)
        self.table = nn.Embedding(9, 2)
        self.gru, self.head = nn.GRU(2, 4, batch_first=batch_first), nn.Linear(4, 3)
        nn.init.normal_(self.head.weight, std=3)
        calls = []
        self.how, self.calls = how, lambda: calls

    def forward(self, x, *others):
        self.calls().append(x.shape)
        return self.how(self, x, *others)


def last(m, x):
    return m.head(m.gru(x)[1][0])


def packed(m, x, lengths):
    return m.head(m.gru(pack_padded_sequence(x, lengths, True, False))[1][0])


def masked(m, x, mask):
    return m.head((m.gru(x)[0] * mask[..., None]).sum(1))


def noise(*shape):
    return torch.randn(*shape, generator=torch.Generator().manual_seed(1))


def by_definition(model, x, others, row, label, count, axes=(1, 0)):
    """The mean move over every order, with the run's whole batch in each call."""
    time, rows = axes
    parts, known = np.array_split(np.arange(x.shape[time]), count), {}

    def worth(present):
        if present not in known:
            blanked = x.clone()
            own = blanked if rows is None else blanked.select(rows, row)
            own = own.movedim(time - (rows is not None and rows < time), 0)
            for stretch in set(range(count)) - present:
                own[parts[stretch]] = 0
            scores = model(blanked, *others).detach().reshape(-1, 3)
            known[present] = float(scores[row].softmax(0)[label])
        return known[present]

    shares, orders = np.zeros(count), list(permutations(range(count)))
    for order in orders:
        for turn, stretch in enumerate(order):
            shares[stretch] += worth(frozenset(order[: turn + 1])) - worth(frozenset(order[:turn]))
    return shares / len(orders), worth(frozenset())


LENGTHS = torch.tensor([7, 10, 9])
MASK = (torch.arange(10) < LENGTHS[:, None]).float()
# Each has how it answers, its input, its further arguments, and whether trials may share a pass.
MODELS = {
    "one row": (last, noise(1, 10, 2), (), True),
    "three rows": (last, noise(3, 10, 2), (), True),
    "ids": (lambda m, x: last(m, m.table(x)), torch.arange(30).view(3, 10) % 8 + 1, (), True),
    "lengths": (packed, noise(3, 10, 2), (LENGTHS,), True),
    "a mask": (masked, noise(3, 10, 2), (MASK,), True),
    "a state": (
        lambda m, x, h: m.head(m.gru(x, h)[1][0]),
        noise(1, 10, 2),
        (noise(1, 1, 4),),
        True,
    ),
    "a shared gain": (lambda m, x, g: last(m, x) * g, noise(3, 10, 2), (noise(3),), True),
    "lengths in a list": (packed, noise(3, 10, 2), ([7, 10, 9],), False),
    "a mean of the batch": (lambda m, x: last(m, x - x.mean(0) / 2), noise(3, 10, 2), (), False),
    "a faint leak": (lambda m, x: last(m, x + 1e-9 * x.sum(0)), noise(1, 10, 2), (), False),
    "the batch's size": (lambda m, x: last(m, x) / len(x), noise(1, 10, 2), (), False),
    "a large batch": (lambda m, x: last(m, x) * (1 + (len(x) > 9)), noise(1, 10, 2), (), False),
}


@pytest.mark.parametrize("name", MODELS)
def test_exact_shares_are_the_mean_move_over_all_orders(name):
    how, x, others, is_batched = MODELS[name]
    model, row = Reader(how), len(x) - 1
    run = nnviz.capture(model, x, *others, labels="abc")
    model.calls().clear()
    shares = run.shares(5, label="b", row=row)
    assert (len(model.calls()) < 31) == is_batched
    wanted, blank = by_definition(model, x, others, row, 1, 5)
    np.testing.assert_allclose(shares.values, wanted, atol=1e-6)
    assert shares.blank == pytest.approx(blank, abs=1e-6)
    assert shares.values.sum() == pytest.approx(run.prediction(row).values[1] - blank, abs=1e-6)
    assert (shares.orders, max(shares.errors)) == (0, 0)
    assert [abs(each.change) for each in shares.trials] == sorted(abs(shares.values))[::-1]


@pytest.mark.parametrize(("shape", "axes"), [((10, 2, 2), (0, 1)), ((10, 2), (0, None))])
def test_time_may_come_first_and_the_batch_may_be_missing(shape, axes):
    model, x = Reader(last, batch_first=False), noise(*shape)
    run = nnviz.capture(model, x, labels="abc")
    model.calls().clear()
    found = run.shares(5, label=0).values
    assert len(model.calls()) < 31
    np.testing.assert_allclose(found, by_definition(model, x, (), 0, 0, 5, axes)[0], atol=1e-6)


def test_a_forced_run_shares_out_its_own_answer():
    forced = nnviz.capture(Reader(last), noise(2, 10, 2), labels="abc").force(
        "gru", "update_gate", 0
    )
    shares = forced.shares(5, row=1)
    blank = forced.blank_input(1, row=1).trials[0].value
    assert shares.values.sum() == pytest.approx(forced.prediction(1).values.max() - blank)


def test_stretches_that_cover_for_each_other_split_what_they_bring():
    run = nnviz.capture(nnviz.MaxPool1d(4), [[0.0, 6.0, 0.0, 6.0]])
    assert not any(trial.change for trial in run.blank_input().trials)
    assert run.shares().values.tolist() == [0, 3, 0, 3]
    assert run.shares(steps=range(2, 4)).values.tolist() == [0, 0]
    assert run.shares(value=6).blank == 6
    assert nnviz.capture(nnviz.MaxPool1d(2), [[0.0, 0.0]]).shares().values.tolist() == [0, 0]


def test_sampled_shares_add_up_and_are_as_far_off_as_their_errors_say():
    # Of a maximum, each rise from one value to the next is split among all that reach it.
    x = np.arange(1.0, 13) ** 2
    wanted = np.cumsum(np.diff(x, prepend=0) / np.arange(12, 0, -1))
    run, misses = nnviz.capture(nnviz.MaxPool1d(12), [x.tolist()]), []
    for seed in range(6):
        shares = run.shares(12, orders=100, seed=seed)
        assert (shares.orders, shares.values.sum()) == (100, pytest.approx(144))
        misses += [
            (trial.change - wanted[trial.part[0]]) / error
            for trial, error in zip(shares.trials[:8], shares.errors, strict=False)
        ]
    assert 0.7 < np.sqrt(np.mean(np.square(misses))) < 1.4
    assert "±" in repr(shares)
    assert "100 random orders" in experiment_cards(run, [shares])
    assert run.shares(12, orders=100, seed=5) == shares


@pytest.mark.slow
def test_they_are_captums():
    from captum.attr import ShapleyValues

    model, x = Reader(masked), noise(3, 10, 2)
    theirs = ShapleyValues(lambda *given: model(*given).softmax(1)).attribute(
        x, 0.5, 2, (MASK,), torch.arange(10).view(1, 10, 1) // 2, perturbations_per_eval=5
    )
    run = nnviz.capture(model, x, MASK, labels="abc")
    for row in range(3):
        ours = run.shares(5, label=2, row=row, value=0.5).values
        np.testing.assert_allclose(ours, theirs[row, ::2, 0], atol=1e-5)


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"stretches": 0}, "at least 1"),
        ({"value": float("nan")}, "finite"),
        ({"value": 0.5}, "whole numbers"),
        ({"value": 99}, "fails on a blanked input"),
        ({"orders": 2}, "from 8"),
        ({"seed": -1}, "seed"),
        ({"steps": range(2, 9)}, r"range\(4\)"),
        ({"row": 1}, "no row 1"),
        ({"sample_rate": 0}, "positive"),
    ],
)
def test_bad_arguments_are_refused(given, message):
    model = Reader(lambda m, x: last(m, m.table(x)))
    with pytest.raises(nnviz.UserError, match=message):
        nnviz.capture(model, torch.tensor([[1, 2, 3, 4]]), labels="abc").shares(**given)


def test_a_model_that_has_no_answer_to_a_blank_says_so():
    run = nnviz.capture(Reader(lambda m, x: last(m, x / x.std())), noise(1, 4, 2), labels="abc")
    with pytest.raises(nnviz.UserError, match=r"answers nan on a blanked input.*value="):
        run.shares()


@pytest.mark.parametrize(
    ("tokens", "title"),
    [("cat", "cat"), (["a", "big", "cat"], "a big cat"), (["a", " ca", "t"], "a cat")],
)
def test_blanks_and_shares_name_a_stretch_alike(tokens, title):
    model = Reader(lambda m, x: last(m, m.table(x)))
    run = nnviz.capture(model, torch.tensor([[1, 2, 3]]), tokens=list(tokens), labels="abc")
    assert run.blank_input(1).trials[0].title == run.shares(1).trials[0].title == title


def test_words_are_drawn_first_as_text_and_come_back_from_the_file(tmp_path):
    model, tokens = Reader(lambda m, x: last(m, m.table(x))), ["<b>", "not", "bad"]
    run = nnviz.capture(model, torch.tensor([[1, 2, 3]]), tokens=tokens, labels="abc")
    run.blank_input()
    shares = run.shares()
    run.save(path := tmp_path / "a.nnviz")
    loaded = nnviz.load(path)
    assert loaded.experiments[1] == shares
    why = run_html(loaded).partition("<h2>Why?</h2>")[2]
    assert (
        why.index("nv-share-words") < why.index("<span>&lt;b&gt;</span>") < why.index("Blank each")
    )
    assert f"not</span><span>{100 * shares.values[1]:+.1f}".replace("-", "−") in why[:3000]
    for place, wrong in [("blank", 9), ("errors", []), ("errors", [0, 0, -1]), ("orders", None)]:
        with pytest.raises(nnviz.UserError, match="damaged"):
            run_file.decode(rewritten(put(("experiments", 1, place), wrong), path))
    with pytest.raises(nnviz.UserError, match="do not fit the input"):
        run_file.decode(rewritten(put(("experiments", 1, "trials", 0, 1), [0, 70]), path))


@pytest.mark.slow
def test_the_digits_top_shares_matter_more_than_their_top_blanks():
    """docs/digits.md gives these figures."""
    model, left = digits.load_recogniser(), []
    for clip in digits.sample_clips().values():
        x = clip.prepared().input
        run = nnviz.capture(model, x, labels=digits.LABELS)
        chances = []
        for found, sign in (run.shares(8), -1), (run.blank_input(8), 1):
            blanked = x.copy()
            for trial in sorted(found.trials, key=lambda each: sign * each.change)[:2]:
                blanked[..., trial.part[0] : trial.part[1] + 1] = 0
            powers = np.exp(model(blanked)[0])
            chances.append(powers[run.prediction().order()[0]] / powers.sum())
        left.append(chances)
    assert np.mean(left, axis=0) == pytest.approx([0.14, 0.19], abs=0.005)


@pytest.mark.parametrize("method", ["prediction", "signal", "belief", "blank_input", "shares"])
def test_a_row_that_is_no_integer_is_refused_in_words(method):
    run = nnviz.capture(nnviz.GRU(1, 2, seed=0), np.ones((3, 2, 1), "float32"))
    with pytest.raises(nnviz.UserError, match="row must be an integer"):
        getattr(run, method)(row=1.0)
