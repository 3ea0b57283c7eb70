"""Every sum of products in one notation, which is einsum's: a letter for each axis."""

from typing import NamedTuple

_UNNAMED = "αβγδεζηθικλμνξοπρστυφχψω"  # No equation may use these.


class Letters(NamedTuple):
    left: str
    right: str
    result: str


def unnamed(count: int) -> str:
    """Letters for axes that broadcast, and so are matched from the last."""
    return _UNNAMED[len(_UNNAMED) - max(0, count) :]


def matmul_equation(left_ndim: int, right_ndim: int) -> str:
    row, column = "i" * (left_ndim > 1), "j" * (right_ndim > 1)
    return f"...{row}k,...k{column}->...{row}{column}"


def parsed(equation: str, left_ndim: int, right_ndim: int) -> Letters:
    """Raises ValueError unless the equation multiplies two arrays and takes no diagonal.

    >>> parsed("...ik,kj", 3, 2)
    Letters(left='ωik', right='kj', result='ωij')
    """
    given, arrow, result = equation.replace(" ", "").partition("->")
    left, right = (
        term.replace("...", unnamed(ndim - len(term) + len("...")))
        for term, ndim in zip(given.split(","), (left_ndim, right_ndim), strict=True)
    )
    if len(set(left)) != left_ndim or len(set(right)) != right_ndim:
        raise ValueError("it takes a diagonal")
    broadcast = unnamed(len(set(left + right) & set(_UNNAMED)))
    if not arrow:  # The result then has the letters that appear once, in the alphabet's order.
        result = "..." + "".join(sorted((set(left) ^ set(right)) - set(broadcast)))
    return Letters(left, right, result.replace("...", broadcast))
