"""admm: for any model whose terms have a prox."""

from dataclasses import dataclass
from itertools import count

import numpy as np

from ..certificate.judge import Verdict, judge
from ..kernels.rows import lengths
from ..modeling.bound import BoundModel
from .base import Answer, Solver, first_refused, join_answers
from .splitting import Splitting, is_too_large, pieces, terms_of

RELAXATION = 1.85
CHECK_EVERY = 10  # steps
EPOCH_GROWTH = 1.25
BATCH_ENTRIES = 2**19  # in each of a dozen arrays
MAX_RATIO = 1e8  # between the two sides' stiffness


@dataclass(frozen=True)
class ADMM(Solver):
    """Alternates each term's prox with a projection onto y = Σ D x + r, for many queries at once.

    Sums of terms and `term.of(map)` are split, so only their pieces need a prox. A query is done
    when its gap is certified. In a model with no certificate, it is done when its primal and dual
    residuals, and an estimate of its gap, are within tol / 5.
    """

    tol: float = 1e-4
    max_iter: int = 20_000
    trace: bool = False

    name = "admm"

    def objection(self, model: BoundModel) -> str | None:
        accepted = [all(piece.has_prox for piece, _ in pieces(term)) for term in model.terms]
        if refusal := first_refused(model, accepted):
            return refusal if model.couplings else refusal + ", which has no prox"
        if not len(model.atoms):
            return "it needs atoms"
        return "there are too many atoms for a split penalty" if is_too_large(model) else None

    def prepare(self, model: BoundModel) -> Splitting:
        return Splitting(model)

    def solve(self, model: BoundModel, queries: np.ndarray, prepared: Splitting) -> Answer:
        n_batches = min(len(queries), 1 + len(queries) * prepared.size // BATCH_ENTRIES)
        batches = np.array_split(np.arange(len(queries)), n_batches)
        return join_answers([self._solve(model.take(b), queries[b], prepared) for b in batches])

    def _solve(self, model: BoundModel, queries: np.ndarray, splitting: Splitting) -> Answer:
        coef, dual = model.zeros(len(queries)), np.zeros_like(queries)
        status, n_iter = np.empty(len(queries), dtype=object), np.zeros(len(queries), dtype=int)
        rows, batch, epoch_end = np.arange(len(queries)), _Batch(model, queries, splitting), 0.0
        # Events fall on fixed steps, so a query's path does not depend on the rest of its batch.
        for check in count(1):
            steps = min(check * CHECK_EVERY, self.max_iter)
            batch.advance(steps - (check - 1) * CHECK_EVERY)
            if steps >= epoch_end:
                batch.restart_from_mean()
            codes, duals, claims = batch.assess(self.tol)
            if check == 20:  # such queries would never finish
                claims[batch.model.out_of_reach(batch.queries, self.tol)] = "infeasible"
            if steps == self.max_iter:
                claims[:] = "limit"
            for name, code in codes.items():
                coef[name][rows] = code
            dual[rows], status[rows], n_iter[rows] = duals, claims, steps
            running = claims == "running"
            if not running.any():
                break
            if not running.all():
                rows = rows[running]
                batch.keep(running)
            if steps >= epoch_end:
                batch.retune()
                epoch_end = steps * EPOCH_GROWTH
        return Answer(coef, dual, status, n_iter, [{} for _ in queries])


class _Batch:
    """The queries under way, a row each, in Douglas-Rachford form.

    The state is v = z + λ / ρ, for copies z and their multipliers λ. A query has one stiffness ρ
    for its codes and one for its pixels. From v follow z by the prox, and w, the copies that agree.
    """

    def __init__(self, model: BoundModel, queries: np.ndarray, splitting: Splitting) -> None:
        self.model, self.splitting, self.terms = model, splitting, terms_of(model)
        self.queries, self.lifted = queries, splitting.lift(queries)
        self.rho = self._first_stiffness()
        self.v, self.total, self.old_z, self.old_lambda = np.zeros(
            (4, len(queries), splitting.size)
        )
        self.z, self.w = self._evaluate(self.v)
        self.age = 0
        self.repair_below = np.full(len(queries), 10.0)  # in units of tol

    def _first_stiffness(self) -> np.ndarray:
        """Each side's curvature, as seen at a vector as long as the query."""
        size = lengths(self.queries)[:, None]
        size[size == 0] = 1
        rho = np.zeros((len(size), 2))
        for term, (_, where, scale) in zip(self.terms, self.splitting.copies, strict=True):
            probe = np.random.default_rng(0).random(where.stop - where.start)
            with np.errstate(all="ignore"):
                cost = term.value(probe / np.linalg.norm(probe) * size / scale)
            side = int(where.start >= self.splitting.cut)
            rho[:, side] += 2 * np.where(np.isfinite(cost), np.abs(cost), 0) / size[:, 0] ** 2
        rho = np.where(rho > 0, rho, rho[:, ::-1])
        return _balanced(np.where(rho > 0, rho, 1.0))

    def _evaluate(self, v: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        z = self.splitting.prox(self.terms, v, 1 / self.rho)
        return z, self.splitting.project(2 * z - v, self.rho[:, 1:] / self.rho[:, :1], self.lifted)

    def _squares(self, copies: np.ndarray) -> np.ndarray:
        """The squared length of each side."""
        sides = np.hsplit(copies, [self.splitting.cut])
        return np.column_stack([np.vecdot(side, side) for side in sides])

    def _energy(self, copies: np.ndarray) -> np.ndarray:
        return np.vecdot(self.rho, self._squares(copies))

    def _spread(self, sides: np.ndarray) -> np.ndarray:
        cut, size = self.splitting.cut, self.splitting.size
        return np.repeat(sides, [cut, size - cut], axis=1)

    def advance(self, steps: int) -> None:
        for _ in range(steps):
            self.v += RELAXATION * (self.w - self.z)
            self.total += self.v
            self.z, self.w = self._evaluate(self.v)
        self.age += steps

    def restart_from_mean(self) -> None:
        """Go to the epoch's mean if it is nearer a fixed point. In an LP, iterates circle."""
        mean = self.total / max(self.age, 1)
        z, w = self._evaluate(mean)
        better = self._energy(w - z) < self._energy(self.w - self.z)
        self.v[better], self.z[better], self.w[better] = mean[better], z[better], w[better]
        self.total[:], self.age = 0, 0

    def retune(self) -> None:
        """Move ρ towards how far λ went in this epoch for each unit that z went."""
        multipliers = self._spread(self.rho) * (self.v - self.z)
        noise = 1e-24 * self._energy(self.v)[:, None] / self.rho + 1e-300
        went = self._squares(self.z - self.old_z) + noise
        pushed = self._squares((multipliers - self.old_lambda) / self._spread(self.rho)) + noise
        self.rho = _balanced(self.rho * np.clip((pushed / went) ** 0.25, 0.1, 10))
        self.old_z, self.old_lambda = self.z, multipliers
        self.v = self.z + multipliers / self._spread(self.rho)
        self.z, self.w = self._evaluate(self.v)

    def assess(self, tol: float) -> tuple[dict[str, np.ndarray], np.ndarray, np.ndarray]:
        """The codes, the duals, and "optimal", "error" or "running" for each query."""
        model, splitting, z = self.model, self.splitting, self.z
        coef = splitting.codes(model, self.queries, z)
        # The projection's multipliers, unlike those of the prox, all come from one dual.
        dual = self.rho[:, 1:] * ((self.w + self.v - 2 * z)[:, splitting.cut :] @ splitting.last)
        primal, force = self._energy(z), self._energy(self.v - z)
        scale = np.maximum(np.minimum(primal, force), 1e-6 * np.maximum(primal, force)) + 1e-300
        error = np.sqrt(self._energy(self.w - z) / scale) / tol

        passed = np.full(len(z), False)
        if model.has_certificate:
            passed = _done(model, judge(model, self.queries, coef, dual, tol, thorough=False), tol)
        # Repairs cost far more than steps, so each try waits for the error to fall further.
        threshold = self.repair_below if model.has_certificate else 0.2
        rows = np.flatnonzero(~passed & (error <= threshold))
        if len(rows):
            some = {name: code[rows] for name, code in coef.items()}
            verdict = judge(model.take(rows), self.queries[rows], some, dual[rows], tol)
            passed[rows], dual[rows] = _done(model.take(rows), verdict, tol), verdict.dual
            if not model.has_certificate:
                apart = np.abs(verdict.objective - self._lagrangian()[rows])
                passed[rows] &= (apart <= tol / 5 * verdict.objective) | (error[rows] <= 0.01)
            self.repair_below[rows] = error[rows] / 3
        claims = np.where(passed, "optimal", np.where(np.isnan(error), "error", "running"))
        return coef, dual, claims.astype(object)

    def _lagrangian(self) -> np.ndarray:
        """Σ f(z) + λᵀ(w − z), which would be at most the optimum if w were optimal."""
        total = np.vecdot(self._spread(self.rho) * (self.v - self.z), self.w - self.z)
        for term, (_, where, scale) in zip(self.terms, self.splitting.copies, strict=True):
            total += term.value(self.z[:, where] / scale)
        return total

    def keep(self, rows: np.ndarray) -> None:
        for name, value in vars(self).items():
            if isinstance(value, np.ndarray):
                setattr(self, name, value[rows])
        self.model = self.model.take(rows)
        self.terms = terms_of(self.model)


def _done(model: BoundModel, verdict: Verdict, tol: float) -> np.ndarray:
    """Passed, and not by breaking the loss's constraint, which buys up to ‖u‖ for each unit."""
    if not model.has_certificate:
        return verdict.passed
    bought = lengths(verdict.dual) * model.loss.violation(verdict.residual)
    return verdict.passed & (bought <= tol * np.abs(verdict.objective))


def _balanced(rho: np.ndarray) -> np.ndarray:
    """Keep the two sides within MAX_RATIO, by moving the one that pixels have."""
    codes, pixels = rho.T
    return np.column_stack([codes, np.clip(pixels, codes / MAX_RATIO, codes * MAX_RATIO)])
