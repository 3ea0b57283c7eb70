"""The Train page."""

from nnviz.ui import train_page
from nnviz.ui.shell import page

with page("train") as frame:
    train_page.show(frame)
