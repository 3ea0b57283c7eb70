"""What every trace and every set of gradients has."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from nnviz.kernels.arrays import Array


@dataclass(frozen=True, eq=False, repr=False)
class Trace:
    """One call of a module, kept for good: its arrays are read-only copies."""

    name: str
    options: Any
    parameters: Mapping[str, Array]
    input: Array
    output: Array

    def __repr__(self) -> str:
        return f"<trace of {self.name}: {self.input.shape} -> {self.output.shape}>"

    def _repr_html_(self) -> str | None:
        # The one import that points down the layers; it runs only in a notebook.
        from nnviz.views.export import notebook_html

        return notebook_html(self)


@dataclass(frozen=True, eq=False)
class Gradients:
    """The gradients of one backward pass, each in the shape of what it belongs to."""

    input: Array
    parameters: dict[str, Array]
