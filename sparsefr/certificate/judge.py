"""The one judge of all answers: their objective, their infeasibility and their duality gap."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from ..kernels.rows import lengths
from ..modeling.operators import Codes
from ..modeling.problem import Problem
from .conjugates import conjugate_bound, gradient, has_conjugates, other_duals
from .lagrangian import Multipliers, lagrangian_bound
from .point import Point
from .zero_optimum import gap_at_zero, has_no_negative_cost


@dataclass
class Verdict:
    point: Point
    objective: np.ndarray
    infeasibility: np.ndarray
    dual: np.ndarray
    bound: np.ndarray  # at most the optimum
    gap: np.ndarray  # |objective − bound| ÷ |objective|
    tol: float

    @property
    def passed(self) -> np.ndarray:
        return (self.infeasibility <= self.tol) & (self.gap <= self.tol)

    def offer(self, q: int, bound: float, dual: np.ndarray) -> bool:
        """Keep a bound for one query if it is better. Says whether the gap is now within tol."""
        if bound > self.bound[q]:
            self.bound[q], self.dual[q] = bound, dual[0]
            self.gap[q] = _relative_gap(self.point, bound, dual[0], q)
        return self.gap[q] <= self.tol


def _relative_gap(point: Point, bound: Any, dual: np.ndarray, rows: Any = slice(None)) -> Any:
    """Infeasibility can lower the objective by ‖u‖ · violation, so that is a gap too."""
    objective, _, violation, _ = point.evaluated
    with np.errstate(all="ignore"):
        gap = np.abs(objective[rows] - bound)
        if violation.any():
            gap = np.maximum(gap, lengths(dual) * violation[rows])
        return np.fmin(gap / (np.abs(objective[rows]) + 5e-324), np.inf)


def judge(
    problem: Problem,
    queries: np.ndarray,
    coef: Codes,
    dual: np.ndarray | None,
    tol: float,
    multipliers: list[Multipliers] | None = None,
    *,
    thorough: bool = True,
    known: Any = -np.inf,
) -> Verdict:
    """Judge codes, with a bound from the dual, or the `known` one if that is better.

    If `thorough`, a feasible answer that fails gets further bounds, which cost more.
    """
    point, count = Point(problem, queries, coef), len(queries)
    objective, infeasibility, *_ = point.evaluated
    dual = gradient(problem.loss, point.residual) if dual is None else dual
    dual = np.zeros_like(queries) if dual is None else dual
    by_formula = has_conjugates(problem, with_sums=True)
    bound = conjugate_bound(point, dual) if by_formula else np.full(count, -np.inf)
    bound = np.fmax(bound, known)
    gap = _relative_gap(point, bound, dual)
    verdict = Verdict(point, objective, infeasibility, dual, bound, gap, tol)
    failed = np.flatnonzero(~(gap <= tol))
    if len(failed) and (thorough or not by_formula):
        verdict.dual = dual.copy()
        for q in failed.tolist():
            _tighten(
                verdict,
                q,
                multipliers[q] if multipliers else {},
                thorough and infeasibility[q] <= tol,
            )
    return verdict


def _tighten(verdict: Verdict, q: int, given: Multipliers, thorough: bool) -> None:
    """Try further bounds for one query, the cheapest first, until its gap is within tol."""
    point, dual, tol = verdict.point.take(q), verdict.dual[[q]], verdict.tol

    def by_multipliers(shrink: float | None) -> bool:
        return verdict.offer(q, lagrangian_bound(point, dual, given, tol, shrink), dual)

    def at_zero() -> bool:
        verdict.gap[q] = min(verdict.gap[q], gap_at_zero(point, verdict.bound[q], tol))
        return verdict.gap[q] <= tol

    if has_conjugates(point.problem):
        others = other_duals(point, dual) if thorough else ()
        if thorough and not any(verdict.offer(q, conjugate_bound(point, u)[0], u) for u in others):
            at_zero()
        return
    if by_multipliers(None) or (
        has_no_negative_cost(point.problem) and verdict.offer(q, 0.0, dual)
    ):
        return
    # A dual that is just infeasible is mended by a scaling that costs a third of tol.
    if thorough and np.isfinite(verdict.objective[q]):
        _ = at_zero() or by_multipliers(1 - tol / 3) or by_multipliers(1.0) or at_zero()
