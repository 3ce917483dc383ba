"""Sparse, matrix-free, transformed and learned atoms."""

import pickle

import cvxpy as cp
import numpy as np
import pytest
import scipy.fft
import scipy.sparse
from problems import gaussian, lasso_minimum, lasso_on, minimum, mixtures, people, unit
from scipy.sparse.linalg import LinearOperator, aslinearoperator

import sparsefr as sf

ATOMS = gaussian(n=60, m=40) * (np.random.default_rng(0).random((60, 40)) < 0.3)
QUERIES = mixtures(ATOMS)
KINDS = [scipy.sparse.csr_array, scipy.sparse.coo_matrix, aslinearoperator]
X, LABELS, Y, TRUTH = people()
L1 = 0.01 * sf.L1()


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("solver", ["auto", "fista"])
def test_lasso_matches_cvxpy(kind, solver):
    found = sf.solve(lasso_on(kind(ATOMS)), QUERIES, solver)
    assert found.certified.all() and found.solver == "fista"
    assert found.objective == pytest.approx([lasso_minimum(ATOMS, y, 0.01) for y in QUERIES], 2e-6)


@pytest.mark.parametrize("kind", KINDS)
def test_operators_mix_with_other_blocks_and_constraints(kind):
    model = sf.Model(
        sf.Atoms(kind(ATOMS[:20]), sf.NonNegative()),
        sf.Atoms(ATOMS[20:], L1, name="dense"),
        sf.Identity(3 * L1),
    )
    found, a, b = sf.solve(model, QUERIES[0]), cp.Variable(20, nonneg=True), cp.Variable(40)
    rest = QUERIES[0] - a @ ATOMS[:20] - b @ ATOMS[20:]
    value = minimum(cp.sum(cp.huber(rest, 0.03)) / 2 + 0.01 * cp.norm1(b))
    assert found.certified[0] and found.objective[0] == pytest.approx(value, 2e-6)


@pytest.mark.parametrize("solver", ["auto", "CLARABEL", "HIGHS"])
def test_basis_pursuit_on_sparse_atoms(solver):
    model = sf.Model(sf.Atoms(scipy.sparse.csr_array(ATOMS), sf.L1()), loss=sf.Exact())
    found, x = sf.solve(model, QUERIES[0], solver), cp.Variable(60)
    value = minimum(cp.norm1(x), [x @ ATOMS == QUERIES[0]])
    assert found.certified[0] and found.objective[0] == pytest.approx(value, 2e-6)


def test_solvers_are_compared_on_sparse_atoms():
    model = lasso_on(scipy.sparse.csr_array(ATOMS))
    table = sf.compare_solvers(["fista", "CLARABEL", "admm"], QUERIES, model).set_index("solver")
    assert list(table["status"][["fista", "CLARABEL (full)"]]) == ["optimal"] * 2
    assert "entries" in table["why"]["admm"]


def test_a_dct_too_large_to_store():
    n, rows = 2**17, np.random.default_rng(0).permutation(2**17)[: 2**15]
    atoms = LinearOperator(
        (n, len(rows)),
        lambda u: scipy.fft.idct(np.bincount(rows, u.ravel(), n), norm="ortho"),
        lambda x: scipy.fft.dct(x.ravel(), norm="ortho")[rows],
    )
    x = 1.0 * (np.arange(n) % 5000 == 77)
    found = sf.solve(lasso_on(atoms), atoms.T @ x)
    assert found.certified[0] and np.array_equal(found.support["atoms"][0], x > 0)


@pytest.mark.parametrize("kind", KINDS)
def test_labelled_operators_classify_like_arrays(kind):
    fitted = [
        sf.Classifier(sf.Model(sf.Atoms(rows, L1, LABELS)), image_shape=(5, 4)).fit(X, LABELS)
        for rows in (kind(X), X)
    ]
    ours, dense = (pickle.loads(pickle.dumps(clf)).solve(Y) for clf in fitted)
    assert ours.objective == pytest.approx(dense.objective, 2e-6)
    assert ours.scores == pytest.approx(dense.scores, abs=1e-3)
    assert ours.confidence == pytest.approx(dense.confidence, abs=1e-2)
    assert fitted[0].explain(Y[0]).prediction == TRUTH[0]


def test_what_needs_the_entries_says_so_at_fit():
    model = sf.Model(sf.Atoms(aslinearoperator(X), L1, LABELS))
    for solver in ("active_set", "admm", "interior_point", "CLARABEL", "coordinate_descent"):
        with pytest.raises(sf.SolverError, match="entries.*take the model: fista"):
            sf.Classifier(model, solver).fit(X, LABELS)
    with pytest.raises(sf.ModelError, match="cannot pass through features"):
        sf.Classifier(model, features=sf.Eigenfaces(5)).fit(X, LABELS)
    with pytest.raises(sf.SolverError, match="smooth loss"):
        sf.solve(sf.Model(sf.Atoms(aslinearoperator(X), L1), loss=sf.Exact()), Y)
    with pytest.raises(sf.InputError, match="rmatvec"):
        sf.Atoms(LinearOperator((3, 3), lambda u: u))
    with pytest.raises(sf.InputError, match="NaN"):
        sf.solve(lasso_on(scipy.sparse.csr_array([[np.nan, 1]])), [1, 1])


@pytest.mark.parametrize("wrap", [lambda model: model, sf.Whiten, sf.PerClass])
def test_transformed_atoms_skip_the_features(wrap):
    ready = sf.Atoms(sf.Eigenfaces(8).fit(X).transform(X), L1, LABELS, transformed=True)
    ours, gallery = (
        sf.Classifier(wrap(sf.Model(d)), features=sf.Eigenfaces(8)).fit(X, LABELS).solve(Y)
        for d in (ready, sf.Gallery(L1))
    )
    assert ours.scores == pytest.approx(gallery.scores)


def test_a_rule_over_atoms_with_no_labels():
    W = np.eye(5)[LABELS]
    model = sf.Model(sf.Atoms(X, L1), rule=lambda d: d.coef["atoms"] @ W)
    clf = sf.Classifier(model).fit(X, LABELS)
    codes = sf.solve(lasso_on(unit(X)), unit(Y)).coef["atoms"]
    assert clf.decision_function(Y) == pytest.approx(codes @ W)
    assert list(clf.predict(Y)) == list(TRUTH)


def test_learning_recovers_the_atoms_that_made_the_samples():
    true = gaussian(n=8, m=30)
    rng = np.random.default_rng(0)
    codes = rng.standard_normal((300, 8)) * (rng.random((300, 8)).argsort(axis=1) < 2)
    training = sf.Training(codes @ true, np.zeros(300), normalize=True)
    atoms, _ = sf.Learned(0.1 * sf.L1(), 8).atoms(training)
    assert np.abs(atoms @ true.T).max(axis=0).min() > 0.98


def test_learned_is_seeded_and_classifies():
    training = sf.Training(X, LABELS, normalize=True)
    a, b, c = (sf.Learned(L1, 3, random_state=seed).atoms(training) for seed in (0, 0, 1))
    assert np.array_equal(a[0], b[0]) and not np.allclose(a[0], c[0])
    assert list(a[1]) == list(np.repeat(range(5), 3))
    assert len(sf.Learned(L1, 50).atoms(training)[0]) == len(X)
    clf = sf.Classifier(sf.Model(sf.Learned(L1, 3))).fit(X, LABELS)
    assert list(clf.predict(Y)) == list(TRUTH)
    with pytest.raises(sf.ModelError, match="n_atoms"):
        sf.Learned(L1, 0)
