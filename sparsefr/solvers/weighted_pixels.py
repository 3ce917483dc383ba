"""A large lasso with pixel weights of its own, solved on a working set of atoms.

Such queries share no Gram matrix, and a full one costs far more than the few atoms in use.
"""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
import scipy.linalg

from ..kernels.products import product
from ..modeling.bound import Block, BoundModel
from ..modeling.elastic import Elastic
from .base import Answer

MIN_ENTRIES = 200_000  # of the dictionary; below it, the full Gram matrix is as quick
NEAR = 0.2  # of an atom's bound
FIRST = 24  # the fewest atoms that may join in a round


class WeightedPixels:
    """Prices all atoms in float32, and solves exactly on those that come near their bounds."""

    def __init__(self, model: BoundModel) -> None:
        self.lengths, self.units = model.unit_atoms32()

    def solve(self, model: BoundModel, query: np.ndarray, solve: Callable[..., Answer]) -> Answer:
        """The answer for one query. `solve` takes a small model with a plain loss, and a query."""
        terms: list[Any] = model.terms
        root = np.sqrt(terms[-1].l2).ravel()
        pairs = zip(terms, model.blocks, strict=False)
        box = np.hstack([replace(t, l2=0.0).dual_box(b.size) for t, b in pairs]) / self.lengths
        chunks = [query * root]  # weighted rows: the query, then the atoms as they join
        gram, working, dual = chunks[0] @ chunks[0].T, np.empty(0, dtype=int), root * chunks[0][0]
        code, status, n_iter = np.zeros(len(self.lengths)), "optimal", 0
        new = [] if model.guess is None else self._near(model.guess.ravel(), box, working)[0]
        while status != "limit" and len(
            new := new if len(new) else self._wanted(dual, box, working)
        ):
            added = model.atoms[new]
            added *= root
            across = np.hstack([added @ chunk.T for chunk in chunks])
            gram = np.block([[gram, across.T], [across, added @ added.T]])
            chunks, working, new = [*chunks, added], np.append(working, new), []
            factor, order = _root(gram), np.argsort(working)
            answer: Any = solve(_small(model, working[order], factor[1:][order]), factor[:1])
            code[working[order]] = np.hstack(list(answer.coef.values()))[0]
            dual = root**2 * (query - product(code[None], model.atoms))[0]
            status, n_iter = answer.status[0], n_iter + answer.n_iter[0]
        coef, stats = model.split(code[None]), [{"working_set": len(working)}]
        return Answer(coef, dual[None], status, n_iter, stats, exact_zeros=True)

    def _near(self, dual: np.ndarray, box: np.ndarray, working: np.ndarray) -> tuple[Any, bool]:
        """The other atoms that are near their bounds, worst first, and whether any may be past."""
        size = np.linalg.norm(dual) or 1.0
        pulls = size * (self.units @ (dual / size).astype(np.float32)).astype(float)
        bound = np.where(pulls > 0, box[1], -box[0])
        excess = np.abs(pulls) + 2e-6 * size - bound  # float32 is good to this margin
        excess[working] = -np.inf
        near = np.flatnonzero(excess > -NEAR * bound)
        return near[np.argsort(-excess[near])], excess.max() > 0

    def _wanted(self, dual: np.ndarray, box: np.ndarray, working: np.ndarray) -> np.ndarray:
        near, unsettled = self._near(dual, box, working)
        return near[: max(FIRST, len(working) // 3) if unsettled else 0]


def _root(gram: np.ndarray) -> np.ndarray:
    """Short rows with these inner products, by a Cholesky factorization that allows low rank."""
    scale = np.sqrt(gram.diagonal())
    unit = np.where(scale > 0, scale, 1)
    factor, order, rank, _ = scipy.linalg.lapack.dpstrf(gram / unit / unit[:, None], 1e-15, True)
    return np.tril(factor)[np.argsort(order), : max(rank, 1)] * scale[:, None]


def _small(model: BoundModel, entries: np.ndarray, atoms: np.ndarray) -> BoundModel:
    """The model with only these entries of its codes, for which `atoms` stand."""
    blocks, start = [], 0
    for block in model.blocks:
        own = entries[(entries >= start) & (entries < start + block.size)] - start
        if len(own):
            blocks.append(Block(block.name, len(own), block.penalty.restrict(own), atoms))
        start += block.size
    return BoundModel(tuple(blocks), Elastic(l2=1.0), atoms).with_atoms(atoms)
