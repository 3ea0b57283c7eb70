import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import nnviz
from tests.support.oracle import (
    assert_close,
    assert_pools_like_pytorch,
    leaf,
    noise,
    torch,
    twin_of,
)
from tests.support.views import opened, played

# Each pool, with the options that the other lacks.
OWN_OPTIONS = {
    "MaxPool1d": {"dilation": st.integers(1, 3)},
    "AvgPool1d": {"count_include_pad": st.booleans()},
}
each_pool = pytest.mark.parametrize("name", OWN_OPTIONS)


@st.composite
def pools(draw, name):
    size = draw(st.integers(1, 5))
    return getattr(nnviz, name)(
        size,
        stride=draw(st.none() | st.integers(1, 4)),
        padding=draw(st.integers(0, size // 2)),
        ceil_mode=draw(st.booleans()),
        **draw(st.fixed_dictionaries(OWN_OPTIONS[name])),
    )


@each_pool
@settings(max_examples=200)
@given(st.data(), st.sampled_from([(2, 2), (2,)]), st.integers(1, 14), st.booleans())
def test_forward_backward_and_terms_equal_pytorchs(name, data, rows, length, with_ties):
    x = noise(*rows, length, dtype="float64")
    assert_pools_like_pytorch(data.draw(pools(name)), x.round() if with_ties else x)


@pytest.mark.parametrize(
    "pool", [nnviz.MaxPool1d(4), nnviz.LPPool1d(np.inf, 4), nnviz.LPPool1d(-np.inf, 4)], ids=repr
)
def test_the_gradient_of_a_window_with_nans_is_pytorchs(pool):
    x = leaf([[1, np.nan, np.nan, 2, 3, -4, 1, 1]])
    twin_of(pool)(x).sum().backward()
    assert_close(pool.backward(pool.trace(x), np.ones((1, 2))).input, x.grad)


@each_pool
def test_it_is_saved_and_copied_from_pytorch_inside_a_sequential(name, tmp_path):
    theirs, x = torch.nn.Sequential(getattr(torch.nn, name)(3, 2, 1, ceil_mode=True)), noise(2, 8)
    nnviz.from_torch(theirs).save(tmp_path / "pool.safetensors")
    trace = nnviz.load(tmp_path / "pool.safetensors").trace(x)
    assert_close(trace.output, theirs(torch.tensor(x)))
    assert trace.receptive_field(1) == [1, 2, 3]


@pytest.mark.parametrize(("kind", "wanted"), [("maxpool", [1, -2]), ("avgpool", [-1, -3])])
def test_it_is_a_layer_on_the_stack_page(kind, wanted):
    view = opened(f"stack?layers={kind}:2:2&values=1,-3,-2,-4")
    assert played(view, "output").ravel().tolist() == wanted


@each_pool
def test_too_much_padding_is_refused(name):
    with pytest.raises(nnviz.UserError, match="at most half of kernel_size"):
        getattr(nnviz, name)(3, padding=2)
