"""Pricing under any penalty: the atoms that a proximal gradient step moves away from zero."""

import numpy as np

from ...certificate.point import Point
from ...certificate.support import has_prox, proximal_step, step_sizes
from ...modeling.problem import parts

NEAR = 1.15  # atoms that would violate dual feasibility under a dual this much larger join too
MARGIN = 1.03  # a rough dual may yet grow by this much
# With no formula for the prox, for a rough and for a final estimate: the accuracy of its cone
# program, and the least move that then counts.
ROUGH, FINAL = (1e-4, 5e-4), (1e-8, 1e-5)


def violations(
    point: Point, dual: np.ndarray, outside: np.ndarray, rough: bool
) -> tuple[np.ndarray, bool]:
    """How far each atom is in use or near it, and whether one `outside` should be in use."""
    stack = point.problem.dictionary
    own = [part for part in parts(point.problem) if part.sizes.keys() & stack.slices]
    by_formula, scales = all(map(has_prox, own)), stack.join(point.scales)[0]
    tol, least = (0.0, 1e-12) if by_formula else ROUGH if rough else FINAL

    def moves(gain: float) -> np.ndarray:
        moved = {
            n: z for part in own for n, z in proximal_step(point, part, gain * dual, tol).items()
        }
        return np.maximum(np.abs(stack.join(moved)[0]) / scales - least, 0)

    if by_formula or not rough:
        exact = moves(MARGIN if rough else 1.0)
        violated = bool(exact[outside].any())
        return exact + moves(NEAR) if by_formula and violated else exact + ~outside, violated
    correlations = stack.adjoint(dual)[0]
    # One solve serves both ends, as the larger dual moves an atom by a known amount at most.
    near = moves(NEAR)
    steps = {n: step_sizes(point, NEAR * dual, op.max_norm) for n, op in stack.operators.items()}
    extra = (NEAR - MARGIN) * np.abs(stack.join(steps)[0] * correlations) / scales
    return near, bool(np.any((near > extra) & outside))
