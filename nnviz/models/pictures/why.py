"""The results of experiments, as ranked bars."""

from html import escape
from itertools import takewhile

import numpy as np

from nnviz.core.listing import counted
from nnviz.models.experiments.findings import (
    BLANK,
    CAVEAT,
    FORCE,
    HEADS,
    SHARES,
    SILENCE,
    Experiment,
    Shares,
    Trial,
)
from nnviz.models.pictures.answer import bars, headline, short, written
from nnviz.models.pictures.rows import full_bar
from nnviz.models.pictures.shares import shares_card
from nnviz.models.prediction import Prediction
from nnviz.models.record import RunRecord

SHOWN = 8


def experiment_cards(run: RunRecord, experiments: list[Experiment]) -> str:
    """Shares come first, since they still tell the truth where stretches cover for each other."""
    shares = "".join(shares_card(run, each) for each in experiments if isinstance(each, Shares))
    cards = "".join(
        _forced(run, each) if each.kind == FORCE else _ranking(run, each)
        for each in experiments
        if not isinstance(each, Shares)
    )
    return f'{shares}<div class="nv-cards">{cards}</div><p class="nv-prose">{CAVEAT}</p>'


def for_the_map(experiments: list[Experiment]) -> Experiment | None:
    """The latest shares, or else the latest blanks."""
    latest = {each.kind: each for each in experiments}
    return latest.get(SHARES) or latest.get(BLANK)


def comparison(title: str, old: Prediction, new: Prediction) -> str:
    is_ranked = new.label is not None and (new.has_classes or not new.sequence)
    ranking = bars(new, old) if is_ranked else ""
    return (
        f'<div class="nv-card nv-finding"><b>{title}</b>'
        f"<p>Before: {headline(old)}. After: {headline(new)}.</p>{ranking}</div>"
    )


def _forced(run: RunRecord, experiment: Experiment) -> str:
    old = run.prediction(experiment.row)
    new = Prediction(old.labels, np.array(experiment.after), old.has_classes)
    where = f" in {short(experiment.layer)}" if experiment.layer else ""
    return comparison(f"Force {short(experiment.trials[0].title, 80)}{where}", old, new)


def _ranking(run: RunRecord, experiment: Experiment) -> str:
    has_classes, trials = run.prediction(experiment.row).has_classes, experiment.trials[:SHOWN]
    sizes = np.abs(np.nan_to_num([trial.change for trial in trials]))
    full = full_bar(float(sizes.max(initial=0)), experiment.before)
    rows, percent = "", f".{min(experiment.decimals - 2, 4)}%"

    def number(value: float) -> str:
        return format(value, percent) if has_classes else written(value, False)

    for trial, size in zip(trials, sizes, strict=True):
        title = short(trial.title, 28)
        if experiment.kind == HEADS:
            title = f"head {trial.part[1]} of {escape(_telling_part(experiment, trial))}"
        sign = "nv-negative" if trial.change < 0 else "nv-positive"
        rows += (
            f"<button {_target(run, experiment, trial)}>{title}</button>"
            f'<span class="nv-track {sign}"><i style="width:{size / full:.1%}"></i></span>'
            f"<span><small>→</small> {number(trial.value)}</span>"
        )
    count = len(experiment.trials) + experiment.untried
    title = f"Blank each of {count} stretches of the input"
    if experiment.kind in (SILENCE, HEADS):
        parts = counted(count, "head" if experiment.kind == HEADS else "unit")
        title = f"Silence each of {parts} of {short(experiment.layer or run.title)}"
    moves = any(trial.change for trial in trials)
    lead = "These move it furthest:" if moves else "No trial moves it at all:"
    if experiment.untried:
        tried = f"It was stopped after {len(experiment.trials):,} of {count:,} trials."
        lead = f"{tried} Of those, {lead.lower()}" if trials else tried
    return (
        f'<div class="nv-card nv-finding"><b>{title}</b>'
        f"<p>“{short(experiment.label)}” stands at {number(experiment.before)}. {lead}</p>"
        f'<div class="nv-chances">{rows}</div></div>'
    )


def _telling_part(experiment: Experiment, trial: Trial) -> str:
    """An attention's name without the long start and end that it shares with all the others."""
    names = [name.split(".") for name in experiment.attentions]
    own = names[trial.part[0]]
    # A number means little without the word before it, as in "layer.3".
    start = max(0, _shared_start(names) - 1)
    end = len(own) - _shared_start([name[::-1] for name in names])
    return ".".join(own[start:end] or own[-2:])[-40:] or "the model"


def _shared_start(names: list[list[str]]) -> int:
    return len(list(takewhile(lambda words: len(set(words)) == 1, zip(*names, strict=False))))


def _target(run: RunRecord, experiment: Experiment, trial: Trial) -> str:
    """A click moves the cursor to the stretch, or opens the unit or the head."""
    if experiment.kind == HEADS:
        name, head = experiment.attentions[trial.part[0]], trial.part[1]
        if name not in run.attentions:
            return "disabled"
        return f'data-part="{list(run).index(name)}" data-place="{head}"'
    if experiment.layer is not None and experiment.layer not in run.layers:
        return "disabled"
    if experiment.layer is None:
        return f'data-at="{(trial.part[0] + trial.part[1] + 1) / 2}"'
    part = list(run).index(experiment.layer)
    return f'data-part="{part}" data-place="{trial.part[0]}" data-unit="{trial.part[1]}"'
