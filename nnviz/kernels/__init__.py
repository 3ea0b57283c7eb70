"""Pure array maths, forward and backward, and window indexing. Nothing here has state."""
