"""Operators: a dictionary as a linear map from codes to features."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import cvxpy as cp
import numpy as np

from ..kernels.products import product
from ..kernels.rows import lengths

Codes = dict[str, np.ndarray]


class Operator:
    """x ↦ Dx. Its `shape` is (atoms, features), and its methods take a vector a row.

    `array` holds Dᵀ, an atom a row, if it is stored. `norms` are the atoms' lengths.
    """

    shape: tuple[int, int]
    array: Any = None
    norms: np.ndarray

    def apply(self, codes: np.ndarray) -> np.ndarray:
        """Dx"""
        raise NotImplementedError

    def adjoint(self, vectors: np.ndarray) -> np.ndarray:
        """Dᵀu"""
        raise NotImplementedError

    def expression(self, x: cp.Expression) -> cp.Expression:
        """Dx in cvxpy."""
        return self.array.T @ x

    def take(self, atoms: np.ndarray) -> "Operator":
        """The operator of the atoms with these numbers."""
        units = np.zeros((len(atoms), self.shape[0]))
        units[np.arange(len(atoms)), atoms] = 1
        return Dense(self.apply(units))

    @cached_property
    def max_norm(self) -> float:
        """The length of the longest atom, or 1 if all are zero."""
        return float(self.norms.max(initial=0)) or 1.0


class Dense(Operator):
    def __init__(self, array: np.ndarray) -> None:
        self.array, self.shape = np.ascontiguousarray(array).view(), (len(array), array.shape[1])
        self.array.flags.writeable = False
        self.norms = lengths(self.array)

    def apply(self, codes: np.ndarray) -> np.ndarray:
        return product(codes, self.array)

    def adjoint(self, vectors: np.ndarray) -> np.ndarray:
        return vectors @ self.array.T

    def take(self, atoms: np.ndarray) -> Operator:
        return Dense(self.array[atoms])


class Eye(Operator):
    """The identity, which is never stored."""

    def __init__(self, size: int) -> None:
        self.shape, self.norms = (size, size), np.ones(size)

    def apply(self, codes: np.ndarray) -> np.ndarray:
        return codes

    def adjoint(self, vectors: np.ndarray) -> np.ndarray:
        return vectors

    def expression(self, x: cp.Expression) -> cp.Expression:
        return x


@dataclass(eq=False)
class Stack(Operator):
    """[D₁ D₂ …], whose code is the named operators' codes side by side."""

    operators: dict[str, Operator]
    n_features: int
    array: Any = None

    def __post_init__(self) -> None:
        self.slices, end = {}, 0
        for name, operator in self.operators.items():
            self.slices[name] = slice(end, end := end + operator.shape[0])
        self.shape = end, self.n_features
        self.norms = np.concatenate([[], *(op.norms for op in self.operators.values())])

    def split(self, codes: np.ndarray) -> Codes:
        """Each operator's share of rows of codes."""
        return {name: np.ascontiguousarray(codes[..., own]) for name, own in self.slices.items()}

    def join(self, values: Mapping[str, Any]) -> np.ndarray:
        """The operators' values side by side. Each is a number, a vector, or a row a query."""
        given = [values[name] for name in self.slices]
        n_rows = max((len(value) for value in given if np.ndim(value) == 2), default=1)
        out = np.empty((n_rows, self.shape[0]), np.result_type(False, *given))
        for own, value in zip(self.slices.values(), given, strict=True):
            out[:, own] = value
        return out

    def apply(self, codes: np.ndarray) -> np.ndarray:
        parts = [self.operators[name].apply(code) for name, code in self.split(codes).items()]
        return sum(parts, np.zeros((len(codes), self.n_features)))

    def adjoint(self, vectors: np.ndarray) -> np.ndarray:
        return self.join({name: op.adjoint(vectors) for name, op in self.operators.items()})

    def expression(self, x: cp.Expression) -> cp.Expression:
        return sum(self.operators[name].expression(x[own]) for name, own in self.slices.items())
