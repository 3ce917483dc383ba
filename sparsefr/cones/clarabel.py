"""Cone programs handed straight to Clarabel, which takes every kind of cone."""

from typing import Any

import clarabel
import numpy as np

from .program import (
    EXPONENTIAL,
    NONNEGATIVE,
    SECOND_ORDER,
    SEMIDEFINITE,
    ZERO,
    ConeProgram,
    Iterate,
    Triplets,
)

TOLERANCES = ("tol_gap_abs", "tol_gap_rel", "tol_feas")
_STATUS = {
    "Solved": ("optimal", "optimal"),
    "AlmostSolved": ("inaccurate", "optimal_inaccurate"),
    "InsufficientProgress": ("inaccurate", "solver_error"),
    "PrimalInfeasible": ("infeasible", "infeasible"),
    "DualInfeasible": ("unbounded", "unbounded"),
    "MaxIterations": ("limit", "user_limit"),
    "MaxTime": ("limit", "user_limit"),
}


class Clarabel:
    """A program in Clarabel's format, to be solved for any c and b."""

    def __init__(self, program: ConeProgram) -> None:
        n, m, above = len(program.c), len(program.b), program.P.row <= program.P.col
        self.P = Triplets(*(array[above] for array in program.P)).to_csc((n, n))
        self.A = program.A.to_csc((m, n))
        counts = np.bincount(program.kind, minlength=2)
        self.cones = [clarabel.ZeroConeT(counts[ZERO]), clarabel.NonnegativeConeT(counts[1])]
        starts = program.starts[program.starts >= counts[ZERO] + counts[NONNEGATIVE]].tolist()
        for start, end in zip(starts, starts[1:], strict=False):
            self.cones.append(_cone(program.kind[start], program.exponent[start:end]))
        self.method = "qdldl"

    def solve(self, c: np.ndarray, b: np.ndarray, options: dict[str, Any]) -> Iterate:
        settings = clarabel.DefaultSettings()
        for key, value in (
            {"verbose": False, "direct_solve_method": self.method} | options
        ).items():
            setattr(settings, key, value)
        found = clarabel.DefaultSolver(self.P, c, self.A, b, self.cones, settings).solve()
        status, word = _STATUS.get(str(found.status), ("error", str(found.status)))
        stats = {"status": word, "solve_time": found.solve_time}
        return Iterate(np.array(found.x), np.array(found.z), status, found.iterations, stats)


def _cone(kind: int, exponents: np.ndarray) -> Any:
    if kind == SECOND_ORDER:
        return clarabel.SecondOrderConeT(len(exponents))
    if kind == SEMIDEFINITE:
        return clarabel.PSDTriangleConeT(int(np.sqrt(2 * len(exponents))))
    if kind == EXPONENTIAL:
        return clarabel.ExponentialConeT()
    if len(exponents) == 3:
        return clarabel.PowerConeT(exponents[0])
    return clarabel.GenPowerConeT(exponents[:-1].tolist(), 1)
