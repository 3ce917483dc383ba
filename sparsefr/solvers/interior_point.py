"""interior_point: for occlusion, and other losses that are linear in large residuals."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ..certificate.judge import judge
from ..modeling.bound import BoundModel, Codes
from ..modeling.elastic import Elastic, present
from ..modeling.term import unscaled
from ..modeling.terms import Ball, Huber
from .base import Answer, Solver, first_refused, join_answers
from .central_path import CentralPath


@dataclass(frozen=True)
class InteriorPoint(Solver):
    """Follows the central path, with Newton systems over the few atoms that may be needed.

    The atoms' penalty is L1, with or without Quadratic and NonNegative. The loss is L1 or Huber,
    or else Exact or Quadratic beside Identity(L1). `max_iter` limits the Newton steps.
    """

    tol: float = 1e-6
    max_iter: int = 100
    trace: bool = False

    name = "interior_point"

    def objection(self, model: BoundModel) -> str | None:
        identities = [block for block in model.blocks if block.atoms is None]
        accepted = [
            isinstance(block.penalty, Elastic) and present(block.penalty.l1)
            if block.atoms is not None
            else block is identities[0] and _is_l1(block.penalty)
            for block in model.blocks
        ]
        if identities:
            accepted.append(_variance(model.loss) is not None)
        else:
            accepted.append(_is_l1(model.loss) or _huber(model.loss) is not None)
        return first_refused(model, accepted) if len(model.atoms) else "it needs atoms"

    def prepare(self, model: BoundModel) -> tuple[np.ndarray, np.ndarray]:
        return model.unit_atoms32()

    def solve(self, model: BoundModel, queries: np.ndarray, prepared: Any) -> Answer:
        rows = enumerate(queries[:, None])
        return join_answers([self._solve_one(model.take(q), y, *prepared) for q, y in rows])

    def _solve_one(
        self, model: BoundModel, query: np.ndarray, scale: np.ndarray, units: np.ndarray
    ) -> Answer:
        limit, variance = _pixel_cost(model)
        if not (query.any() and limit.any()):
            return Answer(_codes(model, query, np.zeros(len(scale))), np.zeros_like(query))
        blocks: list[Any] = [block for block in model.blocks if block.atoms is not None]
        box = np.hstack([replace(b.penalty, l2=0.0).dual_box(b.size) for b in blocks])
        ridge = np.concatenate([block.penalty.l2 + np.zeros(block.size) for block in blocks])
        path = CentralPath(model.atoms, scale, units, query[0], limit, variance, box, ridge)

        status, steps = "limit", 0
        while status == "limit" and steps < self.max_iter:
            path.step()
            steps += 1
            if path.gap <= self.tol:
                coef = _codes(model, query, path.code())
                if judge(model, query, coef, path.dual(), self.tol, thorough=False).passed[0]:
                    status = "optimal"
                elif path.gap <= self.tol / 1e4:  # the judge may yet repair the dual
                    status = "inaccurate"
        stats = [{"working_set": len(path.working)}]
        return Answer(_codes(model, query, path.code()), path.dual(), status, steps, stats)


def _is_l1(term: Any) -> bool:
    return (
        isinstance(term, Elastic)
        and present(term.l1)
        and not (present(term.l2) or present(term.off) or term.nonnegative)
    )


def _huber(term: Any) -> tuple[float, float] | None:
    """The largest slope and the inverse curvature of a multiple of Huber."""
    term, factor = unscaled(term)
    return (factor * term.delta, 1 / factor) if isinstance(term, Huber) and factor else None


def _variance(loss: Any) -> float | None:
    """The inverse curvature of an Exact loss, or of a Quadratic one with no weights."""
    if isinstance(loss, Ball):
        return None if loss.radius else 0.0
    plain = isinstance(loss, Elastic) and loss.is_quadratic and isinstance(loss.l2, float)
    return 1 / loss.l2 if plain and loss.l2 else None


def _pixel_cost(model: BoundModel) -> tuple[np.ndarray, Any]:
    """The loss and Identity add up to a Huber function: its largest slopes, and 1 / curvature."""
    terms: list[Any] = [block.penalty for block in model.blocks if block.atoms is None]
    if terms:
        slope, variance = terms[0].l1, _variance(model.loss)
    else:
        slope, variance = _huber(model.loss) or (model.loss.l1, 0.0)  # type: ignore[attr-defined]
    return slope + np.zeros(model.n_features), variance


def _codes(model: BoundModel, query: np.ndarray, code: np.ndarray) -> Codes:
    """The code of each block. Identity gets what is best, given the others."""
    coef, rest, start = {}, query, 0
    for block in model.blocks:
        if block.atoms is not None:
            own, start = code[None, start : start + block.size], start + block.size
            coef[block.name] = block.penalty.prox(own, 0.0)  # the nearest allowed code
            rest = rest - block.synthesize(coef[block.name])
    for block in model.blocks:
        if block.atoms is None:
            coef[block.name] = block.penalty.prox(rest, _variance(model.loss))
    return coef
