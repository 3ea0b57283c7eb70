"""The site's Python, without a browser or a download."""

import hashlib
import json
import os
import subprocess
from pathlib import Path

import numpy as np
import pytest
import safetensors.numpy

from nnviz.core.errors import UserError
from nnviz.learn.lessons import source
from nnviz.site import command, supplies
from nnviz.site.drawing import Drawing
from nnviz.site.host import Host
from nnviz.site.markdown import inline
from nnviz.site.stand_ins import safetensors_numpy
from nnviz.views import blocks, visit
from nnviz.views.actions import Actions
from nnviz.views.markdown import plain
from nnviz.views.memory import Memory
from nnviz.views.sharing import embed_snippet
from tests.support.views import after_using, opened


def asking(page, query=""):
    host = Host(Memory())

    def ask(**message):
        return json.loads(host.answer(json.dumps(message)))

    ask(open=page, query=query)
    return ask


def test_every_kind_of_block_can_be_drawn():
    # The toolbar's script listens for a clicker, which has nothing to draw.
    assert set(blocks.Block.__subclasses__()) - set(Drawing(Actions()).drawers) == {blocks.Clicker}


@pytest.mark.parametrize(
    ("markdown", "html"),
    [
        (":green[**a** [b]] c", '<span class="green"><strong>a</strong> [b]</span> c'),
        (":red-background[a\\]]", '<span class="red-background">a]</span>'),
        ("`:red[a]` :red[b x:y[0]", "<code>:red[a]</code> :red[b x:y[0]"),
        ("<b>a</b> [b](javascript:c)", "&lt;b&gt;a&lt;/b&gt; [b](javascript:c)"),
        (plain(":red[a] ![b](c) *d* &amp;"), ":\u2060red[a] ![b](c) *d* &amp;amp;"),
    ],
)
def test_markdown_has_colours_and_no_tags(markdown, html):
    assert inline(markdown) == html


def test_a_refused_value_stays_as_it_was_and_a_change_can_be_undone():
    ask = asking("lstm", "weights=latch")
    frame = ask(block="Control-hidden_size", value="-3")
    assert "It stays as it was." in frame["parts"]["notices"]
    assert "hidden_size=1" in frame["query"]
    frame = ask(block="Control-hidden_size", value="5", looking="t=7")
    assert "weights=random" in frame["query"]
    assert "data-undo" in frame["parts"]["notices"]
    assert {"weights=latch", "t=7"} <= set(ask(undo=True)["query"].split("&"))


def test_a_fault_of_ours_shows_its_link_and_the_next_view_works(monkeypatch):
    ask = asking("gru")
    with monkeypatch.context() as patch:
        patch.setattr(visit, "resolve", lambda *_: 1 / 0)
        shown = ask(open="lstm", query="t=3")["parts"]["view"]
    assert "our fault" in shown
    assert "lstm/?t=3" in shown
    assert ask(open="gru", query="")["player"]


def test_an_embedded_view_has_no_controls_and_stays_embedded():
    view = opened("lstm?weights=latch&embed=1")
    assert not view.blocks(blocks.Control)
    assert view.blocks(blocks.Player)
    assert after_using(opened("lessons?lesson=lstm&embed=1"), "Next").embedded
    snippet = embed_snippet('http://a.example/lstm/?present=1&text="><b>')
    assert 'src="http://a.example/lstm/?text=%22%3E%3Cb%3E&amp;embed=1"' in snippet
    assert 'title="LSTM in nnviz"' in snippet
    assert 'title="nnviz"' in embed_snippet("http://a.example/week3/")


def test_the_stand_in_and_safetensors_read_each_others_files():
    kinds = "bool", "int8", "uint16", "int64", "float16", "float32", "float64"
    arrays = {kind: np.arange(3).astype(kind).reshape(1, 3) for kind in kinds}
    arrays |= {"none": np.zeros((0, 2)), "one": np.array(2.5)}
    for writer, reader in (
        (safetensors_numpy, safetensors.numpy),
        (safetensors.numpy, safetensors_numpy),
    ):
        data = writer.save(arrays, {"about": "é"})
        read = reader.load(data)
        assert read.keys() == arrays.keys()
        for name, array in arrays.items():
            np.testing.assert_array_equal(read[name], array, strict=True)
    for damaged in data[:-1], data[:20], b"":
        with pytest.raises(safetensors_numpy.SafetensorError):
            safetensors_numpy.load(damaged)


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("week.txt", "nnviz lesson 1\ntitle: A\nstep: B\nview: lsmt\nsay: C", "Did you mean lstm"),
        ("GRU.txt", source("gru"), "'gru' is taken"),
        ("a.nnviz", "Some words", "a.nnviz: This is not a run"),
        ("index.html", "Someone's own page", "would be lost"),
    ],
    ids=["mistake", "name", "run", "folder"],
)
def test_the_command_refuses_before_it_writes(tmp_path, name, text, message):
    (tmp_path / name).write_text(text, "utf-8")
    flag = "--run" if name.endswith(".nnviz") else "--lesson"
    with pytest.raises(SystemExit, match=message):
        command.main([str(tmp_path), flag, str(tmp_path / name)])
    assert os.listdir(tmp_path) == [name]


def test_a_supply_is_checked_cached_and_explained_when_offline(tmp_path, monkeypatch):
    supply = supplies.Supply("a==1", "a-1.whl", hashlib.sha256(b"right").hexdigest())
    monkeypatch.setenv("NNVIZ_CACHE", str(tmp_path))
    arrivals = [None, b"wrong", b"right", b"right"]

    def pip(words, **_):
        if data := arrivals.pop(0):
            Path(words[words.index("--dest") + 1], supply.file_name).write_bytes(data)
        return subprocess.CompletedProcess(words, 0 if data else 1, "", "no route")

    monkeypatch.setattr(subprocess, "run", pip)
    with pytest.raises(UserError, match=r"no route\nTry again when you are online"):
        supplies.fetched(supply)
    with pytest.raises(UserError, match="SHA-256"):
        supplies.fetched(supply)
    supplies.fetched(supply).write_bytes(b"damaged")
    assert [supplies.fetched(supply).read_bytes() for _ in range(2)] == [b"right"] * 2
