"""Whiten: a stage that discounts the ways in which the samples of one class differ."""

from dataclasses import replace
from typing import Any

import numpy as np
import scipy.linalg

from ..certificate.solution import Solution
from ..errors import ModelError
from ..kernels.rows import lengths
from ..modeling.context import Training
from ..modeling.dictionaries import class_means
from .base import Solve, Stage, Step, require_number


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

    titles = ("whiten by the scatter within classes",)

    def __init__(self, model: Any, shrinkage: float = 0.01, between: float = 0.03) -> None:
        require_number(shrinkage, lambda s: 0 < s < np.inf, "Whiten needs a positive shrinkage")
        require_number(between, lambda b: 0 <= b <= 1, "Whiten needs `between` from 0 to 1")
        super().__init__(model)
        self.model, self.shrinkage, self.between = self.models[0], float(shrinkage), float(between)

    def steps(self, training: Training) -> list[Step]:
        if not len(training.samples):
            raise ModelError("Whiten learns from training data. Use sf.Classifier(model).fit.")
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
        self.forward, self.back = forward, back  # one undoes the other on the class means' span
        return [Step(self.model, whitened)]

    def run(self, solve: Solve, queries: np.ndarray) -> Solution:
        whitened = queries @ self.forward.T
        units = lengths(whitened)[:, None] if self.training.normalize else 1.0

        def carried_back(solution: Solution) -> Solution:
            parts = {name: units * part @ self.back for name, part in solution.parts.items()}
            return replace(
                solution,
                parts=parts,
                residual=queries - sum(parts.values()),
                dual=solution.dual @ self.forward,
                stages=[carried_back(stage) for stage in solution.stages],
            )

        return carried_back(solve(0, self.training.scale(whitened)))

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
