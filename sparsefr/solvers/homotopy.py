"""homotopy: the exact solution by way of the whole regularization path."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from ..errors import InputError, SolverError
from ..kernels.pivoting.following import follow_batch
from ..kernels.pivoting.state import LIMIT, Problem
from ..modeling.bound import BoundModel, Codes
from . import lasso_form
from .active_set import ActiveSet
from .lasso_form import LassoBatch, LassoForm


@dataclass(frozen=True)
class Homotopy(ActiveSet):
    """Follows the solution from the λ at which it is zero, one breakpoint at a time.

    It takes the same models as ActiveSet, whose kernels remove the rounding that builds up along
    the path. `max_iter` limits the breakpoints.
    """

    name = "homotopy"

    def run(self, batch: LassoBatch) -> None:
        problem, arrays = batch.form.problem(self.tol, self.max_iter), batch.arrays
        goals = np.where(arrays.radii < 0, arrays.progress["level"], 1e-7)
        _follow(problem, batch, goals, record=False)
        stopped = arrays.progress["status"] == LIMIT
        batch.restart(goals)
        batch.pivot(problem)
        if self.max_iter is not None:
            arrays.progress["status"][stopped] = LIMIT


def _follow(problem: Problem, batch: LassoBatch, goals: np.ndarray, record: bool) -> list:
    arrays = batch.arrays
    if not arrays.l1.all():  # the path starts from the best fit by the unpenalized atoms
        radii = arrays.radii.copy()
        arrays.radii[:] = -1
        batch.restart(1e18)
        batch.pivot(problem)
        arrays.radii[:] = radii
        batch.restart(1e18)
    return follow_batch(problem, arrays, batch.form.gram64, goals, batch.capacity, record)


@dataclass(frozen=True, eq=False)
class RegularizationPath:
    """The codes at each breakpoint, between which they are linear in λ.

    `lambdas` falls from the value at which all penalized coefficients are zero. λ is the largest L1
    weight, and the other L1 weights keep their proportion to it. `lam` is the model's own λ, or
    None under a constraint. `labels` gives the label of each atom, for the codes that have them.
    """

    lambdas: np.ndarray
    coef: Codes
    lam: float | None
    labels: dict[str, np.ndarray]

    def at(self, lam: float) -> Codes:
        """The codes at any λ on the path."""
        if not lam >= self.lambdas[-1]:
            raise InputError(f"The path ends at λ = {self.lambdas[-1]:g}, above {lam}.")
        place = np.interp(-lam, -self.lambdas, np.arange(len(self.lambdas)))
        before, after, share = int(place), int(np.ceil(place)), place % 1
        return {name: (1 - share) * x[before] + share * x[after] for name, x in self.coef.items()}


def regularization_path(
    model: BoundModel, query: np.ndarray, classes: np.ndarray, down_to: float = 0.0
) -> RegularizationPath:
    """The path of one query (a matrix of one row), down to a λ or to the model's Ball."""
    reason = lasso_form.objection(model)
    terms: list[Any] = model.terms
    weight = 0.0 if reason else max(float(np.max(term.l1)) for term in terms[:-1])
    if weight == 0:
        raise SolverError(f"homotopy has no path for this model: {reason or 'it has no L1 term'}.")
    if not 0 <= down_to < np.inf:
        raise InputError(f"down_to must be a λ ≥ 0, not {down_to!r}.")
    form = LassoForm(model, whiten=False)
    batch = LassoBatch(form, model, query)
    constrained = batch.arrays.radii[0] >= 0
    own_level = (
        batch.typical[0] / batch.size[0] if constrained else batch.arrays.progress["level"][0]
    )
    unit = weight / own_level
    entries = _follow(form.problem(1e-9, None), batch, np.array([down_to / unit]), record=True)
    if batch.arrays.progress["status"][0] == LIMIT:
        raise SolverError("The path has too many breakpoints. Pass a larger down_to.")
    levels, atoms, values = np.array(entries).T
    opens = atoms < 0
    codes = np.zeros((opens.sum(), len(model.atoms)))
    codes[np.cumsum(opens)[~opens] - 1, atoms[~opens].astype(int)] = values[~opens]
    levels = levels[opens]
    last_of_ties = np.append(levels[1:] < levels[:-1], True)
    return RegularizationPath(
        unit * levels[last_of_ties],
        model.split(batch.unscale(codes[last_of_ties])),
        None if constrained else weight,
        {block.name: classes[block.labels] for block in model.blocks if block.labels is not None},
    )
