"""The character model against PyTorch, its training command, and what the shipped one can do."""

import gzip
import re
from importlib import resources

import numpy as np
import pytest

import nnviz
from nnviz.core.hooks import Force
from nnviz.core.loading import to_bytes
from nnviz.learn.language import measures, training
from nnviz.learn.language.__main__ import main
from nnviz.learn.language.corpus import divided
from nnviz.learn.language.dependence import dependence
from nnviz.learn.language.gallery import gallery_of, search
from nnviz.learn.language.model import About, CharacterModel, shipped
from nnviz.learn.language.reading import Reading

torch = pytest.importorskip("torch")
TEXT = 'ab "ca," b?c.'


@pytest.fixture
def model():
    return CharacterModel.untrained(About(' ",.abc', samples=[TEXT]), units=5, seed=0)


def twin_of(model):
    layers = {
        "embedding": torch.nn.Embedding(8, 24, padding_idx=0),
        "lstm": torch.nn.LSTM(24, 5),
        "head": torch.nn.Linear(5, 8),
    }
    twin = torch.nn.ModuleDict(layers)
    twin.load_state_dict({k: torch.tensor(v) for k, v in model.layers.state_dict().items()})
    return twin


def test_the_trainings_gradient_is_that_of_the_loss_that_it_describes(model):
    twin, stage = twin_of(model), training.TrainingStage(0, 0, 7, 0.02, 0.003)
    ids = model.ids((TEXT * 2).replace("?", "a")).reshape(2, -1).T
    read, following = torch.tensor(ids[:-1]).long(), torch.tensor(ids[1:]).long()
    hidden, (_, cell) = twin.lstm(twin.embedding(read))
    losses = torch.nn.functional.cross_entropy(
        twin.head(hidden).permute(0, 2, 1), following, reduction="none"
    )
    counts = torch.where(torch.isin(read, torch.tensor([2, 3, 4])), 7.0, 1.0)
    loss = (losses * counts).sum() / counts.sum()
    loss += (1e-4 * cell**2 + 0.02 * cell.abs()).sum() / 2
    for weight in twin.lstm.weight_ih_l0, twin.lstm.weight_hh_l0, twin.head.weight:
        loss += 0.003 * weight.abs().sum()
    loss.backward()

    bits, _ = training.backpropagate(model, ids, np.zeros((2, 1, 2, 5)), stage)
    assert bits == pytest.approx(losses.mean().item() / np.log(2), abs=1e-5)
    for ours, theirs in zip(model.layers.parameters(), twin.parameters(), strict=True):
        np.testing.assert_allclose(ours.grad, theirs.grad, atol=1e-6)


@pytest.mark.parametrize("name", ["", "cell", "hidden", "forget_gate", "candidate"])
def test_guesses_surprise_and_dependence_are_pytorchs(model, name):
    forces = [Force(name, 0.8, range(1, 3), range(2, 7))] if name else []
    twin, reading = twin_of(model), Reading(model, TEXT, forces)
    lstm, embedded = twin.lstm, twin.embedding(torch.tensor(reading.ids))

    def tap(quantity, step, value):
        is_forced = quantity == name and step in range(2, 7)
        return value.index_fill(0, torch.tensor([1, 2]), 0.8) if is_forced else value

    h, c, rows = torch.zeros(5), torch.zeros(5), []
    for t, x in enumerate(embedded):
        sums = lstm.weight_ih_l0 @ x + lstm.bias_ih_l0 + lstm.weight_hh_l0 @ h + lstm.bias_hh_l0
        i, f, g, o = sums.chunk(4)
        kept = tap("forget_gate", t, f.sigmoid()) * c
        c = tap("cell", t, kept + i.sigmoid() * tap("candidate", t, g.tanh()))
        h = tap("hidden", t, o.sigmoid() * c.tanh())
        rows.append(twin.head(h).log_softmax(0))

    np.testing.assert_allclose(reading.probabilities, torch.stack(rows).exp().detach(), atol=1e-6)
    assert np.flatnonzero(np.isnan(reading.surprise)).tolist() == [0, TEXT.index("?")]
    assert reading.surprise[3] == pytest.approx(-rows[2][2].item() / np.log(2), abs=1e-5)
    found = dependence(reading)
    for t, following in enumerate([*reading.ids[1:], 0]):
        target = rows[t][following] if following else rows[t].max()
        (grad,) = torch.autograd.grad(target, embedded, retain_graph=True)
        np.testing.assert_allclose(found[t, : t + 1], grad[: t + 1].norm(dim=1).flip(0), atol=1e-6)


def test_a_continuation_draws_from_the_guesses_and_obeys_its_forces(model):
    model.head.weight[...] *= 8
    forces = [Force("cell", 3, range(3), range(5, 20))]
    written = Reading(model, TEXT, forces).continued(15, temperature=0, seed=0)
    again = Reading(model, TEXT + written, forces)
    best = 1 + again.probabilities[len(TEXT) - 1 : -1, 1:].argmax(axis=1)
    assert best.tolist() == model.ids(written).tolist()

    reading = Reading(model, TEXT)
    drawn = model.ids("".join(reading.continued(1, 2.0, seed) for seed in range(600)))
    wanted = reading.probabilities[-1, 1:] ** 0.5
    np.testing.assert_allclose(np.bincount(drawn)[1:] / 600, wanted / wanted.sum(), atol=0.05)


def test_nothing_that_is_held_out_is_trained_on():
    lines = [f'"Line {n}."\n' if 300 <= n < 330 else f"Line {n}.\n" for n in range(2000)]
    corpus = divided("".join(lines))
    parts = corpus.training, corpus.dialogue, corpus.ending
    assert sorted("".join(parts).splitlines(True)) == sorted(lines)
    assert '"' not in corpus.training
    assert len(corpus.ending) / len("".join(lines)) == pytest.approx(0.05, abs=0.001)


def test_the_command_trains_on_any_text_and_measures_it_again(tmp_path, capsys):
    text = "“Où est le thé?” dit-il. Là.\r\n" * 200
    (tmp_path / "book.txt").write_text(text, "utf-16", newline="")
    (tmp_path / "book.txt.gz").write_bytes(gzip.compress(text.encode()))
    file = tmp_path / "model.safetensors"
    main(["train", str(tmp_path / "book.txt"), str(file), "--updates", "60", "--units", "16"])
    printed = capsys.readouterr()
    assert "60/60" in printed.err
    assert float(re.search(r"needs ([\d.]+) bits", printed.out)[1]) < 3  # Untrained, it needs 4.
    main(["measure", str(tmp_path / "book.txt.gz"), str(file)])
    assert printed.out.startswith(capsys.readouterr().out)

    trained = CharacterModel.from_bytes(file.read_bytes())
    assert set('"é\n') < set(trained.about.alphabet)
    assert nnviz.load(file)(trained.ids("thé")).shape == (3, len(trained.about.alphabet) + 1)


@pytest.mark.parametrize(
    ("content", "message"), [(b"Too short.", "at least 5,000"), (bytes(range(256)) * 40, "plain")]
)
def test_the_command_names_a_file_that_will_not_do(tmp_path, content, message):
    (tmp_path / "book.txt").write_bytes(content)
    with pytest.raises(SystemExit, match=message):
        main(["train", str(tmp_path / "book.txt"), str(tmp_path / "model")])


def test_only_a_character_model_opens_as_one(model):
    with pytest.raises(nnviz.UserError, match="not a character model"):
        CharacterModel.from_bytes(to_bytes(model.layers))
    model.head.bias[0] = np.nan
    with pytest.raises(nnviz.UserError, match="not numbers"):
        CharacterModel.from_bytes(model.to_bytes())


def test_the_shipped_gallery_is_what_a_search_of_the_shipped_model_finds():
    stored, found = gallery_of(shipped()), search(shipped())
    for ours, fresh in zip(stored.exhibits, found.exhibits, strict=True):
        assert list(ours) == pytest.approx(list(fresh), abs=1e-3)
    assert list(stored.usual) == list(found.usual)
    np.testing.assert_allclose([*stored.usual.values()], [*found.usual.values()], atol=1e-3)


def test_the_shipped_model_is_small_reads_well_and_uses_its_quotation_unit():
    file = resources.files("nnviz.learn.language") / "war_and_peace.safetensors"
    assert len(file.read_bytes()) < 600_000
    model = shipped()
    text, gallery = "\n".join(model.about.samples), gallery_of(model)
    assert measures.bits(model, text) < 1.95
    best = gallery.exhibits[0]
    assert (best.title, best.score > 0.9, best.chance < 0.2) == ("Quotes", True, True)

    on = gallery.usual["cell"][int(best.sign > 0), best.unit]
    force = Force("cell", on, range(best.unit, best.unit + 1), measures.EVERY_STEP)
    pauses = measures.narration_pauses(text)
    free, forced = (Reading(model, text, each).chance_of('"')[pauses] for each in ([], [force]))
    assert forced.mean() > 5 * free.mean()
