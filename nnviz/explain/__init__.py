"""A trace as terms, formulas and shapes."""
