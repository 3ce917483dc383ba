"""Every named model, on every back end that takes it, against the problem written by hand."""

import functools

import cvxpy as cp
import numpy as np
import pytest
from problems import BACK_ENDS, each_taker, minimum, people, slack, takers, unit

import sparsefr as sf

X, LABELS, Y, _ = people(n_queries=3)
SHAPE, CLASSES, T = (5, 4), range(5), unit(X).T
MEANS = np.array([X[c == LABELS].mean(axis=0) for c in CLASSES])
V, P = unit(X - MEANS[LABELS]).T, unit(MEANS).T


def own(a, c):
    return T[:, c == LABELS] @ a[c == LABELS]


def residuals(y, a):
    return np.array([np.linalg.norm(y - own(a, c)) for c in CLASSES])


def by_hand(name, y):
    """The optimal value, and a distance for each class."""
    a, b, e = cp.Variable(30), cp.Variable(30), cp.Variable(20)
    misfit, ridge = cp.sum_squares(y - T @ a) / 2, 0.001 * cp.sum_squares(a) / 2
    apart = np.linalg.norm(T.T - y, axis=1)
    local = np.exp(apart / apart.max())
    plain = {
        "src": (cp.norm1(a), [T @ a == y]),
        "lasso": (misfit + 0.005 * cp.norm1(a), []),
        "ridge": (misfit + ridge, []),
        "bpdn": (cp.norm1(a), [cp.norm2(y - T @ a) <= 0.05]),
        "weighted_src": (misfit + 0.005 * np.linalg.norm(T.T - y, axis=1) @ cp.abs(a), []),
        "group_src": (misfit + 0.005 * sum(cp.norm2(a[c == LABELS]) for c in CLASSES), []),
        "elastic_net": (misfit + 0.005 * cp.norm1(a) + ridge, []),
        "nrc": (misfit, [a >= 0]),
        "hull": (misfit, [a >= 0, cp.sum(a) == 1]),
        "llc": (misfit + 0.001 * cp.sum_squares(cp.multiply(local, a)) / 2, [cp.sum(a) == 1]),
        "sqrt_lasso": (cp.norm2(y - T @ a) + 0.05 * cp.norm1(a), []),
        "block_src": (misfit + 0.005 * sum(cp.norm2(own(a, c)) for c in CLASSES), []),
    }
    plain["joint_src"] = plain["lasso"]  # for a query alone
    if name in plain:
        return minimum(*plain[name]), residuals(y, a.value)
    if name == "crc":
        value = minimum(misfit + ridge)
        return value, residuals(y, a.value) / [
            np.linalg.norm(a.value[c == LABELS]) for c in CLASSES
        ]
    if name == "occlusion":
        value = minimum(cp.norm1(a) + cp.norm1(e), [T @ a + e == y])
        return value, residuals(y - e.value, a.value)
    if name == "procrc":
        apart = sum(cp.sum_squares(T @ a - own(a, c)) for c in CLASSES)
        return minimum(misfit + ridge + 0.001 / 5 * apart / 2), residuals(T @ a.value, a.value)
    if name == "nmr":
        value = minimum(cp.normNuc(cp.reshape(y - T @ a, SHAPE, "C")) + cp.sum_squares(a) / 2)
        others = [(T @ a.value - own(a.value, c)).reshape(SHAPE) for c in CLASSES]
        return value, np.array([np.linalg.norm(picture, "nuc") for picture in others])
    if name == "ssrc":
        p = cp.Variable(5)
        value = minimum(cp.sum_squares(y - P @ p - V @ b) / 2 + 0.005 * (cp.norm1(p) + cp.norm1(b)))
        return value, np.linalg.norm(y - V @ b.value - (P * p.value).T, axis=1)
    value = minimum(cp.sum_squares(y - T @ a - V @ b) / 2 + 0.005 * (cp.norm1(a) + cp.norm1(b)))
    if name == "esrc":
        return value, residuals(y - V @ b.value, a.value)
    assert name == "sr_rls"
    dropped = ~np.isin(LABELS, LABELS[np.abs(a.value) > 1e-7])
    return minimum(misfit + ridge, [cp.multiply(dropped, a) == 0]), residuals(y, a.value)


@functools.cache
def expected(name):
    return [np.array(column) for column in zip(*(by_hand(name, y) for y in unit(Y)), strict=True)]


STAGED = "rsc", "partitioned", "lrc", "tptsr", "reweighted_l1"
ONE_PROBLEM = [name for name in sf.models.__all__ if name not in STAGED]


@pytest.mark.parametrize("name", sf.models.__all__)
def test_the_table_says_which_solver_takes_which_model(name):
    taken = []
    for solver in BACK_ENDS:
        try:
            sf.Classifier(name, solver, image_shape=SHAPE).fit(X, LABELS)
            taken.append(solver)
        except sf.SolverError as error:
            assert error.refusal.kind == "unsuitable"
    assert taken == takers(name)


@each_taker(*ONE_PROBLEM)
def test_model_matches_cvxpy_by_hand(name, solver):
    if (name, solver) == ("sr_rls", "admm"):  # a gap of 1e-4 leaves the smallest coefficients open
        solver = sf.solvers.ADMM(tol=1e-6)
    clf = sf.Classifier(name, solver, image_shape=SHAPE).fit(X, LABELS)
    solution, (values, distances) = clf.solve(Y), expected(name)
    assert list(solution.status) == ["optimal"] * 3 and solution.certified.all()
    assert solution.objective == pytest.approx(values, rel=slack(solver), abs=1e-11)
    assert list(clf.predict(Y)) == list(distances.argmin(axis=1))
    # Near the optimum the objective grows with the square of the distance from it.
    error = 10 * np.sqrt(slack(solver) * values).max()
    assert -solution.scores.max(axis=1) == pytest.approx(
        distances.min(axis=1), abs=min(error, 0.02)
    )


@pytest.mark.parametrize("name", ONE_PROBLEM)
def test_problem_is_fresh_and_full(name):
    clf = sf.Classifier(name, image_shape=SHAPE).fit(X, LABELS)
    problem = clf.problem(Y[0])
    assert problem is not clf.problem(Y[0])
    assert problem.solve("CLARABEL") == pytest.approx(expected(name)[0][0], rel=1e-4, abs=1e-8)
    for code, values in clf.solve(Y[0]).coef.items():
        assert problem.var_dict[code].shape == values[0].shape


def test_rsc_matches_the_loop_by_hand():
    solution = sf.Classifier(sf.models.rsc(rounds=3)).fit(X, LABELS).solve(Y[0])
    y, a = unit(Y[0]), cp.Variable(30)
    r, last = y - T.mean(axis=1), None
    for quantile in (0.8, 0.6, 0.4):
        delta = np.clip(0.15**2 * np.mean(y**2), *np.quantile(r**2, [quantile, 0.8]))
        root = (1 + np.exp(np.minimum(8 / delta * (r**2 - delta), 700))) ** -0.5
        value = minimum(cp.sum_squares(cp.multiply(root, y - T @ a)) + 0.001 * cp.norm1(a))
        new = y - T @ a.value
        r, last = new if last is None else new + 0.9 * (new - last), new
    distances = [np.linalg.norm(root * (y - own(a.value, c))) for c in CLASSES]
    assert solution.objective[0] == pytest.approx(value, rel=1e-4)
    assert solution.predictions[0] == np.argmin(distances)
    assert len(solution.stages) == 2


def test_partitioned_matches_the_tiles_by_hand():
    clf = sf.Classifier(sf.models.partitioned((1, 2)), "CLARABEL", image_shape=SHAPE)
    solution, total, votes, summed = clf.fit(X, LABELS).solve(Y[0]), 0, np.zeros(5), np.zeros(5)
    for columns in (slice(0, 2), slice(2, 4)):
        tile = np.arange(20).reshape(SHAPE)[:, columns].ravel()
        atoms, y, a = unit(X[:, tile]).T, unit(Y[0, tile]), cp.Variable(30)
        total += minimum(cp.norm1(a) + cp.norm1(y - atoms @ a))
        distances = [np.linalg.norm(atoms @ (a.value * (c != LABELS))) for c in CLASSES]
        votes[np.argmin(distances)] += 1
        summed += distances
    assert solution.objective[0] == pytest.approx(total, rel=1e-5)
    assert solution.predictions[0] == np.lexsort((summed, -votes))[0]
    whole = solution.parts["gallery"] + solution.parts["identity"] + solution.residual
    assert whole[0] == pytest.approx(unit(Y[0]))


@each_taker("lrc")
def test_lrc_matches_least_squares_by_class(name, solver):
    solution = sf.Classifier(name, solver).fit(X, LABELS).solve(Y)
    codes = np.zeros((3, 30))
    for c in CLASSES:
        codes[:, c == LABELS] = np.linalg.lstsq(T[:, c == LABELS], unit(Y).T)[0].T
    distances = np.array([residuals(y, a) for y, a in zip(unit(Y), codes, strict=True)])
    assert solution.certified.all()
    assert -solution.scores == pytest.approx(distances, rel=1e-3)
    assert solution.objective == pytest.approx(np.sum(distances**2, axis=1) / 2, rel=slack(solver))
    if solver == "auto":
        assert solution.coef["gallery"] == pytest.approx(codes)
        assert np.linalg.norm(solution.residual, axis=1) == pytest.approx(distances.min(axis=1))


@each_taker("tptsr")
def test_tptsr_matches_two_ridges(name, solver):
    solution = sf.Classifier(sf.models.tptsr(6, 0.01), solver).fit(X, LABELS).solve(Y[0])
    y, b = unit(Y[0]), np.zeros(30)
    a = np.linalg.solve(T.T @ T + 0.01 * np.eye(30), T.T @ y)
    kept = np.argsort(np.linalg.norm(y - (T * a).T, axis=1))[:6]
    b[kept] = np.linalg.solve(T[:, kept].T @ T[:, kept] + 0.01 * np.eye(6), T[:, kept].T @ y)
    value = np.sum((y - T @ b) ** 2) / 2 + 0.01 * b @ b / 2
    assert solution.certified[0] and solution.predictions[0] == residuals(y, b).argmin()
    assert solution.objective[0] == pytest.approx(value, rel=slack(solver))


@each_taker("reweighted_l1")
def test_reweighted_l1_matches_the_loop_by_hand(name, solver):
    model = sf.models.reweighted_l1(0.005, epsilon=0.3, rounds=3)
    solution = sf.Classifier(model, solver).fit(X, LABELS).solve(Y[0])
    y, a, weights = unit(Y[0]), cp.Variable(30), np.ones(30)
    for _ in range(3):
        value = minimum(cp.sum_squares(y - T @ a) / 2 + 0.005 * weights @ cp.abs(a))
        weights = 1 / (np.abs(a.value) + 0.3)
    assert solution.certified[0] and len(solution.stages) == 2
    assert solution.objective[0] == pytest.approx(value, rel=np.sqrt(slack(solver)))


def objective(model):
    return sf.Classifier(model, "CLARABEL").fit(X, LABELS).solve(Y).objective


def test_occlusion_is_an_l1_loss():
    l1_loss = sf.Model(sf.Gallery(sf.L1()), loss=sf.L1())
    assert objective("occlusion") == pytest.approx(objective(l1_loss), rel=1e-5)


def test_lasso_with_an_identity_block_is_a_huber_loss():
    l1 = 0.01 * sf.L1()
    extended = sf.Model(sf.Gallery(l1), sf.Identity(l1), loss=sf.Quadratic())
    huber = sf.Model(sf.Gallery(l1), loss=sf.Huber(0.01))
    assert objective(extended) == pytest.approx(objective(huber), rel=1e-5)


def test_procrc_without_its_coupling_has_the_ridge_code():
    code = sf.Classifier("procrc:gamma=0").fit(X, LABELS).solve(Y).coef["gallery"]
    assert pytest.approx(np.linalg.solve(T.T @ T + 0.001 * np.eye(30), T.T @ unit(Y).T)) == code.T


def test_lasso_on_the_identity_is_soft_thresholding():
    y = np.array([3.0, -0.2, 0.5, -2.0])
    solution = sf.solve(sf.Model(sf.Atoms(np.eye(4), 0.5 * sf.L1())), y)
    assert solution.coef["atoms"][0] == pytest.approx([2.5, 0, 0, -1.5])


def test_models_print_as_their_formulas():
    assert str(sf.models.src()) == "minimize ‖a‖₁  subject to  y = T a"
    assert str(sf.models.bpdn()) == "minimize ‖a‖₁  subject to  y = T a + r, ‖r‖₂ ≤ 0.05"
    assert r"0.005 \cdot \|b\|_1" in sf.models.esrc()._repr_latex_()
    assert "0.005·‖b‖₁" in str(sf.models.sr_rls()) and "0.001" in sf.models.sr_rls()._repr_latex_()
