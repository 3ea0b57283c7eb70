"""The picture of a matrix memory in Chromium."""

import pytest
from playwright.sync_api import expect

from tests.support.browser import player, settle
from tests.support.number_pictures import box, boxes, picture


def test_an_entry_opens_into_what_was_kept_erased_and_written(open_app):
    page = open_app("linear_attention?weights=pairs&delta=true&t=0")
    page.get_by_role("button", name="Step forward").click()
    page.keyboard.press("ArrowRight")
    expect(player(page)).to_have_attribute("data-step", "2")
    page.mouse.click(*box(page, "memory:0")["middle"])
    expect(page.locator(".nv-why-head b")).to_have_text("Why: S[0, 0] after step 2")
    terms = page.locator("[data-term]")
    expect(terms.filter(has_text="kept").locator("td").last).to_have_text("1.000")
    expect(terms.filter(has_text="erased").locator("td").last).to_have_text("−1.000")
    expect(page.locator("[data-total]")).to_have_text("0.000")


def test_the_menu_drops_down_to_mamba(open_app):
    page = open_app("attention")
    menu = page.get_by_role("navigation", name="Pages")
    expect(menu.get_by_role("link", name="Mamba")).to_be_hidden()
    menu.get_by_role("button", name="Memories").click()
    menu.get_by_role("link", name="Mamba").click()
    expect(page.locator("[data-quantity=step_size]")).to_have_text("5.007")
    expect(menu.get_by_role("link", name="Mamba")).to_be_hidden()


def test_a_wide_mamba_and_its_answer_can_be_read_on_a_projector(open_app):
    page = open_app("mamba?weights=recall_twice_mamba_n8_s0&question=kernel&present=1")
    page.set_viewport_size({"width": 1280, "height": 720})
    expect(picture(page)).to_contain_text("this step's input: 12 of 36 units")
    # Every row shows its largest entry in full colour, in the old memory or in the new.
    memory = [each for each in boxes(page) if each["why"].startswith("memory:")]
    assert len({each["middle"][1] for each in memory if each["inside"][3] >= 127}) == 16
    table = page.locator(".nv-evidence .nv-scroll")
    expect(table).to_have_js_property("scrollWidth", table.evaluate("each => each.clientWidth"))


def test_a_token_in_quotation_marks_is_not_explained_as_a_symbol(open_app):
    page = open_app("lessons?lesson=mamba&step=2")
    terms = """[...(CSS.highlights.get('nv-term') ?? [])]
        .filter((each) => !each.startContainer.parentElement.closest('.nv-symbols')).map(String)"""
    page.wait_for_function(f"{terms}.includes('token')")
    assert "b" not in page.evaluate(terms)


@pytest.mark.parametrize("name", ["attention", "mamba"])
def test_a_picture_follows_the_step_the_theme_and_the_window(open_app, name):
    def painted(page):
        settle(page)
        return [(each["text"], each["inside"], each["edge"]) for each in boxes(page)]

    page = open_app(f"{name}?weights=random&signal=noise&t=0")
    at_first = painted(page)
    page.keyboard.press("ArrowRight")
    expect(player(page)).to_have_attribute("data-step", "1")
    assert painted(page) != at_first
    page.keyboard.press("Home")
    assert painted(page) == at_first

    canvas = picture(page).locator("canvas")
    has_changed = "([canvas, before]) => canvas.toDataURL() !== before"
    before = [canvas.element_handle(), canvas.evaluate("each => each.toDataURL()")]
    page.emulate_media(color_scheme="dark")
    page.wait_for_function(has_changed, arg=before)
    page.set_viewport_size({"width": 1200, "height": 768})
    settle(page)
    assert canvas.bounding_box() == pytest.approx(
        picture(page).locator("svg").bounding_box(), abs=1
    )
