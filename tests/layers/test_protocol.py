"""Every layer is reached through the trace protocol alone."""

import re
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

import nnviz
from nnviz.display.abilities import Picture
from nnviz.display.scene import Position
from nnviz.layers.catalog import LAYERS
from tests.support.oracle import assert_close, noise, torch, twin_of

CASES = [
    (nnviz.Linear, (5, 3), noise(2, 5)),
    (nnviz.Conv1d, (2, 3, 2), noise(2, 5)),
    (nnviz.LPPool1d, (2, 2), noise(2, 5)),
    (nnviz.ConstantPad1d, ((2, 0), 0.0), noise(2, 5)),
    (nnviz.LSTM, (5, 2), noise(2, 5)),
]


@pytest.mark.parametrize(("layer", "arguments", "x"), CASES)
def test_a_subclass_behaves_as_its_parent_does(layer, arguments, x):
    seed = {"seed": 0} if layer.has_weights else {}
    modules = layer(*arguments, **seed), type("Mine", (layer,), {})(*arguments, **seed)
    parent, child = (module.trace(x) for module in modules)
    assert child.script("PyTorch").text == parent.script("PyTorch").text
    assert type(child) is type(parent)
    if isinstance(parent, Picture):
        assert nnviz.plot(child) == nnviz.plot(parent)
        assert child.scene(Position((0,))).html == parent.scene(Position((0,))).html
    if hasattr(parent, "receptive_field"):
        assert child.receptive_field(1) == parent.receptive_field(1)
        stacked = [nnviz.Sequential(each, nnviz.ReLU()).trace(x).levels() for each in modules]
        assert [each.field for each in stacked[0]] == [each.field for each in stacked[1]]


def test_threads_lose_no_gradient():
    linear, x = nnviz.Linear(200, 200, seed=0), np.ones((1, 200))
    trace = linear.trace(x)
    with ThreadPoolExecutor(8) as threads:
        list(threads.map(lambda _: linear.backward(trace, x), range(400)))
    assert (linear.weight.grad == 400).all()


@pytest.mark.parametrize("batch_first", [False, True])
@pytest.mark.parametrize("lengths", [[2, 4, 1], [4, 3, 3]])
def test_a_packed_sequence_gives_pytorchs_numbers(lengths, batch_first):
    lstm = nnviz.LSTM(2, 3, bidirectional=True, batch_first=batch_first, seed=0)
    in_order = lengths == sorted(lengths, reverse=True)
    packed = torch.nn.utils.rnn.pack_padded_sequence(
        torch.tensor(noise(4, 3, 2)), lengths, False, in_order
    )
    (wanted, (h_n, _)), (output, (ours, _)) = twin_of(lstm)(packed), lstm(packed)
    assert_close(output.data.numpy(), wanted.data)
    assert_close(ours, h_n)
    assert_close(
        lstm.trace(packed).output, torch.nn.utils.rnn.pad_packed_sequence(wanted, batch_first)[0]
    )


def test_no_code_outside_a_family_asks_which_family_it_holds():
    layers = "|".join([*LAYERS, "Sequential", r"Recurrent\w*", "Feedforward", r"(?!Layer)\w+Trace"])
    asking = re.compile(
        rf"is(instance|subclass)\([^,]+, [\w.| ]*\b({layers})\b"
        rf"|name(\(\))? (==|!=|in) \(?\"({layers})\""
        r"|(get|has)attr\([\w.]*options, \""
    )
    package = Path(nnviz.__file__).parent
    assert asking.search("isinstance(trace, RecurrentTrace)")
    # A family may check its own traces, and a reader must tell a framework's classes apart.
    files = [f for f in package.rglob("*.py") if f.parts[-3] != "layers"]
    files = [f for f in files if not re.search("torch|keras|foreign", f.parent.name + f.name)]
    assert [str(f) for f in files if asking.search(f.read_text("utf-8"))] == []


def test_no_page_asks_about_states_gates_or_depth():
    asking = re.compile(r'\.(has_state|has_gates|num_layers)\b|"num_layers"( in |\])')
    assert asking.search('if "num_layers" in fields')
    package = Path(nnviz.__file__).parent
    parts = "display", "learn", "models", "views"
    files = [f for part in parts for f in (package / part).rglob("*.py")]
    files += package.glob("layers/*.py")
    assert [str(f) for f in files if asking.search(f.read_text("utf-8"))] == []
