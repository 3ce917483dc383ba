"""A working set gives the full problem's answer, and is used only where that holds."""

import cvxpy as cp
import numpy as np
import pytest
from problems import CVXPY, minimum, people, unit

import sparsefr as sf

X, LABELS, Y, _ = people(n_classes=30, each=12, m=50, n_queries=2)
T, L1 = unit(X).T, 0.02 * sf.L1()
GROUPS = [c == LABELS for c in range(30)]


def huber(r):
    return cp.sum(cp.huber(r, 0.01)) / 2


def squares(r):
    return cp.sum_squares(r) / 2


def l1(a):
    return 0.02 * cp.norm1(a)


CASES = {
    "lasso": (L1, sf.Quadratic(), lambda a, r: (l1(a) + squares(r), [])),
    "custom loss": (L1, sf.Custom(huber), lambda a, r: (l1(a) + huber(r), [])),
    "l1 loss": (sf.L1(), sf.L1(), lambda a, r: (cp.norm1(a) + cp.norm1(r), [])),
    "ball": (L1, sf.Ball(0.1), lambda a, r: (l1(a), [cp.norm2(r) <= 0.1])),
    "box loss": (
        L1,
        sf.Constraint(lambda r: cp.abs(r) <= 0.01),
        lambda a, r: (l1(a), [cp.abs(r) <= 0.01]),
    ),
    "nonnegative": (sf.NonNegative(), sf.Quadratic(), lambda a, r: (squares(r), [a >= 0])),
    "groups": (
        0.1 * sf.GroupL2(),
        sf.Quadratic(),
        lambda a, r: (0.1 * sum(cp.norm2(a[g]) for g in GROUPS) + squares(r), []),
    ),
    "sum to one": (
        L1 + sf.Constraint(lambda a: cp.sum(a) == 1),
        sf.Quadratic(),
        lambda a, r: (l1(a) + squares(r), [cp.sum(a) == 1]),
    ),
}


NEED_CONES, LINEAR = ("ball", "groups"), ("l1 loss", "box loss")
# OSQP and HiGHS take no cones, and splitting methods take seconds on these linear programs.
LEFT_OUT = {"OSQP": NEED_CONES + LINEAR, "HIGHS": NEED_CONES, "SCS": LINEAR}


@pytest.mark.parametrize(
    ("case", "solver"), [(c, s) for c in CASES for s in CVXPY if c not in LEFT_OUT.get(s, ())]
)
def test_the_answer_is_the_full_problems(case, solver):
    penalty, loss, by_hand = CASES[case]
    clf = sf.Classifier(sf.Model(sf.Gallery(penalty), loss=loss), solver).fit(X, LABELS)
    solution, a = clf.solve(Y), cp.Variable(len(X))
    assert list(solution.status) == ["optimal"] * 2
    assert solution.solver == f"{solver} (reduced)"
    expected = [minimum(*by_hand(a, y - T @ a)) for y in unit(Y)]
    assert solution.objective == pytest.approx(expected, rel=1e-5)


def test_the_working_set_is_small_and_can_be_turned_off():
    reduced, full = (
        sf.Classifier("sr_rls", sf.solvers.Cvxpy("CLARABEL", reduce=reduce)).fit(X, LABELS).solve(Y)
        for reduce in (True, False)
    )
    assert max(reduced.stages[0].stats[0]["working_sets"]) < 80 and full.solver == "CLARABEL"
    assert reduced.objective == pytest.approx(full.objective, rel=1e-5)


def test_only_the_full_problem_is_called_infeasible():
    model = sf.Model(sf.Gallery(sf.L1() + sf.NonNegative()), loss=sf.Exact())
    queries = [X.mean(axis=0), -X[0]]
    status = sf.Classifier(model, "CLARABEL").fit(X, LABELS).solve(queries).status
    assert list(status) == ["optimal", "infeasible"]


def test_a_tighter_tol_is_reached():
    solver = sf.solvers.Cvxpy("SCS", tol=1e-9, reduce=False)
    solution = sf.Classifier("lasso:lam=0.02", solver).fit(X[:60], LABELS[:60]).solve(Y)
    assert solution.certified.all() and np.all(solution.gap <= 1e-9)
