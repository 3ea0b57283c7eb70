"""The first screen, the projector, the phone and assistive technology."""

import sys
from pathlib import Path

import pytest
from playwright.sync_api import expect

from nnviz.views.blocks import Chart, Player
from tests.support.browser import PRESENTED, player, settle
from tests.support.views import opened

AXE = Path(sys.prefix) / "axe" / "axe.min.js"


def bottom(locator):
    box = locator.first.bounding_box()
    return box["y"] + box["height"]


@pytest.mark.parametrize("path", ["rnn", "lstm_cell", "lstm", "gru", "conv1d", "lppool1d"])
def test_player_diagram_and_timeline_start_on_the_first_screen(open_app, path):
    page = open_app(path)
    # Plotly's chart replaces the sketch at any moment, so one call finds and measures the cursor.
    box = "document.querySelector('.nv-cursor')?.getBoundingClientRect()"
    assert page.wait_for_function(f"(box => box?.height && box.y)({box})").json_value() < 768 - 120
    page.set_viewport_size({"width": 390, "height": 800})
    page.reload()
    settle(page)
    expect(page.locator(".nv-cursor")).to_be_visible()
    main = page.get_by_test_id("stMain")
    assert main.evaluate("main => main.scrollWidth - main.clientWidth") == 0
    assert page.locator(".nv-picture svg").bounding_box()["width"] > 340
    page.get_by_label("Last step").click()
    assert (
        int(player(page).get_attribute("data-step"))
        == int(player(page).get_attribute("data-steps")) - 1
    )


def test_presenter_mode_works_in_a_course_pages_frame_with_a_clicker(new_page, server):
    page = new_page(1280, 720)
    page.goto(f"{server}/_stcore/health")
    frame = f'<iframe src="{server}/lstm?present=1" width="1280" height="720" style="border:0">'
    page.set_content(f'<body style="margin:0">{frame}')
    settle(app := page.frames[1])
    app.locator(".nv-sentence").click()
    page.keyboard.press("PageDown")
    expect(player(app)).to_have_attribute("data-step", "17")
    expect(app.get_by_test_id("stSidebar")).to_be_hidden()
    size = app.locator("[data-quantity=cell]").evaluate("each => getComputedStyle(each).fontSize")
    assert float(size.removesuffix("px")) >= 20
    assert bottom(app.locator(".nv-sentence")) < 720


def test_the_readout_is_announced_and_the_keys_are_listed(open_app):
    page = open_app("gru")
    page.keyboard.press("ArrowRight")
    expect(player(page).get_by_role("status")).to_contain_text("step 3. In unit 0, the update")
    expect(player(page).get_by_role("status")).to_contain_text("update gate 1.000")
    page.keyboard.press("?")
    expect(page.locator(".nv-help")).to_be_visible()


@pytest.mark.parametrize(("motion", "label"), [("no-preference", "Pause"), ("reduce", "Play")])
def test_the_home_page_plays_unless_motion_is_reduced(open_app, motion, label):
    page = open_app("", reduced_motion=motion)
    expect(page.locator("[data-action=play]")).to_have_attribute("aria-label", label)
    page.get_by_role("link", name="GRU(2, 4").click()
    expect(page.get_by_label("Direction", exact=True)).to_be_visible()
    expect(page.locator("[data-action=play]")).to_have_attribute("aria-label", "Play")


@pytest.mark.skipif(not AXE.exists(), reason="axe-core is not installed; run `make axe`")
@pytest.mark.parametrize("theme", ["light", "dark"])
def test_axe_finds_nothing_serious_in_what_we_draw(open_app, server, theme):
    page = open_app("", color_scheme=theme, reduced_motion="reduce")
    found = []
    for path in (
        "lstm?num_layers=2&bidirectional=true&dropout=0.5",
        "gru?why=candidate&tab=weights",
        "rnn?compare=1",
        "conv1d?tab=weights",
        "lppool1d?tab=download",
        "stack",
        "language?force=cell:1:0-0:0-9:0:0",
        "gradients",
        "modules",
    ):
        page.goto(f"{server}/{path}")
        settle(page)
        page.add_script_tag(path=AXE)
        violations = page.evaluate("axe.run('.nv').then(results => results.violations)")
        found += [
            (path, each["id"], each["nodes"][0]["html"])
            for each in violations
            if each["impact"] in ("serious", "critical")
        ]
    assert found == []


def test_pointing_lights_a_term_its_wire_and_its_row_and_explains_it(open_app):
    page = open_app("lstm?weights=average&t=3", height=1200)
    expect(page.locator(".nv-cursor")).to_be_visible()
    page.locator(".nv-name b", has_text="forget gate").hover(position={"x": 8, "y": 8})
    expect(page.get_by_role("tooltip")).to_contain_text("how much of the old memory is kept")
    expect(page.locator(".nv-valve.nv-pointed")).to_have_attribute("data-about", "forget_gate")
    row, band = page.locator(".nv-pointed-row"), page.locator(".heatmaplayer image").nth(1)
    assert row.bounding_box()["y"] == pytest.approx(band.bounding_box()["y"] - 4, abs=2)

    cell = page.locator(".heatmaplayer image").nth(4).bounding_box()
    page.mouse.move(cell["x"] + 20, cell["y"] + 10)
    expect(page.locator(".nv-equation.nv-pointed")).to_have_attribute("data-why", "cell")
    expect(page.locator(".nv-wire.nv-pointed").first).to_have_attribute("data-wire", "cell")


@pytest.mark.parametrize(("motion", "flows"), [("no-preference", True), ("reduce", False)])
def test_values_flow_after_a_step_unless_motion_is_reduced(open_app, motion, flows):
    page = open_app("gru", reduced_motion=motion)
    # The flow lasts under a second, so the page itself looks at the moment when it begins.
    running = """() => new Promise((answer, fail) => {
        const { root } = window.nnvizPlayer;
        const look = () => root.matches(".nv-flowing")
            && answer(document.getAnimations().some((each) => each.animationName === "nv-flow"));
        new MutationObserver(look).observe(root, { attributeFilter: ["class"] });
        window.nnvizPlayer.step(1);
        setTimeout(fail, 20_000, new Error("The step started no flow."));
    })"""
    assert page.evaluate(running) == flows


def test_a_clicker_moves_a_lesson_and_a_training_run(open_app):
    page = open_app("lessons?lesson=lstm&present=1")
    for shown in "Right.", "Part 2 of":
        page.keyboard.press("PageDown")
        expect(page.locator(".st-key-box-lesson_card")).to_contain_text(shown)
    page = open_app("train?present=1")
    for key, update in ("PageDown", 10), ("PageDown", 20), ("PageUp", 10):
        page.keyboard.press(key)
        # Streamlit keeps a replaced widget, hidden, until the run ends. A role leaves it out.
        expect(page.get_by_role("slider")).to_have_value(str(update))


def test_the_menu_folds_on_a_phone(open_app):
    page = open_app("lstm", width=390)
    page.get_by_role("button", name="Menu", exact=True).click()
    page.get_by_role("group", name="Layers").get_by_role("link", name="GRU").click()
    expect(page.get_by_role("heading", name="GRU", exact=True)).to_be_visible()
    expect(page.get_by_role("link", name="Train")).to_be_hidden()
    options = page.get_by_test_id("stExpandSidebarButton")
    assert "Options" in options.aria_snapshot()
    options.click()  # It stands in the menu's bar, which must not cover it.
    expect(page.get_by_text("hidden_size", exact=True)).to_be_in_viewport()


@pytest.mark.parametrize("path", PRESENTED)
def test_a_presented_page_fits_the_projector(open_app, path):
    page, view = open_app(f"{path}present=1", width=1280, height=720), opened(f"{path}present=1")
    expect(page.locator(".nv-step")).to_have_count(len(view.blocks(Player)))
    expect(page.locator(".js-plotly-plot")).to_have_count(len(view.blocks(Chart)))
    assert page.get_by_test_id("stMain").evaluate("main => main.scrollHeight") <= 720


def test_the_button_that_brings_the_sidebar_back_leaves_the_title_clear(open_app):
    page = open_app("lstm")
    page.get_by_test_id("stSidebar").hover()
    page.get_by_test_id("stSidebarCollapseButton").locator("button").click()
    expect(page.get_by_test_id("stExpandSidebarButton")).to_be_visible()
    settle(page)
    button = page.get_by_test_id("stExpandSidebarButton").bounding_box()
    assert button["x"] + button["width"] < page.locator("h1").bounding_box()["x"] < 100
