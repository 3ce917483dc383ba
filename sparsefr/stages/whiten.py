"""Whiten: a stage that discounts the ways in which the samples of one class differ."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import scipy.linalg

from ..certificate.solution import Solution
from ..errors import ModelError
from ..kernels.rows import lengths
from ..modeling.context import Training
from ..modeling.dictionaries import class_means
from ..modeling.model import Model
from ..solvers.base import Solver
from .plans import Adjustment, Plan, Posed, Single, Stage, formula_of_steps, make_plan, models_in
from .registry import declare


class Whiten(Stage):
    """Solve `model` on x ↦ C^(−½) x, projected on the span of the whitened class means.

    C = Σᵢ (tᵢ − mᵢ)(tᵢ − mᵢ)ᵀ + between · Σᵢ mᵢmᵢᵀ + shrinkage · s · I, where mᵢ is the mean of
    the class of sample tᵢ, and s is the mean of ‖tᵢ‖². So what varies within any class, such as
    light or a scarf, counts for little in all. The second sum discounts what the classes have in
    common, which also works with one sample a class.

    The codes, objective and certificate are those of the whitened problem, which has at most one
    row for each class. The parts and the residual are carried back, and add up to the query.
    This is a stage, not a transformer, so that `sci_threshold` learns C anew without the classes
    that play the strangers.
    """

    def __init__(self, model: Any, shrinkage: float = 0.01, between: float = 0.03) -> None:
        if not isinstance(shrinkage, int | float | np.number) or not 0 < shrinkage < np.inf:
            raise ModelError(f"Whiten needs a positive shrinkage, not {shrinkage!r}.")
        if not isinstance(between, int | float | np.number) or not 0 <= between <= 1:
            raise ModelError(f"Whiten needs `between` from 0 to 1, not {between!r}.")
        self.model = declare(model)
        self.shrinkage, self.between = float(shrinkage), float(between)

    def models(self) -> list[Model]:
        return models_in(self.model)

    def formula(self, latex: bool = False) -> str:
        return formula_of_steps([("whiten by the scatter within classes", self.model)], latex)

    def plan(self, training: Training, solver: Solver, adjustment: Adjustment) -> Plan:
        if not len(training.samples):
            raise ModelError("Whiten learns from training data. Use sf.Classifier(model).fit.")
        if adjustment.pixels is not None:
            raise ModelError("Whiten mixes the pixels, so it cannot go inside Reweight.")
        samples = training.samples
        means, _, numbers = class_means(samples, training.labels)
        wide = len(means) < samples.shape[1]
        basis = np.linalg.qr(means.T)[0] if wide else np.eye(samples.shape[1])
        solved = self._divide(basis, samples, means, numbers)
        root = scipy.linalg.cholesky(basis.T @ solved, lower=True)
        forward, back = (
            scipy.linalg.solve_triangular(root, m.T, lower=True) for m in (solved, basis)
        )
        whitened = Training(
            samples @ forward.T,
            training.labels,
            normalize=training.normalize,
            transform=lambda rows: training.transform(rows) @ forward.T,
        )
        inner = make_plan(self.model, whitened, solver, adjustment)
        return _WhitenPlan(training, inner, forward, back)

    def _divide(
        self, columns: np.ndarray, samples: np.ndarray, means: np.ndarray, numbers: np.ndarray
    ) -> np.ndarray:
        """C⁻¹ columns, through the smaller of the systems over features and over samples."""
        ridge = self.shrinkage * (np.mean(lengths(samples) ** 2) or 1.0)
        spread = means[numbers]
        spread *= np.sqrt(self.between) - 1
        spread += samples  # C = spreadᵀ spread + ridge · I
        if len(spread) >= spread.shape[1]:
            return _solve_shifted(spread.T @ spread, ridge, columns)
        inside = _solve_shifted(spread @ spread.T, ridge, spread @ columns)
        return (columns - spread.T @ inside) / ridge


def _solve_shifted(gram: np.ndarray, ridge: float, columns: np.ndarray) -> np.ndarray:
    gram[np.diag_indices_from(gram)] += ridge
    return scipy.linalg.cho_solve(scipy.linalg.cho_factor(gram.T, overwrite_a=True), columns)


@dataclass
class _WhitenPlan(Plan):
    training: Training
    inner: Plan
    forward: np.ndarray
    back: np.ndarray  # undoes `forward` on the span of the class means

    def solve(self, queries: np.ndarray, adjustment: Adjustment) -> Solution:
        whitened = queries @ self.forward.T
        solution = self.inner.solve(self.training.scale(whitened), adjustment)
        units = lengths(whitened)[:, None] if self.training.normalize else 1.0
        parts = {name: units * part @ self.back for name, part in solution.parts.items()}
        return replace(
            solution,
            parts=parts,
            residual=queries - sum(parts.values()),
            dual=solution.dual @ self.forward,
        )

    def pose(self, queries: np.ndarray, adjustment: Adjustment) -> Iterator[Posed]:
        return self.inner.pose(self.training.scale(queries @ self.forward.T), adjustment)

    def classes_used(self, solution: Solution) -> np.ndarray:
        return self.inner.classes_used(solution)

    def singles(self) -> list[Single]:
        return self.inner.singles()
