"""The one judge of all answers: objective, infeasibility, and a bound from duality.

For any u, D(u) = uᵀy − loss*(u) − Σ penalty_b*(D_bᵀu) is at most the optimum. A solver's dual is
repaired and scaled until the conjugates are finite, so no dual can make a wrong answer pass.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from ..kernels.rows import lengths
from ..modeling.bound import BoundModel, Codes
from ..modeling.elastic import Elastic, present
from ..modeling.terms import Huber

ROUNDING = 1e-13  # a correlation this small, relative to its two vectors, counts as zero


@dataclass
class Verdict:
    parts: Codes
    residual: np.ndarray
    dual: np.ndarray
    objective: np.ndarray
    infeasibility: np.ndarray
    gap: np.ndarray  # NaN where the model has no certificate
    passed: np.ndarray


def judge(
    model: BoundModel,
    queries: np.ndarray,
    coef: Codes,
    dual: np.ndarray | None,
    tol: float,
    thorough: bool = True,
) -> Verdict:
    """Judge codes. If `thorough`, a query that fails gets a second chance with repaired duals."""
    parts = {block.name: block.synthesize(coef[block.name]) for block in model.blocks}
    residual = queries
    for part in parts.values():
        residual = residual - part
    objective, violation = model.cost(coef, residual)
    size = lengths(queries)
    infeasibility = violation / (size + (size == 0))
    feasible = infeasibility <= tol
    dual = _loss_gradient(model, residual) if dual is None else dual
    if not model.has_certificate:
        gap = np.full(len(queries), np.nan)
        return Verdict(
            parts, residual, dual, objective, infeasibility, gap, feasible & np.isfinite(objective)
        )

    at_zero = model.loss.value(queries)
    scale = np.maximum(np.maximum(np.abs(objective), 1e-6 * at_zero), 1e-300)
    bound = dual_bound(model, queries, dual)
    with np.errstate(over="ignore"):  # an objective of zero has no scale
        gap = np.abs(objective - bound) / scale
    passed = feasible & (gap <= tol)
    if thorough and not passed.all():
        dual = dual.copy()
        for q in np.flatnonzero(feasible & ~passed):
            one, row = model.take([q]), slice(q, q + 1)
            codes = {name: code[row] for name, code in coef.items()}
            for other in _other_duals(one, codes, residual[row], dual[row].copy()):
                better = dual_bound(one, queries[row], other)[0]
                if better > bound[q]:
                    bound[q], dual[row] = better, other
                    gap[q] = float(abs(objective[q] - better)) / float(scale[q])
                if gap[q] <= tol:
                    break
        passed = feasible & (gap <= tol)
    return Verdict(parts, residual, dual, objective, infeasibility, gap, passed)


def dual_bound(model: BoundModel, queries: np.ndarray, dual: np.ndarray) -> np.ndarray:
    """D(θu), for the largest θ ≤ 1 at which it is finite."""
    pulls = [block.correlate(dual) for block in model.blocks]
    for index, block in enumerate(model.blocks):
        if isinstance(block.penalty, Elastic) and block.penalty.has_free_entries:
            noise = ROUNDING * block.lengths * lengths(dual)[:, None]
            pulls[index] = pulls[index] - np.clip(pulls[index], -noise, noise)
    pairs = list(zip(model.terms, [*pulls, dual], strict=True))
    excess = np.ones(len(dual))
    for term, pull in pairs:
        excess = np.maximum(excess, term.dual_norm(pull))
    shrink = 1 / excess
    bound = shrink * np.vecdot(dual, queries)
    for term, pull in pairs:
        if not isinstance(term, Elastic) or present(term.l2):
            bound -= term.conjugate(pull if (shrink == 1).all() else pull * shrink[:, None])
    return np.fmax(bound, -np.inf)


def _loss_gradient(model: BoundModel, residual: np.ndarray) -> np.ndarray:
    """The loss's (sub)gradient at r, or zero where none is known."""
    loss = model.loss
    if isinstance(loss, Elastic):
        return loss.l2 * residual + loss.l1 * np.sign(residual)
    if isinstance(loss, Huber):
        return np.clip(residual, -loss.delta, loss.delta)
    return np.zeros_like(residual)


def _other_duals(
    model: BoundModel, coef: Codes, residual: np.ndarray, dual: np.ndarray
) -> Iterator[np.ndarray]:
    """More duals to try for one query, the cheapest first."""
    yield np.zeros_like(dual)
    gradient = _loss_gradient(model, residual)
    yield gradient
    weights = np.asarray(getattr(model.loss, "l2", 0))
    if weights.ndim:  # tiny weights magnify the dual's noise
        yield np.where(weights < 1e-4 * weights.max(), gradient, dual)
    single = model.take(0)
    if any(term.has_free_entries for term in single.terms if isinstance(term, Elastic)):
        yield _repair(single, dual[0], None)[None]
    if all(isinstance(block.penalty, Elastic) for block in model.blocks):
        yield _repair(single, dual[0], coef)[None]


def _repair(model: BoundModel, dual: np.ndarray, coef: Codes | None) -> np.ndarray:
    """Change u as little as will put the correlations that pass their bounds back on them.

    Scaling cannot do that for a bound of zero, as unpenalized and nonnegative atoms have. Given
    `coef`, the correlations of its support are also set to what optimality demands.
    """
    m = model.n_features
    low, high = np.full(m, -np.inf), np.full(m, np.inf)
    lows, highs = [np.empty(0)], [np.empty(0)]
    for term, block in zip(model.terms, [*model.blocks, None], strict=True):
        boxed = term if isinstance(term, Elastic) else Elastic(l2=1.0)  # which has no bounds
        lower, upper = boxed.dual_box(block.size if block else m)
        if block and coef:
            x = coef[block.name][0]
            used = (np.abs(x) > 1e-7 * np.abs(x).max()) & np.isfinite(upper)
            lower[used] = upper[used] = upper[used] * np.sign(x[used])
        if block and block.atoms is not None:
            lows.append(lower)
            highs.append(upper)
        else:
            low, high = np.maximum(low, lower), np.minimum(high, upper)
    lower, upper = np.concatenate(lows), np.concatenate(highs)
    target, held = np.zeros(len(lower)), np.zeros(len(lower), dtype=bool)
    for _ in range(8):
        dual = np.clip(dual, low, high)
        pull = model.atoms @ dual
        outside = ~held & ((pull < lower) | (pull > upper))
        target[outside], held = np.clip(pull, lower, upper)[outside], held | outside
        error = (target - pull)[held]
        noise = 1e-15 * np.abs(pull).max(initial=0)
        if not outside.any() and np.all(np.abs(error) <= noise):
            break
        free = (dual > low) & (dual < high)
        dual[free] += np.linalg.lstsq(model.atoms[np.ix_(held, free)], error)[0]
    return np.clip(dual, low, high)


def read_support(model: BoundModel, queries: np.ndarray, coef: Codes, dual: np.ndarray) -> Codes:
    """Which coefficients are nonzero, for solvers that leave no exact zeros.

    A coefficient counts if it outweighs its dual slack, which is to say that it survives a
    proximal gradient step. Under a term with no prox, it counts unless it is negligible.
    """
    size, force = lengths(queries)[:, None], lengths(dual)[:, None]
    # After a perfect fit the dual is noise, which must not be scaled up to outweigh the codes.
    least = 1e-3 * model.loss.value(queries)[:, None] / (size + (size == 0))
    force = np.where(force > 0, np.maximum(force, least), 0)
    support = {}
    for block in model.blocks:
        x = coef[block.name]
        support[block.name] = np.abs(x) * block.longest > 1e-7 * size
        if block.penalty.has_prox:
            step = size / np.where(force > 0, force, np.inf) / block.longest**2
            kept = block.penalty.prox(x + step * block.correlate(dual), step) != 0
            support[block.name] = np.where(force > 0, kept & (x != 0), support[block.name])
        support[block.name] &= (size > 0) | (np.abs(x) > 1e-6)
    return support
