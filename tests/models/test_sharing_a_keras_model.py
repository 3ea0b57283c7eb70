"""A Keras model that several threads use at once, and a capture that Ctrl+C cuts short."""

import os

import numpy as np
import pytest

import nnviz
from tests.support.interrupting import interrupted_at_each_line
from tests.support.threads import in_a_thread, in_four_threads

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore::DeprecationWarning")]

INPUTS = list(np.random.default_rng(0).normal(size=(16, 1, 2, 2)).astype(np.float32))


@pytest.fixture
def model(keras_kit):
    keras, layers = keras_kit.keras, keras_kit.layers
    lstm, head = layers.LSTM(3, stateful=True, name="lstm"), layers.Dense(2, name="head")
    return keras.Sequential([keras.Input(batch_shape=(1, 2, 2)), lstm, head])


def from_rest(model, x):
    model.layers[0].reset_state()
    return model(x).detach().numpy()


def assert_untouched(model):
    assert not any("call" in vars(each) for each in model._flatten_layers())
    assert not any(each.value.any() for each in model.layers[0].states)


def test_threads_that_capture_one_model_get_its_results_and_leave_it_alone(model):
    runs = in_four_threads(lambda x: nnviz.capture(model, x), INPUTS)
    assert_untouched(model)
    for run, x in zip(runs, INPUTS, strict=True):
        assert list(run) == ["lstm", "head"]
        np.testing.assert_allclose(run.output, from_rest(model, x), atol=1e-6)


def test_another_threads_call_is_neither_recorded_nor_hooked_nor_undone(model):
    outputs = []

    def meanwhile(event):
        outputs.append(in_a_thread(model, INPUTS[1]))
        return 0 * event.value

    run = nnviz.capture(model, INPUTS[0], hooks={"head": {"output": meanwhile}})
    assert (list(run), run.output.any()) == (["lstm", "head"], False)
    assert model.layers[0].states[0].value.any()
    np.testing.assert_array_equal(outputs[0].detach().numpy(), from_rest(model, INPUTS[1]))


def test_ctrl_c_at_any_line_leaves_the_model_as_it_was(model):
    files = "borrowing.py", os.path.join("keras", "model.py")
    for _ in interrupted_at_each_line(lambda: nnviz.capture(model, INPUTS[0]), *files):
        assert_untouched(model)
    in_a_thread(model.layers[0].reset_state)
    model(INPUTS[0])  # This thread's assignments reach the model again.
    assert in_a_thread(lambda: model.layers[0].states[0].value.any())
