"""projected_newton: JointL2 over a set of queries, through the lengths of the codes' columns.

As λ‖x‖ is the least ½‖x‖²/η + ½λ²η over η ≥ 0, the problem is to minimize a smooth function,

    φ(η) = ½ tr(Y K⁻¹ Yᵀ) + ½ Σ λⱼ²ηⱼ,   K = I + Σ ηⱼdⱼdⱼᵀ,   η ≥ 0,

with one unknown for each atom, however large the set. With the residual R = YK⁻¹ and cⱼ = Rdⱼ, the
code is xⱼ = ηⱼcⱼ, the gradient is ½(λⱼ² − ‖cⱼ‖²), and the Hessian is dᵢᵀK⁻¹dⱼ · cᵢᵀcⱼ.
Each damped Newton step works on the support and on the atoms that most violate ‖cⱼ‖ ≤ λⱼ.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.linalg import blas, lapack

from ..certificate.answer import Answer, zero_codes
from ..kernels.rows import lengths
from ..modeling.problem import Problem
from ..threads import one_blas_thread
from .base import Refusal, Solver
from .forms import as_joint_lasso
from .working_set import best

MIN_GROWTH, GROWTH = 30, 0.5  # how many atoms may join in a step, and what share of the support
FIRST_DAMPING, LEAST_DAMPING = 0.1, 1e-12  # relative to the Hessian's diagonal
ROUNDING = 1e-12  # of φ


@dataclass(frozen=True)
class ProjectedNewton(Solver):
    """Newton's method on the variational form of JointL2, under a Quadratic loss."""

    tol: float = 1e-8
    max_iter: int = 300

    name = "projected_newton"
    takes_fixed_zero = True
    needs_entries = False

    def objection(self, problem: Problem) -> str | None:
        form = as_joint_lasso(problem)
        return form if isinstance(form, Refusal) else None

    @one_blas_thread()  # its products are too small to share
    def solve(self, problem: Problem, queries: np.ndarray, prepared: Any) -> Answer:
        form = as_joint_lasso(problem)
        if isinstance(form, Refusal):  # in this batch, a set's queries keep different atoms
            return Answer(zero_codes(problem, len(queries)), 0 * queries, "error")
        lams = np.broadcast_to(form.weights / form.curvature, (len(queries), len(form.atoms)))
        sets = queries.reshape(len(queries), -1, form.atoms.shape[1])
        found = [self._minimize(form.atoms, *own) for own in zip(sets, lams, strict=True)]
        codes, residuals, status, steps = map(np.array, zip(*found, strict=True))
        return Answer(codes, form.curvature * residuals, status, steps, exact_zeros=True)

    def _minimize(self, atoms: np.ndarray, queries: np.ndarray, lam: np.ndarray) -> tuple:
        fit = _Fit(atoms, queries, lam, np.empty(0, dtype=int), np.empty(0), np.empty((0, 0)))
        damping, steps = FIRST_DAMPING, 0
        while steps < self.max_iter:
            correlations = atoms @ fit.residual.T
            excess = lengths(correlations) / lam - 1
            if max(excess.max(), -excess[fit.support].min(initial=0)) <= self.tol / 4:
                break
            excess[fit.support] = 0
            new = best(excess, max(MIN_GROWTH, int(GROWTH * len(fit.support))))
            working, eta = np.append(fit.support, new), np.append(fit.eta, np.zeros(len(new)))
            gram, c = fit.gram_with(new), correlations[working]
            hessian, sizes = fit.inverse_gram(gram) * (c @ c.T), lengths(c)
            # The step aims at λⱼ/‖cⱼ‖ = 1, which is almost linear in η, unlike the gradient.
            descent = sizes**2 * (sizes / lam[working] - 1)
            while steps < self.max_iter:
                steps += 1
                moved = _projected_step(hessian, descent, eta, damping)
                on = np.flatnonzero(moved)
                trial = _Fit(atoms, queries, lam, working[on], moved[on], _square(gram, on))
                if trial.value <= fit.value * (1 + ROUNDING):
                    fit, damping = trial, max(damping / 4, LEAST_DAMPING)
                    break
                damping *= 8
        codes = np.zeros((len(queries), len(atoms)))
        codes[:, fit.support] = fit.codes.T
        status = "optimal" if steps < self.max_iter else "limit"
        return codes.ravel(), fit.residual.ravel(), status, steps


class _Fit:
    """The ridge fit that belongs to one η, by a Cholesky factor of G + diag(1/η) on its support."""

    def __init__(
        self,
        atoms: np.ndarray,
        queries: np.ndarray,
        lam: np.ndarray,
        support: np.ndarray,
        eta: np.ndarray,
        gram: np.ndarray,
    ) -> None:
        self.atoms, self.support, self.eta, self.gram = atoms, support, eta, gram
        self.used = atoms[support]
        self.factor, self.codes = _solve_shifted(gram.copy(), 1 / eta, self.used @ queries.T)
        self.residual = queries - self.codes.T @ self.used
        penalty = np.sum(lengths(self.codes) ** 2 / eta + lam[support] ** 2 * eta)
        self.value = (np.sum(self.residual**2) + penalty) / 2

    def gram_with(self, new: np.ndarray) -> np.ndarray:
        added = self.atoms[new]
        cross = added @ self.used.T
        return np.block([[self.gram, cross.T], [cross, added @ added.T]])

    def inverse_gram(self, gram: np.ndarray) -> np.ndarray:
        """dᵢᵀK⁻¹dⱼ by the Woodbury identity, from a Gram matrix that begins with the support's."""
        if not len(self.eta):
            return gram
        half = blas.dtrsm(1.0, self.factor, gram[: len(self.eta)].T, side=1, lower=1, trans_a=1)
        return gram - half @ half.T


def _projected_step(
    hessian: np.ndarray, descent: np.ndarray, eta: np.ndarray, damping: float
) -> np.ndarray:
    """η after a Newton step. Entries that would turn negative become 0, and the rest step anew."""
    free = np.arange(len(eta))
    shift = damping * np.abs(hessian.diagonal()) + 1e-300
    target = descent + hessian @ eta + shift * eta
    while True:
        own = _solve_shifted(_square(hessian, free), shift[free], target[free])[1]
        if np.all(own > 0):
            moved = np.zeros(len(eta))
            moved[free] = own
            return moved
        free = free[own > 0]


def _square(matrix: np.ndarray, entries: np.ndarray) -> np.ndarray:
    return matrix.take(entries, axis=0).take(entries, axis=1)


def _solve_shifted(matrix: np.ndarray, shift: np.ndarray, right: np.ndarray) -> tuple:
    """The factor of matrix + diag(shift), in place, and the solution, which is NaN if it fails."""
    if not len(shift):
        return matrix, right
    matrix.flat[:: len(matrix) + 1] += shift
    factor, solved, failed = lapack.dposv(matrix.T, right, lower=1, overwrite_a=1)
    return factor, solved * np.nan if failed else np.ascontiguousarray(solved)
