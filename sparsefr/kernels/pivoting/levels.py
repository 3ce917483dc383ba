"""min ‖x‖₁ subject to ‖y − Dx‖ ≤ radius, as a search for the lasso that has the same solution.

On a fixed support, x = x₀ − level · e and r = r₀ + level · p, where x₀ is the least-squares fit,
e = G⁻¹(l1 ∘ sign), p = De, and r₀ ⊥ p. So the level at which ‖r‖ = radius has a closed form.
"""

import numpy as np

from ..compiled import inner_kernel
from ..products import length
from . import cholesky
from .state import INFEASIBLE, SOLVED, Problem, State, add_rows, dot

FALL = 3.0  # the most that a level falls at once, as longer jumps take more pivots
LOWEST = 1e-15


@inner_kernel
def _find_slope(problem: Problem, state: State) -> None:
    """direction ← e and image ← p: how x and r change with the level."""
    k, support = state.progress.size, state.support
    for i in range(len(state.image)):
        state.image[i] = 0.0
    correction = state.spare
    for i in range(k):
        state.direction[i] = 0.0
    for _ in range(3):  # refined twice, as the factor may come from a float32 Gram matrix
        for i in range(k):
            correction[i] = state.l1[support[i]] * state.sign[i] - dot(
                problem.atoms, support[i], state.image
            )
        cholesky.solve(state.factor, k, correction)
        add_rows(problem.atoms, support, k, correction, 1.0, state.image)
        for i in range(k):
            state.direction[i] += correction[i]


@inner_kernel
def next_level(problem: Problem, state: State) -> None:
    """With the lasso solved at this level, finish or choose the next one."""
    progress, radius, x = state.progress, state.radius, state.x
    level, misfit = progress.level, length(state.residual)
    _find_slope(problem, state)
    slope, unexplained, along = length(state.image), 0.0, 0.0
    for i in range(len(state.image)):
        unexplained += (state.residual[i] - level * state.image[i]) ** 2
        along += state.residual[i] * state.image[i]
    unexplained = np.sqrt(unexplained)

    if slope == 0 and misfit <= radius + 1e-13:  # met at no cost, so the dual is zero
        for i in range(len(state.residual)):
            state.residual[i] = 0.0
        progress.status = SOLVED
        return
    gap_allowed = problem.precision * min(level * _cost(state), misfit)
    if radius > 0 and abs(misfit - radius) * misfit <= gap_allowed:
        progress.status = SOLVED
        return
    if radius == 0 and unexplained <= problem.precision / 10 and _signs_hold(problem, state):
        for i in range(progress.size):
            x[i] += level * state.direction[i]
            if x[i] * state.sign[i] < 1e-14:
                x[i] = 0.0
        progress.status = SOLVED
        return
    if level <= LOWEST:
        # The residual separates y from all that the atoms can reach.
        progress.status = INFEASIBLE if unexplained > radius + 1e-7 else SOLVED
        return

    if misfit > radius:
        progress.high = level
    else:
        progress.low = level
    guess = level / FALL
    if unexplained < radius and slope > 0:
        # As a step from the actual residual, so that its rounding is made up for.
        guess = max(level + (np.sqrt(radius**2 - unexplained**2) - along / slope) / slope, guess)
    if not progress.low < guess < progress.high:
        guess = np.sqrt(progress.low * progress.high) if progress.high < np.inf else level * FALL
    if guess == 0 or abs(guess - level) <= 1e-15 * level:  # only rounding is left
        progress.status = SOLVED
    else:
        progress.level = guess


@inner_kernel
def _cost(state: State) -> float:
    total = 0.0
    for i in range(state.progress.size):
        total += state.l1[state.support[i]] * abs(state.x[i])
    return total


@inner_kernel
def _signs_hold(problem: Problem, state: State) -> bool:
    """Whether the least-squares fit on the support has the lasso's signs, rounding aside."""
    wrong = 0.0
    for i in range(state.progress.size):
        wrong -= min(state.sign[i] * (state.x[i] + state.progress.level * state.direction[i]), 0.0)
    return wrong <= problem.precision / 10
