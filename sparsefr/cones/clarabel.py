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
SUPERNODAL_FROM = 200  # the side of a dense block from which faer beats QDLDL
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
    """A program in Clarabel's format, to be solved for any b, by one thread at a time."""

    def __init__(self, program: ConeProgram, dense_side: int = 0) -> None:
        n, m, above = len(program.c), len(program.b), program.P.row <= program.P.col
        self.P = Triplets(*(array[above] for array in program.P)).to_csc((n, n))
        self.A = program.A.to_csc((m, n))
        counts = np.bincount(program.kind, minlength=2)
        self.cones = [clarabel.ZeroConeT(counts[ZERO]), clarabel.NonnegativeConeT(counts[1])]
        starts = program.starts[program.starts >= counts[ZERO] + counts[NONNEGATIVE]].tolist()
        for start, end in zip(starts, starts[1:], strict=False):
            self.cones.append(_cone(program.kind[start], program.exponent[start:end]))
        sides = [rows.shape[1] for kind, rows in program.cones if kind == SEMIDEFINITE] or [0]
        self.method = "faer" if max(dense_side, *sides) >= SUPERNODAL_FROM else "qdldl"
        self.c = program.c
        self.solver: Any = None
        self.options: Any = None

    def solve(self, b: np.ndarray, options: dict[str, Any]) -> Iterate:
        """Solve from a cold start. Under the same options, Clarabel's set-up is used again."""
        if self.solver and options == self.options and self.solver.is_data_update_allowed():
            self.solver.update(b=b)
        else:
            settings, self.options = clarabel.DefaultSettings(), options
            for key, value in (
                {"verbose": False, "max_threads": 1, "direct_solve_method": self.method} | options
            ).items():
                setattr(settings, key, value)
            self.solver = clarabel.DefaultSolver(self.P, self.c, self.A, b, self.cones, settings)
        found = self.solver.solve()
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
