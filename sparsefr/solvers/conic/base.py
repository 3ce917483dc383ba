"""What the conic back ends share: units, working sets, and going on until the judge is satisfied."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from ...certificate.answer import Answer, join_answers, zero_codes
from ...certificate.judge import Verdict, judge
from ...certificate.point import Point
from ...certificate.support import has_prox, proximal_step
from ...cones.program import Iterate
from ...modeling.problem import Problem, parts
from ..base import Callback, Solver
from ..forms import can_be_sparse, without_fixed_zeros
from ..working_set import NONE, best, generate_columns
from .program import Restricted, ScaledProgram, Units
from .scout import Scout

# Below either size, a working set costs more to set up than it saves.
MIN_ATOMS, MIN_ENTRIES = 100, 15_000
# The cost model: a solve on a share s of the atoms costs s^1.5 + ROUND of one on them all.
ROUND, BUDGET = 0.02, 0.6
MAX_RESCALINGS = 5

# From the right-hand side, and whether early estimates are of use, to ever better iterates.
Method = Callable[[np.ndarray, bool], Iterator[Iterate]]


@dataclass
class Prepared:
    reducible: np.ndarray  # marks the atoms that may stay out of a working set
    scout: Scout | None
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
        reducible = stack.join(
            {
                name: can_be_sparse(free.terms[name]) or bool(problem.couplings)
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
        self.sizes: list[int] = []
        self.n_iter, self.error, self.passed = 0, np.inf, False
        self.best: Any = None

    def solve(self) -> Answer:
        """Solve, and where that is not accurate enough, solve again in the units of the answer."""
        self.units = Units.guess(Point(self.problem, self.query, zero_codes(self.problem, 1)))
        tried = set()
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
            units = self.units.of(Point(self.problem, self.query, last.coef))
            if units.cost == self.units.cost:
                self.working |= self.allowed
            self.units = units
        answer = self.best or last
        sizes = {"working_sets": self.sizes} if self.prepared.scout else {}
        return replace(answer, n_iter=self.n_iter, stats=[answer.stats[0] | sizes])

    @property
    def is_partial(self) -> bool:
        return bool((self.allowed & ~self.working).any())

    def _estimates(self, new: np.ndarray) -> Iterator[Answer]:
        self.working[new] = True
        shares = np.array([*self.sizes, self.working.sum()]) / max(self.allowed.sum(), 1)
        if np.sum(shares**1.5 + ROUND) > BUDGET or not self.working.any():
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
        for iterate in method(program.right_side(self.query), partial or bool(self.callback)):
            answer, self.n_iter = program.answer(iterate), before + iterate.n_iter
            if self.callback:
                self.callback(self.n_iter, answer.coef, answer.dual)
            if answer.status in ("optimal", "inaccurate"):
                self._judge(answer)
            if answer.status != "running" or (partial and iterate.stats.get("is_ready")):
                yield answer
            if self.passed or (self.best is answer and self._is_badly_scaled() and not partial):
                break
        idle.append((program, method))

    def _is_badly_scaled(self) -> bool:
        return 0 < abs(self.objective) < 1e-4 * self.units.cost

    def _judge(self, answer: Answer) -> None:
        def verdict_on(coef: Any) -> Verdict:
            given = answer._multipliers
            return judge(self.problem, self.query, coef, answer.dual, self.solver.tol, given)

        verdict = verdict_on(answer.coef)
        # Where zero codes are optimal, or the optimum is zero, only exact zeros have a small gap.
        noise = self.solver.tol * (verdict.point.size[0] or 1.0)
        large = {
            b.name: np.abs(answer.coef[b.name]) * b.operator.norms > noise
            for b in self.problem.blocks
        }
        is_zero = not any(marks.any() for marks in large.values())
        if is_zero or verdict.gap[0] > 0.5:
            cleaned = verdict_on({name: x * large[name] for name, x in answer.coef.items()})
            if cleaned.passed[0]:
                verdict, answer.coef, answer.exact_zeros = cleaned, cleaned.point.coef, is_zero
        answer.dual, answer._multipliers = verdict.dual, verdict.multipliers
        error = max(verdict.gap[0], verdict.infeasibility[0])
        if error <= self.error:
            self.best, self.error, self.passed = answer, error, bool(verdict.passed[0])
            self.objective = verdict.objective[0]

    def _price(self, answer: Answer) -> np.ndarray:
        """The atoms outside the working set that a proximal gradient step moves from zero."""
        outside, stack, size = (
            self.allowed & ~self.working,
            self.problem.dictionary,
            self.working.sum(),
        )
        if self.passed or not outside.any() or answer.status in ("limit", "unbounded"):
            return NONE
        if answer.status in ("infeasible", "error"):  # only the whole problem may say so
            direction = answer.dual if answer.dual.any() else self.query
            return best((np.abs(stack.adjoint(direction))[0] + 1e-300) * outside, 2 * size + 10)
        point, early = Point(self.problem, self.query, answer.coef), answer.status == "running"
        moves = dict.fromkeys(stack.slices, 0.0)
        violated = False
        for part in parts(self.problem):
            names = part.sizes.keys() & moves.keys()
            if names:
                gain = NEAR if has_prox(part) else NEAR_NUMERIC
                step = proximal_step(point, part, answer.dual * gain, 1e-6 if early else 1e-10)
                floor = 0 if has_prox(part) else 1e-4 if early else 1e-8
                moves |= {n: np.abs(step[n]) / point.scales[n] - floor for n in names}
                if has_prox(part):
                    exact = proximal_step(point, part, answer.dual * (1 - self.solver.tol / 10))
                    violated |= any(exact[n][0, outside[stack.slices[n]]].any() for n in names)
                else:
                    violated = True
        return best(stack.join(moves)[0] * outside, max(GROW, size // 2)) if violated else NONE


NEAR, NEAR_NUMERIC, GROW = 1.15, 1.0, 30
