"""What the player is given: markup with bindings, and the arrays that fill them."""

import base64
import json
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cache
from importlib import resources
from typing import Any, NamedTuple

import numpy as np

from nnviz.core.arrays import Array
from nnviz.display.glossary import GLOSSARY
from nnviz.display.terms import Sum

PLAYER_SCRIPTS = (
    "values",
    "bindings",
    "sum",
    "grid",
    "window",
    "cone",
    "bars",
    "number_boxes",
    "number_canvas",
    "attention",
    "weight_map",
    "memory",
    "mixing_rows",
    "mixing_sum",
    "mixing",
    "text",
    "cursor",
    "pointing",
    "map_tools",
    "head_grid",
    "overview",
    "keys",
    "player",
)
CHART_SCRIPTS = ("sketch.js", "row_labels.js", "charts.js")  # They need values.js and cursor.js.


Place = tuple[int, bool]  # A layer, and whether its direction is backward.


@dataclass(frozen=True)
class Position:
    """The part of a trace that is open."""

    units: tuple[int, ...]
    layer: int = 0
    reverse: bool = False
    row: int = 0

    @property
    def place(self) -> Place:
        return self.layer, self.reverse


class Names(NamedTuple):
    """What the input's channels and steps are called. A trace holds only numbers."""

    channels: Sequence[str] = ()
    steps: Sequence[str] | None = None
    keys: Sequence[str] | None = None  # The steps that attention looks at, if they are others.


NO_NAMES = Names()


@dataclass
class Scene:
    """One part of a trace, at every step and for each of the open units."""

    where: Position
    steps: int
    html: str
    arrays: dict[str, Array]  # Each is (steps, units). An axis of length 1 holds for all.
    layers: int = 1
    directions: int = 1
    rows: int = 1
    step_word: str = "step"
    steps_word: str = ""  # The plural, if it is not made with an s.
    unit_word: str = "unit"
    layer_word: str = "layer"
    plays_backward: bool = False
    input_is_a_layer: bool = False  # If so, it opens as layer -1.
    labels: Sequence[str] | None = None  # A caption for each step.
    drawings: list[dict[str, Any]] = field(default_factory=list)  # One for each data-drawing.
    sums: dict[str, Sum] | None = None  # They are large, so they are sent only on request.
    mixing: dict[str, Any] | None = None  # So is this; see mixing_scene.py.

    def as_json(self) -> dict[str, Any]:
        pool = _Pool()
        fields = vars(self) | {"where": vars(self.where)}
        if self.sums is not None:
            fields["sums"] = {name: vars(each) for name, each in self.sums.items()}
        return {**pool.replace(fields), "pool": pool.encoded}


class _Pool:
    """Swaps each array for a reference, so that one that many sums share travels once."""

    def __init__(self) -> None:
        self.encoded: list[dict[str, Any]] = []
        self._index: dict[tuple[Any, ...], int] = {}

    def replace(self, value: Any) -> Any:
        if isinstance(value, np.ndarray):
            # Two views of the same numbers count as one array.
            key = value.__array_interface__["data"][0], value.shape, value.strides, value.dtype
            if key not in self._index:
                self._index[key] = len(self.encoded)
                self.encoded.append(encode(value))
            return {"pooled": self._index[key]}
        if isinstance(value, dict):
            return {key: self.replace(each) for key, each in value.items()}
        if isinstance(value, list | tuple):
            return [self.replace(each) for each in value]
        return value


def encode(array: Array) -> dict[str, Any]:
    """An array in Plotly's typed-array form, which keeps NaN and every bit."""
    dtype = (
        "f8" if array.dtype == np.float64 else {"f": "f4", "b": "u1"}.get(array.dtype.kind, "i4")
    )
    data = base64.b64encode(array.astype(f"<{dtype}").tobytes()).decode()
    return {"dtype": dtype, "bdata": data, "shape": ",".join(map(str, array.shape))}


@cache
def asset(name: str, package: str = "nnviz.display") -> str:
    return (resources.files(package) / "static" / name).read_text("utf-8")


def player_script() -> str:
    """The player's files as one script, which defines `Player`."""
    return "\n".join(asset(f"{name}.js") for name in PLAYER_SCRIPTS) + glossary_script()


@cache
def glossary_script() -> str:
    """It starts by itself, once on a page, and from then on explains the term under the pointer."""
    return f"{asset('glossary.js')}\nexplainTerms({json.dumps(GLOSSARY)});\n"


def player_style() -> str:
    names = "player", "diagrams", "attention", "mixing", "overview", "head_grid", "text", "dates"
    results = "shares", "mistakes", "report", "compared"
    return "".join(asset(f"{name}.css") for name in (*names, *results))
