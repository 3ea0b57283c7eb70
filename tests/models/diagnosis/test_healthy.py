"""Healthy models that look guilty, and what a report says besides its findings."""

import numpy as np
import pytest

import nnviz
from nnviz.core.errors import UserError
from tests.support.bugs import (
    FUTURE,
    IS_REAL,
    LENGTHS,
    ROWS,
    STEPS,
    WIDTH,
    F,
    attention,
    each_step,
    encoder,
    ids,
    last,
    net,
    own_last,
    rnn,
    series,
)
from tests.support.torch_models import nn, torch

pytestmark = pytest.mark.filterwarnings("ignore:.*(deprecated|quantiz)")
PADDED, CAUSAL = {"lengths": LENGTHS}, {"causal": True}
AXES = {"axes": "batch time features"}
HEALTHY = {}


def healthy(make):
    HEALTHY[make.__name__] = make
    return make


@healthy
def quantized_by_the_batchs_extremes():
    return torch.ao.quantization.quantize_dynamic(net(each_step)), [series()], CAUSAL


@healthy
def softmax_that_takes_off_the_batchs_largest():
    def forward(m, x):
        powers = ((scores := each_step(m, x)) - scores.max()).exp()
        return powers / powers.sum(-1, keepdim=True)

    return net(forward), [series()], CAUSAL


@healthy
def causal_convolution_by_fourier():
    def forward(m, x):
        spectra = (torch.fft.rfft(each, 2 * STEPS, dim=1) for each in (x, m.kernel))
        return m.head(torch.fft.irfft(next(spectra) * next(spectra), dim=1)[:, :STEPS])

    return net(forward, kernel=nn.Parameter(series(1))), [series()], CAUSAL


@healthy
def experts_that_get_other_batches():
    def forward(m, x):
        y, chosen = torch.zeros(*x.shape[:2], 3), x[..., 0] > 0
        y[chosen], y[~chosen] = m.head(x[chosen]), m.other(x[~chosen])
        return y

    return net(forward, other=nn.Linear(WIDTH, 3)), [series()], CAUSAL | PADDED | AXES


@healthy
def sigmoid_that_is_quite_sure():
    return net(lambda m, x: (last(m, x) + 30).sigmoid()), [series()], {}


@healthy
def softmax_layer_that_is_quite_sure():
    forward = lambda m, x: m.squash(last(m, x) + 200 * torch.arange(3))  # noqa: E731
    return net(forward, squash=nn.Softmax(1)), [series()], {}


@healthy
def learned_spread_before_the_answer():
    model = net(lambda m, x: (m.spread.exp(), last(m, x)), spread=nn.Parameter(torch.zeros(3)))
    return model, [series()], {}


@healthy
def flattened_steps_that_are_masked():
    model = net(lambda m, x: m.head((x * IS_REAL[..., None]).flatten(1)), STEPS * WIDTH)
    return model, [series()], PADDED


@healthy
def speaker_added_to_every_step():
    forward = lambda m, x, who: m.head(m.block(x + m.speakers(who)[:, None]))  # noqa: E731
    model = net(forward, speakers=nn.Embedding(ROWS, WIDTH), block=encoder())
    return model, [series(), torch.arange(ROWS)], {}


@healthy
def mean_of_each_rows_own_steps_taken_off():
    def forward(m, x):
        means = (x * IS_REAL[..., None]).sum(1) / LENGTHS[:, None]
        return m.head(m.block(x - means[:, None], src_key_padding_mask=~IS_REAL))

    return net(forward, block=encoder()), [series()], PADDED


@healthy
def parser_that_scores_each_pair_of_steps():
    def forward(m, x):
        states = m.lstm(x)[0]
        return m.head(states) @ states.mT

    return net(forward, head=nn.Linear(WIDTH, WIDTH)), [series()], CAUSAL | PADDED


@healthy
def unpadded_windows_and_a_pool():
    layers = nn.Conv1d(WIDTH, 4, 3), nn.MaxPool1d(2, ceil_mode=True), nn.Conv1d(4, 2, 2)
    return nn.Sequential(*layers), [torch.randn(3, WIDTH, 21)], CAUSAL


@healthy
def upsampled():
    layers = nn.Conv1d(WIDTH, 4, 2, stride=2), nn.ConvTranspose1d(4, 2, 1)
    return nn.Sequential(*layers, nn.Conv1d(2, 2, 1)), [series().mT], CAUSAL


@healthy
def flattened_language_model():
    forward = lambda m, x: m.head(m.lstm(m.embed(x))[0].flatten(0, 1))  # noqa: E731
    return net(forward, embed=nn.Embedding(20, WIDTH)), [ids()], CAUSAL | PADDED


@healthy
def masked_scores():
    return net(lambda m, x: last(m, x).masked_fill(FUTURE[0, :3], -torch.inf)), [series()], {}


@healthy
def bag_of_words_whose_padding_is_zeros():
    def forward(m, x):
        return m.head(m.embed(x).sum(1) / (x != 0).sum(1, keepdim=True))

    model = net(forward, embed=nn.Embedding(20, WIDTH, padding_idx=0))
    return model, [ids()], PADDED


@healthy
def padding_with_another_id():
    def forward(m, x):
        return m.head(own_last(m.lstm(m.embed(x))[0], (x != 1).sum(1)))

    return net(forward, embed=nn.Embedding(21, WIDTH)), [ids() + 1], CAUSAL | PADDED


@healthy
def padding_of_nan():
    def forward(m, x):
        return m.head(own_last(m.lstm(x.nan_to_num())[0], x[..., 0].isfinite().sum(1)))

    return net(forward), [series().masked_fill(~IS_REAL[..., None], torch.nan)], CAUSAL | PADDED


@healthy
def padded_on_the_left():
    def forward(m, x):
        seen = m.attend(*[m.embed(x)] * 3, key_padding_mask=x == 0, attn_mask=FUTURE)[0]
        return m.head(seen)

    model = net(forward, embed=nn.Embedding(20, WIDTH), attend=attention())
    return model, [ids().flip(1)], CAUSAL | PADDED


@healthy
def lengths_in_a_list():
    model = net(lambda m, x, lengths: m.head(own_last(m.lstm(x)[0], torch.tensor(lengths))))
    return model, [series(), LENGTHS.tolist()], PADDED


@healthy
def cache_that_changes_nothing():
    def forward(m, x):
        m.calls, m.table = getattr(m, "calls", 0) + 1, getattr(m, "table", torch.ones(WIDTH))
        return last(m, x * m.table)

    return net(forward), [series()], {}


@healthy
def with_a_loss_and_a_state():
    def forward(m, x):
        states, state = m.lstm(x)
        return states.mean(), m.head(states), state

    return net(forward), [series()], CAUSAL | PADDED


@healthy
def given_only_ones():
    return net(lambda m, x: F.log_softmax(last(m, x), 1)), [series() * 0 + 1], CAUSAL


@healthy
def classes_alone():
    return net(lambda m, x: (last(m, x) + 9 * torch.arange(3)).argmax(1)), [series()], {}


@healthy
def unbatched():
    return nn.GRU(WIDTH, 3), [series()[0]], CAUSAL


@healthy
def scripted():
    return torch.jit.script(nn.Sequential(nn.Conv1d(STEPS, 2, 2), nn.Dropout())), [series()], CAUSAL


@healthy
def cell_in_a_loop():
    def forward(m, x):
        states = [torch.zeros(len(x), WIDTH)]
        for step in x.unbind(1):
            states.append(m.cell(step, states[-1]))
        return m.head(torch.stack(states[1:], 1))

    return net(forward, cell=nn.GRUCell(WIDTH, WIDTH)), [series()], CAUSAL | PADDED


@pytest.mark.parametrize("name", HEALTHY)
def test_no_false_alarm(name):
    torch.manual_seed(0)
    model, args, keywords = HEALTHY[name]()
    report = nnviz.check(model, *args, **keywords)
    assert not report.findings
    asked = {"causal": "sees_future", "lengths": "reads_padding"}
    assert {asked[each] for each in keywords if each in asked} <= set(report.checked), report


@pytest.mark.parametrize("seed", range(6))
def test_experts_that_get_other_steps_in_a_trial_raise_no_alarm(seed):
    def forward(m, x):
        steps = x.flatten(0, 1)
        chosen, y = m.router(steps).argmax(1), torch.zeros_like(steps)
        for number, expert in enumerate(m.experts):
            y[chosen == number] = expert(steps[chosen == number])
        return each_step(m, y.view_as(x))

    torch.manual_seed(seed)
    experts = nn.ModuleList(nn.Linear(WIDTH, WIDTH) for _ in range(8))
    model = net(forward, router=nn.Linear(WIDTH, 8), experts=experts)
    assert not nnviz.check(model, series(), **CAUSAL | PADDED).findings


def test_a_norm_over_one_score_is_named():
    model = net(lambda m, x: m.norm(last(m, x)), head=nn.Linear(WIDTH, 1), norm=nn.LayerNorm(1))
    (finding,) = nnviz.check(model, series()).findings
    assert repr(finding).startswith("ignores_input in 'norm'")
    assert "A norm over a single number" in finding.message


def packing(read, fewer=0):
    def forward(m, x, lengths):
        packed = rnn.pack_padded_sequence(x, lengths - fewer, True, enforce_sorted=False)
        states = rnn.pad_packed_sequence(m.lstm(packed)[0], True, total_length=x.shape[1])[0]
        return m.head(read(x, states, lengths - fewer))

    return net(forward)


def test_lengths_that_a_model_is_given_and_packs_by_need_not_be_told():
    sound = packing(lambda x, states, lengths: own_last(states, lengths))
    assert "reads_padding" in nnviz.check(sound, series(), LENGTHS).checked
    leaky = packing(lambda x, states, lengths: own_last(states, lengths) + x.mean(1))
    assert [each.kind for each in nnviz.check(leaky, series(), LENGTHS).findings] == [
        "reads_padding"
    ]


def test_other_lengths_are_not_guessed():
    decoder = packing(lambda x, states, lengths: own_last(x, lengths + 1) + states[:, 0], fewer=1)
    unpacked = net(lambda m, x, lengths: m.head(own_last(m.lstm(x)[0], lengths)))
    for model in decoder, unpacked:
        report = nnviz.check(model, series(), LENGTHS)
        assert "check(model, x, lengths, lengths=lengths)" in report.unchecked["reads_padding"]


def test_each_kind_is_either_found_or_checked_or_has_a_reason():
    report = nnviz.check(net(last), series(1) * 1000)
    kinds = [each.kind for each in report.findings] + [*report.checked, *report.unchecked]
    assert len(kinds) == len(set(kinds)) == 8
    assert "One row cannot" in report.unchecked["rows_mix"]
    assert "causal=True" in report.unchecked["sees_future"]
    assert repr(report.findings).startswith("[saturated in 'lstm': the input alone pins")


def test_the_evidence_is_what_the_model_gives():
    seen = []

    def forward(m, x):
        seen.append((x.clone(), y := last(m, x)))
        return y

    (finding,) = nnviz.check(net(forward, lstm=nn.LSTM(WIDTH, WIDTH)), series(2)).findings
    (x, y), (other, moved) = seen[0], seen[-2]
    assert (x != other).flatten(1).any(1).tolist() == [True, False]
    assert (
        f"row 1's answer moves by {(moved - y)[1].abs().max():.2g} when only row 0"
        in finding.message
    )


def test_randomness_out_of_reach_leaves_the_rest_unchecked():
    model = net(lambda m, x: last(m, x + np.random.default_rng().random()))
    report = nnviz.check(model, series())
    assert [each.kind for each in report.findings] == ["random_in_eval"]
    assert "differ by themselves" in report.unchecked["rows_mix"]


def test_a_model_that_refuses_an_experiment_is_not_blamed():
    x = series()

    def forward(m, given):
        assert torch.equal(given, x), "only that one"
        return last(m, given)

    report = nnviz.check(net(forward), x)
    assert not report.findings
    assert "AssertionError: only that one" in report.unchecked["rows_mix"]


@pytest.mark.parametrize(
    ("lengths", "message"),
    [
        ([1, 2], "2 numbers"),
        ([11] * 4, "10 step"),
        (IS_REAL, "mask.sum"),
        ([0.5] * 4, "whole"),
    ],
)
def test_lengths_that_do_not_fit_are_refused(lengths, message):
    with pytest.raises(UserError, match=message):
        nnviz.check(net(last), series(), lengths=lengths)


def test_the_report_is_in_the_run_file_the_export_and_a_notebook(tmp_path):
    model = net(lambda m, x: m.head(getattr(m, "<b>")(x)[0][:, -1]), **{"<b>": nn.GRU(6, 6)})
    report = nnviz.check(model, series())
    report.run.save(tmp_path / "run.nnviz")
    loaded = nnviz.load(tmp_path / "run.nnviz")
    assert loaded.report.html() == report.html()
    nnviz.export_html(loaded, tmp_path / "run.html")
    assert report.html() in (tmp_path / "run.html").read_text("utf-8")
    assert "rows_mix in &#x27;&lt;b&gt;&#x27;" in report._repr_html_()
