"""From a link to a layer and its input, with the controls that choose them."""

import warnings
from collections.abc import Callable, Collection
from functools import partial
from typing import Any

from nnviz.core.errors import UserError
from nnviz.core.listing import counted
from nnviz.display.scripts.python import constructor
from nnviz.layers.layer import Layer
from nnviz.learn.prepare import Prepared
from nnviz.views import limits, typed
from nnviz.views.controls import weights
from nnviz.views.controls.options import option_controls, option_fields
from nnviz.views.controls.signal import Chosen, pick_input
from nnviz.views.fields import choice, whole
from nnviz.views.layer import zero_padding
from nnviz.views.layer.page import LayerPage
from nnviz.views.layer.run import LayerRun
from nnviz.views.link import Link, jumping
from nnviz.views.view import View

# The page says this itself, where the visitor can see it.
warnings.filterwarnings("ignore", "dropout=.* does nothing")

BATCH = whole("batch", "batch", "Sequences that run side by side.", 1, 1, limits.BATCH)

MODE = choice(
    "mode", "Mode", "Dropout acts in training mode only.", {"train": "train", "eval": "eval"}
)


def read_layer(
    view: View,
    page: LayerPage,
    hidden: Collection[str] = (),
    arrange: Callable[[Chosen, Prepared], tuple[Chosen, Prepared]] | None = None,
) -> LayerRun:
    """Every control is added before anything can fail, so that a slip can be put right.

    The options in `hidden` get no control, and are still read from the link. `arrange` has the
    last word on the input, before any edit.
    """
    link, layer = view.link, _chosen_layer(view, page)
    presets = weights.open_weights(layer, view, page.opening) if layer.has_weights else {}
    opened = presets.get(link.text("weights"))
    weights_box = view.sidebar.box()
    made_for, hidden = opened.view if opened else None, (*hidden, *page.hidden)
    chosen = pick_input(
        view, view.sidebar.box(), page.signal, made_for, page.longest, sources=page.sources
    )
    width, present = layer.channels_option, chosen.signal.shape[1]

    box = view.sidebar.section("Options")
    grid, more = box.row(tight=True, align="bottom"), box.fold("More options")
    fields = option_fields(layer.options_type, {**page.sizes, width or "": min(present, 4096)})
    for name in (name for name in fields if name not in layer.options_type.defaults()):
        link.pin(fields[name])
    values = option_controls(grid, layer.options_type, fields, rare=False, hidden=hidden)
    values |= option_controls(more, layer.options_type, fields, rare=True, hidden=hidden)
    training = "dropout" not in fields or more.control(MODE) == "train"
    batch, lengths = more.control(BATCH), ""
    if layer.traits().takes_lengths:
        lengths = more.text_box("lengths", "lengths", "Steps in each batch row: 5, 3")
    zeros = zero_padding.controls(more) if page.offers_zeros else (0, 0)
    if box.has_every_control:
        for label, example in page.examples.items():
            box.button(label, jumping(example), width="stretch")
    usual = {name: field.default for name, field in fields.items()}
    view.note_by_hand(values, usual | dict(opened.options if opened else {}))
    view.by_hand += [key for key in ("lengths", "edit", "force") if key in link]

    try:
        options = layer.options_type(**values)
        weights.settle(layer, options, link, presets)
    finally:
        if layer.has_weights:
            weights.pick_weights(view, weights_box, layer, presets, seed_box=grid)
    view.headline.text(f"`{constructor(layer.__name__, options)}`")

    prepared = chosen.prepared(values[width] if width else present, batch)
    if any(zeros):
        chosen, prepared = zero_padding.applied(chosen, prepared, zeros)
    if arrange:
        chosen, prepared = arrange(chosen, prepared)
    uploaded = link.text("weights") == weights.UPLOAD
    if uploaded and link.text("signal") == "upload" and width and values[width] != present:
        link.warn(
            f"Your layer takes {counted(values[width], 'channel')} and your "
            f"data has {present}, so this is not what it sees in your model. Check the picked "
            "columns. If other layers come first, save their output as .npy and upload that, or "
            "capture the whole model."
        )
    limits.check_layer(layer, options, prepared.values.shape, uploaded)
    build = partial(weights.build_layer, layer, options, link, presets)
    run = LayerRun(lambda: build().train(training), chosen, prepared)
    run.preset = presets.get(link.text("weights"))
    run.lengths = _lengths(lengths, batch) if lengths else None
    run.apply_changes(view)
    return run


def _chosen_layer(view: View, page: LayerPage) -> type[Layer[Any]]:
    if not page.relatives:
        return page.layer

    def choose(link: Link, name: str) -> None:
        # A preset of the same name does the same job. Any other weights belong to the old cell.
        layer, kept = page.choices[name], link.text("weights")
        fits = kept in (*weights.shipped_presets(layer), weights.BLANK)
        link.put({"cell": name, "edit": None, "force": None})
        if not fits and kept != weights.RANDOM:
            link.put({"weights": weights.RANDOM})
            text = f"Those weights do not fit a {layer.__name__}, so these are random."
            if {"edit", "force"} & {*view.by_hand}:
                text += " Your edits and forced gates are set aside."
            link.offer_undo(text)

    titles = {name: layer.__name__ for name, layer in page.choices.items()}
    field = choice("cell", "Cell", "The kind of cell in the layer.", titles)
    return page.choices[view.sidebar.control(field, choose, as_buttons=True, shows_label=False)]


def _lengths(text: str, batch: int) -> list[Any]:
    found = typed.numbers(text[:400], "lengths")
    if len(found) != batch:
        raise UserError(
            f"lengths has {len(found)} entries, but batch={batch}. Give one for each row, "
            "or change batch; both are under More options."
        )
    return [int(each) if each.is_integer() else each for each in found]
