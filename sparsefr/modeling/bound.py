"""A model bound to data: what solvers and the certificate work on."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import cvxpy as cp
import numpy as np

from ..kernels.products import product
from ..kernels.rows import lengths
from ..validation import as_query
from .algebra import combine
from .context import Context
from .custom import Coupling
from .elastic import Elastic
from .term import Term, evaluate, query_weights, split
from .terms import Ball

Codes = dict[str, np.ndarray]


@dataclass(frozen=True, eq=False)
class Block:
    """One part D x of a query. `atoms` holds Dᵀ, an atom a row, and is None for the identity."""

    name: str
    size: int
    penalty: Term
    atoms: np.ndarray | None = None
    labels: np.ndarray | None = None  # class numbers
    lengths: Any = 1.0  # of the atoms
    longest: float = 1.0

    def synthesize(self, codes: np.ndarray) -> np.ndarray:
        """D x for each row x."""
        return codes if self.atoms is None else product(codes, self.atoms)

    def correlate(self, vectors: np.ndarray) -> np.ndarray:
        """Dᵀu for each row u."""
        return vectors if self.atoms is None else vectors @ self.atoms.T


@dataclass(frozen=True, eq=False)
class BoundModel:
    """minimize loss(r) + Σ penalty_b(x_b) + Σ couplings, subject to y = Σ D_b x_b + r

    `atoms` stacks the atoms of all blocks but the identity, in order. A weight that depends on the
    query is a matrix with a row for each query of the batch that the model was `given`.
    """

    blocks: tuple[Block, ...]
    loss: Term
    atoms: np.ndarray
    couplings: tuple[Coupling, ...] = ()
    # The terms as declared, and their contexts: those of the blocks, then the loss.
    declared: tuple[tuple[Term, Context], ...] = field(default=(), repr=False)
    # For each query, the dual of a similar problem. A solver may start from it.
    guess: np.ndarray | None = field(default=None, repr=False)

    @property
    def n_features(self) -> int:
        return self.atoms.shape[1]

    @property
    def terms(self) -> list[Term]:
        """The penalties, then the loss."""
        return [*(block.penalty for block in self.blocks), self.loss]

    @cached_property
    def has_certificate(self) -> bool:
        return not self.couplings and all(term.has_conjugate for term in self.terms)

    @property
    def has_identity(self) -> bool:
        return any(block.atoms is None for block in self.blocks)

    @property
    def is_exact(self) -> bool:
        """Whether the loss demands r = 0."""
        return isinstance(self.loss, Ball) and self.loss.radius == 0

    def unit_atoms32(self) -> tuple[np.ndarray, np.ndarray]:
        """The atoms' lengths, with 1 for an atom of zeros, and the unit atoms in float32."""
        scale = np.concatenate([b.lengths for b in self.blocks if b.atoms is not None])
        scale[scale == 0] = 1
        units = np.empty(self.atoms.shape, np.float32)
        return scale, np.divide(self.atoms, scale[:, None], out=units)

    @property
    def coupled(self) -> set[str]:
        return {name for coupling in self.couplings for name in coupling.names}

    def describe(self, index: int) -> str:
        """Name terms[index] for a message."""
        term = self.declared[index][0] if self.declared else self.terms[index]
        kinds = " + ".join(type(getattr(part, "term", part)).__name__ for part in term.summands())
        if index in (-1, len(self.blocks)):
            return f"the loss {term.formula('r')} ({kinds})"
        return f"the penalty {term} ({kinds}) on {self.blocks[index].name!r}"

    def with_terms(self, terms: list[Term]) -> "BoundModel":
        pairs = zip(self.blocks, terms[:-1], strict=True)
        blocks = tuple(replace(block, penalty=term) for block, term in pairs)
        return replace(self, blocks=blocks, loss=terms[-1])

    def with_atoms(self, atoms: np.ndarray) -> "BoundModel":
        """The model with another stack of atoms, of which each block takes its share."""
        atoms = np.ascontiguousarray(atoms)
        atoms.flags.writeable = False
        blocks, start = [], 0
        for block in self.blocks:
            if block.atoms is not None:
                own, start = atoms[start : start + block.size], start + block.size
                sizes = lengths(own)
                block = replace(block, atoms=own, lengths=sizes, longest=float(sizes.max()) or 1.0)
            blocks.append(block)
        return replace(self, blocks=tuple(blocks), atoms=atoms)

    def restrict(self, kept: dict[str, np.ndarray]) -> "BoundModel":
        """The model with only these atoms of the named blocks, whose penalties must separate."""
        blocks = []
        for block in self.blocks:
            if block.name in kept and block.atoms is not None:
                entries = kept[block.name]
                block = Block(
                    block.name, len(entries), block.penalty.restrict(entries), block.atoms[entries]
                )
            blocks.append(block)
        stack = np.concatenate([block.atoms for block in blocks if block.atoms is not None])
        return replace(self, blocks=tuple(blocks)).with_atoms(stack)

    def given(self, queries: np.ndarray) -> "BoundModel":
        """The model with the weights that these queries give."""
        if not any(term.varies for term, _ in self.declared):
            return self
        return self.with_terms(
            [
                term.bind(replace(context, queries=queries)) if term.varies else bound
                for (term, context), bound in zip(self.declared, self.terms, strict=True)
            ]
        )

    def map_weights(self, change: Callable[[Any], Any]) -> "BoundModel":
        if not self.weights:
            return self
        return self.with_terms([term.map_weights(change) for term in self.terms])

    @cached_property
    def weights(self) -> list[np.ndarray]:
        """The weights that have a row for each query."""
        return [weight for term in self.terms for weight in query_weights(term)]

    def take(self, rows: Any) -> "BoundModel":
        """The model for some queries of the batch, or, given one number, for that query alone."""
        model = self.map_weights(lambda weight: weight[rows])
        return model if self.guess is None else replace(model, guess=self.guess[rows])

    def keeping(self, classes: np.ndarray) -> "BoundModel":
        """The model with zero codes for the classes that a query's row does not mark."""
        terms = self.terms
        for index, block in enumerate(self.blocks):
            if block.labels is not None:
                terms[index] = combine(
                    [terms[index], Elastic(off=1.0 - classes.take(block.labels, 1))]
                )
        return self.with_terms(terms)

    def weighing(self, weights: np.ndarray, guess: np.ndarray | None = None) -> "BoundModel":
        """The model with loss(√w ∘ r), for a row w for each query."""
        return replace(self, loss=self.loss.stretched(np.sqrt(weights)), guess=guess)

    def split(self, codes: np.ndarray) -> Codes:
        """Cut rows of codes, with the blocks side by side, into a code for each block."""
        coef, start = {}, 0
        for block in self.blocks:
            coef[block.name] = np.ascontiguousarray(codes[:, start : start + block.size])
            start += block.size
        return coef

    def zeros(self, n_queries: int) -> Codes:
        return {block.name: np.zeros((n_queries, block.size)) for block in self.blocks}

    def cost(self, coef: Codes, residual: np.ndarray) -> tuple[np.ndarray, Any]:
        """The objective, and the worst violation of a constraint in the units of the query."""
        objective, violation = self.loss.value(residual), self.loss.violation(residual)
        for block in self.blocks:
            code = coef[block.name]
            objective = objective + block.penalty.value(code)
            violation = np.maximum(violation, block.longest * block.penalty.violation(code))
        for coupling in self.couplings:
            rows = zip(*(coef[name] for name in coupling.names), strict=True)
            costs, violations = np.transpose(
                [evaluate(coupling.f(*map(cp.Constant, codes))) for codes in rows]
            )
            longest = max(block.longest for block in self.blocks if block.name in coupling.names)
            objective, violation = objective + costs, np.maximum(violation, longest * violations)
        return objective, violation

    def out_of_reach(self, queries: np.ndarray, tol: float) -> np.ndarray:
        """Which queries lie too far from the span of the atoms for a Ball or Exact loss."""
        if not isinstance(self.loss, Ball) or self.has_identity or not len(queries):
            return np.zeros(len(queries), dtype=bool)
        fit = np.linalg.lstsq(self.atoms.T, queries.T)[0].T
        return lengths(queries - fit @ self.atoms) > self.loss.radius + tol * lengths(queries)

    def formulate(self, query: Any) -> cp.Problem:
        """The cvxpy problem for a query that is an array or a Parameter.

        Its first constraint is y = Σ D x + r, written so that its dual is the loss's gradient.
        """
        codes = {block.name: cp.Variable(block.size, name=block.name) for block in self.blocks}
        parts = [
            codes[block.name] if block.atoms is None else block.atoms.T @ codes[block.name]
            for block in self.blocks
        ]
        declared = [block.penalty.expression(codes[block.name]) for block in self.blocks]
        declared += [c.f(*(codes[name] for name in c.names)) for c in self.couplings]
        if not self.is_exact:
            parts.append(cp.Variable(self.n_features, name="residual"))
            declared.append(self.loss.expression(parts[-1]))
        costs, constraints = zip(*map(split, declared), strict=True)
        balance = query - sum(parts[1:], parts[0]) == 0
        return cp.Problem(cp.Minimize(sum(costs)), sum(constraints, [balance]))

    def problem(self, y: Any) -> cp.Problem:
        """A fresh cvxpy problem for the query y, with variables named after the codes."""
        query = as_query(y, self.n_features)
        return self.given(query).take(0).formulate(cp.Parameter(query.size, "y", query[0]))
