"""The Streamlit side: what pages share, and the body of each page."""
