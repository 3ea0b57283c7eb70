"""What the site shows without Python, and without a network."""

import gzip
import os
import shutil
import tempfile

from playwright.sync_api import expect

from benchmarks.server import serving_files, stop
from nnviz.site import bundle, node
from nnviz.site.publishing import ASSETS
from nnviz.site.starting import COURSE
from tests.browser.test_site import PREBUILT, answered, pytestmark, site, site_folder  # noqa: F401
from tests.support.browser import player, readout, wait_until


def test_a_listed_link_and_a_lessons_later_part_need_no_python(new_page, site):  # noqa: F811
    page = new_page()
    page.context.route("**/worker.js", lambda route: route.abort())
    page.goto(f"{site}{PREBUILT}&embed=1")
    expect(player(page)).to_have_attribute("data-step", "9")
    expect(page.locator("#sidebar")).to_be_hidden()
    page.goto(f"{site}lessons/?lesson=lstm&step=3")
    expect(page.locator("[data-box=lesson_card]")).to_contain_text("Part 3 of")
    page.evaluate("localStorage.setItem(record.key, JSON.stringify({ 'place week-3': 2 }))")
    page.goto(f"{site}lessons/?lesson=week-3")
    expect(page.locator("[data-box=lesson_card]")).to_contain_text("Part 2 of 2")


def test_a_lesson_is_started_and_leafed_through_while_python_loads(new_page, site):  # noqa: F811
    page, held = new_page(390, 400), []
    page.context.route("**/python.bin", lambda route: held.append(route))
    page.goto(f"{site}lessons/")
    card = page.locator("[data-box=lesson_card]")
    for label, part in ("Start lesson 1", 1), ("Next", 2), ("Next", 3), ("Back", 2):
        page.get_by_role("button", name=label, exact=True).click()
        expect(card).to_contain_text(f"Part {part} of")
        assert page.evaluate("scrollY") == 0
    busy = page.locator("button[aria-busy]")
    expect(busy).to_have_count(0)
    page.get_by_role("button", name="Yes, and it has grown").click()
    expect(busy).to_have_text("Yes, and it has grown")
    page.evaluate("scrollTo(0, 150)")
    wait_until(page, lambda: held)
    held[0].continue_()
    answered(page)
    expect(card).to_contain_text("Not quite")
    expect(busy).to_have_count(0)
    assert page.evaluate("scrollY") > 0  # Python's own frame is of the same part.
    expect(card).to_contain_text("Part 2 of")
    assert "step=2" in page.url


def test_a_first_answer_fetches_no_pack_and_the_snapshot_has_no_path(new_page, site, site_folder):  # noqa: F811
    page, asked = new_page(), []
    page.context.on("request", lambda request: request.service_worker or asked.append(request.url))
    page.goto(f"{site}gru/?hidden_size=3")
    answered(page)
    assert any(url.endswith("/snapshot.bin") for url in asked)
    assert not [url for url in asked if "/pack-" in url]
    (snapshot,) = (site_folder / "course").rglob("snapshot.bin")
    assert f"{tempfile.gettempdir()}/tmp".encode() not in gzip.decompress(snapshot.read_bytes())


def test_the_menu_shows_a_page_without_python_or_a_download(new_page, site):  # noqa: F811
    page = new_page()
    page.goto(f"{site}lstm/")
    answered(page)
    page.wait_for_function("menusFrames.size === Object.keys(SITE.pages).length")
    page.evaluate("python.waitFor(new Promise((release) => (window.release = release)))")
    page.evaluate("window.fetch = () => Promise.reject(new Error('No download is due.')); null")
    page.get_by_role("link", name="GRU", exact=True).click()
    expect(page.locator("#headline")).to_contain_text("GRU(")
    expect(page.locator(".js-plotly-plot")).to_be_visible()
    expect(page.locator(".nv-chart-sketch")).to_have_count(0)
    page.locator("#Control-hidden_size").fill("3")
    page.keyboard.press("Enter")
    page.evaluate("release()")
    expect(page.locator("#headline")).to_contain_text("GRU(2, 3)")


def test_the_language_page_does_without_the_model_pages_code(new_page, site):  # noqa: F811
    page, asked = new_page(), []
    page.context.on("request", lambda request: request.service_worker or asked.append(request.url))
    page.goto(f"{site}language/")
    answered(page)
    packs = {url.rpartition("/")[2] for url in asked}
    assert "pack-for-language.zip" in packs
    assert "pack-for-model.zip" not in packs


def test_a_site_that_was_built_without_node_gives_the_same_numbers(
    new_page,
    site,  # noqa: F811
    site_folder,  # noqa: F811
    tmp_path,
    monkeypatch,
):
    monkeypatch.setattr(node, "results_of", lambda *_: None)
    (assets,) = (shutil.copytree(site_folder / "course", tmp_path / "a") / ASSETS).iterdir()
    (assets / "snapshot.bin").unlink()
    for name, data in bundle.python_files({COURSE: b"[{}, {}]"}).items():
        (assets / name).write_bytes(data)
    page, found = new_page(), []
    with serving_files(tmp_path) as server:
        for address in site, f"{server.address}/a/":
            page.goto(f"{address}mamba/?weights=random&seed=3&signal=noise&t=5")
            answered(page)
            found.append(readout(page))
    assert found[0]
    assert found[0] == found[1]


def rename_the_build(folder, new):
    """To a browser, this is the site built anew."""
    (old,) = os.listdir(folder / ASSETS)
    (folder / ASSETS / old).rename(folder / ASSETS / new)
    for path in [*folder.rglob("index.html"), folder / "nnviz-offline.js"]:
        path.write_text(path.read_text("utf-8").replace(old, new), "utf-8")


def test_a_rebuilt_site_replaces_the_stored_one_and_works_offline(new_page, site_folder, tmp_path):  # noqa: F811
    folder, new, page = (
        shutil.copytree(site_folder / "course", tmp_path / "a"),
        "f" * 10,
        new_page(),
    )
    with serving_files(tmp_path) as server:
        address = f"{server.address}/a/"
        page.goto(f"{address}lstm/?weights=zeros&t=1")
        answered(page)
        page.wait_for_function("navigator.serviceWorker.controller")
        # The link was not prebuilt, so with no Python, only the browser's copy can be shown.
        page.add_init_script(
            "if (location.search.includes('t=2')) Worker = class { postMessage() {} }"
        )
        page.goto(f"{address}lstm/?weights=zeros&t=2")
        expect(player(page)).to_have_attribute("data-step", "2")

        rename_the_build(folder, new)
        page.goto(f"{address}modules/")
        answered(page)
        only_the_new = [f"{address}{ASSETS}/{new}/"]
        # Chromium may keep an old service worker that it takes to be busy for five minutes.
        wait_until(page, lambda: page.evaluate("caches.keys()") == only_the_new, seconds=360)
        stop(server)
    page.goto(f"{address}gru?weights=zeros&t=1")
    answered(page)
    assert readout(page)["update_gate"] == 0.5
    page.evaluate("follow('language/')")  # This page's code and weights were never used before.
    answered(page)
    expect(page.get_by_test_id("prediction")).to_be_visible()
