"""A build loses neither the site that was there nor a teacher's own page."""

import errno
import itertools
import os
import re
from pathlib import Path

import pytest

from nnviz.core.errors import UserError
from nnviz.site import build, command
from nnviz.site.publishing import ASSETS, publish
from tests.support.interrupting import interrupted_at_each_line

UNSEALED = (Path(__file__).parent / "data/unsealed_page.html").read_bytes()  # It is /lstm's.
OLD, NEW = "a" * 10, "b" * 10


def contents(folder):
    return {each: each.is_file() and each.read_bytes() for each in folder.rglob("*")}


def publish_as(folder, name, pages=("", "lstm", "gru")):
    pages = {folder / page / "index.html": name.encode() for page in pages}
    publish(folder / ASSETS / name, {"site.js": b"script", "site.css": b"style"}, pages)


def assert_every_page_works(folder):
    for page in folder.rglob("index.html"):
        assert len(os.listdir(folder / ASSETS / page.read_text())) == 2


@pytest.fixture
def old_site(tmp_path):
    publish_as(tmp_path, OLD, pages=("", "lstm"))
    (tmp_path / "notes.txt").write_text("mine")
    return tmp_path


@pytest.fixture
def quick_build(monkeypatch):
    """It has the real pages, and no downloads or opening views."""
    monkeypatch.setattr(build, "_code", lambda: {"site.js": os.urandom(8)})
    monkeypatch.setattr(build.bundle, "python_files", lambda _: {})
    monkeypatch.setattr(build.openings, "usual_openings", lambda *_: [])
    return build.build


@pytest.mark.parametrize("failing", range(5))
@pytest.mark.parametrize("stays_full", [False, True])
def test_a_full_disk_leaves_a_whole_site(old_site, monkeypatch, failing, stays_full):
    before, writes = contents(old_site), itertools.count()

    def fsync(_):
        if (number := next(writes)) == failing or (stays_full and number > failing):
            raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(os, "fsync", fsync)
    with pytest.raises(OSError, match="No space"):
        publish_as(old_site, NEW)
    assert_every_page_works(old_site)
    # On a disk that stays full, a page that has been replaced cannot be put back.
    assert (contents(old_site) == before) == (not stays_full or failing < 3)


def test_ctrl_c_at_any_line_leaves_the_old_site_or_the_new(old_site):
    before = contents(old_site)
    for _ in interrupted_at_each_line(lambda: publish_as(old_site, NEW), "site/publishing.py"):
        assert_every_page_works(old_site)
        pages = [each.read_text() for each in old_site.rglob("index.html")]
        assert contents(old_site) == before or pages == [NEW] * 3
    assert os.listdir(old_site / ASSETS) == [NEW]
    assert (old_site / "notes.txt").read_text() == "mine"


def test_a_file_in_the_place_of_a_pages_folder_changes_nothing(tmp_path, quick_build):
    quick_build(tmp_path)
    (tmp_path / "train/index.html").unlink()
    (tmp_path / "train").rmdir()
    (tmp_path / "train").write_text("mine")
    before = contents(tmp_path)
    with pytest.raises(SystemExit, match=r"nnviz site: .*train"):
        command.main([str(tmp_path)])
    assert contents(tmp_path) == before


@pytest.mark.parametrize("ending", [b"\n", b"\r\n"])
def test_a_site_of_this_release_or_the_first_is_rebuilt_in_place(tmp_path, quick_build, ending):
    quick_build(tmp_path)
    (tmp_path / "lstm/index.html").write_bytes(UNSEALED)
    for page in tmp_path.rglob("index.html"):
        page.write_bytes(page.read_bytes().replace(b"\n", ending))
    quick_build(tmp_path)
    (name,) = os.listdir(tmp_path / ASSETS)
    assert all(name in page.read_text("utf-8") for page in tmp_path.rglob("index.html"))


@pytest.mark.parametrize(
    "own_page",
    [
        lambda _: b'<link rel="stylesheet" href="nnviz-assets/0123456789/site.css">My course',
        lambda _: b"",
        lambda built: built.replace(b"<main", b"<p>Week 3</p><main"),
        lambda built: built + b"<p>Week 3</p>\n",
        lambda _: re.sub(b"<title>.*</title>", b"<title>Week 3</title>", UNSEALED),
    ],
    ids=["a mention", "empty", "edited", "added to", "edited and unsealed"],
)
def test_a_teachers_page_is_never_overwritten(tmp_path, quick_build, own_page):
    quick_build(tmp_path)
    page = tmp_path / "index.html"
    page.write_bytes(own_page(page.read_bytes()))
    before = contents(tmp_path)
    with pytest.raises(UserError, match="would be lost"):
        quick_build(tmp_path)
    assert contents(tmp_path) == before
