"""Charts that change in place.

Streamlit replaces a chart whose figure changes, and it blinks. So it is given an empty chart that
never changes, and a script draws each new figure into that.
"""

from collections.abc import Mapping
from functools import cache
from typing import Any

import streamlit as st
from streamlit.runtime import Runtime

from nnviz.ui.frame import Frame
from nnviz.views.figure import Figure, base_layout, enlarged, packed

_SCRIPT = """
export default function ({ data, parentElement }) {
  const revision = performance.now();
  const draw = () => {
    for (const [key, figure] of Object.entries(data)) {
      const chart = document.querySelector(`.st-key-_chart_${key} .js-plotly-plot`);
      if (!chart?._fullLayout || chart.layout.datarevision === revision) continue;
      const { template, width, height } = chart.layout;  // Streamlit's theme and size
      const { data: traces, layout } = structuredClone(figure);
      Object.assign(layout, { template, width, height, datarevision: revision });
      window.Plotly.react(chart, traces, layout);
    }
  };
  // Plotly loads after this script, and Streamlit may put its empty figure back.
  clearInterval(parentElement.nnvizTimer);
  const timer = setInterval(() => (parentElement.isConnected ? draw() : clearInterval(timer)), 100);
  parentElement.nnvizTimer = timer;
  draw();
}
"""


@cache
def _component(_runtime: object) -> Any:
    """Registered once for each runtime: tests start several in one process."""
    return st.components.v2.component("nnviz_live_charts", js=_SCRIPT, isolate_styles=False)


def reserve(frame: Frame, key: str, figure: Figure, description: str) -> None:
    """An empty chart of this figure's height."""
    blank = {"xaxis": {"visible": False}, "yaxis": {"visible": False}}
    layout = base_layout(figure["layout"]["height"]) | blank
    frame.chart(key, {"data": [], "layout": layout}, description)


def draw(frame: Frame, figures: Mapping[str, Figure]) -> None:
    """Put each figure into the chart that was reserved under its key."""
    data = {key: enlarged(each) if frame.presenting else each for key, each in figures.items()}
    runtime = Runtime.instance() if Runtime.exists() else None
    _component(runtime)(key="_live_charts", data=packed(data))
