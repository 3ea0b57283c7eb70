"""Views that visitors have in common. A class follows one link, so it is worked out once."""

from collections.abc import Mapping
from weakref import WeakValueDictionary

from nnviz.views.blocks import Download, Uploader
from nnviz.views.layer.catalog import LAYER_PAGES
from nnviz.views.memory import Memory
from nnviz.views.resolve import resolve
from nnviz.views.uploads import Uploads
from nnviz.views.view import View

# Without a visitor's files or training, these pages depend on nothing but the link.
_IMPERSONAL_PAGES = {"home", "course", "stack", "gradients", "model", "recall", *LAYER_PAGES}

# A view stays only until it is collected, once no visitor has it on screen, so no limit is needed.
_on_screen: WeakValueDictionary[tuple[str, frozenset[tuple[str, str]]], View]
_on_screen = WeakValueDictionary()


def view_for(page: str, link: Mapping[str, str], uploads: Uploads, memory: Memory) -> View:
    """The same as `resolve`, but the view may be another visitor's too, and must not be changed."""
    if uploads or page not in _IMPERSONAL_PAGES:
        return resolve(page, link, uploads, memory)
    key = page, frozenset(link.items())
    if (view := _on_screen.get(key)) is None:
        view = resolve(page, link, uploads)
        # What takes a file may keep it in the view, and a download may run the view's layer again.
        if all(each.is_impersonal for each in view.blocks(Uploader)) and not view.blocks(Download):
            view.uploads = Uploads()  # It must not see the files that its first visitor adds later.
            _on_screen[key] = view
    return view
