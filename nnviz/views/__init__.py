"""A trace as a Plotly figure, a diagram or a player. Nothing here imports Streamlit."""
