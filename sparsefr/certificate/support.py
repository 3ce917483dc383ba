"""Which coefficients are nonzero, by one proximal gradient step from an answer and its dual."""

import numpy as np

from ..cones.program import EXPONENTIAL
from ..kernels.rows import lengths
from ..modeling.operators import Codes
from ..modeling.problem import RESIDUAL, Part, parts
from ..modeling.shortcuts import is_built_in
from .point import Point

ROUNDING = 1e-11  # relative to the query, as are the next two
NOISE, CLEAR = 1e-8, 1e-4  # between these, size alone does not tell whether a coefficient counts


def has_prox(part: Part) -> bool:
    return part.term is not None and part.term.has_prox


def is_dense(part: Part) -> bool:
    """Whether the cost is an entropy or a logarithm, whose slope at zero keeps entries from it."""
    if part.term is not None and (part.term.has_prox or is_built_in(part.term)):
        return False
    form = part.form
    return len(form.conditions) > len(form.constraints) and EXPONENTIAL in form.program.kind


def step_sizes(point: Point, dual: np.ndarray, longest: float) -> np.ndarray:
    """‖y‖ / ‖u‖ for unit atoms, which weighs a coefficient against its dual slack. A column."""
    size = point.size + (point.size == 0)
    return (size / np.maximum(lengths(dual), 1e-150) / longest**2)[:, None]


def proximal_step(
    point: Point, part: Part, dual: np.ndarray, tol: float, sparse: bool = False
) -> Codes:
    """prox(x + t · Dᵀu) for a part's vectors. At the optimum it is x, whatever the step t.

    With no formula for the prox, it is for one query, and is a cone program solved to `tol`.
    If `sparse`, that leaves zeros as they are.
    """
    own = [block for block in point.problem.blocks if block.name in part.sizes]
    slopes = {b.name: b.operator.adjoint(dual) for b in own} | {RESIDUAL: dual}
    v, s = part.join(point.vectors), part.join(slopes)
    step = step_sizes(point, dual, max(block.operator.max_norm for block in own))
    if has_prox(part):
        return part.layout.split(part.terms[0].prox(v + step * s, step))
    units = point.units(part)
    marks = v[0] != 0 if sparse else None
    if sparse:  # similar atoms have similar slopes, and their slacks are as small as the spread
        step = np.clip(np.abs(v).max() / (slopes[own[0].name].std() + 1e-300), step, 100 * step)
    found = part.form.proximal(s[0], v[0], 1.0, units, units.min() ** 2 / step[0, 0], tol, marks)
    return part.layout.split(np.nan_to_num(found.w[None, : len(units)]))


def read_support(point: Point, dual: np.ndarray, near: np.ndarray) -> Codes:
    """The support for a solver that leaves no exact zeros: what survives a proximal step.

    Complementary slackness holds only for the queries `near` the optimum. For the others, a
    coefficient counts unless it is negligible.
    """
    problem, size = point.problem, np.where(point.size > 0, point.size, 1.0)[:, None]
    shares = {
        b.name: np.abs(point.coef[b.name]) * b.operator.max_norm / size for b in problem.blocks
    }
    support = {name: share > NOISE for name, share in shares.items()}
    near = near & dual.any(axis=1)
    for index, part in enumerate(parts(problem)):
        names = [name for name in part.sizes if name in shares]
        if names and has_prox(part):
            kept = (proximal_step(point, part, dual, 0)[names[0]] != 0) & (
                shares[names[0]] > ROUNDING
            )
            support[names[0]] = np.where(near[:, None], kept, support[names[0]])
        elif names:
            doubtful = [(support[name] & (shares[name] < CLEAR)).any(axis=1) for name in names]
            for q in np.flatnonzero(near & np.any(doubtful, axis=0)).tolist():
                one = point.take(q)
                if is_dense(own := parts(one.problem)[index]):
                    break
                moved = proximal_step(one, own, dual[[q]], 1e-13, sparse=True)
                for name in names:
                    support[name][q] &= np.abs(moved[name][0]) > np.abs(one.coef[name][0]) / 2
    return support
