import pytest

import nnviz
from tests.support.attention_calls import attention, attention_traces, block
from tests.support.oracle import assert_close, noise
from tests.support.scripts import variables_of


@pytest.mark.parametrize("language", ["nnviz", "PyTorch"])
@pytest.mark.parametrize("name", attention_traces())
def test_a_script_repeats_the_call(name, language, tmp_path):
    trace = attention_traces()[name]
    script = trace.script(language)
    variables = variables_of(script, tmp_path)
    assert_close(trace.output, variables["output"])
    assert language == "nnviz" or "nnviz" not in script.text
    if 'print("attention"' in script.text:
        assert_close(
            trace.weights[slice(None) if trace.input.ndim == 3 else 0], variables["attention"]
        )


def test_pytorchs_own_layer_is_used_where_it_has_one():
    traces = attention_traces()
    assert "nn.MultiheadAttention(4, 2)" in traces["causal"].script("PyTorch").text
    assert "MultiheadAttention model(" in traces["seeded"].script("C++").text
    assert "nn.TransformerEncoderLayer(" in traces["positions"].script("PyTorch").text
    assert "scaled_dot_product_attention(" in traces["dot"].script("PyTorch").text


@pytest.mark.parametrize("layer", [attention(dropout=0.5), block().train(), nnviz.Dropout(seed=2)])
def test_a_seed_repeats_dropout_and_a_note_says_where_it_cannot(layer, tmp_path):
    trace = layer.clone().trace(noise(3, 2, 4))
    assert_close(trace.output, variables_of(trace.script("nnviz"), tmp_path)["output"])
    assert "draws other masks" in trace.script("PyTorch").text


def test_equations_that_are_written_out_use_the_recorded_mask(tmp_path):
    trace = attention(dropout=0.5, scaled=False).trace(noise(3, 2, 4))
    assert_close(trace.output, variables_of(trace.script("PyTorch"), tmp_path)["output"])
    assert "other masks" not in trace.script("PyTorch").text
