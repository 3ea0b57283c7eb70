"""Programs in C++, for libtorch."""

import ast
from collections.abc import Mapping
from functools import partial
from typing import Any, cast

import numpy as np

from nnviz.core.arrays import Array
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

_INDENT = "  "


def cpp_script(program: Program) -> Script:
    files: Files = {}
    model = _model(program) + _weights(program, files)
    if program.parts and not program.training:
        model.append("model->eval();")
    inputs = [
        line
        for name, array in program.inputs.items()
        for line in _tensor(f"auto {name} = ", name, array, _reshape(array) + ";", files)
    ]
    prints = ['std::cout << model << "\\n";'] if program.parts else []
    prints += [f'std::cout << "{name}\\n" << {name} << "\\n";' for name in program.results]
    run = program.run or ["auto output = model->forward(x);"]
    blocks = [["torch::NoGradGuard no_grad;", *model], inputs, run, prints]
    body = paragraphs(*([_INDENT + line for line in block] for block in blocks))

    top = [line for note in [*program.notes, *needs(files)] for line in wrapped(note, "// ")]
    top += ["#include <torch/torch.h>", "", "#include <iostream>", "", "using namespace torch::nn;"]
    return Script(paragraphs(top, program.definitions, [f"int main() {{\n{body}}}"]), files)


def cpp_literal(value: Any) -> str:
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, str):
        return "torch::kReLU" if value == "relu" else f"torch::k{value.capitalize()}"
    if isinstance(value, tuple | list):
        return f"{{{', '.join(map(cpp_literal, value))}}}"
    return number_literal(value, "INFINITY").replace("nan", "NAN")


def _declaration(variable: str, part: Part) -> str:
    required, named = split_arguments(part.options)
    if not required and not named:
        return f"{part.name} {variable};"
    setters = "".join(f".{name}({cpp_literal(value)})" for name, value in named.items())
    options = f"{part.name}Options({', '.join(map(cpp_literal, required))}){setters}"
    return f"{part.name} {variable}({options});"


def called_layer(name: str, part: Part, dtype: str, weights: Mapping[str, str]) -> list[str]:
    """The lines that build one layer, copy these expressions into it and call it on x."""
    lines = [_declaration(name, part)]
    lines += [f"{name}->to(torch::kFloat64);"] if dtype == "float64" and weights else []
    lines += [] if part.training else [f"{name}->eval();"]
    lines += [f"{name}->{key}.copy_({weight});" for key, weight in weights.items()]
    return [*lines, f"x = {name}->forward(x);"]


def _model(program: Program) -> list[str]:
    lines = []
    names = [f"layer{i}" for i in range(len(program.parts))] if program.sequential else ["model"]
    for name, part in zip(names, program.parts, strict=False):
        if part.seed is not None:
            lines.append(f"torch::manual_seed({part.seed % 2**32});")
        lines.append(_declaration(name, part))
        if is_alone_in_eval(part, program):
            lines.append(f"{name}->eval();")
    if program.sequential:
        lines.append(f"Sequential model({', '.join(names)});")
    if program.dtype == "float64" and any(part.has_weights for part in program.parts):
        lines.append("model->to(torch::kFloat64);")
    return lines


def _weights(program: Program, files: Files) -> list[str]:
    if not program.parts:
        lines = ["std::map<std::string, torch::Tensor> weights;"] if program.weights else []
        for name, array in program.weights.items():
            lines += _tensor(f'weights["{name}"] = ', name, array, _reshape(array) + ";", files)
        return lines
    if not fits_inline(program.weights.values()):
        flat = np.concatenate([array.ravel() for array in program.weights.values()])
        lines = _tensor("auto flat = ", "weights", flat, ";", files)
        return [*lines, "utils::vector_to_parameters(flat, model->parameters());"]
    lines = ["auto parameters = model->named_parameters();"] if program.weights else []
    for name, array in program.weights.items():
        lines += _tensor(f'parameters["{name}"].copy_(', name, array, _reshape(array) + ");", files)
    return lines


def _reshape(array: Array) -> str:
    return "" if array.ndim == 1 else f".reshape({cpp_literal(array.shape)})"


def _tensor(before: str, name: str, array: Array, after: str, files: Files) -> list[str]:
    """A flat tensor: written out, or read from a file of raw little-endian floats."""
    dtype = f"torch::k{array.dtype.name.capitalize()}"
    if fits_inline([array]):
        values = array.astype(int) if array.dtype == bool else array
        return listed_values(
            f"{before}torch::tensor({{", values, f"}}, {dtype}){after}", step=_INDENT
        )
    files[f"{name}.bin"] = partial(_raw, array)
    return [f'{before}torch::from_file("{name}.bin", false, {array.size}, {dtype}){after}']


def _raw(array: Array) -> bytes:
    return array.astype(array.dtype.newbyteorder("<")).tobytes()


class ArithmeticToCpp(ast.NodeTransformer):
    """The few things that tensor arithmetic spells differently in C++."""

    def visit_BinOp(self, node: ast.BinOp) -> ast.AST:
        self.generic_visit(node)
        if isinstance(node.op, ast.MatMult):
            return ast.Call(ast.Name("matmul"), [node.left, node.right], [])
        return node

    def visit_Attribute(self, node: ast.Attribute) -> ast.AST:
        self.generic_visit(node)
        return ast.Call(ast.Attribute(node.value, "t"), [], []) if node.attr == "T" else node

    def visit_Tuple(self, node: ast.Tuple) -> ast.AST:
        self.generic_visit(node)
        return ast.Call(ast.Name("std::make_tuple"), node.elts, [])


def cpp_statements(python_function: str) -> list[str]:
    """The body of a function that only assigns tensors and returns them, as lines of C++."""
    function = cast(ast.FunctionDef, ArithmeticToCpp().visit(ast.parse(python_function)).body[0])
    declared, lines = {each.arg for each in function.args.args}, []
    for statement in function.body:
        line = ast.unparse(ast.fix_missing_locations(statement)).replace("'", '"') + ";"
        if isinstance(statement, ast.Assign):
            name = ast.unparse(statement.targets[0])
            lines.append(line if name in declared else f"auto {line}")
            declared.add(name)
        elif isinstance(statement, ast.Return):
            lines.append(line)
    return lines
