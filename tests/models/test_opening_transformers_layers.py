"""The Conv1D of `transformers`, which is a Linear with its weight transposed."""

import pytest

import nnviz
from tests.support.oracle import assert_close, noise, torch

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore::DeprecationWarning")]


@pytest.fixture(scope="module")
def transformers():
    return pytest.importorskip("transformers")


@pytest.mark.parametrize("outputs", [3, 5])  # A square weight would hide a missing transpose.
def test_its_copy_is_a_linear(transformers, outputs):
    from transformers.pytorch_utils import Conv1D

    torch.manual_seed(0)
    layer, x = Conv1D(outputs, 3), noise(2, 4, 3)
    torch.nn.init.normal_(layer.bias)
    twin = nnviz.from_torch(layer)
    assert twin.options == nnviz.LinearOptions(3, outputs)
    assert_close(twin(x), layer(torch.tensor(x)))
