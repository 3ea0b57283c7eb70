"""The Stack page."""

from nnviz.ui import stack_page
from nnviz.ui.shell import page

with page("stack") as frame:
    stack_page.show(frame)
