"""No back end certifies a wrong answer, and "auto" solves every feasible case.

SPARSEFR_CASES=10000 runs more cases than the quick default. Three of those fail: "auto" cannot
certify 8481 and 9785, and on 5299, which has no certificate, SCS's own success is loose.
"""

import os
import warnings

import cvxpy as cp
import numpy as np
import pytest
from random_models import random_case

import sparsefr as sf
from sparsefr.solvers import ADMM, Cvxpy, resolve_solver

CASES = int(os.environ.get("SPARSEFR_CASES", 40))
ONCE_WRONG = [83, 135, 145, 166, 215, 239, 339, 465, 554, 669, 787, 900, 1181, 1337, 1406, 1650]
ONCE_WRONG += [1803, 1818, 3771, 4637, 5402]
# The splitting methods get few steps: they need not finish, but must not lie.
SOLVERS = ["auto", "direct", "active_set", "homotopy", "interior_point", ADMM(max_iter=500)]
SOLVERS += ["CLARABEL", "ECOS", "HIGHS", Cvxpy("OSQP", max_iter=5000), Cvxpy("SCS", max_iters=2000)]


def best_by_hand(case):
    """The status of the problem written by hand, and its value."""
    cost, constraints = case.by_hand({name: cp.Variable(n) for name, n in case.sizes.items()})
    problem = cp.Problem(cp.Minimize(cost), constraints)
    try:
        with warnings.catch_warnings(action="ignore"):
            problem.solve("CLARABEL", tol_gap_abs=1e-10, tol_gap_rel=1e-10, tol_feas=1e-10)
    except cp.SolverError:
        return "error", np.nan
    return problem.status, problem.value


def measured(case, codes):
    """The cost and the worst violation at scale 1, by hand."""
    cost, constraints = case.by_hand({name: cp.Constant(code) for name, code in codes.items()})
    return float(cost.value), max((np.max(c.violation()) for c in constraints), default=0.0)


def is_ill_posed(case):
    """Whether unpenalized atoms differ by only 1e-8 or so.

    The optimum then has coefficients near 1e8, which float64 cannot certify. The problem written by
    hand gets "optimal" for a point that is not.
    """
    model = case.model.bind(image_shape=case.shape).given(case.query[None])
    blocks = [block for block in model.blocks if block.atoms is not None]
    free = np.vstack([b.atoms[b.penalty.value(np.eye(b.size)) == 0] for b in blocks])
    values = np.linalg.svdvals(free)
    return np.any((values > 1e-13 * values[:1]) & (values < 1e-6 * values[:1]))


@pytest.mark.parametrize("seed", sorted({*range(CASES), *ONCE_WRONG}))
def test_random_model(seed):
    case = random_case(seed)
    status, best = best_by_hand(case)
    at_zero = measured(case, {name: np.zeros(n) for name, n in case.sizes.items()})[0]
    bound = case.model.bind(image_shape=case.shape)
    for solver in SOLVERS:
        if resolve_solver(solver).objection(bound):
            continue
        solution = sf.solve(case.model, case.query, solver, image_shape=case.shape)
        told = f"{solver}: {solution}"
        if status == "optimal":
            assert solution.status[0] not in ("infeasible", "unbounded"), told
            assert solver != "auto" or solution.status[0] == "optimal" or is_ill_posed(case), told
        if solution.status[0] != "optimal":
            continue
        tol = 1e-4 if "admm" in solution.solver or "interior" in solution.solver else 1e-6
        cost, violation = measured(
            case, {k: x[0] / case.units[k] for k, x in solution.coef.items()}
        )
        assert violation <= 10 * tol, told
        if status == "optimal" and (solution.certified[0] or not is_ill_posed(case)):
            # With no certificate, the solver's own success is all there is.
            allowed = 2 * tol if solution.certified[0] else 1e-3
            floor = 1e-6 * at_zero + 1e-9 / tol if solution.certified[0] else 1e-2
            assert cost - best <= allowed * max(abs(cost), floor), told
