"""What the conic back ends share: units, working sets, and going on until an answer passes."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from ...certificate.answer import Answer, join_answers, zero_codes
from ...certificate.judge import Verdict, judge
from ...certificate.lagrangian import Multipliers
from ...certificate.point import Point
from ...certificate.support import is_dense
from ...certificate.zero_optimum import has_no_negative_cost
from ...cones.program import Iterate
from ...modeling.problem import Problem, parts
from ..base import Callback, Solver
from ..forms import can_be_sparse, without_fixed_zeros
from ..working_set import NONE, best, generate_columns
from .pricing import violations
from .program import Restricted, ScaledProgram, Units
from .scout import Scout

# Below either size, a working set costs more to set up than it saves.
MIN_ATOMS, MIN_ENTRIES = 100, 15_000
# The cost model: a solve on a share s of the atoms costs s^1.5 + ROUND of one on them all.
# From a warm start it costs WARM times that. Past the BUDGET, all atoms are the quicker way.
ROUND, WARM, BUDGET = 0.02, 0.3, 0.6
MIN_GROWTH, GROWTH = 40, 0.8  # how many atoms may join in a round, and what share of the set
CROWDED = 150  # in a larger set, atoms that are far from use make room
MAX_RESCALINGS = 5

# From b, a warm start, and whether a rough iterate is of use, to ever better iterates.
Method = Callable[[np.ndarray, Any, bool], Iterator[Iterate]]


@dataclass
class Prepared:
    reducible: np.ndarray  # marks the atoms that may stay out of a working set
    scout: Scout | None
    units: dict[tuple, Units] = field(default_factory=dict)
    programs: dict[Units, ScaledProgram] = field(default_factory=dict)
    # Methods for all atoms. A thread takes one out while it uses it, as they hold work space.
    idle: dict[Units, list] = field(default_factory=lambda: defaultdict(list))


class ConicSolver(Solver):
    """A solver of cone programs. With `reduce`, a large problem is solved on a working set."""

    reduce = True
    takes_fixed_zero = True
    shrinks_rows = False  # whether fewer rows are worth a QR factorization

    def load(self, program: Restricted) -> Method:
        raise NotImplementedError

    def prepare(self, problem: Problem) -> Prepared:
        stack, free = problem.dictionary, without_fixed_zeros(problem)[0]
        dense = {name for part in parts(free.take(0)) if is_dense(part) for name in part.sizes}
        reducible = stack.join(
            {
                name: name not in dense
                and (can_be_sparse(free.terms[name]) or bool(problem.couplings))
                for name in stack.slices
            }
        )[0]
        count = reducible.sum()
        if self.reduce and count >= MIN_ATOMS and count * problem.n_features >= MIN_ENTRIES:
            return Prepared(reducible, Scout(problem))
        return Prepared(reducible & False, None)

    def solve(
        self,
        problem: Problem,
        queries: np.ndarray,
        prepared: Any,
        callback: Callback | None = None,
    ) -> Answer:
        rows = enumerate(queries[:, None])
        return join_answers(
            [_Query(self, prepared, problem, q, y, callback).solve() for q, y in rows]
        )


class _Query:
    """One query on its way to a certified answer."""

    def __init__(
        self,
        solver: ConicSolver,
        prepared: Prepared,
        batch: Problem,
        row: int,
        query: np.ndarray,
        callback: Callback | None,
    ) -> None:
        self.solver, self.prepared, self.query, self.callback = solver, prepared, query, callback
        self.problem, self.is_shared = batch.take(row), not batch.varies
        self.free, (self.allowed,) = without_fixed_zeros(self.problem)
        self.working = self.allowed & ~prepared.reducible
        if prepared.scout:
            self.working[prepared.scout.suggest(batch.take([row]), query)] = True
        self.may_leave, self.spent = prepared.reducible, 0.0
        self.sizes: list[int] = []
        self.n_iter, self.passed = 0, False
        self.may_be_infeasible = True  # whether a solver's word for that is believed
        self.rank: tuple = ()  # of the best answer so far, ending in its objective
        self.best: Any = None
        self.warm: Any = None  # the last rough iterate, and its program

    def solve(self) -> Answer:
        """Solve, and where that is not accurate enough, solve again in the units of the answer."""
        zero = Point(self.free, self.query, zero_codes(self.problem, 1))
        self.units = Units.guess(zero, self.prepared.units if self.is_shared else {})
        self.may_be_infeasible = bool(zero.evaluated.infeasibility[0])
        tried: set[tuple[Units, bool]] = set()
        while (self.units, self.is_partial) not in tried and len(tried) < MAX_RESCALINGS:
            tried.add((self.units, self.is_partial))
            self.program = self.prepared.programs.get(self.units) or ScaledProgram(
                self.free, self.units
            )
            if self.is_shared and len(tried) == 1:
                self.prepared.programs[self.units] = self.program
            last = generate_columns(NONE, self._estimates, self._price)
            if self.passed or last.status in ("limit", "infeasible", "unbounded"):
                break
            units = self.units.of(Point(self.free, self.query, last.coef))
            if units.cost == self.units.cost:
                self.working |= self.allowed
            self.may_be_infeasible &= units == self.units  # poor units can make it look so
            self.units = units
        answer = self.best or last
        sizes = {"working_sets": self.sizes} if self.prepared.scout else {}
        return replace(
            answer, n_iter=self.n_iter, stats=[own | sizes for own in answer.stats or []]
        )

    @property
    def is_partial(self) -> bool:
        return bool((self.allowed & ~self.working).any())

    def _estimates(self, new: np.ndarray) -> Iterator[Answer]:
        self.working[new] = True
        share = self.working.sum() / max(self.allowed.sum(), 1)
        self.spent += (share**1.5 + ROUND) * (WARM if self.warm else 1)
        if self.spent > BUDGET or not share:
            self.working |= self.allowed
        self.sizes.append(int(self.working.sum()))
        keep = self.prepared.programs.get(self.units) is self.program and self.working.all()
        idle = self.prepared.idle[self.units] if keep else []
        try:
            program, method = idle.pop()
        except IndexError:
            shrink = self.solver.shrinks_rows and not self.working.all()
            program = Restricted(self.program, self.working, self.query if shrink else None)
            method = self.solver.load(program)
        before, partial = self.n_iter, self.is_partial
        start = self.warm and program.carried_over(*self.warm)
        self.warm = None
        for iterate in method(program.right_side(self.query), start, partial):
            (answer, multipliers), self.n_iter = program.answer(iterate), before + iterate.n_iter
            if answer.status == "unbounded" and has_no_negative_cost(self.problem):
                answer.status = "error"
            if answer.status == "infeasible" and not self.may_be_infeasible:
                answer.status = "error"
            if self.callback:
                self.callback(self.n_iter, answer.coef, answer.dual)
            if iterate.slack is not None:
                self.warm = program, iterate
            if answer.status != "running" or iterate.slack is not None:
                yield answer  # the judge would waste its time before the pricing is done
            if answer.status in ("optimal", "inaccurate"):
                self._judge(answer, multipliers)
            if self.passed or (self.best is answer and self._is_badly_scaled()):
                break
        idle.append((program, method))
        self.warm = None

    def _is_badly_scaled(self) -> bool:
        return 0 < abs(self.rank[-1]) < 1e-4 * self.units.cost

    def _judge(self, answer: Answer, multipliers: Multipliers) -> None:
        def verdict_on(coef: Any) -> Verdict:
            return judge(
                self.problem, self.query, coef, answer.dual, self.solver.tol, [multipliers]
            )

        verdict = verdict_on(answer.coef)
        # Where zero codes are optimal, or the optimum is zero, only exact zeros have a small gap.
        noise = self.solver.tol * (verdict.point.size[0] or 1.0)
        sizes = {
            b.name: np.abs(answer.coef[b.name]) * b.operator.norms for b in self.problem.blocks
        }
        is_zero = all(size.max(initial=0) <= noise for size in sizes.values())
        for least in [np.inf] if is_zero else [noise, np.inf] if verdict.gap[0] > 0.5 else []:
            cleaned = verdict_on(
                {name: x * (sizes[name] > least) for name, x in answer.coef.items()}
            )
            if cleaned.passed[0]:
                verdict, answer.coef, answer.exact_zeros = (
                    cleaned,
                    cleaned.point.coef,
                    least > noise,
                )
                break
        answer.dual, answer._bounds = verdict.dual, verdict.bound
        # Far from the optimum all gaps are near 1, and the objective tells more.
        error, objective = max(verdict.gap[0], verdict.infeasibility[0]), verdict.objective[0]
        rank = min(error, 0.5), verdict.infeasibility[0] > self.solver.tol, objective
        if self.best is None or rank <= self.rank:
            self.best, self.rank, self.passed = answer, rank, bool(verdict.passed[0])

    def _price(self, answer: Answer) -> np.ndarray:
        outside, size = self.allowed & ~self.working, self.working.sum()
        if not outside.any() or answer.status in ("limit", "unbounded"):
            return NONE
        if answer.status in ("infeasible", "error"):  # only the whole problem may say so
            direction = answer.dual if answer.dual.any() else self.query
            scores = np.abs(self.problem.dictionary.adjoint(direction))[0] + 1e-300
            return best(scores * outside, 2 * size + 10)
        point = Point(self.problem, self.query, answer.coef)
        scores, violated = violations(point, answer.dual, outside, answer.status == "running")
        if not violated:
            return NONE
        new = best(scores * outside, max(MIN_GROWTH, int(size * GROWTH)))
        if size + len(new) > CROWDED:  # each atom may leave only once, so that the search ends
            leaving = self.working & self.may_leave & (scores == 0)
            self.working, self.may_leave = self.working & ~leaving, self.may_leave & ~leaving
        return new
