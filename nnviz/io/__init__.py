"""Checkpoints and signals in; code and tables out."""
