"""Running a solver on a bound model, and turning its claims into a judged Solution."""

import threading
from dataclasses import is_dataclass, replace
from time import perf_counter
from typing import Any

import numpy as np

from ..certificate.judge import judge, read_support
from ..certificate.solution import Solution
from ..errors import InputError, SolverError
from ..modeling.bound import BoundModel, Codes
from .auto import Auto, require_suitable
from .base import Answer, Solver


class Engine:
    """A solver that is set up for one model. Under "auto", it holds the fall-backs too."""

    def __init__(self, model: BoundModel, solver: Solver) -> None:
        started = perf_counter()
        if isinstance(solver, Auto):
            self.solvers, self.reason = solver.choose(model)
        else:
            require_suitable(solver, model)
            self.solvers, self.reason = [solver], f"{solver.name}: asked for by name."
        self.model = model
        self.__setstate__({})
        self._prepared(0)
        self.setup_time = perf_counter() - started

    def __getstate__(self) -> dict[str, Any]:
        # What solvers prepare is large or cannot be pickled, so it is made again when needed.
        return {key: value for key, value in vars(self).items() if not key.startswith("_")}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self._cache: dict[int, Any] = {}
        self._lock = threading.Lock()

    def _prepared(self, index: int) -> Any:
        if index not in self._cache:
            with self._lock:
                if index not in self._cache:
                    self._cache[index] = self.solvers[index].prepare(self.model)
        return self._cache[index]

    def solve(self, model: BoundModel, queries: np.ndarray) -> Solution:
        """Solve a batch. `model` is the engine's own, with the weights of these queries."""
        solution = self._run(0, model, queries)
        for index, solver in enumerate(self.solvers[1:], 1):
            if solution.certified.all():
                break
            # An answer as good as the next solver promises need not be solved again.
            good = (np.maximum(solution.gap, solution.infeasibility) <= solver.tol) & (
                solution.status == "inaccurate"
            )
            solution.status[good], solution.certified[good] = "optimal", True
            rows = np.flatnonzero(~np.isin(solution.status, ("optimal", "infeasible")))
            if not len(rows):
                break
            again = self._run(index, model.take(rows), queries[rows])
            better = np.isin(again.status, ("optimal", "infeasible", "unbounded"))
            order = np.arange(len(queries))
            order[rows[better]] = len(queries) + np.flatnonzero(better)
            solution = Solution.concatenate([solution, again]).take(order)
        return solution

    def certify(
        self, model: BoundModel, queries: np.ndarray, coef: Any, dual: Any, tol: float
    ) -> Solution:
        """Judge outside codes. Where their dual proves too little, this solver's own is tried."""
        try:
            solution = assess(model, queries, Answer(coef, dual), tol, "outside")
        except SolverError as error:
            raise InputError(f"Cannot certify: the answer from {error}") from error
        rows = np.flatnonzero(~solution.certified & (solution.status != "error"))
        if len(rows) and model.has_certificate:
            dual = solution.dual.copy()
            dual[rows] = self.solve(model.take(rows), queries[rows]).dual
            again = assess(model, queries, Answer(coef, dual), tol, "outside")
            order = np.arange(len(queries)) + len(queries) * (again.gap < solution.gap)
            solution = Solution.concatenate([solution, again]).take(order)
        elif len(rows):  # with no certificate, an answer must be as good as this solver's
            own = self.solve(model, queries)
            scale = np.maximum(np.abs(own.objective), 1e-6 * model.loss.value(queries))
            good = (solution.objective <= own.objective + tol * scale) & (own.status == "optimal")
            solution.status[(solution.status == "optimal") & ~good] = "inaccurate"
        return solution

    def _run(self, index: int, model: BoundModel, queries: np.ndarray) -> Solution:
        solver, prepared, started = self.solvers[index], self._prepared(index), perf_counter()
        view = queries.view()
        view.flags.writeable = False  # the judge needs them as they are
        answer = solver.solve(model, view, prepared)
        solution = assess(model, queries, answer, solver.tol, solver.label(prepared))
        solution.setup_time, solution.solve_time = self.setup_time, perf_counter() - started
        iterates = answer.iterates
        if (
            iterates is None
            and solver.trace
            and hasattr(solver, "max_iter")
            and is_dataclass(solver)
        ):
            iterates = [
                _replay(solver, prepared, model.take([q]), queries[q : q + 1], solution.n_iter[q])
                for q in range(len(queries))
            ]
        if iterates is not None:
            solution.trace = [
                [_traced(model.take([q]), queries[q : q + 1], *iterate) for iterate in steps]
                for q, steps in enumerate(iterates)
            ]
        return solution


def assess(
    model: BoundModel, queries: np.ndarray, answer: Answer, tol: float, name: str
) -> Solution:
    """Judge an answer, whoever gave it."""
    if not isinstance(answer, Answer):
        raise SolverError(f"{name} must return an sf.Answer, not {type(answer).__name__}.")
    count = len(queries)
    coef, dual = _checked(model, count, answer.coef, answer.dual, name)
    status = np.empty(count, dtype=object)
    status[:] = answer.status
    broken = ~np.isfinite(sum(code.sum(axis=1) for code in coef.values()))
    if broken.any():
        coef = {key: np.where(broken[:, None], 0.0, code) for key, code in coef.items()}
        status[broken & (status == "optimal")] = "error"
    verdict = judge(model, queries, coef, dual, tol)

    optimal = verdict.passed & (status == "optimal")
    if not optimal.all():
        status[(status == "optimal") & ~optimal] = "inaccurate"
        optimal |= verdict.passed & (status == "inaccurate") & model.has_certificate
        status[optimal] = "optimal"
        doubtful = np.flatnonzero((verdict.infeasibility > tol) & (status != "infeasible"))
        status[doubtful[model.out_of_reach(queries[doubtful], tol)]] = "infeasible"
    if answer.exact_zeros:
        support = {key: code != 0 for key, code in coef.items()}
    else:
        near = ~(verdict.gap > 1e-2)  # complementarity says nothing far from the optimum
        support = read_support(model, queries, coef, verdict.dual * near[:, None])
    return Solution(
        coef,
        verdict.parts,
        support,
        verdict.residual,
        verdict.dual,
        verdict.objective,
        verdict.gap,
        verdict.infeasibility,
        optimal & model.has_certificate,
        status,
        np.zeros(count, dtype=int) + answer.n_iter,
        answer.stats or [{} for _ in range(count)],
        name,
    )


def _checked(model: BoundModel, count: int, coef: Any, dual: Any, name: str) -> tuple[Codes, Any]:
    """The codes as a dict of float matrices, and a finite dual or None."""

    def matrix(values: Any, size: int, what: str) -> np.ndarray:
        array = np.ascontiguousarray(values, dtype=float)
        if array.shape != (count, size) and (count, array.shape) != (1, (size,)):
            raise SolverError(f"{name} gave {what} of shape {array.shape}, not {(count, size)}.")
        return array.reshape(count, size)

    if not isinstance(coef, dict):
        coef = model.split(matrix(coef, sum(block.size for block in model.blocks), "codes"))
    names = [block.name for block in model.blocks]
    if coef.keys() != set(names):
        raise SolverError(f"{name} gave the codes {list(coef)}, but the model has {names}.")
    coef = {b.name: matrix(coef[b.name], b.size, f"a code {b.name!r}") for b in model.blocks}
    if dual is not None:
        dual = matrix(dual, model.n_features, "a dual")
        dual = dual if np.isfinite(dual.sum()) else np.where(np.isfinite(dual), dual, 0.0)
    return coef, dual


def _replay(solver: Any, prepared: Any, model: BoundModel, query: np.ndarray, steps: int) -> list:
    """The iterates of a deterministic solver, found by stopping it ever later."""
    iterates = []
    for limit in np.unique(np.geomspace(1, steps + 1, 30).round().astype(int)):
        started = perf_counter()
        answer = replace(solver, max_iter=int(limit)).solve(model, query, prepared)
        iterates.append(
            (int(np.max(answer.n_iter)), perf_counter() - started, answer.coef, answer.dual)
        )
    return iterates


def _traced(
    model: BoundModel, query: np.ndarray, iteration: int, seconds: float, coef: Any, dual: Any
) -> dict[str, float]:
    verdict = judge(model, query, *_checked(model, 1, coef, dual, "A trace"), 0.0, thorough=False)
    measures = {
        key: float(getattr(verdict, key)[0]) for key in ("objective", "gap", "infeasibility")
    }
    return {"iteration": iteration, "seconds": seconds, **measures}
