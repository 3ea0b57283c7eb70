"""The Gradients page: what is left of a gradient far back in time."""

from collections.abc import Mapping
from functools import partial

from nnviz.core.listing import all_of, counted
from nnviz.core.options import Spec
from nnviz.display.figure import legend_html
from nnviz.display.scene import Position
from nnviz.layers.recurrent.scene import backward_scene
from nnviz.learn import gradient_flow
from nnviz.learn.gradient_flow import REGIMES, Flow, gradient_facts
from nnviz.learn.settings import CELLS
from nnviz.views.blocks import Panel
from nnviz.views.box import Box
from nnviz.views.controls.signal import pick_input
from nnviz.views.controls.weights import SEED
from nnviz.views.fields import Field, choice, switch
from nnviz.views.link import setting
from nnviz.views.pages.gradient_figures import influence_figure, size_figure
from nnviz.views.view import View

LONGEST = 500

_USUAL_INPUT = {"signal": "noise", "length": 100}

MAP_STEPS = 64  # The map runs one batch row for each step, so it takes only so many.

_SCALE = Field(
    "weight_scale",
    Spec(float, "Multiplies every recurrent weight.", 0, 20, notch=0.25),
    1.0,
    "Recurrent weight scale",
)

_BIAS = Field(
    "keep_bias",
    Spec(
        float,
        "Added to the bias of the LSTM's forget gate and the GRU's update gate.",
        -5,
        10,
        notch=0.5,
    ),
    5.0,
    "Keep gate's bias",
)

_CELL = choice(
    "cell",
    "Circuit",
    "The cell in the player and the map.",
    {name: layer.__name__ for name, layer in CELLS.items()},
    "lstm",
)

_BOTH_WAYS = switch("bidirectional", "bidirectional", "Add a direction that reads from the end.")


def show(view: View) -> None:
    link = view.link
    if "signal" not in link and "values" not in link:
        link.suggest(_USUAL_INPUT)
    for field in _SCALE, _BIAS, SEED, _CELL:
        link.pin(field)
    box = view.sidebar.section("Make the gradient")
    if box.has_every_control or view.presenting:
        row = (view.headline if view.presenting else box).row(tight=True)
        for label, values in REGIMES.items():
            row.button(label, setting(values))
    scale, bias, cell = box.control(_SCALE), box.control(_BIAS), box.control(_CELL)
    chosen = pick_input(view, box, "noise", _USUAL_INPUT, LONGEST, stretch_open=True)
    seed = box.control(SEED)

    prepared = chosen.prepared(min(chosen.signal.shape[1], 16))
    x = prepared.values[:, 0]
    build = partial(
        gradient_flow.build, inputs=x.shape[1], weight_scale=scale, keep_bias=bias, seed=seed
    )
    flows = {
        CELLS[name].__name__: gradient_flow.flow(build(name), x)
        for name in dict.fromkeys(["rnn", "gru", "lstm", cell])
    }
    title = CELLS[cell].__name__
    flow = flows[title]
    view.trace, view.facts = flow.trace, gradient_facts(flows)
    view.watch(_outcome(flows, scale, bias), also_presented=True)
    top = view.body.box()
    chosen.say_what_is_left_out(top)
    if view.has_panel("timeline"):
        figure, about = size_figure(flows), "Gradient size against distance, on a log scale"
        top.add(Panel("key", legend_html(figure)))
        has_circuit = view.has_panel("diagram") or view.has_panel("equations")
        view.chart(top, "timeline", figure, about, presented_height=188 if has_circuit else 400)
    view.player(backward_scene(flow.trace, flow.grads, flow.sizes, Position(tuple(flow.units))))
    prepared.notes.insert(
        0,
        "∂ marks a gradient of L, the sum of the last step's outputs. "
        f"Each cell has {gradient_flow.UNITS} units, in float64.",
    )
    chosen.caption(view.body, prepared)

    def influence(box: Box) -> None:
        both_ways = box.control(_BOTH_WAYS)
        sizes = gradient_flow.influence(build(cell, both_ways=both_ways), x[:MAP_STEPS])
        about = "How much each input step moves each output step"
        view.chart(box, "influence", influence_figure(sizes), about)
        blank = (
            ""
            if both_ways
            else " Above the diagonal it is blank, as one direction cannot see the future."
        )
        box.caption(
            f"The gradient of each of the {title}'s output steps by each input step, "
            f"over the first {len(sizes)} steps.{blank}"
        )

    view.tabs({"influence": influence, "values": lambda box: box.text(_table(flows))})


def _outcome(flows: Mapping[str, Flow], scale: float, bias: float) -> str:
    """What became of each gradient and why, from the same numbers as the chart."""
    distance = flows["LSTM"].trace.steps - 1
    if not distance:
        return "One step gives the gradient no way to go. Raise Length."
    named_by_outcome: dict[tuple[str, str], list[str]] = {}
    for name, flow in flows.items():
        named_by_outcome.setdefault((flow.fate, flow.cause(scale)), []).append(name)
    sentences = []
    for (fate, cause), names in named_by_outcome.items():
        factors = all_of([_times(flows[name].factor) for name in names])
        sentences.append(f"In the **{all_of(names)}** it **{fate}**: {cause} ({factors}).")
    if bias:
        way = "raised" if bias > 0 else "lowered"
        sentences.append(f"The keep gates' bias is {way} by {abs(bias):g}.")
    steps = counted(distance, "step")
    return f"A gradient goes back {steps} in untrained cells. {' '.join(sentences)}"


def _times(factor: float) -> str:
    rounded = float(f"{factor:.2g}")
    digits = f"{rounded:g}" if not factor or 0.001 <= factor < 1e4 else f"{factor:.1e}"
    return f"×{digits}".replace("-", "−")


def _table(flows: Mapping[str, Flow]) -> str:
    last = flows["LSTM"].trace.steps - 1
    distances = sorted({each for each in (0, 1, 10, 50, 100, last) if each <= last})
    rows = [["steps back", *map(str, distances)], ["---"] * (len(distances) + 1)]
    for name, each in flows.items():
        rows.append([name, *(f"{each.sizes[d]:.1e}".replace("-", "−") for d in distances)])
    return "\n".join(f"| {' | '.join(row)} |" for row in rows)
