"""Training in slices, so that a run can be watched and paused."""

import streamlit as st

from nnviz.app.drawing import StreamlitDrawing
from nnviz.app.faults import reporting_faults
from nnviz.app.session import Session
from nnviz.learn.training.progress import TICK
from nnviz.views.box import Box
from nnviz.views.view import View


def keep_training(session: Session, view: View, drawing: StreamlitDrawing) -> None:
    """Draw the view's live parts, and again after each further slice while the run plays."""
    progress = session.training
    assert progress is not None
    playing, undrawn = progress.playing, [view]

    @st.fragment(run_every=TICK if playing else None)
    def live_parts() -> None:
        with reporting_faults():
            if playing and not undrawn:  # This is a tick, and not the page's own run.
                progress.tick()
                if not progress.playing:
                    session.hold_address()
                    st.rerun()  # This stops the ticks and brings the slider back.
            now = undrawn.pop() if undrawn else session.resolved()
            for box in now.blocks(Box):
                if box.live and box.key in drawing.live:
                    with drawing.live[box.key]:
                        drawing.draw(box.blocks)

    live_parts()
