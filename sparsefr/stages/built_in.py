"""Models that take several solves. Each wraps any model, and goes wherever a model goes."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ..certificate.solution import Solution
from ..data.pixels import as_shape, is_count
from ..errors import ModelError
from ..kernels.rows import lengths
from ..modeling.context import Training, require_picture
from ..modeling.model import Model
from ..solvers.base import Solver
from .plans import Adjustment, Plan, Posed, Single, Stage, formula_of_steps, make_plan, models_in
from .registry import declare


class Refit(Stage):
    """Solve `screen`, keep each class that has a nonzero coefficient, and solve `refit` on those.

    The codes and the scores are the refit's, and the SCI is the screen's. If the screen keeps no
    class, the refit gets them all.
    """

    def __init__(self, screen: Any, refit: Any) -> None:
        self.screen, self.refit = declare(screen), declare(refit)

    def models(self) -> list[Model]:
        return models_in(self.screen) + models_in(self.refit)

    def formula(self, latex: bool = False) -> str:
        return formula_of_steps(
            [("screen", self.screen), ("refit on the classes used", self.refit)], latex
        )

    def plan(self, training: Training, solver: Solver, adjustment: Adjustment) -> Plan:
        narrowed = replace(adjustment, classes=np.ones((1, len(training.classes)), dtype=bool))
        screen = make_plan(self.screen, training, solver, adjustment)
        return _RefitPlan(training, screen, make_plan(self.refit, training, solver, narrowed))


@dataclass
class _RefitPlan(Plan):
    training: Training
    screen: Plan
    refit: Plan

    def _screen(self, queries: np.ndarray, adjustment: Adjustment) -> tuple[Solution, Adjustment]:
        screened = self.screen.solve(queries, adjustment)
        used = self.screen.classes_used(screened)
        used |= ~used.any(axis=1, keepdims=True)
        if adjustment.classes is not None:
            used &= adjustment.classes
        return screened, replace(adjustment, classes=used)

    def solve(self, queries: np.ndarray, adjustment: Adjustment) -> Solution:
        screened, narrowed = self._screen(queries, adjustment)
        return replace(self.refit.solve(queries, narrowed).after([screened]), sci=screened.sci)

    def pose(self, queries: np.ndarray, adjustment: Adjustment) -> Iterator[Posed]:
        yield from self.screen.pose(queries, adjustment)
        yield from self.refit.pose(queries, self._screen(queries, adjustment)[1])

    def classes_used(self, solution: Solution) -> np.ndarray:
        return self.refit.classes_used(replace(solution, stages=solution.stages[1:]))

    def singles(self) -> list[Single]:
        return self.screen.singles() + self.refit.singles()


class Reweight(Stage):
    """Solve `model` for several rounds with the loss on √w ∘ r, so that outliers cease to count.

    By default wᵢ = 1 / (1 + exp(μ(rᵢ² − δ))), where δ is the `quantile` of r² and μ = 8/δ (Yang,
    Zhang, Yang and Zhang 2011). `weights` replaces that by any function from residuals, one a row,
    to their weights. The first residual is the query minus the mean training sample.

    Two options serve queries that are mostly outliers. With `last_quantile`, the quantile falls to
    that in equal steps, but not so that √δ drops below 0.15 of the query's root mean square, which
    spares clean queries. `momentum` weighs by r + momentum · (r − the round before's r).
    """

    def __init__(
        self,
        model: Any,
        rounds: int = 10,
        quantile: float = 0.8,
        weights: Callable[[np.ndarray], np.ndarray] | None = None,
        *,
        last_quantile: float | None = None,
        momentum: float = 0.0,
    ) -> None:
        if not is_count(rounds):
            raise ModelError(f"Reweight needs a whole number of rounds ≥ 1, not {rounds!r}.")
        last_quantile = quantile if last_quantile is None else last_quantile
        for share in (quantile, last_quantile):
            if not isinstance(share, int | float | np.number) or not 0 < share <= 1:
                raise ModelError(f"Reweight needs a quantile above 0 and up to 1, not {share!r}.")
        if not isinstance(momentum, int | float | np.number) or not 0 <= momentum < 1:
            raise ModelError(f"Reweight needs a momentum from 0 to below 1, not {momentum!r}.")
        self.model, self.rounds, self.weights = declare(model), rounds, weights
        self.quantiles = np.linspace(quantile, last_quantile, rounds)
        self.momentum = momentum

    def weigh(self, queries: np.ndarray, residuals: np.ndarray, number: int) -> np.ndarray:
        """The weights for the round with this number, counted from 0."""
        if self.weights is not None:
            return self.weights(residuals)
        squares = residuals**2
        floor = 1e-6 * squares.mean(axis=1, keepdims=True) + 1e-300  # a perfect fit has δ = 0
        wide, narrow = np.quantile(squares, self.quantiles[[0, number]], axis=1, keepdims=True)
        ordinary = 0.15**2 * np.mean(queries**2, axis=1, keepdims=True)
        delta = np.maximum(np.maximum(narrow, np.minimum(wide, ordinary)), floor)
        return 1 / (1 + np.exp(np.minimum(8 * (squares / delta - 1), 700)))

    def models(self) -> list[Model]:
        return models_in(self.model)

    def formula(self, latex: bool = False) -> str:
        return formula_of_steps(
            [(f"{self.rounds} rounds, each weighing r anew", self.model)], latex
        )

    def plan(self, training: Training, solver: Solver, adjustment: Adjustment) -> Plan:
        size = training.samples.shape[1]
        inner = make_plan(
            self.model, training, solver, replace(adjustment, pixels=np.ones((1, size)))
        )
        mean = training.scale(training.samples).mean(axis=0) if len(training.samples) else 0.0
        return _ReweightPlan(training, self, inner, mean)


@dataclass
class _ReweightPlan(Plan):
    training: Training
    stage: Reweight
    inner: Plan
    mean: Any

    def _weighed(
        self, queries: np.ndarray, adjustment: Adjustment, done: list[Solution]
    ) -> Adjustment:
        """What to ask of the round that follows those `done`."""
        residuals = done[-1].residual if done else queries - self.mean
        if len(done) > 1:
            residuals = residuals + self.stage.momentum * (residuals - done[-2].residual)
        missing, weights = self.training.missing, np.zeros_like(residuals)
        seen = np.ones(residuals.shape[1], dtype=bool) if missing is None else ~missing
        if seen.any():
            weights[:, seen] = self.stage.weigh(queries[:, seen], residuals[:, seen], len(done))
        if not np.all((weights >= 0) & (weights < np.inf)):
            raise ModelError("The weights of Reweight must be finite and ≥ 0.")
        outer = 1.0 if adjustment.pixels is None else adjustment.pixels
        return replace(adjustment, pixels=weights * outer, guess=done[-1].dual if done else None)

    def solve(self, queries: np.ndarray, adjustment: Adjustment) -> Solution:
        done: list[Solution] = []
        for _ in range(self.stage.rounds):
            done.append(self.inner.solve(queries, self._weighed(queries, adjustment, done)))
        return done[-1].after(done[:-1])

    def pose(self, queries: np.ndarray, adjustment: Adjustment) -> Iterator[Posed]:
        done: list[Solution] = []
        for left in reversed(range(self.stage.rounds)):
            weighed = self._weighed(queries, adjustment, done)
            yield from self.inner.pose(queries, weighed)
            if left:
                done.append(self.inner.solve(queries, weighed))

    def classes_used(self, solution: Solution) -> np.ndarray:
        own = solution.stages[self.stage.rounds - 1 :]
        return self.inner.classes_used(replace(solution, stages=own))

    def singles(self) -> list[Single]:
        return self.inner.singles()


class Vote(Stage):
    """Solve `model` on each tile of a `grid` of (rows, columns), and let the tiles vote.

    Each tile has its own dictionaries and its own scaling. Ties go to the best summed score, which
    under the default rule is the least summed residual. A tile that is all zeros has no vote. The
    tiles' codes stand side by side, their parts are put together, and the SCI is their mean.
    """

    def __init__(self, model: Any, grid: tuple[int, int] = (4, 2)) -> None:
        self.model, self.grid = declare(model), as_shape(grid, "grid")

    def models(self) -> list[Model]:
        return models_in(self.model)

    def formula(self, latex: bool = False) -> str:
        return formula_of_steps(
            [("vote among {} by {} tiles".format(*self.grid), self.model)], latex
        )

    def plan(self, training: Training, solver: Solver, adjustment: Adjustment) -> Plan:
        shape = require_picture(training.image_shape, "Vote")
        if shape[0] < self.grid[0] or shape[1] < self.grid[1]:
            raise ModelError(f"Vote cannot cut a picture of {shape} into a grid of {self.grid}.")
        tiles = []
        for rows in np.array_split(np.arange(shape[0]), self.grid[0]):
            for columns in np.array_split(np.arange(shape[1]), self.grid[1]):
                inside = np.zeros(shape[0] * shape[1], dtype=bool)
                inside.reshape(shape)[np.ix_(rows, columns)] = True
                cropped = training.crop(inside, (len(rows), len(columns)))
                plan = make_plan(self.model, cropped, solver, _on_tile(adjustment, inside))
                tiles.append((inside, plan))
        return _VotePlan(training, tiles)


def _on_tile(adjustment: Adjustment, inside: np.ndarray) -> Adjustment:
    if adjustment.pixels is None:
        return adjustment
    return replace(adjustment, pixels=adjustment.pixels.compress(inside, 1), guess=None)


@dataclass
class _VotePlan(Plan):
    training: Training
    tiles: list[tuple[np.ndarray, Plan]]

    def _cut(self, queries: np.ndarray, adjustment: Adjustment) -> Iterator[tuple]:
        for inside, plan in self.tiles:
            piece = self.training.scale(queries.compress(inside, axis=1))
            yield plan, piece, _on_tile(adjustment, inside)

    def solve(self, queries: np.ndarray, adjustment: Adjustment) -> Solution:
        solved = [plan.solve(*given) for plan, *given in self._cut(queries, adjustment)]
        if solved[0].scores is None:
            raise ModelError("Vote needs atoms with labels, such as those of Gallery.")
        sizes = np.array([lengths(queries[:, inside]) for inside, _ in self.tiles])
        voting, all_scores = sizes > 0, np.array([tile.scores for tile in solved])
        winners = all_scores.argmax(axis=2)[:, :, None] == np.arange(all_scores.shape[2])
        summed = np.sum(all_scores, axis=0, where=voting[:, :, None])
        rank = (-summed).argsort(axis=1, kind="stable").argsort(axis=1)
        scores = np.sum(winners & voting[:, :, None], axis=0) - rank / summed.shape[1]
        units = sizes if self.training.normalize else np.ones_like(sizes)

        def assembled(pieces: list[np.ndarray], factors: np.ndarray = units) -> np.ndarray:
            whole = np.empty_like(queries)
            for (inside, _), piece, factor in zip(self.tiles, pieces, factors, strict=True):
                whole[:, inside] = piece * factor[:, None]
            return whole

        names = solved[0].coef
        return replace(
            solved[-1].after(solved[:-1]),
            coef={name: np.hstack([tile.coef[name] for tile in solved]) for name in names},
            support={name: np.hstack([tile.support[name] for tile in solved]) for name in names},
            parts={name: assembled([tile.parts[name] for tile in solved]) for name in names},
            residual=assembled([tile.residual for tile in solved]),
            dual=assembled([tile.dual for tile in solved], np.ones_like(sizes)),
            objective=np.sum([tile.objective for tile in solved], axis=0),
            scores=scores,
            predictions=self.training.classes[scores.argmax(axis=1)],
            sci=np.sum([tile.sci for tile in solved], axis=0) / np.maximum(voting.sum(axis=0), 1),
            stages=solved,
        )

    def pose(self, queries: np.ndarray, adjustment: Adjustment) -> Iterator[Posed]:
        for plan, *given in self._cut(queries, adjustment):
            yield from plan.pose(*given)

    def classes_used(self, solution: Solution) -> np.ndarray:
        pairs = zip(self.tiles, solution.stages, strict=True)
        return np.any([plan.classes_used(tile) for (_, plan), tile in pairs], axis=0)

    def singles(self) -> list[Single]:
        return [single for _, plan in self.tiles for single in plan.singles()]
