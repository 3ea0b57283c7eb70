"""The expressions of a lesson: a little of Python's syntax over a page's numbers.

Python parses them and never runs them. There are no loops, every number is a float and no result
is larger than its operands, so the work is bounded by LONGEST and MOST_VALUES.
"""

import ast
import math
import re
import warnings
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import reduce
from typing import Any

import numpy as np

from nnviz.core.errors import UserError
from nnviz.learn.lessons.lesson import instead

LONGEST = 300
MOST_VALUES = 100_000
QUOTED_VALUES = 12
Facts = Mapping[str, Any]


def _close(a: Any, b: Any, within: Any = 0.001) -> bool:
    comparable = np.shape(a) == np.shape(b) or not np.ndim(a) or not np.ndim(b)
    return comparable and bool(np.all(np.abs(a - b) <= float(within)))


# Ufuncs are wrapped, as their second argument would be an array to write into.
FUNCTIONS: dict[str, Callable[..., Any]] = {
    "abs": lambda x: np.abs(x),
    "tanh": lambda x: np.tanh(x),
    "sigmoid": lambda x: (1 + np.tanh(x / 2)) / 2,
    "round": lambda x, decimals=0: np.round(x, int(decimals)),
    "isnan": lambda x: np.isnan(x),
    "min": lambda x: np.min(x),
    "max": lambda x: np.max(x),
    "sum": lambda x: np.sum(x),
    "mean": lambda x: np.sum(x) / np.size(x),
    "len": len,
    "shape": lambda x: np.shape(x),
    "close": _close,
}
_OPERATORS: dict[type, Callable[..., Any]] = {
    ast.Add: np.add,
    ast.Sub: np.subtract,
    ast.Mult: np.multiply,
    ast.Div: np.divide,
    ast.Pow: np.power,
    ast.USub: np.negative,
    ast.UAdd: np.positive,
    ast.Lt: np.less,
    ast.LtE: np.less_equal,
    ast.Gt: np.greater,
    ast.GtE: np.greater_equal,
    ast.Eq: np.equal,
    ast.NotEq: np.not_equal,
}
_ALLOWED = (
    *_OPERATORS,
    *(ast.BinOp, ast.UnaryOp, ast.Compare, ast.BoolOp, ast.And, ast.Or, ast.Not, ast.Call),
    *(ast.Name, ast.Load, ast.Constant, ast.Subscript, ast.Slice, ast.Tuple, ast.List),
)
_TYPOGRAPHY = str.maketrans({"−": "-", "–": "-", "×": "*", "≤": "<=", "≥": ">=", "\xa0": " "})
_QUOTE = re.compile(r"\{\{|\}\}|\{([^{}]*)\}|[{}]")


def parsed(text: str) -> ast.expr:
    if len(text) > LONGEST:
        raise UserError(f"An expression has at most {LONGEST} characters. Shorten it.")
    try:
        with warnings.catch_warnings(action="ignore"):
            tree = ast.parse(text.translate(_TYPOGRAPHY).strip(), mode="eval").body
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        raise UserError(
            f"“{text}” cannot be read. Close every bracket, write decimals with a point and "
            "compare with ==, as in: max(cell) > 0.5 and len(cell) == 12"
        ) from None
    for node in ast.walk(tree):
        number = not isinstance(node, ast.Constant) or isinstance(node.value, int | float)
        named = not isinstance(node, ast.Call) or isinstance(node.func, ast.Name)
        if not (isinstance(node, _ALLOWED) and number and named):
            raise UserError(
                f"“{text}” uses something that lessons do not have. Use numbers, names, [ ], "
                "+ - * / **, comparisons, and, or, not, and functions such as max(cell)."
            )
    return tree


def quoted_in(prose: str) -> list[str]:
    """The expressions in braces."""
    found = list(_QUOTE.finditer(prose))
    if any(each[0] in "{}" for each in found):
        raise UserError("A brace has no partner. Close it, or double it to show the brace itself.")
    return [each[1] for each in found if each[1] is not None]


@dataclass(frozen=True)
class Scope:
    """The facts of a view, and those of the step's opening view for `before(...)`."""

    facts: Facts
    opening: Facts

    def value(self, text: str) -> Any:
        try:
            with np.errstate(all="ignore"):
                return self._value(parsed(text))
        except UserError:
            raise
        except (IndexError, TypeError, ValueError, OverflowError, RecursionError) as error:
            raise UserError(
                f"“{text}” cannot be worked out ({error}). Check its indices, which count from "
                "0, and what each function is given."
            ) from None

    def holds(self, text: str) -> bool:
        return _truth(self.value(text))

    def filled(self, prose: str, unknown: str = "") -> str:
        """`unknown`, if given, stands for each number that cannot be worked out."""

        def fill(found: re.Match[str]) -> str:
            try:
                return found[0][0] if found[1] is None else _written(self.value(found[1]))
            except UserError:
                if unknown:
                    return unknown
                raise

        return _QUOTE.sub(fill, prose)

    def _value(self, node: ast.expr) -> Any:
        match node:
            case ast.Constant(value=int(value) | float(value)):
                return np.float64(value)
            case ast.Name(id=name):
                if name not in self.facts:
                    raise UserError(f"This view has no {name}. {instead(name, self.facts)}")
                return self.facts[name]
            case ast.Tuple(elts=items) | ast.List(elts=items):
                numbers = [float(_single(self._numbers(item))) for item in items]
                return tuple(numbers) if isinstance(node, ast.Tuple) else np.array(numbers)
            case ast.Subscript(value=array, slice=index):
                parts = index.elts if isinstance(index, ast.Tuple) else [index]
                return np.asarray(self._value(array))[tuple(map(self._index, parts))]
            case ast.UnaryOp(op=ast.Not(), operand=operand):
                return not _truth(self._value(operand))
            case ast.UnaryOp(op=op, operand=operand):
                return _OPERATORS[type(op)](self._numbers(operand))
            case ast.BinOp(left=left, op=op, right=right):
                return _OPERATORS[type(op)](*_matched(self._numbers(left), self._numbers(right)))
            case ast.BoolOp(op=op, values=parts):
                combine = all if isinstance(op, ast.And) else any
                return combine(_truth(self._value(part)) for part in parts)
            case ast.Compare(left=left, ops=ops, comparators=rest):
                sides = [self._numbers(side) for side in (left, *rest)]
                results = map(_compared, ops, sides, sides[1:])
                return reduce(lambda a, b: np.logical_and(*_matched(a, b)), results)
            case ast.Call(func=ast.Name(id="before"), args=[inner]):
                return Scope(self.opening, self.opening)._value(inner)
            case ast.Call(func=ast.Name(id=name), args=arguments):
                known = FUNCTIONS | {k: v for k, v in self.facts.items() if callable(v)}
                if name not in known:
                    fix = instead(name, [*known, "before"])
                    raise UserError(f"There is no function {name} that takes this. {fix}")
                return known[name](*map(self._numbers, arguments))
        raise TypeError("a range belongs directly inside [ ]")

    def _numbers(self, node: ast.expr) -> Any:
        value = self._value(node)
        if np.size(value) > MOST_VALUES:
            raise UserError(
                f"An expression works on up to {MOST_VALUES:,} numbers. Pick fewer with [ ]."
            )
        return np.asarray(value, float)

    def _index(self, node: ast.expr) -> Any:
        if isinstance(node, ast.Slice):
            return slice(*(end and self._index(end) for end in (node.lower, node.upper, node.step)))
        return whole(self._numbers(node))


def whole(value: Any) -> int:
    if not float(_single(value)).is_integer():
        raise TypeError("an index is a whole number")
    return int(value)


def _single(value: Any) -> Any:
    if np.ndim(value):
        raise TypeError(f"one number is needed, not shape {np.shape(value)}")
    return value


def _matched(a: Any, b: Any) -> tuple[Any, Any]:
    """NumPy's broadcasting could make a result far larger than either side."""
    if np.ndim(a) and np.ndim(b) and np.shape(a) != np.shape(b):
        raise TypeError(f"shapes {np.shape(a)} and {np.shape(b)} differ")
    return a, b


def _compared(op: ast.cmpop, a: Any, b: Any) -> Any:
    if isinstance(op, ast.Eq | ast.NotEq) and a.ndim and b.ndim:
        return np.array_equal(a, b) == isinstance(op, ast.Eq)
    return _OPERATORS[type(op)](*_matched(a, b))


def _truth(value: Any) -> bool:
    if np.ndim(value) or np.asarray(value).dtype != bool:
        raise UserError(
            "A condition must come to one yes or no. Compare single numbers, as in "
            "cell[3, 0] > 0.5 or max(cell) < 1, or use close(a, b)."
        )
    return bool(value)


def _written(value: Any) -> str:
    if np.size(value) > QUOTED_VALUES:
        raise UserError(f"Braces show up to {QUOTED_VALUES} numbers. Pick fewer with [ ].")
    if np.ndim(value):
        inner = ", ".join(map(_written, value))
        return f"({inner})" if isinstance(value, tuple) else f"[{inner}]"
    if isinstance(value, bool | np.bool_):
        return str(bool(value))
    number = float(value) + 0.0
    if not math.isfinite(number):
        return "NaN" if math.isnan(number) else str(number)
    if number and not 0.001 <= abs(number) < 1e6:
        digits, power = f"{number:.1e}".split("e")
        raised = str(int(power)).translate(str.maketrans("-0123456789", "⁻⁰¹²³⁴⁵⁶⁷⁸⁹"))
        return f"{digits}×10{raised}".replace("-", "−")
    return f"{number:.3f}".rstrip("0").rstrip(".").replace("-", "−")
