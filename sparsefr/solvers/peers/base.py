"""Peer: what it takes to hand the lasso to an outside library."""

from dataclasses import dataclass
from importlib.util import find_spec
from typing import Any, ClassVar, NamedTuple

import numpy as np

from ...modeling.problem import Problem
from ..base import Refusal, Solver
from ..forms import as_lasso

MAX_GRAM = 4096  # atoms, as for active_set


class ElasticNet(NamedTuple):
    """½‖y − Dz‖² + l1‖z‖₁ + ½ l2‖z‖², where the model's code is x = scale ∘ z."""

    D: np.ndarray  # an atom a column, in Fortran order
    l1: float
    l2: float
    nonnegative: bool
    scale: np.ndarray
    gram: np.ndarray | None = None  # DᵀD


def as_elastic_net(problem: Problem) -> ElasticNet | Refusal:
    """The lasso or elastic net with one λ, to which scaling the atoms brings other L1 weights."""
    lasso = as_lasso(problem)
    if isinstance(lasso, Refusal):
        return lasso
    if lasso.radius is not None or len(lasso.sums) or lasso.pixel_weights is not None:
        return Refusal("it cannot take Exact, Ball, SumTo or weights on pixels")
    if problem.varies or not lasso.l1.all():
        return Refusal("it needs an L1 weight above zero on each atom, the same for all queries")
    # Libraries have absolute thresholds that presume atoms of about unit length.
    scale = lasso.l1.min() / lasso.l1[0] / problem.dictionary.max_norm
    l1, l2 = (lasso.l1[0] * scale / lasso.curvature, lasso.l2[0] * scale**2 / lasso.curvature)
    if np.ptp(l2) > 1e-12 * l2.max() or lasso.nonnegative.any() != lasso.nonnegative.all():
        return Refusal("it needs Quadratic and NonNegative to be the same on all atoms")
    D = (lasso.atoms * scale[:, None]).T
    return ElasticNet(D, float(l1[0]), float(l2[0]), bool(lasso.nonnegative.any()), scale)


@dataclass(frozen=True)
class Peer(Solver):
    """An outside library's lasso. Its `name` is that of its module."""

    tol: float = 1e-6

    package: ClassVar[str]  # its name for pip
    takes_gram: ClassVar[bool] = False

    def objection(self, problem: Problem) -> str | None:
        if find_spec(self.name) is None:
            advice = f"it is not installed. Install it with: pip install {self.package}"
            return Refusal(advice, "missing")
        net = as_elastic_net(problem)
        return net if isinstance(net, Refusal) else None

    def prepare(self, problem: Problem) -> ElasticNet:
        net: Any = as_elastic_net(problem)
        shares_gram = self.takes_gram and net.D.shape[1] <= MAX_GRAM
        return net._replace(gram=net.D.T @ net.D) if shares_gram else net
