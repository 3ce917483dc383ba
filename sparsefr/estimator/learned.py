"""Learned: a small dictionary for each class, fitted to its samples."""

from typing import Any

import numpy as np

from ..data.pixels import is_count
from ..kernels.rows import lengths, unit_rows
from ..modeling.context import Training
from ..modeling.dictionaries import Atoms, Built, Dictionary
from ..modeling.model import Model
from ..modeling.term import Term
from ..solvers.auto import Auto, set_up
from ..stages.base import require_number

MOMENTUM = 0.8
SWEEPS = 3  # over the atoms, in each update


class Learned(Dictionary):
    """D: for each class, the `n_atoms` atoms that code its samples best (dictionary learning).

        minimize Σᵢ ½‖tᵢ − Dxᵢ‖² + penalty(xᵢ)  subject to  ‖dⱼ‖₂ = 1

    Each of the `rounds` codes all samples, and then updates the atoms by block coordinate descent.
    The problem is not convex, so the atoms depend on the start, which is `n_atoms` samples drawn
    with `random_state`. A class with no more samples than that keeps its samples.
    """

    def __init__(
        self,
        penalty: Term | None,
        n_atoms: int,
        *,
        rounds: int = 20,
        random_state: Any = 0,
        name: str | None = None,
    ) -> None:
        require_number(n_atoms, is_count, "Learned needs a whole number of atoms ≥ 1")
        require_number(rounds, is_count, "Learned needs a whole number of rounds ≥ 1")
        super().__init__(penalty, name=name)
        self.n_atoms, self.rounds, self.random_state = n_atoms, rounds, random_state

    def atoms(self, training: Training) -> Built:
        samples, classes = training.scale(training.samples), training.classes
        learned = [self._learn(samples[training.labels == label]) for label in classes]
        return np.vstack(learned), np.repeat(classes, [len(atoms) for atoms in learned])

    def _learn(self, samples: np.ndarray) -> np.ndarray:
        if len(samples) <= self.n_atoms:
            return unit_rows(samples)
        rng = np.random.default_rng(self.random_state)
        atoms = ahead = unit_rows(rng.choice(samples, self.n_atoms, replace=False))
        least = np.inf
        for _ in range(self.rounds):
            model = Model(Atoms(ahead, self.penalty, np.zeros(len(atoms), dtype=int)))
            problem = model.bind().for_queries(samples)
            coded = set_up(problem, Auto(1e-4))[0].solve(problem, samples)
            objective, before = coded.objective.sum(), atoms
            if objective > least and ahead is not atoms:  # the momentum overshot
                ahead = atoms
                continue
            atoms, least = _updated(ahead, coded.coef["atoms"], samples, coded.residual), objective
            ahead = unit_rows(atoms + MOMENTUM * (atoms - before))
        return atoms


def _updated(
    atoms: np.ndarray, codes: np.ndarray, samples: np.ndarray, residuals: np.ndarray
) -> np.ndarray:
    """Unit atoms that fit better with these codes. Unused ones become the worst-fitted samples."""
    atoms, gram, targets = atoms.copy(), codes.T @ codes, codes.T @ samples
    used = gram.diagonal() > 0
    np.fill_diagonal(gram, 0)
    for j in np.tile(np.flatnonzero(used), SWEEPS).tolist():
        direction = targets[j] - gram[j] @ atoms
        atoms[j] = direction / (np.sqrt(direction @ direction) or 1.0)
    if not used.all():
        atoms[~used] = unit_rows(samples[np.argsort(-lengths(residuals))[: np.sum(~used)]])
    return atoms
