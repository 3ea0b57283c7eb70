"""What release a4194c3 promised: its names, its files, its lessons and its links.

The files in data/ are never written again. A later release adds files of its own: record.json is
a student's record from 178823c, which tests/views/test_student_record.py opens.
"""

import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import nnviz
from nnviz.views.pages.lessons import read_lesson
from tests.release.describing import public_names
from tests.support.views import opened, said

DATA = Path(__file__).with_name("data")
NAMES, MODULES, LESSONS, LINKS = (
    json.loads((DATA / f"{name}.json").read_text("utf-8"))
    for name in ("names", "modules", "lessons", "links")
)


def test_every_public_name_takes_the_arguments_that_it_took():
    today = public_names()
    for name, released in NAMES.items():
        assert today[name][: len(released)] == released, name
        for added, kind, default in today[name][len(released) :]:
            assert default is not None or kind.startswith("VAR_"), f"{name} now needs {added}"


def test_what_the_manual_told_people_to_import_or_run_is_there():
    """The program has had the changelog's upgrade step for `Run`."""
    program = """
from nnviz.learn.settings import Settings
from nnviz.learn.training.run import TrainingRun
from nnviz.learn.trained import rebuild

run = TrainingRun(Settings.for_task("first_bit", cell="lstm", length=50, seed=0))
run.advance(1)
print(run.verdict().text)
"""
    printed = subprocess.check_output(
        [sys.executable, "-c", program], cwd=DATA.parents[2], text=True
    )
    assert printed.startswith("Not learned yet.")


@pytest.mark.parametrize("name", MODULES)
def test_a_saved_module_opens_whole(name):
    module, released = nnviz.load(DATA / "modules" / f"{name}.safetensors"), MODULES[name]
    assert type(module) is getattr(nnviz, name)
    assert (repr(module), module.training) == (released["repr"], released["training"])
    sizes = {key: np.abs(value).sum() for key, value in module.state_dict().items()}
    assert sizes == pytest.approx(released["state"], abs=1e-4)
    if "input" in released:
        result = module(released["input"])
        output = result[0] if isinstance(result, tuple) else result
        np.testing.assert_allclose(output, released["output"], atol=1e-5)


def assert_shows(today, released):
    assert today["link"].items() >= released["link"].items()
    assert (today["warnings"], today.get("player")) == (
        released["warnings"],
        released.get("player"),
    )
    for name, numbers in released["numbers"].items():
        assert today["numbers"][name] == pytest.approx(numbers, rel=2e-4, abs=1e-4), name


@pytest.fixture(scope="module")
def shown_today():
    """What each link shows, from a process in which Streamlit cannot be imported."""
    command = [sys.executable, "-m", "tests.release.opening", *LINKS]
    return json.loads(subprocess.check_output(command, cwd=DATA.parents[2]))


# The home page is a shop window: its address lasts, but what it displays may change.
@pytest.mark.parametrize("link", [link for link in LINKS if link != "home"])
def test_a_link_shows_what_it_showed_with_no_streamlit(shown_today, link):
    released = LINKS[link]
    if "updates=" in link or "weights=run_" in link:  # Training does not promise its last digits.
        assert shown_today[link]["numbers"].keys() >= released["numbers"].keys()
        released = released | {"numbers": {}}
    assert_shows(shown_today[link], released)


@pytest.mark.parametrize(
    ("link", "verdict"),
    [
        ("task=first_bit&cell=gru&updates=100", "Learned"),
        ("task=adding&cell=lstm&hidden_size=4&length=10&updates=20&at=15", "Not learned yet"),
        ("task=first_bit&cell=rnn&learning_rate=10&updates=20", "Diverged"),
    ],
)
def test_a_training_link_has_the_verdict_that_178823c_gave_it(link, verdict):
    assert f"[**{verdict}" in said(opened(f"train?{link}"))


@pytest.mark.filterwarnings("ignore:dropout=")
@pytest.mark.parametrize("name", LESSONS)
def test_a_lesson_file_is_marked_as_it_was(name):
    lesson = read_lesson((DATA / "lessons" / f"{name}.txt").read_bytes(), name).content
    for number, released in enumerate(LESSONS[name], 1):
        worked = lesson.worked_out(number)
        assert worked.say == released["say"]
        assert [each.holds for each in worked.choices] == released["right"]
        assert [each.reply for each in worked.choices] == released["replies"]
        assert worked.starts == pytest.approx(released["starts"], abs=1e-4)
