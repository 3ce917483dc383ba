"""The back ends, and the standard forms that a solver may ask a problem for."""

from ..certificate.answer import Answer
from .active_set.homotopy import Homotopy
from .active_set.solver import ActiveSet
from .admm.solver import ADMM
from .auto import Auto, resolve_solver
from .base import Refusal, Solver
from .conic.cvxpy_solver import Cvxpy
from .conic.interior_point import InteriorPoint
from .direct.solver import Direct
from .forms import Lasso, Ridge, as_lasso, as_ridge

__all__ = [
    "ADMM",
    "ActiveSet",
    "Answer",
    "Auto",
    "Cvxpy",
    "Direct",
    "Homotopy",
    "InteriorPoint",
    "Lasso",
    "Refusal",
    "Ridge",
    "Solver",
    "as_lasso",
    "as_ridge",
    "resolve_solver",
]
