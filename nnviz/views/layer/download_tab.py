"""The Download tab."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from typing import Any, NamedTuple

from nnviz.core.errors import UserError
from nnviz.core.loading import to_bytes
from nnviz.display.abilities import Picture
from nnviz.display.export import Pictures, check_exportable, page_html
from nnviz.display.forces import described_in
from nnviz.display.scene import Position
from nnviz.display.tables import as_csv, as_npz, check_csv
from nnviz.display.trace import Trace
from nnviz.layers.layer import Layer
from nnviz.views.blocks import Panel, Player
from nnviz.views.box import Box
from nnviz.views.layer.run import LayerRun
from nnviz.views.markdown import plain
from nnviz.views.view import View


class Compared(NamedTuple):
    """Layers that a page sets side by side. Both mappings are by the layers' names in a file."""

    modules: Mapping[str, Layer[Any]]
    traces: Mapping[str, Trace]
    pictures: Pictures
    changed: str  # Edits and forced gates apply to this one.


def show(
    view: View, box: Box, run: LayerRun, where: Position, compared: Compared | None = None
) -> None:
    trace, row = run.trace, box.row()
    stem = "_".join(compared.traces) if compared else trace.name.lower()
    if isinstance(trace, Picture):
        _player_file(view, row, run, where, compared, f"{stem}.html")
    # Among several layers, each array's name starts with its layer's.
    traces = (
        {f"{name}.": each for name, each in compared.traces.items()} if compared else {"": trace}
    )
    arrays = {
        prefix + name: array
        for prefix, each in traces.items()
        for name, array in each.arrays().items()
    }
    row.download("Trace as .npz", partial(as_npz, arrays), f"{stem}.npz", help="Every array.")
    with _or_the_reason(row):
        table = [
            part._replace(quantity=prefix + part.quantity)
            for prefix, each in traces.items()
            for part in each.table()
        ]
        check_csv(table)
        # The input's units are the signal's channels only if the layer knows its other axes.
        are_channels = table[0].values.shape[2] == len(run.prepared.names)
        make = partial(as_csv, table, run.prepared.names if are_channels else None)
        row.download("Trace as CSV", make, f"{stem}.csv", help="One value a row.")
    if compared:
        name = next(name for name, each in compared.traces.items() if each is trace)
        help = f"Its arrays under their own names, with no “{name}.” in front."
        row.download(
            f"Only {name} as .npz", partial(as_npz, trace.arrays()), f"{name}.npz", help=help
        )
    help = "A safetensors file that nnviz.load and the Inspect page open."
    help += " It holds the weights, and no forced gate." if run.forces else ""
    row = box.row() if compared else row
    for name, module in (compared.modules if compared else {stem: run.module}).items():
        label = f"Saved module: {name}" if compared else "Saved module"
        row.download(label, partial(to_bytes, module), f"{name}.safetensors", help=help)
    if isinstance(trace, Picture) and view.has_panel("timeline"):
        buttons = [
            f'<button data-picture="{kind}">Timeline as {kind.upper()}</button>'
            for kind in ("png", "svg")
        ]
        box.add(Panel("pictures", " ".join(buttons)))


def _player_file(
    view: View, row: Box, run: LayerRun, where: Position, compared: Compared | None, name: str
) -> None:
    start, pictures = view.blocks(Player)[0].position, compared.pictures if compared else None
    changes = _changes(run, f" in {compared.changed}" if compared else "")
    notes = [*changes, *run.chosen.left_out, run.chosen.credit]
    page = partial(page_html, run.trace, None, run.names, notes, where, start, pictures)
    # A download that fails cannot say why, so the reason takes the button's place.
    with _or_the_reason(row):
        check_exportable(run.trace)
        row.download("Player as one HTML file", page, name, help="Works with no network.")


def _changes(run: LayerRun, whose: str) -> list[str]:
    """An exported page must not pass for what the layer does when left alone."""
    said = [f"Forced{whose}: {described_in(run.trace, force)}." for force in run.forces]
    return [*said, f"Values edited by hand{whose}: {len(run.edits)}."] if run.edits else said


@contextmanager
def _or_the_reason(box: Box) -> Iterator[None]:
    try:
        yield
    except UserError as error:
        box.caption(plain(str(error)))
