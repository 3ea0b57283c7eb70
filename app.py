"""The home page: a live example, three doors, and a card for each page."""

from nnviz.ui import home_page
from nnviz.ui.shell import page

with page("home", sidebar=False, presentable=False) as frame:
    home_page.show(frame)
