"""The Inspect page."""

from nnviz.ui import inspect_page
from nnviz.ui.shell import page

with page("inspect", presentable=False) as frame:
    inspect_page.show(frame)
