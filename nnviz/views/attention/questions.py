"""Seven questions about attention. Each sets the page up, and is answered above the picture."""

from typing import Any

from nnviz.core.listing import counted
from nnviz.layers.attention.options import MultiheadAttentionOptions
from nnviz.learn.attention_presets import SENTENCE
from nnviz.views.attention import evidence
from nnviz.views.attention.masks import MASKS
from nnviz.views.questions import Keys, Question, Questions


def _random(embed_dim: int, num_heads: int, text: str = SENTENCE, **more: Any) -> Keys:
    return {
        "weights": "random",
        "embed_dim": embed_dim,
        "num_heads": num_heads,
        "text": text,
        **more,
    }


def _lookup(weights: str) -> Keys:
    sizes = {"embed_dim": 9, "num_heads": 3, "rotary": None, "bias": None}
    return {"weights": weights, "edit": None, **sizes}


_BY_NAME = {
    "qkv": Question(
        "Why q, k and v?",
        {"weights": "colours"},
        "**One token plays three parts, so it gets three vectors.** If its value were its key, a "
        "lookup would return only what was asked. If its key were its query, it would find itself.",
        evidence.three_roles,
        {
            "All three": _lookup("colours"),
            "Value = key": _lookup("value_is_key"),
            "Key = query": _lookup("key_is_query"),
        },
    ),
    "scale": Question(
        "Why √d?",
        _random(64, 1, scaled=False, t=2),
        "**d is one head's width, here {embed_dim} / {num_heads} = {head_dim}.** A score adds up d "
        "products, so it spreads like √d. Wide scores give one key all the weight, and then little "
        "gradient gets through the softmax.",
        evidence.by_width,
        {
            "Divide": {"scaled": None},
            "Do not": {"scaled": False},
            "d = 4": {"embed_dim": 4, "num_heads": 1},
            "d = 64": {"embed_dim": 64, "num_heads": 1},
            "d = 256": {"embed_dim": 256, "num_heads": 1},
        },
    ),
    "heads": Question(
        "More heads?",
        _random(12, 3, t=2),
        "**More heads add no parameters.** The same projections are cut into narrower slices, and "
        "each slice gets a map of its own. The player's menu opens each head.",
        evidence.by_heads,
        {counted(count, "head"): {"embed_dim": 12, "num_heads": count} for count in (1, 3, 6)},
    ),
    "mask": Question(
        "Masks",
        {"weights": "next", "rotary": True, "mask": "causal"},
        "**A causal mask stops a token from reading the ones that it must predict.** It adds −∞ to "
        "their scores, so their weights are 0. A row of only −∞ makes the softmax 0 / 0: NaN.",
        evidence.leaks,
        {
            "None": {"mask": None},
            "Causal": {"mask": "causal"},
            **{MASKS[name].title: {"mask": name} for name in ("reversed", "ones")},
        },
    ),
    "positions": Question(
        "Positions",
        _random(4, 1, "dog bites man"),
        "**Attention alone cannot tell the order.** Shuffle the tokens, and each gets the same "
        "output in its new place. Sinusoids add a code to each token; rotary turns q and k.",
        evidence.shuffling,
        {
            "In order": {"shuffle": None},
            "Shuffled": {"shuffle": True},
            "No positions": {"sinusoidal": None, "rotary": None},
            "Sinusoids": {"sinusoidal": True, "rotary": None},
        },
    ),
    "cache": Question(
        "The KV cache",
        _random(4, 1, mask="causal", t=2),
        "**The cache holds every earlier token's key and value.** Under a causal mask those never "
        "change, so a new token computes only its own row. Step on: the cache grows with the "
        "text, in every layer, while an LSTM squeezes it all into one state.",
        evidence.cache,
    ),
    "block": Question(
        "Residual and norm",
        _random(4, 1, t=2),
        "**The residual adds attention's result to x, so tokens stay themselves and gradients get "
        "through. The norm holds their size.** Placed after the sum, the norm resets x in every "
        "block. Placed first, it only feeds the branch, so deep stacks train more easily.",
        evidence.residual_and_norm,
        is_wide=True,
    ),
}

_USUAL = MultiheadAttentionOptions.defaults() | {
    "mask": "none",
    "shuffle": False,
    "sinusoidal": False,
}
QUESTIONS = Questions(_BY_NAME, _USUAL)
