"""Learned: a small dictionary for each class, fitted to its samples."""

from typing import Any

import numpy as np

from ..data.pixels import is_count
from ..errors import ModelError
from ..kernels.rows import lengths, unit_rows
from .context import Context, Training
from .dictionaries import Built, Dictionary
from .term import Term

# The coding is ADMM: its penalty parameter for unit atoms, over-relaxation, and steps in a round.
RHO, RELAXATION, STEPS = 0.5, 1.6, 3
MOMENTUM = 0.8  # of the atoms


class Learned(Dictionary):
    """D: for each class, the `n_atoms` atoms that code its samples best (dictionary learning).

        minimize Σᵢ ½‖tᵢ − Dxᵢ‖² + penalty(xᵢ)  subject to  ‖dⱼ‖₂ = 1

    Each of the `rounds` improves the codes by a few warm-started steps of ADMM, and then the atoms
    by a sweep of block coordinate descent with momentum. The penalty needs a prox.
    The problem is not convex, so the atoms depend on the start, which is `n_atoms` samples drawn
    with `random_state`. A class with no more samples than that keeps its samples.
    """

    def __init__(
        self,
        penalty: Term | None,
        n_atoms: int,
        *,
        rounds: int = 50,
        random_state: Any = 0,
        name: str | None = None,
    ) -> None:
        for what, count in (("n_atoms", n_atoms), ("rounds", rounds)):
            if not is_count(count):
                raise ModelError(f"Learned needs a whole number {what} ≥ 1, not {count!r}.")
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
        codes = dual = np.zeros((len(samples), self.n_atoms))
        penalty = self.penalty.bind(
            Context(self.n_atoms, atoms, np.zeros(self.n_atoms, dtype=int), queries=samples)
        )
        if not penalty.has_prox:
            raise ModelError(f"Learned needs a penalty with a prox, such as L1: {self.penalty}.")
        for number in range(self.rounds):
            inverse = np.linalg.inv(ahead @ ahead.T + RHO * np.eye(self.n_atoms))
            fit = samples @ (ahead.T @ inverse)
            for _ in range(STEPS if number else 3 * STEPS):  # the first round has no warm start
                x = fit + (codes - dual) @ (RHO * inverse)
                v = RELAXATION * x + (1 - RELAXATION) * codes + dual
                codes = penalty.prox(v.copy(), 1 / RHO)
                dual = v - codes
            before, atoms = atoms, _updated(ahead, codes, samples)
            ahead = unit_rows(atoms + MOMENTUM * (atoms - before))
        return atoms


def _updated(atoms: np.ndarray, codes: np.ndarray, samples: np.ndarray) -> np.ndarray:
    """Unit atoms that fit better with these codes. Unused ones become the worst-fitted samples."""
    atoms, gram, targets = atoms.copy(), codes.T @ codes, codes.T @ samples
    used = gram.diagonal() > 0
    np.fill_diagonal(gram, 0)
    for j in np.flatnonzero(used).tolist():
        direction = targets[j] - gram[j] @ atoms
        atoms[j] = direction / (np.sqrt(direction @ direction) or 1.0)
    if not used.all():
        worst = np.argsort(-lengths(samples - codes @ atoms))[: np.sum(~used)]
        atoms[~used] = unit_rows(samples[worst])
    return atoms
