"""A model brought to the form that the pivoting kernels solve, and its answers brought back."""

from functools import cached_property
from typing import Any

import numpy as np

from ..kernels.pivoting.driver import Batch, solve_batch
from ..kernels.pivoting.state import IMPRECISE, INFEASIBLE, PROGRESS, Problem
from ..kernels.rows import lengths
from ..modeling.bound import BoundModel
from ..modeling.elastic import Elastic, present
from ..modeling.terms import Ball
from ..threads import one_blas_thread
from .base import Answer, first_refused

MAX_GRAM = 4096  # atoms; beyond that, pricing by a matrix product is as fast
MAX_SUPPORT = 8192
_CLAIMS = np.array(["error", "optimal", "infeasible", "limit", "inaccurate"], dtype=object)
_EMPTY = np.empty((0, 0), np.float32)


def objection(model: BoundModel) -> str | None:
    if model.has_identity:
        return "it cannot take Identity"
    loss, constrained = model.loss, isinstance(model.loss, Ball)
    penalties = [
        isinstance(term, Elastic) and not (constrained and present(term.l2))
        for term in model.terms[:-1]
    ]
    quadratic = isinstance(loss, Elastic) and loss.is_quadratic and present(loss.l2)
    return first_refused(model, [*penalties, constrained or quadratic])


class LassoForm:
    """Unit atoms in a space where the loss is ½‖r‖² or a ball, and their Gram matrix if small.

    Pixel weights scale the space. An equality holds in any coordinates, so there the space is
    whitened, which halves the number of pivots and leaves out what the atoms cannot reach.
    """

    def __init__(self, model: BoundModel, whiten: bool = True) -> None:
        atoms, loss = model.atoms, model.loss
        self.row_scale = self.basis = self.atom_scale = None
        if isinstance(loss, Elastic) and not isinstance(loss.l2, float):
            self.row_scale = np.sqrt(loss.l2).ravel()
            atoms = atoms * self.row_scale
        elif whiten and model.is_exact and atoms.any():
            triangle = np.linalg.qr(_unit(atoms)[0], mode="r")
            _, values, directions = np.linalg.svd(triangle, full_matrices=False)
            kept = values > 1e-13 * values[0]
            self.basis = directions[kept]
            self.row_scale = 1 / np.maximum(values[kept], 1e-4 * values[0])
            atoms = atoms @ (self.basis.T * self.row_scale)
        self.atoms, self.atom_scale = _unit(atoms)
        self.atoms.flags.writeable = False
        self.atoms32 = self.atoms.astype(np.float32)
        with one_blas_thread():  # its other threads would go on spinning against the jobs
            self.gram32 = self.atoms32 @ self.atoms32.T if len(atoms) <= MAX_GRAM else _EMPTY
        mirror = _per_atom(model, lambda term: 1.0 if term.nonnegative else -1.0)
        self.mirror = mirror[0].astype(np.float32)
        self.fixed = None if model.weights else self.penalty(model)

    def penalty(self, model: BoundModel) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The weights for unit atoms, with l1 divided by each row's typical weight, and that."""
        l1, l2 = _per_atom(model, lambda term: term.l1), _per_atom(model, lambda term: term.l2)
        if self.atom_scale is not None:
            l1, l2 = l1 / self.atom_scale, l2 / self.atom_scale**2
        used = l1 > 0
        typical = np.exp(np.log(l1 + ~used).sum(axis=1) / np.maximum(used.sum(axis=1), 1))
        off = _per_atom(model, lambda term: term.off)
        return np.where(off != 0, np.inf, l1 / typical[:, None]), l2, typical

    @cached_property
    def gram64(self) -> np.ndarray:
        return self.atoms @ self.atoms.T if len(self.gram32) else np.empty((0, 0))

    def problem(self, tol: float, max_iter: int | None) -> Problem:
        steps = 1000 + 100 * min(len(self.atoms), MAX_SUPPORT) if max_iter is None else max_iter
        return Problem(self.atoms, self.atoms32, self.gram32, self.mirror, tol / 20, int(steps))


class LassoBatch:
    """Queries in a LassoForm, scaled to unit length."""

    def __init__(self, form: LassoForm, model: BoundModel, queries: np.ndarray) -> None:
        self.form, self.queries, loss = form, queries, model.loss
        l1, l2, self.typical = form.fixed or form.penalty(model)
        if form.basis is not None:
            queries = queries @ form.basis.T
        if form.row_scale is not None:
            queries = queries * form.row_scale
        size = lengths(queries)
        self.size = size + (size == 0)
        progress = np.zeros(len(queries), PROGRESS)
        if isinstance(loss, Ball):
            radii, progress["level"] = loss.radius / self.size, 0.05
        else:
            assert isinstance(loss, Elastic)
            curvature = loss.l2 if isinstance(loss.l2, float) else 1.0
            radii, progress["level"] = (
                np.full(len(size), -1.0),
                self.typical / curvature / self.size,
            )
            l2 = l2 if curvature == 1 else l2 / curvature
        n, m = form.atoms.shape
        ridged = any(present(term.l2) for term in model.terms[:-1])  # type: ignore[attr-defined]
        self.capacity = min(n if ridged else min(n, m), MAX_SUPPORT) + 3
        units = queries / self.size[:, None]
        codes = np.zeros((len(units), n))
        self.arrays = Batch(units, l1, l2, radii, progress, codes, np.empty_like(units))

    def restart(self, levels: Any) -> None:
        """Keep the codes as a start, at these levels."""
        progress = self.arrays.progress
        fresh = np.zeros(len(progress), PROGRESS)
        fresh["level"], fresh["steps"] = levels, progress["steps"] - progress["size"]
        progress[:] = fresh

    def pivot(self, problem: Problem) -> None:
        """Run the active set. Where the float32 Gram matrix proves too coarse, go on without it."""
        batch = self.arrays
        if not len(problem.gram32):
            return self._pivot_together(problem, batch)
        starts = batch.queries.astype(np.float32) @ problem.atoms32.T
        solve_batch(problem, batch, starts, 1, self.capacity)
        again = batch.progress["status"] == IMPRECISE
        if again.any():
            rest = Batch(*(array[again] if len(array) == len(again) else array for array in batch))
            levels = rest.progress["level"].copy()
            rest.progress[:], rest.progress["level"] = 0, levels
            self._pivot_together(problem._replace(gram32=_EMPTY), rest)
            batch.progress[again], batch.codes[again] = rest.progress, rest.codes
            batch.residuals[again] = rest.residuals

    def _pivot_together(self, problem: Problem, batch: Batch) -> None:
        n_slots = min(len(batch.queries), 64, max(2**25 // self.capacity**2, 1))
        with one_blas_thread():  # most of its products are too small to share
            solve_batch(problem, batch, _EMPTY, n_slots, self.capacity)

    def unscale(self, codes: np.ndarray) -> np.ndarray:
        """Bring codes back to the model's units, in place."""
        if np.abs(self.size - 1).max() > 1e-15:
            codes *= self.size[:, None]
        if self.form.atom_scale is not None:
            codes /= self.form.atom_scale
        return codes

    def answer(self, model: BoundModel, tol: float) -> Answer:
        form, batch = self.form, self.arrays
        dual = batch.residuals * (self.typical / batch.progress["level"])[:, None]
        status = batch.progress["status"]
        if form.row_scale is not None:
            dual *= form.row_scale
        if form.basis is not None:
            dual = dual @ form.basis
            outside = self.queries - self.queries @ form.basis.T @ form.basis
            status[lengths(outside) > tol * lengths(self.queries)] = INFEASIBLE
        stats = [{"rounds": rounds} for rounds in batch.progress["rounds"].tolist()]
        coef = model.split(self.unscale(batch.codes))
        return Answer(coef, dual, _CLAIMS[status], batch.progress["steps"], stats, exact_zeros=True)


def _unit(atoms: np.ndarray) -> tuple[np.ndarray, np.ndarray | None]:
    """Unit atoms and their former lengths, or the same array and None if they are so already."""
    scale = lengths(atoms)
    scale[scale == 0] = 1
    return (atoms, None) if np.abs(scale - 1).max() < 1e-15 else (atoms / scale[:, None], scale)


def _per_atom(model: BoundModel, field: Any) -> np.ndarray:
    """A field of the blocks' Elastic penalties side by side: one row, or one for each query."""
    values = [field(block.penalty) for block in model.blocks]
    rows = max(len(value) if np.ndim(value) == 2 else 1 for value in values)
    out, start = np.empty((rows, len(model.atoms))), 0
    for block, value in zip(model.blocks, values, strict=True):
        out[:, start : start + block.size], start = value, start + block.size
    return out
