import argparse
import collections
import io
import tracemalloc

import numpy as np
import pytest

import nnviz
from nnviz.files.checkpoints.reading import scan
from tests.support.checkpoints import (
    FORMATS,
    as_npz,
    assert_computes_like,
    conv_view,
    members_of,
    saved,
    zipped,
)

torch = pytest.importorskip("torch")
nn = torch.nn
pytestmark = pytest.mark.filterwarnings("ignore:.*(deprecated|oneDNN|Not read|pickled model)")


@pytest.fixture(autouse=True)
def _seeded():
    torch.manual_seed(0)


@pytest.fixture
def read(tmp_path):
    def read(data):
        path = tmp_path / "named.wrongly.txt"
        path.write_bytes(data)
        return nnviz.read_checkpoint(path)

    return read


@pytest.mark.parametrize("form", FORMATS)
def test_every_layer_is_found_in_every_format(read, form):
    layers = {
        "lstm": nn.LSTM(3, 5, 2, bidirectional=True, proj_size=2),
        "deep": nn.GRU(2, 2, 11, bias=False),
        "rnn": nn.RNN(4, 1, bidirectional=True),
        "lstm_cell": nn.LSTMCell(3, 4),
        "gru_cell": nn.GRUCell(3, 4, bias=False),
        "rnn_cell": nn.RNNCell(3, 4),
        "conv": nn.Conv1d(3, 4, 5),
    }
    others = {"head": nn.Linear(3, 2), "norm": nn.BatchNorm1d(3), "image": nn.Conv2d(1, 1, 2)}
    model = nn.ModuleDict({"module": nn.ModuleDict(others | layers)})
    found = read(FORMATS[form](model.state_dict()))
    assert set(found) == {f"module.{name}" for name in layers}
    for name, layer in layers.items():
        ours = found[f"module.{name}"]
        assert (repr(ours), ours.training) == (repr(layer), False)
        assert_computes_like(ours, layer)


@pytest.mark.parametrize("form", ["zip", "legacy", "safetensors"])
@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16, torch.float64])
def test_other_floats_keep_their_exact_values(read, form, dtype):
    state = {k: (v * 100).to(dtype) for k, v in nn.GRU(2, 3).double().state_dict().items()}
    ours = read(FORMATS[form](state))[""]
    for name, tensor in state.items():
        wanted = tensor if dtype == torch.float64 else tensor.float()
        np.testing.assert_array_equal(ours.state_dict()[name], wanted.numpy(), strict=True)


@pytest.mark.parametrize("legacy", [False, True])
def test_a_training_checkpoint_with_unknown_objects(read, legacy):
    model = nn.ModuleDict({"encoder": nn.GRU(2, 3)})
    optimiser = torch.optim.Adam(model.parameters())
    model.encoder(torch.ones(4, 2))[0].sum().backward()
    optimiser.step()
    checkpoint = {
        "args": argparse.Namespace(lr=0.1, layers={1, 2}),
        "best": np.float64(0.25),
        "history": np.arange(4),
        "loss": nn.CrossEntropyLoss(),
        "extras": [torch.get_rng_state(), torch.ones(2, dtype=torch.cfloat), torch.float16],
        "mask": torch.ones(1).expand(10**5, 10**5),
        "tiny": torch.ones(3).to(torch.float8_e4m3fn) if not legacy else None,
        "optimizer": optimiser.state_dict(),
        "any": {"wrapper": collections.defaultdict(list, model.named_parameters())},
    }
    found = read(saved(checkpoint, legacy))
    assert list(found) == ["encoder"]
    assert_computes_like(found["encoder"], model.encoder)


def test_wrapper_keys_stay_where_they_tell_models_apart(read):
    live, average = nn.GRU(2, 3), nn.GRU(2, 3)
    found = read(saved({"run": {"live": live.state_dict(), "old": [average.state_dict()]}}))
    assert list(found) == ["live", "old.0"]
    assert_computes_like(found["live"], live)
    assert_computes_like(found["old.0"], average)


def test_tensors_and_parameters_with_attributes(read):
    conv = nn.Conv1d(2, 3, 2)
    state = {"weight": conv.weight, "bias": conv.bias.detach()}
    state["weight"].note = state["bias"].note = "tagged"
    assert_computes_like(read(saved(state))[""], conv)


@pytest.mark.parametrize("form", ["zip", "legacy", "zipped again", "npz"])
def test_views_into_one_storage(read, form):
    flat = torch.randn(100)
    state = {
        "weight_ih": flat[3:19:2].view(4, 2),
        "weight_hh": flat[20:36].view(4, 4).T,
        "bias_ih": flat[96:],
        "bias_hh": flat[50:51].expand(4),
    }
    ours = read(FORMATS[form](state))[""].state_dict()
    for name, tensor in state.items():
        np.testing.assert_array_equal(ours[name], tensor.numpy())


def test_a_storage_saved_on_a_gpu(read):
    ours = read(conv_view((2, 3, 4), (12, 4, 1), device="cuda:0"))[""]
    np.testing.assert_array_equal(ours.weight, np.arange(24).reshape(2, 3, 4))


def test_big_endian_files(read):
    weight = torch.arange(6.0).view(1, 2, 3)
    members = members_of(saved({"weight": weight}))
    swapped = weight.numpy().astype(">f4")
    members |= {"archive/byteorder": b"big", "archive/data/0": swapped.tobytes()}
    for data in (zipped(members), as_npz({"weight": swapped})):
        np.testing.assert_array_equal(read(data)[""].weight, weight.numpy())


def test_a_file_saved_without_checksums(read):
    conv = nn.Conv1d(2, 3, 2)
    with torch.utils.serialization.config.patch("save.compute_crc32", False):
        data = saved(conv.state_dict())
    assert_computes_like(read(data)[""], conv)


@pytest.mark.parametrize("norm", [nn.utils.weight_norm, nn.utils.parametrizations.weight_norm])
@pytest.mark.parametrize("dim", [0, 1, -1])
def test_weight_norm(read, norm, dim):
    model = nn.ModuleDict(
        {"conv": norm(nn.Conv1d(3, 4, 2), dim=dim), "gru": norm(nn.GRUCell(2, 3), "weight_hh", dim)}
    )
    for parameter in model.parameters():
        nn.init.normal_(parameter)
    found = read(saved(model.state_dict()))
    assert_computes_like(found["conv"], model.conv)
    assert_computes_like(found["gru"], model.gru)


def test_what_only_looks_like_a_layer_is_left_out_with_a_warning(read):
    others = {
        "up": nn.ConvTranspose1d(2, 3, 4),
        "norm": nn.LayerNorm((2, 3, 4)),
        "orthogonal": nn.utils.parametrizations.orthogonal(nn.Conv1d(2, 2, 2)),
        "half": nn.GRU(2, 3, 2),
    }
    state = nn.ModuleDict({f"my_{k}": v for k, v in others.items()} | {"ok": nn.GRU(2, 3)})
    state = state.state_dict() | {"my_empty.weight": torch.ones(0, 1, 1)}
    del state["my_half.weight_ih_l1"]
    with pytest.warns(UserWarning, match="Left out 'my_") as caught:
        assert list(read(saved(state))) == ["ok"]
    assert len(caught) == 6  # The last one is of the batch_first that is assumed.
    assert "bias has shape (3,)" in scan(saved(state)).skipped["my_up"]


def test_answers_complete_the_options():
    answers = {"stride": 2, "padding": 3, "dilation": 2, "groups": 3, "padding_mode": "reflect"}
    conv, rnn = nn.Conv1d(6, 9, 2, **answers), nn.RNN(2, 3, nonlinearity="relu", batch_first=True)
    found = scan(saved(nn.ModuleDict({"conv": conv, "rnn": rnn}).state_dict()))
    assert (found["conv"].layer, found["conv"].unknown) == (nnviz.Conv1d, tuple(answers))
    assert found["conv"].options == nnviz.Conv1dOptions(2, 9, 2)
    assert found["rnn"].unknown == ("nonlinearity", "batch_first")
    assert found["rnn"].parameter_count == sum(each.numel() for each in rnn.parameters())
    assert_computes_like(found["conv"].build(**answers), conv)
    assert_computes_like(found["rnn"].build(nonlinearity="relu", batch_first=True), rnn)


@pytest.mark.parametrize(
    ("answers", "message"),
    [
        ({"groups": 2}, "out_channels=9 cannot be split"),
        ({"groups": "x"}, "groups must be"),
        ({"padding": "same", "stride": 2}, "needs stride=1"),
        ({"bias": False}, "fixes bias=True"),
        ({"batch_first": True}, "no option 'batch_first'"),
    ],
)
def test_answers_that_clash(answers, message):
    with pytest.raises(ValueError, match=message):
        scan(saved(nn.Conv1d(2, 9, 2).state_dict()))[""].build(**answers)


def test_our_own_files_keep_their_options(tmp_path):
    model = nnviz.Module()
    model.rnn = nnviz.RNN(2, 3, 2, "relu", batch_first=True, dropout=0.5, seed=4, dtype="float64")
    model.front = nnviz.Sequential(nnviz.ReLU(), nnviz.Conv1d(4, 2, 3, stride=2, groups=2))
    model.save(tmp_path / "own")
    assert [each.unknown for each in scan(tmp_path / "own").values()] == [(), ()]
    found = nnviz.read_checkpoint(tmp_path / "own")
    assert found["front.1"].options == model.front[1].options
    rnn = found["rnn"]
    assert (rnn.options, rnn.seed, rnn.training) == (model.rnn.options, 4, False)
    np.testing.assert_array_equal(rnn.weight_hh_l1, model.rnn.weight_hh_l1, strict=True)


@pytest.mark.parametrize("form", ["zip", "legacy", "safetensors", "npz"])
def test_only_the_wanted_tensors_are_read(tmp_path, form):
    conv = nn.Conv1d(2, 3, 2)
    data = FORMATS[form]({"a.embedding": torch.zeros(2_000_000), **conv.state_dict()})
    (tmp_path / "big").write_bytes(data)
    for source in (data, tmp_path / "big"):
        tracemalloc.start()
        ours = scan(source)[""].build()
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        assert peak < len(data) / 10
        assert_computes_like(ours, conv)


def test_a_file_that_changes_after_the_scan(tmp_path):
    (tmp_path / "last.pt").write_bytes(saved(nn.GRU(2, 3).state_dict()))
    found = scan(tmp_path / "last.pt")
    (tmp_path / "last.pt").write_bytes(saved(nn.GRU(2, 30).state_dict()))
    with pytest.raises(ValueError, match="has changed"):
        found[""].build()


def _torchscript():
    file = io.BytesIO()
    torch.jit.save(torch.jit.script(nn.Conv1d(1, 1, 1)), file)
    return file.getvalue()


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: saved(nn.GRU(2, 3)), "whole pickled model.*state_dict"),
        (lambda: saved({"model": nn.GRU(2, 3)}, legacy=True), "whole pickled model"),
        (_torchscript, "TorchScript.*state_dict"),
        (lambda: saved(nn.Linear(2, 3).state_dict()), "no layer.*'weight', 'bias'"),
        (lambda: saved(torch.ones(3)), "no layer.*no named"),
        (lambda: saved({"weight_ih_l0": torch.ones(4, 2)}), "weight_hh_l0 is missing"),
        (lambda: as_npz({"weight_ih": np.ones((4, 2)), "weight_hh": np.ones((4, 2))}), "4 gates"),
        (lambda: as_npz({"weight": np.ones((1, 1, 1), np.int8)}), "quantized"),
        (lambda: zipped({"notes.txt": "hello"}), "zip archive, not a checkpoint"),
        (lambda: b"time,value\n1,2\n", "not a checkpoint"),
        (bytes, "empty"),
    ],
)
def test_other_files_get_a_message_that_names_them(read, make, message):
    with pytest.raises(ValueError, match=message):
        read(make())


@pytest.mark.parametrize("form", FORMATS)
def test_a_truncated_file_says_so(form):
    data = FORMATS[form](nn.GRU(2, 3).state_dict())
    for end in [*range(1, len(data), 37), len(data) - 1]:
        with pytest.raises(ValueError, match="truncated"):
            scan(data[:end])
