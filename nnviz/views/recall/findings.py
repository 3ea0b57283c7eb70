"""What the results say, in words and as a table. Nothing here knows who wins."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from nnviz.core.listing import all_of
from nnviz.display.markup import table
from nnviz.learn.recall.kinds import KINDS
from nnviz.learn.recall.results import Results
from nnviz.learn.recall.tasks import TASKS

SOLVED = 90  # A kind that gets this many percent right counts as solving a task.
LONG = 1000  # Storage is compared after this many steps.


def _percents(results: Results) -> dict[str, int]:
    return {kind: round(100 * share) for kind, share in results.judged.items()}


def _names(kinds: Sequence[str]) -> str:
    return all_of([KINDS[kind].title for kind in kinds])


def _span(numbers: Sequence[int]) -> str:
    low, high = min(numbers), max(numbers)
    return f"{low}%" if low == high else f"{low} to {high}%"


def summary(results: Results) -> str:
    """Who solves the task, how the others do, and what the solvers store."""
    task, percents = TASKS[results.course.task], _percents(results)
    solvers = [kind for kind, percent in percents.items() if percent >= SOLVED]
    others = [kind for kind in percents if kind not in solvers]
    where = f"At {results.course.judged_size} {task.counts}"
    guessing = f"guessing gets {task.chance:.0%}"
    if not solvers:
        best = max(percents, key=percents.__getitem__)
        nearest = f"{_names([best])} gets {percents[best]}%"
        return f"{where}, **none reaches {SOLVED}%**. {nearest}, and {guessing}."
    verb = "get" if solvers[1:] else "gets"
    words = f"{where}, **{_names(solvers)}** {verb} {_span([percents[k] for k in solvers])} right."
    if others:
        who = "The others get" if others[1:] else f"{_names(others)} gets"
        words += f" {who} {_span([percents[kind] for kind in others])}, and {guessing}."
    stored = sorted({KINDS[kind].stores(LONG): KINDS[kind].family for kind in solvers}.items())
    amounts = ", against ".join(f"{amount:,} for the {family}" for amount, family in stored)
    return f"{words} The price, in numbers stored after {LONG:,} steps, is {amounts}."


def losses(kind: str, every: Sequence[Results]) -> list[str]:
    """The tasks that it does not solve, and its storage if that grows."""
    lost = [
        TASKS[each.course.task].title.lower() for each in every if _percents(each)[kind] < SOLVED
    ]
    return lost + ["storage, which grows"] * (KINDS[kind].stores(LONG) > KINDS[kind].stores(1))


def scoreboard(every: Sequence[Results]) -> str:
    tasks = [(TASKS[each.course.task], each.course.judged_size) for each in every]
    heads = [f"{task.title}: {size} {task.counts}" for task, size in tasks]
    rows = ""
    for name, kind in KINDS.items():
        cells = [f"<b>{kind.title}</b>", ", ".join(losses(name, every)) or "nothing here"]
        for each in every:
            seeds = (100 * each.at(each.course.judged_size)[name]).round().astype(int)
            spread = f"<small>({seeds.min()}–{seeds.max()})</small> " if np.ptp(seeds) else ""
            percent = _percents(each)[name]
            cells.append(spread + (f"<b>{percent}%</b>" if percent >= SOLVED else f"{percent}%"))
        weights = sum(each.size for each in every[0].models[name].parameters())
        cells += [f"{kind.stores(LONG):,}", f"{weights:,}"]
        rows += f"<tr>{''.join(f'<td>{cell}</td>' for cell in cells)}</tr>"
    return table(["", "Loses at", *heads, f"Stores after {LONG:,} steps", "Weights"], rows)


def facts(results: Results, picked: str) -> Mapping[str, Any]:
    """For a lesson: `lstm[16]` is a percentage at size 16, and `lstm_stores` a count."""
    found: dict[str, Any] = {}
    for kind, shares in results.accuracies.items():
        found[kind] = np.full(results.course.sizes[-1] + 1, np.nan)
        found[kind][results.course.sizes] = (100 * shares.mean(axis=0)).round()
        found[f"{kind}_stores"] = np.array(KINDS[kind].stores(LONG))
    nothing = np.full(results.course.sizes[-1] + 1, np.nan)
    stores = found.get(f"{picked}_stores", np.array(np.nan))
    return found | {"picked": found.get(picked, nothing), "picked_stores": stores}
