"""A first working set, suggested by a quick native solve. It decides only the number of rounds."""

import numpy as np

from ...modeling.elastic import Elastic, elastic_part
from ...modeling.problem import Problem
from ...modeling.term import Term
from ..active_set.solver import ActiveSet
from ..admm.solver import ADMM
from ..base import Solver
from ..forms import suits_splitting
from ..working_set import best

NEAR = 1.3  # atoms that a dual this much larger would bring into use are suggested too
FIRST = 100  # the atoms that a stand-in suggests
SMALL_LAM = 0.005  # of the stand-in, relative to the λ at which its code would be zero
_EXACT = ActiveSet(tol=1e-6)
_STAND_IN = ActiveSet(tol=1e-6, max_iter=80)
_ROUGH = ADMM(tol=1e-3, max_iter=100)


class Scout:
    """Solves the problem itself if a quick solver takes it, and otherwise a lasso as a stand-in."""

    def __init__(self, problem: Problem) -> None:
        self.solver: Solver = _STAND_IN
        if _EXACT.objection(problem) is None:
            self.solver = _EXACT
        elif suits_splitting(problem) and _ROUGH.objection(problem) is None:
            self.solver = _ROUGH
        self.prepared = self.solver.prepare(self._seen(problem, np.ones((1, problem.n_features))))

    def suggest(self, problem: Problem, query: np.ndarray) -> np.ndarray:
        """The atoms in use, and those whose correlation is nearest its bound."""
        seen, stack = self._seen(problem, query), problem.dictionary
        found = self.solver.solve(seen, query, self.prepared)
        used = (stack.join(found.coef) if isinstance(found.coef, dict) else found.coef)[0] != 0
        scores = {}
        for name, correlation in stack.split(stack.adjoint(found.dual)).items():
            term = seen.terms[name]
            if self.solver is _STAND_IN or not term.has_prox:
                scores[name] = elastic_part(term).project(correlation)
            else:
                scores[name] = term.prox(NEAR * correlation, 1.0)
        count = FIRST - used.sum() if self.solver is _STAND_IN else 3 + used.sum() // 20
        return np.append(np.flatnonzero(used), best(np.abs(stack.join(scores)[0]) * ~used, count))

    def _seen(self, problem: Problem, query: np.ndarray) -> Problem:
        """The problem, or a lasso on its stored atoms with the signs and zeros that it fixes."""
        if self.solver is not _STAND_IN:
            return problem
        stack, terms = problem.dictionary, dict[str, Term]()
        lam = SMALL_LAM * (np.abs(stack.adjoint(query)).max() or 1.0)
        blocks = tuple(block for block in problem.blocks if block.name in stack.slices)
        for block in blocks:
            net, weights = elastic_part(block.penalty), np.full((1, block.size), lam)
            terms[block.name] = Elastic(weights, 0.0, net.nonnegative, net.fixed_zero)
        return Problem(blocks, Elastic(l2=1.0), stack).with_terms(terms)
