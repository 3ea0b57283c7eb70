"""Charts that change in place.

Streamlit replaces a chart whose figure changes, and it blinks. So it is given an empty chart that
never changes, and a script draws each new figure into that.
"""

from collections.abc import Mapping

from nnviz.ui import browser
from nnviz.ui.frame import Frame
from nnviz.views.figure import Figure, base_layout, enlarged, packed


def reserve(frame: Frame, key: str, figure: Figure, description: str) -> None:
    """An empty chart of this figure's height."""
    blank = {"xaxis": {"visible": False}, "yaxis": {"visible": False}}
    layout = base_layout(figure["layout"]["height"]) | blank
    frame.chart(key, {"data": [], "layout": layout}, description)


def draw(frame: Frame, figures: Mapping[str, Figure]) -> None:
    """Put each figure into the chart that was reserved under its key."""
    data = {key: enlarged(each) if frame.presenting else each for key, each in figures.items()}
    browser.mount("live_charts", "_live_charts", packed(data))
