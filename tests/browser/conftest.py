import pytest

from tests.support.browser import find_chromium, free_port, serving, settle


@pytest.fixture(scope="session")
def chromium():
    sync_api = pytest.importorskip("playwright.sync_api")
    path = find_chromium()
    if path is None:
        pytest.skip("Chromium is not on PATH; install it, or set CHROMIUM to its path")
    sync_api.expect.set_options(timeout=20_000)
    with sync_api.sync_playwright() as playwright:
        flags = ["--disable-background-networking", "--disable-gpu"]
        yield playwright.chromium.launch(executable_path=path, args=flags)


@pytest.fixture(scope="session")
def server(chromium):
    with serving(free_port()) as address:
        yield address


@pytest.fixture
def new_page(chromium):
    """Makes pages, and fails the test if one throws, shows an exception or leaves this machine."""
    pages, faults = [], []

    def requested(request):
        if request.url.startswith("http") and not request.url.startswith("http://127.0.0.1:"):
            faults.append(f"outside request: {request.url}")

    def make(width=1366, height=768, **settings):
        page = chromium.new_page(viewport={"width": width, "height": height}, **settings)
        page.on("pageerror", lambda error: faults.append(error.stack))
        page.on("request", requested)
        pages.append(page)
        return page

    yield make
    for page in pages:
        faults += page.get_by_test_id("stException").all_inner_texts()
        page.context.close()
    assert not faults


@pytest.fixture
def open_app(new_page, server):
    def open_app(path, **settings):
        page = new_page(**settings)
        page.goto(f"{server}/{path}")
        page.wait_for_selector(".nv-toolbar")
        settle(page)
        return page

    return open_app
