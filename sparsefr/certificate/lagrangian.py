"""Lower bounds for terms with no formula for their conjugate, from their cone programs.

For any w and any z in the dual cone, f(v) − sᵀv ≥ offset − ½wᵀPw − bᵀz + gᵀw' at every feasible
w' = (v, …), where g = Pw + c + Aᵀz − s. The residual g is tiny but not zero, so its product is
bounded over a ball that is RADIUS times as large as the query and the answer.
"""

from typing import Any, NamedTuple

import numpy as np

from ..kernels.rows import lengths
from ..modeling.cone_form import magnitude
from ..modeling.elastic import Elastic, elastic_part
from ..modeling.operators import Codes
from ..modeling.problem import Part, parts
from .conjugates import scaled_bound
from .point import Point
from .zero_optimum import has_no_negative_cost

RADIUS = 100
# A residual that is not small beside the slopes points to a far optimum, whatever the query's size.
SMALL_RESIDUAL, FAR = 1e-3, 1e6

# For one query, by each part's first name: its cone program's (w, z), or a list with a slope for
# each of its pieces. They come from a solver, and can only make the bound tighter or looser.
Multipliers = dict[str, Any]


class _Summand(NamedTuple):
    part: Part
    slope: np.ndarray
    scales: np.ndarray
    center: np.ndarray
    name: str = ""  # of its multipliers


def has_formula(part: Part) -> bool:
    return part.term is not None and part.term._has_conjugate


def lagrangian_bound(
    point: Point, dual: np.ndarray, given: Multipliers, tol: float, shrink: float | None = None
) -> float:
    """A bound for one query.

    With `shrink`, the dual is scaled by that, and the multipliers are found by solving.
    """
    summands, leftovers = _summands(point, dual, given)
    pairs = []
    for part, s, scales, _, _ in summands:
        term: Any = part.term
        if isinstance(term, Elastic) and term.has_free_entries:  # scaling cannot meet a bound of 0
            lower, upper = term.dual_box(len(s))
            inside = np.where(upper == 0, np.clip(s, lower, upper), s)
            s, leftovers = inside, [*leftovers, (s - inside) * scales]
        if has_formula(part):
            pairs.append((term, s[None]))
    (bound,), (theta,) = scaled_bound(pairs, np.vecdot(dual, point.queries), shrink or 1.0)
    bound -= theta * RADIUS * sum(np.linalg.norm(leftover) for leftover in leftovers)

    objective = abs(point.evaluated.objective[0])
    work = float(lengths(dual)[0] * point.size[0])
    for summand in summands:
        if has_formula(summand.part):
            continue
        summand = summand._replace(slope=theta * summand.slope)
        own = given.get(summand.name)
        if own and shrink:  # multipliers are convex in the slope
            at_zero = summand.part.form.multipliers_at_minimum(magnitude(summand.scales))
            own = theta * own[0] + (1 - theta) * at_zero.w, theta * own[1] + (1 - theta) * at_zero.z
        values = [_least_value(summand, own, work)] if own else []
        if shrink and not any(slack <= tol / 10 * objective for _, slack in values):
            values.append(_least_value(summand, _multipliers(summand, objective, tol), work))
        if not values:
            return -np.inf
        bound += max(value - slack for value, slack in values)
    return float(np.fmax(bound, -np.inf))


def _summands(point: Point, dual: np.ndarray, given: Multipliers) -> tuple[list[_Summand], list]:
    """The parts, or their pieces where those have slopes, and any slope that no piece takes."""
    slopes, radii, summands, leftovers = point.slopes(dual), _scales(point), [], []
    for part in parts(point.problem):
        s, scales, v = (part.join(each)[0] for each in (slopes, radii, point.vectors))
        name = next(iter(part.sizes))
        if not isinstance(given.get(name), list):
            summands.append(_Summand(part, s, scales, v, name))
            continue
        # (Σ fₖ∘Mₖ)*(s) ≤ Σ fₖ*(sₖ) if Σ Mₖᵀsₖ = s, so the first piece takes what the others leave.
        pieces, (first, matrix) = list(zip(part.pieces, given[name], strict=True)), part.pieces[0]
        for (piece, M), own in pieces[matrix is None :]:
            s = s - (own if M is None else M.T @ own)
            reach = scales if M is None else np.full(len(own), abs(M).max() * scales.max() or 1.0)
            summands.append(_Summand(piece, own, reach, v if M is None else M @ v))
        if matrix is None:
            summands.append(_Summand(first, s, scales, v))
        else:
            leftovers.append(s * scales)
    return summands, leftovers


def _scales(point: Point) -> Codes:
    """The point's scales, but no more than where an entry alone would cost the whole objective."""
    scales, objective = dict(point.scales), point.evaluated.objective[0]
    if 0 < objective < np.inf and has_no_negative_cost(point.problem):
        for name, term in point.problem.terms.items():
            net = elastic_part(term)
            with np.errstate(divide="ignore", over="ignore"):
                most = np.minimum(
                    np.divide(objective, net.l1), np.sqrt(np.divide(2 * objective, net.l2))
                )
            scales[name] = np.minimum(scales[name], most)
    return scales


def _multipliers(summand: _Summand, objective: float, tol: float) -> tuple[np.ndarray, np.ndarray]:
    """Minimize f(v) − sᵀv, with a proximal term so weak that its slope costs a share of tol."""
    form, units = summand.part.form, magnitude(summand.scales)
    cost = objective or form.typical_cost(units) or 1.0
    weight = tol / RADIUS / 20
    return form.proximal(summand.slope, summand.center, weight, units, cost, tol / 20)[:2]


def _least_value(summand: _Summand, multipliers: Any, work: float) -> tuple[Any, Any]:
    """A bound on f(v) − sᵀv if the residual were zero, and what the residual takes off that."""
    form, size, (w, z) = summand.part.form, len(summand.slope), multipliers
    program, columns = form.program, form.scaling(magnitude(summand.scales))[1]
    with np.errstate(all="ignore"):
        z = program.into_dual_cone(np.nan_to_num(z))
        residual = form.gradient(w, z)
        residual[:size] -= summand.slope
        own = np.linalg.norm(residual[:size] * summand.scales)
        others = np.linalg.norm(residual[size:] * columns[size:])
        slack = RADIUS * (own + others * np.maximum(1, lengths(w[size:] / columns[size:])))
        terms = program.A._replace(data=np.abs(program.A.data)).transpose().times(np.abs(z), len(w))
        slopes = work + np.linalg.norm((terms + np.abs(program.c))[:size] * summand.scales)
        value = program.offset - w @ program.P.times(w, len(w)) / 2 - program.b @ z
        slack *= 1 if own <= SMALL_RESIDUAL * slopes else FAR
    return (value, slack) if np.isfinite(value - slack) else (0.0, np.inf)
