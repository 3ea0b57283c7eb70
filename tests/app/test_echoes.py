"""An old value that comes back is dropped only if something else explains the request."""

import pytest

from nnviz.app import echoes


@pytest.mark.parametrize(
    ("value", "with_a_click", "seconds_later", "is_taken"),
    [
        ("preset", True, 0.2, False),
        ("preset", False, 0.2, True),
        ("preset", True, 60, True),
        ("zeros", True, 0.2, True),
    ],
)
def test_only_a_quick_repeat_beside_another_action_is_an_echo(
    monkeypatch, value, with_a_click, seconds_later, is_taken
):
    heard, taken = echoes.Echoes(), []
    monkeypatch.setattr(echoes.time, "monotonic", lambda: 0)
    heard.replaced("weights", "preset")
    monkeypatch.setattr(echoes.time, "monotonic", lambda: seconds_later)
    heard.change("weights", value, lambda: taken.append(value))
    if with_a_click:
        heard.action(lambda: None)()
    assert heard.decide() != is_taken
    assert taken == [value] * is_taken
