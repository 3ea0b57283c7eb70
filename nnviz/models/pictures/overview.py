"""The map of a run: the input, each layer and the answer, one above the other along time.

`display/static/overview.js` moves its cursor, and reads the `data-` attributes written here.
"""

import json
from collections.abc import Container, Mapping, Sequence
from dataclasses import dataclass, field
from html import escape

import numpy as np

from nnviz.core.arrays import Array
from nnviz.core.listing import counted
from nnviz.models.experiments.findings import SHARES, Experiment
from nnviz.models.experiments.timing import Timing
from nnviz.models.pictures import rows, thumbnail
from nnviz.models.pictures.answer import SHOWN, prediction_card, short
from nnviz.models.pictures.answer_row import answer_row
from nnviz.models.pictures.curves import COLOURS, MOST_POINTS, curve, drawing, limits_of
from nnviz.models.pictures.forecast import is_narrow_signal
from nnviz.models.pictures.tree import Tree
from nnviz.models.prediction import as_word
from nnviz.models.record import RunRecord

OPENS_BELOW = "Click a layer to open it below."
MOST_LAYERS = 300
_LIT = '<i class="nv-read"></i>'  # It marks the raw steps that the open step takes in.
_FEW_LAYERS = 8  # These fit on the map without scrolling.


@dataclass(frozen=True)
class Extras:
    """What a page may know of a model beyond its run."""

    roles: Mapping[str, str] = field(default_factory=dict)  # They say what each layer is for.
    timing: Timing | None = None  # The input is sound.
    sound: str = ""  # The input as the address of a WAV file.
    truth: Array | None = None  # The right answer at each step, with NaN where there is none.
    own_steps: Sequence[str] = ()  # What a decoder's steps are called, such as what each wrote.


NO_EXTRAS = Extras()


@np.errstate(all="ignore")
def overview(
    run: RunRecord,
    row: int = 0,
    extras: Extras = NO_EXTRAS,
    blanked: Experiment | None = None,
    first_layer: int = 0,
    parts: Sequence[str] = ("map", "prediction"),
    hint: str = OPENS_BELOW,
    shut: Container[str] = (),
) -> str:
    """`shut` names the layers that this page cannot open."""
    answers = "prediction" in parts
    room = min(8, 3 + len(run)) if "map" in parts else SHOWN  # The card is as tall as the map.
    card = prediction_card(run, row, room, extras.truth) if answers else ""
    classes = "nv-answer" if card else "nv-answer nv-only-sound"
    if extras.sound:
        card += f'<audio controls aria-label="The clip" src="{escape(extras.sound)}"></audio>'
    side = f'<div class="{classes}">{card}</div>' if card else ""
    if "map" not in parts:
        return f'<div class="nv-overview">{side}</div>'
    shown = list(enumerate(run.layers.values()))[first_layer : first_layer + MOST_LAYERS]
    idle = [layer.kind for _, layer in shown if layer.is_idle]
    shown = [(index, layer) for index, layer in shown if not layer.is_idle]
    # The app's own models, whose layers have roles, are small enough to be taken in whole.
    is_long = run.steps > thumbnail.COLUMNS and not extras.roles
    tree = Tree(run, row, shown, extras.roles, len(run) > _FEW_LAYERS or is_long, shut)
    above, below = _tools(run) if tree.has_tools else "", _own_axis(run)
    above += _input_row(run, row, extras, tree.columns())
    if run.axes.steps is not None and (tree.has_tools or below):
        above += _axis("the input's steps", run.steps, "nv-input-axis")
    below += answer_row(run, row, extras.truth) if answers else ""
    below += _blank_row(run, blanked) if blanked and answers else ""
    return (
        f'<div class="nv-overview"><div class="nv-map{" nv-tree" if tree.has_tools else ""}" '
        f'data-steps="{run.steps}" {_times(extras.timing)}'
        f'data-run="{escape(run.title)} {run.input.shape} {len(run)}">{above}'
        f'<div class="nv-layers">{tree.html()}{_unlisted(idle)}</div>{below}'
        f'<p class="nv-reading"><span></span> <small>{hint}</small></p>'
        f"</div>{side}</div>"
    )


def _times(timing: Timing | None) -> str:
    if timing is None:
        return ""
    return (
        f'data-rate="{timing.rate}" data-start="{timing.start}" data-first="{timing.first_step}" '
    )


def _unlisted(kinds: Sequence[str]) -> str:
    if not kinds:
        return ""
    calls = counted(len(kinds), "call")
    return (
        f'<small class="nv-unlisted">Not listed: {calls} of {escape(kinds[0])}, which does nothing '
        "in eval mode.</small>"
    )


def _tools(run: RunRecord) -> str:
    tools = (
        '<input type="search" name="filter" aria-label="Filter the layers" '
        'placeholder="Filter by name or kind"><small role="status"></small>'
    )
    if run.steps > 1:
        number = f'type="number" min="0" max="{run.steps - 1}"'
        tools += (
            f'<span>Steps <input {number} name="first" aria-label="First step shown" '
            f'placeholder="0"> to <input {number} name="last" aria-label="Last step shown" '
            f'placeholder="{run.steps - 1}"></span>'
        )
    return f'<p class="nv-tools">{tools}</p>'


def _axis(name: str, steps: int, look: str) -> str:
    ends = f'<div class="nv-ends {look}"><small>0</small><small>{steps - 1}</small></div>'
    return rows.row_html("", name, ends, 'class="nv-axis"')


def _own_axis(run: RunRecord) -> str:
    """A second time axis, for a decoder. It is the answer's, or else the last such layer's."""
    clocks = [layer.clock for layer in run.layers.values()]
    clocks += [run.readout.clock] if run.readout else []
    own = [clock for clock in clocks if clock.has_own_steps and clock.is_exact and clock.steps > 1]
    return _axis("own steps, not the input's", own[-1].steps, "nv-own-axis") if own else ""


def _input_row(run: RunRecord, row: int, extras: Extras, columns: Sequence[int]) -> str:
    signal, tokens = run.signal(row).real, run.tokens_of(row)
    if tokens is None and run.input.dtype.kind != "f" and signal.shape[1] == 1:
        tokens = [str(each) for each in signal[:, 0].tolist()]
    tokens = [as_word(each)[:40] for each in tokens or ()]
    is_line, shares = is_narrow_signal(run, row), (np.arange(run.steps) + 0.5) / run.steps
    # Beside a signal, longer texts are dates or the like, and the line says more.
    if 0 < len(tokens) <= rows.MOST_TOKENS and (not is_line or max(map(len, tokens)) == 1):
        strip = rows.on_input_axis(rows.token_strip(tokens, shares) + _LIT)
    elif is_line:
        colours, limits = ["var(--nv-soft)", *COLOURS[1:]], limits_of(signal)
        points = max(MOST_POINTS, *columns)
        lines = [
            curve(shares, values, limits, f"stroke:{colour};stroke-width:1.2", points)
            for values, colour in zip(signal.T, colours, strict=False)
        ]
        strip = rows.on_input_axis(drawing("".join(lines), "The raw input") + _LIT)
    elif not signal.size:
        strip = rows.on_no_axis("<small>no values</small>")
    elif run.axes.steps is None:
        values = thumbnail.shrunk(signal.T.astype(float), thumbnail.COLUMNS)
        time = "time axis not known" if "time" in run.unknown else "no time"
        strip = rows.on_no_axis(f"{thumbnail.image(values, 'The raw input')}<small>{time}</small>")
    else:
        bands = thumbnail.banded(signal.astype(float))
        images = [thumbnail.image(thumbnail.shrunk(bands, n), "The raw input") for n in columns]
        strip = rows.on_input_axis("".join(images) + _LIT)
    role = f"{run.steps / extras.timing.rate:g} s of sound" if extras.timing else ""
    name = f"<span><b>input</b> {role}</span>"
    attributes = f'class="nv-input" data-tokens="{escape(json.dumps(tokens))}"'
    return rows.row_html(name, rows.shape_of(run.input), strip, attributes)


def _blank_row(run: RunRecord, blanked: Experiment) -> str:
    changes = np.nan_to_num([trial.change for trial in blanked.trials])
    most = float(np.abs(changes).max(initial=0))
    limit = rows.full_bar(most, blanked.before)
    body = ""
    for trial, change in zip(blanked.trials, changes, strict=True):
        left, right = (1000 * edge / run.steps for edge in (trial.part[0], trial.part[1] + 1))
        top = 100 - 62 * abs(change) / limit  # The key stands above the bars.
        body += (
            f'<rect class="nv-{"negative" if change < 0 else "positive"}" x="{left + 1:.1f}" '
            f'y="{top:.1f}" width="{max(right - left - 2, 1):.1f}" height="{100 - top:.1f}"/>'
        )
    is_shared = blanked.kind == SHARES
    moves = "How far the answer moves when each stretch is blanked"
    strip = drawing(body, "Each stretch's share of the answer" if is_shared else moves)
    size = f"{100 * most:.1f} points" if run.prediction(blanked.row).has_classes else f"{most:.2g}"
    legend = (
        '<div class="nv-legend"><span style="--line:var(--nv-negative)">lowers it</span>'
        f'<span style="--line:var(--nv-positive)">raises it</span>by up to {size}</div>'
    )
    name = "<span><b>what mattered</b></span>"
    label = short(blanked.label, 14)
    detail = f"shares of “{label}”" if is_shared else f"for “{label}”, if blanked"
    detail += f"; {blanked.untried:,} not tried" if blanked.untried else ""
    return rows.row_html(name, detail, rows.on_input_axis(strip, legend), 'class="nv-blanks"')
