"""Reduction: a cvxpy solver gets a working set of atoms, and its dual prices the others."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ..certificate.judge import judge
from ..modeling.bound import Block, BoundModel, Codes
from ..modeling.elastic import Elastic, present
from ..modeling.terms import Ball
from .active_set import ActiveSet
from .admm import ADMM
from .base import Answer, Solver
from .cvxpy_program import Programs
from .interior_point import InteriorPoint

MIN_ENTRIES = 15_000  # of the dictionary; below it, compiling again costs more than it saves


def _is_reducible(model: BoundModel, block: Block) -> bool:
    """Whether the whole penalty separates, and can hold a coefficient at zero."""
    term = block.penalty
    if block.atoms is None or block.name in model.coupled:
        return False
    if isinstance(term, Elastic):
        return not term.is_quadratic or present(term.off)
    return term.separable and term.has_prox


@dataclass(frozen=True, eq=False)
class Reduction:
    """Solves on a working set, adds the atoms that the dual finds wanting, and repeats.

    A native solver, the scout, suggests the atoms: from the model itself if it can take it, and
    otherwise with a quadratic in place of the loss. It decides only how many rounds are needed.
    """

    names: tuple[str, ...]  # of the blocks that are reduced
    scout: Solver | None
    prepared: Any
    stand_in: bool  # whether the scout gets a quadratic in place of the loss

    @classmethod
    def for_model(cls, model: BoundModel) -> "Reduction | None":
        blocks = [block for block in model.blocks if _is_reducible(model, block)]
        size = sum(block.size for block in blocks)
        if size < 100 or size * model.n_features < MIN_ENTRIES:
            return None
        names = tuple(block.name for block in blocks)
        for scout in SCOUTS:
            for seen in (model, replace(model, loss=Elastic(l2=1.0))):
                if scout.objection(seen) is None:
                    return cls(names, scout, scout.prepare(seen), seen is not model)
        return cls(names, None, None, False)

    def solve(self, model: BoundModel, query: np.ndarray, programs: Programs) -> Answer | None:
        """The answer for one query, or None if the full problem would now be the quicker way."""
        blocks = [block for block in model.blocks if block.name in self.names]
        working = {block.name: np.zeros(block.size, dtype=bool) for block in blocks}
        self._scout(model, working, query, _curvature(model, query) if self.stand_in else 0)
        total, spent, n_iter, sizes = sum(block.size for block in blocks), 0.0, 0, []
        while True:
            for block in blocks:
                if not working[block.name].any():
                    _add_best(working[block.name], np.abs(block.correlate(query))[0], 10)
            sizes.append(int(sum(kept.sum() for kept in working.values())))
            spent += (sizes[-1] / total) ** 1.5 + 0.02
            if spent > 0.6:
                return None
            answer = _solve_on(model, working, query, programs)
            n_iter += answer.n_iter
            if answer.status in ("infeasible", "error"):  # only the full problem may say so
                for block in blocks:
                    kept = working[block.name]
                    _add_best(kept, np.abs(block.correlate(query))[0] + 1e-300, 3 * kept.sum())
                continue
            coef: Any = answer.coef
            verdict = judge(model, query, coef, answer.dual, programs.tol, thorough=False)
            wanted = {b.name: _demand(b, coef, verdict.dual, 1 - programs.tol / 10) for b in blocks}
            priced_out = not any(wanted[name][~kept].any() for name, kept in working.items())
            certified = model.has_certificate and verdict.passed[0]
            if certified or priced_out or answer.status in ("limit", "unbounded"):
                stats = [{**(answer.stats or [{}])[0], "working_sets": sizes}]
                return replace(answer, n_iter=n_iter, stats=stats)
            for block in blocks:
                kept = working[block.name]
                _add_best(kept, _demand(block, coef, verdict.dual, 1.1), max(20, kept.sum() // 4))
            work = np.vdot(verdict.dual, verdict.residual)
            if self.stand_in and work > 0:
                # The quadratic that has the loss's gradient at the present residual.
                curvature = float(np.vdot(verdict.dual, verdict.dual) / work)
                target = query - verdict.residual + verdict.dual / curvature
                self._scout(model, working, target, curvature)

    def _scout(
        self, model: BoundModel, working: Codes, query: np.ndarray, curvature: float
    ) -> None:
        if self.scout is None:
            return
        seen = replace(model, loss=Elastic(l2=curvature)) if self.stand_in else model
        guess = self.scout.solve(seen, query, self.prepared)
        coef: Any = guess.coef
        for block in model.blocks:
            if block.name in working:
                kept = working[block.name]
                kept |= coef[block.name][0] != 0
                near = _demand(block, coef, np.asarray(guess.dual), 1.3)
                _add_best(kept, near, 3 + kept.sum() // (2 if self.stand_in else 20))


SCOUTS: tuple[Solver, ...] = (ActiveSet(tol=1e-6), InteriorPoint(1e-4), ADMM(max_iter=400))


def _curvature(model: BoundModel, query: np.ndarray) -> float:
    """c such that ½c‖r‖² matches the loss at a residual of a tenth of the query's length."""
    spread = np.linalg.norm(query) / np.sqrt(query.size) / 10
    probe = spread * np.random.default_rng(0).standard_normal(query.shape)
    with np.errstate(all="ignore"):
        curvature = float(2 * model.loss.value(probe)[0] / np.vdot(probe, probe))
    return curvature if 0 < curvature < np.inf else 1.0


def _demand(block: Block, coef: Codes, dual: np.ndarray, gain: float) -> np.ndarray:
    """How far a proximal step moves each coefficient from zero, were the dual `gain` times this."""
    return np.abs(block.penalty.prox(coef[block.name] + gain * block.correlate(dual), 1.0))[0]


def _add_best(kept: np.ndarray, scores: np.ndarray, most: int) -> None:
    outside = np.flatnonzero(~kept & (scores > 0))
    kept[outside[np.argsort(-scores[outside])[:most]]] = True


def _solve_on(model: BoundModel, working: Codes, query: np.ndarray, programs: Programs) -> Answer:
    """Solve with the working set alone, and give codes and dual at their full size."""
    small = model.restrict({name: np.flatnonzero(kept) for name, kept in working.items()})
    loss, basis = model.loss, None
    round_loss = isinstance(loss, Ball) or (
        isinstance(loss, Elastic) and loss.is_quadratic and isinstance(loss.l2, float)
    )
    if round_loss and len(small.atoms) < model.n_features and not model.has_identity:
        # The loss sees only ‖r‖, so the rows can shrink to a basis of the atoms and the query.
        basis, triangle = np.linalg.qr(np.vstack([small.atoms, query]).T)
        small, query = small.with_atoms(triangle.T[:-1]), triangle.T[-1:]
    answer = programs.solve(small, query)
    coef: Any = answer.coef
    for name, kept in working.items():
        coef[name], part = np.zeros((1, len(kept))), coef[name]
        coef[name][:, kept] = part
    return answer if basis is None else replace(answer, dual=answer.dual @ basis.T)
