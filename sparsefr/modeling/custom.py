"""Terms made from a user's function of cvxpy expressions."""

import contextlib
import inspect
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import cvxpy as cp
import numpy as np

from ..errors import ModelError
from .context import Context, reads_pixels
from .recognition import recognized
from .term import Change, Term, operator_name


def required_arguments(f: Callable[..., Any]) -> list[str]:
    parameters = inspect.signature(f).parameters.values()
    named = [p for p in parameters if p.kind not in (p.VAR_POSITIONAL, p.VAR_KEYWORD)]
    return [parameter.name for parameter in named if parameter.default is parameter.empty]


@dataclass(frozen=True, eq=False, repr=False)
class Custom(Term):
    """f(v), where `f` takes a cvxpy expression and returns a convex cost.

    It may return constraints with it, in a list, and may create variables of its own, over which
    the cost is minimized. If it has further arguments named `query` or `context`, it gets the
    scaled query as an array, or the block's Context.
    """

    f: Callable[..., Any]
    _context: Any = None
    _query: Any = None  # a row for each query, or one vector

    def __post_init__(self) -> None:
        if not callable(self.f):
            raise ModelError(f"{type(self).__name__} needs a function, not {self.f!r}.")
        object.__setattr__(self, "varies", "query" in self._wanted)

    @property
    def _wanted(self) -> list[str]:
        return required_arguments(self.f)[1:]

    @property
    def needs_pixels(self) -> bool:
        return "context" in self._wanted and reads_pixels(self.f)

    def bind(self, context: Context) -> Term:
        queries = context.queries
        if self.varies and queries is None:  # one stands in until the queries are known
            size = context.size if context.atoms is None else context.atoms.shape[1]
            queries = np.random.default_rng(0).uniform(0.5, 1.5, (1, size)) / np.sqrt(size)
        own = replace(context, queries=None) if "context" in self._wanted else None
        bound = replace(self, _context=own, _query=queries if self.varies else None)
        if not self.varies:
            with contextlib.suppress(Exception):  # the check for convexity names any fault
                return recognized(bound.expression, context.size) or bound
        return bound

    def expression(self, v: cp.Expression) -> Any:
        given = {"query": np.copy(self._query), "context": self._context or Context(v.size)}
        return self.f(v, **{name: given[name] for name in self._wanted if name in given})

    def _map_query_data(self, change: Change) -> Term:
        return replace(self, _query=change(self._query)) if np.ndim(self._query) == 2 else self

    def formula(self, v: str = "v", latex: bool = False) -> str:
        name = getattr(self.f, "__name__", "")
        name = name if name.isidentifier() else type(self).__name__
        return f"{operator_name(name) if latex else name}({v})"


class Constraint(Custom):
    """The constraint, or the list of constraints, that `f` returns. Otherwise it is like Custom."""

    is_constraint = True

    def expression(self, v: cp.Expression) -> Any:
        declared = super().expression(v)
        items = declared if isinstance(declared, list | tuple) else [declared]
        if not all(isinstance(item, cp.Constraint) for item in items):
            raise ModelError(f"{self} must return constraints only. For a cost, use sf.Custom.")
        return declared


@dataclass(frozen=True, eq=False)
class Coupling:
    """f(x₁, x₂, …), a convex cost or constraints on several codes.

    The names of the arguments of `f` say which codes it gets, and `residual` gets r, as in
    `Coupling(lambda gallery, variations: cp.norm1(gallery - variations))`.
    """

    f: Callable[..., Any]

    @property
    def names(self) -> list[str]:
        return required_arguments(self.f)
