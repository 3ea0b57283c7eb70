"""The model of the lesson Find the bug."""

import numpy as np
import pytest

import nnviz
from nnviz.learn.bugs import LENGTHS, Design, Forecaster, batch
from nnviz.views.blocks import Panel
from tests.support.views import after_upload, opened

FOUND = [
    ({}, []),
    ({"scaling": "series"}, ["sees_future", "reads_padding"]),
    ({"scaling": "none"}, ["saturated"]),
    ({"window": "same"}, ["sees_future", "reads_padding"]),
    ({"batch_first": False}, ["rows_mix"]),
    ({"bidirectional": True}, ["sees_future", "reads_padding"]),
    ({"keep_state": True}, ["keeps_state"]),
    ({"pick": "last"}, ["reads_padding"]),
    ({"squash": "softmax"}, ["ignores_input"]),
]


@pytest.mark.parametrize(("change", "kinds"), FOUND)
def test_each_choice_gives_its_findings_and_the_source_shown_is_the_model(change, kinds):
    model = Forecaster(Design(**change))
    report = nnviz.check(model, batch(), LENGTHS, lengths=LENGTHS, causal=True)
    assert [each.kind for each in report.findings] == kinds
    assert not report.unchecked
    assert model.state is None

    exec(model.source(), names := {"np": np})
    other = Forecaster(Design(**change))
    for _ in range(2):
        shown = names["forward"](other, batch(), LENGTHS)
        np.testing.assert_array_equal(shown, model(batch(), LENGTHS))


def test_inspect_shows_the_report_of_a_saved_run(tmp_path):
    report = nnviz.check(Forecaster(Design(pick="last")), batch(), LENGTHS, lengths=LENGTHS)
    report.run.save(path := tmp_path / "run.nnviz")
    view = after_upload(opened("inspect"), "checkpoint", path.read_bytes(), path.name)
    assert report.html() in [each.html for each in view.blocks(Panel)]


def test_a_report_is_exported_with_its_run(tmp_path):
    report = nnviz.check(Forecaster(Design(pick="last")), batch(), LENGTHS, lengths=LENGTHS)
    nnviz.export_html(report, tmp_path / "report.html")
    assert 'data-testid="report"' in (tmp_path / "report.html").read_text("utf-8")
