"""The Model page: a whole model, from its raw input to its prediction."""

from nnviz.core.errors import UserError
from nnviz.views.fields import choice
from nnviz.views.link import Link
from nnviz.views.model import bugs, digits, trained
from nnviz.views.model.dates import page as dates
from nnviz.views.model.picture import show_run
from nnviz.views.model.subject import Subject
from nnviz.views.view import View

TITLES = {
    "digits": "Spoken digits",
    "forecaster": "Sunspot forecaster",
    "brackets": "Bracket counter",
    "dates": "Date writer",
    "bugs": "Find the bug",
}


def show(view: View) -> None:
    if (name := _chosen(view)) == "dates":
        dates.show(view)
    elif name == "bugs":
        bugs.show(view)
    else:
        show_run(view, _subject(view, name))


def _chosen(view: View) -> str:
    link, own = view.link, view.link.text("model")
    titles = TITLES | ({own: "Your training run"} if own.startswith("run_") else {})
    titles |= {name: name for name in view.memory.runs}
    field = choice("model", "Model", "For your own, see the Download tab.", titles)

    def choose(link: Link, name: str) -> None:
        link.jump({"model": name})

    link.pin(field)
    return str(view.sidebar.control(field, choose))


def _subject(view: View, name: str) -> Subject:
    link = view.link
    if name in view.memory.runs:
        return Subject(view.memory.runs[name]())
    if name != "digits":
        try:
            return trained.subject(view, name)
        except UserError as error:
            link.warn(f"{error} Showing the spoken digits instead.")
            link.put({"model": "digits"})
    return digits.subject(view)
