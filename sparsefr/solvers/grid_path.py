"""The regularization path of any model: exact where homotopy has one, and else on a grid of λ."""

import numpy as np

from ..certificate.conjugates import gradient
from ..certificate.solution import ACCEPTED, Solution
from ..errors import InputError, SolverError
from ..modeling.problem import Problem
from ..modeling.term import Transformed, summands
from .active_set.homotopy import RegularizationPath, exact_path
from .auto import set_up
from .base import Refusal, Solver
from .forms import as_lasso

GRID_SIZE = 30
SPAN = 1e3  # the grid's largest λ over its least, unless the model's own λ lies outside


def regularization_path(
    problem: Problem, query: np.ndarray, classes: np.ndarray, down_to: float, solver: Solver
) -> RegularizationPath:
    """The path of one query (a matrix of one row)."""
    if not 0 <= down_to < np.inf:
        raise InputError(f"down_to must be a λ ≥ 0, not {down_to!r}.")
    labels = {b.name: classes[b.labels] for b in problem.blocks if b.labels is not None}
    lasso = Refusal("") if problem.atoms is None else as_lasso(problem)
    if not isinstance(lasso, Refusal) and lasso.l1.any() and not len(lasso.sums):
        return exact_path(problem, lasso, query, labels, down_to)
    lam = _own_lam(problem)
    top = max(lam * _factor_that_gives_zero(problem, query), down_to)
    grid = np.geomspace(top, down_to or min(top / SPAN, lam), GRID_SIZE)
    lambdas = np.unique(np.append(grid, [lam] if lam >= down_to else []))[::-1]
    solved: list[Solution] = []
    for value in lambdas.tolist():
        scaled = problem.with_terms(
            {b.name: b.penalty._scaled(value / lam) for b in problem.blocks}
        )
        solved.append(
            set_up(scaled, solver)[0].solve(scaled, query, solved[-1] if solved else None)
        )
        if (status := solved[-1].status[0]) not in ACCEPTED:
            raise SolverError(f"The solve at λ = {value:g} is {status}. Pass a larger down_to.")
    path = Solution.concatenate(solved)
    codes = {name: code * path.support[name] for name, code in path.coef.items()}
    return RegularizationPath(lambdas, codes, lam, labels, exact=False)


def _own_lam(problem: Problem) -> float:
    """The largest factor of a penalty's cost, as declared."""
    declared = [t for block in problem.blocks for t in summands(problem._declared[block.name][0])]
    costs = [t for t in declared if not t.is_constraint and t.formula() != "0"]
    lam = max((t.factor if isinstance(t, Transformed) else 1.0 for t in costs), default=0.0)
    if not lam or problem.loss.is_constraint:
        raise SolverError(
            "This model has no path: λ must weigh a penalty against a loss, and both must be costs."
        )
    return lam


def _factor_that_gives_zero(problem: Problem, query: np.ndarray) -> float:
    """The least factor of the penalties at which the codes are zero, or else SPAN."""
    slope = gradient(problem.loss, query)
    if slope is None or not all(block.penalty._has_conjugate for block in problem.blocks):
        return SPAN
    norms = [np.max(b.penalty.dual_norm(b.operator.adjoint(slope))) for b in problem.blocks]
    return max(norms) if min(norms) > 0 and max(norms) < np.inf else SPAN
