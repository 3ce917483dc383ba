"""Norms of the rows of a matrix, in plain NumPy."""

import numpy as np


def lengths(rows: np.ndarray) -> np.ndarray:
    """The Euclidean length of each row."""
    return np.sqrt(np.vecdot(rows, rows))


def largest(rows: np.ndarray) -> np.ndarray:
    """The largest magnitude in each row."""
    return np.maximum(rows.max(axis=1), -rows.min(axis=1))


def unit_rows(rows: np.ndarray, out: np.ndarray | None = None) -> np.ndarray:
    """Scale each row to unit length. Rows of zeros stay zero."""
    with np.errstate(over="ignore"):
        length = lengths(rows)
    if not (length.min() > 1e-150 and length.max() < 1e150):  # the squares under- or overflow
        extreme = (length <= 1e-150) | (length >= 1e150)
        length[extreme] = np.hypot.reduce(rows[extreme], axis=1, initial=0.0)
        length[length == 0] = 1.0
    return np.divide(rows, length[:, None], out=out)
