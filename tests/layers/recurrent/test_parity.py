import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import nnviz
from tests.support import oracle
from tests.support.oracle import (
    BACKWARD,
    as_state,
    assert_all_close,
    assert_close,
    expected,
    gradient_of,
    leaf,
    noise,
    parts,
    torch,
)
from tests.support.strategies import CELLS, STACKS, recurrent_cases

pytestmark = pytest.mark.filterwarnings("ignore:LSTM with projections")


def traced(case):
    if case.module.name() in CELLS:
        return case.module.unroll(case.x, case.state)
    return case.module.trace(case.x, case.state, case.lengths)


def present(*arrays):
    return [array for array in arrays if array is not None]


@pytest.mark.parametrize("name", STACKS + CELLS)
@settings(max_examples=60)
@given(data=st.data())
def test_forward_and_backward_equal_pytorchs(name, data):
    module, x, state, lengths = case = data.draw(recurrent_cases(name))
    twin, x_leaf, state_leaves = oracle.twin_of(module), leaf(x), [leaf(s) for s in parts(state)]
    wanted = oracle.run(twin, x_leaf, state_leaves, lengths)
    trace = traced(case)
    assert_all_close(present(trace.output, trace.h_n, trace.c_n), wanted)
    if name in STACKS:
        output, final = module(x, state, lengths=lengths)
        assert_all_close([output, *parts(final)], wanted)

    scored = wanted if data.draw(st.booleans(), label="grad_state") else wanted[:1]
    weights = [noise(*each.shape, seed=i, dtype=x.dtype) for i, each in enumerate(scored)]
    torch.autograd.backward(scored, [torch.tensor(each) for each in weights])
    grads = module.backward(trace, weights[0], as_state(weights[1:]))
    assert_close(grads.input, x_leaf.grad, BACKWARD)
    if state is not None:
        assert_all_close(parts(grads.state), [each.grad for each in state_leaves], BACKWARD)
    assert list(grads.parameters) == list(twin.state_dict())
    for key, parameter in twin.named_parameters():
        assert_close(grads.parameters[key], gradient_of(parameter), BACKWARD)
        assert_close(getattr(module, key).grad, gradient_of(parameter), BACKWARD)


@pytest.mark.parametrize("name", CELLS)
@settings(max_examples=25)
@given(data=st.data())
def test_one_step_of_a_cell_equals_pytorchs(name, data):
    cell, xs, state, _ = data.draw(recurrent_cases(name))
    x_leaf, state_leaves = leaf(xs[0]), [leaf(part) for part in parts(state)]
    wanted = parts(oracle.twin_of(cell)(x_leaf, as_state(state_leaves)))
    assert_all_close(parts(cell(xs[0], state)), wanted)
    trace = cell.trace(xs[0], state)
    assert_all_close(present(trace.output, trace.c_n), wanted)
    assert trace.layer().hidden.shape == (1, len(xs[0]) if xs.ndim == 3 else 1, cell.hidden_size)

    wanted[0].sum().backward()
    grads = cell.backward(trace, np.ones_like(trace.output))
    assert_close(grads.input, x_leaf.grad, BACKWARD)
    if state is not None:
        assert_all_close(parts(grads.state), [each.grad for each in state_leaves], BACKWARD)


def row_by_row(case):
    """For each batch row, its length and the wires of each layer and direction, after backward."""
    module, x, state, lengths = case
    twin, options = oracle.twin_of(module), module.options
    directions = [False, True][: 1 + options.bidirectional]
    x = x[:, None] if x.ndim == 2 else x.swapaxes(0, 1) if options.batch_first else x
    start = parts(state) or [np.zeros_like(each) for each in expected(module, case.x)[1:]]
    start = [torch.tensor(each if each.ndim == 3 else each[:, None]) for each in start]
    for row in range(x.shape[1]):
        length, found = lengths[row] if lengths else len(x), {}
        below = torch.tensor(x[:length, row : row + 1])
        for layer in range(options.num_layers):
            for reverse in directions:
                initial = [each[len(found), row : row + 1] for each in start]
                found[layer, reverse] = oracle.step_by_step(twin, below, initial, layer, reverse)
            below = torch.cat([torch.stack(found[layer, way]["hidden"]) for way in directions], 2)
        below.square().sum().backward()
        yield row, length, found


@pytest.mark.parametrize("name", STACKS)
@settings(max_examples=20)
@given(data=st.data())
def test_every_gate_and_each_steps_gradient_equal_a_pytorch_loop(name, data):
    case = data.draw(recurrent_cases(name))
    trace, kind = traced(case), case.module.kind
    grads = case.module.backward(trace, 2 * trace.output)
    for row, length, found in row_by_row(case):
        for place, wires in found.items():
            steps = trace.layer(*place)
            values = {each: getattr(steps, each) for each in kind.quantities}
            values |= {f"pre_{gate.name}": steps.pre_activation(gate.name) for gate in kind.gates}
            for quantity, value in values.items():
                assert_close(value[:length, row], torch.cat(wires[quantity]))
                np.testing.assert_equal(value[length:, row], 0 if quantity == "hidden" else np.nan)
            for state in kind.states:
                grad = getattr(grads.layer(*place), state.name)
                wanted = torch.cat([gradient_of(each) for each in wires[state.name]])
                assert_close(grad[:length, row], wanted, BACKWARD)
                assert not grad[length:, row].any()


@pytest.mark.parametrize("name", STACKS)
def test_what_lies_past_a_length_changes_nothing(name):
    module = getattr(nnviz, name)(2, 3, 2, bidirectional=True, seed=0)
    clean, lengths = noise(5, 2, 2), [2, 4]
    dirty = clean.copy()
    dirty[2:, 0], dirty[4:, 1] = np.nan, np.inf
    trace = module.trace(dirty, lengths=lengths)
    twin = oracle.twin_of(module)
    wanted = oracle.run(twin, leaf(clean), lengths=lengths)[0]
    assert_close(trace.output, wanted)
    wanted.sum().backward()
    grads = module.backward(trace, np.where(np.isfinite(dirty[:, :, :1]), np.ones(6), np.nan))
    assert_all_close(grads.parameters.values(), [p.grad for p in twin.parameters()], BACKWARD)


def test_half_a_state_or_half_its_gradient_may_be_left_out():
    lstm, x, c = nnviz.LSTM(2, 3, seed=0), noise(4, 2, 2), noise(1, 2, 3)
    trace, x_leaf = lstm.trace(x, (None, c)), leaf(x)
    wanted = oracle.run(oracle.twin_of(lstm), x_leaf, [leaf(0 * c), leaf(c)])
    assert_close(trace.output, wanted[0])
    wanted[2].sum().backward()
    grads = lstm.backward(trace, 0 * trace.output, (None, np.ones_like(c)))
    assert_close(grads.input, x_leaf.grad, BACKWARD)


def test_a_state_of_two_layers_may_be_nested_tuples():
    gru, x, state = nnviz.GRU(1, 2, 2, seed=0), noise(3, 1), ((0.5, 1.0), (-1.0, 0.25))
    assert_all_close(gru(x, state), expected(gru, x, np.float32(state)))


def test_a_run_that_explodes_raises_no_warning():
    rnn = nnviz.RNN(1, 2, 2, "relu", dropout=0.5, seed=0)
    rnn.weight_ih_l0, rnn.weight_hh_l0 = [[1], [1]], [[1e10, 1], [1, 1e10]]
    trace = rnn.trace(np.ones((20, 1)))
    assert np.isinf(trace.layer(0).hidden[-1]).all()
    assert not np.isfinite(rnn.backward(trace, trace.output).parameters["weight_hh_l1"]).all()


def test_gradients_that_add_up_past_the_largest_float_raise_no_warning():
    linear = nnviz.Linear(1, 1)
    for _ in range(2):
        linear.backward(linear.trace([1.0]), [3e38])
    assert linear.bias.grad == np.inf
