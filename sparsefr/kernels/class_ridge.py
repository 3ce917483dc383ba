"""Ridge regression on the atoms that each query keeps, from the scatter matrices of classes."""

import numpy as np

from .compiled import kernel
from .pivoting.state import add_rows, dot
from .products import length


@kernel
def refit(
    atoms: np.ndarray,
    labels: np.ndarray,
    scatter: np.ndarray,
    ridge: float,
    fixed_zero: np.ndarray,
    queries: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    """The codes and the residuals."""
    n, m = atoms.shape
    codes, residuals = np.zeros((len(queries), n)), queries.copy()
    kept, classes = np.empty(n, np.int64), np.empty(len(scatter), np.int64)
    seen, ones = np.full(len(scatter), -1), np.ones(len(scatter))
    packed = np.empty(scatter.shape[1], np.float32)
    summed = np.zeros((m, m) if len(scatter) else (0, 0), np.float32)
    for q in range(len(queries)):
        y, r, k, count = queries[q], residuals[q], 0, 0
        for j in range(n):
            if not fixed_zero[q, j]:
                kept[k], k = j, k + 1
                if len(scatter) and seen[labels[j]] < q:
                    seen[labels[j]], classes[count], count = q, labels[j], count + 1
        if len(scatter) and 2 * k > m:
            packed[:] = 0.0
            add_rows(scatter, classes, count, ones, 1.0, packed)
            for i in range(m):
                for j in range(i + 1):
                    summed[i, j] = packed[np.uint64(i * (i + 1) // 2 + j)]
            if _refine(atoms, kept[:k], summed, ridge, y, codes[q], r):
                continue
        if k > 0:
            _from_atoms(atoms, kept[:k], ridge, y, codes[q], r)
    return codes, residuals


@kernel
def _refine(
    atoms: np.ndarray,
    kept: np.ndarray,
    scatter: np.ndarray,
    ridge: float,
    y: np.ndarray,
    code: np.ndarray,
    residual: np.ndarray,
) -> bool:
    """Solve with a float32 factor and float64 corrections. Says whether that converged."""
    try:
        lower = _factor(scatter, ridge)
    except Exception:  # not positive definite in float32
        return False
    u, error, before = np.zeros(len(y)), y.copy(), length(y)
    while True:
        _solve(lower, error)
        for f in range(len(y)):
            u[f] += error[f]
            residual[f] = y[f]
        for j in kept:
            weight = code[j] = dot(atoms, j, u)
            for f in range(len(y)):
                residual[f] -= weight * atoms[np.uint64(j), f]
        for f in range(len(y)):
            error[f] = residual[f] - ridge * u[f]
        size = length(error)  # half its square is the duality gap
        if size <= min(1e-7 * length(residual), 1e-11 * length(y)):
            return True
        if not size < before / 10:
            return False
        before = size


@kernel
def _from_atoms(
    atoms: np.ndarray,
    kept: np.ndarray,
    ridge: float,
    y: np.ndarray,
    code: np.ndarray,
    residual: np.ndarray,
) -> None:
    """Form and solve the smaller system in float64."""
    k, m = len(kept), len(y)
    rows = np.empty((k, m))
    for i in range(k):
        for f in range(m):
            rows[i, f] = atoms[np.uint64(kept[i]), f]
    v = np.dot(rows, y) if k <= m else y.copy()
    _solve(_factor(np.dot(rows, rows.T) if k <= m else np.dot(rows.T, rows), ridge), v)
    x = v if k <= m else np.dot(rows, v)
    for i in range(k):
        code[kept[i]] = x[i]
    for f in range(m):
        residual[f] = y[f] if k <= m else ridge * v[f]
    if k <= m:
        add_rows(atoms, kept, k, x, -1.0, residual)


@kernel
def _factor(matrix: np.ndarray, ridge: float) -> np.ndarray:
    """The Cholesky factor of matrix + ridge · I, reading the lower triangle."""
    for i in range(len(matrix)):
        matrix[i, i] += ridge
    return np.linalg.cholesky(matrix)


@kernel
def _solve(lower: np.ndarray, v: np.ndarray) -> None:
    """v ← (LLᵀ)⁻¹v"""
    for i in range(len(v)):
        v[i] = (v[i] - dot(lower, i, v[:i])) / lower[i, i]
    for i in range(len(v) - 1, -1, -1):
        known = v[i] = v[i] / lower[i, i]
        for j in range(i):
            v[j] -= known * lower[np.uint64(i), j]
