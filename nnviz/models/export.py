"""Writing a trace or a run as one HTML file."""

import os
from collections.abc import Sequence

from nnviz.core import saved_file
from nnviz.core.errors import UserError
from nnviz.display import export
from nnviz.display.trace import Trace
from nnviz.models.comparison import Comparison
from nnviz.models.diagnosis.report import Report
from nnviz.models.pictures.compared import comparison_html
from nnviz.models.pictures.other_rows import first_row
from nnviz.models.pictures.page import run_html
from nnviz.models.run import Run


def export_html(
    trace: Trace | Run | Comparison | Report,
    path: str | os.PathLike[str],
    *,
    units: Sequence[int] | None = None,
    names: Sequence[str] = (),
    layers: Sequence[str] | None = None,
    row: int | None = None,
) -> None:
    """Write one file with the whole player, which needs no server and no network.

    For a run, it also holds the map, the prediction and the experiments so far, for one batch
    `row`. `layers` names the layers to keep, or blocks, which bring theirs. Each layer shows those
    of `units` that it has. The file stays within 20 MB, and names the layers that it leaves out.
    A run with targets opens on its worst row, and also holds the next worst.
    For what `nnviz.compare` returned, it holds that picture alone. For what `nnviz.check` returned,
    it holds the run with the report.

    >>> export_html(LSTM(2, 4).trace(np.ones((5, 2))), "lstm.html", names=["north", "east"])
    """
    if isinstance(trace, Report):
        trace = trace.run
    if isinstance(trace, Comparison):
        if len(names) or any(each is not None for each in (units, layers, row)):
            raise UserError(
                "A comparison is exported whole. For fewer layers, compare run.only(…)."
            )
        saved_file.write(path, comparison_html(trace).encode())
    elif not isinstance(trace, Run):
        if layers is not None or row is not None:
            raise UserError("layers and row are for a run, as from nnviz.capture(model, x).")
        export.export_html(trace, path, units=units, names=names)
    elif len(names):
        raise UserError("names is for one layer. Export run[name] to name its channels.")
    else:
        run = trace if layers is None else trace.only(layers)
        page = run_html(run, first_row(run) if row is None else row, units=units)
        saved_file.write(path, page.encode())
