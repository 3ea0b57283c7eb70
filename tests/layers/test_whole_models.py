"""The small layers that join the others, and a Sequential that goes from input to answer."""

from collections import OrderedDict

import numpy as np
import pytest

import nnviz
from nnviz.display.abilities import Picture
from tests.support.oracle import BACKWARD, assert_close, leaf, noise, torch, twin_of


def assert_parity(module, function, x):
    x_leaf = leaf(x)
    wanted = function(x_leaf)
    grad = noise(*wanted.shape, seed=1, dtype=x.dtype)
    wanted.backward(torch.tensor(grad))
    trace = module.trace(x)
    assert_close(module(x), wanted)
    assert_close(trace.output, wanted)
    assert_close(module.backward(trace, grad).input, x_leaf.grad, BACKWARD)


SMALL_LAYERS = [
    (nnviz.Log(), torch.log),
    (nnviz.Log(0.5), lambda x: torch.log(x + 0.5)),
    (nnviz.Transpose(), lambda x: x.transpose(-2, -1)),
    (nnviz.Transpose(0, -1), lambda x: x.transpose(0, -1)),
    (nnviz.Transpose(1, 1), lambda x: x.transpose(1, 1)),
    (nnviz.LastStep(), lambda x: x[-1]),
    (nnviz.LastStep(batch_first=True), lambda x: x[..., -1, :]),
]


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("shape", [(3, 4), (2, 3, 4)])
@pytest.mark.parametrize(("layer", "function"), SMALL_LAYERS)
def test_a_small_layer_has_pytorchs_numbers(layer, function, shape, dtype):
    x = noise(*shape, dtype=dtype)  # The logarithm of a negative value is NaN in both.
    assert_parity(layer, function, x)
    assert not np.shares_memory(layer(x), x)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: nnviz.Log(-1), "eps must be"),
        (lambda: nnviz.Transpose(0, 2)(noise(2, 2)), "dim1=2 is not an axis"),
        (lambda: nnviz.LastStep()(noise(3)), "steps, batch, features"),
        (lambda: nnviz.LastStep(True)(noise(3, 0, 2)), "at least 1 step"),
        (lambda: nnviz.Transpose().trace(noise(2, 2)).receptive_field(0), "changes the axes"),
        (lambda: nnviz.Log().trace([1.0]).script("PyTorch"), "torch.nn has no Log"),
        (lambda: nnviz.Sequential(nnviz.Log()).trace([1.0]).script("C++"), "torch.nn has no Log"),
    ],
)
def test_mistakes_are_named(call, message):
    with pytest.raises(nnviz.UserError, match=message):
        call()


@pytest.mark.parametrize("layer", [layer for layer, _ in SMALL_LAYERS], ids=repr)
def test_a_small_layers_script_repeats_it(layer):
    trace, names = layer.trace(np.abs(noise(2, 3, 4))), {}
    exec(trace.script("nnviz").text, names)
    assert_close(names["output"], trace.output)


def classifier(cell=nnviz.GRU):
    return nnviz.Sequential(
        {
            "filters": nnviz.Conv1d(1, 3, 4, seed=0),
            "energy": nnviz.LPPool1d(2, 4, 3),
            "log": nnviz.Log(0.1),
            "time_first": nnviz.Transpose(1, 2),
            "rnn": cell(3, 4, 2, batch_first=True, bidirectional=True, seed=1),
            "last_step": nnviz.LastStep(batch_first=True),
            "head": nnviz.Linear(8, 5, seed=2),
        }
    )


@pytest.mark.parametrize("cell", [nnviz.GRU, nnviz.LSTM, nnviz.RNN])
def test_a_whole_model_has_pytorchs_numbers_and_gradients(cell):
    model = classifier(cell)
    twins = torch.nn.ModuleDict(
        {name: twin_of(getattr(model, name)) for name in ("filters", "energy", "rnn", "head")}
    )

    def in_pytorch(x):
        features = torch.log(twins.energy(twins.filters(x)) + 0.1).transpose(1, 2)
        return twins.head(twins.rnn(features)[0][:, -1])

    assert_parity(model, in_pytorch, noise(2, 1, 20))
    for name, ours in model.named_parameters():
        assert_close(ours.grad, twins.get_parameter(name).grad, BACKWARD)


def test_a_whole_model_is_saved_and_loaded(tmp_path):
    model, x = classifier(), noise(2, 1, 20)
    model.save(tmp_path / "model.safetensors")
    loaded = nnviz.load(tmp_path / "model.safetensors")
    assert repr(loaded) == repr(model)
    assert_close(loaded(x), model(x))


def test_from_torch_takes_a_sequential_with_a_recurrent_child():
    theirs = torch.nn.Sequential(OrderedDict(lstm=torch.nn.LSTM(2, 3), head=torch.nn.Linear(3, 1)))
    x = noise(4, 2, 2)
    assert_close(nnviz.from_torch(theirs)(x), theirs.head(theirs.lstm(torch.tensor(x))[0]))


# With equal axes, a receptive field that ignored the change of axes would not fail by itself.
@pytest.mark.parametrize("child", [nnviz.Transpose(), nnviz.LastStep(), nnviz.GRU(3, 3)], ids=repr)
def test_nothing_is_followed_through_a_change_of_axes(child):
    trace = nnviz.Sequential(nnviz.Tanh(), nnviz.Sequential(child)).trace(noise(3, 3, 3))
    for ask in (lambda: trace.receptive_field(0), lambda: trace.script("nnviz"), trace.levels):
        with pytest.raises(nnviz.UserError, match=f"its {child.name()} does not work along"):
            ask()
    with pytest.raises(nnviz.UserError, match="one child's trace"):
        nnviz.plot(trace)
    assert "field" not in trace.facts()
    assert not isinstance(trace, Picture)
