"""The app sends figures unchecked, so each kind is checked by Plotly here."""

import json
import re

import numpy as np
import plotly.graph_objects as go
import pytest

import nnviz
from nnviz.display.difference import difference_timeline
from nnviz.display.export import page_html
from nnviz.display.figure import enlarged, packed
from nnviz.display.scene import NO_NAMES, Position
from nnviz.layers.recurrent.figures import side_by_side_timeline
from nnviz.learn import gradient_flow
from nnviz.views.pages import gradient_figures

X = np.random.default_rng(0).standard_normal((9, 2, 6))
CHANNELS_FIRST = X.transpose(1, 2, 0)
TRACES = {
    "lstm": lambda: nnviz.LSTM(6, 3, 2, dropout=0.5, bidirectional=True, proj_size=1).trace(
        X, lengths=[4, 9]
    ),
    "gru cell": lambda: nnviz.GRUCell(6, 3, bias=False).trace(X[0, 0]),
    "rnn": lambda: nnviz.RNN(1, 3, nonlinearity="relu").trace(X[:, 0, :1] * 1e38),
    "conv": lambda: nnviz.Conv1d(6, 3, 2, padding=3, groups=3).trace(CHANNELS_FIRST),
    "pool": lambda: nnviz.LPPool1d(3, 2, 4, True).trace(CHANNELS_FIRST[0, :3]),
    "stack": lambda: nnviz.Sequential(nnviz.Conv1d(6, 3, 2), nnviz.ReLU()).trace(CHANNELS_FIRST),
}


def check(figure):
    go.Figure(figure)
    go.Figure(enlarged(figure))
    json.dumps(packed(figure), allow_nan=False)


@pytest.mark.parametrize("name", TRACES)
def test_timelines_are_valid_and_scenes_have_every_array_they_bind(name):
    trace, view = TRACES[name](), Position((0, 1, 2))
    check(trace.figure(view))
    scene = trace.scene(view, with_sums=True)
    bound = re.findall(r'data-(?:value|wire|level)="([^"]+)"|data-case="([^"]+)=\d+"', scene.html)
    assert bound
    assert {"".join(names) for names in bound} <= set(scene.arrays)
    assert all(len(each) in (1, scene.steps) for each in scene.arrays.values())
    json.dumps(scene.as_json(), allow_nan=False)


def test_the_other_figures_are_valid():
    layers = {
        name: gradient_flow.build(name.lower(), 6, 1, 0, 0) for name in ("RNN", "GRU", "LSTM")
    }
    flows = {name: gradient_flow.flow(layer, X[:, 0]) for name, layer in layers.items()}
    check(gradient_figures.size_figure(flows))
    check(gradient_figures.influence_figure(gradient_flow.influence(layers["GRU"], X[:, 0])))
    for units in (0,), (0, 1):
        traces = {name: each.trace for name, each in flows.items()}
        check(side_by_side_timeline(traces, Position(units), NO_NAMES))
        check(difference_timeline("hidden", X[:, 0], X[:, 1], units, 2))


def test_the_timeline_frames_the_steps_that_a_hook_replaced():
    gru = nnviz.GRU(6, 2)
    gru.register_gate_hook("update_gate", lambda event: 0 if event.step in (2, 3, 8) else None)
    frames = nnviz.plot(gru.trace(X)).layout.shapes
    assert [(each.x0, each.x1) for each in frames] == [(1.5, 3.5), (7.5, 8.5)]


def test_plot_draws_the_traces_own_numbers_on_fixed_scales():
    trace = TRACES["lstm"]()
    figure = nnviz.plot(trace, layer=-1, reverse=True, units=[2, 0])
    maps = {each.name: each for each in figure.data if each.type == "heatmap"}
    wanted = trace.layer(1, True).forget_gate[:, 0, [2, 0]].T
    np.testing.assert_array_equal(maps["forget gate"].z, wanted)
    assert (maps["forget gate"].zmin, maps["forget gate"].zmax) == (0, 1)
    assert maps["cell"].zmin == -maps["cell"].zmax
    assert any(each.name == "not a finite number" for each in figure.data)


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda: nnviz.plot(nnviz.LSTM(1, 1)), "takes a trace.*not this LSTM"),
        (lambda: nnviz.plot(nnviz.ReLU().trace([1])), "no picture"),
        (lambda: nnviz.plot(TRACES["conv"](), row=2), "no row 2"),
        (lambda: nnviz.plot(TRACES["conv"](), units=[3]), "0 to 2"),
        (lambda: nnviz.plot(TRACES["rnn"](), reverse=True), "bidirectional"),
        (lambda: page_html(nnviz.LPPool1d(1, 2).trace(np.ones((1, 30_000)))), "shorter stretch"),
    ],
)
def test_what_cannot_be_drawn_says_why(call, words):
    with pytest.raises(ValueError, match=words):
        call()


@pytest.mark.parametrize("row", [1.0, np.int64(1), True])
def test_any_number_that_passes_for_a_row_opens_that_row(row):
    trace = TRACES["conv"]()
    assert nnviz.plot(trace, row=row).to_json() == nnviz.plot(trace, row=1).to_json()
    mamba = nnviz.Mamba(6, seed=0).trace(X)
    np.testing.assert_equal(dict(mamba.of_channels(row, [0])), dict(mamba.of_channels(1, [0])))


def test_a_trace_without_a_picture_falls_back_to_its_repr():
    assert nnviz.ReLU().trace([1])._repr_html_() is None
