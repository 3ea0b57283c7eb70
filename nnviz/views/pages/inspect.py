"""The Inspect page: from a checkpoint to one of its layers on that layer's page."""

import re
from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from html import escape
from typing import Any

import numpy as np

from nnviz.core.errors import UserError
from nnviz.display import markup
from nnviz.display.scripts.python import constructor
from nnviz.files.checkpoints.found_layer import FoundLayer
from nnviz.files.checkpoints.reading import FoundLayers
from nnviz.layers.recurrent.adapted import Adaptation, reading_backward
from nnviz.learn.trained import TRAINED, WEIGHTS
from nnviz.models.foreign.translation import Surroundings
from nnviz.models.record import RunRecord
from nnviz.views import limits
from nnviz.views.blocks import Panel, Uploader
from nnviz.views.box import Box
from nnviz.views.checkpoint_upload import Incomplete, read_upload
from nnviz.views.controls import table, weights
from nnviz.views.controls.options import option_fields
from nnviz.views.fields import choice, spelled
from nnviz.views.layer import zero_padding
from nnviz.views.layer.catalog import page_for
from nnviz.views.layer.edits import MOST_EDITS, edits_for
from nnviz.views.link import Link
from nnviz.views.markdown import plain
from nnviz.views.model import other_run
from nnviz.views.model.picture import show_run
from nnviz.views.model.subject import Subject
from nnviz.views.uploads import PRIVATE, Upload, Uploads
from nnviz.views.view import View

MOST_LISTED = 500
_ONLY_BACKWARD = (
    "It reads only from the end, so it is the backward direction here. The forward direction is "
    "not in your file, and is all zeros."
)
_HEADS_FIRST = (
    "Choose the number of heads to open this layer. The same weights compute something else with "
    "another number, and no file of weights holds it: look for num_heads or nhead in your model."
)
_SWAPPED = "Its first direction reads from the end, so that is the backward one here."


def _forget_answers(link: Link) -> None:
    """They were about the last checkpoint. How the table is read still holds."""
    link.jump(link.only(table.KEYS))


def show(view: View) -> None:
    def take_example(link: Link) -> None:
        file = WEIGHTS / TRAINED["LSTM", "forecaster"].file_name
        view.uploads.take("checkpoint", read, file.read_bytes(), file.name)

    held, read = view.uploads.get("checkpoint"), partial(read_upload, view.uploads)
    if held and isinstance(held.content, RunRecord):
        _show_saved_run(view, held)
        return
    left, right = view.body.columns(1, 1)
    help = (
        "Save it with torch.save(model.state_dict(), path), or with Keras's model.save, or export "
        "it to ONNX. A run from nnviz.capture opens here too. No code in the file is ever run."
    )
    label = "**1. Your checkpoint**: .pt, .safetensors, .npz, .onnx, .keras, .h5 or a saved run"
    waiting = held.content if held and isinstance(held.content, Incomplete) else None
    if waiting:
        label = f"**1. Your checkpoint**: now add {plain(waiting.wanted, 120)}"
    left.add(Uploader("checkpoint", label, read, _forget_answers, help))
    table.uploader(right, "**2. Your data**, if you like: a table, .npy or sound")
    if (signal := table.read(view, right)) is not None and signal.notes:
        right.caption(plain(" ".join(signal.notes), 3000))
    left.caption("Files stay in memory for your visit only, and a link does not carry them.")
    if held and waiting:
        view.body.text(plain(waiting.explanation(held.name), 1000), "info")
        if waiting.found:
            _choose_layer(view, replace(held, content=waiting.found))
    elif held:
        _choose_layer(view, held)
    else:
        left.button("No file at hand? Try an example", take_example)


def _show_saved_run(view: View, upload: Upload) -> None:
    def close(link: Link) -> None:
        del view.uploads["checkpoint"]
        view.uploads.pop(other_run.SLOT, None)
        link.jump({})

    view.headline.text(f"**{plain(upload.content.title, 60)}**, from {plain(upload.name, 60)}")
    label = "Another checkpoint or run"
    read = partial(read_upload, view.uploads)
    view.sidebar.add(Uploader("checkpoint", label, read, _forget_answers))
    is_compared = other_run.show(view, upload)
    view.sidebar.caption(PRIVATE)
    view.sidebar.button("Close this run", close)
    if not is_compared:
        show_run(view, Subject(upload.content))


def _choose_layer(view: View, upload: Upload) -> None:
    found: FoundLayers = upload.content
    prefixes = list(found)[:MOST_LISTED]
    box = view.body
    box.heading(plain(f"Layers in {upload.name}", 90))
    _list(box, found, prefixes)
    titles = {
        str(index): f"{prefix or '(whole file)'}: {found[prefix].layer.__name__}"
        for index, prefix in enumerate(prefixes)
    }
    row = box.row(align="bottom")
    index = row.control(choice("open", "**3. The layer to open**", "", titles), width=360)
    prefix = prefixes[int(index)]
    layer = found[prefix]
    # Each layer has keys of its own, such as stride.2, so that its answers stay with it.
    heads = _ask_for_heads(row, layer, index) if layer.needed else {}
    answers = {
        name: row.control(replace(field, key=f"{name}.{index}", label=name), key=name, width=130)
        for name, field in option_fields(layer.layer.options_type, layer.options.as_dict()).items()
        if name in layer.unknown and name not in layer.needed
    }
    if layer.unknown:
        told = ", ".join([*layer.needed, *answers])
        box.caption(f"Shapes cannot tell {told}. Set that as in your model.")
    _check_limits(layer, layer.options_with(**answers, **heads))
    if layer.needed and not heads:
        box.text(_HEADS_FIRST, "info")
        return
    answers |= heads
    name = f"{prefix or 'the layer'} from {upload.name}"
    box.button("Open it", partial(_open, view.uploads, name, layer, answers), look="primary")


def _ask_for_heads(row: Box, layer: FoundLayer, index: str) -> dict[str, int]:
    """It is empty until the visitor has chosen, since any first choice would be a guess."""
    most = layer.options.specs()["num_heads"].app_limit
    counts = [str(n) for n in range(1, most + 1) if layer.options.embed_dim % n == 0]
    titles = {"unknown": "Choose"} | {count: count for count in counts}
    help = f"The heads share embed_dim equally. The app shows at most {most}."
    field = choice(f"num_heads.{index}", "num_heads", help, titles)
    chosen = row.control(field, key="num_heads", width=130)
    return {} if chosen == "unknown" else {"num_heads": int(chosen)}


def _list(box: Box, found: FoundLayers, prefixes: list[str]) -> None:
    rows = "".join(
        f"<tr><td>{escape(prefix) or '(whole file)'}</td><td><code>"
        f"{escape(_construction(found[prefix]))}</code></td>"
        f"<td>{found[prefix].parameter_count:,}</td></tr>"
        for prefix in prefixes
    )
    box.add(Panel("layers", markup.table(["name", "layer", "parameters"], rows, "16em")))
    if len(found) > len(prefixes):
        box.caption(f"These are the first {len(prefixes)} of {len(found):,} layers.")
    for note in found.notes:
        box.text(plain(note, 2000), "info")


def _construction(layer: FoundLayer) -> str:
    around, how = layer.surroundings, layer.adaptation
    steps = [
        around.padding and f"ConstantPad1d({around.padding}, 0.0)",
        how.flips_input and "reverse the steps",
        _call(layer),
        how.flips_output and "reverse them back",
        how.merge and f"merge by {how.merge!r}",
        around.activation and f"{around.activation}()",
    ]
    return ", then ".join(step for step in steps if step)


def _call(layer: FoundLayer) -> str:
    text = constructor(layer.layer.__name__, layer.options)
    return re.sub(r", \d+", ", num_heads=?", text, count=1) if layer.needed else text


def _check_limits(layer: FoundLayer, options: Any) -> None:
    if layer.layer.traits().attends and len(set(options.widths)) > 1:
        raise UserError(
            "This attention reads keys and values of another width than its queries, and the page "
            "has one sequence for all three. Open it with nnviz.read_checkpoint(path, "
            "num_heads=n), and give the three to its trace."
        )
    try:
        for name, field in option_fields(type(options), options.as_dict()).items():
            field.parse(spelled(getattr(options, name)))
        for field, count in zip(
            zero_padding.FIELDS, layer.surroundings.padding or (), strict=False
        ):
            field.parse(spelled(count))
        # A layer that reads only backward gets a forward direction of the same size.
        is_doubled = layer.adaptation.flips_input and not options.bidirectional
        limits.check_parameters(layer.parameter_count * (1 + is_doubled), uploaded=True)
    except UserError as error:
        raise UserError(f"This layer is too large for the app. {error}") from None


def _open(
    uploads: Uploads, name: str, layer: FoundLayer, answers: Mapping[str, Any], link: Link
) -> None:
    page, keys = page_for(layer.layer)
    # The page shows the layer itself. A convolution's padding goes into the link.
    around, how = layer.surroundings, layer.adaptation
    bare = replace(layer, surroundings=Surroundings(), adaptation=Adaptation(), states=())
    module, notes = bare.build(**answers), [layer.note] if layer.note else []
    if around.activation:
        notes.append(f"These are its values before its {around.activation}.")
    if how.merge:
        notes.append(f"These are its two directions before they are merged by {how.merge!r}.")
    # The page opens on one batch row, and on states of (directions, 1, units).
    states = [state[:, :1] for state in layer.states]
    if how.flips_input:
        notes.append(_SWAPPED if module.bidirectional else _ONLY_BACKWARD)
        module, keys = reading_backward(module), {**keys, "reverse": "1"}
        states = [np.concatenate([state, np.zeros_like(state)])[1::-1] for state in states]
    if sum(state.size for state in states) > MOST_EDITS:
        notes.append("The file's initial state is too large for a link, so this starts from zeros.")
    elif states:
        notes.append("It starts from the file's initial state, which the Weights tab shows.")
        keys = {**keys, "edit": edits_for(dict(zip(module.zero_states(1), states, strict=True)))}
    size = sum(each.nbytes for each in module.parameters())
    uploads.hold("layer", Upload(name, module, size, f"Note: {' '.join(notes)}" if notes else ""))
    values = {**keys, "weights": weights.UPLOAD, **module.options.changed()}
    values |= zero_padding.keys(around.padding) if around.padding else {}
    values["signal"] = "upload" if "signal" in uploads else "sine"
    values |= link.only(table.KEYS)
    values |= {"mode": "eval"} if "dropout" in values else {}
    # This has an effect only where there are more units than fit on screen.
    link.jump(values | {"rank": "active"})
    link.leads_to = page
