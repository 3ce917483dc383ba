import cvxpy as cp
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import sparsefr as sf

MIXTURE = sf.Model(sf.Centroids(0.05 * sf.L1() + sf.NonNegative()))


def problem(n_samples=20, n_features=12, n_classes=4, seed=0):
    random = np.random.default_rng(seed)
    labels = np.arange(n_samples) % n_classes
    X = random.normal(size=(n_classes, n_features))[labels]
    X += 0.5 * random.normal(size=X.shape)
    return X, labels, X[:3] + 0.3 * random.normal(size=X[:3].shape)


def whitened_by_hand(X, labels, y, shrinkage, between):
    means = np.array([X[labels == c].mean(axis=0) for c in np.unique(labels)])
    own = means[labels]
    C = (X - own).T @ (X - own) + between * own.T @ own
    C += shrinkage * np.mean(np.sum(X**2, axis=1)) * np.eye(len(C))
    values, vectors = np.linalg.eigh(C)
    P, y = (means @ vectors / np.sqrt(values)).T, y @ vectors / np.sqrt(values)
    return P, P @ np.linalg.lstsq(P, y)[0]


@settings(max_examples=25)
@given(
    n_samples=st.integers(6, 25),
    n_features=st.integers(3, 30),
    n_classes=st.integers(1, 6),
    between=st.sampled_from([0, 0.03, 1]),
    normalize=st.booleans(),
)
def test_it_solves_the_problem_written_by_hand(
    n_samples, n_features, n_classes, between, normalize
):
    X, labels, Y = problem(n_samples, n_features, n_classes)
    clf = sf.Classifier(sf.Whiten(MIXTURE, 0.02, between), normalize=normalize).fit(X, labels)
    P, y = whitened_by_hand(X, labels, Y[0], 0.02, between)
    if normalize:
        P, y = P / np.linalg.norm(P, axis=0), y / np.linalg.norm(y)
    p = cp.Variable(n_classes, nonneg=True)
    cost = cp.sum_squares(y - P @ p) / 2 + 0.05 * cp.sum(p)
    best = cp.Problem(cp.Minimize(cost)).solve("CLARABEL")
    solution = clf.solve(Y)
    p.value = solution.coef["centroids"][0]
    assert solution.certified.all()
    posed = clf.problem(Y[0]).solve("CLARABEL")
    assert_allclose([solution.objective[0], cost.value, posed], best, atol=1e-7)


def test_parts_come_back_in_the_units_of_the_query():
    X, labels, Y = problem()
    mean = X[labels == 2].mean(axis=0)
    solution = sf.Classifier(sf.Whiten(MIXTURE)).fit(X, labels).solve(mean)
    mean /= np.linalg.norm(mean)
    assert_allclose(solution.parts["centroids"][0], 0.95 * mean, atol=1e-9)
    assert_allclose(solution.residual[0], 0.05 * mean, atol=1e-9)


def test_variation_seen_in_one_class_is_discounted_in_another():
    ann, bob, scarf = np.eye(3)
    X, labels, query = [ann, ann + 4 * scarf, bob], ["ann", "ann", "bob"], [bob + 4 * scarf]
    assert sf.Classifier(MIXTURE).fit(X, labels).predict(query) == "ann"
    assert sf.Classifier(sf.Whiten(MIXTURE)).fit(X, labels).predict(query) == "bob"


@pytest.mark.parametrize("n_features", [5, 60])
def test_confidence_is_the_whitened_cosine_and_a_source_adds_its_scatter(n_features):
    (X, labels, Y), (S, theirs, _) = problem(20, n_features), problem(9, n_features, 3, seed=1)
    means = np.array([X[labels == c].mean(axis=0) for c in range(4)])
    V = np.vstack([X - means[labels], *(S[theirs == c] - S[theirs == c].mean(0) for c in range(3))])
    C = V.T @ V + 0.03 * means[labels].T @ means[labels]
    root = np.linalg.cholesky(C + 0.01 * np.mean(np.sum(X**2, axis=1)) * np.eye(n_features))
    solution = sf.Classifier(sf.Whiten(MIXTURE, source=(S, theirs))).fit(X, labels).solve(Y)
    y, m = (np.linalg.solve(root, rows.T).T for rows in (Y, means[solution.predictions]))
    cosines = np.vecdot(y, m) / np.linalg.norm(y, axis=1) / np.linalg.norm(m, axis=1)
    assert_allclose(solution.confidence, cosines)


def test_a_bad_source_is_named():
    X, labels, _ = problem()
    with pytest.raises(sf.InputError, match="must be a pair"):
        sf.Whiten(MIXTURE, source=X)
    with pytest.raises(sf.InputError, match="no variation"):
        sf.Whiten(MIXTURE, source=(X[:4], labels[:4]))
    with pytest.raises(sf.InputError, match="source of Whiten does not match"):
        sf.Classifier(sf.Whiten(MIXTURE, source=(X[:, :5], labels))).fit(X, labels)


def test_it_nests_with_other_stages():
    X, labels, Y = problem()
    for model in (sf.Whiten("sr_rls"), sf.Refit(sf.Whiten(MIXTURE), "ridge")):
        assert sf.Classifier(model).fit(X, labels).predict(Y).tolist() == [0, 1, 2]
    with pytest.raises(sf.ModelError, match="inside Reweight"):
        sf.Classifier(sf.Reweight(sf.Whiten(MIXTURE))).fit(X, labels)


def test_mistakes_are_named():
    with pytest.raises(sf.ModelError, match="shrinkage"):
        sf.Whiten(MIXTURE, shrinkage=0)
    with pytest.raises(sf.ModelError, match="between"):
        sf.Whiten(MIXTURE, between=2)
    with pytest.raises(sf.ModelError, match="training data"):
        sf.solve(sf.Whiten(sf.Model(sf.Atoms(np.eye(3), sf.L1()))), np.ones(3))
