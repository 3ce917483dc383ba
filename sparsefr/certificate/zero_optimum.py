"""An optimum of zero, to which no gap can be relative.

It counts as zero only if the judge itself finds codes whose every cost is zero but for rounding.
"""

from collections.abc import Iterator

import numpy as np

from ..modeling.elastic import Elastic
from ..modeling.operators import Codes
from ..modeling.problem import Problem, parts
from ..modeling.shortcuts import is_built_in
from .point import Point, atom_norms

ROUNDING = 1e-12  # relative to the query
SMALL_CHANGE = 1e-3  # the gap is then relative to the cost of changing the answer by this share


def has_no_negative_cost(problem: Problem) -> bool:
    return all(
        (part.term is not None and is_built_in(part.term)) or part.form.cost.is_nonneg()
        for part in parts(problem)
    )


def gap_at_zero(point: Point, bound: float, tol: float) -> float:
    """The gap of one query's answer if the optimum is zero, and otherwise infinity."""
    with np.errstate(all="ignore"):
        # Each cost has its own scale, so that a steep one cannot excuse the others.
        costs, scales = np.abs(point.evaluated.costs), np.abs(_perturbed_costs(point, SMALL_CHANGE))
        gap = np.max(costs / (scales + 5e-324))
        if gap <= tol and np.isfinite(scales).all():
            zero = Point(point.problem, point.queries, {n: 0 * x for n, x in point.coef.items()})
            (at_zero,), (infeasibility,), *_ = zero.evaluated
            most = SMALL_CHANGE * at_zero if at_zero > 0 and not infeasibility else np.inf
            gap = max(gap, (costs.sum() + max(-bound, 0)) / min(scales.sum(), most))
            if gap <= tol and any(map(_costs_nothing, _polished(point))):
                return gap
    return np.inf


def _perturbed_costs(point: Point, share: float) -> list[np.ndarray]:
    rng, moved = np.random.default_rng(0), {}
    for name, v in point.vectors.items():
        # The longest atom's scale, so that a short atom cannot make a small change look costly.
        step = share * point.scales[name].min() * rng.uniform(0.5, 1.5, v.size) / np.sqrt(v.size)
        moved[name] = v + np.where(v < 0, -step, step)
    return point.evaluate(moved).costs


def _costs_nothing(point: Point) -> bool:
    """Whether rounding would at least double each cost. So one's rounding cannot hide another."""
    _, infeasibility, _, costs = point.evaluated
    rounded = np.maximum(_perturbed_costs(point, ROUNDING), 0)
    return bool(infeasibility[0] <= 1e-10 and np.all(2 * np.abs(costs) <= rounded))


def _polished(point: Point) -> Iterator[Point]:
    """The answer without its smallest entries, as it is and with its residual fitted away."""
    for least in (0, 1e-9, 1e-6, 1e-4):
        coef = {n: x * (np.abs(x) > least * point.scales[n]) for n, x in point.coef.items()}
        trimmed = Point(point.problem, point.queries, coef)
        yield trimmed
        for keep_sums in (False, True):
            yield Point(point.problem, point.queries, _refitted(trimmed, keep_sums))


def _refitted(point: Point, keep_sums: bool) -> Codes:
    """Least squares in which each coefficient moves by its own size, and so keeps its sign."""
    problem, residual = point.problem, point.residual[0]
    pixels = [name for name in point.coef if name not in problem.dictionary.slices]
    fitted = sum((point.coef[name][0] != 0 for name in pixels), np.zeros(len(residual))) == 0
    if isinstance(problem.loss, Elastic):
        fitted &= (problem.loss.l1 + problem.loss.l2 > 0) | problem.loss.fixed_zero
    x = problem.dictionary.join(point.coef)[0].astype(float)
    used = np.flatnonzero(x)
    if (atoms := problem.dictionary.rows(used)) is None:
        return point.coef
    reach = np.sqrt(np.abs(x[used]) / problem.dictionary.join(atom_norms(problem))[0, used])
    matrix, target = atoms[:, fitted].T, residual[fitted]
    for own in problem.dictionary.slices.values() if keep_sums else ():
        members = (own.start <= used) & (used < own.stop)
        matrix, target = (
            np.vstack([matrix, members * problem.dictionary.max_norm]),
            np.append(target, 0),
        )
    change = reach * np.linalg.lstsq(matrix * reach, target)[0]
    x[used] += change
    coef = point.coef | problem.dictionary.split(x[None])
    rest = residual - change @ atoms
    for name in pixels:
        coef[name], rest = coef[name] + rest * (coef[name] != 0), rest * (coef[name][0] == 0)
    return coef
