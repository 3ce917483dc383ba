"""Degenerate and badly scaled problems, on every back end."""

import cvxpy as cp
import numpy as np
import pytest
import scipy.optimize
from problems import (
    CVXPY,
    each_taker,
    face_like,
    gaussian,
    lasso_minimum,
    lasso_on,
    minimum,
    mixtures,
    people,
    slack,
    takers,
    unit,
)

import sparsefr as sf

G = gaussian()
Y = mixtures(G)
LABELS = np.arange(40) % 8
every_back_end = pytest.mark.parametrize("solver", takers("lasso"))


def those_that_take(name):
    return pytest.mark.parametrize("solver", takers(name))


def fit(model, solver, X=G, labels=LABELS, **settings):
    return sf.Classifier(model, solver, **settings).fit(X, labels)


def assert_optimal(solution, values, solver):
    assert set(solution.status) == {"optimal"} and solution.certified.all()
    assert solution.objective == pytest.approx(values, rel=slack(solver))


@every_back_end
def test_a_tie(solver):
    solution = sf.solve(lasso_on(np.eye(2), 0.1), [1, 1], solver)
    assert solution.coef["atoms"][0] == pytest.approx([0.9, 0.9], abs=10 * slack(solver))


@every_back_end
@pytest.mark.parametrize("kind", ["copies", "near copies", "binary"])
def test_dependent_atoms(solver, kind):
    rng = np.random.default_rng(2)
    atoms = {
        "copies": np.vstack([G, G[:10]]),
        "near copies": np.vstack([G, G[:10] + 1e-8 * rng.standard_normal((10, 20))]),
        "binary": rng.integers(0, 2, (40, 8)).astype(float),
    }[kind]
    queries = np.vstack([mixtures(atoms), atoms[:3].sum(axis=0)])
    values = [lasso_minimum(atoms, y, 0.01) for y in queries]
    assert_optimal(sf.solve(lasso_on(atoms), queries, solver), values, solver)


@every_back_end
def test_esrc_with_opposite_variations(solver):
    clf = fit("esrc:lam=0.01", solver, labels=np.arange(40) // 2, normalize=False)
    half = (G[::2] - G[1::2]) / 2
    values = [lasso_minimum(np.vstack([G, half, -half]), y, 0.01) for y in Y]
    assert_optimal(clf.solve(Y), values, solver)


@every_back_end
def test_zero_atoms_get_no_weight(solver):
    X, labels = G.copy(), np.append(LABELS[:-1], 9)
    X[0] = 0
    solution = fit("esrc", solver, X, labels).solve(Y)
    assert set(solution.status) == {"optimal"} and np.isfinite(solution.scores).all()
    assert np.abs(solution.coef["gallery"][:, 0]).max() < 1e-8
    assert np.abs(solution.coef["variations"][:, -1]).max() < 1e-8


def test_identical_pictures_have_no_variations():
    X = np.vstack([G[:9] * 0.1, *[G[9:10] * 0.1] * 3])
    assert (X[-1] != X[-3:].mean(axis=0)).any()
    clf = sf.Classifier("esrc").fit(X, np.arange(12) // 3)
    assert not clf.solve(Y).coef["variations"][:, -3:].any()


@every_back_end
def test_esrc_with_one_picture_each_is_the_lasso(solver):
    with pytest.warns(UserWarning, match="source="):
        clf = fit("esrc", solver, labels=np.arange(40))
    assert_optimal(clf.solve(Y), [lasso_minimum(G, y, 0.005) for y in unit(Y)], solver)


@every_back_end
@pytest.mark.parametrize(("atoms", "lam"), [(G, 1e-6), (face_like(), 1e-3)])
def test_small_penalties_are_certified_or_reported(solver, atoms, lam):
    queries = mixtures(atoms, 2)
    solution = sf.solve(lasso_on(atoms, lam), queries, solver)
    if solver in ("auto", "active_set", "homotopy", "CLARABEL"):
        assert solution.certified.all()
    exact = sf.solve(lasso_on(atoms, lam), queries).objective
    assert exact == pytest.approx([lasso_minimum(atoms, y, lam) for y in queries], rel=1e-4)
    assert list(solution.certified) == list(solution.status == "optimal")
    good = solution.certified
    assert solution.objective[good] == pytest.approx(exact[good], rel=slack(solver))


@each_taker("src", "lasso", "esrc", "ridge")
@pytest.mark.parametrize("scale", [1e-5, 1e5])
def test_scaled_queries_give_scaled_codes(solver, scale, name):
    def model(factor):
        function = getattr(sf.models, name)
        return function(0.01 * factor) if name in ("lasso", "esrc") else function()

    plain = fit(model(1), "auto", normalize=False).solve(Y)
    scaled = fit(model(scale), solver, normalize=False).solve(scale * Y)
    assert set(scaled.status) == {"optimal"}
    assert np.abs(scaled.residual / scale - plain.residual).max() < slack(solver) ** 0.5
    if name != "esrc":  # unscaled, tᵢ − tⱼ = vᵢ − vⱼ within a class, so the code is not unique
        error = scaled.coef["gallery"] / scale - plain.coef["gallery"]
        assert np.abs(error).max() < slack(solver) ** 0.5


@pytest.mark.parametrize(
    ("solver", "lam"), [*((s, 1e-12) for s in takers("lasso")), *((s, 0) for s in takers("nrc"))]
)
def test_nonnegative_codes_tend_to_nnls(solver, lam):
    atoms = G[:25]
    model = sf.Model(sf.Atoms(atoms, lam * sf.L1() + sf.NonNegative()))
    values = [scipy.optimize.nnls(atoms.T, y)[1] ** 2 / 2 for y in Y]
    assert_optimal(sf.solve(model, Y, solver), values, solver)


@those_that_take("weighted_src")
def test_weights_of_zero_leave_atoms_unpenalized(solver):
    weights = np.append(np.zeros(5), np.linspace(0.5, 2, 35))
    model = sf.Model(sf.Atoms(G, 0.01 * sf.L1(weights)))
    values = [lasso_minimum(G, y, 0.01 * weights) for y in Y]
    assert_optimal(sf.solve(model, Y, solver), values, solver)


@pytest.mark.parametrize("bad", [-1, np.nan])
def test_bad_weights_are_refused(bad):
    with pytest.raises(sf.ModelError, match="weight 1"):
        sf.L1([1, bad])
    with pytest.raises(sf.ModelError, match="weight 0"):
        sf.solve(sf.Model(sf.Atoms(G, sf.Quadratic(lambda y, atoms: np.full(40, bad)))), Y)


@every_back_end
@pytest.mark.parametrize("name", ["lasso", "esrc"])
def test_a_zero_code_takes_the_most_correlated_atom(solver, name):
    solution = fit(f"{name}:lam=1.5", solver).solve(Y)
    assert set(solution.status) == {"optimal"} and not solution.sci.any()
    assert list(solution.predictions) == list(LABELS[np.abs(Y @ G.T).argmax(axis=1)])


@those_that_take("sr_rls")
def test_a_screen_that_keeps_no_class_leaves_all_to_the_refit(solver):
    solution = fit("sr_rls:lam=2", solver).solve(Y)
    ridge = fit("ridge", "direct").solve(Y)
    assert_optimal(solution, ridge.objective, solver)
    assert list(solution.predictions) == list(ridge.predictions)


@each_taker("src", "lasso", "ridge", "sr_rls", "occlusion", "bpdn", "crc")
def test_a_query_of_zeros(solver, name):
    solution = fit(name, solver).solve(np.zeros((1, 20)))
    assert solution.status[0] == "optimal" and solution.sci[0] == 0
    assert not solution.coef["gallery"].any() and np.isfinite(solution.scores).all()


@those_that_take("src")
@pytest.mark.parametrize("X", [G[:8], G[:, :5] @ G[:5]], ids=["tall", "low rank"])
def test_equality_outside_the_span_is_infeasible(solver, X):
    clf = fit("src", solver, X, LABELS[: len(X)])
    queries = np.vstack([X[0] + X[1], Y[0]])
    assert list(clf.solve(queries).status) == ["optimal", "infeasible"]
    with pytest.raises(sf.SolverError, match="query 1.*fewer features.*Ball.*Identity") as caught:
        clf.predict(queries)
    assert list(caught.value.status) == ["optimal", "infeasible"]
    assert len(caught.value.predictions) == len(caught.value.gap) == 2


LIMITED = [
    sf.solvers.ActiveSet(max_iter=2),
    sf.solvers.Homotopy(max_iter=2),
    sf.solvers.Cvxpy("OSQP", max_iter=2),
    sf.solvers.Cvxpy("OSQP", time_limit=1e-9),
    sf.solvers.Cvxpy("ECOS", max_iters=2),
    sf.solvers.Cvxpy("SCS", max_iters=2),
    sf.solvers.Cvxpy("CLARABEL", max_iter=2),
    sf.solvers.Cvxpy("CLARABEL", time_limit=1e-9),
    sf.solvers.Cvxpy("HIGHS", time_limit=1e-9),
]


@pytest.mark.parametrize("solver", LIMITED, ids=repr)
@pytest.mark.parametrize("name", ["lasso", "src", "sr_rls"])
def test_a_limit_is_never_optimal(solver, name):
    clf = fit(name, solver)
    solution = clf.solve(Y)
    assert "optimal" not in solution.status and not solution.certified.any()
    with pytest.raises(sf.SolverError):
        clf.predict(Y)


@every_back_end
def test_the_batch_does_not_matter(solver):
    X, labels, queries, _ = people(n_queries=5)
    clf = fit("esrc", solver, X, labels)
    alone, first, last = clf.solve(queries[0]), clf.solve(queries), clf.solve(queries[::-1])
    parallel = clf.set_params(n_jobs=2).solve(queries)
    for solution, row in ((first, 0), (last, -1), (parallel, 0)):
        assert solution.predictions[row] == alone.predictions[0]
        assert solution.coef["gallery"][row] == pytest.approx(alone.coef["gallery"][0], abs=1e-3)
    assert list(parallel.predictions) == list(first.predictions)


def test_a_term_that_is_not_convex_is_named():
    def peak(r):
        return -cp.norm2(r)

    with pytest.raises(sf.ModelError, match=r"peak\(r\).*not convex"):
        sf.Classifier(sf.Model(sf.Gallery(sf.L1()), loss=sf.Custom(peak))).fit(G, LABELS)


@pytest.mark.parametrize("solver", ["OSQP", "HIGHS", "direct", "active_set"])
def test_a_solver_that_cannot_take_a_term_names_those_that_can(solver):
    with pytest.raises(sf.SolverError, match="GroupL2.*CLARABEL"):
        sf.Classifier("group_src", solver).fit(G, LABELS)


def test_a_missing_or_unknown_solver():
    if "MOSEK" not in cp.installed_solvers():
        with pytest.raises(sf.SolverError, match=r'pip install "cvxpy\[MOSEK\]"'):
            sf.Classifier("lasso", "mosek").fit(G, LABELS)
    with pytest.raises(sf.SolverError, match="no solver 'simplex'.*active_set"):
        sf.Classifier("lasso", "simplex").fit(G, LABELS)


@pytest.mark.parametrize("solver", ["active_set", "homotopy"])
def test_the_native_equality_is_met_to_rounding(solver):
    atoms = face_like()
    queries = mixtures(atoms)
    solution = sf.solve(sf.Model(sf.Atoms(atoms, sf.L1()), loss=sf.Exact()), queries, solver)
    x = cp.Variable(80)
    assert_optimal(solution, [minimum(cp.norm1(x), [atoms.T @ x == y]) for y in queries], solver)
    assert np.abs(solution.coef["atoms"] @ atoms - queries).max() < 1e-11


@pytest.mark.parametrize("solver, limit", [("CLARABEL", "time_limit"), ("ECOS", "max_iters")])
@pytest.mark.parametrize("name, tol", [("group_src", 1e-8), ("lasso", 1e-11)])
def test_a_limit_that_is_not_reached_changes_nothing(solver, limit, name, tol):
    X, labels, queries, _ = people()
    free, limited = (
        fit(name, sf.solvers.Cvxpy(solver, tol, **options), X, labels).solve(queries)
        for options in ({}, {limit: 100})
    )
    assert limited.status.tolist() == free.status.tolist()


@pytest.mark.parametrize("solver, limit", [("CLARABEL", "max_iter"), ("ECOS", "max_iters")])
def test_a_limit_just_short_of_the_end_is_a_limit(solver, limit):
    steps = fit("lasso", solver).solve(Y[0]).n_iter[0]
    limited = fit("lasso", sf.solvers.Cvxpy(solver, **{limit: int(steps) - 1})).solve(Y[0])
    assert limited.stats[0]["status"] == "optimal_inaccurate" and limited.status[0] == "limit"


@pytest.mark.parametrize("solver", CVXPY)
def test_an_unknown_option_is_named(solver):
    clf = fit("lasso", sf.solvers.Cvxpy(solver, max_stepz=3))
    with pytest.raises(sf.SolverError, match="refused the options.*max_stepz"):
        clf.solve(Y)


@those_that_take("nrc")
def test_a_perfect_fit_keeps_its_support(solver):
    X, labels, _, _ = people()
    solution = fit("nrc", solver, X, labels).solve(np.random.default_rng(0).random((4, 30)) @ X)
    assert solution.support["gallery"][solution.coef["gallery"] > 2e-3].all()


def test_pixel_weights_near_zero_are_certified():
    X, labels, queries, _ = people()
    assert fit("rsc:rounds=3", "ECOS", X, labels).solve(queries).certified.all()


def test_an_image_shape_must_fit_the_atoms():
    with pytest.raises(sf.InputError, match="16 pixels"):
        sf.solve(sf.Vote(sf.Model(sf.Atoms(G, sf.L1(), LABELS)), (2, 2)), Y, image_shape=(4, 4))


def test_a_solver_that_stalls_on_a_custom_loss_is_still_certified():
    digits, loss = sf.load("digits"), sf.Custom(lambda r: cp.norm(r, 1.5))
    model = sf.Model(sf.Gallery(0.01 * sf.L1() + sf.NonNegative()), loss=loss)
    ecos, clarabel = (
        fit(model, solver, digits.data[:400], digits.target[:400]).solve(digits.data[1000:1006])
        for solver in ("ECOS", "CLARABEL")
    )
    assert set(ecos.status) == {"optimal"}
    assert ecos.objective == pytest.approx(clarabel.objective, rel=1e-6)


def test_a_query_whose_weights_direct_cannot_take_goes_on_to_another_solver():
    free_pixel = sf.Identity(sf.Quadratic(lambda y, atoms: np.arange(20) > 0))
    model = sf.Model(sf.Atoms(G, sf.Quadratic()), free_pixel, loss=sf.Exact())
    x = cp.Variable(40)
    expected = minimum((cp.sum_squares(x) + cp.sum_squares((Y[0] - G.T @ x)[1:])) / 2)
    assert_optimal(sf.solve(model, Y[0]), [expected], "CLARABEL")
    assert sf.solve(model, Y[0], "active_set").status[0] == "error"
