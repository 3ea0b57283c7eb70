"""Attention that functions compute. The oracle is the weights that PyTorch itself had."""

import numpy as np
import pytest

import nnviz
from tests.support import torch_attention as ways
from tests.support.torch_attention import HEADS, WIDTH, F, attending
from tests.support.torch_models import COLOURS, Net, close, nn, torch

DOT_PRODUCTS = [
    ways.plain,
    ways.scaled_before_and_masked_in_place,
    ways.masked_by_a_large_number,
    ways.chosen_by_where_and_cast,
    ways.biased_by_position,
    ways.with_heads_last,
    ways.with_keys_first,
    ways.folded_row_by_row,
    ways.folded_head_by_head,
    ways.copied_between,
    ways.by_broadcasting,
    ways.by_exp,
    ways.masked_after_and_shared_out_again,
    ways.with_one_head_of_keys,
    ways.fused,
    ways.fused_and_causal,
    ways.fused_with_grouped_keys,
    ways.fused_and_folded,
    ways.fused_with_five_axes,
]
WAYS = [*DOT_PRODUCTS, ways.capped, ways.by_distance]
NAME = "attn.attention"


@pytest.fixture(autouse=True)
def _seeded():
    torch.manual_seed(0)


# With as many rows and steps as heads, no axis can be told by its length.
@pytest.mark.parametrize(("batch", "steps"), [(1, 5), (3, 5), (2, 2), (3, 1)])
@pytest.mark.parametrize("way", WAYS)
def test_each_way_gives_the_models_own_weights(way, batch, steps):
    model, x = attending(way), torch.randn(batch, steps, 4)
    run = nnviz.capture(model, x, axes="batch time features")
    model(x)
    assert (list(run.attentions), run.notes) == ([NAME], [])
    trace = run.attentions[NAME]
    assert trace.weights.shape == (batch, HEADS, steps, steps)
    close(trace.weights, model.attn.weights)
    if way in DOT_PRODUCTS and steps > 1:
        close(trace.queries, model.attn.split(x)[0])
        assert run.layers[NAME].key_clock.spans.tolist() == [[n, n] for n in range(steps)]
    elif way not in DOT_PRODUCTS:
        assert trace.queries is None


@pytest.mark.parametrize("way", [ways.plain, ways.fused])
def test_an_experiment_on_a_batch_of_its_own_does_not_spoil_the_next(way):
    run = nnviz.capture(attending(way), torch.randn(1, 6, 4), labels=COLOURS)
    before = [trial.value for trial in run.silence_heads().trials]
    run.shares()
    assert [trial.value for trial in run.silence_heads().trials] == before


@pytest.mark.parametrize("way", WAYS)
def test_a_silenced_head_is_silent_in_the_run_and_in_its_experiments(way):
    def silenced(q, k, v):
        read, weights = way(q, k, v)
        return read * torch.tensor([1.0, 0.0])[:, None, None], weights

    model, x = attending(way), torch.randn(3, 4, 4)
    forced = nnviz.capture(model, x, labels=COLOURS).force(NAME, "read", 0, place=(1, False))
    close(forced.output, attending(silenced)(x))
    (trial,) = forced.blank_input(1, label="red", row=2, value=0.5).trials
    close(trial.value, attending(silenced)(torch.full_like(x, 0.5))[2].softmax(0)[0])


@pytest.mark.parametrize("way", [ways.plain, ways.folded_head_by_head, ways.fused])
@pytest.mark.parametrize("quantity", ["queries", "keys", "values", "scores", "weights", "read"])
def test_a_hook_changes_what_the_model_goes_on_with(way, quantity):
    def by_hand(q, k, v):
        def tap(name, value):
            return value * torch.tensor([1.0, 3.0])[:, None, None] if name == quantity else value

        scale = 1 if way is ways.folded_head_by_head else WIDTH**-0.5
        scores = tap("scores", tap("queries", q) @ tap("keys", k).mT * scale)
        return tap("read", tap("weights", scores.softmax(-1)) @ tap("values", v)), None

    hooks = {NAME: {quantity: lambda event: event.value * 3 if event.layer == 1 else None}}
    x = torch.randn(3, 4, 4)
    close(nnviz.capture(attending(way), x, hooks=hooks).output, attending(by_hand)(x))


@pytest.mark.parametrize("way", [ways.plain, ways.copied_between, ways.chosen_by_where_and_cast])
@pytest.mark.filterwarnings("ignore:.*through a hook")
def test_a_model_that_returns_its_weights_returns_the_hooked_ones(way):
    model = Net(lambda m, x: (m.attn(x), m.attn.weights), attn=ways.SelfAttention(way))
    hooks = {NAME: {"weights": lambda event: np.eye(4)[event.layer]}}
    run = nnviz.capture(model, torch.randn(3, 4, 4), hooks=hooks)
    close(run.output[1], torch.eye(4)[:HEADS, None].expand(3, -1, 4, -1))


def test_the_scale_and_the_mask_are_recovered():
    x = torch.randn(1, 3, 4)
    trace = nnviz.capture(attending(ways.scaled_before_and_masked_in_place), x).attentions[NAME]
    assert trace.heads.scale == pytest.approx(WIDTH**-0.5)
    assert (trace.mask[0, 1] == np.triu(np.full((3, 3), -np.inf), 1)).all()
    assert not nnviz.capture(attending(ways.by_exp), x).attentions[NAME].mask.any()


@pytest.mark.parametrize("dtype", [torch.float64, torch.bfloat16])
@pytest.mark.parametrize("way", [ways.plain, ways.fused_and_causal])
@pytest.mark.filterwarnings("ignore:.*computed in bfloat16")
def test_other_precisions(way, dtype):
    model, x = attending(way).to(dtype), torch.randn(2, 4, 4).to(dtype)
    trace = nnviz.capture(model, x).attentions[NAME]
    model(x)
    atol = 1e-12 if dtype == torch.float64 else 2e-2
    np.testing.assert_allclose(trace.weights, model.attn.weights.detach().double(), atol=atol)
    assert trace.queries is not None


def summed_after_a_transpose(scores, h):
    return (scores.softmax(1) * h).transpose(1, 2).sum(-1)


def by_exp_with_a_guard(scores, h):
    powers = scores[..., 0].exp()
    return torch.sum(h * (powers / (powers.sum(1, keepdim=True) + 1e-10)).unsqueeze(-1), 1)


# Each takes scores of (batch, steps, 1) and states of (batch, steps, units).
POOLS = [
    lambda s, h: (s.softmax(1) * h).sum(1),
    lambda s, h: (h * s.squeeze(2).softmax(-1)[..., None].expand_as(h)).sum(1, keepdim=True)[:, 0],
    lambda s, h: (s.softmax(1).repeat(1, 1, h.shape[2]) * h).mean(1) * h.shape[1],
    lambda s, h: (s.transpose(0, 1).softmax(0) * h.transpose(0, 1)).sum(0),
    lambda s, h: torch.bmm(s.mT.softmax(2), h)[:, 0],
    lambda s, h: torch.bmm(h.mT, s.softmax(1))[..., 0],
    lambda s, h: torch.einsum("bt,btd->bd", s[..., 0].log_softmax(1).exp(), h),
    lambda s, h: (s.softmax(1) * h * (s == s)).sum(1),
    summed_after_a_transpose,
    by_exp_with_a_guard,
]


def pooling(pool):
    def forward(m, x):
        states = m.lstm(x)[0]
        return m.head(pool(m.score(states), states))

    lstm = nn.LSTM(2, 4, batch_first=True)
    return Net(forward, lstm=lstm, score=nn.Linear(4, 1), head=nn.Linear(4, 3))


@pytest.mark.parametrize("batch", [1, 4])
@pytest.mark.parametrize("pool", POOLS)
def test_pooling_has_one_head_and_one_query(pool, batch):
    model, x = pooling(pool), torch.randn(batch, 4, 2)
    run, states = nnviz.capture(model, x, labels=COLOURS), model.lstm(x)[0]
    assert list(run) == ["lstm", "score", "attention", "head"]
    assert run.attentions["attention"].weights.shape == (batch, 1, 1, 4)
    close(run.attentions["attention"].weights[:, 0, 0], model.score(states)[..., 0].softmax(1))
    close(run.belief(), torch.stack([model(x[:, :n])[0] for n in range(1, 5)]).softmax(1))
    close(run.force("attention", "weights", 0.25).output, model.head(states.mean(1)))


class Additive(nn.Module):
    """As in the usual tutorial, it returns the weights, and its caller sums the values."""

    def __init__(self):
        super().__init__()
        self.mix, self.v, self.softmax = (
            nn.Linear(8, 5),
            nn.Parameter(torch.randn(5)),
            nn.Softmax(1),
        )

    def forward(self, state, memory):
        pairs = torch.cat([state[:, None].expand_as(memory), memory], 2)
        return self.softmax(self.mix(pairs).tanh() @ self.v)


def test_additive_attention_in_a_decoders_loop():
    def forward(m, x, silent=None):
        memory, every = m.encoder(x)[0], []
        state = memory[:, -1]
        for step in range(3):
            every.append(m.attention(state, memory))
            read = every[-1][:, None].bmm(memory)[:, 0]
            state = m.decoder(read * (step != silent), state)
        return state, every

    layers = {"encoder": nn.GRU(2, 4, batch_first=True), "decoder": nn.GRUCell(4, 4)}
    model, x = Net(forward, attention=Additive(), **layers), torch.randn(2, 6, 2)
    run = nnviz.capture(model, x)
    assert list(run.attentions) == ["attention_", "attention_#2", "attention_#3"]
    for trace, wanted in zip(run.attentions.values(), model(x)[1], strict=True):
        close(trace.weights, wanted[:, None, None])
        assert trace.queries is None
    close(run.force("attention_#2", "read", 0).output[0], model(x, silent=1)[0])


@pytest.mark.filterwarnings("ignore:.*no axis with an answer")  # One document is one row.
def test_words_within_sentences_are_rows_and_not_heads():
    def forward(m, ids):
        words = m.words(m.embed(ids).flatten(0, 1))[0]
        sentences = (m.score(words).softmax(1) * words).sum(1).unflatten(0, ids.shape[:2])
        return (m.score(sentences).softmax(1) * sentences).sum(1)

    layers = {"embed": nn.Embedding(9, 2), "words": nn.GRU(2, 4, batch_first=True)}
    run = nnviz.capture(Net(forward, score=nn.Linear(4, 1), **layers), torch.randint(9, (1, 3, 5)))
    assert [each.weights.shape for each in run.attentions.values()] == [(3, 1, 1, 5), (1, 1, 1, 3)]


def experts(m, h):
    return torch.stack([m.one(h), m.other(h), h], -2)


def branches(m, h):
    pooled = [F.avg_pool1d(h.mT, size, 1, size // 2).mT for size in (1, 3, 5)]
    return (m.gate(h).softmax(-1)[..., None] * torch.stack(pooled, 2)).sum(2)


@pytest.mark.parametrize(
    "rest",
    [
        lambda m, h: m.gate(h[:, -1]).softmax(-1),
        lambda m, h: m.gate(h).softmax(-1) @ torch.ones(3, 4).cumsum(0),
        lambda m, h: (m.gate(h).softmax(-1)[..., None] * experts(m, h)).sum(2),
        lambda m, h: torch.einsum("bte,bted->btd", m.gate(h).softmax(-1), experts(m, h)),
        lambda m, h: (h[:, -1] @ m.gate.weight.T).softmax(1)[:, None] @ experts(m, h[:, -1]),
        lambda m, h: (m.one(h).softmax(-1) * h).sum(-1),
        lambda m, h: (m.one(h.mean(1, keepdim=True)).softmax(-1) * h).sum(1),
        lambda m, h: (h.mT @ h).softmax(-1) @ h.mT,
        lambda m, h: (m.gate(h).softmax(-1) * (h[..., :1] > -9).float()).sum(1),
        lambda m, h: (lambda w: (w * w.log()).sum(1))(m.gate(h).softmax(1)),
        lambda m, h: (m.gate(h).softmax(-1)[..., :1] * m.one(h)).mean(1),
        lambda m, h: (m.gate(h).softmax(-1)[..., None] * experts(m, h)).sum((1, 2)),
        branches,
    ],
)
@pytest.mark.parametrize("steps", [3, 4])
def test_classes_experts_and_channels_are_no_attention(rest, steps):
    layers = {"gate": nn.Linear(4, 3), "one": nn.Linear(4, 4), "other": nn.Linear(4, 4)}
    model = Net(lambda m, x: rest(m, m.gru(x)[0]), gru=nn.GRU(2, 4, batch_first=True), **layers)
    run = nnviz.capture(model, torch.randn(3, steps, 2))
    assert not any(layer.is_attention for layer in run.layers.values())


@pytest.mark.parametrize(
    ("model", "words"),
    [
        (pooling(lambda s, h: (s.softmax(-1) * h).sum(1)), "another axis"),
        (pooling(lambda s, h: (s.softmax(0) * h).sum(1)), "another axis"),
        (attending(lambda q, k, v: ((q @ k.mT).softmax(-2) @ v, None)), "another axis"),
        (attending(lambda q, k, v: ((q @ k.mT).softmax(-1).tril() @ v, None)), "after the softmax"),
        (attending(lambda q, k, v: (F.dropout((q @ k.mT).softmax(-1)) @ v, None)), "dropout"),
        (attending(lambda *qkv: (F.scaled_dot_product_attention(*qkv, None, 0.5), 0)), "dropout_p"),
    ],
)
def test_a_faulty_attention_says_why_it_is_not_shown(model, words):
    with pytest.warns(UserWarning, match=f"run.attentions leaves that attention out.*{words}"):
        run = nnviz.capture(model, torch.randn(4, 4, 2 if hasattr(model, "lstm") else 4))
    assert not run.attentions


def test_a_module_that_only_calls_functions_stays_a_layer():
    bare = Net(lambda m, x: ways.plain(x, x, x)[0])
    model, x = Net(lambda m, x: m.bare(m.bare(x)), bare=bare), torch.randn(2, 5, WIDTH)
    run = nnviz.capture(model, x)
    assert list(run) == ["bare.attention", "bare", "bare.attention#2", "bare#2"]
    close(run["bare.attention"].weights, ways.plain(x, x, x)[1][:, None])


@pytest.mark.parametrize("way", [ways.plain, ways.fused])
@pytest.mark.parametrize("batch", [1, 2])
def test_an_input_that_brings_its_own_heads(way, batch):
    q, k, v = torch.randn(3, batch, 4, 5, WIDTH)
    run = nnviz.capture(Net(lambda m, *qkv: way(*qkv)[0]), q, k, v, axes="batch heads time width")
    close(run.attentions["attention"].weights, way(q, k, v)[1])


def test_one_sequence_without_a_batch_axis():
    model, x = pooling(lambda s, h: torch.tensordot(s[:, 0].softmax(0), h, 1)), torch.randn(5, 2)
    weights = nnviz.capture(model, x).attentions["attention"].weights
    close(weights, model.score(model.lstm(x)[0]).softmax(0).view(1, 1, 1, 5))


def test_a_learned_memory_is_attended_to():
    def forward(m, x):
        return (m.gru(x)[0] @ m.keys.T).softmax(-1) @ m.values

    memory = {name: nn.Parameter(torch.randn(7, 4)) for name in ("keys", "values")}
    model, x = Net(forward, gru=nn.GRU(2, 4, batch_first=True), **memory), torch.randn(3, 5, 2)
    weights = nnviz.capture(model, x).attentions["attention"].weights
    close(weights, (model.gru(x)[0] @ model.keys.T).softmax(-1)[:, None])


@pytest.mark.filterwarnings("ignore:Inside TorchScript", "ignore::DeprecationWarning")
@pytest.mark.filterwarnings("ignore::torch.jit.TracerWarning")
def test_attention_within_torchscript():
    model, x = attending(ways.plain), torch.randn(2, 5, 4)
    run = nnviz.capture(torch.jit.trace(model, x), x)
    model(x)
    close(run.attentions["attention"].weights, model.attn.weights)


def capped_and_causal(q, k, v):
    return (q @ k.mT).tanh().masked_fill(ways.future(q), -torch.inf).softmax(-1) @ v, None


@pytest.mark.parametrize(
    "way", [ways.masked_by_a_large_number, ways.fused_and_causal, capped_and_causal]
)
def test_a_force_that_lifts_the_mask_ends_the_belief(way):
    model = Net(lambda m, x: m.attn(x), attn=ways.SelfAttention(way))
    run = nnviz.capture(model, torch.randn(1, 4, 4), answer="steps")
    assert run.force(NAME, "read", 0).belief() is not None
    assert run.force(NAME, "scores", 0).belief() is None
