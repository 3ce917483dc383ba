"""The back ends, and the standard forms that a solver may ask a problem for."""

from ..certificate.answer import Answer
from .active_set.homotopy import Homotopy
from .active_set.solver import ActiveSet
from .admm.solver import ADMM
from .alm import ALM
from .auto import Auto, resolve_solver
from .base import Refusal, Solver
from .composite import Composite, as_composite
from .conic.cvxpy_solver import Cvxpy
from .conic.interior_point import InteriorPoint
from .coordinate_descent import CoordinateDescent
from .direct.solver import Direct
from .fista import Fista
from .forms import Lasso, Ridge, as_lasso, as_ridge
from .iterative import Iterative
from .peers.estimators import Celer, Skglm, Sklearn
from .peers.omp import OMP
from .peers.spams import Spams

__all__ = [
    "ADMM",
    "ALM",
    "ActiveSet",
    "Answer",
    "Auto",
    "Celer",
    "Composite",
    "CoordinateDescent",
    "Cvxpy",
    "Direct",
    "Fista",
    "Homotopy",
    "InteriorPoint",
    "Iterative",
    "Lasso",
    "OMP",
    "Refusal",
    "Ridge",
    "Skglm",
    "Sklearn",
    "Solver",
    "Spams",
    "as_composite",
    "as_lasso",
    "as_ridge",
    "resolve_solver",
]
