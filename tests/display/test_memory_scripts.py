import pytest

from tests.support.memory_calls import memory_traces
from tests.support.oracle import assert_close
from tests.support.scripts import variables_of


@pytest.mark.parametrize("language", ["nnviz", "PyTorch"])
@pytest.mark.parametrize("name", memory_traces())
def test_a_script_repeats_the_call(name, language, tmp_path):
    trace = memory_traces()[name]
    script = trace.script(language)
    variables = variables_of(script, tmp_path)
    assert_close(trace.output, variables["output"])
    assert language == "nnviz" or "nnviz" not in script.text
    if name.startswith("linear"):
        assert_close(trace.state, variables["state"])
