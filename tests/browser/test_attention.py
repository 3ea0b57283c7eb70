"""Attention's picture in Chromium, with PyTorch's numbers as the oracle."""

import pytest
from playwright.sync_api import expect

from tests.support.browser import player
from tests.support.number_pictures import box, boxes, picture
from tests.support.oracle import torch


def test_any_number_opens_into_its_sum_and_lights_its_parts(open_app):
    page = open_app("attention?embed_dim=2&num_heads=1&seed=4&values=1,0,3;2,-1,0&mask=causal&t=0")
    torch.manual_seed(4)
    twin, x = torch.nn.MultiheadAttention(2, 1), torch.tensor([[1.0, 2], [0, -1], [3, 0]])
    output, weights = twin(x, x, x, attn_mask=torch.ones(3, 3).triu(1).bool())
    key = x[0] @ twin.in_proj_weight[3]
    outcome = page.locator(".nv-outcome b").last

    page.keyboard.press("End")
    expect(page.locator("[data-quantity=weights]")).to_have_text(f"{weights[2].max():.3f}")
    for why, value in {
        "weights:1": weights[2, 1],
        "keys:0:1": key,
        "output:1": output[2, 1],
    }.items():
        page.mouse.click(*box(page, why)["middle"])
        expect(outcome).to_have_text(f"{value:.3f}".replace("-", "−"))
        expect(player(page)).to_have_attribute("data-step", "2")

    page.mouse.move(*box(page, "keys:0:1")["middle"])
    expect(picture(page)).to_have_attribute("title", f"k[1] = {key:.3f}".replace("-", "−"))
    page.mouse.move(*box(page, "scores:1")["middle"])
    accent = box(page, "scores:1")["edge"]
    lit = {each["why"] for each in boxes(page) if each["edge"] == pytest.approx(accent, abs=3)}
    assert lit >= {"queries:0", "keys:1:0", "weights:2"}
    assert "keys:0:0" not in lit

    page.locator('.nv-map-box[data-go="t=1"][data-why="weights:0"]').click()
    expect(player(page)).to_have_attribute("data-step", "1")
    expect(outcome).to_have_text(f"{weights[1, 0]:.3f}")


def test_tokens_stay_text_and_a_long_one_shows_its_heaviest_keys(open_app):
    text = "<img/src=x> " + " ".join(f"w{step}" for step in range(40))
    page = open_app(f"attention?embed_dim=4&question=cache&text={text}&t=0")
    expect(page.locator(".nv-sentence")).to_contain_text("“<img/src=x>”")
    expect(page.locator(".nv-attention")).to_contain_text("33 lighter keys together")
    assert boxes(page)[0]["text"] == "<img/src=x>"
    expect(page.locator(".nv img")).to_have_count(0)
    image = page.locator(".nv-attention image")
    size = image.bounding_box()
    image.click(position={"x": size["width"] / 2, "y": size["height"] / 2})
    expect(player(page)).to_have_attribute("data-step", "20")
