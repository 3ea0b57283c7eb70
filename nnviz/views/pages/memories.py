"""The pages of the two matrix memories: a layer's page, with its questions."""

import numpy as np

from nnviz.views import projector
from nnviz.views.layer.catalog import LAYER_PAGES
from nnviz.views.layer.picture import show_layer
from nnviz.views.layer.sidebar import read_layer
from nnviz.views.memories import linear_questions, mamba_questions
from nnviz.views.view import View

QUESTIONS = {"linear_attention": linear_questions.QUESTIONS, "mamba": mamba_questions.QUESTIONS}


@np.errstate(all="ignore")  # Typed numbers may overflow, which then shows as NaN.
def show(name: str, view: View) -> None:
    link, page, questions = view.link, LAYER_PAGES[name], QUESTIONS[name]
    question = questions.offer(view)
    run = read_layer(view, page)
    projector.leave_out(view, "timeline")
    if question:
        row, head = link.within("row", run.trace.batch), link.within("layer", len(run.trace.places))
        questions.answer(view, question, run, row, head)
    show_layer(view, run, page.watch)
