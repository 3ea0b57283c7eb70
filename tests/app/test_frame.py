"""The picture reruns alone while the sidebar stays right. That needs a real server."""

import asyncio

import pytest
from streamlit.proto.Alert_pb2 import Alert
from streamlit.proto.WidgetStates_pb2 import WidgetState

from benchmarks.classroom import all_drawn, player_data
from benchmarks.server import serving
from benchmarks.visitor import visiting
from nnviz.app.session import STAMP
from tests.support.threads import in_a_thread

pytestmark = pytest.mark.slow
RANDOM = {"weights": "random", "signal": "ecg", "length": 20}


@pytest.fixture(scope="module")
def address():
    with serving() as server:
        yield server.address


def changed(address, page, link, *changes):
    """A visitor who has typed these numbers, and one who has then opened the first one's link."""

    async def visit():
        async with visiting(address) as visitor, visiting(address) as fresh:
            await visitor.open(page, link)
            for key, value in changes:
                id = visitor.find("number_input", key).id
                visitor.widgets[id] = WidgetState(id=id, int_value=value)
                await visitor.run()
            await fresh.open(page, visitor.link)
            return visitor, fresh

    return in_a_thread(asyncio.run, visit())


def widgets_of(visitor):
    menus = [list(each.options) for each in visitor.all("selectbox")]
    widgets = {id: each for id, each in visitor.widgets.items() if not id.endswith(STAMP)}
    return widgets, menus, [each.body for each in visitor.all("markdown")]


def test_a_change_that_leaves_the_sidebar_alone_is_one_run_of_the_picture(address):
    visitor, _ = changed(address, "lstm", RANDOM, ("hidden_size", 5), ("hidden_size", 2))
    assert "number_input" not in {kind for kind, _ in visitor.drawn.values()}
    assert "`LSTM(1, 2)`" in [each.body for each in visitor.all("markdown")]
    assert visitor.link["hidden_size"] == "2"
    assert visitor.runs_begun == 3


def test_an_address_from_the_browser_gives_every_widget_its_value(address):
    async def visit():
        async with visiting(address) as visitor:
            await visitor.open("lstm", RANDOM)
            visitor.state.query_string += "&hidden_size=7"
            await visitor.run()
            return visitor.find("number_input", "hidden_size")

    widget = in_a_thread(asyncio.run, visit())
    assert (widget.set_value, widget.value) == (True, 7)


@pytest.mark.parametrize(
    ("page", "link", "key", "value"),
    [
        ("lstm", RANDOM, "hidden_size", 6),
        ("lstm", {}, "hidden_size", 5),  # The preset gives way to random weights, and a seed.
        ("lstm", RANDOM, "hidden_size", 10**6),  # It is refused.
        ("lstm", RANDOM, "hidden_size", 0),
        ("lstm", RANDOM, "num_layers", 2),
        ("conv1d", RANDOM | {"padding": "same"}, "stride", 2),  # The padding follows.
        ("lppool1d", {}, "kernel_size", 3),
        ("gradients", {}, "length", 30),
    ],
)
def test_after_a_change_the_page_is_what_its_link_opens(address, page, link, key, value):
    visitor, fresh = changed(address, page, link, (key, value))
    assert (visitor.link.get(key) == str(value)) == (0 < value < 10**6)
    assert widgets_of(visitor) == widgets_of(fresh)
    assert player_data(visitor) == player_data(fresh)


def test_a_widget_that_was_not_drawn_again_acts_on_the_present_view(address):
    link = RANDOM | {"padding": "same", "kernel_size": 3}
    visitor, _ = changed(address, "conv1d", link, ("kernel_size", 7), ("stride", 2))
    assert visitor.link["padding"] == "3"
    assert "so it is now 3" in visitor.alerts(Alert.INFO)[0]


def test_a_sidebar_with_an_uploader_can_stay_too(address):
    visitor, fresh = changed(address, "language", {}, ("unit", 3))
    assert "number_input" not in {kind for kind, _ in visitor.drawn.values()}
    assert widgets_of(visitor) == widgets_of(fresh)


@pytest.mark.parametrize(("size", "runs"), [(3, 2), (10**6, 3)])  # The second one is refused.
def test_steady_results_stay_unless_a_notice_must_stand_above_them(address, size, runs):
    visitor, fresh = changed(address, "recall", {}, ("example_size", size))
    drawn = [each.id for kind, each in visitor.drawn.values() if kind == "bidi_component"]
    assert visitor.runs_begun == runs
    assert (
        bool(visitor.alerts(Alert.WARNING)) == any("accuracy" in id for id in drawn) == (runs > 2)
    )
    assert all_drawn(visitor) == all_drawn(fresh)


def test_back_right_after_a_change_is_no_echo(address):
    async def visit():
        async with visiting(address) as visitor:
            await visitor.open("lstm")
            before = visitor.state.query_string
            await visitor.set_number("hidden_size", 6)
            visitor.state.query_string, visitor.state.is_history_navigation = before, True
            await visitor.run()
            return visitor

    assert "`LSTM(1, 3)`" in [
        each.body for each in in_a_thread(asyncio.run, visit()).all("markdown")
    ]


def test_requests_that_come_at_once_are_applied_in_order(address):
    async def visit():
        async with visiting(address) as visitor:
            await visitor.open("stack", {"layers": "conv:3:1:1:same", "length": 200})
            add = WidgetState(id=visitor.find("button", "Add a layer").id, trigger_value=True)
            size = visitor.find("number_input", "_kernel_size").id
            for pressed in [add], [add], [], [add]:
                if not pressed:
                    visitor.widgets[size] = WidgetState(id=size, int_value=5)
                await visitor.ask(*pressed)
            for _ in range(4):
                await visitor.answer()
            return visitor.link["layers"]

    layers = in_a_thread(asyncio.run, visit()).split(",")
    assert [each.split(":")[1] for each in layers] == ["3", "3", "5", "5"]


def test_a_slider_that_has_been_replaced_still_counts(address):
    async def visit():
        async with visiting(address) as visitor:
            await visitor.open("lstm", RANDOM | {"tab": "whatif"})
            units, size = (
                visitor.find("slider", "force_units"),
                visitor.find("number_input", "hidden_size"),
            )
            visitor.widgets[size.id] = WidgetState(id=size.id, int_value=7)
            await visitor.ask()
            visitor.widgets[units.id] = WidgetState(
                id=units.id, double_array_value={"data": [1, 1]}
            )
            await visitor.ask()
            for _ in range(2):
                await visitor.answer()
            return visitor.link

    assert (
        in_a_thread(asyncio.run, visit()).items()
        >= {"hidden_size": "7", "force_units": "1-1"}.items()
    )
