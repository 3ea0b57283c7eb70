"""Hand-built attention whose meaning can be read. Links name these, so they never change."""

import numpy as np

from nnviz.core.arrays import Array
from nnviz.layers.attention.positions import angles

THINGS, COLOURS = ("ball", "cup", "hat"), ("red", "green", "blue")
# A token has a 1 in the channel of each of its words.
COLOUR_WORDS = (*THINGS, *COLOURS, *(f"{thing}?" for thing in THINGS))
THING, COLOUR, QUESTION = range(3)  # These number the three groups of channels.
SENTENCE = "the cat sat on a mat"


def colour_lookup(key: int = THING, value: int = COLOUR) -> dict[str, Array]:
    """Head 0 asks with the question, and writes what it reads back to the value's own channels."""
    width, group = len(COLOUR_WORDS), np.eye(3)
    into, out = np.zeros((3, width, width)), np.zeros((width, width))
    for matrix, (channels, strength) in zip(
        into, [(QUESTION, 3), (key, 3), (value, 1)], strict=True
    ):
        matrix[:3, 3 * channels : 3 * channels + 3] = strength * group
    out[3 * value : 3 * value + 3, :3] = group
    return _weights(into, np.zeros((3, width)), out)


def neighbour(offset: int, width: int = 8) -> dict[str, Array]:
    """Queries and keys are biases alone, so only their rotary turns can make a score.

    The query starts `offset` steps' worth of turning ahead, and so lines up with that step's key.
    The first pair of units tells near steps apart, and the second keeps far ones from lining up.
    """
    lengths, ahead = np.array([6.0, 10.0]), angles((2, width))[1, :4:2] * offset
    into, bias = np.zeros((3, width, width)), np.zeros((3, width))
    bias[0, :4:2], bias[0, 1:4:2] = lengths * np.cos(ahead), lengths * np.sin(ahead)
    bias[1, :4:2] = lengths
    into[2] = np.eye(width)
    return _weights(into, bias.round(2), np.eye(width))


def _weights(into: Array, bias: Array, out: Array) -> dict[str, Array]:
    """`into` and `bias` have the query's, the key's and the value's part along their first axis."""
    return {
        "in_proj_weight": into.reshape(-1, len(out)),
        "in_proj_bias": bias.ravel(),
        "out_proj.weight": out,
        "out_proj.bias": np.zeros(len(out)),
    }
