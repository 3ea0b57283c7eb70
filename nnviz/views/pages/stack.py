"""The Stack page: how far a stack of convolutions and pools sees."""

from dataclasses import replace
from functools import partial
from typing import Any

from nnviz.core.errors import UserError
from nnviz.core.listing import counted
from nnviz.display.scene import Position
from nnviz.layers.sequential.scene import stack_scene, stack_table, stack_timeline
from nnviz.layers.sequential.trace import SequentialTrace
from nnviz.learn import stack_presets
from nnviz.learn.stack_presets import KINDS, MOST_LAYERS, STACKS, StackLayer
from nnviz.views import limits, projector
from nnviz.views.blocks import Change, Panel
from nnviz.views.box import Box
from nnviz.views.controls.options import HALF_WIDTH
from nnviz.views.controls.signal import pick_input
from nnviz.views.fields import Field, choice, switch
from nnviz.views.layer import code_tab, mixing_tab
from nnviz.views.link import Link, setting
from nnviz.views.view import View

_PRESENTED_ROWS = 5  # A longer table of layers does not fit on a projector.

_TITLES = {name: each.title for name, each in STACKS.items()}

_PRESET = choice("preset", "Start from", "A well-known shape of stack.", _TITLES)

_COMPARE = switch("compare", "Causal beside “same”", "The same stack with each kind of padding.")


def _opening(name: str) -> dict[str, Any]:
    preset = STACKS[name]
    return {
        "preset": name,
        "layers": stack_presets.text_of(preset.layers),
        "length": preset.length,
        "t": preset.t,
    }


def _layers(link: Link) -> list[StackLayer]:
    name = link.pin(_PRESET)
    if "layers" not in link:
        link.suggest(_opening(name))
    try:
        return stack_presets.parse(link.text("layers"))
    except UserError as error:
        link.warn(f"{error} Using the preset's layers instead.")
        link.put({"layers": stack_presets.text_of(STACKS[name].layers)})
        return STACKS[name].layers


def _editor(box: Box, layers: list[StackLayer], index: int) -> None:
    """Controls for the layer that is open in the player."""

    def rebuilt(at: int, *middle: StackLayer) -> Change:
        changed = [*layers[:at], *middle, *layers[at + 1 :]]
        return setting(
            {"layers": stack_presets.text_of(changed), "layer": min(at, len(changed) - 1)}
        )

    def change(name: str, link: Link, value: Any) -> None:
        rebuilt(index, replace(layers[index], **{name: value}))(link)

    def remove(link: Link) -> None:
        rebuilt(index)(link)
        link.offer_undo(f"Layer {index} was removed.")

    row, is_full = box.row(tight=True), len(layers) >= MOST_LAYERS
    add = rebuilt(len(layers), layers[-1].following())
    row.button("Add a layer", add, disabled=is_full, look="primary")
    row.button(f"Remove layer {index}", remove, key="_remove", disabled=len(layers) == 1)
    box.caption(f"Editing layer {index}. Click another in the picture or the table.")
    grid = box.row(tight=True, align="bottom").unrestricted()
    for name in ("kind", *layers[index].used):
        field = Field(
            f"_{name}", StackLayer.specs()[name], getattr(layers[index], name), name, KINDS
        )
        grid.control(field, partial(change, name), width=HALF_WIDTH)


def _traced(layers: list[StackLayer], x: Any) -> SequentialTrace:
    model, length = stack_presets.build(layers), x.shape[-1]
    for layer in model:
        limits.check_layer(type(layer), layer.options, (length, 1, 1))
        if (length := layer.output_length(layer.options, length)) < 1:
            raise UserError(
                f"The input's {x.shape[-1]} samples run out before {layer!r}. "
                "Raise Length, under Stretch and scaling, or shorten the stack."
            )
    return model.trace(x)


def show(view: View) -> None:
    link, box = view.link, view.sidebar.box()
    layers = _layers(link)
    top = len(layers) - 1
    where = Position((0,), min(link.index("layer", top, lowest=-1), top))
    link.put({"layer": where.layer})

    def start_from(link: Link, name: str) -> None:
        link.jump(_opening(name), keep=True)
        if layers != preset.layers:
            link.offer_undo("That replaced your layers.")

    preset = STACKS[box.control(_PRESET, start_from)]
    if box.has_control("layers"):
        _editor(box, layers, max(where.layer, 0))
    compare = box.control(_COMPARE)
    chosen = pick_input(view, box, "sine", {"signal": "sine", "length": preset.length})
    prepared = chosen.prepared(1)
    x = prepared.values.transpose(1, 2, 0).astype("float32")
    view.trace = trace = _traced(layers, x)
    view.facts, levels = trace.facts(), trace.levels()
    stacks = {"": levels}
    if compare and not any(each.kind == "conv" and each.stride == 1 for each in layers):
        link.inform("There is nothing to compare: “same” padding needs a Conv1d of stride 1.")
    elif compare:
        stacks = {
            title: _traced([_padded(each, padding) for each in layers], x).levels()
            for title, padding in (("Causal", "causal"), ("“Same”", "same"))
        }

    reach = f"receptive field {levels[-1].field}, jump {levels[-1].jump}"
    view.headline.text(f"`{counted(len(layers), 'layer')}: {reach}`")
    view.watch(f"**{preset.title}.** {preset.watch}" if layers == preset.layers else "")
    chosen.say_what_is_left_out(view.body.box())
    if len(stacks) > 1 or len(layers) > _PRESENTED_ROWS:
        projector.leave_out(view, "equations")
    view.player(stack_scene(stacks, where))
    if view.has_panel("equations"):
        whose = "<small>As padded in the sidebar:</small>" if len(stacks) > 1 else ""
        view.body.add(Panel("reach", whose + stack_table(levels)))

    def values(box: Box) -> None:
        box.caption("Each convolution has one channel and random weights.")
        figure = stack_timeline(levels, where, chosen.names_for(prepared))
        view.chart(box, "timeline", figure, "Each layer's output")
        chosen.caption(box, prepared)

    view.tabs(
        {
            "values": values,
            "mixing": lambda box: mixing_tab.show(view, box, trace, where.row),
            "code": lambda box: code_tab.show(box, trace),
        }
    )


def _padded(layer: StackLayer, padding: str) -> StackLayer:
    return replace(layer, padding=padding) if layer.stride == 1 else layer
