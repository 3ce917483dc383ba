"""Products of sparse codes with atoms."""

import numpy as np

from .compiled import inner_kernel, kernel


def product(codes: np.ndarray, atoms: np.ndarray) -> np.ndarray:
    """codes @ atoms, skipping zeros where that beats BLAS."""
    if codes.shape[1:] != atoms.shape[:1]:  # the kernel checks no bounds
        return codes @ atoms
    if len(codes) > 4 and np.count_nonzero(codes[:4]) > codes[:4].size / 6:
        return codes @ atoms
    return _sparse_product(codes, atoms)


@kernel
def _sparse_product(codes: np.ndarray, atoms: np.ndarray) -> np.ndarray:
    out = np.zeros((len(codes), atoms.shape[1]))
    for q in range(len(codes)):
        total = out[q]
        for j in range(codes.shape[1]):
            weight = codes[q, j]
            if weight != 0:
                for i in range(len(total)):
                    total[i] += weight * atoms[j, i]
    return out


def absolute_sums(rows: np.ndarray) -> np.ndarray:
    """‖row‖₁ for each row, with no temporary of their size."""
    return _absolute_sums(np.require(rows, np.float64, ["C", "W"]))


@kernel
def _absolute_sums(rows: np.ndarray) -> np.ndarray:
    sums = np.empty(len(rows))
    for q in range(len(rows)):
        total = 0.0
        for j in range(rows.shape[1]):
            total += abs(rows[q, j])
        sums[q] = total
    return sums


@kernel
def class_sums(
    codes: np.ndarray, support: np.ndarray, labels: np.ndarray, n_classes: int
) -> np.ndarray:
    """‖a_c‖₁ for each query and class, over the support."""
    sums = np.zeros((len(codes), n_classes))
    for q in range(len(codes)):
        for j in range(len(labels)):
            if support[q, j]:
                sums[q, labels[j]] += abs(codes[q, j])
    return sums


@kernel
def class_distances(
    targets: np.ndarray, codes: np.ndarray, atoms: np.ndarray, order: np.ndarray, ends: np.ndarray
) -> np.ndarray:
    """‖target − T_c a_c‖₂ for each query and class. Class c has the atoms order[…:ends[c]]."""
    distances = np.empty((len(codes), len(ends)))
    rest = np.empty(targets.shape[1])
    for q in range(len(codes)):
        distances[q] = length(targets[q])
    start = 0
    for c in range(len(ends)):  # by class, so that its atoms stay in the cache
        for q in range(len(codes)):
            source = targets[q]
            used = False
            for j in order[start : ends[c]]:
                weight = codes[q, j]
                if weight != 0:
                    if used:
                        for i in range(len(rest)):
                            rest[i] -= weight * atoms[j, i]
                    else:
                        for i in range(len(rest)):
                            rest[i] = source[i] - weight * atoms[j, i]
                    used = True
            if used:
                distances[q, c] = length(rest)
        start = ends[c]
    return distances


@inner_kernel
def length(v: np.ndarray) -> float:
    total = 0.0
    for i in range(len(v)):
        total += v[i] * v[i]
    return np.sqrt(total)
