"""The form that L1, Quadratic and NonNegative take once they are bound and added."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import cvxpy as cp
import numpy as np

from ..kernels.products import absolute_sums
from ..kernels.rows import largest
from .term import Term


def present(weight: Any) -> bool:
    """Whether a weight can be nonzero. An array always counts, as it may differ by query."""
    return not isinstance(weight, float) or weight != 0


def _weighted_squares(weight: Any, v: np.ndarray) -> np.ndarray:
    return weight * np.vecdot(v, v) if isinstance(weight, float) else np.vecdot(weight * v, v)


@dataclass(frozen=True, eq=False, repr=False)
class Elastic(Term):
    """Σ l1ᵢ|vᵢ| + ½ l2ᵢvᵢ², with v ≥ 0 if `nonnegative`, and vᵢ = 0 where `off` is not 0.

    Each weight is a float, a vector, or a matrix with a row for each query. Native solvers read
    these four fields.
    """

    l1: Any = 0.0
    l2: Any = 0.0
    nonnegative: bool = False
    off: Any = 0.0

    separable = True
    absolute = True

    @property
    def is_quadratic(self) -> bool:
        """Whether the cost is ½ Σ l2ᵢvᵢ² alone, `off` aside."""
        return not (present(self.l1) or self.nonnegative)

    @cached_property
    def has_free_entries(self) -> bool:
        """Whether some entry has no cost."""
        return bool(np.any(self.l1 + self.l2 == 0))

    def expression(self, v: cp.Expression) -> Any:
        items = [v >= 0] if self.nonnegative else []
        if present(self.l1):
            size = v if self.nonnegative else cp.abs(v)
            items.append(self.l1 * cp.sum(size) if isinstance(self.l1, float) else self.l1 @ size)
        if isinstance(self.l2, cp.Parameter):  # its square root would not be DPP
            items.append(self.l2 @ cp.square(v) / 2)
        elif not isinstance(self.l2, float):
            items.append(cp.sum_squares(cp.multiply(np.sqrt(self.l2), v)) / 2)
        elif self.l2:
            items.append(self.l2 / 2 * cp.sum_squares(v))
        if present(self.off):
            items.append(cp.multiply(self.off, v) == 0)
        return items

    def value(self, v: np.ndarray) -> np.ndarray:
        cost = _weighted_squares(self.l2, v) / 2 if present(self.l2) else np.zeros(len(v))
        if not isinstance(self.l1, float):
            return cost + np.vecdot(self.l1, np.abs(v))
        return cost + self.l1 * absolute_sums(v) if self.l1 else cost

    def violation(self, v: np.ndarray) -> np.ndarray | float:
        if not (self.nonnegative or present(self.off)):
            return 0.0
        return np.linalg.norm(v - self.allowed(v), axis=1)

    def allowed(self, v: np.ndarray) -> np.ndarray:
        """The nearest vectors that meet the constraints."""
        if self.nonnegative:
            v = np.maximum(v, 0)
        return v * (self.off == 0) if present(self.off) else v

    def shrink(self, v: np.ndarray, step: Any = 1.0) -> np.ndarray:
        """The prox of all but the quadratic part: soft thresholding."""
        v = self.allowed(v)
        if not present(self.l1):
            return v
        threshold = np.asarray(step * self.l1, dtype=v.dtype)
        return v - np.minimum(np.maximum(v, -threshold), threshold)

    def prox(self, v: np.ndarray, step: Any) -> np.ndarray:
        v = self.shrink(v, step)
        return v / np.asarray(1 + step * self.l2, dtype=v.dtype) if present(self.l2) else v

    @cached_property
    def _inverse_l2(self) -> Any:
        inverse = np.divide(1, self.l2, out=np.zeros(np.shape(self.l2)), where=self.l2 > 0)
        return inverse if inverse.ndim else float(inverse)

    def conjugate(self, s: np.ndarray) -> np.ndarray | float:
        if not present(self.l2):
            return 0.0
        return _weighted_squares(self._inverse_l2, self.shrink(s)) / 2

    def dual_norm(self, s: np.ndarray) -> np.ndarray | float:
        if isinstance(self.l2, float) and self.l2 > 0:
            return 0.0
        s = self.allowed(s)
        if isinstance(self.l1, float) and self.l1 > 0 and not present(self.l2):
            return largest(s) / self.l1
        size = np.abs(s)
        with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
            return np.where((size > 0) & (self.l2 == 0), size / self.l1, 0).max(axis=1)

    def dual_box(self, size: int) -> tuple[np.ndarray, np.ndarray]:
        """The bounds within which the conjugate is finite, entry by entry."""
        upper = np.where((self.l2 > 0) | (self.off != 0), np.inf, self.l1) + np.zeros(size)
        return (np.full_like(upper, -np.inf) if self.nonnegative else -upper), upper

    def _changed(self, change: Callable[[Any], Any], least_ndim: int) -> "Elastic":
        l1, l2, off = (
            change(w) if getattr(w, "ndim", 0) >= least_ndim else w
            for w in (self.l1, self.l2, self.off)
        )
        unchanged = l1 is self.l1 and l2 is self.l2 and off is self.off
        return self if unchanged else Elastic(l1, l2, self.nonnegative, off)

    def restrict(self, entries: np.ndarray) -> "Elastic":
        return self._changed(lambda weight: weight[..., entries], least_ndim=1)

    def map_weights(self, change: Callable[[Any], Any]) -> "Elastic":
        return self._changed(change, least_ndim=2)

    def scaled(self, factor: float) -> "Elastic":
        return replace(self, l1=self.l1 * factor, l2=self.l2 * factor)

    def stretched(self, stretch: Any) -> "Elastic":
        l1 = self.l1 * stretch if present(self.l1) else 0.0
        return replace(self, l1=l1, l2=self.l2 * stretch**2 if present(self.l2) else 0.0)

    def plus(self, other: "Elastic") -> "Elastic":
        nonnegative = self.nonnegative or other.nonnegative
        return Elastic(self.l1 + other.l1, self.l2 + other.l2, nonnegative, self.off + other.off)

    def formula(self, v: str = "v", latex: bool = False) -> str:
        used = {"L1": self.l1, "Quadratic": self.l2, "NonNegative": float(self.nonnegative)}
        return " + ".join(name for name, weight in used.items() if present(weight)) or "0"
