"""The back ends that work on a cone program: our interior-point method, and those of cvxpy."""
