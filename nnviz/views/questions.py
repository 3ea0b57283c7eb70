"""Questions above a player. Each sets its page up, and is answered with a small measured table."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from nnviz.display import markup
from nnviz.views import projector
from nnviz.views.blocks import Panel
from nnviz.views.fields import spelled
from nnviz.views.link import Link, jumping, setting
from nnviz.views.view import View

Keys = Mapping[str, Any]


class Question(NamedTuple):
    label: str
    opens: Keys  # This is a whole link.
    answer: str  # The names in its braces are filled in by the page.
    evidence: Callable[..., str]  # It takes whatever its page measures on.
    tries: Mapping[str, Keys] = {}  # Each is a button that sets some keys.
    is_wide: bool = False  # Its evidence then stands below the answer, and not beside it.


class Questions(NamedTuple):
    by_name: Mapping[str, Question]
    usual: Keys  # A key that a link leaves out has this value.

    def offer(self, view: View) -> Question | None:
        """Add the row of buttons, and return the open question."""
        link = view.link
        if "question" in link and link.text("question") not in self.by_name:
            link.warn(f"question must be one of {', '.join(self.by_name)}, so none is open.")
            link.put({"question": None})
        chosen = self.by_name.get(link.text("question"))
        if chosen and link.values.keys() <= {"question", "present", "embed", "panels"}:
            link.put(chosen.opens)
        if view.body.has_every_control:
            row = view.body.row("questions", tight=True, steady=True)
            close = setting({"question": None})
            for name, question in self.by_name.items():
                if question is chosen:
                    row.button(
                        question.label, close, look="primary", help="Close it.", removes=True
                    )
                else:
                    row.button(question.label, jumping({"question": name, **question.opens}))
        return chosen

    def answer(self, view: View, question: Question, *subject: Any, **words: Any) -> None:
        # What stands as the question or its buttons left it is nobody's own work.
        offered = [
            pair for keys in (question.opens, *question.tries.values()) for pair in keys.items()
        ]
        theirs = {key for key, value in offered if self._holds(view.link, key, value)}
        view.by_hand = [key for key in view.by_hand if key not in theirs]
        if not view.has_panel("answer"):
            return
        projector.leave_out(view, "equations")
        box = view.body.box("answer", "card")
        text, evidence = (box, box) if question.is_wide else box.columns(1, 1)
        text.text(question.answer.format(**words))
        if question.tries and box.has_every_control:
            row = text.row(tight=True)
            for label, keys in question.tries.items():
                is_set = all(self._holds(view.link, *pair) for pair in keys.items())
                is_lossless = not set(keys) & set(view.by_hand)
                look = "primary" if is_set else "secondary"
                row.button(label, setting(keys), look=look, removes=is_lossless)
        evidence.add(Panel("evidence", question.evidence(*subject)))

    def _holds(self, link: Link, key: str, value: Any) -> bool:
        usual = spelled(self.usual.get(key, ""))
        text = link.text(key) or usual
        if isinstance(self.usual.get(key), bool):
            text = {"1": "true", "0": "false"}.get(text, text)
        return text == (usual if value is None else spelled(value))


def table(heads: Sequence[str], rows: Iterable[Sequence[object]], lit: int | None = None) -> str:
    """Its cells are markup, so other people's words must be escaped first."""
    body = "".join(
        f'<tr class="{"nv-lit" if index == lit else ""}"><th scope="row">{first}</th>'
        f"{''.join(f'<td>{cell}</td>' for cell in cells)}</tr>"
        for index, (first, *cells) in enumerate(rows)
    )
    return f'<div class="nv-evidence">{markup.table(heads, body)}</div>'


def number(value: float, digits: int = 2) -> str:
    return "NaN" if np.isnan(value) else f"{value:z.{digits}f}".replace("-", "−")


def only_at(steps: Iterable[int], html: str) -> str:
    """It shows only while the player stands at one of these steps."""
    return f'<span class="nv-when-lit" data-lit="t={"|".join(map(str, steps))}">{html}</span>'


def at_each_step(texts: Iterable[str]) -> str:
    return "".join(only_at([step], text) for step, text in enumerate(texts))
