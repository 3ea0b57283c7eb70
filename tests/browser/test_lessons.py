import pytest
from playwright.sync_api import expect

from nnviz.learn.lessons import NAMES, shipped
from tests.support.browser import player, readout, settle, upload

LOWEST = """() => Math.max(...[...document.querySelectorAll(
    ".st-key-box-lesson_card, .st-key-box-lesson_view [data-testid=stElementContainer]"
)].map((each) => each.getBoundingClientRect().bottom))"""
OVERHANG = """() => {
    const main = document.querySelector("[data-testid=stMain]");
    return main.scrollWidth - main.clientWidth;
}"""


def press(page, label):
    page.get_by_role("button", name=label, exact=True).click()
    settle(page)


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize(("keys", "width", "height"), [("", 1366, 768), ("&present=1", 1280, 720)])
def test_every_step_fits_a_laptop_screen_and_a_projector(open_app, name, keys, width, height):
    page = open_app(f"lessons?lesson={name}{keys}", width=width, height=height)
    card, steps, lowest = page.locator(".st-key-box-lesson_card"), shipped(name).steps, {}
    for number, step in enumerate(steps, 1):
        expect(card).to_contain_text(f"Part {number} of")
        lowest[f"{number}"] = page.evaluate(LOWEST)
        if step.choices:
            page.locator("[class*=st-key-_choice_1_] button").click()
            expect(card).to_contain_text("✓")
            settle(page)
            if "✗" not in card.inner_text():  # a wrong answer makes the card tallest
                page.locator("[class*=st-key-_choice_2_] button").click()
            expect(card).to_contain_text("Not quite")
            settle(page)
            lowest[f"{number}, answered"] = page.evaluate(LOWEST)
        if number < len(steps):
            press(page, "Next")
    assert {step: round(pixels) for step, pixels in lowest.items() if pixels > height} == {}


def test_an_answer_moves_the_player_and_its_link_restores_the_view(open_app):
    page = open_app("lessons?lesson=lstm&step=3")
    expect(player(page)).to_have_attribute("data-step", "3")
    choice = page.locator("[class*=st-key-_choice_2_] button")
    choice.focus()
    page.keyboard.press("Enter")
    expect(player(page)).to_have_attribute("data-step", "4")
    expect(choice).to_be_focused()
    assert readout(page)["forget_gate"] == 0.9
    press(page, "Step back")
    page.wait_for_url("**t=3**")
    page.reload()
    expect(player(page)).to_have_attribute("data-step", "3")
    expect(page.get_by_text("The name misleads")).to_be_visible()
    press(page, "Back")
    expect(player(page)).to_have_attribute("data-steps", "12")


def test_a_teachers_words_stay_text(open_app):
    words = (
        "![a](http://a.example/a.png) <img src=http://a.example/b.png> :red[c] $d$ www.a.example"
    )
    names = "title", "about", "step", "say", "ask", "choice", "reply"
    text = "\n".join(["nnviz lesson 1", *(f"{name}: {words}" for name in names)])
    text += "\nwhen: 1 > 0\nchoice: `a``![b](http://a.example/c.png)`\nwhen: 1 < 0\nreply: No."
    text += f"\nview: lstm\nslider: bias_ih_l0[0] from -9 to 9, {words}"
    page = open_app("lessons")
    file = {"name": "mine.txt", "mimeType": "text/plain", "buffer": text.encode()}
    upload(page, "A lesson file", file)
    page.locator("[class*=st-key-_choice_1_] button").click()
    card = page.locator(".st-key-box-lesson_card")
    expect(card.get_by_test_id("stSlider")).to_be_visible()
    settle(page)
    assert card.inner_text().replace("\u2060", "").count(words) == 5
    assert card.locator("img, a, .katex").count() == 0


def test_a_phone_stacks_the_card_above_the_view_and_opens_a_part_at_its_start(open_app):
    page = open_app("lessons?lesson=lstm&step=3&answer=2", width=390, height=800)
    expect(player(page)).to_be_visible()
    card = page.locator(".st-key-box-lesson_card").bounding_box()
    assert player(page).bounding_box()["y"] >= card["y"] + card["height"]
    assert page.evaluate(OVERHANG) <= 0
    main = page.get_by_test_id("stMain")
    main.evaluate("main => main.scrollTo(0, 200)")
    assert main.evaluate("main => main.scrollTop") > 0
    press(page, "Next")
    assert main.evaluate("main => main.scrollTop") == 0
