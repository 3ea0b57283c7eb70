"""Layers from outside the package, whose traces have the core and at most one ability."""

import csv
import io
from dataclasses import dataclass, replace

import numpy as np
import pytest

import nnviz
from nnviz.core.options import Options, size_option
from nnviz.display import markup
from nnviz.display.abilities import Forceable, Picture, Scripted, Worksheet
from nnviz.display.scene import NO_NAMES, Scene
from nnviz.display.scripts.program import Script
from nnviz.display.timeline import Timeline
from nnviz.display.worksheet import Sheet
from nnviz.layers.feedforward import Feedforward
from nnviz.layers.trace import LayerTrace
from nnviz.views.blocks import Chart, Code, Download, Panel, Player
from nnviz.views.box import Tabs
from nnviz.views.layer.page import GATE_AND_WINDOW_PAGES, LayerPage
from tests.support.oracle import noise
from tests.support.views import after_using, opened, played, said


class CoreTrace(LayerTrace):
    """Time comes first, and the output has four axes, as a memory that is a matrix would."""

    def axis_names(self):
        return ("steps", "batch", "features"), ("steps", "batch", "heads", "features")


class PictureTrace(CoreTrace, Picture):
    def scene(self, where, names=NO_NAMES, with_sums=False):
        totals = self.results(where)["output"][:, list(where.units)]
        html = markup.stage("", "", f"The total is {markup.number('output')}.", hint="")
        return Scene(where, self.steps, html, {"output": totals}, rows=self.batch)

    def figure(self, where, names=NO_NAMES):
        timeline = Timeline(0, self.steps - 1)
        timeline.signal("total", self.results(where)["output"])
        return timeline.figure()


class ScriptedTrace(CoreTrace, Scripted):
    def script(self, language):
        return Script(f"print({self.output.tolist()})", {})


class WorksheetTrace(CoreTrace, Worksheet):
    def worksheet(self, first=0):
        return Sheet("Totals", [f"<p>Add up {self.input.ravel().tolist()}.</p>"], {}, [])


class ForceableTrace(CoreTrace, Forceable):
    def forceable(self, where):
        return {"total": self.options.heads}


@dataclass(frozen=True)
class TotalsOptions(Options):
    heads: int = size_option("How many totals there are.", 8)


class Totals(Feedforward):
    """Each head is a running total of the input, times a weight of its own."""

    options_type = TotalsOptions
    trace_type = CoreTrace

    @classmethod
    def parameter_shapes(cls, options):
        yield "weight", (options.heads, 1)

    def _compute(self, x, weights):
        return x.cumsum(axis=0)[:, :, None] * weights["weight"]

    def trace_signal(self, signal, states=(), lengths=None, forces=()):
        return self.trace(signal.transpose(2, 0, 1))


class ForceableTotals(Totals):
    trace_type = ForceableTrace

    def hookable(self):
        return ["total"]

    def check_force(self, force):
        assert force.name == "total"

    def trace_signal(self, signal, states=(), lengths=None, forces=()):
        trace = super().trace_signal(signal)
        output = trace.output.copy()
        for force in forces:
            output[np.ix_(force.steps, range(trace.batch), force.units)] = force.value
        return replace(trace, output=output)


def totals_with(trace_type):
    return type("Totals", (Totals,), {"options_type": TotalsOptions, "trace_type": trace_type})


@pytest.fixture
def page_of(monkeypatch):
    """It lends the RNN's address to another layer."""

    def page_of(layer, keys=""):
        monkeypatch.setitem(GATE_AND_WINDOW_PAGES, "rnn", LayerPage(layer, "", {"heads": 2}))
        return opened(f"rnn?weights=random&values=1,2,4,8&{keys}")

    return page_of


def files_of(view):
    return {each.label: each.make() for each in view.blocks(Download)}


@pytest.mark.parametrize(
    ("layer", "tabs"),
    [
        (Totals, "shapes weights download"),
        (totals_with(PictureTrace), "shapes weights mixing whatif download"),
        (ForceableTotals, "shapes weights whatif download"),
        (totals_with(ScriptedTrace), "shapes weights code download"),
        (totals_with(WorksheetTrace), "shapes weights download worksheet"),
    ],
)
@pytest.mark.parametrize("keys", ["", "edit=input.row0.x0.t1:3", "present=1&panels=shapes,weights"])
def test_a_page_has_the_tabs_that_its_trace_can_fill(page_of, layer, tabs, keys):
    is_drawn = layer.trace_type is PictureTrace
    for tab in tabs.split():
        view = page_of(layer, f"tab={tab}&{keys}")
        assert view.notices == []
        assert len(view.blocks(Player)) == is_drawn
        assert all(files_of(view).values())
        if "present" not in keys:
            assert list(view.blocks(Tabs)[0].titles) == tabs.split()
            assert any(each.key == "timeline" for each in view.blocks(Chart)) == is_drawn


def test_the_core_alone_gives_shapes_and_downloads(page_of):
    shapes = next(each for each in page_of(Totals).blocks(Panel) if each.key == "shapes")
    assert "<small>heads =</small> <b>2</b>" in shapes.html
    view = page_of(Totals, "tab=download")
    files = files_of(view)
    assert list(files) == ["Trace as .npz", "Trace as CSV", "Saved module"]
    lines = csv.DictReader(io.StringIO(files["Trace as CSV"].decode("utf-8-sig")))
    second = {
        int(each["step"]): float(each["value"])
        for each in lines
        if (each["quantity"], each["unit"]) == ("output", "1")
    }
    weight = view.trace.parameters["weight"][1, 0]
    assert second == pytest.approx(dict(enumerate(weight * np.array([1, 3, 7, 15]))))


def test_the_picture_alone_gives_the_player_and_its_file(page_of):
    layer = totals_with(PictureTrace)
    view = page_of(layer, "tab=download")
    wanted = np.outer([1, 3, 7, 15], view.trace.parameters["weight"])
    np.testing.assert_allclose(played(view, "output"), wanted, rtol=1e-6)
    assert "The total is" in files_of(view)["Player as one HTML file"]
    changed = page_of(layer, "tab=whatif&edit=input.row0.x0.t2:5")
    assert "part at step 2" in said(changed)
    assert "Force" not in said(page_of(layer, "tab=whatif"))


def test_each_other_ability_works_with_no_picture(page_of):
    forced = after_using(page_of(ForceableTotals, "tab=whatif"), "Force it")
    assert "part at step 0" in said(forced)
    code = page_of(totals_with(ScriptedTrace), "tab=code")
    assert code.blocks(Code)[0].text == f"print({code.trace.output.tolist()})"
    sheet = files_of(page_of(totals_with(WorksheetTrace), "tab=worksheet"))["Worksheet"]
    assert "Add up [1.0, 2.0, 4.0, 8.0]." in sheet


@pytest.mark.parametrize("trace_type", [CoreTrace, PictureTrace])
def test_a_model_with_such_a_layer_is_captured_and_exported(trace_type, tmp_path):
    model = nnviz.Sequential(nnviz.Linear(3, 2, seed=0), totals_with(trace_type)(4, seed=0))
    run = nnviz.capture(model, x := noise(7, 5, 3))
    assert type(run["1"]) is trace_type
    assert (run["1"].steps, run["1"].batch) == (7, 5)
    np.testing.assert_array_equal(run.layers["1"].by_step(2), model(x)[:, 2].reshape(7, 8))
    nnviz.export_html(run, tmp_path / "run.html")
    page = (tmp_path / "run.html").read_text("utf-8")
    assert 'id="part-1"' in page
    assert ("The total is" in page) == (trace_type is PictureTrace)
    assert model.trace(x).shapes()[0].axes == [("steps", 7), ("batch", 5), ("in_features", 3)]


def test_only_a_trace_with_a_picture_is_exported_by_itself(tmp_path):
    x = noise(7, 5, 3)
    drawn, plain = totals_with(PictureTrace)(2).trace(x), Totals(2).trace(x)
    nnviz.export_html(drawn, tmp_path / "drawn.html")
    assert (tmp_path / "drawn.html").read_text("utf-8").count("The total is") == 5
    assert len(nnviz.plot(drawn, row=4).data) > 0
    assert plain._repr_html_() is None
    with pytest.raises(nnviz.UserError, match=r"no picture .* nnviz\.capture"):
        nnviz.export_html(plain, tmp_path / "plain.html")
    with pytest.raises(nnviz.UserError, match="no units that run along the steps"):
        nnviz.find_units(plain, range(3))


def test_a_page_passes_on_what_a_trace_says_of_its_idle_options():
    assert "until num_layers is 2" in said(opened("gru?weights=random&dropout=0.5"))
    assert "until num_layers" not in said(opened("gru?weights=random&dropout=0.5&num_layers=2"))
