"""The built-in terms."""

import copy
from dataclasses import dataclass, replace
from functools import cached_property
from numbers import Real
from typing import Any

import cvxpy as cp
import numpy as np
import scipy.sparse

from ..data.pixels import as_shape
from ..errors import ModelError
from ..kernels.rows import largest, lengths
from .context import Context
from .elastic import Elastic
from .term import Declared, Term, as_real, as_vectors

_COMPLETE = False  # whether all the built-in terms are defined


class BuiltIn(Term):
    """A term whose formula the native solvers and the certificate know without `expression`."""

    def __init_subclass__(cls) -> None:
        if _COMPLETE and cls.expression is not next(_built_in(cls)).expression:
            raise ModelError(f"{cls.__name__} has a formula of its own. Derive it from sf.Term.")

    def violation(self, v: Any) -> Any:
        return 0.0


def _built_in(kind: type) -> Any:
    return (base for base in kind.__mro__[1:] if issubclass(base, BuiltIn))


def _checked_weights(weights: Any, term: Term) -> np.ndarray:
    what = f"The weights of {type(term).__name__}"
    array = as_real(weights, what).copy()
    bad = np.flatnonzero(~((array >= 0) & (array < np.inf)))
    if len(bad):
        raise ModelError(
            f"{what} must be finite and ≥ 0, but weight {bad[0]} is {array.flat[bad[0]]}."
        )
    array.flags.writeable = False
    return array


def _fitted(values: np.ndarray, context: Context, term: Term, what: str = "weights") -> Any:
    """One number, or one for each entry. Those for a whole picture are cut to the tile."""
    if values.ndim == 0:
        return float(values)
    if context.tile is not None and values.size == context.tile.size:
        return values.ravel()[context.tile]
    if values.size != context.size:
        name = type(term).__name__
        raise ModelError(f"{name} has {values.size} {what} for {context.size} entries.")
    return values.ravel()


class _ElasticPart(BuiltIn, Declared):
    def expression(self, v: cp.Expression) -> Any:
        return self.bind(Context(v.size)).expression(v)

    def value(self, v: Any) -> Any:
        return self._bound("value", v)

    def violation(self, v: Any) -> Any:
        return self._bound("violation", v)


@dataclass(frozen=True, eq=False, repr=False)
class _Weighted(_ElasticPart):
    weights: Any = None

    def __post_init__(self) -> None:
        if callable(self.weights):
            object.__setattr__(self, "varies", True)
        elif self.weights is not None:
            object.__setattr__(self, "weights", _checked_weights(self.weights, self))

    def _bound(self, method: str, v: Any, *arguments: Any) -> Any:
        if self.varies:
            raise ModelError(f"The weights of {self} need a query, so it has no {method} yet.")
        return super()._bound(method, v, *arguments)

    def _bound_weights(self, context: Context) -> Any:
        if self.weights is None:
            return 1.0
        if not self.varies:
            return _fitted(self.weights, context, self)
        if context.queries is None:
            return np.ones((1, context.size))  # stands in until the queries are known
        rows = np.empty((len(context.queries), context.size))
        for row, query in zip(rows, context.queries, strict=True):
            weights = _checked_weights(self.weights(query.copy(), context.atoms), self)
            row[:] = _fitted(weights, context, self)
        return rows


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


class NonNegative(_ElasticPart):
    """v ≥ 0"""

    text, latex, is_constraint = "@ ≥ 0", r"@ \ge 0", True

    def bind(self, context: Context) -> Term:
        return Elastic(nonnegative=True)


class _Set(BuiltIn):
    """The indicator of a convex set, whose prox is the projection on it."""

    is_constraint = True

    def value(self, v: Any) -> np.ndarray:
        return np.zeros(len(as_vectors(v)))

    def violation(self, v: Any) -> np.ndarray:
        v = as_vectors(v)
        return lengths(v - self.prox(v, 1.0))


@dataclass(frozen=True, eq=False, repr=False)
class Ball(_Set):
    """‖v‖₂ ≤ radius"""

    radius: float

    _monotone = True

    def __post_init__(self) -> None:
        if not isinstance(self.radius, Real) or not 0 <= self.radius < np.inf:
            raise ModelError(f"Ball needs a finite radius ≥ 0, not {self.radius!r}.")

    def expression(self, v: cp.Expression) -> Any:
        return cp.norm2(v) <= self.radius if self.radius else v == 0

    def violation(self, v: Any) -> np.ndarray:
        return np.maximum(lengths(as_vectors(v)) - self.radius, 0)

    def prox(self, v: Any, step: Any) -> np.ndarray:
        length = lengths(as_vectors(v))[:, None]
        return v * np.divide(self.radius, length, np.ones_like(length), where=length > self.radius)

    def conjugate(self, s: Any) -> np.ndarray:
        return self.radius * lengths(as_vectors(s))

    def _weighted(self, weights: np.ndarray) -> Term:
        if self.radius:
            return super()._weighted(weights)
        return self if weights.all() else Elastic(fixed_zero=weights > 0)

    def formula(self, v: str = "v", latex: bool = False) -> str:
        if not self.radius:
            return f"{v} = 0"
        return rf"\|{v}\|_2 \le {self.radius:g}" if latex else f"‖{v}‖₂ ≤ {self.radius:g}"


class Exact(Ball):
    """v = 0"""

    def __init__(self) -> None:
        super().__init__(0.0)


@dataclass(frozen=True, eq=False, repr=False)
class SumTo(_Set):
    """Σ vᵢ = total"""

    total: float = 1

    separable = True
    _has_conjugate = False  # the least rounding would make it infinite

    def __post_init__(self) -> None:
        if not isinstance(self.total, Real) or not np.isfinite(self.total):
            raise ModelError(f"SumTo needs a finite total, not {self.total!r}.")

    def expression(self, v: cp.Expression) -> Any:
        return cp.sum(v) == self.total

    def violation(self, v: Any) -> np.ndarray:
        return np.abs(as_vectors(v).sum(axis=1) - self.total)

    def prox(self, v: Any, step: Any) -> np.ndarray:
        v = as_vectors(v)
        return v - (v.sum(axis=1, keepdims=True) - self.total) / v.shape[1]

    def conjugate(self, s: Any) -> np.ndarray:
        return self.total * as_vectors(s)[:, 0]

    def dual_norm(self, s: Any) -> np.ndarray:
        return np.where(np.ptp(as_vectors(s), axis=1) == 0, 0, np.inf)

    def formula(self, v: str = "v", latex: bool = False) -> str:
        return (rf"\mathbf{{1}}^\top {v}" if latex else f"Σ{v}") + f" = {self.total:g}"


@dataclass(frozen=True, eq=False, repr=False)
class Bounds(_Set):
    """lower ≤ v ≤ upper, where each is a number, an array, or None for no bound."""

    lower: Any = None
    upper: Any = None

    def __post_init__(self) -> None:
        for name, default in (("lower", -np.inf), ("upper", np.inf)):
            given = default if getattr(self, name) is None else getattr(self, name)
            object.__setattr__(self, name, as_real(given, f"The {name} bound").copy())
        lower, upper = self.lower, self.upper
        if lower.ndim and upper.ndim and lower.shape != upper.shape:
            raise ModelError(f"Bounds has the shapes {lower.shape} and {upper.shape}.")
        if not np.all((lower <= upper) & (lower < np.inf) & (upper > -np.inf)):
            raise ModelError(f"No vector lies within Bounds({lower}, {upper}).")

    def bind(self, context: Context) -> Term:
        lower, upper = (_fitted(ends, context, self, "bounds") for ends in (self.lower, self.upper))
        if np.all(upper == np.inf) and (np.all(lower == 0) or np.all(lower == -np.inf)):
            return Elastic(nonnegative=bool(np.all(lower == 0)))
        return Bounds(lower, upper)

    def expression(self, v: cp.Expression) -> Any:
        lower, upper = self.lower + np.zeros(v.size), self.upper + np.zeros(v.size)
        below, above = np.flatnonzero(lower > -np.inf), np.flatnonzero(upper < np.inf)
        items = [v[below] >= lower[below]] if len(below) else []
        return items + ([v[above] <= upper[above]] if len(above) else [])

    def prox(self, v: Any, step: Any) -> np.ndarray:
        return np.clip(v, self.lower, self.upper)

    def conjugate(self, s: Any) -> np.ndarray:
        s = as_vectors(s)
        return np.vecdot(s, np.where(s > 0, self.upper, np.where(s < 0, self.lower, 0)))

    @property
    def _has_conjugate(self) -> bool:
        """Under an infinite bound the least rounding would make it infinite."""
        return bool(np.isfinite(self.lower).all() and np.isfinite(self.upper).all())

    def formula(self, v: str = "v", latex: bool = False) -> str:
        pairs = zip((self.lower, self.upper), "lu", strict=True)
        lower, upper = (letter if ends.ndim else f"{ends:g}" for ends, letter in pairs)
        shown = [text for text in (lower, v, upper) if text not in ("inf", "-inf")]
        return (r" \le " if latex else " ≤ ").join(shown)


@dataclass(frozen=True, eq=False, repr=False)
class Huber(BuiltIn):
    """Σ h(vᵢ), where h(t) = ½t² for |t| ≤ δ, and δ|t| − ½δ² beyond."""

    delta: float

    separable = _monotone = _entrywise = True

    def __post_init__(self) -> None:
        if not isinstance(self.delta, Real) or not 0 < self.delta < np.inf:
            raise ModelError(f"Huber needs a finite delta > 0, not {self.delta!r}.")

    def expression(self, v: cp.Expression) -> Any:
        return cp.sum(cp.huber(v, self.delta)) / 2

    def value(self, v: Any) -> np.ndarray:
        inner = np.clip(as_vectors(v), -self.delta, self.delta)
        return np.vecdot(inner, v - inner / 2)

    def prox(self, v: Any, step: Any) -> np.ndarray:
        return v - step * np.clip(np.divide(v, 1 + step), -self.delta, self.delta)

    def conjugate(self, s: Any) -> np.ndarray:
        return lengths(as_vectors(s)) ** 2 / 2

    def dual_norm(self, s: Any) -> np.ndarray:
        return largest(as_vectors(s)) / self.delta

    def formula(self, v: str = "v", latex: bool = False) -> str:
        if latex:
            return rf"\operatorname{{huber}}_{{{self.delta:g}}}({v})"
        return f"huber({v}; δ = {self.delta:g})"


def _shrinkage(norms: np.ndarray, step: Any) -> np.ndarray:
    """The share of a vector that block soft thresholding leaves."""
    return np.divide(norms - step, norms, out=np.zeros_like(norms), where=norms > step)


class L2(BuiltIn):
    """‖v‖₂"""

    text, latex = "‖@‖₂", r"\|@\|_2"
    separable = _monotone = True

    def expression(self, v: cp.Expression) -> Any:
        return cp.norm2(v)

    def value(self, v: Any) -> np.ndarray:
        return lengths(as_vectors(v))

    def prox(self, v: Any, step: Any) -> np.ndarray:
        return v * _shrinkage(self.value(v)[:, None], step)

    def dual_norm(self, s: Any) -> np.ndarray:
        return self.value(s)


@dataclass(frozen=True, eq=False, repr=False)
class GroupL2(BuiltIn):
    """Σ_g w_g‖v_g‖₂

    The groups are the classes, unless `groups` gives a group's label for each entry. `weights` has
    a number for each group, in the sorted order of their labels. The default is 1.
    """

    groups: Any = None
    weights: Any = None

    separable = _monotone = True

    def __post_init__(self) -> None:
        object.__setattr__(self, "groups", copy.copy(self.groups))
        if self.weights is not None:
            object.__setattr__(self, "weights", _checked_weights(self.weights, self))

    def bind(self, context: Context) -> Term:
        groups = context.classes("GroupL2()") if self.groups is None else self.groups
        if len(groups) != context.size or not all(np.isscalar(group) for group in groups):
            raise ModelError(
                f"GroupL2 needs one group label for each of the {context.size} entries, "
                f"such as [0, 0, 1, 1, 2], but got {len(groups)} items."
            )
        bound = replace(self, groups=np.array(groups))
        count = bound._members.shape[0]
        if self.weights is not None and self.weights.shape not in ((), (count,)):
            raise ModelError(f"GroupL2 has {self.weights.size} weights for {count} groups.")
        return bound

    @cached_property
    def _numbers(self) -> np.ndarray:
        groups = Context(0).classes("GroupL2()") if self.groups is None else self.groups
        return np.unique(groups, return_inverse=True)[1]

    @cached_property
    def _members(self) -> scipy.sparse.csr_array:
        size = len(self._numbers)
        return scipy.sparse.csr_array((np.ones(size, np.float32), (self._numbers, np.arange(size))))

    @cached_property
    def _weights(self) -> np.ndarray:
        return np.zeros(self._members.shape[0]) + (1 if self.weights is None else self.weights)

    @property
    def _has_conjugate(self) -> bool:
        """Under a weight of zero the least rounding would make it infinite."""
        return self.weights is None or bool(self.weights.all())

    def _norms(self, v: Any) -> np.ndarray:
        return np.sqrt(self._members @ (as_vectors(v) ** 2).T).T

    def expression(self, v: cp.Expression) -> Any:
        starts, costs = self._members.indptr, []
        sizes = np.diff(starts) * (self._weights > 0)
        for size in np.unique(sizes[sizes > 0]):  # cvxpy compiles one call far faster than many
            same = np.flatnonzero(sizes == size)
            entries = self._members.indices[starts[same, None] + np.arange(size)]
            rows = cp.reshape(v[entries.ravel()], entries.shape, order="C")
            costs.append(self._weights[same] @ cp.norm(rows, 2, axis=1))
        return costs

    def value(self, v: Any) -> np.ndarray:
        return self._norms(v) @ self._weights

    def prox(self, v: Any, step: Any) -> np.ndarray:
        return v * _shrinkage(self._norms(v), step * self._weights).take(self._numbers, axis=1)

    def dual_norm(self, s: Any) -> np.ndarray:
        norms = self._norms(s)
        with np.errstate(divide="ignore"):
            return np.divide(norms, self._weights, out=norms, where=norms > 0).max(axis=1)

    def restrict(self, entries: np.ndarray) -> Term:
        return GroupL2(self.groups[entries], self._weights[np.unique(self._numbers[entries])])

    def formula(self, v: str = "v", latex: bool = False) -> str:
        w = "" if self.weights is None else "w_g"
        return rf"\sum_g {w}\|{{{v}}}_g\|_2" if latex else f"Σ_g {w}‖{v}_g‖₂"


@dataclass(frozen=True, eq=False, repr=False)
class Nuclear(BuiltIn):
    """‖v‖_*, the sum of the singular values of v as a matrix of this `shape`, in row order.

    By default the shape is the picture's.
    """

    shape: Any = None

    text, latex = "‖@‖_*", r"\|@\|_*"

    @property
    def needs_pixels(self) -> bool:
        return self.shape is None

    def bind(self, context: Context) -> Term:
        if self.shape is None:
            return Nuclear(context.picture("Nuclear()"))
        height, width = as_shape(self.shape, "The shape of Nuclear")
        if height * width != context.size:
            raise ModelError(f"Nuclear has the shape {self.shape} for {context.size} entries.")
        return Nuclear((height, width))

    def expression(self, v: cp.Expression) -> Any:
        return cp.normNuc(cp.reshape(v, self.shape, order="C"))

    def _matrices(self, v: Any) -> np.ndarray:
        v = as_vectors(v)
        return v.reshape(len(v), *(self.shape or Context(v.shape[1]).picture("Nuclear()")))

    def value(self, v: Any) -> np.ndarray:
        return np.linalg.svdvals(self._matrices(v)).sum(axis=1)

    def prox(self, v: Any, step: Any) -> np.ndarray:
        left, values, right = np.linalg.svd(self._matrices(v), full_matrices=False)
        return ((left * np.maximum(values - step, 0)[:, None]) @ right).reshape(np.shape(v))

    def dual_norm(self, s: Any) -> np.ndarray:
        return np.linalg.svdvals(self._matrices(s))[:, 0]


_COMPLETE = True
