"""The interior-point method's Newton system for occlusion, whose working set grows on the way.

Pixels and working atoms are all entries of one vector r = (y − Dx, x). Entry i has a dual uᵢ in a
box, and the positive and negative parts of rᵢ − variance · uᵢ are the multipliers of the box's two
sides. All of these are eliminated in closed form, which leaves a row for each working atom.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np
import scipy.linalg

from ...certificate.answer import Answer
from ...certificate.judge import judge
from ...cones.mehrotra import TO_BOUNDARY, Direction, predictor_corrector
from ...modeling.elastic import elastic_part
from ...modeling.problem import Problem
from ..base import Callback
from ..forms import Robust, as_robust
from ..working_set import NONE, generate_columns

SIDES = np.array([[1.0], [-1.0]])  # the lower side of a box, then the upper
NEAR = 0.1  # an atom joins once its slack is about to fall below this share of its bound
DAMPING = 1e-8  # caps the weight of pixels that are fitted exactly, and so the rounding
FIRST = 16  # the atoms to start with, and the fewest that may join in one step


def solve_robust(
    problem: Problem,
    query: np.ndarray,
    pricing: Any,
    tol: float,
    max_iter: int,
    callback: Callback | None,
) -> Answer:
    """The answer for one query. `pricing` holds the atoms' lengths and the unit atoms."""
    form: Any = as_robust(problem)
    stack, status, steps = problem.dictionary, "limit", 0

    def codes(code: np.ndarray) -> dict[str, np.ndarray]:
        """The code of each block. Identity gets what is best, given the others."""
        coef = {
            n: elastic_part(problem.terms[n]).project(x) for n, x in stack.split(code[None]).items()
        }
        if form.identity:
            rest = query - stack.apply(stack.join(coef))
            coef[form.identity] = problem.terms[form.identity].prox(rest, form.variance)
        return coef

    if not (query.any() and form.slope.any()):
        return Answer(codes(np.zeros(len(form.atoms))), np.zeros_like(query))
    path = CentralPath(form, query[0], *pricing)

    def solve(new: np.ndarray) -> Iterator[np.ndarray]:
        nonlocal status, steps
        path.add(new)
        yield NONE
        while status == "limit" and steps < max_iter:
            blocking, steps = path.step(), steps + 1
            if callback:
                callback(steps, codes(path.code()), path.dual())
            if path.gap <= tol:
                if judge(
                    problem,
                    query,
                    codes(path.code()),
                    path.dual(),
                    tol,
                    thorough=path.gap < tol / 30,
                ).passed[0]:
                    status = "optimal"
                elif path.gap <= tol / 1e4:
                    status = "inaccurate"
            yield blocking

    generate_columns(path.first_atoms(), solve, lambda blocking: blocking)
    return Answer(
        codes(path.code()), path.dual(), status, steps, [{"working_set": len(path.working)}]
    )


class CentralPath:
    """The iterate for one query. Inside, the atoms, the query and the slopes have unit length."""

    def __init__(
        self, form: Robust, query: np.ndarray, norms: np.ndarray, units: np.ndarray
    ) -> None:
        self.atoms, self.scale, self.units, self.limit = form.atoms, norms, units, form.slope[0]
        self.size, self.dual_size = np.linalg.norm(query), np.linalg.norm(self.limit)
        self.query, self.variance = query / self.size, form.variance * self.dual_size / self.size
        self.ridge = form.l2[0] / norms**2 * self.size / self.dual_size
        box = form.dual_box()
        self.unpenalized = np.flatnonzero((box == 0).any(axis=0))
        # No correlation can pass 1, so 2 serves for infinity. A box also needs an inside.
        self.box = -SIDES * np.clip(np.abs(box) / norms / self.dual_size, 1e-14, 2)

        self.working, self.x = np.empty(0, dtype=int), np.empty(0)
        self.rows = np.empty((0, len(query)))
        self.u = np.zeros(len(query))
        self.slack = np.tile(np.maximum(self.limit / self.dual_size, 1e-14), (2, 1))
        floor = np.vdot(np.abs(self.query), self.slack[0]) / len(query) / 2 + 1e-14
        self.parts = np.maximum(-SIDES * self.query, 0) + floor / self.slack
        self.correlations = np.zeros(len(norms))  # of every atom with u

    def first_atoms(self) -> np.ndarray:
        best = np.argsort(-np.abs(self.units @ self.query.astype(np.float32)))[:FIRST]
        return np.union1d(best, self.unpenalized)

    @property
    def gap(self) -> float:
        """An estimate of the relative gap, from complementarity."""
        worth = abs(self.query @ self.u[: len(self.query)])
        return np.vdot(self.parts, self.slack) / max(worth, 1e-9)

    def code(self) -> np.ndarray:
        code = np.zeros(len(self.atoms))
        code[self.working] = self.x * self.size / self.scale[self.working]
        return code

    def dual(self) -> np.ndarray:
        return np.clip(self.u[: len(self.query)] * self.dual_size, -self.limit, self.limit)[None]

    def step(self) -> np.ndarray:
        """Take one step. Gives the atoms outside the working set that are in its way."""
        m, rows, parts, slack = len(self.query), self.rows, self.parts, self.slack
        ridge = self.ridge[self.working]
        ratio = parts / slack
        weight = ratio[0] + ratio[1]
        weight[:m] += self.variance + DAMPING / max(float(np.linalg.norm(self.u[:m])), 1e-5)
        weight = 1 / weight
        solve = _factor(rows, weight[:m], weight[m:] + ridge)
        residual = np.concatenate([self.query - self.x @ rows - self.variance * self.u[:m], self.x])

        def newton(target: float, affine: Direction | None) -> Direction:
            """The step towards parts ∘ slack = target, less the affine step's product."""
            aim = np.zeros((2, 1)) if affine is None else (target - affine.ds * affine.dz) / slack
            dx, du = np.zeros(len(rows)), weight * (residual + aim[0] - aim[1])
            # Late systems are ill conditioned, and a second pass removes the rounding of the first.
            for _ in range(2 if affine and self.gap <= 1e-3 else 1):
                u = self.u + du
                more = solve(rows @ u[:m] - u[m:] - ridge * (self.x + dx))
                dx += more
                du -= weight * np.concatenate([more @ rows, -more])
            dslack = SIDES * du
            dparts = aim - parts - ratio * dslack
            return Direction(dx, dparts, dslack, _max_step(parts, dparts), _max_step(slack, dslack))

        dx, dparts, dslack, primal, dual = predictor_corrector(parts, slack, parts.size, newton)
        change = self.units @ dslack[0, :m].astype(np.float32)
        dual, blocking = self._price(change, dual)
        if np.any(self.variance) or ridge.any():  # curvature ties the two together
            primal = dual = min(primal, dual)
        self.x += TO_BOUNDARY * primal * dx
        self.parts += TO_BOUNDARY * primal * dparts
        self.slack += TO_BOUNDARY * dual * dslack
        self.u += TO_BOUNDARY * dual * dslack[0]
        self.correlations += TO_BOUNDARY * dual * change
        return blocking

    def _price(self, change: np.ndarray, step: float) -> tuple[float, np.ndarray]:
        """A dual step that keeps the other atoms in their boxes, and those most in its way."""
        slack, loss = SIDES * (self.correlations - self.box), -SIDES * change
        slack[:, self.working] = np.inf
        urgency = (loss / slack).max(axis=0)
        near = np.flatnonzero((slack - step * loss < NEAR * np.abs(self.box)).any(axis=0))
        new = near[np.argsort(-urgency[near])[: max(FIRST, len(self.working) // 3)]]
        return step / max(1.0, step * urgency.max() / (1 - NEAR)), new

    def add(self, new: np.ndarray) -> None:
        """Start new atoms at zero, on the central path."""
        lower, upper = box = self.box[:, new]
        # The box of an unpenalized nonnegative atom has zero on its edge.
        u = np.where(
            upper < -1e-13 * lower, -0.1 / np.sqrt(len(self.query)), self.correlations[new]
        )
        slack = SIDES * (u - box)
        mean = np.vdot(self.parts, self.slack) / self.parts.size
        self.parts = np.hstack([self.parts, mean / slack])
        self.slack = np.hstack([self.slack, slack])
        self.u, self.x = np.append(self.u, u), np.append(self.x, np.zeros(len(new)))
        self.working = np.append(self.working, new)
        self.rows = np.vstack([self.rows, self.atoms[new] / self.scale[new, None]])


def _max_step(values: np.ndarray, change: np.ndarray) -> float:
    """The longest step up to 1 that keeps the values positive."""
    return 1 / max(1.0, -(change / values).min())


def _factor(rows: np.ndarray, weight: np.ndarray, diagonal: np.ndarray) -> Any:
    """A function that solves with rows · diag(weight) · rowsᵀ + diag(diagonal)."""
    weighted = rows * np.sqrt(weight)
    matrix = weighted @ weighted.T
    # The small shift keeps the matrix definite when free atoms depend on each other.
    np.fill_diagonal(matrix, (matrix.diagonal() + diagonal) * (1 + 1e-15 * len(matrix)))
    factor = scipy.linalg.cho_factor(matrix, check_finite=False)
    return lambda right: scipy.linalg.cho_solve(factor, right, check_finite=False)
