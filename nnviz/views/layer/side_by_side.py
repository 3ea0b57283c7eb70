"""Several layers on one signal, under one player."""

from collections.abc import Mapping
from functools import partial

from nnviz.display.export import Pictures
from nnviz.layers.recurrent.cells.gru import GRU
from nnviz.layers.recurrent.cells.lstm import LSTM
from nnviz.layers.recurrent.cells.rnn import RNN
from nnviz.layers.recurrent.figures import side_by_side_timeline
from nnviz.layers.recurrent.scene import side_by_side_scene
from nnviz.layers.window.pool_comparison import (
    comparison_scene,
    comparison_timeline,
    plain_pools,
    three_pools,
)
from nnviz.views.controls import weights
from nnviz.views.controls.signal import INPUT_KEYS, chosen_input, pick_input
from nnviz.views.fields import choice, switch, whole
from nnviz.views.layer.download_tab import Compared
from nnviz.views.layer.page import GATE_AND_WINDOW_PAGES
from nnviz.views.layer.picture import (
    above_the_player,
    layer_tabs,
    open_position,
    other_signal,
    player_and_timeline,
    watch_words,
)
from nnviz.views.layer.run import LayerRun
from nnviz.views.layer.sidebar import read_layer
from nnviz.views.link import Link
from nnviz.views.markdown import plain
from nnviz.views.view import View

CELLS_SWITCH = switch("compare", "Beside GRU and LSTM", "Run all three cells on one signal.")

_STORIES = {
    "latch": "Each cell tries to store the value when write is 1. The gated cells hold it; in "
    "the RNN every later value leaks in.",
    "average": "Each cell keeps 80% and takes 20% of the input. A running average needs no "
    "moving gate, so here the RNN does nearly as well.",
    "random": "",
}

_TITLES = {"latch": "Latch", "average": "Leaky average", "random": "Random"}

_WEIGHTS = choice("weights", "Weights", "The same job, built for each cell.", _TITLES)

_UNITS = whole("hidden_size", "hidden_size", "Units in each cell.", 4, 1, 16)


def cells_switched(view: View, link: Link, on: bool) -> None:
    """Whatever makes sense both with and without the comparison is kept."""
    kept = link.text("weights") if link.text("weights") in _STORIES else None
    link.jump({"compare": on or None, "weights": kept, **chosen_input(view)})


def show_cells(view: View) -> None:
    link, box = view.link, view.sidebar.box()

    def choose(link: Link, name: str) -> None:
        stale = dict.fromkeys([*INPUT_KEYS, "edit", "force"])
        link.jump(stale | {"weights": name, **chosen_input(view)}, keep=True)

    name = link.pin(_WEIGHTS)
    box.control(_WEIGHTS, choose)
    preset = weights.shipped_presets(LSTM).get(name)
    chosen = pick_input(view, box, preset.view["signal"] if preset else "pulses")
    if preset:
        sizes = dict(preset.options)
    else:
        link.pin(weights.SEED)
        link.pin(_UNITS)
        box.control(weights.SEED)
        sizes = {"input_size": min(chosen.signal.shape[1], 64), "hidden_size": box.control(_UNITS)}
    prepared, runs = chosen.prepared(sizes["input_size"]), {}
    for layer in RNN, GRU, LSTM:
        options, presets = layer.options_type(**sizes), weights.shipped_presets(layer)
        make = partial(weights.build_layer, layer, options, link, presets)
        runs[layer.__name__] = LayerRun(make, chosen, prepared)
    compare_cells(
        view, runs, plain(_STORIES[name]) + (other_signal(link, preset) if preset else "")
    )


def compare_cells(view: View, runs: Mapping[str, LayerRun], story: str) -> None:
    """Recurrent layers of one size as cards. Tabs, edits and forced gates are for one of them.

    `story` is Markdown.
    """
    link = view.link

    def choose(link: Link, name: str) -> None:
        link.put({"tabs_for": name, "edit": None, "force": None})

    titles = {title.lower(): title for title in runs}
    field = choice("tabs_for", "The tabs show the", "Edits and forced gates apply to it.", titles)
    run = runs[titles[link.get(field)]]
    view.by_hand += [key for key in ("edit", "force") if key in link]
    run.apply_changes(view)
    traces = {title: each.trace for title, each in runs.items()}
    view.trace = run.trace
    view.watch(watch_words(link, run) or story)
    link.put({"layer": None, "reverse": None})  # The cards show the first layer, forward.
    where = open_position(view, above_the_player(view, run), run.trace)
    scene = side_by_side_scene(traces, where, run.names, "why" in link)
    figure = partial(side_by_side_timeline, traces, where, run.names, not view.presenting)
    player_and_timeline(view, run, scene, figure, "The cells over time")
    view.body.control(field, choose, as_buttons=True)
    pictures = Pictures(
        " beside ".join(runs),
        [where.place],
        partial(side_by_side_scene, traces, names=run.names, with_sums=True),
        partial(side_by_side_timeline, traces, names=run.names),
    )
    modules = {name: runs[title].module for name, title in titles.items()}
    by_name = {name: traces[title] for name, title in titles.items()}
    layer_tabs(view, run, where, Compared(modules, by_name, pictures, titles[link.get(field)]))


POOLS_SWITCH = switch(
    "compare", "Beside average and max pooling", "Run all three on the same windows."
)


def pools_switched(view: View, link: Link, on: bool) -> None:
    link.put({"compare": on or None})


def show_pools(view: View) -> None:
    run = read_layer(view, GATE_AND_WINDOW_PAGES["lppool1d"])
    view.trace, view.facts = run.trace, run.trace.facts()
    view.watch(
        watch_words(view.link, run)
        or "**Three ways to turn a window into one number.** Change `norm_type`, which is p, "
        "and step to a window with negative samples."
    )
    where = open_position(view, above_the_player(view, run), run.trace)
    scene = comparison_scene(run.trace, where, "why" in view.link)
    figure = partial(comparison_timeline, run.trace, where, run.names)
    about = "The three pools along the input"
    player_and_timeline(view, run, scene, figure, about, run.trace.remarks(where))
    pools = [run.module, *plain_pools(run.trace.window)]
    pictures = Pictures(
        "Three pools",
        [where.place],
        partial(comparison_scene, run.trace, with_sums=True),
        partial(comparison_timeline, run.trace, names=run.names),
    )
    modules = {pool.name().lower(): pool for pool in pools}
    traces = {each.name.lower(): each for each in three_pools(run.trace).values()}
    layer_tabs(view, run, where, Compared(modules, traces, pictures, "the input"))
