"""What a visitor sees when nnviz itself goes wrong."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from urllib.parse import urlencode

import streamlit as st

from nnviz.app.session import Session

_log = logging.getLogger("nnviz")


@contextmanager
def reporting_faults() -> Iterator[None]:
    """Log any error with its traceback, and show it as ours, with the link that leads to it."""
    try:
        yield
    except Exception:
        session = Session.current()
        link = f"/{session.page}?{urlencode(session.values)}"
        _log.exception("The view %.2000s failed.", link)
        box = st.container()
        box.error(
            "Something went wrong in nnviz. This is our fault, not yours. Please report it to "
            "whoever runs this app, with the link below; the server's log has the details."
        )
        box.code(link, language=None, wrap_lines=True)
