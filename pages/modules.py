"""The Modules page."""

from nnviz.ui import modules_page
from nnviz.ui.shell import page

with page("modules") as frame:
    modules_page.show(frame)
