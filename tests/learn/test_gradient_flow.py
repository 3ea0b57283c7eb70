import numpy as np
import pytest

from nnviz.learn import gradient_flow
from nnviz.learn.samples import values_of
from tests.support.oracle import leaf, step_by_step, torch, twin_of

X = values_of("noise")


def flow(cell, regime, seed, steps=100):
    layer = gradient_flow.build(cell, 1, **gradient_flow.REGIMES[regime], seed=seed)
    return layer, gradient_flow.flow(layer, X[:steps])


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize(
    ("regime", "fates"),
    [
        ("Vanish", ["vanishes"] * 3),
        ("Survive", ["vanishes", "survives", "survives"]),
        ("Explode", ["explodes"] * 3),
    ],
)
def test_each_button_does_what_it_says(regime, fates, seed):
    assert [flow(cell, regime, seed)[1].fate for cell in ("rnn", "gru", "lstm")] == fates


@pytest.mark.parametrize("cell", ["rnn", "gru", "lstm"])
def test_sizes_are_autograds_even_where_float32_would_be_zero(cell):
    layer, found = flow(cell, "Vanish", 0, 500)
    zeros = [torch.zeros(1, layer.hidden_size, dtype=torch.float64)] * 2
    wires = step_by_step(twin_of(layer), leaf(X[:500, None]), zeros)
    wires["hidden"][-1].sum().backward()
    wanted = [each.grad.norm().item() for each in wires[layer.kind.memory][::-1]]
    np.testing.assert_allclose(found.sizes, wanted, rtol=1e-8)
    assert 0 < found.sizes[-1] < 1e-50
    if cell == "lstm":
        product = torch.stack(wires["forget_gate"][-7:]).prod(0).mean().item()
        assert found.kept[7] == pytest.approx(product)


@pytest.mark.parametrize("both_ways", [False, True])
def test_the_influence_map_is_pytorchs_jacobian(both_ways):
    layer = gradient_flow.build("gru", 1, 1.0, 0.0, 0, both_ways)
    twin = twin_of(layer)
    jacobian = torch.autograd.functional.jacobian(lambda x: twin(x)[0].sum(1), leaf(X[:6]))
    found = gradient_flow.influence(layer, X[:6])
    np.testing.assert_allclose(found, jacobian.norm(dim=2), atol=1e-12)
    assert np.triu(found, 1).any() == both_ways
