"""Two questions about linear attention."""

from html import escape

import numpy as np

from nnviz.core.arrays import Array
from nnviz.layers.memory.linear_attention import LinearAttention, LinearAttentionOptions
from nnviz.learn.memory_presets import PAIR_WORDS, PAIRS, pairs
from nnviz.learn.words import one_hot, tokens_in
from nnviz.views.layer.run import LayerRun
from nnviz.views.questions import Question, Questions, at_each_step, number, table

_MOST_STEPS, _MOST_UNITS = 6, 4


def _vector(values: Array) -> str:
    more = ", …" if len(values) > _MOST_UNITS else ""
    return f"[{', '.join(map(number, values[:_MOST_UNITS]))}{more}]"


def both_forms(run: LayerRun, row: int, head: int) -> str:
    """The attention form is worked out here from q, k, v and β alone, and never sees the memory."""
    trace, options = run.trace, run.trace.options
    if (
        options.decay
        or options.delta
        or trace.initial.any()
        or {"decay", "memory", "read"} & {*trace.replaced}
    ):
        return (
            "<p>With a decay, the delta rule, a given state or a forced memory, a weight is more "
            "than q·k × β. It is still a weighted sum, which the <b>Mixing</b> tab shows.</p>"
        )
    q, k, v, beta = (
        each[row, head] for each in (trace.queries, trace.keys, trace.values, trace.write_gate)
    )
    weights = np.tril(q @ k.T * beta)
    names = run.names.steps or [f"step {step}" for step in range(trace.steps)]
    shown = [escape(name[:10]) for name in names[:_MOST_STEPS]]
    by_key = [at_each_step(map(number, weights[:, key])) for key in range(len(shown))]
    more = ["…"] * (trace.steps > _MOST_STEPS)
    forms = [
        ("as attention: Σ weight × v", at_each_step(map(_vector, weights @ v))),
        ("as an RNN: S q", at_each_step(map(_vector, trace.read[row, head]))),
    ]
    return table(["", *shown, *more], [("weight = q·k × β", *by_key, *more)]) + table((), forms)


def what_is_erased(*_: object) -> str:
    """The opening story, under each choice of the two options, and then asked for both letters."""
    x, rows = one_hot(tokens_in(f"{PAIRS}, b?"), PAIR_WORDS, len(PAIR_WORDS)), []
    for name in "plain", "decay", "delta":
        options = LinearAttentionOptions(6, 2, decay=name == "decay", delta=name == "delta")
        output, _ = LinearAttention.from_weights(options, pairs())(x)
        rows.append((name, *map(_reading, output[-2:])))
    return table(["a is 3, b is 7, a is 5", "a? reads", "b? reads"], rows)


def _reading(output: Array) -> str:
    shares = zip(PAIR_WORDS, output, strict=True)
    return " + ".join(f"{share:.2g} × “{word}”" for word, share in shares if share > 0.005)


QUESTIONS = Questions(
    {
        "rnn": Question(
            "How is this an RNN?",
            {"weights": "pairs"},
            "**Without the softmax, Σ (q·k) v is the same as (Σ v kᵀ) q.** The bracket does not "
            "depend on the query, so one running matrix S can replace the whole cache of keys and "
            "values. Step through: both forms give the same numbers.",
            both_forms,
        ),
        "erasing": Question(
            "What do the delta rule and the decay erase?",
            {"weights": "pairs", "delta": True, "t": 2},
            "**The delta rule erases what this one key held. The decay fades everything.** So the "
            "plain layer blurs 3 and 5. The decay favours the 5, but loses half of b too. The "
            "delta rule replaces the 3, and leaves b alone.",
            what_is_erased,
            {
                "Plain": {"decay": None, "delta": None},
                "Decay": {"decay": True, "delta": None},
                "Delta rule": {"decay": None, "delta": True},
            },
        ),
    },
    LinearAttentionOptions.defaults(),
)
