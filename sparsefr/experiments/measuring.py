"""One row of a comparison: timing a solver, and holding its answers against the others'."""

import contextlib
from collections import Counter
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from sklearn.base import clone

from ..certificate.solution import Solution
from ..errors import SolverError
from ..estimator.batches import whole
from ..estimator.classifier import Classifier
from ..kernels.events import timed
from ..solvers.base import Solver
from .projection import Projection
from .watchdog import Crash, Watchdog

_REPEAT_WITHIN = 0.1  # seconds: quicker runs are repeated, and the fastest counts
_FIRST_USE = 3.0  # seconds more for a warm-up, in which libraries may have to load


@dataclass(frozen=True, eq=False)
class Bench:
    estimator: Classifier
    projection: Projection
    queries: np.ndarray

    def fit(self, solver: Solver | str, rows: np.ndarray) -> Classifier:
        return self.projection.fitted(clone(self.estimator).set_params(solver=solver), rows)

    def solve(self, classifier: Classifier, count: int | None = None) -> Solution:
        chunks = classifier.fitted_.run(self.queries[:count], whole, 1, raw=False)
        return Solution.concatenate(chunks)


@dataclass
class Outcome:
    status: str
    why: str = ""
    tol: float | None = None
    problem: str = ""  # "reduced" or "full"
    measures: dict[str, float] = field(default_factory=dict)
    # These have an entry for each query.
    objective: Any = None
    solved: Any = None
    predictions: Any = None


def measure(watchdog: Watchdog, solver: Solver, rows: np.ndarray, time_limit: float) -> Outcome:
    """Warm up, and then time the solver. Only a fault of the model or the data is raised."""
    try:
        watchdog.call(time_limit + _FIRST_USE, _warm_up, solver, rows)
        outcome = watchdog.call(time_limit, _outcome, solver, rows)
    except TimeoutError:
        outcome = Outcome("time limit", f"stopped after {time_limit:g} s")
    except SolverError as error:
        refusal = error.refusal
        outcome = Outcome(refusal.kind, str(refusal)) if refusal else Outcome("error", str(error))
    except Crash as error:
        outcome = Outcome("error", str(error))
    except Exception as error:
        with contextlib.suppress(TimeoutError, SolverError, Crash):
            watchdog.call(time_limit + _FIRST_USE, _warm_up, "auto", rows)  # is the model to blame?
        outcome = Outcome("error", f"{type(error).__name__}: {error}")
    outcome.tol = solver.tol
    return outcome


def _warm_up(bench: Bench, solver: Solver | str, rows: np.ndarray) -> None:
    bench.solve(bench.fit(solver, rows), 1)


def _outcome(bench: Bench, solver: Solver, rows: np.ndarray) -> Outcome:
    setups: list[float] = []
    solves: list[float] = []
    while not solves or (sum(setups + solves) < _REPEAT_WITHIN and len(solves) < 5):
        classifier, seconds = timed(bench.fit, solver, rows)
        setups.append(seconds)
        solution, seconds = timed(bench.solve, classifier)
        solves.append(seconds)
    solved = solution.status == "optimal"
    failures = Counter(solution.status[~solved])
    why = ", ".join(f"{kind} on {n} of {len(solved)} queries" for kind, n in failures.most_common())
    messages = [stats["message"] for stats in solution.stats if "message" in stats]
    why += f": {messages[0]}" if why and messages else ""
    measures = {
        "setup_seconds": min(setups),
        "seconds_per_query": min(solves) / len(solved),
        "objective": solution.objective.mean(),
        "gap": solution.gap.max(),
        "infeasibility": solution.infeasibility.max(),
        "support": sum(used.sum() for used in solution.support.values()) / len(solved),
        "iterations": solution.n_iter.mean(),
    }
    return Outcome(
        failures.most_common(1)[0][0] if failures else "optimal",
        why,
        problem="reduced" if "(reduced)" in solution.solver else "full",
        measures=measures,
        objective=solution.objective,
        solved=solved,
        predictions=solution.predictions,
    )


_COLUMNS = (
    "setup_seconds seconds_per_query objective gap excess infeasibility support iterations "
    "label_agreement"
)


def ranked(outcomes: list[tuple[str, Outcome]]) -> list[dict[str, Any]]:
    """The rows for one gallery, each held against the best objectives and the best labels."""
    answered = [(label, outcome) for label, outcome in outcomes if outcome.measures]
    if answered:
        accepted = [np.where(outcome.solved, outcome.objective, np.inf) for _, outcome in answered]
        for _, outcome in answered:
            _hold_against(outcome, np.min(accepted, axis=0))
        _, reference = min(answered, key=lambda pair: (*_inaccuracy(pair[1]), pair[0]))
        for _, outcome in answered:
            same = outcome.predictions == reference.predictions
            outcome.measures["label_agreement"] = same.mean()
    return [
        {
            "solver": label,
            "status": outcome.status,
            **dict.fromkeys(_COLUMNS.split(), np.nan),
            **outcome.measures,
            "tol": outcome.tol,
            "problem": outcome.problem,
            "why": outcome.why,
        }
        for label, outcome in outcomes
    ]


def _hold_against(outcome: Outcome, best: np.ndarray) -> None:
    """Note by how much the objective exceeds the best. The floor serves an optimum of zero."""
    known = np.isfinite(best)
    if known.any():
        scale = np.maximum(np.abs(best[known]), 1e-6 * max(np.abs(best[known]).max(), 1e-3))
        outcome.measures["excess"] = np.max((outcome.objective[known] - best[known]) / scale)


def _inaccuracy(outcome: Outcome) -> tuple[bool, float, float]:
    errors = [outcome.measures.get(key, np.nan) for key in ("gap", "excess", "infeasibility")]
    return outcome.status != "optimal", np.sum(~outcome.solved), np.fmax.reduce([*errors, 0.0])
