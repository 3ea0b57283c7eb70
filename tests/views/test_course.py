from nnviz.learn.course import TOPICS
from nnviz.learn.lessons import NAMES
from nnviz.views.blocks import Download, PageLink, Player
from nnviz.views.resolve import resolve


def test_every_link_of_the_course_opens_what_it_promises():
    links = resolve("course", {}).blocks(PageLink)
    assert len(links) == len(NAMES) + 2 * len(TOPICS)
    assert {link.values["lesson"] for link in links if link.page == "lessons"} == set(NAMES)
    for link in links:
        view = resolve(link.page, link.values)
        assert view.notices == [], link
        if "Worksheet:" in link.label:
            assert len(view.blocks(Download)) == 2, link
        elif "To present:" in link.label:
            assert view.presenting
            assert view.blocks(Player)


def test_home_and_the_lessons_lead_to_it():
    for page in "home", "lessons":
        assert "course" in [each.page for each in resolve(page, {}).blocks(PageLink)]


def test_a_link_that_names_only_a_question_is_set_up_as_its_button_would():
    assert resolve("attention", {"question": "scale"}).link.text("weights") == "random"
