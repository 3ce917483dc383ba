"""The certificate on inputs that could fool it, and on right answers that it could refuse."""

import cvxpy as cp
import numpy as np
import pytest
import scipy.linalg
from problems import (
    BACK_ENDS,
    CVXPY,
    each_taker,
    gaussian,
    minimum,
    mixtures,
    people,
    slack,
    takers,
)

import sparsefr as sf

X, LABELS, Y, _ = people()
G, GROUPS = gaussian(), np.arange(100) // 5


@pytest.mark.parametrize("solver", takers("group_src"))
@pytest.mark.parametrize("scale", [1e4, 1e8])
def test_a_group_lasso_with_large_measurements(solver, scale):
    rng = np.random.default_rng(0)
    A, planted = rng.standard_normal((30, 100)), rng.standard_normal(100) * (GROUPS == 3)
    model = sf.Model(sf.Atoms(scale * A.T, 0.005 * sf.GroupL2(GROUPS)))
    if solver == "admm":
        solver = sf.solvers.ADMM(max_iter=500)
    solution = sf.solve(model, scale * A @ planted, solver)
    best = 0.005 * np.linalg.norm(planted)  # one group is recovered, and the misfit is negligible
    assert solution.certified[0] or solver not in ("auto", "interior_point", "CLARABEL")
    assert not solution.certified[0] or solution.objective[0] == pytest.approx(best, slack(solver))


@pytest.mark.parametrize("solver", ["auto", "interior_point", "CLARABEL"])
def test_a_lasso_on_large_pixels_is_not_least_squares(solver):
    samples, query = 257 * X, 257 * Y[0]
    clf = sf.Classifier("lasso", solver, normalize=False).fit(samples, LABELS)
    a = cp.Variable(len(X))
    best = 0.005 * minimum(cp.norm1(a), [X.T @ a == Y[0]])
    solution = clf.solve(query)
    assert solution.certified[0] and solution.objective[0] == pytest.approx(best, rel=2e-6)
    dense = clf.certify(query, np.linalg.lstsq(samples.T, query)[0])
    assert not dense.certified[0]
    assert dense.gap[0] == pytest.approx(1 - best / dense.objective[0], rel=1e-4)


@pytest.mark.parametrize("solver", ["auto", "interior_point", "CLARABEL", "SCS"])
def test_total_variation_on_tiny_data(solver):
    y, difference = mixtures(G)[0], np.diff(np.eye(40), axis=0)
    a, penalty = cp.Variable(40), 1e-11 * (sf.L1() + sf.L1().of(difference))
    best = minimum(cp.sum_squares(y - G.T @ a) / 2 + 0.01 * (cp.norm1(a) + cp.norm1(cp.diff(a))))
    solution = sf.solve(sf.Model(sf.Atoms(G, penalty)), 1e-9 * y, solver)
    assert solution.certified[0] and solution.objective[0] == pytest.approx(1e-18 * best, 2e-6, 0)


@each_taker("nrc", "hull")
def test_an_optimum_of_zero_passes(name, solver):
    mixed = np.random.default_rng(0).dirichlet(np.ones(30)) @ X
    clf = sf.Classifier(name, solver, normalize=False).fit(X, LABELS)
    solution = clf.solve([X[3], mixed])
    assert solution.certified.all()
    assert np.all(solution.objective <= 1e-6 * slack(solver) * np.sum(X[3] ** 2))


def test_an_optimum_that_is_merely_small_is_not_zero():
    rng = np.random.default_rng(1)
    y = G[:5].sum(axis=0) + 1e-8 * rng.standard_normal(20)
    clf = sf.Classifier(sf.Model(sf.Gallery()), normalize=False).fit(G[:5], range(5))
    best = np.linalg.lstsq(G[:5].T, y)[0]
    assert clf.certify([y, y], [best, best + 1e-7]).certified.tolist() == [True, False]


class Length(sf.Term):
    def expression(self, v):
        return cp.norm2(v)

    def value(self, v):
        return np.linalg.norm(v, axis=1)

    def prox(self, v, step):
        return v * (1 - step / np.maximum(self.value(v)[:, None], step))

    dual_norm = value


@pytest.mark.parametrize(
    "f",
    [cp.norm1, lambda v: 1.001 * cp.norm2(v), lambda v: [cp.norm2(v), v <= 0.001]],
    ids=["another norm", "a factor", "a constraint"],
)
@pytest.mark.filterwarnings("ignore:.*disagrees with its expression")
def test_inherited_shortcuts_do_not_outvote_the_expression(f):
    child = type("Child", (Length,), {"expression": lambda self, v: f(v)})()
    y = mixtures(G)[0]
    found = sf.solve(sf.Model(sf.Atoms(G, 0.3 * sf.L1()), loss=child), y)
    expected = sf.solve(sf.Model(sf.Atoms(G, 0.3 * sf.L1()), loss=sf.Custom(f)), y, "CLARABEL")
    assert found.certified[0] and found.objective == pytest.approx(expected.objective, rel=2e-6)


def test_a_conjugate_that_hides_a_constraint_is_set_aside():
    class OneSided(sf.Term):
        def expression(self, v):
            return cp.norm1(v)

        def prox(self, v, step):
            return np.maximum(v - step, 0)

        def dual_norm(self, s):
            return np.maximum(s, 0).max(axis=1)

    with pytest.warns(UserWarning, match="dual_norm of OneSided"):
        found = sf.solve(sf.Model(sf.Atoms(G, 0.01 * OneSided())), -G[0])
    assert found.certified[0] and found.objective[0] == pytest.approx(0.01 - 0.01**2 / 2)


def test_a_far_optimum_is_not_missed_under_a_tiny_query():
    model = sf.Model(sf.Gallery(sf.Custom(lambda a: cp.norm2(a - 1))), loss=1e-9 * sf.Quadratic())
    clf = sf.Classifier(model, normalize=False).fit(X, LABELS)
    assert not clf.certify(1e-12 * Y[0], np.zeros(30)).certified[0]
    assert clf.solve(1e-12 * Y[0]).coef["gallery"][0] == pytest.approx(np.ones(30), abs=1e-4)


def test_a_constraint_in_small_units_still_binds():
    tiny = sf.Constraint(lambda a: 1e-12 * cp.sum(a) <= 0.5e-12)
    clf = sf.Classifier(sf.Model(sf.Gallery(0.005 * sf.L1() + tiny))).fit(X, LABELS)
    free = sf.Classifier("lasso").fit(X, LABELS).solve(Y[0]).coef["gallery"]
    assert clf.certify(Y[0], free).infeasibility[0] > 0.01
    assert clf.solve(Y[0]).coef["gallery"].sum() == pytest.approx(0.5)


def test_complex_numbers_are_never_cast():
    F, y = scipy.linalg.dft(20), mixtures(G)[0]
    for make in (
        lambda: sf.Model(sf.Atoms(G, sf.L1()), loss=sf.L1().of(F)),
        lambda: sf.Model(sf.Atoms(G, sf.L1(np.full(40, 1j)))),
        lambda: sf.Model(sf.Atoms(G, sf.Quadratic(lambda y, atoms: np.full(40, 1j)))),
        lambda: sf.Model(sf.Atoms(G, sf.Bounds(1j))),
        lambda: sf.Reweight(sf.Model(sf.Atoms(G, sf.L1())), weights=lambda r: 1j * r),
    ):
        with pytest.raises(sf.ModelError, match="must be real"):
            sf.solve(make(), y)
    with pytest.raises(sf.InputError, match="complex"):
        sf.Classifier("lasso").fit(X, LABELS).certify(Y[0], np.full(30, 1j))
    a, spectrum = cp.Variable(40), sf.Custom(lambda r: 0.1 * cp.norm1(F @ r))
    best = minimum(cp.norm1(a) + 0.1 * cp.norm1(F @ (y - G.T @ a)))
    found = sf.solve(sf.Model(sf.Atoms(G, sf.L1()), loss=spectrum), y)
    assert found.certified[0] and found.objective[0] == pytest.approx(best, rel=2e-6)


@pytest.mark.parametrize("solver", [*takers("src"), "SCIPY"])
def test_the_support_of_basis_pursuit(solver):
    model = sf.Model(sf.Atoms(G, sf.L1()), loss=sf.Exact())
    assert np.flatnonzero(sf.solve(model, G[3] - G[9], solver).support["atoms"]).tolist() == [3, 9]


@pytest.mark.parametrize("solver", ["auto", "interior_point", *CVXPY])
@pytest.mark.parametrize("coupled", [False, True])
def test_the_support_under_a_constraint_with_no_prox(solver, coupled):
    spectra = 1 + 0.1 * np.cumsum(np.random.default_rng(0).standard_normal((123, 50)), axis=1) / 7
    atoms, queries, ones = spectra[3:], spectra[:3], np.ones(120)
    if coupled:
        total = sf.Coupling(lambda atoms, residual: [ones @ atoms == 1, residual <= 10])
        parts = sf.Atoms(atoms, sf.NonNegative()), total
    else:
        parts = [sf.Atoms(atoms, sf.NonNegative() + sf.Constraint(lambda a: ones @ a == 1))]
    exact = sf.solve(sf.Model(sf.Atoms(atoms, sf.NonNegative() + sf.SumTo())), queries)
    found = sf.solve(sf.Model(*parts), queries, solver)
    assert found.certified.all() and np.array_equal(found.support["atoms"], exact.support["atoms"])


@pytest.mark.parametrize("solver", takers("rsc"))
def test_weights_below_the_normal_range_are_certified(solver):
    weights, y = np.where(np.arange(20) % 4, 1.0, 1e-310), mixtures(G)[0]
    found = sf.solve(sf.Model(sf.Atoms(G, 0.01 * sf.L1()), loss=sf.Quadratic(weights)), y, solver)
    a = cp.Variable(40)
    best = minimum(cp.sum_squares((y - G.T @ a)[weights == 1]) / 2 + 0.01 * cp.norm1(a))
    assert found.certified[0] and found.objective[0] == pytest.approx(best, rel=slack(solver))


@pytest.mark.parametrize(
    "solver", [s for s in BACK_ENDS if s in ("auto", "interior_point", *CVXPY)]
)
def test_infeasible_and_unbounded_models_say_so(solver):
    impossible = sf.L1() + sf.Constraint(lambda a: [a <= -1, cp.sum(a) >= 0])
    assert sf.solve(sf.Model(sf.Atoms(G, impossible)), G[0], solver).status[0] == "infeasible"
    falling = sf.Model(sf.Atoms(G, sf.Custom(cp.sum)), loss=sf.L1())
    assert sf.solve(falling, G[0], solver).status[0] == "unbounded"
