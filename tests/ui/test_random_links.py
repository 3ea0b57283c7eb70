"""Seeded random links and options: no page may show a traceback."""

import random

import pytest

from nnviz.ui.frame import TABS
from nnviz.ui.shell import PAGES
from tests.support.app import rerun, visit

COUNTS, TRUTHS = [1, 1, 2, 3, 5, 17], ["true", "false"]
PLAUSIBLE = {
    **dict.fromkeys(["input_size", "hidden_size", "in_channels", "out_channels"], COUNTS),
    **dict.fromkeys(["kernel_size", "stride", "dilation", "every", "variant"], COUNTS),
    **dict.fromkeys(["t", "unit", "layer", "row", "start", "seed", "step", "units"], (0, *COUNTS)),
    **dict.fromkeys(["bias", "batch_first", "bidirectional", "ceil_mode", "reverse"], TRUTHS),
    **dict.fromkeys(["compare", "reset"], TRUTHS),
    **dict.fromkeys(["num_layers", "batch", "groups"], (1, 2, 3)),
    **dict.fromkeys(["weight_scale", "keep_bias", "weight"], (0, 3, 9)),
    "length": [1, 2, 9, 60],
    "proj_size": [0, 1, 2],
    "dropout": [0, 0.33, 1],
    "nonlinearity": ["tanh", "relu"],
    "padding": [0, 3, "same", "valid"],
    "padding_mode": ["reflect", "replicate", "circular"],
    "norm_type": [1, 3, 0.5, -2, 100, "inf", "-inf", 1e-300, 1e300],
    "weights": ["random", "random", "zeros", "latch", "brackets", "edge", "upload"],
    "signal": ["ecg", "co2", "store", "upload", "typed", "task_brackets", "task_sunspots"],
    "values": ["1", "3e38,-3e38,3e38,3e38", "1,2,3;4,5,6", "0,0,0,0,0,0,0,0"],
    "scale": ["standard", "range"],
    "lengths": ["1", "1,2", "2,1,1"],
    "text": ["a(<b>)", ")"],
    "why": ["hidden", "output", "cell"],
    "tab": list(TABS),
    "rank": ["active", "memory", "saturated", "dead"],
    "force": ["hidden:1e30:0-9:0-99:0:0", "candidate:1:1-1:0-0:1:1"],
    "edit": ["input.0.0.0:3e38", "h_0.0.0.0:1", "weight.0.0.0:1,2", "bias_ih_l0.0:-3e38"],
    "layers": ["relu", "pool:3:2,conv:2:1:1:same", "conv:1:32:1:causal,conv:5:1:2:valid"],
    "preset": ["conv_pool", "wav2vec2"],
    "cell": ["rnn", "gru"],
    "module": ["gru", "sequential"],
    "mode": ["eval"],
    "present": [0, 0, 0, 1],
    "panels": ["weights,timeline", ""],
}
HOSTILE = [
    "",
    " ",
    "-1",
    "0",
    "1.5",
    "1e999",
    "nan",
    "9" * 5000,
    "9" * 30,
    "²",
    "<b>*x*",
    ";",
    "\0",
]


@pytest.mark.parametrize("page", PAGES)
def test_random_links_and_changes(page):
    source = random.Random(page)
    for attempt in range(24):
        keys = source.sample(sorted(PLAUSIBLE), source.choice([6, 15, 30]))
        link = {key: source.choice(PLAUSIBLE[key]) for key in [*keys, "tab"]}
        if attempt % 2:
            link |= {key: source.choice(HOSTILE) for key in keys[::3]}
        app = visit(page, **link)
        if menus := [each for each in app.selectbox if len(each.options) > 1]:
            menu = source.choice(menus)
            if menu.key in PLAUSIBLE and menu.key != "weights":
                words = [each for each in map(str, PLAUSIBLE[menu.key]) if each in menu.options]
                app = rerun(menu.set_value(source.choice(words))) if words else app
        for kind in "checkbox", "button":
            if widgets := [each for each in getattr(app, kind) if not each.disabled]:
                widget = source.choice(widgets)
                widget.click() if kind == "button" else widget.set_value(not widget.value)
                rerun(app)
