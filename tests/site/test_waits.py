"""What spares a visitor a wait: prebuilt links, and packs that come only when they are used."""

import builtins
import io
import json
import os
import shutil
import sys
from importlib import import_module

import pytest

from nnviz.site import ahead, command, openings
from nnviz.site.archives import zipped
from nnviz.site.host import Host
from nnviz.site.on_demand import LostDownloadError, Packs
from nnviz.views import visit
from nnviz.views.memory import Memory


@pytest.mark.parametrize(
    "link", ["gru?seed=2", "/gru/?seed=2", "https://a.example/b/gru/index.html?seed=2#c"]
)
def test_a_link_is_prebuilt_as_a_page_and_for_a_frame(link):
    files, rows = openings.frames(openings.teachers_openings([link], Memory), Memory)
    file_of = {query: name for page, query, name in rows if page == "gru"}
    for query, is_embedded in ("seed=2", False), ("seed=2&embed=1", True):
        frame = json.loads(files[file_of[query]])
        assert frame["toolbar"]["embedded"] == is_embedded
        assert file_of[frame["query"]] == file_of[query]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("# A\n\nlsmt/?t=1", "names no page"),
        ("lstm/?hidden_size=-1", "has a mistake.*hidden_size"),
        ("http://[", "is not a link"),
        ("gru\n" * 501, "The limit is 500"),
    ],
    ids=["page", "key", "address", "many"],
)
def test_a_bad_link_stops_the_build_before_it_writes(tmp_path, text, message):
    (tmp_path / "links.txt").write_text(text, "utf-16")
    with pytest.raises(SystemExit, match=message):
        command.main([str(tmp_path), "--links", str(tmp_path / "links.txt")])
    assert os.listdir(tmp_path) == ["links.txt"]


def test_a_pack_is_fetched_once_when_used_and_again_if_it_was_lost(tmp_path, monkeypatch):
    arrivals = {
        "code": [zipped({"packed_away.py": b"answer = 42"})],
        "weights": [b"<p>Log in</p>", zipped({"a.safetensors": b"weights"})],
    }
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "meta_path", [*sys.meta_path])
    monkeypatch.setattr(io, "open", io.open)
    monkeypatch.setattr(builtins, "open", open)
    pack_of = {"packed_away": "code", "a.safetensors": "weights"}
    Packs(tmp_path, pack_of, lambda name: arrivals[name].pop(0)).install()
    assert import_module("packed_away").answer == 42
    assert len(arrivals["weights"]) == 2
    with pytest.raises(LostDownloadError):
        (tmp_path / "a.safetensors").read_bytes()
    with open(tmp_path / "a.safetensors", "rb") as file:
        assert file.read() == (tmp_path / "a.safetensors").read_bytes() == b"weights"


def test_a_lost_pack_is_not_called_our_fault(monkeypatch):
    def lost(*_):
        raise LostDownloadError

    monkeypatch.setattr(visit, "resolve", lost)
    frame = json.loads(Host(Memory()).answer(json.dumps({"open": "gru", "query": ""})))
    assert "Check your connection" in frame["parts"]["view"]


def test_without_node_the_build_says_that_it_has_not_compiled(tmp_path, monkeypatch, capsys):
    monkeypatch.setenv("NNVIZ_CACHE", str(tmp_path))
    monkeypatch.setattr(shutil, "which", lambda _: None)
    assert ahead.compiled({"a.py": b""}) is None
    assert "Node.js is not installed" in capsys.readouterr().err
