"""The Lessons page."""

from nnviz.ui import lessons_page
from nnviz.ui.shell import page

with page("lessons", sidebar=False) as frame:
    lessons_page.show(frame)
