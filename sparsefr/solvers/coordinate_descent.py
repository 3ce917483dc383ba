"""coordinate_descent: minimize exactly over one coefficient at a time, in cyclic order.

For ½ Σ wᵢrᵢ² + Σ l1ⱼ|xⱼ| + ½ l2ⱼxⱼ², with r = y − Dx and cⱼ = Σ wᵢDᵢⱼ², the update is

    xⱼ ← soft_threshold(cⱼxⱼ + dⱼᵀ(w∘r), l1ⱼ) / (cⱼ + l2ⱼ)

As in glmnet (Friedman, Hastie and Tibshirani 2010), a sweep over all atoms is followed by sweeps
over the nonzero coefficients alone. Together they are one iteration.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from ..kernels.compiled import kernel
from ..modeling.problem import Problem
from .base import Refusal
from .forms import Lasso, as_lasso
from .iterative import Iterative, State

SUPPORT_WORK = 4  # the sweeps over the support take as many updates as this many full sweeps


@dataclass(frozen=True)
class CoordinateDescent(Iterative):
    """Cyclic coordinate descent, for L1, Quadratic and NonNegative under a Quadratic loss."""

    name = "coordinate_descent"
    takes_fixed_zero = True

    def form(self, problem: Problem) -> Lasso | Refusal:
        lasso = as_lasso(problem)
        if isinstance(lasso, Lasso) and (lasso.radius is not None or len(lasso.sums)):
            return Refusal("it cannot take Exact, Ball or SumTo, which tie coefficients together")
        return lasso

    def begin(self, form: Lasso, prepared: Any, s: State) -> None:
        weights = 1.0 if form.pixel_weights is None else form.pixel_weights
        s.w = form.curvature * weights**2 * np.ones_like(s.y)
        s.c, s.r = s.w @ (form.atoms**2).T, s.y - s.x @ form.atoms
        s.l2, s.upper = np.zeros((2, *s.x.shape))
        s.l2 += form.l2
        s.upper += np.where(form.fixed_zero, np.inf, form.l1)
        s.lower = np.where(form.nonnegative, -np.inf, -s.upper)

    def step(self, form: Lasso, prepared: Any, s: State) -> None:
        for row in zip(s.x, s.r, s.w, s.c, s.l2, s.lower, s.upper, strict=True):
            _sweep(form.atoms, np.arange(len(form.atoms)), 1, row)
            support = np.flatnonzero(row[0])
            _sweep(form.atoms, support, SUPPORT_WORK * len(form.atoms) // (len(support) or 1), row)


@kernel
def _sweep(atoms: np.ndarray, order: np.ndarray, times: int, row: tuple) -> None:
    """Update x and r in place. xⱼ is zero while its correlation lies between lower and upper."""
    x, r, w, c, l2, lower, upper = row
    for _ in range(times):
        for j in order:
            correlation = c[j] * x[j]
            for i in range(len(r)):
                correlation += atoms[j, i] * w[i] * r[i]
            shrunk = correlation - min(max(correlation, lower[j]), upper[j])
            new = shrunk / (c[j] + l2[j]) if shrunk != 0 else 0.0
            change, x[j] = new - x[j], new
            if change != 0:
                for i in range(len(r)):
                    r[i] -= change * atoms[j, i]
