"""The Gradients page."""

from nnviz.ui import gradients_page
from nnviz.ui.shell import page

with page("gradients") as frame:
    # Not in `show`, which a presented lesson calls too.
    if frame.presenting and frame.headline is not None:
        with frame.headline:
            gradients_page.regime_buttons(frame.link)
    gradients_page.show(frame)
