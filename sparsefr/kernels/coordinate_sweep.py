"""The inner loop of coordinate descent."""

import numpy as np

from .compiled import kernel


@kernel
def sweep(atoms: np.ndarray, order: np.ndarray, times: int, row: tuple) -> None:
    """Update x and r in place. xⱼ is zero while its correlation lies between lower and upper."""
    x, r, w, c, l2, lower, upper = row
    for _ in range(times):
        for j in order:
            correlation = c[j] * x[j]
            for i in range(len(r)):
                correlation += atoms[j, i] * w[i] * r[i]
            shrunk = correlation - min(max(correlation, lower[j]), upper[j])
            new = shrunk / (c[j] + l2[j]) if shrunk != 0 else 0.0
            change, x[j] = new - x[j], new
            if change != 0:
                for i in range(len(r)):
                    r[i] -= change * atoms[j, i]
