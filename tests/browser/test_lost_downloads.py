"""The site when a download fails, stalls or is mislabelled: it works, or it says what to do."""

import re
from urllib.parse import urlencode

import pytest
from playwright.sync_api import expect

from tests.browser.test_site import TEXT, answered, pytestmark, site, site_folder  # noqa: F401
from tests.support.browser import readout

WASM = "pyodide.asm.wasm"
LOSSES = {
    "dropped": lambda route: route.abort(),
    "missing": lambda route: route.fulfill(status=404),
    "a login page": lambda route: route.fulfill(content_type="text/html", body="<p>Log in</p>"),
}


@pytest.fixture
def losing(chromium, site):  # noqa: F811
    """Opens a page on which `handle` answers for one file. The test can move its clock on."""
    with chromium.new_context() as context:

        def losing(name, handle, address="lstm/"):
            context.route(f"**/{name}", handle)
            page = context.new_page()
            page.clock.install()
            page.goto(site + address)
            return page

        yield losing


def assert_says_so(page):
    expect(page.locator("body")).to_have_attribute("data-python", "failed", timeout=90_000)
    expect(page.locator("#status")).to_have_text(re.compile("reload", re.IGNORECASE))


def held_until_it_says_so(page, held):
    for _ in range(600):
        if held and page.locator("body[data-python=failed]").count():
            break
        page.wait_for_timeout(200)
        page.clock.fast_forward(31_000 if held else 0)
    assert_says_so(page)


@pytest.mark.parametrize(
    ("name", "loss"),
    [
        *((WASM, loss) for loss in LOSSES),
        ("snapshot.bin", "a login page"),
        ("python.bin", "a login page"),
        ("python.bin", "dropped"),
        ("pyodide-lock.json", "missing"),
        ("pyodide.asm.js", "dropped"),
    ],
)
def test_a_lost_file_is_told_and_stays_told(losing, name, loss):
    page = losing(name, LOSSES[loss])
    assert_says_so(page)
    page.get_by_label("hidden_size", exact=True).fill("6")
    page.keyboard.press("Enter")
    assert page.evaluate("python.unanswered.length") > 1
    assert page.locator("body").get_attribute("data-python") == "failed"


def test_a_script_of_the_wrong_type_is_told(losing):
    def as_text(route):
        route.fulfill(response=route.fetch(), content_type="text/plain")

    assert_says_so(losing("worker.js", as_text))


def test_webassembly_of_the_wrong_type_works(losing):
    def as_bytes(route):
        route.fulfill(response=route.fetch(), content_type="application/octet-stream")

    page = losing(WASM, as_bytes, "lstm/?weights=zeros&t=1")
    answered(page)
    assert readout(page)["forget_gate"] == 0.5


@pytest.mark.parametrize(
    ("name", "address"),
    [(WASM, "lstm/"), ("worker.js", "lstm/"), ("run-0.nnviz", "model/?model=mine&part=0")],
)
def test_a_stall_is_told_and_the_page_works_if_it_ends(losing, name, address):
    held = []
    page = losing(name, lambda route: held.append(route), address)
    held_until_it_says_so(page, held)
    held[0].continue_()
    answered(page)
    page.clock.fast_forward(300_000)
    expect(page.locator("#status")).to_be_empty()


def test_python_loads_although_the_opening_view_never_comes(losing):
    page = losing("opening-*.json", lambda route: None)
    answered(page)
    assert readout(page)


def test_a_costly_pattern_is_stopped_in_the_browser_too(losing):
    query = {"tab": "find", "find": "pattern", "pattern": "(?:a?){999999999}", "text": TEXT}
    page = losing("nothing", None, f"language/?{urlencode(query)}")
    answered(page)
    expect(page.get_by_text("took more than")).to_be_visible()
