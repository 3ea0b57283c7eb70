"""Inspect's second run file, and the comparison of the two."""

import weakref
from dataclasses import replace
from functools import partial
from typing import NamedTuple

from nnviz.core.errors import UserError, naming_file
from nnviz.core.listing import counted, listed
from nnviz.models import run_file
from nnviz.models.comparing.findings import ComparisonFindings
from nnviz.models.comparing.walk import compare_runs
from nnviz.models.pictures.compared import comparison_html, comparison_panel
from nnviz.models.record import RunRecord
from nnviz.views import limits
from nnviz.views.blocks import Panel, Uploader
from nnviz.views.link import Link
from nnviz.views.uploads import Upload
from nnviz.views.view import View

SLOT = "other_run"
_BYTES_A_PAIR = 4000


class _Compared(NamedTuple):
    first: "weakref.ref[Upload]"  # The comparison is stale once another file takes its place.
    found: ComparisonFindings


def show(view: View, first: Upload) -> bool:
    """Offer to compare the open run with another. True if the page now shows that comparison."""
    help = "Of the same model on another input, of another checkpoint, or of a port."
    read = partial(_read, first)
    view.sidebar.add(Uploader(SLOT, "Compare it with another run", read, help=help))
    held = view.uploads.get(SLOT)
    if held is None or held.content.first() is not first:
        if (saved := first.content.comparisons) and view.body.has_every_control:
            fold = view.body.fold(f"Saved with this run: {counted(len(saved), 'comparison')}")
            fold.add(Panel("saved_comparisons", "".join(map(comparison_panel, saved[::-1]))))
        return False

    def close(link: Link) -> None:
        view.uploads.pop(SLOT, None)

    found = held.content.found
    view.body.add(Panel("comparison", comparison_panel(found)))
    row = view.body.row()
    row.button("Back to run A", close)
    row.download(
        "This comparison as one HTML file", lambda: comparison_html(found), "compared.html"
    )
    return True


def _read(first: Upload, data: bytes, name: str) -> Upload:
    """Only the comparison is kept, which is far smaller than the second run."""
    if not run_file.is_run(data):
        raise UserError(
            f"{name} is no run file. Make one with run = nnviz.capture(model, x) and "
            'run.save("run.nnviz").'
        )
    with naming_file(name):
        runs = first.content, run_file.decode(data)
        for run in runs:
            limits.check_compared(len(run.layers))
        shut = _too_large(runs[0]), _too_large(runs[1])
        found = compare_runs(*runs, shut=shut)
    notes = [
        f"Of {listed(names)} in {side}, only the outputs were compared, since the app's limits do "
        "not let it open them all. nnviz.compare has no such limit."
        for side, names in zip(found.names, shut, strict=True)
        if names
    ]
    titles = f"{first.name}, of {runs[0].title}", f"{name}, of {runs[1].title}"
    found = replace(found, titles=titles, notes=(*found.notes, *notes))
    size = _BYTES_A_PAIR * (len(runs[0].layers) + len(runs[1].layers) + 1)
    return Upload(name, _Compared(weakref.ref(first), found), size)


def _too_large(run: RunRecord) -> list[str]:
    """A whole run may take as much work as one of its layers may when it is opened."""
    names, spent = [], dict[str, int]()
    for name, layer in run.layers.items():
        work = layer.workload()
        total = {key: spent.get(key, 0) + work.get(key, 0) for key in limits.ADDING_UP}
        try:
            limits.check_run_layer(work | total)
            spent = total
        except UserError:
            names.append(name)
    return names
