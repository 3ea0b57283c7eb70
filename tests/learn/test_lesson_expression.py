import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import nnviz
from nnviz.learn.lessons.expression import MOST_VALUES, Scope

X = np.array([[1.0, -2.0], [3.0, 4.0], [5.0, np.nan]])
SCOPE = Scope({"x": X, "n": 7, "big": np.zeros(MOST_VALUES + 1)}, {"n": 2})


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ("x[1, 0] + 2 * x[0, -1] ** 2", "11"),
        ("x[:2, 0] / 4", "[0.25, 0.75]"),
        ("x[::-1, 0]", "[5, 3, 1]"),
        ("shape(x)", "(3, 2)"),
        ("n - before(n)", "5"),
        ("3 × 2 − 7", "−1"),
        ("sum(x > 1)", "3"),
        ("mean(abs(x[0]))", "1.5"),
        ("max([n, len(x)])", "7"),
        ("sigmoid(2)", "0.881"),
        ("x[2, 1]", "NaN"),
        ("0.5 ** 99", "1.6×10⁻³⁰"),
        ("round(0.5 ** 10, 3)", "0.001"),
        ("round(-0.5 ** 99, 3)", "0"),
        ("round(x[0] * 1.3)", "[1, −3]"),
        ("100", "100"),
        ("-0", "0"),
        ("9 ** 9 ** 9 ** 9", "inf"),
        ("1 / 0", "inf"),
        ("big[5]", "0"),
        ("1 < n < 5", "False"),
        ("shape(x) == (3, 2) and not x[0] == [1, 2]", "True"),
        ("shape(x) != (3, 2, 1)", "True"),
        ("close(x[0], [1, -2.0005]) or missing", "True"),
        ("close(x[0], [1, -2, 0])", "False"),
        ("close(x[2], x[2], 9)", "False"),
    ],
)
def test_values(text, shown):
    assert SCOPE.filled(f"{{{{{{{text}}}}}}}") == f"{{{shown}}}"


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("x.shape", "do not have"),
        ("'a' * 9", "do not have"),
        ("[n for n in x]", "do not have"),
        ("(lambda: 1)()", "do not have"),
        ("max(x, axis=0)", "do not have"),
        ("x[:, None]", "do not have"),
        ("open(1)", "no function open"),
        ("sigmod(1)", "Did you mean sigmoid"),
        ("bigg > 1", "Did you mean big"),
        ("n = 7", "compare with =="),
        ("x[9, 0] > 0", "out of bounds"),
        ("x[0.5] > 0", "whole number"),
        ("x + x[0]", "shapes .* differ"),
        ("[x, x]", "one number"),
        ("abs(x, x)", "cannot be worked out"),
        ("max(big) > 0", "up to 100,000"),
        ("x > 0", "one yes or no"),
        ("n", "one yes or no"),
        ("x[0, 0] > 0,5", "one yes or no"),
        ("1+" * 200 + "1", "at most 300"),
    ],
)
def test_refusals(text, cause):
    with pytest.raises(ValueError, match=cause):
        SCOPE.holds(text)


WORDS = "x n 0 1 -1 0.5 1e999 [ ] ( ) , : + ** == < not and max( len( close( shape( before("


@given(st.lists(st.sampled_from(WORDS.split()), min_size=1, max_size=8))
def test_any_text_gives_a_value_or_a_message(words):
    assert SCOPE.filled(f"{{{' '.join(words)}}}", unknown="?")


def test_names_follow_pytorch():
    torch = pytest.importorskip("torch")
    torch.manual_seed(0)
    theirs = torch.nn.GRU(1, 2, num_layers=2, bidirectional=True)
    x = torch.randn(5, 1, 1)
    output, h_n = (each.detach().numpy() for each in theirs(x))
    facts = nnviz.from_torch(theirs).trace(x.numpy()).facts()
    assert facts["parameters"] == sum(each.numel() for each in theirs.parameters())
    np.testing.assert_allclose(facts["hidden"][-1], h_n[0, 0], atol=1e-6)
    np.testing.assert_allclose(facts["hidden_l1_reverse"], output[:, 0, 2:], atol=1e-6)
