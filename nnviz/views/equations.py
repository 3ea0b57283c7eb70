"""A cell's equations, in symbols and with the current step's numbers."""

from collections.abc import Container

from nnviz.kernels.cell import CellKind, Quantity
from nnviz.views.markup import case, equation, number, readout

FUNCTIONS = {"sigmoid": "σ", "tanh": "tanh", "relu": "ReLU"}


def formula(kind: CellKind, quantity: Quantity, bias: bool) -> str:
    """The right-hand side, in symbols."""
    if quantity.activation is None:
        return " + ".join("·".join(map(kind.symbol, names)) for names in quantity.products)
    outer, inner = ("W·x + b", "U·h₋₁ + b′") if bias else ("W·x", "U·h₋₁")
    if quantity.gated_by:
        inner = f"{kind.symbol(quantity.gated_by)}·({inner})"
    return f"{FUNCTIONS[quantity.activation]}({outer} + {inner})"


def _filled(quantity: Quantity, bias: bool) -> str:
    if quantity.activation is None:
        return " + ".join(f"{number(a)} × {number(b, '(')}" for a, b in quantity.products)
    name = quantity.name
    outer = number(f"{name}.input") + number(f"{name}.bias_ih", "+") * bias
    inner = number(f"{name}.recurrent", "" if quantity.gated_by else "+")
    inner += number(f"{name}.bias_hh", "+") * bias
    if quantity.gated_by:
        inner = f" + {number(quantity.gated_by)} × ({inner})"
    return f"{FUNCTIONS[quantity.activation]}({outer}{inner})"


def equations(kind: CellKind, arrays: Container[str], bias: bool) -> str:
    rows = []
    for name, quantity in kind.quantities.items():
        symbols, working = formula(kind, quantity, bias), _filled(quantity, bias)
        result = readout(name, name, quantity.colour)
        numbers = f"= {working} = {result}"
        if f"{name}.forced" in arrays:
            link = case(f"{name}.forced", 0, f"= {working} =")
            numbers = link + case(f"{name}.forced", 1, "<b>forced</b> to") + f" {result}"
        if name == "hidden" and "projected" in arrays:
            symbols = f"W_hr·m, where m = {symbols}"
            numbers = f"m = {number('shown')}; " + case("projected", 1, f"h = {result}")
            numbers += case("projected", 0, "h is too narrow to have this unit")
        symbols = f"{quantity.symbol} = {symbols}"
        rows.append(
            equation(quantity.title, quantity.role, symbols, numbers, quantity.colour, name)
        )
    return "".join(rows)
