"""Scripts in Python, for nnviz and for PyTorch."""

import io
import math
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

import numpy as np

from nnviz.core.arrays import Array
from nnviz.core.errors import UserError
from nnviz.core.options import Options
from nnviz.display.scripts.program import (
    Files,
    Part,
    Program,
    Script,
    fits_inline,
    is_alone_in_eval,
    listed_values,
    needs,
    number_literal,
    paragraphs,
    split_arguments,
    wrapped,
)
from nnviz.display.tables import as_npz


def constructor(name: str, options: Options) -> str:
    """One line of Python, such as `GRU(2, 4, num_layers=3, bidirectional=True)`."""
    if not name.isidentifier():
        raise UserError(f"{name!r} is not the name of a class.")
    return _construction(name, options)


def _construction(name: str, options: Options, **extra: Any) -> str:
    required, named = split_arguments(options)
    keywords = [f"{key}={_literal(value)}" for key, value in (named | extra).items()]
    return f"{name}({', '.join([*map(_literal, required), *keywords])})"


def _literal(value: Any) -> str:
    if isinstance(value, str):
        return f'"{value}"'  # It is one of an option's own words, or a dtype's name.
    if value is None or isinstance(value, bool | tuple):
        return repr(value)
    return 'float("nan")' if math.isnan(value) else number_literal(value, 'float("inf")')


def nnviz_script(program: Program) -> Script:
    files: Files = {}
    array = partial(_assignment, "np.array(", f", np.{program.dtype})")
    lines = [_nnviz_layer(part, program) for part in program.parts]
    if program.sequential:
        model = ["model = nnviz.Sequential(", *(f"    {line}," for line in lines), ")"]
    else:
        model = [f"model = {lines[0]}"]
    model += _weights(program, array, files, 'np.load("weights.npz")')
    inputs = _inputs(program, array, files, "{}")

    top = [*_comments([*program.notes, *needs(files)]), "import numpy as np", "", "import nnviz"]
    run = program.run or ["output = model(x)"]
    return Script(paragraphs(top, program.definitions, model, inputs, run, _prints(program)), files)


def _nnviz_layer(part: Part, program: Program) -> str:
    if part.options is None:
        return f"nnviz.{part.name}({', '.join(_nnviz_layer(p, program) for p in part.inner)})"
    extra: dict[str, Any] = {} if part.seed is None else {"seed": part.seed}
    if part.has_weights and program.dtype != "float32":
        extra["dtype"] = program.dtype
    mode = ".eval()" if is_alone_in_eval(part, program) else ""
    return _construction(f"nnviz.{part.name}", part.options, **extra) + mode


def called_layer(name: str, part: Part, dtype: str, weights: Mapping[str, str]) -> list[str]:
    """PyTorch's lines that build one layer, load these expressions into it and call it on x."""
    double = ".double()" if dtype == "float64" and weights else ""
    mode = "" if part.training else ".eval()"
    lines = [f"{name} = {_construction(f'nn.{part.name}', part.options)}{double}{mode}"]
    lines += [f"{name}.{key}.copy_({weight})" for key, weight in weights.items()]
    return [*lines, f"x = {name}(x)"]


def pytorch_script(program: Program) -> Script:
    files: Files = {}
    double = program.dtype == "float64"
    array = partial(_assignment, "torch.tensor(", ", dtype=torch.float64)" if double else ")")

    model = []
    names = [f"layer{i}" for i in range(len(program.parts))] if program.sequential else ["model"]
    for name, part in zip(names, program.parts, strict=False):
        if part.seed is not None:
            model.append(f"torch.manual_seed({part.seed % 2**32})")
        mode = ".eval()" if is_alone_in_eval(part, program) else ""
        model.append(f"{name} = {_construction(f'nn.{part.name}', part.options)}{mode}")
    if program.sequential:
        model.append(f"model = nn.Sequential({', '.join(names)})")
    if double and any(part.has_weights for part in program.parts):
        model.append("model.double()")
    loaded = '{k: torch.tensor(w) for k, w in np.load("weights.npz").items()}'
    model += _weights(program, array, files, loaded)
    inputs = _inputs(program, array, files, "torch.tensor({})")

    imports = ["import numpy as np"] if files else []
    imports += ["import torch", "from torch import nn", *program.imports]
    run = [
        "with torch.no_grad():",
        *(f"    {line}" for line in program.run or ["output = model(x)"]),
    ]
    top = _comments([*program.notes, *needs(files)]) + imports
    return Script(paragraphs(top, program.definitions, model, inputs, run, _prints(program)), files)


# It takes what goes before, the array, what goes after and an indent, and returns lines.
_ArrayWriter = Callable[[str, Array, str, str], list[str]]


def _assignment(
    opening: str, closing: str, before: str, array: Array, after: str, indent: str
) -> list[str]:
    shape = "" if array.ndim == 1 else f".reshape({', '.join(map(str, array.shape)) or '()'})"
    closing = ")" if array.dtype == bool else closing
    return listed_values(f"{before}{opening}[", array, f"]{closing}{shape}{after}", indent)


def _weights(program: Program, array: _ArrayWriter, files: Files, loaded: str) -> list[str]:
    """The lines that give the model its weights and its mode."""
    lines = []
    before, after = ("model.load_state_dict(", ")") if program.parts else ("weights = ", "")
    if not fits_inline(program.weights.values()):
        files["weights.npz"] = partial(as_npz, program.weights)
        lines = [f"{before}{loaded}{after}"]
    elif program.weights:
        lines = [before + "{"]
        for name, weight in program.weights.items():
            lines += array(f'"{name}": ', weight, ",", "    ")
        lines.append("}" + after)
    return lines if program.training or not program.parts else [*lines, "model.eval()"]


def _inputs(program: Program, array: _ArrayWriter, files: Files, conversion: str) -> list[str]:
    lines = []
    for name, values in program.inputs.items():
        if fits_inline([values]):
            lines += array(f"{name} = ", values, "", "")
        else:
            files[f"{name}.npy"] = partial(_as_npy, values)
            lines.append(f"{name} = " + conversion.format(f'np.load("{name}.npy")'))
    return lines


def _as_npy(array: Array) -> bytes:
    file = io.BytesIO()
    np.save(file, array)
    return file.getvalue()


def _comments(notes: list[str]) -> list[str]:
    return [line for note in notes for line in wrapped(note, "# ")]


def _prints(program: Program) -> list[str]:
    return [f'print("{name}", {name}, sep="\\n")' for name in program.results]
