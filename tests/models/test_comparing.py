"""Comparing runs of nnviz's own modules, and keeping the result. No framework is needed."""

import copy
import random
from contextlib import suppress

import numpy as np
import pytest

import nnviz
from nnviz.models import run_file
from nnviz.models.pictures.compared import comparison_html
from nnviz.models.run_file import container
from tests.models.test_damaged_run_file import WRONG, places
from tests.support.views import after_upload, after_using, opened

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
X = np.random.default_rng(0).standard_normal((2, 10, 3)).astype(np.float32)


def classifier(name="lstm", **options):
    lstm = nnviz.LSTM(3, 4, 2, batch_first=True, seed=0, **options)
    head = nnviz.Linear(8 if options.get("bidirectional") else 4, 3, seed=0)
    return nnviz.Sequential({name: lstm, "last": nnviz.LastStep(batch_first=True), "head": head})


def changed(x, place, value):
    x = x.copy()
    x[place] = value
    return x


def on_two_inputs(model, other, **options):
    return nnviz.compare(nnviz.capture(model, X), nnviz.capture(model, other), **options)


def with_a_change(model, name, rows, amount=0.5, dtype=np.float32):
    other = copy.deepcopy(model)
    other.state_dict()[name][rows] += amount
    return nnviz.capture(model, X.astype(dtype)), nnviz.capture(other, X.astype(dtype))


def test_both_predictions_are_given_for_the_row_whose_answers_differ():
    def notes(last, **told):
        given = [np.log([[1, 3], [1, 1.5]]), np.log([[1, 3], last])]
        runs = (nnviz.capture(nnviz.Softmax(-1), x, axes="batch x", **told) for x in given)
        return nnviz.compare(*runs, names=("old", "new")).notes

    said = "For row 1, old predicts 'yes' at 60.0%, and new predicts 'no' at 90.0%."
    assert notes([9, 1], labels=["no", "yes"]) == (said,)
    assert notes([1, 1.5], labels=["no", "yes"]) == ()
    (plain,) = notes([9, 1], answer="values")
    assert plain.endswith("is 0.6, in 'output 1', and new's largest value is 0.9, in 'output 0'.")
    assert on_two_inputs(nnviz.GRU(3, 4, batch_first=True, seed=0), X + 1).notes == ()


def test_equal_runs_agree_even_with_no_tolerance():
    found = on_two_inputs(classifier(), X, tolerance=0)
    assert (found.agree, found.parting, found.unpaired) == (True, None, ((), ()))
    assert [each.titles[0] for each in found.pairs][:2] == ["lstm (level 0)", "lstm (level 1)"]


@pytest.mark.parametrize(("back", "name"), [(0, "bias_ih_l0 + bias_hh_l0"), (0.5, "bias_hh_l0")])
def test_a_gru_s_candidate_bias_is_named_once_even_if_the_sum_is_the_same(back, name):
    gru = nnviz.GRU(3, 4, batch_first=True, seed=0)
    other = copy.deepcopy(gru)
    other.state_dict()["bias_hh_l0"][8:] += 0.5
    other.state_dict()["bias_ih_l0"][8:] -= back
    (found,) = nnviz.compare(nnviz.capture(gru, X), nnviz.capture(other, X)).parting.weights
    assert (found.name, found.blocks) == (name, ("candidate",))


def test_two_inputs_part_where_they_differ():
    other = changed(X, (1, 6, 2), 3.0)
    parting = on_two_inputs(classifier(), other).parting
    assert (parting.layer, parting.quantity, parting.step) == ("lstm", "input_gate", 6)
    assert (parting.row, parting.causes, parting.weights) == (1, ("input",), ())
    gates = [classifier()[0].trace(x).layer().input_gate[:, 1, parting.unit] for x in (X, other)]
    assert (parting.a, parting.b) == (gates[0][6], gates[1][6])
    np.testing.assert_array_equal([parting.curves.a, parting.curves.b], gates)


@pytest.mark.parametrize(
    ("name", "rows", "place"),
    [
        ("bias_hh_l0", 6, ("level 0", "forget_gate", False, 0, 2)),
        ("weight_hh_l1", 9, ("level 1", "candidate", False, 1, 1)),  # The first state is 0.
        ("weight_ih_l1_reverse", 15, ("level 1", "output_gate", True, 9, 3)),
    ],
)
def test_two_checkpoints_part_at_the_gate_whose_weight_differs(name, rows, place):
    found = nnviz.compare(*with_a_change(classifier(bidirectional=True), f"lstm.{name}", rows))
    at = found.parting
    assert (at.pair.parts[0], at.quantity, at.reverse, at.step, at.unit) == place
    (weight,) = at.weights
    assert (name in weight.name, weight.blocks, at.causes) == (True, (at.quantity,), ("weights",))


@pytest.mark.parametrize(
    ("layer", "name", "rows", "place"),
    [
        (nnviz.Mamba(3, 4, seed=0), "A_log", 2, ("decay", None)),
        (nnviz.Mamba(3, 4, seed=0), "D", 2, ("read", None)),
        (
            nnviz.LinearAttention(3, 3, True, batch_first=True, seed=0),
            "decay_proj.bias",
            2,
            ("decay", 2),
        ),
        (
            nnviz.TransformerEncoderLayer(3, 3, 4, batch_first=True, seed=0),
            "self_attn.in_proj_weight",
            (4, 0),
            ("keys", 1),
        ),
    ],
)
def test_attention_and_matrix_memories_name_their_quantity(layer, name, rows, place):
    parting = nnviz.compare(*with_a_change(layer, name, rows)).parting
    assert (parting.quantity, parting.head) == place
    assert [each.name for each in parting.weights] == [name.removeprefix("self_attn.")]


def test_a_nan_matches_only_a_nan():
    model, broken = classifier(), changed(X, (1, 4, 0), np.nan)
    found = on_two_inputs(model, broken)
    assert (found.parting.step, found.parting.row) == (4, 1)
    assert "NaN in B" in repr(found)
    both = nnviz.compare(nnviz.capture(model, broken), nnviz.capture(model, broken))
    assert both.agree
    assert "Both runs have NaN" in repr(both)


def test_inputs_of_different_lengths_are_compared_as_far_as_both_go():
    assert on_two_inputs(classifier()[:1], X[:, :6]).agree
    assert on_two_inputs(classifier(), X[:1]).agree
    last = on_two_inputs(classifier(), X[:, :6])
    assert (last.parting.layer, "length" in last.parting.causes) == ("last", True)
    assert "10 in A's input, and 6 in B's" in repr(last)
    both_ways = on_two_inputs(classifier(bidirectional=True), X[:, :6]).parting
    assert (both_ways.reverse, both_ways.step, both_ways.causes) == (True, 5, ("length",))


def test_a_force_is_named_as_the_cause():
    run = nnviz.capture(classifier(), X)
    forced = run.force("lstm", "cell", 0, units=2, steps=range(4, 6), place=(1, False))
    at = nnviz.compare(run, forced).parting
    assert (at.quantity, at.step, at.unit, at.b, at.causes) == ("cell", 4, 2, 0, ("hook",))


def test_the_tolerance_suits_the_coarser_run():
    def agree(dtype, **options):
        runs = with_a_change(classifier(dtype=dtype)[:1], "lstm.bias_ih_l0", 0, 2e-5, dtype)
        return nnviz.compare(*runs, **options)

    assert "weights of 'lstm (level 0)' differ, but" in repr(agree("float32"))
    assert agree("float32").agree
    assert not agree("float32", tolerance=1e-7).agree
    assert not agree("float64").agree
    assert agree("float64", tolerance=1e-3).agree


def test_rounding_that_a_layer_amplifies_is_named():
    chaotic = nnviz.RNN(3, 32, batch_first=True, seed=0)
    chaotic.weight_hh_l0[...] *= 4.5
    x = np.tile(X, (1, 9, 1)) / 10
    runs = nnviz.capture(chaotic, x), nnviz.capture(chaotic, np.nextafter(x, np.float32(9)))
    assert nnviz.compare(*runs).parting.causes == ("rounding",)


def test_a_guess_is_called_one_and_what_has_no_partner_is_named():
    ours = nnviz.Sequential({"gru": nnviz.GRU(3, 4, batch_first=True, seed=0), "a": nnviz.ReLU()})
    theirs = nnviz.Sequential({"other": nnviz.GRU(3, 4, batch_first=True, seed=1)})
    found = nnviz.compare(nnviz.capture(ours, X), nnviz.capture(theirs, X + 1))
    assert found.parting.pair.is_guess
    assert found.unpaired == (("a",), ())
    assert "seem to part" in repr(found)
    assert "a guess" in found._repr_html_()


def test_layers_side_by_side_do_not_excuse_each_other():
    class Three(nnviz.Module):
        def __init__(self, names, seeds):
            super().__init__()
            for name, seed in zip(names, seeds, strict=True):
                setattr(self, name, nnviz.Linear(3, 3, seed=seed))

        def forward(self, x):
            return sum(layer(x) for layer in self.children())

    models = Three("abc", (0, 1, 2)), Three("xyz", (3, 4, 2))
    found = nnviz.compare(*(nnviz.capture(m, X, axes="batch time units") for m in models))
    assert [each.basis for each in found.pairs] == ["order", "order", "weights"]
    assert (found.parting.layer, found.parting.other_layer) == ("a", "x")


def test_answers_of_other_sizes_do_not_agree():
    runs = [nnviz.capture(nnviz.GRU(3, units, batch_first=True, seed=0), X) for units in (2, 5)]
    found = nnviz.compare(*runs)
    assert (found.agree, found.pairs, found.parting.layer) == (False, (), None)


@pytest.mark.parametrize(
    "wrong",
    [
        {"b": "run.nnviz"},
        {"names": "AB"},
        {"names": ("A", "A")},
        {"tolerance": -1},
        {"tolerance": "1"},
    ],
)
def test_wrong_arguments_get_a_message(wrong):
    run = nnviz.capture(classifier(), X)
    with pytest.raises(nnviz.UserError):
        nnviz.compare(**{"a": run, "b": run} | wrong)


def test_both_runs_keep_it_for_their_files_and_exports(tmp_path):
    model = classifier("<img>")
    a, b = nnviz.capture(model, X), nnviz.capture(model, changed(X, (0, 3), np.nan))
    found = [nnviz.compare(a, b, names=("<old>", "new")) for _ in range(2)][-1]
    assert len(a.comparisons) == len(b.comparisons) == 1
    a.save(tmp_path / "a.nnviz")
    b.save(tmp_path / "b.nnviz", layers="head")
    for name in "ab":
        (kept,) = nnviz.load(tmp_path / f"{name}.nnviz").comparisons
        assert (repr(kept), kept._repr_html_()) == (repr(found), found._repr_html_())
    again = nnviz.compare(nnviz.load(tmp_path / "a.nnviz"), b, names=("<old>", "new"))
    assert repr(again) == repr(found)
    for each in found, a:
        nnviz.export_html(each, tmp_path / "page.html")
        page = (tmp_path / "page.html").read_text("utf-8")
        assert "&lt;old&gt; and new first part in the input gate of &lt;img&gt;" in page
        assert "<old>" not in page


def test_any_value_in_a_saved_comparison_gives_a_picture_or_a_message():
    a, b = with_a_change(classifier(), "lstm.bias_ih_l1", 0)
    nnviz.compare(a, b)
    _, whole, arrays = container.unpacked(run_file.encode(a.only("head")))
    draw, refused = random.Random(0), 0
    for path in places(whole["comparisons"]):
        description = whole | {"comparisons": copy.deepcopy(whole["comparisons"])}
        holder = description["comparisons"]
        for key in path[:-1]:
            holder = holder[key]
        holder[path[-1]], refused = draw.choice([*WRONG, 1e308, float("inf")]), refused + 1
        with suppress(nnviz.UserError):
            for each in run_file.decode(container.packed(description, arrays)).comparisons:
                comparison_html(each)
            refused -= 1
    assert refused > 100


def test_inspect_compares_two_run_files():
    def shows(view):
        return [key for block in view.body.walk() if (key := getattr(block, "key", ""))]

    files = list(map(run_file.encode, with_a_change(classifier(), "lstm.bias_ih_l1", 5)))
    first = after_upload(opened("inspect"), "checkpoint", files[0], "a.nnviz")
    view = after_upload(first, "other_run", files[1], "b.nnviz")
    (panel,) = [each for each in view.body.walk() if getattr(each, "key", "") == "comparison"]
    assert "first part in the forget gate of lstm (level 1), at step 0" in panel.html
    with pytest.raises(nnviz.UserError, match="no run file"):
        after_upload(view, "other_run", b"a,b\n1,2\n", "table.csv")
    with pytest.raises(nnviz.UserError, match=r"cut.nnviz: The run file is damaged"):
        after_upload(view, "other_run", files[1][:-9], "cut.nnviz")
    assert "comparison" not in shows(after_upload(view, "checkpoint", files[1], "b.nnviz"))
    view = after_upload(opened("inspect", view.uploads), "other_run", files[0], "a.nnviz")
    assert "overview" in shows(after_using(view, "Back to run A"))


def test_inspect_names_the_layers_that_it_has_no_room_to_open(monkeypatch):
    monkeypatch.setitem(nnviz.views.limits._WORK, "recorded values", (10, ""))
    files = list(map(run_file.encode, with_a_change(classifier(), "lstm.bias_ih_l1", 5)))
    first = after_upload(opened("inspect"), "checkpoint", files[0], "a.nnviz")
    found = after_upload(first, "other_run", files[1], "b.nnviz").uploads["other_run"].content.found
    assert (found.parting.layer, found.parting.quantity) == ("lstm", "output")
    assert "only the outputs were compared" in found.notes[-1]
