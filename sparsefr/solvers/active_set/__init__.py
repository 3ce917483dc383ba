"""The exact solvers for the lasso and its relatives."""
