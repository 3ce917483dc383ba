"""A large lasso with pixel weights of its own, solved on a working set of atoms.

Such queries share no Gram matrix, and a full one costs far more than the few atoms in use.
"""

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import scipy.linalg

from ...certificate.answer import Answer
from ...kernels.products import product
from ..forms import Lasso
from ..working_set import NONE, generate_columns, unit_atoms32

MIN_ENTRIES = 200_000  # of the dictionary; below it, the full Gram matrix is as quick
NEAR = 0.2  # an atom may join once its correlation is within this share of its bound
FIRST = 24  # the fewest atoms that may join in a round
FLOAT32_ERROR = 2e-6  # of a correlation, relative to ‖u‖


class WeightedPixels:
    """Prices all atoms in float32, and solves exactly on those that come near their bounds."""

    def __init__(self, atoms: np.ndarray) -> None:
        self.norms, self.units = unit_atoms32(atoms)

    def solve(
        self, lasso: Lasso, query: np.ndarray, dual: np.ndarray | None, exact: Callable[..., Answer]
    ) -> Answer:
        """The answer for one query, from a guess at its dual. `exact` solves a small lasso."""
        weights, box = np.ravel(lasso.pixel_weights), lasso.dual_box() / self.norms
        chunks = [query * weights]  # weighted rows: the query, then the atoms as they join
        gram, working, n_iter = chunks[0] @ chunks[0].T, NONE, 0

        def solve(new: np.ndarray) -> Iterator[Answer]:
            nonlocal gram, working, n_iter
            code, status = np.zeros((1, len(self.norms))), "optimal"
            if len(new):
                added = lasso.atoms[new]
                added *= weights
                across = np.hstack([added @ chunk.T for chunk in chunks])
                gram = np.block([[gram, across.T], [across, added @ added.T]])
                chunks.append(added)
                working, root = np.append(working, new), _root(gram)
                small = replace(lasso.restrict(working, root[1:]), pixel_weights=None)
                found = exact(small, root[:1])
                code[:, working], status, n_iter = (
                    found.coef,
                    found.status[0],
                    n_iter + found.n_iter[0],
                )
            dual = weights**2 * (query - product(code, lasso.atoms))
            yield Answer(
                code, dual, status, n_iter, [{"working_set": len(working)}], exact_zeros=True
            )

        def price(answer: Any) -> np.ndarray:
            near, violated = self._near(answer.dual[0], box, working)
            return near[: max(FIRST, len(working) // 3) * (violated and answer.status != "limit")]

        return generate_columns(
            NONE if dual is None else self._near(dual, box, NONE)[0], solve, price
        )

    def _near(self, dual: np.ndarray, box: np.ndarray, working: np.ndarray) -> tuple[Any, bool]:
        """The other atoms that are near their bounds, worst first, and whether any may be past."""
        size = np.linalg.norm(dual) or 1.0
        correlation = size * (self.units @ (dual / size).astype(np.float32)).astype(float)
        bound = np.where(correlation > 0, box[1], -box[0])
        excess = np.abs(correlation) + FLOAT32_ERROR * size - bound
        excess[working] = -np.inf
        near = np.flatnonzero(excess > -NEAR * bound)
        return near[np.argsort(-excess[near])], excess.max() > 0


def _root(gram: np.ndarray) -> np.ndarray:
    """Short rows with these inner products, by a Cholesky factorization that allows low rank."""
    scale = np.sqrt(gram.diagonal())
    unit = np.where(scale > 0, scale, 1)
    factor, order, rank, _ = scipy.linalg.lapack.dpstrf(gram / unit / unit[:, None], 1e-15, True)
    return np.tril(factor)[np.argsort(order), : max(rank, 1)] * scale[:, None]
