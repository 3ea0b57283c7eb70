"""Small PyTorch models with a common bug, each beside its healthy twin.

A maker takes `broken`, and returns a model, its arguments and check's keywords.
"""

import random
from collections import deque
from types import SimpleNamespace

import numpy as np

from tests.support.torch_models import Net, nn, torch

F, rnn = nn.functional, nn.utils.rnn
ROWS, STEPS, WIDTH = 4, 10, 6
LENGTHS = torch.tensor([7, 10, 3, 5])
IS_REAL = torch.arange(STEPS) < LENGTHS[:, None]
FUTURE = torch.ones(STEPS, STEPS).triu(1).bool()
BUGS = {}


def bug(kind, layer, words, also=()):
    """`words` are in its message, and `also` are the kinds that follow from it."""

    def listed(make):
        BUGS[make.__name__] = SimpleNamespace(
            make=make, kind=kind, layer=layer, words=words, also=set(also)
        )
        return make

    return listed


def series(rows=ROWS):
    return torch.randn(rows, STEPS, WIDTH)


def ids():
    return torch.randint(1, 20, (ROWS, STEPS)) * IS_REAL


def net(forward, width=WIDTH, **layers):
    """Every model has a batch-first LSTM and a head, unless it brings its own."""
    usual = {"lstm": nn.LSTM(WIDTH, WIDTH, batch_first=True), "head": nn.Linear(width, 3)}
    return Net(forward, **usual | layers)


def last(m, x):
    return m.head(m.lstm(x)[0][:, -1])


def each_step(m, x):
    return m.head(m.lstm(x)[0])


def own_last(states, lengths):
    return states[torch.arange(len(states)), lengths - 1]


def two_way():
    return nn.LSTM(WIDTH, WIDTH, batch_first=True, bidirectional=True)


def attention():
    return nn.MultiheadAttention(WIDTH, 2, batch_first=True)


def encoder(batch_first=True):
    return nn.TransformerEncoderLayer(WIDTH, 2, 8, batch_first=batch_first)


@bug("rows_mix", "lstm", "takes axis 0 for time, but that is your batch. Pass batch_first=True")
def batch_first_forgotten(broken):
    return net(last, lstm=nn.LSTM(WIDTH, WIDTH, batch_first=not broken)), [series()], {}


@bug("rows_mix", "lstm", "Pass batch_first=True")
def batch_first_forgotten_in_a_square_batch(broken):
    return net(last, lstm=nn.GRU(WIDTH, WIDTH, batch_first=not broken)), [series(STEPS)], {}


@bug("rows_mix", "lstm", "Pass batch_first=True")
def batch_first_forgotten_in_a_tagger(broken):
    model = net(each_step, lstm=nn.LSTM(WIDTH, WIDTH, batch_first=not broken))
    return model, [series()], {"lengths": LENGTHS, "causal": True}


@bug("rows_mix", "lstm", "Pass batch_first=True")
def batch_first_forgotten_with_lengths(broken):
    lstm = nn.LSTM(WIDTH, WIDTH, batch_first=not broken)
    model = net(lambda m, x, lengths: m.head(own_last(m.lstm(x)[0], lengths)), lstm=lstm)
    return model, [series(), LENGTHS], {"lengths": LENGTHS, "causal": True}


@bug("rows_mix", "lstm", "Pass batch_first=True")
def batch_first_forgotten_after_a_convolution(broken):
    model = net(
        lambda m, x: each_step(m, m.conv(x).mT),
        conv=nn.Conv1d(WIDTH, WIDTH, 3),
        lstm=nn.LSTM(WIDTH, WIDTH, batch_first=not broken),
    )
    return model, [series().mT], {}


@bug("rows_mix", "lstm", "takes axis 1 for time, but that is your batch. Pass batch_first=False")
def batch_first_set_for_steps_that_come_first(broken):
    lstm = nn.LSTM(WIDTH, WIDTH, batch_first=broken)
    return net(lambda m, x: m.head(m.lstm(x)[0][-1]), lstm=lstm), [series().transpose(0, 1)], {}


@bug("rows_mix", "block.self_attn", "Pass batch_first=True")
def batch_first_forgotten_in_a_transformer(broken):
    forward = lambda m, x: m.head(m.block(m.embed(x)).mean(1))  # noqa: E731
    return net(forward, embed=nn.Embedding(20, WIDTH), block=encoder(not broken)), [ids()], {}


@bug("rows_mix", "block.self_attn", "a positional encoding that is indexed by the batch axis")
def positions_counted_along_the_batch(broken):
    def forward(m, x):
        positions = m.table[: len(x), None] if broken else m.table[: x.shape[1]]
        return m.head(m.block(m.embed(x) + positions, src_key_padding_mask=x == 0)[:, 0])

    layers = {"embed": nn.Embedding(20, WIDTH), "table": nn.Parameter(torch.randn(50, WIDTH))}
    return net(forward, block=encoder(), **layers), [ids()], {"lengths": LENGTHS}


@bug("rows_mix", "lstm", "a view or a reshape where a transpose was meant")
def input_viewed(broken):
    def forward(m, x):
        return m.head(m.lstm(x.view(STEPS, ROWS, -1) if broken else x.transpose(0, 1))[0][-1])

    return net(forward, lstm=nn.LSTM(WIDTH, WIDTH)), [series()], {}


@bug("rows_mix", "head", "between 'lstm' and 'head'")
def output_viewed(broken):
    def forward(m, x):
        states = m.lstm(x.transpose(0, 1))[0]
        return m.head(states.reshape(ROWS, STEPS, -1) if broken else states.transpose(0, 1))

    return net(forward, lstm=nn.LSTM(WIDTH, WIDTH)), [series()], {}


@bug("rows_mix", "head", "torch.cat([h_n[-2], h_n[-1]], 1)")
def two_way_state_reshaped(broken):
    def forward(m, x):
        h_n = m.lstm(x)[1][0]
        return m.head(h_n.view(ROWS, -1) if broken else torch.cat([h_n[-2], h_n[-1]], 1))

    return net(forward, 2 * WIDTH, lstm=two_way()), [series()], {}


@bug("rows_mix", "decoder", "between 'lstm' and 'decoder'")
def summary_repeated_across_rows(broken):
    def forward(m, x):
        summary = m.lstm(x)[1][0][0]
        repeated = summary.repeat(*(STEPS, 1) if broken else (1, STEPS))
        return m.head(m.decoder(repeated.view(ROWS, STEPS, WIDTH))[0])

    return net(forward, decoder=nn.GRU(WIDTH, WIDTH, batch_first=True)), [series()], {}


@bug("rows_mix", None, "a softmax, a mean or a norm along the batch")
def softmax_over_the_batch(broken):
    return net(lambda m, x: last(m, x).softmax(0 if broken else 1)), [series()], {}


@bug("rows_mix", "norm", "running figures")
def norm_by_the_batch(broken):
    norm = nn.BatchNorm1d(WIDTH, track_running_stats=not broken)
    return net(lambda m, x: last(m, m.norm(x.mT).mT), norm=norm), [series()], {}


@bug("rows_mix", None, "Undo the sort")
def sorted_and_left_so(broken):
    def forward(m, x, lengths):
        lengths, order = lengths.sort(descending=True)
        h_n = m.lstm(rnn.pack_padded_sequence(x[order], lengths, batch_first=True))[1][0][0]
        return m.head(h_n if broken else h_n[order.argsort()])

    return net(forward), [series(), LENGTHS], {"lengths": LENGTHS}


@bug("rows_mix", "head", "along the batch")
def rows_mixed_outside_pytorch(broken):
    def forward(m, x):
        states = m.lstm(x)[0][:, -1]
        centred = states.float().numpy() - broken * states.float().numpy().mean(0)
        return m.head(torch.tensor(centred, dtype=states.dtype))

    return net(forward), [series()], {}


@bug("sees_future", "conv", "Pad only on the left")
def same_padding(broken):
    pads = (1, 1) if broken else (2, 0)

    def forward(m, x):
        return each_step(m, m.conv(F.pad(x.permute(0, 2, 1), pads)).permute(0, 2, 1))

    return net(forward, conv=nn.Conv1d(WIDTH, WIDTH, 3)), [series()], {"causal": True}


@bug("sees_future", "conv", "Pad only on the left")
def same_padding_with_a_stride(broken):
    conv = nn.Conv1d(WIDTH, WIDTH, 5, stride=2, padding=2 if broken else 0)
    return net(lambda m, x: each_step(m, m.conv(x.mT).mT), conv=conv), [series()], {"causal": True}


@bug("sees_future", "conv", "Pad only on the left")
def same_padding_on_a_shifted_input(broken):
    def forward(m, x):
        return m.head(m.conv(F.pad(x[:, :-1].mT, (1, 1) if broken else (2, 0))).mT)

    return net(forward, conv=nn.Conv1d(WIDTH, WIDTH, 3)), [series()], {"causal": True}


@bug("sees_future", "head", "between 'conv' and 'head'")
def padding_cut_from_the_wrong_end(broken):
    def forward(m, x):
        y = m.conv(x.mT)
        return m.head((y[..., 2:] if broken else y[..., :-2]).mT)

    return net(forward, conv=nn.Conv1d(WIDTH, WIDTH, 3, padding=2)), [series()], {"causal": True}


@bug("sees_future", "lstm", "between 'conv' and 'lstm'")
def channels_viewed_as_steps(broken):
    def forward(m, x):
        y = m.conv(x.mT)
        return each_step(m, y.reshape(ROWS, STEPS, WIDTH) if broken else y.mT)

    return net(forward, conv=nn.Conv1d(WIDTH, WIDTH, 1)), [series()], {"causal": True}


def masked(mask):
    def forward(m, x):
        hidden = mask.to(x.dtype) if mask is not None and mask.is_floating_point() else mask
        return m.head(m.attend(x, x, x, attn_mask=hidden)[0])

    return net(forward, attend=attention()), [series()], {"causal": True}


@bug("sees_future", "attend", "the wrong way round", also=["not_finite"])
def mask_the_wrong_way_round(broken):
    return masked(~FUTURE if broken else FUTURE)


@bug("sees_future", "attend", "floats of 0 and 1")
def mask_of_float_ones(broken):
    return masked(FUTURE.float() if broken else FUTURE)


@bug("sees_future", "attend", "No mask")
def no_mask(broken):
    return masked(None if broken else FUTURE)


@bug("sees_future", "attention", "the wrong way round")
def mask_the_wrong_way_round_by_hand(broken):
    def forward(m, x):
        scores = (m.key(x) @ x.mT).masked_fill(FUTURE.T if broken else FUTURE, -torch.inf)
        return m.head(scores.softmax(-1) @ x)

    return net(forward, key=nn.Linear(WIDTH, WIDTH)), [series()], {"causal": True}


@bug("sees_future", "both.decoder.layers.0.self_attn", "No mask")
def decoder_without_a_mask(broken):
    def forward(m, source, target):
        return m.head(m.both(source, target, tgt_mask=None if broken else FUTURE))

    both = nn.Transformer(WIDTH, 2, 1, 1, 8, batch_first=True)
    return net(forward, both=both), [series()[:, :7], series()], {"causal": True}


@bug("sees_future", "lstm", "reads backward")
def two_way_layer(broken):
    model = net(each_step, 2 * WIDTH, lstm=two_way()) if broken else net(each_step)
    return model, [series()], {"causal": True}


@bug("sees_future", "lstm", "over the whole series")
def standardised_over_the_series(broken):
    def forward(m, x):
        return last(m, (x - x.mean(1, True)) / x.std(1, keepdim=True) if broken else x / 2)

    return net(forward), [series()], {"causal": True}


@bug("sees_future", "norm", "a norm work within one step")
def norm_over_the_series(broken):
    norm = nn.GroupNorm(2, WIDTH) if broken else nn.BatchNorm1d(WIDTH)
    return net(lambda m, x: each_step(m, m.norm(x.mT).mT), norm=norm), [series()], {"causal": True}


def padded(forward, x=None, **layers):
    x = series() * IS_REAL[..., None] if x is None else x
    return net(forward, **layers), [x, LENGTHS], {"lengths": LENGTHS}


@bug("reads_padding", "head", "output[:, -1]")
def last_step_of_padded_rows(broken):
    return padded(lambda m, x, n: last(m, x) if broken else m.head(own_last(m.lstm(x)[0], n)))


@bug("reads_padding", "head", "output[:, -1]")
def last_step_of_padded_words(broken):
    """The healthy one counts its padding by its value, so other ids there move its answer too."""

    def forward(m, x, _):
        states = m.lstm(m.embed(x))[0]
        return m.head(states[:, -1] if broken else own_last(states, (x != 0).sum(1)))

    return padded(forward, ids(), embed=nn.Embedding(20, WIDTH, padding_idx=0))


@bug("reads_padding", "lstm", "The backward direction starts in the padding")
def backward_from_the_padding(broken):
    def forward(m, x, lengths):
        if broken:
            return each_step(m, x)
        packed = rnn.pack_padded_sequence(x, lengths, True, enforce_sorted=False)
        return m.head(rnn.pad_packed_sequence(m.lstm(packed)[0], True)[0])

    return padded(forward, lstm=two_way(), head=nn.Linear(2 * WIDTH, 3))


def unpacked(m, x, lengths):
    packed = rnn.pack_padded_sequence(x, lengths, True, enforce_sorted=False)
    return rnn.pad_packed_sequence(m.lstm(packed)[0], True)[0]


@bug("reads_padding", "head", "output[:, -1]")
def last_step_after_unpacking(broken):
    def forward(m, x, lengths):
        states = unpacked(m, x, lengths)
        return m.head(states[:, -1] if broken else own_last(states, lengths))

    return padded(forward)


@bug("reads_padding", "head", "the padding is 7 steps shorter")
def mean_after_unpacking(broken):
    def forward(m, x, lengths):
        states = unpacked(m, x, lengths)
        return m.head(states.mean(1) if broken else states.sum(1) / lengths[:, None])

    return padded(forward)


@bug("reads_padding", "head", "the padding is 7 steps shorter")
def mean_after_unpacking_by_a_list(broken):
    def forward(m, lengths, x):
        states = unpacked(m, x, lengths)
        counts = states.shape[1] if broken else torch.tensor(lengths)[:, None]
        return m.head(states.sum(1) / counts)

    return net(forward), [LENGTHS.tolist(), series()], {"lengths": LENGTHS, "input": 1}


@bug("reads_padding", "attention", "looks at the padding")
def pooling_after_unpacking(broken):
    def forward(m, x, lengths):
        scores = m.score(states := unpacked(m, x, lengths))
        is_padding = torch.arange(states.shape[1]) >= lengths[:, None]
        scores = scores if broken else scores.masked_fill(is_padding[..., None], -torch.inf)
        return m.head((scores.softmax(1) * states).sum(1))

    return padded(forward, score=nn.Linear(WIDTH, 1))


@bug("reads_padding", "head", "a maximum over all steps")
def maximum_over_padded_words(broken):
    def forward(m, x):
        found = m.conv(m.embed(x).mT).relu()
        return m.head((found if broken else found * (x != 0)[:, None]).amax(2))

    embed, conv = nn.Embedding(20, WIDTH, padding_idx=0), nn.Conv1d(WIDTH, 16, 3, padding=1)
    return net(forward, 16, embed=embed, conv=conv), [ids()], {"lengths": LENGTHS}


@bug("reads_padding", None, "a softmax over all steps")
def pairs_of_steps_that_share_with_the_padding(broken):
    def forward(m, x, _):
        states = m.lstm(x)[0]
        scores = states @ states.mT
        return scores.softmax(2) if broken else scores.sigmoid()

    return padded(forward)


@bug("reads_padding", "head", "a mean")
def mean_over_padding(broken):
    """The healthy one tells its padding from the zeros in it."""

    def forward(m, x, _):
        states, is_real = m.lstm(x)[0], (x != 0).any(2, keepdim=True)
        return m.head(states.mean(1) if broken else (states * is_real).sum(1) / is_real.sum(1))

    return padded(forward)


@bug("reads_padding", "head", "the padding is 5 steps longer")
def mean_that_counts_zeroed_padding(broken):
    def forward(m, x, lengths):
        states = m.lstm(x)[0] * (torch.arange(x.shape[1]) < lengths[:, None])[..., None]
        return m.head(states.mean(1) if broken else states.sum(1) / lengths[:, None])

    return padded(forward)


@bug("reads_padding", "block.self_attn", "key_padding_mask")
def attention_over_padding(broken):
    def forward(m, x, _):
        hidden = None if broken else x == 0
        return m.head(m.block(m.embed(x), src_key_padding_mask=hidden)[:, 0])

    return padded(forward, ids(), embed=nn.Embedding(20, WIDTH), block=encoder())


@bug("reads_padding", "attention", "looks at the padding")
def pooling_over_padding(broken):
    def forward(m, x, is_real):
        scores = m.score(states := m.lstm(x)[0])
        scores = scores if broken else scores.masked_fill(~is_real[..., None], -torch.inf)
        return m.head((scores.softmax(1) * states).sum(1))

    return net(forward, score=nn.Linear(WIDTH, 1)), [series(), IS_REAL], {"lengths": LENGTHS}


@bug("reads_padding", "head", "what 'embed' gives for the padding")
def last_step_at_a_fixed_length(broken):
    def forward(m, x, _):
        states = m.lstm(m.embed(x.view(ROWS, STEPS)))[0]
        return m.head(states[:, -1] if broken else own_last(states, (x != 0).sum(1)))

    return padded(forward, ids(), embed=nn.Embedding(20, WIDTH))


def keeping(broken, holder, read, write):
    def forward(m, x):
        states, state = m.lstm(x, read(m))
        if broken:
            write(m, state)
        return m.head(states.mean(1))

    return net(forward, held=holder), [series()], {}


@bug("keeps_state", "lstm", "The first call left something")
def state_in_an_attribute(broken):
    return keeping(broken, None, lambda m: m.held, lambda m, state: setattr(m, "held", state))


@bug("keeps_state", "lstm", "The first call left something")
def state_in_a_helper(broken):
    holder = SimpleNamespace(states=deque([None], 1))
    return keeping(broken, holder, lambda m: m.held.states[0], lambda m, s: m.held.states.append(s))


@bug("keeps_state", "lstm", "The first call left something")
def state_in_a_parameter(broken):
    held = nn.Parameter(torch.zeros(1, ROWS, WIDTH))
    return keeping(broken, held, lambda m: (m.held,) * 2, lambda m, s: m.held.data.copy_(s[1]))


@bug("keeps_state", "lstm", "in the layer's output")
def state_that_has_faded_by_the_end(broken):
    def forward(m, x):
        states, state = m.lstm(x, m.held)
        m.held = state if broken else None
        return m.head(states[:, -1])

    return net(forward, held=None), [torch.randn(ROWS, 100, WIDTH)], {}


@bug("random_in_eval", "head", "training=self.training")
def dropout_that_stays_on(broken):
    def forward(m, x):
        return m.head(F.dropout(m.lstm(x)[0][:, -1], 0.3, training=broken or m.training))

    return net(forward), [series()], {}


@bug("random_in_eval", "lstm", "draws random numbers")
def random_first_state(broken):
    def forward(m, x):
        first = (torch.randn if broken else torch.zeros)(1, ROWS, WIDTH, dtype=x.dtype)
        return m.head(m.lstm(x, (first, first))[0].mean(1))

    return net(forward), [series()], {}


@bug("random_in_eval", "lstm", "draws random numbers")
def noise_from_other_generators(broken):
    def forward(m, x):
        return last(m, x + broken * (np.random.rand() + random.random() + m.source.random()))

    return net(forward, source=np.random.default_rng(0)), [series()], {}


@bug("ignores_input", None, "A softmax over a single score")
def softmax_over_one_score(broken):
    def forward(m, x):
        return last(m, x).softmax(1) if broken else last(m, x).sigmoid()

    return net(forward, head=nn.Linear(WIDTH, 1)), [series()], {}


@bug("ignores_input", "squash", "A softmax over a single score")
def softmax_layer_over_one_score(broken):
    layers = {"head": nn.Linear(WIDTH, 1), "squash": nn.Softmax(1) if broken else nn.Sigmoid()}
    return net(lambda m, x: m.squash(last(m, x)), **layers), [series()], {}


@bug("ignores_input", "relu", "a ReLU that is always off")
def dead_relu(broken):
    def forward(m, x):
        return m.head(m.relu(m.lstm(x)[0][:, -1] - (2 if broken else -2)))

    return net(forward, relu=nn.ReLU()), [series()], {}


@bug("not_finite", "pool", "the root of a negative number")
def odd_root(broken):
    pool = nn.LPPool1d(3 if broken else 2, 2)
    return net(lambda m, x: last(m, m.pool(x.mT).mT), pool=pool), [series()], {}


@bug("not_finite", "lstm", "they arise before it")
def log_of_zero(broken):
    return net(lambda m, x: last(m, (x.relu() + float(not broken)).log())), [series()], {}


@bug("not_finite", "attend", "whose keys are all hidden")
def query_that_sees_nothing(broken):
    return masked(FUTURE | torch.eye(STEPS).bool() if broken else FUTURE)


@bug("saturated", "lstm", "the fixed mean and scale that it was trained with")
def raw_input(broken):
    return net(last), [series() * 300 + 1000 if broken else series()], {}
