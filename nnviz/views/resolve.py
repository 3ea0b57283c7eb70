"""The one function that turns a link into a view."""

from collections.abc import Callable, Mapping
from functools import partial
from importlib import import_module
from typing import Any

from nnviz.core.errors import UserError
from nnviz.views.blocks import Choices
from nnviz.views.fields import switch
from nnviz.views.link import Link
from nnviz.views.memory import Memory
from nnviz.views.menu import PAGES, module_of
from nnviz.views.uploads import Uploads
from nnviz.views.view import PANELS, View

_PRESENTED = [
    *("check", "map", "prediction", "answer"),
    *("text", "diagram", "equations", "unaided", "timeline"),
]


def resolve(
    page: str,
    link: Mapping[str, Any],
    uploads: Uploads | None = None,
    memory: Memory | None = None,
) -> View:
    """The controls with their values, the trace, the notices and the tidied link.

    It draws nothing and changes none of its arguments. A mistake in the link becomes a notice, so
    any error that it raises is a fault of nnviz's.
    """
    if page not in PAGES:
        raise UserError(f"There is no page {page!r:.40}; there are {', '.join(PAGES)}.")
    view = View(Link(link), Uploads() if uploads is None else uploads, memory or Memory())
    if view.link.get(switch("embed")):
        view = _embedded(view)
    elif PAGES[page].presentable and view.link.get(switch("present")):
        view = _presented(view)
    view.reopen = partial(resolve, page)
    return view.fill(page_function(page))


def page_function(page: str) -> Callable[[View], None]:
    """What fills the page's view. Its module is imported only now."""
    show: Callable[..., None] = import_module(module_of(page)).show
    return partial(show, page) if PAGES[page].module else show


def _panels_in(link: Link) -> list[str]:
    named = link.text("panels").split(",") if "panels" in link else _PRESENTED
    if unknown := [name for name in named if name and name not in PANELS]:
        link.warn(f"panels has no {unknown[0]!r:.40}; choose from {', '.join(PANELS)}.")
    return [name for name in PANELS if name in named]


def _embedded(whole: View) -> View:
    """A view for a frame in another page is the picture alone."""
    view = View(whole.link, whole.uploads, whole.memory, controls=(), panels=_panels_in(whole.link))
    view.embedded, view.credits = True, view.body
    return view


def _presented(whole: View) -> View:
    """A view for a projector has no controls, and only the panels that the link names."""
    link, panels = whole.link, _panels_in(whole.link)
    view = View(link, whole.uploads, whole.memory, controls=(), panels=panels, presenting=True)

    def change(link: Link, chosen: list[str]) -> None:
        link.put({"panels": ",".join(chosen)})

    menu = Choices(
        "panels", "Show, where the page has them", PANELS, panels, change, as_buttons=True
    )
    view.tools.box(layout="popover", title="Panels").add(menu)
    return view
