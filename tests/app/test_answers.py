"""Which of a request's values a person chose follows from the answer that they had on screen."""

import pytest

from nnviz.app.answers import Answers


def answers_that_gave(*values):
    """The browser has shown the first of these answers. It also returns their numbers."""
    answers, numbers = Answers(), []
    for value in values:
        answers.give("weights", value)
        numbers.append(answers.next_number())
    answers.browser_has_shown(numbers[0])
    return answers, numbers


def test_a_replaced_value_is_an_echo_until_its_replacement_is_on_screen():
    answers, numbers = answers_that_gave("preset", "random")
    assert [answers.is_a_change("weights", "preset") for _ in range(3)] == [False] * 3
    answers.browser_has_shown(numbers[1])
    assert answers.is_a_change("weights", "preset")


def test_a_person_can_go_back_and_forth_while_an_answer_is_on_its_way():
    answers, numbers = answers_that_gave("preset", "random")
    assert all(answers.is_a_change("weights", each) for each in ("zeros", "preset"))
    # That answer then overwrites their choice on screen, so the widget needs it again.
    assert not answers.will_show("weights", "preset")
    answers.browser_has_shown(numbers[1])
    assert not answers.is_a_change("weights", "random")


def test_a_number_from_before_a_restart_confirms_nothing():
    _, (old,) = answers_that_gave("preset")
    answers, _ = answers_that_gave("preset")
    answers.browser_has_shown(old)
    assert not answers.all_shown


@pytest.mark.parametrize("distance", [-1000, 1000])
def test_another_sessions_number_may_be_lower_or_higher(distance):
    answers, numbers = answers_that_gave("preset", "random")
    answers.browser_has_shown(numbers[0] + distance)
    assert not answers.is_a_change("weights", "preset")
    assert not answers.all_shown
