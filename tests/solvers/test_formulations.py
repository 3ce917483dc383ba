"""Models written in cvxpy, and SumTo on the exact solvers, against cvxpy by hand."""

import cvxpy as cp
import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from problems import minimum, people, unit

import sparsefr as sf

SMALL, LARGE = people(n_queries=2), people(n_classes=30, each=12, m=50, n_queries=2)


def squares(r):
    return cp.sum_squares(r) / 2


def l1(a):
    return 0.02 * cp.norm1(a)


def convolved(v):
    outliers = cp.Variable(v.size)
    return squares(v - outliers) + 0.02 * cp.norm1(outliers)


def split_in_signs(v):
    up, down = cp.Variable(v.size, nonneg=True), cp.Variable(v.size, nonneg=True)
    return [0.02 * cp.sum(up) + 0.05 * cp.sum(down), v == up - down]


def picture(r):
    return cp.reshape(r, (5, r.size // 5), order="C")


SECOND_ORDER = {
    "p-norm": (l1, lambda r: 0.2 * cp.norm(r, 1.5)),
    "largest residual": (l1, cp.norm_inf),
    "quantile": (l1, lambda r: cp.sum(0.07 * cp.pos(r) + 0.03 * cp.neg(r))),
    "bounded residuals": (l1, lambda r: cp.abs(r) <= 0.05),
    "fused": (lambda a: l1(a) + 0.005 * cp.tv(a), squares),
    "largest coefficients": (lambda a: l1(a) + 0.03 * cp.sum_largest(cp.abs(a), 5), squares),
    "L1 ball": (lambda a: cp.norm1(a) <= 0.7, squares),
    "bounded below": (lambda a: [l1(a), a >= 1e-3], squares),
    "a quadratic form": (lambda a: l1(a) + cp.quad_form(a[:2], np.eye(2) + 1), squares),
    "infimal convolution": (l1, convolved),
    "variables with attributes": (split_in_signs, squares),
}
OTHER_CONES = {
    "softplus": (l1, lambda r: cp.sum(cp.logistic(30 * r) + cp.logistic(-30 * r)) / 300),
    "entropy": (lambda a: [-0.01 * cp.sum(cp.entr(a)), cp.sum(a) == 1], squares),
    "nuclear": (l1, lambda r: 0.1 * cp.normNuc(picture(r))),
}


def by_hand(X, y, *functions):
    a = cp.Variable(len(X))
    declared = [f(v) for f, v in zip(functions, (a, y - X.T @ a), strict=True)]
    items = [item for own in declared for item in (own if isinstance(own, list) else [own])]
    constraints = [item for item in items if isinstance(item, cp.Constraint)]
    return minimum(sum(x for x in items if not isinstance(x, cp.Constraint)), constraints)


@pytest.mark.parametrize("data", [SMALL, LARGE], ids=["all atoms", "working set"])
@pytest.mark.parametrize(
    ("name", "solver"),
    [(name, solver) for name in SECOND_ORDER for solver in ("interior_point", "CLARABEL")]
    + [(name, "auto") for name in OTHER_CONES],
)
def test_it_is_certified_and_a_spoiled_code_is_not(name, solver, data):
    (X, labels, Y, _), (penalty, loss) = data, (SECOND_ORDER | OTHER_CONES)[name]
    model = sf.Model(sf.Gallery(sf.Custom(penalty)), loss=sf.Custom(loss))
    clf = sf.Classifier(model, solver).fit(X, labels)
    solution, best = clf.solve(Y[0]), by_hand(unit(X), unit(Y[0]), penalty, loss)
    assert solution.certified[0] and solution.objective[0] == pytest.approx(best, rel=2e-6)
    assert solution.lower_bound[0] <= best + 1e-8 * abs(best)
    codes = solution.coef["gallery"] * [[1], [0.99]]
    assert clf.certify(Y[[0, 0]], codes).certified.tolist() == [True, False]


@pytest.mark.parametrize("name", OTHER_CONES)
def test_other_cones_reach_scs_and_not_the_interior_point_method(name):
    (X, labels, Y, _), (penalty, loss) = SMALL, OTHER_CONES[name]
    model = sf.Model(sf.Gallery(sf.Custom(penalty)), loss=sf.Custom(loss))
    solution = sf.Classifier(model, "SCS").fit(X, labels).solve(Y[0])
    best = by_hand(unit(X), unit(Y[0]), penalty, loss)
    assert solution.certified[0] and solution.objective[0] == pytest.approx(best, rel=2e-6)
    with pytest.raises(sf.SolverError, match="cannot take the .*Custom.*CLARABEL"):
        sf.Classifier(model, "interior_point").fit(X, labels)


def test_a_term_sees_the_query_and_the_context():
    def near(a, query, context):
        apart = np.linalg.norm(context.atoms - query, axis=1)
        return 0.05 * cp.norm2(cp.multiply(apart + context.labels, a))

    X, labels, Y, _ = SMALL
    within = sf.Constraint(lambda r, query: cp.abs(r) <= np.abs(query) / 2 + 0.01)
    model = sf.Model(sf.Gallery(sf.Custom(near)), loss=sf.Quadratic() + within)
    solution, T, a = sf.Classifier(model).fit(X, labels).solve(Y), unit(X), cp.Variable(30)
    for y, objective in zip(unit(Y), solution.objective, strict=True):
        cost = 0.05 * cp.norm2(cp.multiply(np.linalg.norm(T - y, axis=1) + labels, a))
        r = y - T.T @ a
        best = minimum(cost + squares(r), [cp.abs(r) <= np.abs(y) / 2 + 0.01])
        assert objective == pytest.approx(best, rel=2e-6)
    assert solution.certified.all()


@pytest.mark.parametrize("data", [SMALL, LARGE], ids=["all atoms", "working set"])
@pytest.mark.parametrize("solver", ["auto", "CLARABEL"])
def test_a_coupling_takes_the_residual(solver, data):
    X, labels, Y, _ = data
    robust = sf.Coupling(lambda gallery, residual: cp.norm2(cp.hstack([residual, 0.3 * gallery])))
    model = sf.Model(sf.Gallery(0.05 * sf.L1()), robust)
    solution, a = sf.Classifier(model, solver).fit(X, labels).solve(Y[0]), cp.Variable(len(X))
    r = unit(Y[0]) - unit(X).T @ a
    best = minimum(squares(r) + 0.05 * cp.norm1(a) + cp.norm2(cp.hstack([r, 0.3 * a])))
    assert solution.certified[0] and solution.objective[0] == pytest.approx(best, rel=2e-6)


OUTSIDE = cp.Variable()


@pytest.mark.parametrize(
    ("f", "message"),
    [
        (lambda a: cp.norm1(a - OUTSIDE), "from outside"),
        (lambda a: cp.norm1(a - cp.Variable(integer=True)), "not convex"),
        (lambda a: cp.abs(a), "one real number"),
        (lambda a, weights: cp.norm1(a), "weights"),
    ],
)
def test_a_faulty_function_is_explained(f, message):
    with pytest.raises(sf.ModelError, match=message):
        sf.Classifier(sf.Model(sf.Gallery(sf.Custom(f)))).fit(*SMALL[:2])


@pytest.mark.parametrize(
    ("f", "is_lasso"),
    [
        (lambda a: [0.01 * cp.norm1(a), a >= 0, cp.sum(a) == 1], True),
        (lambda a: cp.sum(cp.abs(a)) / 100 + 0.5 * (cp.sum_squares(a) * 0.1), True),
        (lambda a: [0.01 * cp.norm1(a), a <= 0], False),
        (lambda a: [0.01 * cp.norm1(a), cp.sum(a) <= 0.5], False),
        (lambda a: 0.01 * cp.norm1(a[1:]), False),
        (lambda a: 0.01 * cp.norm1(a) + 1, False),
        (lambda a: cp.quad_over_lin(a, 7), False),
    ],
)
def test_built_in_terms_are_recognized_in_cvxpy(f, is_lasso):
    X, labels, Y, _ = SMALL
    solution = sf.Classifier(sf.Model(sf.Gallery(sf.Custom(f)))).fit(X, labels).solve(Y[0])
    assert (solution.solver == "active_set") == is_lasso
    best = by_hand(unit(X), unit(Y[0]), f, squares)
    assert solution.objective[0] == pytest.approx(best, rel=2e-6)


NETS = {
    "nonnegative": (sf.NonNegative(), lambda a: (0, [a >= 0])),
    "l1": (0.02 * sf.L1(), lambda a: (l1(a), [])),
    "both": (0.02 * sf.L1() + sf.NonNegative(), lambda a: (l1(a), [a >= 0])),
    "elastic": (0.02 * sf.L1() + 0.1 * sf.Quadratic(), lambda a: (l1(a) + 0.1 * squares(a), [])),
    "ridge": (0.1 * sf.Quadratic(), lambda a: (0.1 * squares(a), [])),
}
LOSSES = {
    "quadratic": (sf.Quadratic(), lambda r: (squares(r), [])),
    "exact": (sf.Exact(), lambda r: (0, [r == 0])),
    "ball": (sf.Ball(0.1), lambda r: (0, [cp.norm2(r) <= 0.1])),
}
PAIRS = [(net, "quadratic") for net in NETS] + [("l1", "exact"), ("l1", "ball"), ("ridge", "exact")]


@pytest.mark.parametrize("solver", ["active_set", "homotopy"])
@pytest.mark.parametrize(("net", "loss"), PAIRS)
@settings(max_examples=8)
@example(seed=39379, totals=[0.3, 4])  # under Ball, the sums fix the cost
@example(seed=117, totals=[4, 4])
@given(
    seed=st.integers(0, 10**6),
    totals=st.lists(st.sampled_from([0.3, 1, 4]), min_size=1, max_size=2),
)
def test_the_exact_solvers_take_sum_to(solver, net, loss, seed, totals):
    rng = np.random.default_rng(seed)
    atoms, y = rng.standard_normal((len(totals), 14, 8)) + rng.random(), rng.standard_normal(8)
    blocks = [
        sf.Atoms(atoms[k], NETS[net][0] + sf.SumTo(total), name=f"x{k}")
        for k, total in enumerate(totals)
    ]
    solution = sf.solve(sf.Model(*blocks, loss=LOSSES[loss][0]), y, solver)
    codes = [cp.Variable(14) for _ in totals]
    r = y - sum(own.T @ x for own, x in zip(atoms, codes, strict=True))
    costs, constraints = zip(LOSSES[loss][1](r), *map(NETS[net][1], codes), strict=True)
    sums = [cp.sum(x) == total for x, total in zip(codes, totals, strict=True)]
    assert solution.certified[0], solution
    best = minimum(sum(costs), sum(constraints, sums))
    assert solution.objective[0] == pytest.approx(best, rel=1e-6, abs=1e-9)
    assert [x.sum() for x in solution.coef.values()] == pytest.approx(totals, rel=1e-9)


@pytest.mark.parametrize("name", ["group", "ridge"])
def test_auto_takes_admm_where_it_is_quick_and_keeps_custom_terms_accurate(name):
    X, labels, Y, _ = LARGE
    penalty = {"group": 0.5 * sf.GroupL2(), "ridge": sf.Quadratic()}[name]
    for loss, tol in (sf.L1(), 1e-4), (sf.Custom(lambda r: cp.norm1(r)), 1e-6):
        clf = sf.Classifier(sf.Model(sf.Gallery(penalty), loss=loss)).fit(X, labels)
        assert clf.solver_choice_.startswith("admm") and clf.solve(Y).gap.max() <= tol


def test_an_entropy_gets_no_working_set_as_its_codes_are_dense():
    X, labels, Y, _ = LARGE
    entropy = sf.Custom(lambda a: [-0.1 * cp.sum(cp.entr(a)), cp.sum(a) == 1])
    solution = sf.Classifier(sf.Model(sf.Gallery(entropy))).fit(X, labels).solve(Y)
    assert solution.certified.all() and solution.solver == "CLARABEL"
    assert solution.support["gallery"].all()


def test_a_sum_that_the_signs_forbid_is_infeasible():
    model = sf.Model(sf.Atoms(np.eye(3), sf.NonNegative() + sf.SumTo(-1)))
    assert sf.solve(model, np.ones(3), "active_set").status[0] == "infeasible"
