"""No back end calls a wrong answer optimal, and "auto" solves the feasible cases.

The reference is the best feasible point that anyone finds, costed by hand: the planted codes, zero,
cvxpy on the hand-written model, or any back end. SPARSEFR_CASES=10000 runs more than the default.
"""

import os
import warnings
from typing import NamedTuple

import cvxpy as cp
import numpy as np
import pytest
from problems import CVXPY
from random_models import random_case

import sparsefr as sf
from sparsefr.solvers import ADMM, Cvxpy, resolve_solver

CASES = int(os.environ.get("SPARSEFR_CASES", 60))
ONCE_WRONG = [
    103,
    221,
    318,
    332,
    442,
    523,
    1065,
    2415,
    2959,
    3330,
    3513,
    3907,
    4481,
    6294,
    6906,
    6969,
    7136,
    8152,
]
# Feasible, but past what float64 lets "auto" certify.
UNSOLVED = [1065, 2959]
# The splitting methods get few steps: they need not finish, but must not lie.
LIMITED = {"OSQP": Cvxpy("OSQP", max_iter=2000), "SCS": Cvxpy("SCS", max_iters=1000)}
SOLVERS = ["auto", "direct", "active_set", "homotopy", "CLARABEL"]
IN_TURN = [ADMM(max_iter=300), "interior_point", *(LIMITED.get(name, name) for name in CVXPY[1:])]


class Measured(NamedTuple):
    penalty: float
    loss: float
    violation: float  # relative to the codes, or to the query
    residual: np.ndarray
    size: float  # of the query, or of the parts if those are larger

    @property
    def cost(self):
        return self.penalty + self.loss


def typical_codes(case, size=0):
    """Codes whose parts are about as long as the query, or as `size`."""
    size, rng = size or np.linalg.norm(case.y) or 1, np.random.default_rng(0)
    pairs = case.matrices.items()
    return {
        name: rng.uniform(0.5, 1, len(M)) * size / (np.linalg.norm(M) or 1) for name, M in pairs
    }


def measured(case, codes):
    residual = case.y - sum(code @ case.matrices[name] for name, code in codes.items())
    constants = {name: cp.Constant(code) for name, code in codes.items()}
    (penalty, on_codes), (loss, on_r) = case.penalties(constants), case.loss(cp.Constant(residual))
    size = max(np.linalg.norm(case.y) or 1, np.linalg.norm(residual))
    code_size = max(np.linalg.norm(x) for x in [*codes.values(), *typical_codes(case).values()])
    misses = [np.max(c.violation()) / size for c in on_r]
    misses += [np.max(c.violation()) / code_size for c in on_codes]
    size = max(
        size, *(np.linalg.norm(x[:, None] * case.matrices[name]) for name, x in codes.items())
    )
    return Measured(float(penalty.value), float(loss.value), max(misses, default=0), residual, size)


def solved_by_hand(case, exact):
    """Clarabel's codes for the model, or, if `exact`, for the least penalty that fits exactly."""
    units = {name: x.max() for name, x in typical_codes(case).items()}
    size = np.linalg.norm(case.y) or 1
    codes = {name: units[name] * cp.Variable(len(M)) for name, M in case.matrices.items()}
    residual = case.y - sum(M.T @ codes[name] for name, M in case.matrices.items())
    penalty, constraints = case.penalties(codes)
    loss, more = (0, [residual / size == 0]) if exact else case.loss(residual)
    typical = measured(case, typical_codes(case))
    scale = (typical.penalty if exact else typical.cost) or 1
    problem = cp.Problem(cp.Minimize((penalty + loss) / scale), constraints + more)
    try:
        problem.solve("CLARABEL", tol_gap_abs=1e-12, tol_gap_rel=1e-12, tol_feas=1e-12)
    except cp.SolverError:
        return None
    return {name: x.value for name, x in codes.items()} if "optimal" in problem.status else None


class Spoiler(sf.Solver):
    """Hands back a certified answer with its dual, but with other codes."""

    def __init__(self, solution, share):
        self.solution, self.share = solution, share

    def solve(self, problem, queries, prepared):
        rng = np.random.default_rng(0)
        coef = self.solution.coef
        coef = {
            name: x * (1 + self.share * rng.uniform(-1, 1, x.shape)) for name, x in coef.items()
        }
        return sf.Answer(coef, self.solution.dual)


def audit(seed):
    """The faults among the answers, whether "auto" solved the case, and if it is feasible."""
    case, answers = random_case(seed), []
    problem = case.model.bind(image_shape=case.shape)

    def note(solver):
        solution = sf.solve(case.model, case.query, solver, image_shape=case.shape)
        codes = {name: x[0] / case.units[name] for name, x in solution.coef.items()}
        tol = resolve_solver(solver).tol or (1e-4 if solution.solver == "admm" else 1e-6)
        answers.append((solver, solution, tol, measured(case, codes)))

    for solver in [*SOLVERS, IN_TURN[seed % len(IN_TURN)]]:
        if resolve_solver(solver).objection(problem) is None:
            note(solver)
    if is_solved := answers[0][1].certified[0]:
        note(Spoiler(answers[0][1], [1e-4, 1e-2, 0.3][seed % 3]))
    zeros = {name: 0 * code for name, code in case.planted.items()}
    with warnings.catch_warnings(action="ignore"):
        others = [case.planted, zeros, solved_by_hand(case, False), solved_by_hand(case, True)]
    points = [measured(case, codes) for codes in others if codes] + [a[-1] for a in answers]
    feasible = [point for point in points if point.violation <= 1e-13 and np.isfinite(point.cost)]
    best = min((point.cost for point in feasible), default=np.inf)

    # No error is relative to an optimum of zero, so there the cost of a small change serves.
    def loss_near(point, share):
        change = share * point.size * np.sign(point.residual + 1e-300) / np.sqrt(len(case.y))
        return float(case.loss(cp.Constant(point.residual + change))[0].value)

    scale = abs(best)
    for point in points:
        typical = measured(case, typical_codes(case, point.size))
        is_free = point.violation <= 1e-6 and point.penalty <= 1e-9 * typical.penalty
        if is_free and 2 * point.loss <= loss_near(point, 1e-7):
            scale = max(scale, loss_near(point, 1e-3) + 1e-3 * typical.penalty)
    faults = []
    for solver, solution, tol, point in answers:
        status = solution.status[0]
        if np.isnan(solution.gap[0]) or status == "unbounded":
            faults.append(f"{solver} has no gap, or says unbounded: {solution}")
        if status == "infeasible" and feasible:
            faults.append(f"{solver} says infeasible")
        if status == "optimal" and (
            point.violation > 10 * tol or point.cost > best + 2 * tol * scale
        ):
            faults.append(f"{solver} certified {point[:3]}, but the best is {best}: {solution}")
    return faults, is_solved, bool(feasible)


@pytest.mark.parametrize("seed", sorted({*range(CASES), *ONCE_WRONG}))
def test_random_model(seed):
    faults, is_solved, is_feasible = audit(seed)
    assert faults == []
    assert is_solved or not is_feasible or seed in UNSOLVED


@pytest.mark.xfail(strict=True, reason="the optimum is beyond float64's accuracy")
@pytest.mark.parametrize("seed", UNSOLVED)
def test_auto_solves_the_hardest_cases(seed):
    case = random_case(seed)
    assert sf.solve(case.model, case.query, image_shape=case.shape).certified[0]
