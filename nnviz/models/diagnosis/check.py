"""One line from a model to a report of its bugs."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from numpy.typing import ArrayLike

from nnviz.models.capture import live_model
from nnviz.models.diagnosis.experiments import checked_run, whole_numbers
from nnviz.models.diagnosis.report import Report
from nnviz.models.run import Run
from nnviz.models.told import Told


def check(
    model: Any,
    *args: Any,
    kwargs: Mapping[str, Any] | None = None,
    input: int | str | None = None,
    axes: str | None = None,
    lengths: ArrayLike | None = None,
    causal: bool = False,
) -> Report:
    """Look for the bugs that raise no error, by experiments on `model(*args, **kwargs)`.

    `model`, `input` and `axes` are as for `capture`. `lengths` has each row's real steps, and is
    not passed to the model. A model that takes them as a tensor and packs by them needs none. With
    `causal`, no step may depend on a later one. The model is called at most 60 times, in eval
    mode, and is left as it was.

    >>> import nnviz, numpy as np
    >>> x = np.random.default_rng(0).normal(size=(2, 9, 3))
    >>> check(nnviz.GRU(3, 4, seed=0), x, axes="batch time features").findings[0].kind
    'rows_mix'
    """
    live = live_model(model, args, kwargs)
    if lengths is not None:
        live.take_list_as_input(whole_numbers(lengths))
    told = Told(input=None if input is None else live.input_named(input), axes=axes)
    run = Run.of(checked_run(live, told, lengths, causal))
    assert run.report is not None
    return replace(run.report, run=run)
