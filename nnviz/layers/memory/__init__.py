"""Layers whose state is a matrix. Start with linear_attention.py, then mamba.py."""
