"""Attention in a run: finding it, following it, saving it and silencing its heads."""

import copy
import warnings
from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import nnviz
from nnviz import UserError
from nnviz.models import run_file
from nnviz.models.pictures.opened import names_for
from nnviz.models.run_file import container
from nnviz.models.run_file.checks import values_to_open
from tests.support.attending_models import IDS, LABELS, WORDS, Transformer, Translator, captured

X = np.random.default_rng(0).normal(size=(2, 5, 4)).astype(np.float32)
NAMES = ["block0.self_attn", "block1.self_attn"]


class Model(nnviz.Module):
    def __init__(self, function, **layers):
        super().__init__()
        self.function = function
        for name, layer in layers.items():
            setattr(self, name, layer)

    def forward(self, *arrays):
        return self.function(self, *arrays)


def attention(**options):
    return nnviz.MultiheadAttention(4, 2, batch_first=True, seed=0, **options)


def reloaded(run, tmp_path, **keywords):
    run.save(tmp_path / "run.nnviz", **keywords)
    return nnviz.load(tmp_path / "run.nnviz")


def test_a_transformer_lists_its_attentions_within_blocks_and_every_layer_opens():
    run = captured(Transformer())
    assert list(run.attentions) == NAMES
    assert list(run.blocks) == ["block0", "block1"]
    assert all(layer.is_opened and layer.clock.is_exact for layer in run.layers.values())
    assert run.attentions[NAMES[1]].weights.shape == (1, 2, 8, 8)
    assert run.notes == []
    with pytest.raises(KeyError, match="block0"):
        run.attentions["head"]


def test_only_a_causal_transformer_has_a_causal_reach_and_a_belief():
    model = Transformer()
    run, steps = captured(model), np.arange(8)
    clock = run.layers["block1.norm2"].clock
    assert_array_equal(clock.spans, np.c_[steps, steps])
    assert_array_equal(clock.reach, np.c_[0 * steps, steps])
    sooner = [captured(model, IDS[:, : t + 1], None).prediction().values for t in (2, 5)]
    assert_allclose(run.belief()[[2, 5]], sooner, atol=1e-5)

    run = captured(Transformer(is_causal=False))
    assert_array_equal(run.layers["block1.norm2"].clock.reach, [[0, 7]] * 8)
    assert run.belief() is None


def test_a_force_that_reads_past_the_mask_ends_the_claim_of_a_causal_reach():
    run = captured(Transformer())
    assert run.force(NAMES[0], "read", 0).layers["block1.norm2"].clock.reach[0, 1] == 0
    forced = run.force(NAMES[0], "weights", 0.5)
    assert "through a hook" in forced.notes[0]
    assert not forced.layers[NAMES[0]].clock.is_exact
    assert not forced.layers["block1.norm2"].clock.is_exact


def test_a_hook_on_an_attentions_output_ends_that_claim_too():
    hooks = {NAMES[0]: {"output": lambda event: event.value[:, ::-1]}}
    with pytest.warns(UserWarning, match="through a hook"):
        run = nnviz.capture(Transformer(), IDS, hooks=hooks)
    assert not run.layers["block1.norm2"].clock.is_exact


@pytest.mark.parametrize(
    "call",
    [
        lambda m, x, y, pad: m.a(x, y, y, pad),
        lambda m, x, y, pad: m.a(x, y, key_padding_mask=pad, average_attn_weights=False),
        lambda m, x, y, pad: m.a(key_padding_mask=pad, value=y, key=y, query=x),
    ],
)
def test_keys_and_masks_may_be_positional_or_named_and_the_weights_obey_a_hook(call):
    model, y, pad = Model(call, a=attention()), X[:, :3] + 1, np.arange(3) >= np.c_[[3, 2]]
    run = nnviz.capture(model, X, y, pad, input=0, answer="values")
    assert_allclose(run["a"].weights, model.a.trace(X, y, y, pad).weights)
    assert set(run.layers["a"].recipe.others) >= {"key", "key_padding_mask"}
    assert_allclose(run.output[1], model(X, y, pad)[1])
    hooks = {"a": {"weights": lambda event: np.full(3, 0.25)}}
    with pytest.warns(UserWarning, match="through a hook"):
        hooked = nnviz.capture(model, X, y, pad, input=0, answer="values", hooks=hooks)
    assert hooked.output[1].shape == run.output[1].shape
    assert (hooked.output[1] == 0.25).all()


def test_cross_attention_names_its_keys_and_never_gives_its_queries_their_tokens():
    model = Model(lambda m, x, y: m.a(y, x)[0], a=attention())
    tokens = list("abcde")
    run = nnviz.capture(model, X[:1], X[1:], input=0, tokens=tokens)
    assert names_for(run, run.layers["a"], 0)[1:] == (None, tokens)
    run = nnviz.capture(model, X[:1], X[1:], input=1, tokens=tokens)
    assert names_for(run, run.layers["a"], 0)[1:] == (tokens, [""] * 5)

    model = Model(lambda m, x: m.a(x[:, 3:], x[:, ::-1])[0], a=attention())
    run = nnviz.capture(model, X[:1], tokens=tokens)
    assert names_for(run, run.layers["a"], 0)[1:] == (["d", "e"], tokens[::-1])


def test_pooling_attention_keeps_the_belief_of_the_layer_before_it():
    def pooled(m, x):
        steps = m.gru(x)[0]
        return m.head(m.pool(m.score(steps).swapaxes(1, 2), steps)[:, 0])

    model = Model(
        pooled,
        gru=nnviz.GRU(4, 4, batch_first=True, seed=0),
        score=nnviz.Linear(4, 1, seed=0),
        pool=nnviz.ScoredAttention(),
        head=nnviz.Linear(4, 3, seed=0),
    )
    run = nnviz.capture(model, X, labels=LABELS)
    assert run.attentions["pool"].weights.shape == (2, 1, 1, 5)
    assert_array_equal(run.layers["pool"].clock.reach, [[0, 4]])
    sooner = nnviz.capture(model, X[:, :3], labels=LABELS).prediction(1).values
    assert_allclose(run.belief(1)[2], sooner, atol=1e-6)
    assert run.silence_units().layer == "gru"


def test_an_attention_that_cannot_be_opened_is_named_also_after_saving(tmp_path):
    class Doubled(nnviz.MultiheadAttention):
        def forward(self, x):
            return 2 * super().forward(x)[0]

    model = Model(lambda m, x: m.a(x), a=Doubled(4, 2, batch_first=True))
    with warnings.catch_warnings(action="ignore"):
        run = nnviz.capture(model, X, axes="batch time features", answer="values")
    assert any("leaves that attention out" in note for note in run.notes)
    for each in run, reloaded(run, tmp_path):
        assert not each.attentions
        assert "This attention could not be opened" in each._repr_html_()
    with pytest.raises(UserError, match="Doubled is a subclass"):
        run.silence_heads()


def test_a_last_sigmoid_or_softmax_gives_probabilities():
    for last in nnviz.Sigmoid(), nnviz.Softmax(-1):
        parts = nnviz.GRU(4, 3, batch_first=True), last, nnviz.Dropout()
        run = nnviz.capture(nnviz.Sequential(*parts), X, labels=LABELS)
        assert_allclose(run.prediction().values, run.output[0, -1])


# Silencing.


def test_silencing_a_head_equals_cutting_its_columns_from_the_projection():
    model = Transformer()
    run = captured(model)
    found = run.silence_heads(label="sad")
    assert len(found.trials) == 4
    for trial in found.trials:
        (block, head), cut = trial.part, copy.deepcopy(model)
        getattr(cut, f"block{block}").self_attn.out_proj.weight[:, 4 * head : 4 * head + 4] = 0
        assert trial.title == f"head {head} of {NAMES[block]}"
        assert trial.value == pytest.approx(captured(cut).prediction().values[2], abs=1e-6)
        forced = run.force(NAMES[block], "read", 0, place=head)
        assert forced.prediction().values[2] == pytest.approx(trial.value, abs=1e-6)
        assert forced.changes() == [f"Forced in {NAMES[block]}: read = 0, head {head}."]
    assert run.silence_heads("block1").attentions == (NAMES[1],)


def test_a_decoders_head_is_silenced_in_all_of_its_calls():
    model = Translator()
    run = captured(model)
    assert [len(loop) for loop in run.attentions.loops()] == [4]
    (trial,) = run.silence_heads(label=0).trials
    chances = np.exp(model.head.bias) / np.exp(model.head.bias).sum()
    assert trial.title == "head 0 of attention (4 calls)"
    assert trial.value == pytest.approx(chances[0], abs=1e-6)


@pytest.mark.parametrize(
    ("ask", "words"),
    [
        (lambda run: run.force("attention", "read", 0, place=(1, False)), "head .* from 0 to 0"),
        (lambda run: run.force("attention", "hidden", 0), "use one of queries"),
        (lambda run: run.silence_units("attention"), "silence_heads"),
        (lambda run: run.silence_heads("encoder"), "holds no attention"),
        (lambda run: run.silence_heads("nothing"), "No layer or block"),
        (lambda run: run.only("encoder").silence_heads(), "has no attention"),
    ],
)
def test_what_cannot_be_silenced_is_refused(ask, words):
    with pytest.raises(UserError, match=words):
        ask(captured(Translator()))


# The run file.


@pytest.mark.parametrize("model", [Transformer, Translator])
def test_a_saved_run_has_its_attentions_and_traces_them_only_when_asked(model, tmp_path):
    run = captured(model())
    first = next(iter(run.attentions))
    run = run.force(first, "read", 0)
    run.silence_heads()
    saved = reloaded(run, tmp_path)
    assert list(saved.attentions) == list(run.attentions)
    assert (saved.experiments, saved.changes()) == (run.experiments, run.changes())
    assert not any("trace" in vars(layer) for layer in saved.layers.values())
    for name, trace in run.attentions.items():
        assert_array_equal(saved.attentions[name].read, trace.read)
        assert names_for(saved, saved.layers[name], 0).keys == WORDS
    assert not saved[first].read[:, 0].any()


def test_a_part_of_a_run_keeps_its_attentions_and_the_trials_of_all(tmp_path):
    run = captured(Transformer())
    run.silence_heads()
    saved = reloaded(run, tmp_path, layers="block1")
    assert list(saved.attentions) == NAMES[1:]
    assert saved._repr_html_().count("<button disabled>head") == 2


def test_batch_norm_keeps_its_running_figures_in_a_capture_and_in_a_file(tmp_path):
    model = nnviz.Sequential(nnviz.BatchNorm1d(5), nnviz.Conv1d(5, 2, 2, seed=0))
    model(3 * X + 1)
    before = copy.deepcopy(model.state_dict())
    saved = reloaded(nnviz.capture(model, X), tmp_path)
    np.testing.assert_equal(dict(model.state_dict()), dict(before))
    assert_allclose(saved["0"].output, model.eval()[0](X))


@pytest.mark.parametrize(
    ("layer", "shapes"),
    [
        (attention(), [(2, 3, 4), (2, 90, 4), (2, 90, 4)]),
        (nnviz.MultiheadAttention(4, 2), [(70, 2, 4), (9, 2, 4), (9, 2, 4)]),
        (nnviz.DotProductAttention(), [(2, 6, 30, 4), (2, 2, 50, 4), (2, 2, 50, 4)]),
        (nnviz.ScoredAttention(), [(1, 80), (80, 4)]),
    ],
)
def test_the_limits_count_what_a_trace_really_takes(layer, shapes):
    arrays = [np.ones(shape, np.float32) for shape in shapes]
    with warnings.catch_warnings(action="ignore"):
        (found,) = nnviz.capture(layer, *arrays).layers.values()
    taken = sum(each.size for each in found.trace.heads.quantities.values())
    assert taken <= values_to_open(found.recipe) <= 2 * taken
    assert found.workload()["scores"] == found.trace.scores.size


def test_an_attention_that_is_too_large_for_a_file_is_saved_as_a_box(tmp_path, monkeypatch):
    run = captured(Transformer())
    monkeypatch.setattr(container, "MOST_VALUES", 500)
    saved = reloaded(run, tmp_path)
    assert not saved.attentions
    assert saved.layers[NAMES[0]].is_attention
    assert f"too large to open from a run file: '{NAMES[0]}'" in saved.notes[-1].replace('"', "'")


@pytest.mark.parametrize("others", [{"colour": X}, {"is_causal": X}, {"key": X[0]}])
def test_a_file_whose_attention_does_not_fit_together_is_refused(others):
    run = nnviz.capture(attention(), X)
    layer = replace(run.layers[""], recipe=replace(run.layers[""].recipe, others=others))
    with pytest.raises(UserError, match="damaged"):
        run_file.decode(run_file.encode(replace(run, layers={"": layer})))
