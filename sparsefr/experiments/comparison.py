"""compare_solvers: several back ends on the same queries, judged by the same certificate."""

import warnings
from collections.abc import Iterator, Mapping
from dataclasses import replace
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from ..data.pixels import is_count
from ..data.results import recorded
from ..errors import InputError, ModelError
from ..estimator.classifier import Classifier
from ..solvers.auto import NATIVE
from ..solvers.base import Solver
from ..solvers.conic.cvxpy_solver import Cvxpy
from .contenders import as_solver, contenders, labelled
from .measuring import Bench, Outcome, measure, ranked
from .progress import progress_bar
from .projection import Projection
from .protocols import as_dataset, balanced_order, splits_of
from .watchdog import Watchdog

CVXPY_SOLVERS = ("OSQP", "ECOS", "CLARABEL", "SCS", "HIGHS")


def compare_solvers(
    solvers: Any = None,
    data: Any = "digits",
    model: Any = "lasso",
    *,
    features: Any = "auto",
    n_queries: int = 10,
    time_limit: float = 60.0,
    tol: float | list[float] | None = None,
    gallery_size: int | list[int] | None = None,
    seed: int = 0,
    progress: bool = False,
) -> pd.DataFrame:
    """Solve the same queries with each solver, on one thread. The table has a row for each.

    A solver that cannot take the model, is missing, fails or runs out of time gets a row that says
    why. After Ctrl-C the finished rows are returned, with a warning and `attrs["interrupted"]`.

    Args:
        solvers: {label: solver} for a row each; or a list or one, where the name of a cvxpy solver
            stands for a reduced and a full row. By default the native and five cvxpy solvers.
        data, features: As for `evaluate`. Gallery and queries come from its default split.
        model: A declaration, a function that gives one, a name, or a Classifier.
        time_limit: Seconds for one row's set-up and queries. Its warm-up gets 3 more.
        tol: A tolerance for all solvers in place of their own, or a list for a sweep.
        gallery_size: How many training samples to use, or a list for a sweep.
    """
    if not is_count(n_queries):
        raise InputError(f"The number of queries must be 1 or more: got {n_queries!r}.")
    if not (isinstance(time_limit, Real) and time_limit > 0):
        raise InputError(f"The time limit must be a positive number of seconds: {time_limit!r}.")
    entries = _entries([*NATIVE, *CVXPY_SOLVERS] if solvers is None else solvers, _listed(tol))
    data = as_dataset(data)
    [(train, test)], _ = splits_of(data, None, seed)
    sizes = [len(train) if size is None else size for size in _listed(gallery_size)]
    if not all(is_count(size) and size <= len(train) for size in sizes):
        raise InputError(f"A gallery size must be from 1 to {len(train)}: got {gallery_size!r}.")
    contender, *others = contenders(model, data, features, "auto", seed, min(sizes), aligning=False)
    if others or not isinstance(contender.estimator, Classifier):
        raise ModelError("Solvers are compared on one model of sparsefr with one kind of features.")

    random = np.random.default_rng(seed)
    asked = random.permutation(test)[:n_queries]
    order = balanced_order(data.target[train], random)
    projection = Projection(contender.features, data.data[train], data.target[train])
    bench = Bench(contender.estimator, projection, projection.transform(data.data[asked]))
    found: dict[int, list[tuple[str, Outcome]]] = {size: [] for size in sizes}
    facts = {"model": contender.label, "features": contender.features_label, "queries": len(asked)}
    try:
        with (
            progress_bar("Comparing", len(found) * len(entries), progress) as advance,
            Watchdog(bench, progress) as watchdog,
        ):
            for size, outcomes in found.items():
                for entry in entries:
                    outcomes += _run(watchdog, *entry, np.sort(order[:size]), time_limit)
                    advance(1)
    except KeyboardInterrupt:
        if not any(found.values()):
            raise
        warnings.warn("Interrupted. The table has the solvers that finished.", stacklevel=2)
        facts["interrupted"] = True
    rows = [{**row, "gallery_size": size} for size in found for row in ranked(found[size])]
    return recorded(pd.DataFrame(rows), data=data.source, **facts, seed=seed)


def _listed(given: Any) -> list[Any]:
    return list(given) or [None] if np.ndim(given) else [given]


def _entries(solvers: Any, tolerances: list[Any]) -> list[tuple[str, Solver, bool]]:
    """Each label and solver, and whether it is to run both reduced and in full."""

    def name(solver: Any) -> str:
        return solver if isinstance(solver, str) and ".py:" in solver else as_solver(solver).name

    entries = []
    for label, given in labelled(solvers, name, "solvers").items():
        solver = as_solver(given)
        by_name = isinstance(given, str) and ".py:" not in given
        both = by_name and isinstance(solver, Cvxpy) and not isinstance(solvers, Mapping)
        entries += [
            (label, solver if tol is None else solver.with_options(tol=tol), both)
            for tol in tolerances
        ]
    return entries


def _run(
    watchdog: Watchdog, label: str, solver: Any, both: bool, rows: np.ndarray, time_limit: float
) -> Iterator[tuple[str, Outcome]]:
    outcome = measure(watchdog, solver, rows, time_limit)
    if not both or outcome.status in ("missing", "unsuitable"):
        yield label, outcome
        return
    if outcome.problem != "full":  # otherwise there was nothing to reduce
        yield f"{label} (reduced)", replace(outcome, problem="reduced")
        outcome = measure(watchdog, Cvxpy(solver.name, solver.tol, False), rows, time_limit)
    yield f"{label} (full)", replace(outcome, problem="full")
