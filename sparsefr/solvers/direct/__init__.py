"""The solver for quadratic models."""
