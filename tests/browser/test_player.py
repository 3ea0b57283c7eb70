"""Stepping in Chromium, with PyTorch's numbers as the oracle."""

import io
from urllib.parse import parse_qsl, urlsplit

import numpy as np
import pytest
from PIL import Image
from playwright.sync_api import expect

import nnviz
from benchmarks.server import serving
from nnviz.display.scene import asset
from tests.support.browser import STREAMLIT_RUN, player, readout, settle, wait_until
from tests.support.oracle import expected, leaf, step_by_step, torch, twin_of

X = np.float32([[1, 0, -1, 2, 0.5, -2], [0.5, 1, 0, -1, 3, 1]])
VALUES = "values=" + ";".join(",".join(map(str, row)) for row in X)
LSTM = f"lstm?weights=random&seed=3&input_size=2&hidden_size=3&{VALUES}"
ROUNDING = 5.1e-4
WIDTH_ONCE_LOADED = "image => image.decode().then(() => image.naturalWidth)"


def at_step(page, step):
    expect(player(page)).to_have_attribute("data-step", str(step))


def in_address(page, **keys):
    wanted = {key: str(value) for key, value in keys.items()}
    page.wait_for_function(
        "wanted => Object.entries(wanted)"
        ".every(([k, v]) => new URL(location).searchParams.get(k) === v)",
        arg=wanted,
    )


def wires_of(module):
    return step_by_step(twin_of(module), leaf(X.T[:, None]), [torch.zeros(1, 3)] * 2)


@pytest.mark.parametrize(
    ("path", "name"), [("lstm_cell", "LSTMCell"), ("lstm", "LSTM"), ("gru", "GRU"), ("rnn", "RNN")]
)
def test_arrow_keys_show_pytorchs_gates_and_send_nothing(new_page, server, path, name):
    module, sent = getattr(nnviz, name)(2, 3, seed=3), []
    wires, page = wires_of(module), new_page()
    page.on("websocket", lambda socket: socket.on("framesent", lambda frame: sent.append(frame)))
    page.goto(f"{server}/{LSTM.replace('lstm', path)}")
    expect(page.locator(".nv-cursor")).to_be_visible()
    settle(page)
    assert sent
    sent.clear()
    for step in range(6):
        at_step(page, step)
        unit = step % 3
        wanted = {each: wires[each][step][0, unit].item() for each in module.kind.quantities}
        assert readout(page) == pytest.approx(wanted, abs=ROUNDING)
        page.keyboard.press("ArrowRight")
        page.keyboard.press("]")
    page.keyboard.press("Home")
    page.keyboard.press("Space")
    at_step(page, 5)
    in_address(page, t=5)
    assert sent == []


@pytest.mark.parametrize(
    ("query", "module"),
    [
        (
            "conv1d?seed=1&in_channels=2&out_channels=2&kernel_size=2&dilation=2&padding=2&padding_mode=reflect&stride=2",
            nnviz.Conv1d(2, 2, 2, 2, 2, 2, padding_mode="reflect", seed=1),
        ),
        ("lppool1d?norm_type=3&kernel_size=4&stride=1", nnviz.LPPool1d(3, 4, 1)),
        ("lppool1d?norm_type=2&kernel_size=4&ceil_mode=true", nnviz.LPPool1d(2, 4, None, True)),
    ],
)
def test_window_pages_show_pytorchs_outputs_and_their_sums(open_app, query, module):
    page, wanted = open_app(f"{query}&{VALUES}&unit=1&why=output"), expected(module, X)[0][1]
    expect(player(page)).to_have_attribute("data-steps", str(len(wanted)))
    for value in wanted:
        assert readout(page)["output"] == pytest.approx(value, abs=ROUNDING, nan_ok=True)
        total = sum(terms(page))
        assert total == pytest.approx(value ** getattr(module, "norm_type", 1), abs=1e-4)
        page.keyboard.press("ArrowRight")


def terms(page):
    return page.locator("[data-term]").evaluate_all("all => all.map(each => +each.dataset.term)")


def test_a_result_opens_its_sum_which_follows_the_player(open_app):
    page, wires = open_app(f"{LSTM}&t=2&tab=weights"), wires_of(nnviz.LSTM(2, 3, seed=3))
    page.locator("[data-quantity=forget_gate]").click()
    expect(page.locator("[data-term]")).to_have_count(7)
    for step in 2, 3:
        found = terms(page)
        assert sum(found) == pytest.approx(wires["pre_forget_gate"][step][0, 0].item(), abs=1e-5)
        assert found == sorted(found, key=abs, reverse=True)
        page.keyboard.press("ArrowRight")
    page.keyboard.press("]")
    expect(page.locator("tr.nv-lit")).to_have_count(1)
    expect(page.locator("tr.nv-lit input").first).to_have_attribute("data-edit", "weight_ih_l0.4.0")
    page.keyboard.press("Escape")
    expect(page.locator(".nv-circuit")).to_be_visible()


@pytest.mark.parametrize("width", [1366, 900])
def test_a_click_on_the_timeline_picks_step_and_unit_under_the_cursor(open_app, width):
    page = open_app(LSTM, height=1200)
    expect(page.locator(".nv-cursor")).to_be_visible()
    page.set_viewport_size({"width": width, "height": 1200})
    settle(page)
    heatmap = page.locator(".heatmaplayer image").nth(1).bounding_box()
    x, y = heatmap["x"] + heatmap["width"] * 4.5 / 6, heatmap["y"] + heatmap["height"] * 2.5 / 3
    page.mouse.click(x, y)
    in_address(page, t=4, unit=2)
    spot = page.locator(".nv-spot").nth(1).bounding_box()
    assert (spot["x"] + spot["width"] / 2, spot["y"] + spot["height"] / 2) == pytest.approx(
        (x, y), abs=2
    )


def test_a_click_on_the_grid_opens_that_layer_and_the_link_restores_it(open_app):
    page = open_app(
        f"gru?seed=0&input_size=2&hidden_size=4&num_layers=3&bidirectional=true&{VALUES}"
    )
    page.locator("[data-go='layer=2 reverse=1 t=3']").click()
    in_address(page, layer=2, reverse=1, t=3)
    page.keyboard.press("]")
    expect(page.get_by_label("Direction", exact=True)).to_have_value("1")
    in_address(page, unit=1, layer=2, reverse=1, t=3)
    wanted = expected(nnviz.GRU(2, 4, 3, bidirectional=True, seed=0), X.T)[0][3, 5]
    assert readout(page)["hidden"] == pytest.approx(wanted, abs=ROUNDING)
    page.reload()
    at_step(page, 3)
    assert readout(page)["hidden"] == pytest.approx(wanted, abs=ROUNDING)


def test_after_a_change_by_pointer_the_keys_are_the_players_again(open_app):
    page = open_app(f"{LSTM}&t=1")
    changes = [
        lambda: page.locator(".st-key-hidden_size").get_by_test_id("stNumberInputStepUp").click(),
        lambda: page.locator(".st-key-bidirectional label").first.click(),
        lambda: (
            page.locator(".st-key-weights input").click(),
            page.get_by_role("option", name="All zero").click(),
        ),
        lambda: (
            page.get_by_text("More options").click(),
            settle(page),
            page.locator(".st-key-dropout [data-orientation]").last.click(),
        ),
    ]
    for step, change in enumerate(changes, 2):
        change()
        settle(page)
        page.keyboard.press("ArrowRight")
        at_step(page, step)
    in_address(page, t=5, hidden_size=4, bidirectional="true", weights="zeros")

    page.get_by_label("Numbers", exact=True).click()
    page.keyboard.press("Home")
    page.keyboard.press("Tab")  # first: until a Tab, the click may still hand the focus back
    page.locator(".st-key-dropout input").focus()
    page.keyboard.press("ArrowLeft")
    in_address(page, dropout=0.45)
    at_step(page, 5)


def test_typing_a_homework_problem_into_the_cells(open_app):
    page = open_app("lstm_cell?weights=zeros&input_size=1&hidden_size=1&values=2&tab=weights")
    page.locator("[data-edit='weight_ih.0.0']").click()
    for text in "0.5 -1 0.25 2", "1":
        page.keyboard.type(text)
        page.keyboard.press("Tab")
    typed = "weight_ih.f0.x0:-1;weight_ih.g0.x0:0.25;weight_ih.i0.x0:0.5;weight_ih.o0.x0:2"
    in_address(page, edit=f"bias_ih.i0:1;{typed}")
    cell = nnviz.LSTMCell(1, 1)
    cell.weight_ih, cell.bias_ih, cell.bias_hh = [[0.5], [-1], [0.25], [2]], [1, 0, 0, 0], [0] * 4
    settle(page)
    assert readout(page)["hidden"] == pytest.approx(
        expected(cell, np.float32([[2]]))[0].item(), abs=ROUNDING
    )
    page.get_by_role("button", name="Back to the preset").click()
    expect(page.locator("[data-edit='weight_ih.1.0']")).to_have_value("0")


def test_the_cone_is_the_receptive_field_both_ways(open_app):
    page = open_app("stack?layers=conv:2:1:3:causal,tanh,conv:3:2:4:valid&length=30&t=4")
    model = nnviz.Sequential(
        nnviz.ConstantPad1d((3, 0), 0),
        nnviz.Conv1d(1, 1, 2, dilation=3),
        nnviz.Conv1d(1, 1, 3, 2, dilation=4),
    )
    jacobian = torch.autograd.functional.jacobian(twin_of(model), torch.ones(1, 30))[0, :, 0]
    cone = page.locator(".nv-cone")
    expect(cone).to_have_attribute("data-reads", ",".join(map(str, np.flatnonzero(jacobian[4]))))
    page.get_by_label("Layer", exact=True).select_option("-1")
    expect(cone).to_have_attribute(
        "data-reaches", ",".join(map(str, np.flatnonzero(jacobian[:, 4])))
    )


def test_a_click_on_a_longer_layer_lands_where_it_points(open_app):
    page = open_app("stack?preset=wav2vec2")
    expect(page.locator(".nv-cone")).to_contain_text("reads 400 inputs (320 to 719)")
    box = page.locator(".nv-cone svg").bounding_box()
    page.mouse.click(box["x"] + box["width"] - 17, box["y"] + box["height"] - 28)
    expect(page.locator(".nv-cone")).to_contain_text("Input 135")


def test_the_back_button_undoes_a_change(open_app):
    page = open_app(LSTM)
    page.locator(".st-key-hidden_size").get_by_test_id("stNumberInputStepUp").click()
    expect(page.get_by_text("LSTM(2, 4)")).to_be_visible()
    in_address(page, hidden_size=4)
    settle(page)
    page.go_back()
    expect(page.get_by_text("LSTM(2, 3)")).to_be_visible()
    expect(page.locator(".st-key-hidden_size input")).to_have_value("3")


def test_the_back_button_returns_to_the_step_too(open_app):
    page = open_app("lstm?t=100")
    page.get_by_role("button", name="Try 2 layers").click()
    expect(player(page)).to_have_attribute("data-steps", "16")
    settle(page)
    page.go_back()
    at_step(page, 100)
    settle(page)
    page.keyboard.press("ArrowRight")
    in_address(page, t=101, weights="heartbeat")


def test_the_options_stay_under_the_pointer_when_the_seed_appears(open_app):
    page = open_app("lstm")
    plus = page.locator(".st-key-hidden_size").get_by_test_id("stNumberInputStepUp")
    before = plus.bounding_box()
    plus.click()
    expect(page.locator(".st-key-seed")).to_be_visible()
    settle(page)
    assert plus.bounding_box() == before


def test_one_press_of_back_returns_to_the_last_page_as_it_was(open_app):
    page = open_app("train?hidden_size=7&length=30")
    page.get_by_role("link", name="GRU", exact=True).click()
    in_address(page, weights="latch")
    settle(page)
    page.go_back()
    in_address(page, task="first_bit", hidden_size=7)
    expect(page.get_by_role("heading", name="Train", exact=True)).to_be_visible()
    expect(page.locator(".st-key-hidden_size input")).to_have_value("7")
    expect(page.locator(".st-key-length input")).to_have_value("30")


def test_the_gradient_player_runs_backward_with_autograds_numbers(open_app):
    page = open_app(f"gradients?keep_bias=0&cell=gru&unit=0&{VALUES}")
    twin = twin_of(nnviz.GRU(2, 32, seed=0, dtype="float64"))
    wires = step_by_step(twin, leaf(X.T[:, None]).double(), [torch.zeros(1, 32).double()])
    wires["hidden"][-1].sum().backward()
    at_step(page, 5)
    page.keyboard.press("Space")
    at_step(page, 0)
    names = "hidden", "update_gate", "reset_gate", "candidate"
    wanted = {f"grad_{name}": wires[name][0].grad[0, 0].item() for name in names}
    assert readout(page) == pytest.approx(wanted, rel=0.05)


def test_copy_link_gives_this_very_view_and_a_qr_code(open_app):
    page = open_app(LSTM, permissions=["clipboard-read"])
    for key in "End", "]":
        page.keyboard.press(key)
    page.get_by_role("button", name="Copy link").click()
    dialog = page.get_by_role("dialog")
    expect(dialog).to_contain_text("points at localhost")
    settle(page)
    link = dialog.locator("code", has_text="http").first.inner_text()
    assert dict(parse_qsl(urlsplit(link).query)).items() >= {"t": "5", "unit": "1"}.items()
    assert page.evaluate("navigator.clipboard.readText()") == link
    assert dialog.get_by_alt_text("QR code").evaluate(WIDTH_ONCE_LOADED) > 100


def test_the_share_dialogs_snippet_shows_the_picture_alone(open_app):
    page = open_app("lstm?weights=latch&t=9")
    numbers = readout(page)
    page.get_by_role("button", name="Copy link").click()
    page.set_content(page.get_by_role("dialog").locator("code", has_text="iframe").inner_text())
    frame = page.frames[1]
    frame.locator("[data-quantity=cell]").click()
    expect(frame.locator(".nv-why")).to_be_visible()
    settle(frame)
    assert readout(frame) == numbers
    assert "embed=1" in frame.url
    for part in "h1", "[data-testid=stSidebar]", ".nv-menu":
        expect(frame.locator(part)).to_be_hidden()


def test_playing_leaves_the_address_alone_until_it_rests(new_page, server):
    page = new_page()
    page.clock.install()  # so that a slow machine's frames do not count as rests
    page.goto(f"{server}/lstm?signal=ecg&length=200&t=0")
    settle(page)
    page.clock.pause_at(page.evaluate("Date.now() / 1000 + 60"))
    page.keyboard.press("Space")
    page.clock.run_for(2000)
    page.keyboard.press("Space")
    step = player(page).get_attribute("data-step")
    assert int(step) > 10
    assert dict(parse_qsl(urlsplit(page.evaluate("location.href")).query))["t"] == "0"
    page.clock.resume()
    in_address(page, t=step)


def test_a_restart_keeps_the_view_and_loses_no_click(new_page):
    page = new_page()
    with serving(STREAMLIT_RUN) as first:
        page.goto(f"{first.address}/{LSTM}")
        settle(page)
        page.keyboard.press("End")
        in_address(page, t=5)
        before, link = readout(page), page.url
    page.wait_for_selector(
        "[data-test-connection-state]:not([data-test-connection-state=CONNECTED])"
    )
    with serving(STREAMLIT_RUN, first.port):
        page.wait_for_selector("[data-test-connection-state=CONNECTED]", timeout=90_000)
        settle(page)
        page.locator(".st-key-hidden_size").get_by_test_id("stNumberInputStepUp").click()
        in_address(page, hidden_size=4, t=5)
        page.goto(link)
        at_step(page, 5)
        assert readout(page) == before


def test_the_page_takes_input_again_after_a_break_in_its_connection(new_page, server):
    page, sockets = new_page(), []

    def pass_on(socket):
        socket.connect_to_server()
        sockets.append(socket)

    page.route_web_socket("**/stream", pass_on)
    page.goto(f"{server}/{LSTM}")
    at_step(page, 0)
    settle(page)
    sockets[0].close()
    wait_until(page, lambda: len(sockets) == 2)
    page.wait_for_selector("[data-test-connection-state=CONNECTED]")
    page.locator(".st-key-hidden_size").get_by_test_id("stNumberInputStepUp").click(timeout=20_000)
    in_address(page, hidden_size=4)


def test_the_timeline_shows_the_new_numbers_after_a_change_and_a_resize(open_app):
    page = open_app(LSTM)
    hidden = "document.querySelector('.js-plotly-plot')?._fullData?.findLast(each => each.z).z"
    for units, width in (4, 1366), (5, 1366), (5, 1100), (3, 1100), (2, 1100):
        page.locator(".st-key-hidden_size input").fill(str(units))
        page.keyboard.press("Enter")
        page.set_viewport_size({"width": width, "height": 768})
        settle(page)
        drawn = page.wait_for_function(
            f"(z => z?.length === {units} && z.map(r => [...r]))({hidden})"
        )
        wanted = expected(nnviz.LSTM(2, units, seed=3), X.T)[0].T
        np.testing.assert_allclose(drawn.json_value(), wanted, atol=1e-5)


def test_the_timeline_is_sketched_in_place_until_plotly_has_loaded(new_page, server):
    page, held = new_page(), []
    page.route("**/PlotlyChart.*.js", lambda route: held.append(route))
    page.goto(f"{server}/lstm")
    chart = page.locator(".nv-chart")
    expect(chart.locator(".nv-chart-sketch .nv-cursor")).to_be_visible()
    expect(chart.get_by_text("forget gate")).to_be_visible()
    settle(page, plotly=False)
    chart.click(position={"x": 150, "y": 60})
    at_step(page, 0)
    page.mouse.move(0, 0)
    sketched, place = pixels_of(chart), chart.bounding_box()

    wait_until(page, lambda: held)
    held[0].continue_()
    expect(chart.locator(".js-plotly-plot .nv-cursor")).to_be_visible()
    expect(chart.locator(".nv-chart-sketch")).to_have_count(0)
    settle(page)
    assert chart.bounding_box() == place
    # Plotly is the oracle. Its ticks and grid lines are all that the sketch lacks.
    differs = np.abs(pixels_of(chart) - sketched).max(axis=2) > 24
    assert differs.mean() < 0.08
    assert (sketched.min(axis=2) < 200).mean() > 0.2  # A blank sketch would differ by this much.


@pytest.mark.parametrize("link", [LSTM, f"{LSTM}&present=1"])
def test_each_bands_label_stands_where_plotly_draws_its_band(open_app, link):
    chart = open_app(link).locator(".nv-chart")
    expect(chart.locator(".js-plotly-plot .nv-cursor")).to_be_visible()
    wanted = chart.evaluate(
        """chart => Object.entries(chart.firstElementChild._fullLayout)
          .filter(([name]) => chart.figure.layout[name]?.showticklabels !== false)
          .flatMap(([name, axis]) => (chart.figure.layout[name]?.tickvals ?? [])
            .map(value => chart.getBoundingClientRect().top + axis._offset + axis.l2p(value)))"""
    )
    labels = chart.locator(".nv-band-label")
    boxes = [each.bounding_box() for each in labels.all()]
    np.testing.assert_allclose([box["y"] + box["height"] / 2 for box in boxes], wanted, atol=1)
    if "present" not in link:
        assert labels.all_inner_texts() == ["unit 0", "1", "2"] * 6


def test_a_value_under_the_pointer_has_a_true_minus(open_app):
    chart = open_app(LSTM).locator(".nv-chart")
    expect(chart.locator(".js-plotly-plot .nv-cursor")).to_be_visible()
    hidden = expected(nnviz.LSTM(2, 3, seed=3), X.T)[0]
    step, unit = np.unravel_index(hidden.argmin(), hidden.shape)
    assert hidden[step, unit] < 0
    label, frame = chart.locator(".nv-band-label").nth(15 + int(unit)), chart.bounding_box()
    x = 150 + (frame["width"] - 166) * (step + 0.5) / len(hidden)
    chart.hover(position={"x": float(x), "y": label.bounding_box()["y"] - frame["y"] + 6})
    expect(chart.locator(".hovertext .nums")).to_have_text(f"−{-hidden[step, unit]:.3f}")


def test_plotly_is_fetched_again_after_a_broken_connection(new_page, server):
    page = new_page()
    page.route("**/PlotlyChart.*.js", lambda route: route.abort())
    with page.expect_event("requestfailed"):
        page.goto(f"{server}/{LSTM}")
    page.locator(".st-key-hidden_size").get_by_test_id("stNumberInputStepUp").click()
    expect(page.locator(".js-plotly-plot .nv-cursor")).to_be_visible()


def pixels_of(element):
    return np.asarray(Image.open(io.BytesIO(element.screenshot())).convert("RGB"), int)


def test_the_tabs_work_from_the_keyboard_and_keep_the_focus(open_app):
    page = open_app(LSTM)
    page.get_by_role("tab", name="Shapes").focus()
    for key in "ArrowRight", "Enter":
        page.keyboard.press(key)
    expect(page.get_by_role("tab", selected=True)).to_have_text("Weights")
    expect(page.get_by_role("tab", name="Weights")).to_be_focused()
    in_address(page, tab="weights", t=0)


def test_a_chart_follows_the_theme(open_app):
    page = open_app("gradients")
    tick = page.locator(".ytick text").first
    expect(tick).to_be_visible()
    ink = "element => getComputedStyle(element).color"
    for theme in "dark", "light":
        before = page.locator("h1").evaluate(ink)
        page.emulate_media(color_scheme=theme)
        expect(page.locator("h1")).not_to_have_css("color", before)
        expect(tick).to_have_css("fill", page.locator("h1").evaluate(ink))


def test_a_panel_stays_scrolled_when_it_is_redrawn(new_page):
    page = new_page()
    page.add_script_tag(content=asset("panel.js"))
    redraw = """(words) => {
      const tall = `<div style="height:500px">${words}</div>`;
      const html = `<div class="nv-scroll" style="height:50px;overflow:auto">${tall}</div>`;
      showPanel(document.body, { html });
    }"""
    page.evaluate(redraw, "first")
    scrolled = page.locator(".nv-scroll")
    scrolled.evaluate("box => new Promise((done) => ((box.onscroll = done), (box.scrollTop = 90)))")
    for words in "second", "third":
        page.evaluate(redraw, words)
        assert (scrolled.inner_text(), scrolled.evaluate("box => box.scrollTop")) == (words, 90)
