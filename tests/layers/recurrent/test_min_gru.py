"""MinGRU against its equations, written in PyTorch."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import nnviz
from nnviz.display.scene import Position
from nnviz.learn.settings import Settings
from nnviz.learn.training.run import TrainingRun
from nnviz.views.blocks import Code
from tests.support.oracle import BACKWARD, assert_close, gradient_of, leaf, noise, torch
from tests.support.views import after_using, opened, played


def by_its_equations(options, weights, x, h_0, lengths, halved):
    """The output and h_n for (T, B, I). At step 1, `halved` becomes a constant of half."""
    finals = []
    for layer in range(options.num_layers):
        directions = []
        for end in [f"_l{layer}", f"_l{layer}_reverse"][: 1 + options.bidirectional]:
            sums = torch.nn.functional.linear(
                x, weights[f"weight_ih{end}"], weights.get(f"bias_ih{end}")
            )
            h, outputs = h_0[len(finals)], [None] * len(x)
            for t in range(len(x))[:: -1 if "reverse" in end else 1]:

                def hooked(name, value, t=t):
                    return value.detach() / 2 if (name, t) == (halved, 1) else value

                z, n = sums[t].chunk(2, dim=1)
                z, n = hooked("update_gate", z.sigmoid()), hooked("candidate", n)
                running = t < torch.tensor(lengths)[:, None]
                h = torch.where(running, hooked("hidden", (1 - z) * h + z * n), h)
                outputs[t] = h * running
            directions.append(torch.stack(outputs))
            finals.append(h)
        x = torch.cat(directions, dim=2)
    return x, torch.stack(finals)


@settings(max_examples=40)
@given(
    st.builds(
        nnviz.MinGRUOptions,
        st.just(2),
        st.just(3),
        st.integers(1, 2),
        st.booleans(),
        st.booleans(),
        st.just(0.0),
        st.booleans(),
    ),
    st.sampled_from([[4, 4], [2, 4]]),
    st.sampled_from([None, "update_gate", "candidate", "hidden"]),
)
def test_values_and_gradients_equal_autograds(options, lengths, halved):
    module = nnviz.MinGRU.from_options(options, seed=0, dtype="float64")
    if halved:
        module.register_gate_hook(halved, lambda e: e.value / 2 if e.step == 1 else None)
    x, h_0 = (
        noise(4, 2, 2, dtype="float64"),
        noise(*module.zero_states(2)["h_0"].shape, dtype="float64"),
    )
    weights = {name: leaf(each) for name, each in module.state_dict().items()}
    x_leaf, h_leaf = leaf(x), leaf(h_0)
    output, h_n = by_its_equations(options, weights, x_leaf, h_leaf, lengths, halved)
    ((output**2).sum() / 2 + h_n.sum()).backward()

    def laid_out(array):
        return array.swapaxes(0, 1) if options.batch_first else array

    trace = module.trace(laid_out(x), h_0, lengths)
    grads = module.backward(trace, trace.output, np.ones_like(h_0))
    assert_close(laid_out(trace.output), output)
    assert_close(trace.h_n, h_n)
    assert_close(laid_out(grads.input), x_leaf.grad, BACKWARD)
    assert_close(grads.h_0, gradient_of(h_leaf), BACKWARD)
    for name, weight in weights.items():
        assert_close(grads.parameters[name], weight.grad, BACKWARD)


def test_it_is_saved_under_its_two_keys(tmp_path):
    module, path = nnviz.MinGRU(2, 3, seed=0), tmp_path / "min.safetensors"
    module.save(path)
    for loaded in nnviz.load(path), *nnviz.read_checkpoint(path).values():
        assert list(loaded.state_dict()) == ["weight_ih_l0", "bias_ih_l0"]
        assert_close(loaded(noise(4, 2))[0], module(noise(4, 2))[0])


def test_it_learns_to_add_the_marked_values():
    run = TrainingRun(Settings.for_task("adding", cell="mingru"))
    run.advance(200)
    assert run.verdict().state == "learned"


def test_the_gru_page_plays_it_and_writes_its_pytorch_script():
    view = after_using(opened("gru?hidden_size=2&values=1,0,-1&tab=code"), "cell", "mingru")
    results = {}
    exec(after_using(view, "language", "pytorch").blocks(Code)[0].text, results)
    assert_close(played(view, "hidden"), results["output"][:, 0])
    total = view.trace.terms(Position((1,)))["candidate"]
    assert sum(term.value for term in total.terms(2, 0)) == pytest.approx(
        played(view, "candidate")[2, 1]
    )
