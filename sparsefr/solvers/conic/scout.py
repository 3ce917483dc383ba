"""A first working set, suggested by a quick native solve. It decides only the number of rounds."""

from typing import Any

import numpy as np

from ...modeling.elastic import Elastic
from ...modeling.problem import RESIDUAL, Problem
from ..active_set.solver import ActiveSet
from ..admm.solver import ADMM
from ..base import Refusal, Solver
from ..forms import as_lasso, elastic_part, suits_splitting
from ..working_set import best

MAX_PIVOTS = 80  # for a lasso that stands in for another penalty
SMALL_LAM = 0.005  # of such a lasso, relative to the λ at which its code would be zero


class Scout:
    """Solves the problem itself if a quick solver takes it, and otherwise a lasso that resembles it."""

    def __init__(self, problem: Problem) -> None:
        self.solver: Solver = ActiveSet(tol=1e-6)
        self.is_exact = not isinstance(as_lasso(problem), Refusal)
        if (
            not self.is_exact
            and suits_splitting(problem)
            and problem.blocks[0].penalty.has_prox
            and ADMM().objection(problem) is None
            and not all(isinstance(problem.terms[n], Elastic) for n in problem.dictionary.slices)
        ):
            self.solver, self.is_exact = ADMM(tol=1e-3, max_iter=100), True
        self.prepared = self.solver.prepare(problem if self.is_exact else _lasso(problem, None))

    def suggest(self, problem: Problem, query: np.ndarray) -> np.ndarray:
        """The atoms in use, and those whose correlation is nearest its bound."""
        solver = self.solver
        if not self.is_exact:
            problem, solver = _lasso(problem, query), solver.with_options(max_iter=MAX_PIVOTS)
        found, stack = solver.solve(problem, query, self.prepared), problem.dictionary
        used = (stack.join(found.coef) if isinstance(found.coef, dict) else found.coef)[0] != 0
        correlation = stack.adjoint(found.dual)
        nets: Any = {name: problem.terms[name] for name in stack.slices}
        near = {
            n: nets[n].prox(1.3 * own, 1.0) if nets[n].has_prox else 0.0
            for n, own in stack.split(correlation).items()
        }
        extra = best(
            np.abs(stack.join(near)[0]) * ~used, 3 + used.sum() // (20 if self.is_exact else 2)
        )
        return np.append(np.flatnonzero(used), extra)


def _lasso(problem: Problem, query: np.ndarray | None) -> Problem:
    """A lasso on the stored atoms, with the signs and zeros that the problem's penalties fix."""
    stack, terms = problem.dictionary, {}
    correlation = 1.0 if query is None else np.abs(stack.adjoint(query)).max() or 1.0
    for name, own in stack.slices.items():
        net, lam = (
            elastic_part(problem.terms[name]),
            np.full((1, own.stop - own.start), SMALL_LAM * correlation),
        )
        terms[name] = Elastic(lam, 0.0, net.nonnegative, net.fixed_zero)
    blocks = tuple(block for block in problem.blocks if block.name in terms)
    return Problem(blocks, problem.loss, stack).with_terms(terms | {RESIDUAL: Elastic(l2=1.0)})
