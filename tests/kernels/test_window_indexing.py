import numpy as np
from hypothesis import assume, given, settings
from hypothesis import strategies as st

from nnviz.kernels.windows import reached_by
from tests.support.oracle import leaf, noise, torch, twin_of
from tests.support.strategies import convolutions


@settings(max_examples=30)
@given(convolutions(channels=1, dtype="float64"), st.integers(0, 11))
def test_an_input_reaches_the_outputs_that_it_moves_in_pytorch(conv, position):
    assume(conv.padding != "same")  # PyTorch warns of a copy
    x = leaf(noise(1, 12, dtype="float64"))
    moved = torch.autograd.functional.jacobian(twin_of(conv), x)[0, :, 0, position] != 0
    sources = conv.window(conv.options).sources(12)
    assert reached_by(sources, np.arange(12) == position).tolist() == moved.tolist()
