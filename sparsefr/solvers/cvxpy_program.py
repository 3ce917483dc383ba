"""One query through cvxpy: compiling once, and tightening the solver's tolerances."""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import replace
from typing import Any, NamedTuple, cast

import cvxpy as cp
import numpy as np

from ..certificate.judge import judge
from ..errors import SolverError
from ..modeling.bound import BoundModel, Codes
from .base import Answer
from .rescaling import Rescaled


class _Settings(NamedTuple):
    tolerances: tuple[str, ...] = ()
    first: float = 1.0  # the first tolerance to try, relative to tol
    tightest: float = 1e-13
    presets: tuple[dict[str, Any], ...] = ({},)  # the next is tried when one gives no answer
    zoom: float = 1.0  # about how long the solver's query is
    interrupted: Callable[[Any], bool] = lambda result: False  # some catch Ctrl-C themselves


_OSQP = {"polishing": True, "eps_prim_inf": 1e-9, "eps_dual_inf": 1e-9}
_SETTINGS = {
    "CLARABEL": _Settings(("tol_gap_abs", "tol_gap_rel", "tol_feas"), 1e-3),
    "ECOS": _Settings(
        ("abstol", "reltol", "feastol"), 1e-3, interrupted=lambda r: r["info"]["exitFlag"] == -4
    ),
    "OSQP": _Settings(
        ("eps_abs", "eps_rel"),
        tightest=1e-12,
        presets=(  # on linear programs its adaptive step can wander for ever
            _OSQP | {"max_iter": 10_000},
            _OSQP | {"max_iter": 100_000, "adaptive_rho": False, "rho": 1.0},
            _OSQP | {"max_iter": 300_000, "adaptive_rho_interval": 5000},
        ),
        interrupted=lambda r: r.info.status_val == 10,
    ),
    "SCS": _Settings(
        ("eps_abs", "eps_rel"), 1e-2, interrupted=lambda r: r["info"]["status_val"] == -5
    ),
    "HIGHS": _Settings(
        ("primal_feasibility_tolerance", "dual_feasibility_tolerance"),
        first=1e-3,
        tightest=1e-10,
        zoom=256.0,  # its QP method drops starting values below 1e-4, and then fails
        # On dependent atoms its QP method cycles at some regularizations, and fails at others.
        presets=tuple(
            {"qp_iteration_limit": 50_000, "qp_regularization_value": value}
            for value in (1e-11, 1e-9, 1e-7)
        ),
    ),
}
_LIMITS = {"max_iter", "max_iters", "time_limit", "time_limit_secs"}
_CLAIMS = {
    cp.OPTIMAL: "optimal",
    cp.OPTIMAL_INACCURATE: "inaccurate",
    cp.USER_LIMIT: "limit",
    cp.INFEASIBLE: "infeasible",
    cp.UNBOUNDED: "unbounded",
}


class _Program:
    """A cvxpy problem whose query and per-query weights are Parameters."""

    def __init__(self, model: BoundModel, query: np.ndarray | None) -> None:
        self.parameters: list[cp.Parameter] = []
        if query is None:
            model = model.map_weights(lambda weight: self._parameter(weight.shape[1], nonneg=True))
            self.problem = model.formulate(self._parameter(model.n_features))
        else:
            self.problem = model.take(0).formulate(query[0])

    def _parameter(self, size: int, **attributes: bool) -> cp.Parameter:
        self.parameters.append(cp.Parameter(size, value=np.ones(size), **attributes))
        return self.parameters[-1]

    def load(self, model: BoundModel, query: np.ndarray) -> None:
        for parameter, value in zip(self.parameters, [*model.weights, query], strict=False):
            parameter.value = value[0]

    def compile(self, solver: str, options: dict[str, Any]) -> Any:
        with np.errstate(invalid="ignore"):  # cvxpy multiplies infinite bounds by zero
            return self.problem.get_problem_data(solver, solver_opts=options)

    def run(self, model: BoundModel, solver: str, options: dict[str, Any]) -> Answer:
        """Solve from a cold start, so that no answer depends on the one before."""
        problem, limits = self.problem, {key: options[key] for key in _LIMITS & set(options)}
        verbose, warm = options.pop("verbose", False), options.pop("warm_start", False)
        failed = Answer(model.zeros(1), np.zeros((1, model.n_features)), "error")
        try:
            data, chain, inverse = self.compile(solver, options)
            result = chain.solve_via_data(problem, data, warm, verbose, options)
        except (cp.SolverError, TypeError, ValueError, KeyError, OverflowError) as error:
            gave_up = isinstance(error, cp.SolverError) and "Unrecognized" not in str(error)
            if gave_up or "nnz == 0" in str(error):  # the latter is ECOS, given atoms of zeros
                return replace(failed, stats=[{"message": str(error)}])
            raise SolverError(f"{solver} refused the options {options}: {error}") from error
        if _SETTINGS.get(solver, _Settings()).interrupted(result):
            raise KeyboardInterrupt
        found = chain.invert(result, inverse)
        n_iter = found.attr.get(cp.settings.NUM_ITERS) or 0
        seconds = found.attr.get(cp.settings.SOLVE_TIME)
        status = _CLAIMS.get(found.status, "error")
        # SCS and OSQP say "inaccurate" only at a limit. Clarabel and ECOS say it on stalling too.
        reached = ((seconds or 0 if "time" in key else n_iter) >= n for key, n in limits.items())
        if status == "inaccurate" and (solver in ("SCS", "OSQP") or any(reached)):
            status = "limit"
        if status == "unbounded" and solver == "HIGHS":  # its QP method says so when it fails
            status = "error"
        stats = {"status": found.status, "solve_time": seconds}
        answer = replace(failed, status=status, n_iter=n_iter, stats=[stats])
        if found.status in cp.settings.SOLUTION_PRESENT:
            values = {v.name(): found.primal_vars.get(v.id) for v in problem.variables()}
            codes = {block.name: np.array(values[block.name], float) for block in model.blocks}
            dual = np.array(found.dual_vars.get(problem.constraints[0].id, failed.dual), float)
            if all(np.isfinite(array).all() for array in (dual, *codes.values())):
                answer.coef = {name: code.reshape(1, -1) for name, code in codes.items()}
                answer.dual = dual.reshape(1, -1)
            elif status != "limit":
                answer.status = "error"
        return answer


class Programs:
    """Solves single queries with one cvxpy solver, and keeps the compiled problems for reuse."""

    def __init__(self, solver: str, tol: float, options: dict[str, Any]) -> None:
        self.solver, self.tol, self.options = solver, tol, options
        # By scale. A thread takes one out while it uses it, as a cvxpy problem cannot be shared.
        self.idle: dict[tuple[float, ...], list[_Program]] = defaultdict(list)

    def compile(self, model: BoundModel) -> None:
        """Compile ahead for queries of unit length."""
        scaled = self._rescaled(model, np.full((1, model.n_features), model.n_features**-0.5))
        program = _Program(scaled.model, None)
        program.compile(self.solver, dict(self.options))
        self.idle[scaled.key].append(program)

    def solve(self, model: BoundModel, query: np.ndarray, reuse: bool = False) -> Answer:
        """Solve for a matrix of one row. With `reuse`, the model must be the compiled one."""
        scaled = self._rescaled(model, query)
        idle = self.idle[scaled.key] if reuse else []
        try:
            program = idle.pop()
        except IndexError:
            program = _Program(scaled.model, None if reuse else scaled.query)
        program.load(scaled.model, scaled.query)
        answer = self._tighten(
            model, query, lambda options: scaled.restore(program.run(model, self.solver, options))
        )
        idle.append(program)
        return _prefer_zero(model, query, answer)

    def _rescaled(self, model: BoundModel, query: np.ndarray) -> Rescaled:
        return Rescaled(model, query, _SETTINGS.get(self.solver, _Settings()).zoom)

    def _tighten(
        self, model: BoundModel, query: np.ndarray, run: Callable[[dict[str, Any]], Answer]
    ) -> Answer:
        settings = _SETTINGS.get(self.solver, _Settings())
        adjustable = () if set(settings.tolerances) & set(self.options) else settings.tolerances
        # Without a certificate nothing would ask for a second try, so the first is a tight one.
        tolerance = self.tol * (
            settings.first if model.has_certificate else min(settings.first, 1e-2)
        )
        best, least, n_iter = None, np.inf, 0
        presets = list(settings.presets[: 1 if _LIMITS & set(self.options) else None])
        while True:
            tolerance = max(tolerance, settings.tightest)
            answer = run(presets[0] | dict.fromkeys(adjustable, tolerance) | self.options)
            n_iter += answer.n_iter
            if answer.status in ("limit", "unbounded", "error") and len(presets) > 1:
                del presets[0]
                continue
            if answer.status not in ("optimal", "inaccurate"):
                break
            stalled = answer.status == "inaccurate" and not (model.has_certificate or best)
            if stalled and adjustable and tolerance < self.tol / 20:
                tolerance *= 10  # only its own success counts, and it was asked for too much
                continue
            coef: Any = answer.coef
            verdict = judge(model, query, coef, answer.dual, self.tol)
            if verdict.gap[0] > 0.5:  # as when the optimum is 0, which only exact zeros reach
                cleaned = _without_noise(model, query, coef, self.tol)
                second = judge(model, query, cleaned, answer.dual, self.tol)
                if second.passed[0]:
                    answer.coef, verdict = cleaned, second
            answer.dual, error = verdict.dual, np.fmax(verdict.gap, verdict.infeasibility)[0]
            if error < least:
                best, least = answer, error
            if verdict.passed[0] or tolerance == settings.tightest or not adjustable:
                break
            tolerance /= 100
        return replace(best or answer, n_iter=n_iter)


def _without_noise(model: BoundModel, query: np.ndarray, coef: Codes, tol: float) -> Codes:
    noise = tol * np.linalg.norm(query)
    return {
        b.name: np.where(np.abs(coef[b.name]) * b.lengths <= noise, 0.0, coef[b.name])
        for b in model.blocks
    }


def _prefer_zero(model: BoundModel, query: np.ndarray, answer: Answer) -> Answer:
    """Where zero codes are optimal, give them: no answer that is merely near has a small gap."""
    if answer.status == "limit" or (not model.has_certificate and query.any()):
        return answer
    zero, coef = model.zeros(1), cast(Codes, answer.coef)
    verdict = judge(model, query, zero, None, 1e-14, thorough=False)
    if not verdict.passed[0]:
        return answer
    if not model.has_certificate:  # for y = 0, it is enough to match the solver's answer
        found = judge(model, query, coef, None, 1e-14).objective
        if answer.status != "optimal" or verdict.objective[0] > found[0]:
            return answer
    return replace(answer, coef=zero, dual=verdict.dual, status="optimal", exact_zeros=True)
