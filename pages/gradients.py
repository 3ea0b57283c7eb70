"""The Gradients page."""

from nnviz.ui import gradients_page
from nnviz.ui.shell import page

with page("gradients") as frame:
    gradients_page.show(frame)
