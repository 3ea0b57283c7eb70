import io
import math
from contextlib import chdir, redirect_stdout

import numpy as np
import pytest

import nnviz
from nnviz.core.hooks import Force
from nnviz.display.scripts.program import LANGUAGES
from nnviz.display.scripts.python import constructor
from tests.support import oracle
from tests.support.calls import Call, edited, forced_calls, results_in, sample_calls, script, stack
from tests.support.oracle import assert_all_close, expected, noise, torch

CALLS = sample_calls()
PYTHON = ["nnviz", "PyTorch"]


def results_of(program, folder):
    for name, make in program.files.items():
        (folder / name).write_bytes(make())
    variables = {}
    with chdir(folder), redirect_stdout(io.StringIO()) as printed:
        exec(program.text, variables)
    results = {name: variables[name] for name in ("output", "h_n", "c_n") if name in variables}
    assert printed.getvalue() == "".join(f"{name}\n{each}\n" for name, each in results.items())
    return [np.asarray(each) for each in results.values()]


@pytest.mark.parametrize("language", PYTHON)
@pytest.mark.parametrize("name", CALLS)
def test_a_script_gives_pytorchs_numbers(name, language, tmp_path):
    call = CALLS[name]
    wanted = expected(call.module, call.input, call.state, call.lengths)
    assert_all_close(results_of(script(call, language), tmp_path), wanted)


@pytest.mark.parametrize("language", PYTHON)
def test_lengths_without_a_batch_axis(language, tmp_path):
    gru, x = nnviz.GRU(2, 3, bidirectional=True, seed=0), noise(5, 2)
    results = results_of(script(Call(gru, x, lengths=[3]), language), tmp_path)
    wanted = expected(gru, x[:, None], lengths=[3])
    assert_all_close([each.squeeze() for each in results], [each.squeeze() for each in wanted])


@pytest.mark.parametrize(
    "line",
    [
        "GRU(2, 4, num_layers=3, bidirectional=True)",
        "LSTMCell(20, 10, bias=False)",
        "LPPool1d(1, 2, stride=5, ceil_mode=True)",
        'LPPool1d(float("inf"), 2)',
        'LPPool1d(-float("inf"), 2)',
        'RNN(1, 2, nonlinearity="relu")',
        'Conv1d(1, 2, 3, padding="same", padding_mode="reflect")',
        "ConstantPad1d((2, 0), 0.5)",
        "Tanh()",
    ],
)
def test_the_constructor_line_is_what_one_would_type(line):
    module = eval(line, vars(nnviz).copy())
    assert constructor(module.name(), module.options) == line


@pytest.mark.parametrize("language", LANGUAGES)
def test_the_seed_is_used_only_if_it_rebuilds_the_weights(language):
    lstm, x = nnviz.LSTM(2, 16, seed=12345), noise(3, 1, 2)
    seeded = script(Call(lstm, x), language)
    assert "12345" in seeded.text
    assert not seeded.files
    lstm.bias_hh_l0[-1] += 1e-6
    loaded = script(Call(lstm, x), language)
    assert "12345" not in loaded.text
    assert [name.split(".")[0] for name in loaded.files] == ["weights"]
    assert f"Download {next(iter(loaded.files))}" in loaded.text.splitlines()[0]


@pytest.mark.parametrize("language", PYTHON)
def test_small_weights_without_a_seed_are_written_out(language, tmp_path):
    model, x = stack(second_seed=None), noise(1, 2, 9)
    program = script(Call(model, x), language)
    assert not program.files
    assert_all_close(results_of(program, tmp_path), expected(model, x))


def test_files_hold_what_was_there_when_the_script_was_written(tmp_path):
    gru, x = edited(nnviz.GRU(2, 9, seed=0)), noise(150, 1, 2)
    program, wanted = script(Call(gru, x), "nnviz"), expected(gru, x)
    edited(gru)
    x[:] = 0
    assert_all_close(results_of(program, tmp_path), wanted)


@pytest.mark.parametrize("language", PYTHON)
@pytest.mark.parametrize("is_cell", [False, True])
def test_a_script_applies_the_what_if(is_cell, language, tmp_path):
    module = (
        nnviz.LSTMCell(2, 4, seed=0) if is_cell else nnviz.LSTM(2, 4, 1, seed=0, bidirectional=True)
    )
    x, reverse = noise(6, 2, 2), not is_cell
    forces = [
        Force("forget_gate", 1.0, range(1, 3), range(2, 4), 0, reverse),
        Force("cell", -2.0, range(0, 2), range(3, 4), 0, reverse),
    ]

    def apply(name, step, value):
        for force in forces:
            if name == force.name and step in force.steps:
                value = value.index_fill(1, torch.tensor(force.units), force.value)
        return value

    zeros = [torch.zeros(2, 4)] * 2
    wires = oracle.step_by_step(oracle.twin_of(module), torch.tensor(x), zeros, 0, reverse, apply)
    output = results_of(script(Call(module, x, forces=forces), language), tmp_path)[0]
    oracle.assert_close(output[:, :, -4:], torch.stack(wires["hidden"]))
    if reverse:
        oracle.assert_close(output[:, :, :4], expected(module, x)[0][:, :, :4])


@pytest.mark.parametrize("language", ["PyTorch", "C++"])
def test_the_first_line_says_why_the_numbers_will_differ(language):
    lstm, x = nnviz.LSTM(2, 4, 2, dropout=0.5, bidirectional=True, seed=0), noise(5, 1, 2)
    assert "other masks" in script(Call(lstm, x), language).text.splitlines()[0]
    lstm.eval()
    assert "masks" not in script(Call(lstm, x), language).text


@pytest.mark.parametrize("name", forced_calls())
def test_the_pytorch_script_forces_gates_as_the_screen_does(name, tmp_path):
    call = forced_calls()[name]
    if call.forces:
        assert not np.allclose(call.trace().output, call._replace(forces=()).trace().output)
    assert_all_close(results_of(script(call, "PyTorch"), tmp_path), results_in(call.trace()))


@pytest.mark.parametrize("language", PYTHON)
@pytest.mark.parametrize("value", [-math.inf, math.nan])
def test_a_script_forces_a_value_that_is_not_finite(value, language, tmp_path):
    force = Force("hidden", value, range(1), range(2, 3))
    call = Call(nnviz.GRU(2, 3, seed=0), noise(3, 1, 2), forces=[force])
    np.testing.assert_equal(results_of(script(call, language), tmp_path)[0][2, 0, 0], value)
    assert ("NAN" if math.isnan(value) else "-INFINITY") in script(call, "C++").text


@pytest.mark.parametrize("language", LANGUAGES)
@pytest.mark.parametrize("layer", [nnviz.GRU, nnviz.MinGRU])
def test_a_script_says_that_it_lacks_a_hook(layer, language):
    module, x = layer(2, 3, seed=0), noise(3, 1, 2)
    with module.register_gate_hook("update_gate", lambda event: None):
        assert "A hook changed" not in module.trace(x).script(language).text
    with module.register_gate_hook("update_gate", lambda event: event.value / 2):
        assert "A hook changed" in module.trace(x).script(language).text


@pytest.mark.parametrize(
    ("layer", "name"),
    [
        (nnviz.GRU(4, 3), "update_gate"),
        (nnviz.MultiheadAttention(4, 2), "scores"),
        (nnviz.TransformerEncoderLayer(4, 2, 3), "read"),
        (nnviz.LinearAttention(4, 2), "read"),
        (nnviz.Mamba(4), "B"),
    ],
)
def test_a_script_says_that_it_lacks_a_hook_with_or_without_a_force_beside_it(layer, name):
    hooked, x = getattr(layer, "self_attn", layer), noise(3, 3, 4)
    with hooked.register_gate_hook(name, lambda event: 2 * event.value):
        assert "A hook changed" in layer.trace(x).script("PyTorch").text
    hooked.register_gate_hook(name, Force(name, 0.5, range(1), range(1)))
    assert "A hook" not in layer.trace(x).script("PyTorch").text
    hooked.register_gate_hook(name, lambda event: 2 * event.value)
    assert "A hook may have changed" in layer.trace(x).script("PyTorch").text


def test_the_nnviz_script_repeats_the_dropout_masks(tmp_path):
    gru, x = edited(nnviz.GRU(2, 3, 2, dropout=0.5, seed=9)), noise(5, 2, 2)
    program = script(Call(gru, x), "nnviz")
    assert_all_close(results_of(program, tmp_path), gru(x))
    assert "no seed" in script(Call(nnviz.GRU(2, 3, 2, dropout=0.5), x), "nnviz").text


def test_cpp_warns_of_an_infinite_norm_type():
    x = noise(1, 1, 4)
    nested = nnviz.Sequential(nnviz.Tanh(), nnviz.LPPool1d(-math.inf, 2))
    assert script(Call(nested, x), "C++").text.startswith("// WARNING: libtorch")
    assert "WARNING" not in script(Call(nnviz.LPPool1d(2, 2), x), "C++").text


def test_cpp_declares_a_layer_as_libtorchs_users_do():
    line = "GRU model(GRUOptions(2, 4).num_layers(3).bidirectional(true));"
    assert line in script(CALLS["gru"], "C++").text


@pytest.mark.parametrize("language", LANGUAGES)
def test_no_name_of_a_users_reaches_the_code(language):
    name = '"); intruder("\n'
    conv = type(name, (nnviz.Conv1d,), {})(1, 1, 2)
    conv.register_buffer(name, [1.0])
    model = nnviz.Sequential({name: nnviz.Sequential({name: conv})})
    assert "intruder" not in script(Call(model, noise(1, 1, 4)), language).text
    with pytest.raises(ValueError, match="not the name of a class"):
        constructor(name, conv.options)
    force = Force(name, 1.0, range(1), range(1), 0, False)
    with pytest.raises(ValueError, match="hook one of reset_gate"):
        script(Call(nnviz.GRU(1, 1), noise(2, 1, 1), forces=[force]), language)


@pytest.mark.parametrize(
    ("call", "language", "message"),
    [
        (Call(nnviz.Tanh(), [1.0]), "Rust", "nnviz, PyTorch, C"),
        (Call(nnviz.Sequential(), [1.0]), "nnviz", "nothing to run"),
        (Call(nnviz.Tanh(), []), "nnviz", "nothing to run"),
    ],
)
def test_a_call_that_has_no_script_is_refused(call, language, message):
    with pytest.raises(ValueError, match=message):
        script(call, language)
