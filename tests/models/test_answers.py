"""How a model's output is read: whose row it is, what its numbers are, and what is not known."""

from collections import UserDict, namedtuple
from dataclasses import dataclass

import numpy as np
import pytest

import nnviz
from tests.support.torch_models import COLOURS, Net, close, nn, reader, torch

rnn = nn.utils.rnn
pytestmark = pytest.mark.filterwarnings("error::UserWarning")


@pytest.fixture(autouse=True)
def _seeded():
    torch.manual_seed(0)


def last(m, x):
    return m.head(m.gru(x)[0][:, -1])


@pytest.mark.parametrize("rows", [1, 2, 3])
@pytest.mark.parametrize("flatten", [torch.squeeze, torch.flatten, lambda y: y[:, 0]])
def test_one_logit_for_each_row_is_never_a_row_of_classes(rows, flatten):
    model, x = reader(lambda m, x: flatten(last(m, x)), 1), torch.randn(rows, 6, 2)
    nn.init.constant_(model.head.bias, 0.5)  # The logits then look like probabilities.
    run = nnviz.capture(model, x, labels=["no", "yes"])
    for row, yes in enumerate(last(model, x)[:, 0].sigmoid()):
        close(run.prediction(row).values, torch.stack([1 - yes, yes]))


@pytest.mark.parametrize(
    ("ending", "answer", "chances"),
    [
        (lambda y: y, None, lambda y: y.softmax(-1)),
        (lambda y: y / 0.7, None, lambda y: y.softmax(-1)),
        (lambda y: y.log_softmax(-1), None, torch.exp),
        (lambda y: y.softmax(-1), None, lambda y: y),
        (lambda y: y.exp() / y.exp().sum(-1, keepdim=True), None, lambda y: y),
        (torch.sigmoid, None, lambda y: y),
        (torch.sigmoid, "multilabel", lambda y: y),
        (lambda y: y, "multilabel", torch.sigmoid),
        (lambda y: y, "values", lambda y: y),
    ],
)
def test_the_last_operator_says_what_the_numbers_are(ending, answer, chances):
    model, x = reader(lambda m, x: ending(last(m, x))), torch.randn(2, 6, 2)
    run = nnviz.capture(model, x, labels=COLOURS, answer=answer)
    close(run.prediction(1).values, chances(model(x))[1])
    assert run.prediction(1).has_classes == (answer != "values")


@pytest.mark.parametrize("function", [torch.softmax, torch.log_softmax])
def test_a_softmax_over_time_is_not_read_as_classes(function):
    model = reader(lambda m, x: function(m.head(m.gru(x)[0]), 1))
    with pytest.warns(UserWarning, match="Check that dim"):
        assert nnviz.capture(model, torch.randn(1, 6, 2), labels=COLOURS).readout is None


def test_one_class_picked_from_a_softmax_is_a_probability():
    model, x = reader(lambda m, x: last(m, x).softmax(1)[:, 1], 2), torch.randn(2, 6, 2)
    run = nnviz.capture(model, x, labels=["no", "yes"])
    close(run.prediction(1).values, last(model, x)[1].softmax(0))


def test_a_tagger_ends_before_its_embeddings_padding_and_its_tags_stay_apart():
    table, ids = nn.Embedding(9, 2, padding_idx=0), torch.tensor([[4, 0, 2, 0, 0]])
    model = reader(lambda m, ids: m.head(m.gru(m.table(ids))[0]), table=table)
    model.head.bias.data[0] = 3
    answer = nnviz.capture(model, ids, labels=["O", "B-PER", "I-PER"]).prediction()
    close(answer.values, model(ids)[0, 2].softmax(0))
    assert answer.text == "O O O"


def test_a_forgotten_batch_first_is_named():
    model, x = Net(last, gru=nn.GRU(2, 5), head=nn.Linear(5, 3)), torch.randn(2, 6, 2)
    for axes in None, "batch time features":
        with pytest.warns(UserWarning, match="batch_first"):
            close(nnviz.capture(model, x, axes=axes).output, model(x))


def test_numbers_that_could_be_anything_ask_for_the_answer():
    model, x = reader(lambda m, x: last(m, x).sin().abs()), torch.randn(1, 6, 2)
    with pytest.warns(UserWarning, match="answer="):
        run = nnviz.capture(model, x, labels=COLOURS)
    assert run.belief() is None
    for built_on_it in run.prediction, run.blank_input, run.silence_units:
        with pytest.raises(nnviz.UserError, match="answer="):
            built_on_it()
    told = nnviz.capture(model, x, labels=COLOURS, answer="multilabel")
    close(told.prediction().values, model(x)[0])


@pytest.mark.parametrize("is_time_first", [False, True])
def test_steps_and_rows_folded_into_one_axis_are_told_apart(is_time_first):
    def forward(m, x):
        scores = m.head(m.gru(x)[0])
        return (scores.transpose(0, 1) if is_time_first else scores).reshape(-1, 3)

    model, x = reader(forward), torch.randn(4, 4, 2)
    run, wanted = nnviz.capture(model, x, labels=COLOURS), model.head(model.gru(x)[0]).softmax(-1)
    for row in range(4):
        close(run.belief(row), wanted[row])
        assert run.prediction(row).sequence == [COLOURS[n] for n in wanted[row].argmax(-1)]


@pytest.mark.parametrize("unsorts", [False, True])
def test_a_sorted_and_packed_batch_answers_at_each_rows_own_end(unsorts):
    def forward(m, x, lengths):
        order = lengths.argsort(descending=True)
        states = m.gru(rnn.pack_padded_sequence(x[order], lengths[order], batch_first=True))[0]
        scores = m.head(rnn.pad_packed_sequence(states, batch_first=True)[0])
        return scores[order.argsort()] if unsorts else scores

    model, x, lengths = reader(forward), torch.randn(3, 6, 2), [2, 6, 4]
    run = nnviz.capture(model, x, torch.tensor(lengths), labels=COLOURS)
    for row, length in enumerate(lengths):
        close(run.prediction(row).values, last(model, x[[row], :length])[0].softmax(0))
        assert len(run.prediction(row).sequence) == length


def test_a_list_of_sequences_is_a_batch():
    def forward(m, rows):
        return m.head(m.gru(rnn.pack_sequence(rows, enforce_sorted=False))[1][0])

    model, rows = reader(forward), [torch.randn(length, 2) for length in (3, 6, 4)]
    run = nnviz.capture(model, rows, labels=COLOURS)
    for row in range(3):
        close(run.prediction(row).values, model(rows)[row].softmax(0))


@pytest.mark.parametrize(
    ("answer", "heard"),
    [("steps", "--aa-abb"), ("ctc", "aab"), (("ctc", 1), "--b")],
)
def test_a_class_at_each_step_and_ctc(answer, heard):
    model = Net(lambda m, x: m.table(x).transpose(0, 1), table=nn.Embedding(3, 3))
    model.table.weight.data = 5 * torch.eye(3)
    ids = torch.tensor([["-ab".index(letter) for letter in "--aa-abb"]])
    assert nnviz.capture(model, ids, labels="-ab", answer=answer).prediction().text == heard


def translator():
    def forward(m, x, words):
        return m.head(m.decoder(m.table(words), m.gru(x)[1])[0])

    return reader(forward, table=nn.Embedding(3, 4), decoder=nn.GRU(4, 5, batch_first=True))


@pytest.mark.parametrize("steps", [4, 7])
def test_a_decoder_has_steps_of_its_own_even_if_they_are_as_many(steps):
    model, x, words = translator(), torch.randn(2, 7, 2), torch.randint(3, (2, steps))
    run = nnviz.capture(model, x, words, labels=COLOURS)
    close(run.prediction(1).values, model(x, words)[1, -1].softmax(0))
    assert run.prediction(1).sequence == [COLOURS[n] for n in model(x, words)[1].argmax(-1)]
    assert [name for name in run if not run.layers[name].clock.has_own_steps] == ["gru"]
    assert run.layers["table"].by_step(1).shape == (steps, 4)
    assert run.layers["decoder"].clock.reach.tolist() == [[0, 6]] * steps
    assert run.belief() is None


@pytest.mark.parametrize("name", ["words", 1])
def test_input_names_the_sequence(name):
    class Translator(Net):
        def forward(self, x, words):
            return super().forward(x, words)

    model, x, words = translator(), torch.randn(1, 7, 2), torch.tensor([[2, 0, 1]])
    model.__class__ = Translator
    run = nnviz.capture(model, x, words, labels=COLOURS, input=name)
    assert run.input.tolist() == words.tolist()
    close(run.belief(), model(x, words)[0].softmax(-1))
    with pytest.raises(nnviz.UserError, match=r"words.*sound"):
        nnviz.capture(model, x, words, input="sound")


def test_an_unread_mask_is_not_the_sequence():
    model, x = reader(lambda m, batch: last(m, batch["sound"])), torch.randn(1, 4, 2)
    run = nnviz.capture(model, {"weights": torch.rand(1, 4, 2), "sound": x}, labels=COLOURS)
    for trial in run.blank_input(4, label="blue").trials:
        blanked = x.clone()
        blanked[:, trial.part[0]] = 0
        close(trial.value, last(model, blanked)[0].softmax(0)[2])


@pytest.mark.parametrize("steps", [1, 4])
def test_axes_that_no_layer_names_are_asked_for(steps):
    model, x = Net(lambda m, x: m.head(x), head=nn.Linear(2, 3)), torch.randn(steps, 5, 2)
    with pytest.warns(UserWarning, match="axes="):
        run = nnviz.capture(model, x, labels=COLOURS)
    assert not run.layers["head"].clock.is_exact
    with pytest.raises(nnviz.UserError, match="axes="):
        run.prediction()
    told = nnviz.capture(model, x, labels=COLOURS, axes="time batch features")
    close(told.prediction(3).values, model(x)[-1, 3].softmax(0))


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"axes": "batch time"}, "one word for each axis"),
        ({"axes": "time time features"}, "may each come once"),
        ({"axes": "rows steps features"}, "Use those very words"),
        ({"answer": "logits"}, "answer must be one of"),
        ({"answer": ("ctc", 9), "labels": COLOURS}, "class 9 as the blank"),
        ({"input": 4}, "input"),
    ],
)
def test_a_wrong_argument_is_named(keywords, message):
    with pytest.raises(nnviz.UserError, match=message):
        nnviz.capture(reader(last), torch.randn(1, 6, 2), **keywords)


def test_a_view_in_place_of_a_transpose_is_captured_and_said():
    model = Net(
        lambda m, x: m.head(m.gru(x)[1].view(len(x), -1)),
        gru=nn.GRU(2, 4, batch_first=True, bidirectional=True),
        head=nn.Linear(8, 3),
    )
    with pytest.warns(UserWarning, match="other rows' values"):
        run = nnviz.capture(model, x := torch.randn(4, 6, 2), labels=COLOURS)
    close(run.prediction(2).values, model(x)[2].softmax(0))


def test_a_model_that_centres_its_batch_keeps_its_rows():
    model, x = reader(lambda m, x: last(m, x - x.mean(0))), torch.randn(3, 6, 2)
    close(nnviz.capture(model, x, labels=COLOURS).prediction(2).values, model(x)[2].softmax(0))


def test_rows_are_measured_where_the_trail_is_lost():
    def forward(m, x):
        return m.head(torch.from_numpy(m.gru(x)[0].detach().numpy()[::-1, -1].copy()))

    model, x = reader(forward), torch.randn(3, 6, 2)
    with pytest.warns(UserWarning, match="cannot follow"):
        run = nnviz.capture(model, x, labels=COLOURS)
    assert run.layers["gru"].clock.is_exact
    assert run.layers["head"].clock.spans is None
    close(run.prediction(0).values, last(model, x)[0].softmax(0))


def test_nan_is_no_class_and_its_layer_is_named():
    model = reader(last)
    model.head.bias.data[1] = np.nan
    with pytest.warns(UserWarning, match="arose in 'head'"):
        answer = nnviz.capture(model, torch.randn(1, 6, 2), labels=COLOURS).prediction()
    assert (answer.label, repr(answer)) == (None, "<no answer: NaN>")


@dataclass(frozen=True)
class Clip:
    sound: object
    speaker: str = "unknown"


class Bag(UserDict):
    @property
    def sound(self):
        return self["sound"]


@pytest.mark.parametrize("kind", [Clip, Bag, namedtuple("Pair", "sound")])
def test_an_argument_keeps_its_type(kind):
    seen = []
    model = reader(lambda m, clip: seen.append(type(clip)) or last(m, clip.sound))
    run = nnviz.capture(model, kind(sound=(x := torch.randn(1, 6, 2))), labels=COLOURS)
    run.blank_input(2)
    close(run.output, last(model, x))
    assert set(seen) == {kind}


def test_a_method_is_captured_and_forward_called_directly_opens():
    class Speaker(Net):
        def embed(self, x, scale=1):
            return self.gru.forward(scale * x)[1][0]

    model, x = Speaker(None, gru=nn.GRU(2, 5)), torch.randn(6, 2, 2)
    run = nnviz.capture(model.embed, x, kwargs={"scale": 2})
    close(run["gru"].h_n[0], model.embed(x, 2))
    close(run.prediction(1).values, model.embed(x, 2)[1])
    assert "forward" not in vars(model.gru)


@pytest.mark.parametrize(
    ("lengths", "whose"),
    [([4, 6, 2], "of rows 0, 2"), ([6, 3, 6], "of row 1"), ([4, 5, 2], "Every row's answer")],
)
def test_a_last_step_that_is_padding_is_named(lengths, whose):
    def forward(m, x):
        packed = m.gru(rnn.pack_padded_sequence(x, lengths, True, enforce_sorted=False))[0]
        return m.head(rnn.pad_packed_sequence(packed, True, total_length=6)[0][:, -1])

    model, x = reader(forward), torch.randn(3, 6, 2)
    with pytest.warns(UserWarning, match=f"{whose} is read from the padding"):
        run = nnviz.capture(model, x)
    for row in range(3) if max(lengths) == 6 else ():
        close(run.prediction(row).values, model(x)[row])


@pytest.mark.parametrize(
    ("pieces", "text"),
    [
        (["A", "Ġcaf", "Ã©"], "A café"),
        (["A", "Ċ", "B"], "A\nB"),
        (["▁a", "<0x0A>", "b"], "a\nb"),
        (["▁a", "▁ca", "fé"], "a café"),
        (["a", "ca", "##fé"], "a café"),
        (list("a|café"), "a café"),
    ],
)
def test_a_vocabulary_reads_as_words(pieces, text):
    vocabulary = {piece: n for n, piece in enumerate(dict.fromkeys(pieces))}
    size = len(vocabulary)
    model = Net(lambda m, ids: m.table(ids), table=nn.Embedding.from_pretrained(torch.eye(size)))
    ids = torch.tensor([[vocabulary[piece] for piece in pieces]])
    assert nnviz.capture(model, ids, labels=vocabulary, answer="steps").prediction().text == text
