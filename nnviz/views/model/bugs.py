"""A model with bugs to switch on, its source, and what `nnviz.check` says of it."""

from collections import ChainMap
from dataclasses import replace
from functools import lru_cache

import numpy as np

from nnviz.learn import bugs
from nnviz.models.diagnosis.experiments import EXPERIMENTS, checked_run
from nnviz.models.frameworks.own import OwnModel
from nnviz.models.pictures.opened import first_to_open
from nnviz.models.told import Told
from nnviz.views.blocks import Code
from nnviz.views.controls.signal import credit_of
from nnviz.views.fields import choice, switch
from nnviz.views.link import setting
from nnviz.views.markdown import plain
from nnviz.views.model.picture import show_report, show_run
from nnviz.views.model.subject import Subject
from nnviz.views.view import PANELS, View

# The page opens on the commonest bug: without its key, batch_first is False, as in PyTorch.
FIELDS = (
    choice(
        "scaling",
        "Standardise",
        "How the input is brought to a usual size.",
        {"fixed": "By fixed figures", "series": "By each series' own", "none": "Not at all"},
    ),
    choice("window", "Padding", "Where the window is padded.", {"causal": "Left", "same": "Same"}),
    switch("batch_first", "batch_first", "The GRU takes axis 0 for the batch."),
    switch("bidirectional", "bidirectional", "The GRU also reads backward."),
    switch("keep_state", "Keep the state", "Each call starts where the one before it ended."),
    choice(
        "pick",
        "The head reads",
        "The rows have 12, 8 and 5 steps, and are padded to 12.",
        {"own": "Each row's own last step", "last": "The last step"},
    ),
    choice(
        "squash",
        "Last layer",
        "It turns one score into a chance.",
        {"sigmoid": "Sigmoid", "softmax": "Softmax"},
    ),
)
_INSIDE_KEYS = ("part", "force", "tab")  # Each of these concerns a layer or a tab below the map.


def show(view: View) -> None:
    design = bugs.Design(**{field.key: view.sidebar.control(field) for field in FIELDS})
    subject = _subject(design)
    if view.panels is None:
        view.watch(
            "**Find the bug.** Each choice on the left can put one in. None raises an error, and "
            "`nnviz.check(model, x, lengths, lengths=lengths, causal=True)` finds them all."
        )
    if view.has_panel("code"):
        view.body.add(Code(bugs.Forecaster(design).source(), "python"))
    show_report(view, subject.run)
    if _shows_layers(view, subject):
        show_run(view, subject, with_report=False)
    elif view.panels is None:
        view.credits.caption(plain(subject.credit))
    assert subject.run.report is not None
    found = [each.kind for each in subject.run.report.findings]
    counts = {kind: found.count(kind) for kind in EXPERIMENTS} | {"findings": len(found)}
    view.facts = ChainMap({name: np.array(count) for name, count in counts.items()}, view.facts)  # type: ignore[arg-type]


def _shows_layers(view: View, subject: Subject) -> bool:
    """The whole page opens on the source and the report alone, with a button for the rest."""
    if view.panels is not None:
        return any(map(view.has_panel, PANELS.keys() - {"code", "check"}))
    is_open = any(key in view.link for key in _INSIDE_KEYS)
    if is_open:
        label, keys = "Close the layers", dict.fromkeys(_INSIDE_KEYS)
    else:
        label, keys = "Open the layers", {"part": first_to_open(subject.run)}
    view.body.button(label, setting(keys), "_layers_shown", removes=is_open)
    return is_open


@lru_cache(maxsize=32)
def _subject(design: bugs.Design) -> Subject:
    live = OwnModel(bugs.Forecaster(design), [bugs.batch(), bugs.LENGTHS], {})
    run = checked_run(live, Told(axes="batch time features"), bugs.LENGTHS, causal=True)
    # The report says all that the notes would. It is about this input, so there is no other scale.
    return Subject(replace(run, notes=[]), credit=credit_of("sunspots"), trained_with=None)
