"""The parts of a layer's page: its sidebar, its picture, its tabs and its comparisons."""
