"""A printable exercise: the given numbers, blanks for the working, and an answer key."""

from collections.abc import Sequence
from html import escape
from typing import NamedTuple

from nnviz.core.arrays import Array
from nnviz.display.terms import FUNCTIONS, SHARE, Sum

_STYLE = """
body { font: 11pt/1.4 system-ui, sans-serif; max-width: 48em; margin: 1.5em auto; color: #000; }
h1 { font-size: 15pt; } h2 { font-size: 12pt; margin: 1.2em 0 .3em; break-after: avoid; }
table { border-collapse: collapse; } tr, figure { break-inside: avoid; }
td, th { border: 1px solid #999; padding: .2em .6em; text-align: right; }
figure { display: inline-block; vertical-align: top; margin: .4em 1.2em .4em 0; }
.working { width: 100%; } .working td { height: 2.2em; text-align: left; }
.working th { width: 4em; text-align: left; } .working td:last-child { width: 5.5em; }
"""


class Line(NamedTuple):
    """One value to work out."""

    name: str
    total: Sum
    step: int
    unit: int


class Sheet(NamedTuple):
    constructor: str
    given: list[str]  # HTML with the rules and the numbers to start from.
    sections: dict[str, list[Line]]  # By heading.
    # Questions that are not sums. Each has a heading, a formula and the formula's answer.
    formulas: Sequence[tuple[str, str, str]] = ()

    @property
    def line_count(self) -> int:
        return sum(map(len, self.sections.values()))

    def html(self, variant: int, answers: bool) -> str:
        """The answer key is the same sheet with the blanks filled."""
        title = f"{'Answer key' if answers else 'Worksheet'}, variant {variant}"
        parts = [] if answers else ["<p>Name: ______________________________</p>"]
        parts += self.given
        for heading, formula, answer in self.formulas:
            parts.append(f"<h2>{heading}</h2><p>{formula} = {answer if answers else '_' * 30}</p>")
        for heading, lines in self.sections.items():
            rows = "".join(_line(*line, answers) for line in lines)
            parts.append(f'<h2>{heading}</h2><table class="working">{rows}</table>')
        return (
            f'<!doctype html><html lang="en"><meta charset="utf-8"><title>{title}</title>'
            f"<style>{_STYLE}</style><h1>{title}</h1>"
            f"<p><code>{escape(self.constructor)}</code></p>{''.join(parts)}</html>"
        )


def _number(value: float) -> str:
    return f"{round(value, 3) + 0:g}".replace("-", "−")


def given_matrix(name: str, values: Array, rows: list[str] | None = None) -> str:
    table = "".join(
        f"<tr>{f'<th>{rows[index]}</th>' if rows else ''}"
        f"{''.join(f'<td>{_number(value)}</td>' for value in row)}</tr>"
        for index, row in enumerate(values.reshape(len(values), -1).tolist())
    )
    return f"<figure><figcaption>{name}</figcaption><table>{table}</table></figure>"


def _line(name: str, total: Sum, step: int, column: int, answers: bool) -> str:
    if not answers:
        return f"<tr><th>{name}</th><td></td><td></td></tr>"
    working = " + ".join(
        " × ".join(
            f"({_number(part)})" if round(part, 3) < 0 else _number(part) for part in term.factors
        )
        for term in total.terms(step, column)
    )
    reached = _number(total.total[step, 0 if total.activation == SHARE else column].item())
    if total.activation == SHARE:
        own = _number(total.terms(step, column)[column].value)
        working = f"{own} / ({working}) = {own} / {reached}"
    elif total.activation in FUNCTIONS:
        function = FUNCTIONS[total.activation]
        working = f"{function}({working}) = {function}({reached})"
    elif total.activation:
        root = f"<sup>{total.activation.strip('^()')}</sup>".replace("-", "−")
        working = f"({working}){root} = ({reached}){root}"
    elif len(total.groups[0].labels) == 1 and "×" in total.groups[0].labels[0]:
        working = f"<i>{' + '.join(group.labels[0] for group in total.groups)}</i> = {working}"
    result = f"{total.result[step, column]:z.3f}".replace("-", "−")
    return f"<tr><th>{name}</th><td>{working}</td><td><b>{result}</b></td></tr>"
