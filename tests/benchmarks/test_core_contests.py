import pytest

pytest.importorskip("torch")

from benchmarks import core

CONTESTS = list(core.contests())


@pytest.mark.parametrize("contest", CONTESTS, ids=lambda each: f"{each.work} {each.against}")
def test_both_sides_of_a_contest_compute_the_same(contest):
    core.check_agreement(contest)


def test_sides_that_differ_are_refused():
    contest = CONTESTS[0]
    skewed = contest._replace(theirs=lambda: [each + 1e-3 for each in contest.theirs()])
    with pytest.raises(AssertionError):
        core.check_agreement(skewed)
