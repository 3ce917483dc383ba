"""Solving and scoring sets of queries. `sets` numbers each row's set from 0, in rising order."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from ..certificate.solution import Solution, severity
from ..modeling.problem import Problem
from ..modeling.sets import join_queries


def _starts(sets: np.ndarray) -> np.ndarray:
    return np.flatnonzero(np.diff(sets, prepend=-1))


def over_sets(combine: np.ufunc, values: np.ndarray, sets: np.ndarray) -> np.ndarray:
    """For each row, the values of its set combined."""
    return combine.reduceat(values, _starts(sets))[sets]


def pooled_scores(scores: np.ndarray, sets: np.ndarray) -> np.ndarray:
    """The signed root mean square over each set: the least summed squared residual wins."""
    mean = over_sets(np.add, scores * np.abs(scores), sets) / np.bincount(sets)[sets, None]
    agreed = (scores == scores[_starts(sets)][sets]).all(axis=1, keepdims=True)
    # Rounding would undo the narrowest leads, by which ties have been broken.
    pooled = np.sign(mean) * np.sqrt(np.abs(mean))
    return np.where(over_sets(np.logical_and, agreed, sets), scores, pooled)


def summed(solution: Solution, sets: np.ndarray) -> Solution:
    """The sets' solution where no term links their queries, which were judged one by one."""
    worst = np.lexsort((-severity(solution.status), sets))[_starts(sets)]
    return replace(
        solution,
        objective=over_sets(np.add, solution.objective, sets),
        lower_bound=over_sets(np.add, solution.lower_bound, sets),
        gap=over_sets(np.maximum, solution.gap, sets),
        infeasibility=over_sets(np.maximum, solution.infeasibility, sets),
        certified=over_sets(np.logical_and, solution.certified, sets),
        status=solution.status[worst][sets],
    )


def solve_jointly(
    solve: Callable[[Problem, np.ndarray], Solution],
    alone: Problem,
    joint: Problem,
    queries: np.ndarray,
    sets: np.ndarray,
) -> Solution:
    """Solve the sets of each size as a batch. `alone` is the problem for sets of one."""
    sizes, solved = np.bincount(sets)[sets], []
    for size in np.unique(sizes).tolist():
        rows = np.flatnonzero(sizes == size)
        problem = alone.take(rows) if size == 1 else join_queries(joint.take(rows), size)
        solved.append(
            _by_query(solve(problem, queries[rows].reshape(-1, problem.n_features)), size)
        )
    return Solution.concatenate(solved).take(np.argsort(np.argsort(sizes, kind="stable")))


def _by_query(solution: Solution, size: int) -> Solution:
    """From a row for each set to a row for each of its queries."""

    def rows(values: Any) -> Any:
        if isinstance(values, dict):
            return {name: rows(array) for name, array in values.items()}
        return values.reshape(len(values) * size, -1)

    vectors = {
        n: rows(getattr(solution, n)) for n in ("coef", "parts", "support", "residual", "dual")
    }
    return replace(solution.take(np.repeat(np.arange(len(solution)), size)), **vectors)
