"""The built-in terms."""

import copy
from dataclasses import dataclass, field
from functools import cached_property
from numbers import Real
from typing import Any

import cvxpy as cp
import numpy as np
import scipy.sparse

from ..errors import ModelError
from ..kernels.rows import lengths
from .context import Context
from .elastic import Elastic
from .term import Term


class _BuiltIn(Term):
    """A term whose formula the native solvers and the certificate know without `expression`."""

    def __init_subclass__(cls) -> None:
        if "expression" in vars(cls) and cls.__module__ != __name__:
            raise ModelError(f"{cls.__name__} has a formula of its own. Derive it from sf.Term.")


def _checked_weights(weights: Any, term: Term) -> np.ndarray:
    name = type(term).__name__
    try:
        array = np.array(weights, dtype=float)
    except (TypeError, ValueError) as error:
        raise ModelError(f"The weights of {name} must be numbers: {error}") from error
    bad = np.flatnonzero(~((array >= 0) & (array < np.inf)))
    if len(bad):
        raise ModelError(
            f"The weights of {name} must be finite and ≥ 0, but weight {bad[0]} is "
            f"{array.flat[bad[0]]}."
        )
    array.flags.writeable = False
    return array


@dataclass(frozen=True, eq=False, repr=False)
class _Weighted(_BuiltIn):
    weights: Any = None

    def __post_init__(self) -> None:
        if callable(self.weights):
            object.__setattr__(self, "varies", True)
        elif self.weights is not None:
            object.__setattr__(self, "weights", _checked_weights(self.weights, self))

    def expression(self, v: cp.Expression) -> Any:
        return self.bind(Context(v.size)).expression(v)

    def _bound_weights(self, context: Context) -> Any:
        if self.weights is None:
            return 1.0
        if not self.varies:
            return self._fitted(self.weights, context)
        if context.queries is None:
            return np.ones((1, context.size))  # stands in until the queries are known
        rows = np.empty((len(context.queries), context.size))
        for row, query in zip(rows, context.queries, strict=True):
            weights = _checked_weights(self.weights(query.copy(), context.atoms), self)
            row[:] = self._fitted(weights, context)
        return rows

    def _fitted(self, weights: np.ndarray, context: Context) -> Any:
        if weights.ndim == 0:
            return float(weights)
        if context.tile is not None and weights.size == context.tile.size:
            return weights.ravel()[context.tile]
        if weights.size != context.size:
            raise ModelError(
                f"{type(self).__name__} has {weights.size} weights for {context.size} entries."
            )
        return weights.ravel()


class L1(_Weighted):
    """Σ wᵢ|vᵢ|

    `weights` is an array, or a function `f(query, atoms)` that gives one. A weight of zero leaves
    its entry unpenalized.
    """

    def bind(self, context: Context) -> Term:
        return Elastic(l1=self._bound_weights(context))

    def formula(self, v: str = "v", latex: bool = False) -> str:
        if self.weights is not None:
            v = rf"w \circ {v}" if latex else f"w∘{v}"
        return rf"\|{v}\|_1" if latex else f"‖{v}‖₁"


class Quadratic(_Weighted):
    """½ Σ wᵢvᵢ², with `weights` as in L1."""

    def bind(self, context: Context) -> Term:
        return Elastic(l2=self._bound_weights(context))

    def formula(self, v: str = "v", latex: bool = False) -> str:
        if self.weights is not None:
            v = rf"\sqrt{{w}} \circ {v}" if latex else f"√w∘{v}"
        return rf"\tfrac{{1}}{{2}}\|{v}\|_2^2" if latex else f"½‖{v}‖₂²"


class NonNegative(_BuiltIn):
    """v ≥ 0"""

    text, latex, is_constraint = "@ ≥ 0", r"@ \ge 0", True

    def expression(self, v: cp.Expression) -> Any:
        return v >= 0

    def bind(self, context: Context) -> Term:
        return Elastic(nonnegative=True)


@dataclass(frozen=True, eq=False, repr=False)
class Ball(_BuiltIn):
    """‖v‖₂ ≤ radius"""

    radius: float

    is_constraint = True
    absolute = True

    def __post_init__(self) -> None:
        if not isinstance(self.radius, Real) or not 0 <= self.radius < np.inf:
            raise ModelError(f"Ball needs a finite radius ≥ 0, not {self.radius!r}.")

    def expression(self, v: cp.Expression) -> Any:
        return cp.norm2(v) <= self.radius if self.radius else v == 0

    def value(self, v: np.ndarray) -> np.ndarray:
        return np.zeros(len(v))

    def violation(self, v: np.ndarray) -> np.ndarray:
        return np.maximum(lengths(v) - self.radius, 0)

    def prox(self, v: np.ndarray, step: Any) -> np.ndarray:
        length = lengths(v)[:, None]
        return v * np.divide(self.radius, length, np.ones_like(length), where=length > self.radius)

    def conjugate(self, s: np.ndarray) -> np.ndarray:
        return self.radius * lengths(s)

    def stretched(self, stretch: Any) -> Term:
        if isinstance(stretch, float):
            return Ball(self.radius / stretch)
        return super().stretched(stretch)

    def formula(self, v: str = "v", latex: bool = False) -> str:
        if not self.radius:
            return f"{v} = 0"
        return rf"\|{v}\|_2 \le {self.radius:g}" if latex else f"‖{v}‖₂ ≤ {self.radius:g}"


class Exact(Ball):
    """v = 0"""

    def __init__(self) -> None:
        super().__init__(0.0)


@dataclass(frozen=True, eq=False, repr=False)
class Huber(_BuiltIn):
    """Σ h(vᵢ), where h(t) = ½t² for |t| ≤ δ, and δ|t| − ½δ² beyond."""

    delta: float

    separable = True
    absolute = True

    def __post_init__(self) -> None:
        if not isinstance(self.delta, Real) or not 0 < self.delta < np.inf:
            raise ModelError(f"Huber needs a finite delta > 0, not {self.delta!r}.")

    def expression(self, v: cp.Expression) -> Any:
        return cp.sum(cp.huber(v, self.delta)) / 2

    def value(self, v: np.ndarray) -> np.ndarray:
        inner = np.clip(v, -self.delta, self.delta)
        return np.vecdot(inner, v - inner / 2)

    def prox(self, v: np.ndarray, step: Any) -> np.ndarray:
        return v - step * np.clip(v / (1 + step), -self.delta, self.delta)

    def conjugate(self, s: np.ndarray) -> np.ndarray:
        return np.vecdot(s, s) / 2

    def dual_norm(self, s: np.ndarray) -> np.ndarray:
        return np.abs(s).max(axis=1) / self.delta

    def stretched(self, stretch: Any) -> Term:
        if isinstance(stretch, float):
            return Huber(self.delta / stretch).scaled(stretch**2)
        return super().stretched(stretch)

    def formula(self, v: str = "v", latex: bool = False) -> str:
        if latex:
            return rf"\operatorname{{huber}}_{{{self.delta:g}}}({v})"
        return f"huber({v}; δ = {self.delta:g})"


class _Norm(_BuiltIn):
    def violation(self, v: np.ndarray) -> float:
        return 0.0

    def stretched(self, stretch: Any) -> Term:
        return self.scaled(stretch) if isinstance(stretch, float) else super().stretched(stretch)


@dataclass(frozen=True, eq=False, repr=False)
class GroupL2(_Norm):
    """Σ_g ‖v_g‖₂

    The groups are the classes, unless `groups` gives a group's label for each entry.
    """

    groups: Any = None

    text, latex = "Σ_g ‖@_g‖₂", r"\sum_g \|{@}_g\|_2"
    separable = True
    absolute = True

    def __post_init__(self) -> None:
        object.__setattr__(self, "groups", copy.copy(self.groups))

    def bind(self, context: Context) -> Term:
        groups = context.classes("GroupL2()") if self.groups is None else self.groups
        if len(groups) != context.size or not all(np.isscalar(group) for group in groups):
            raise ModelError(
                f"GroupL2 needs one group label for each of the {context.size} entries, "
                f"such as [0, 0, 1, 1, 2], but got {len(groups)} items."
            )
        return GroupL2(np.array(groups))

    @cached_property
    def _numbers(self) -> np.ndarray:
        return np.unique(self.groups, return_inverse=True)[1]

    @cached_property
    def _members(self) -> scipy.sparse.csr_array:
        size = len(self._numbers)
        return scipy.sparse.csr_array((np.ones(size, np.float32), (self._numbers, np.arange(size))))

    def _norms(self, v: np.ndarray) -> np.ndarray:
        return np.sqrt(self._members @ (v * v).T).T

    def expression(self, v: cp.Expression) -> Any:
        members = np.split(self._members.indices, self._members.indptr[1:-1])
        return cp.sum(cp.hstack([cp.norm2(v[entries]) for entries in members]))

    def value(self, v: np.ndarray) -> np.ndarray:
        return self._norms(v).sum(axis=1)

    def prox(self, v: np.ndarray, step: Any) -> np.ndarray:
        norms = self._norms(v)
        kept = np.divide(norms - step, norms, out=np.zeros_like(norms), where=norms > step)
        return v * kept.take(self._numbers, axis=1)

    def dual_norm(self, s: np.ndarray) -> np.ndarray:
        return self._norms(s).max(axis=1)

    def restrict(self, entries: np.ndarray) -> Term:
        return GroupL2(self.groups[entries])


@dataclass(frozen=True, eq=False, repr=False)
class Nuclear(_Norm):
    """‖v‖_*, the sum of the singular values of v as a picture, in row order."""

    shape: Any = field(default=None, kw_only=True)

    text, latex = "‖@‖_*", r"\|@\|_*"

    def bind(self, context: Context) -> Term:
        return Nuclear(shape=context.picture("Nuclear()"))

    def expression(self, v: cp.Expression) -> Any:
        return cp.normNuc(cp.reshape(v, self.shape, order="C"))

    def _singular_values(self, v: np.ndarray) -> np.ndarray:
        return np.linalg.svdvals(v.reshape(-1, *self.shape))

    def value(self, v: np.ndarray) -> np.ndarray:
        return self._singular_values(v).sum(axis=1)

    def prox(self, v: np.ndarray, step: Any) -> np.ndarray:
        left, values, right = np.linalg.svd(v.reshape(-1, *self.shape), full_matrices=False)
        return ((left * np.maximum(values - step, 0)[:, None]) @ right).reshape(v.shape)

    def dual_norm(self, s: np.ndarray) -> np.ndarray:
        return self._singular_values(s)[:, 0]
