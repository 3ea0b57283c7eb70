"""Capturing a live Keras model, held to Keras."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import nnviz

pytestmark = [
    pytest.mark.slow,
    pytest.mark.filterwarnings("ignore:Layer .* with a mask attached"),
    pytest.mark.filterwarnings("ignore::DeprecationWarning"),
]


def assert_close(ours, theirs):
    np.testing.assert_allclose(ours, theirs, rtol=1e-5, atol=1e-5)


def assert_same_output(run, model, keras_kit, *args):
    ours, theirs = (keras_kit.keras.tree.flatten(each) for each in (run.output, model(*args)))
    for mine, wanted in zip(ours, theirs, strict=True):
        assert_close(mine, wanted.detach().numpy())


@settings(max_examples=40)
@given(data=st.data())
def test_a_recurrent_layer_opens_whatever_it_returns(keras_kit, data):
    keras, layers = keras_kit.keras, keras_kit.layers
    name = data.draw(st.sampled_from(["LSTM", "GRU", "SimpleRNN"]))
    options = {key: data.draw(st.booleans()) for key in ("return_sequences", "return_state")}
    options |= {"reset_after": data.draw(st.booleans())} if name == "GRU" else {}
    way = data.draw(st.sampled_from(["forward", "backward", "concat", "sum", "ave", "mul", None]))
    is_masked, has_state = data.draw(st.booleans()), data.draw(st.booleans())
    x = keras_kit.X.copy()
    x[0, : 4 if way == "backward" else 0] = x[0, 11 if way == "backward" else 7 :] = 0

    layer = getattr(layers, name)(3, go_backwards=way == "backward", name="ours", **options)
    count = 2 if name == "LSTM" else 1
    if way not in ("forward", "backward"):
        layer, count = layers.Bidirectional(layer, merge_mode=way, name="ours"), 2 * count
    inputs = [keras.Input((11, 4)), *(keras.Input((3,)) for _ in range(count if has_state else 0))]
    mask = keras.ops.any(keras.ops.not_equal(inputs[0], 0), axis=-1) if is_masked else None
    model = keras_kit.randomised(
        keras.Model(inputs, layer(inputs[0], mask=mask, initial_state=inputs[1:] or None))
    )
    given = [x, *(x[:, n, :3] + 1 for n in range(len(inputs) - 1))]

    # A hook that changes nothing still makes the model go on with nnviz's numbers.
    for hooks in None, {"ours": {"hidden": lambda event: event.value}}:
        run = nnviz.capture(model, given, hooks=hooks)
        assert run["ours"].lengths == [7 if is_masked else 11, 11]
        assert_same_output(run, model, keras_kit, given)


@settings(max_examples=25)
@given(data=st.data())
def test_a_convolution_opens(keras_kit, data):
    model = keras_kit.model_of(data.draw(keras_kit.convolutions())())
    run = nnviz.capture(model, keras_kit.X)
    assert run.layers["ours"].is_opened
    assert_close(run["ours"].output.transpose(0, 2, 1), keras_kit.output_of(model))


def test_time_is_followed_through_causal_convolutions(keras_kit):
    stack = [
        keras_kit.layers.Conv1D(11, 2, padding="causal", activation=name, name=name)
        for name in ("gelu", "relu")
    ]
    run = nnviz.capture(keras_kit.model_of(*stack), keras_kit.X)
    assert list(run) == ["gelu/linear", "gelu", "relu"]
    assert run.layers["relu"].clock.spans.tolist() == [[max(t - 2, 0), t] for t in range(11)]


def language_model(keras_kit):
    layers = keras_kit.layers
    stack = [
        layers.Embedding(9, 4, mask_zero=True, name="embedding"),
        layers.Dropout(0.5, name="dropout"),
        layers.LSTM(3, name="lstm"),
        layers.Dense(5, activation="relu", name="hidden"),
        layers.Dense(2, activation="softmax", name="head"),
    ]
    return keras_kit.randomised(
        keras_kit.keras.Sequential([keras_kit.keras.Input((None,)), *stack])
    )


def test_a_whole_model_is_a_run_like_any_other(keras_kit, tmp_path):
    model, ids = language_model(keras_kit), np.array([[3, 1, 4, 1, 5]])
    run = nnviz.capture(model, ids, tokens="abcde", labels=["no", "yes"])
    assert list(run) == ["embedding", "dropout", "lstm", "hidden", "head/linear", "head"]
    assert_close(run["head"].output, keras_kit.output_of(model, ids))
    assert_close(run.belief()[2], keras_kit.output_of(model, ids[:, :3])[0])
    forced = run.force("lstm", "forget_gate", 1)
    assert len(run.silence_units("head/linear").trials) == 2
    run.save(tmp_path / "run.nnviz")
    assert_close(nnviz.load(tmp_path / "run.nnviz")["hidden"].output, run["hidden"].output)

    kernel, recurrent, bias = model.get_layer("lstm").get_weights()
    bias[3:6] = 50
    model.get_layer("lstm").set_weights([kernel, recurrent, bias])
    assert_close(forced.output, keras_kit.output_of(model, ids))


def test_the_belief_applies_a_dense_layers_relu_at_every_step(keras_kit):
    keras, layers = keras_kit.keras, keras_kit.layers
    stack = [layers.SimpleRNN(1), layers.Dense(1, activation="relu"), layers.Dense(2)]
    model = keras.Sequential([keras.Input((None, 1)), *stack])
    model.set_weights([np.ones_like(each) * (each.ndim - 1) for each in model.get_weights()])
    x = np.array([[[-0.2], [-0.3], [1]]], np.float32)  # Only the last step is positive.
    wanted = [model(x[:, : t + 1])[0].detach().numpy() for t in range(3)]
    assert_close(nnviz.capture(model, x).belief(), wanted)


def test_other_maths_leaves_a_box(keras_kit):
    class Doubled(keras_kit.layers.GRU):
        def call(self, sequences, initial_state=None, mask=None, training=False):
            return 2 * super().call(sequences)

    hard = keras_kit.layers.LSTM(2, recurrent_activation="softplus", return_sequences=True)
    with pytest.warns(UserWarning, match="plain box") as warnings:
        nnviz.capture(keras_kit.model_of(hard, Doubled(2)), keras_kit.X)
    assert "softplus" in str(warnings[-2].message)
    assert "Doubled is a subclass" in str(warnings[-1].message)


def test_a_cell_in_a_loop_joins_into_one_trace(keras_kit):
    class Loop(keras_kit.keras.Model):
        def __init__(self):
            super().__init__()
            self.cell = keras_kit.layers.LSTMCell(3, name="cell")

        def call(self, x):
            states = [keras_kit.keras.ops.zeros((2, 3))] * 2
            for step in range(x.shape[1]):
                h, states = self.cell(x[:, step], states)
            return h

    wanted = keras_kit.output_of(model := Loop())
    hidden = nnviz.capture(model, keras_kit.X)["cell"].layer().hidden
    assert hidden.shape == (11, 2, 3)
    assert_close(hidden[-1], wanted)


def test_the_model_is_left_as_it_was_also_after_an_error(keras_kit):
    lstm = keras_kit.layers.LSTM(3, stateful=True, name="lstm")
    model = keras_kit.keras.Sequential([keras_kit.keras.Input(batch_shape=keras_kit.X.shape), lstm])
    model(keras_kit.X)
    run = nnviz.capture(model, keras_kit.X)
    assert run["lstm"].c_0.any()
    with pytest.raises(ZeroDivisionError, match=r"^division by zero$"):
        nnviz.capture(model, keras_kit.X, hooks={"lstm": {"cell": lambda event: 1 / 0}})
    assert "call" not in vars(lstm)
    assert_same_output(run, model, keras_kit, keras_kit.X)


def test_the_last_step_of_a_masked_layer_is_not_taken_for_padding(keras_kit):
    ids = keras_kit.keras.Input((3,), dtype="int32")
    words = keras_kit.layers.Embedding(9, 4, mask_zero=True)(ids)
    model = keras_kit.keras.Model(ids, keras_kit.layers.GRU(2, return_sequences=True)(words)[:, -1])
    run = nnviz.capture(model, x := np.array([[3, 1, 0], [2, 7, 1], [4, 0, 0]]))
    assert run.notes == []
    assert_close([run.prediction(row).values for row in range(3)], keras_kit.output_of(model, x))


def test_samples_of_one_step_each_are_rows(keras_kit):
    keras, x = keras_kit.keras, keras_kit.X[0, :, None]
    model = keras.Sequential([keras.Input((1, 4)), keras.layers.GRU(3), keras.layers.Dense(2)])
    run = nnviz.capture(model, x)
    assert_close([run.prediction(row).values for row in range(11)], keras_kit.output_of(model, x))


def test_a_repeated_vector_starts_a_decoders_own_steps(keras_kit):
    layers = keras_kit.layers
    decoder = layers.GRU(4, return_sequences=True, name="decoder")
    model = keras_kit.model_of(
        layers.GRU(3), layers.RepeatVector(11), decoder, layers.Dense(3, activation="softmax")
    )
    run, wanted = nnviz.capture(model, keras_kit.X, labels="abc"), keras_kit.output_of(model)[1]
    assert_close(run.prediction(1).values, wanted[-1])
    assert run.prediction(1).sequence == ["abc"[n] for n in wanted.argmax(1)]
    assert run.layers["decoder"].clock.has_own_steps
    assert run.belief() is None


def test_a_layer_under_time_distributed_opens_with_every_sentence_as_a_row(keras_kit):
    keras, layers, x = keras_kit.keras, keras_kit.layers, keras_kit.X[:, :9].reshape(2, 3, 3, 4)
    words = layers.GRU(2, name="words")
    model = keras.Sequential([keras.Input((3, 3, 4)), layers.TimeDistributed(words), layers.GRU(2)])
    run = nnviz.capture(model, x)
    assert_close(run["words"].h_n[0], keras_kit.output_of(words, x.reshape(6, 3, 4)))
    assert_close(run.prediction(1).values, keras_kit.output_of(model, x)[1])


def test_a_quantized_layer_is_listed(keras_kit):
    head = keras_kit.layers.Dense(2, name="head")
    model = keras_kit.model_of(keras_kit.layers.GRU(3), head)
    head.quantize("int8")
    with pytest.warns(UserWarning, match="'head' stays a plain box.*quantized"):
        run = nnviz.capture(model, keras_kit.X)
    assert_close(run["head"].output, keras_kit.output_of(model))
    assert "quantized_call" not in vars(head)
