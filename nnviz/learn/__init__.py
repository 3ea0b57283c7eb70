"""Samples, presets, tasks, training and lessons."""
