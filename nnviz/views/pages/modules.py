"""The Modules page: what a module holds, and what a copy of it shares."""

from collections.abc import Callable
from functools import partial
from html import escape

import numpy as np

import nnviz
from nnviz.core.arrays import Array
from nnviz.core.loading import to_bytes
from nnviz.core.module import Module
from nnviz.core.options import Spec
from nnviz.display import markup
from nnviz.files.kinds import Purpose, expect
from nnviz.layers.catalog import from_bytes
from nnviz.views import limits, projector
from nnviz.views.blocks import Code, Panel, Uploader
from nnviz.views.box import Box
from nnviz.views.controls.weights import SEED
from nnviz.views.fields import Field, choice, switch
from nnviz.views.markdown import plain
from nnviz.views.uploads import PRIVATE, Upload
from nnviz.views.view import View

MOST_ROWS = 200

MODULES: dict[str, tuple[str, Callable[[int], Module]]] = {
    "lstm": ("An LSTM and its clone", lambda seed: nnviz.LSTM(3, 4, seed=seed)),
    "lstm_cell": ("LSTMCell without bias", lambda seed: nnviz.LSTMCell(20, 10, False, seed=seed)),
    "gru": (
        "GRU, 3 layers, both ways",
        lambda seed: nnviz.GRU(2, 4, 3, bidirectional=True, seed=seed),
    ),
    "sequential": (
        "A Sequential",
        lambda seed: nnviz.Sequential(
            nnviz.Conv1d(1, 4, 3, seed=seed),
            nnviz.ReLU(),
            nnviz.LPPool1d(2, 2),
            nnviz.Sequential(nnviz.Conv1d(4, 2, 3, seed=seed + 1), nnviz.Tanh()),
        ),
    ),
}

_MODULE = choice("module", "Module", "What to look into.", {k: v[0] for k, v in MODULES.items()})

_WEIGHT = Spec(float, "Written into the module in place.", -9, 9, notch=0.1)

_RESET = switch("reset", "Then call `reset()`", "It builds new arrays from the options and seed.")

_HOLDERS = {
    "module": "module",
    "alias": "alias = module.state_dict()",
    "clone": "clone = module.clone()",
}


def show(view: View) -> None:
    link, box = view.link, view.sidebar.box()
    link.pin(_MODULE)
    link.pin(SEED)
    name = box.control(
        _MODULE, lambda link, new: link.jump({"module": new, "seed": link.get(SEED)})
    )
    module = MODULES[name][1](box.control(SEED))
    view.by_hand += [key for key in ("weight", "reset") if key in link]
    if view.has_panel("equations"):
        _contents(view.body, "tree", module)
    view.facts = _change_a_weight(view, module)
    if view.has_panel("download"):
        _save_and_load(view, module)


def _contents(box: Box, key: str, module: Module) -> None:
    rows = []
    for path, child in module.named_modules():
        indent = f"padding-left:{0.6 + 1.2 * (path.count('.') + bool(path))}em"
        label = f"({escape(path.rpartition('.')[2])}) {child.name()}" if path else child.name()
        count = sum(each.size for each in child.parameters())
        rows.append(f'<th style="{indent}">{label}</th><td></td><th>{count:,}</th>')
        for name, each in child.named_parameters(recurse=False):
            cell = f'<td style="{indent}">&emsp;<code>{escape(name)}</code></td>'
            rows.append(f"{cell}<td>{each.shape}</td><td>{each.size:,}</td>")
    table = "".join(f"<tr>{row}</tr>" for row in rows[:MOST_ROWS])
    left, right = box.columns(1, 1)
    left.add(Panel(key, markup.table(["tree", "shape", "parameters"], table, "17em")))
    right.caption("`repr(module)`, as PyTorch prints it")
    right.add(Code(repr(module)[:5000]))
    right.caption("`module.pretty_print()`, as libtorch prints it in C++")
    right.add(Code(module.pretty_print()[:5000]))


def _change_a_weight(view: View, module: Module) -> dict[str, Array]:
    """The first parameter of the module, of its alias and of its clone, after the change."""
    alias, clone = module.state_dict(), module.clone()
    name = next(iter(alias))
    first = alias[name].flat[0].item()
    if view.body.has_every_control:
        view.body.heading("Change a weight: the alias follows, the clone does not")
    row = view.body.row(align="bottom")
    if projector.fills_screen(view):  # Without the slider, the three cards would never differ.
        row = row.unrestricted()
    slider = Field("weight", _WEIGHT, first, f"The first value of `{name}`")
    alias[name].flat[0] = row.control(slider, width=380, number_format="%.3f")
    if row.control(_RESET):
        module.reset()
    copies = {
        "module": module.state_dict()[name],
        "alias": alias[name],
        "clone": clone.state_dict()[name],
    }
    cards = ""
    for holder, values in copies.items():
        shared = np.shares_memory(values, copies["module"])
        memory = "the same memory" if shared else "memory of its own"
        moved = "changed" if values.flat[0] != first else "as built"
        shown = f"{values.flat[0]:z.3f}".replace("-", "−")
        cards += (
            f'<div class="nv-card"><code>{_HOLDERS[holder]}</code><p class="nv-prose">'
            f'<b class="nv-large" data-holder="{holder}">{shown}</b> {moved}</p>'
            f"<small>{'the original' if holder == 'module' else memory}</small></div>"
        )
    if view.has_panel("diagram"):
        view.body.add(Panel("copies", f'<div class="nv-tensors">{cards}</div>'))
    return copies


def _read(data: bytes, name: str) -> Upload:
    expect(data, Purpose.MODULE)
    limits.check_saved_module(data)
    return Upload(name, from_bytes(data), len(data))


def _save_and_load(view: View, module: Module) -> None:
    view.body.heading("Save and load")
    left, right = view.body.columns(1, 1)
    left.text("`module.save(path)` writes a safetensors file, which PyTorch reads too.")
    left.download("Download this module", partial(to_bytes, module), "module.safetensors")
    right.add(Uploader("module", "Load a saved module", _read, help=PRIVATE))
    if upload := view.uploads.get("module"):
        here, loaded = module.state_dict(), upload.content.state_dict()
        same = here.keys() == loaded.keys() and all(
            np.array_equal(here[k], loaded[k]) for k in here
        )
        verdict = "equal those above, bit for bit" if same else "differ from those above"
        view.body.text(plain(f"Loaded {upload.name}. Its weights {verdict}."), "success")
        _contents(view.body, "loaded", upload.content)
