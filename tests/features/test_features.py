import pickle
import warnings

import numpy as np
import pytest
import scipy.linalg
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.decomposition import PCA
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.utils.estimator_checks import parametrize_with_checks

import sparsefr as sf
from sparsefr.features import principal


def pictures(n, d, seed=0):
    return np.random.default_rng(seed).integers(0, 256, (n, d)).astype(float)


@parametrize_with_checks([sf.Eigenfaces(), sf.Randomfaces(), sf.Fisherfaces()])
def test_estimator_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("shape", [(30, 700), (700, 30), (40, 40)])
def test_eigenfaces_project_raw_pictures_on_centered_directions(shape, monkeypatch):
    monkeypatch.setattr(principal, "_BLOCK_VALUES", 1)  # several blocks
    X, Y = pictures(*shape), pictures(300, shape[1], seed=1)
    exact = PCA(12, svd_solver="full").fit(X).components_
    eigenfaces = sf.Eigenfaces(12)
    assert_allclose(eigenfaces.fit_transform(X), X @ exact.T, atol=1e-8)
    assert_allclose(eigenfaces.transform(Y), Y @ exact.T, atol=1e-8)


@given(st.integers(1, 12), st.integers(1, 12), st.integers(1, 12), st.sampled_from([1e-6, 1, 1e6]))
def test_too_many_eigenfaces_keep_all_inner_products(n, d, rank, scale):
    random = np.random.default_rng([n, d, rank])
    X = scale * random.normal(size=(n, rank)) @ random.normal(size=(rank, d))
    eigenfaces = sf.Eigenfaces(300)
    F = eigenfaces.fit_transform(X)
    assert eigenfaces.n_components_ == F.shape[1] == min(n, d, rank)
    assert_allclose(F @ F.T, X @ X.T, atol=1e-8 * scale**2)
    assert_allclose(F, eigenfaces.transform(X), atol=1e-8 * scale)


@pytest.mark.parametrize("shape", [(9, 200), (200, 8)])
def test_eigenfaces_stay_exact_when_variances_differ_widely(shape):
    random = np.random.default_rng(0)
    left = random.normal(size=(shape[0], 8))
    left = np.linalg.qr(left - left.mean(axis=0))[0]
    right = np.linalg.qr(random.normal(size=(shape[1], 8)))[0]
    X = left * np.logspace(0, -9, 8) @ right.T
    assert_allclose(abs(sf.Eigenfaces(8).fit(X).components_ @ right), np.eye(8), atol=1e-5)


def test_black_and_repeated_pictures_leave_no_noise():
    X = pictures(20, 500)
    X[3], X[6:8] = 0, X[5]
    F = sf.Eigenfaces(10).fit_transform(X)
    assert not F[3].any()
    assert_allclose(F[6:8], F[[5, 5]], rtol=0, atol=1e-14 * np.linalg.norm(F[5]))


@pytest.mark.parametrize("value", [0.0, 0.1])
def test_identical_pictures_give_one_direction(value):
    F = sf.Eigenfaces().fit_transform(np.full((7, 16), value))
    assert_allclose(F, np.full((7, 1), 4 * value))


TRANSFORMERS = [sf.Eigenfaces(8), sf.Randomfaces(8), sf.Fisherfaces(), sf.Downsample(12, (8, 6))]


@pytest.mark.parametrize("transformer", TRANSFORMERS, ids=repr)
def test_any_array_gives_the_float64_result(transformer):
    X, y = pictures(20, 48), np.arange(20) % 4
    X.flags.writeable = False
    expected = clone(transformer).fit(X, y).transform(X)
    for other in (X.astype(np.uint8), X.astype(np.float32), np.asfortranarray(X), X.tolist()):
        fitted = clone(transformer)
        results = (
            fitted.fit_transform(other, y),
            pickle.loads(pickle.dumps(fitted)).transform(other),
        )
        for result in results:
            assert result.dtype == np.float64
            assert_allclose(result, expected, rtol=1e-9, atol=1e-8)


@pytest.mark.parametrize("transformer", TRANSFORMERS, ids=repr)
def test_bad_samples_are_named(transformer):
    X = pictures(20, 48)
    fitted = clone(transformer).fit(X, np.arange(20) % 4)
    with pytest.raises(sf.InputError, match="47 features.*48"):
        fitted.transform(X[:, 1:])
    X[13, 2] = np.nan
    with pytest.raises(sf.InputError, match="row 13"):
        fitted.transform(X)


@pytest.mark.parametrize("kind", [sf.Eigenfaces, sf.Randomfaces, sf.Fisherfaces])
@pytest.mark.parametrize("count", [0, -1, 0.95, "300"])
def test_bad_component_counts(kind, count):
    with pytest.raises(sf.InputError, match="n_components"):
        kind(count).fit(pictures(4, 5), [0, 0, 1, 1])


def test_randomfaces_are_seeded_and_keep_lengths():
    X = pictures(5, 900) - 128
    F = sf.Randomfaces(400).fit_transform(X)
    assert_array_equal(F, sf.Randomfaces(400).fit_transform(X))
    assert not np.allclose(F, sf.Randomfaces(400, random_state=1).fit_transform(X))
    assert_allclose(np.linalg.norm(F, axis=1) / np.linalg.norm(X, axis=1), 20 / 30, rtol=0.15)


@given(st.integers(1, 7), st.integers(1, 7))
def test_downsample_takes_means_over_areas(height, width):
    X = pictures(2, 9 * 7)
    fine = np.kron(X.reshape(2, 9, 7), np.ones((1, height, width)))
    expected = fine.reshape(2, height, 9, width, 7).mean(axis=(2, 4))
    assert_allclose(
        sf.Downsample((height, width), (9, 7)).fit_transform(X), expected.reshape(2, -1)
    )


@pytest.mark.parametrize(
    ("size", "shape"),
    [(30, (6, 5)), (56, (8, 7)), (120, (12, 10)), (504, (24, 21)), (10**6, (192, 168))],
)
def test_downsample_to_a_number_of_pixels(size, shape):
    assert sf.Downsample(size, (192, 168)).fit(pictures(1, 192 * 168)).output_shape_ == shape


def test_downsample_needs_the_right_shape():
    with pytest.raises(sf.InputError, match="image_shape="):
        sf.Downsample().fit(pictures(2, 12))
    with pytest.raises(sf.InputError, match="16 pixels.*12 features"):
        sf.Downsample(4, (4, 4)).fit(pictures(2, 12))


def test_fisherfaces_span_the_discriminant_directions():
    y = np.repeat(["a", "b", "c"], [20, 30, 50])
    X = pictures(100, 6) + pictures(3, 6, seed=1)[np.unique(y, return_inverse=True)[1]]
    ours = sf.Fisherfaces(shrinkage=1e-12).fit(X, y).components_
    theirs = LinearDiscriminantAnalysis(solver="eigen").fit(X, y).scalings_[:, :2]
    assert ours.shape == (2, 6)
    assert scipy.linalg.subspace_angles(ours.T, theirs).max() < 1e-7


def test_fisherfaces_with_one_picture_a_person():
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        F = sf.Fisherfaces().fit_transform(pictures(30, 50), np.arange(30))
    assert F.shape == (30, 29)
    assert np.linalg.matrix_rank(F) == 29


def test_eigenfaces_of_a_large_set_keep_as_much_as_the_exact_ones(monkeypatch):
    rng = np.random.default_rng(0)
    X = 100 + rng.standard_normal((400, 300)) / np.arange(1, 301) @ rng.standard_normal((300, 500))
    exact = sf.Eigenfaces(20).fit_transform(X)
    monkeypatch.setattr("sparsefr.features.principal._EXACT_UP_TO", 100)
    iterated = sf.Eigenfaces(20).fit(X)
    assert iterated.components_ @ iterated.components_.T == pytest.approx(np.eye(20), abs=1e-12)
    assert iterated.transform(X).var(axis=0).sum() == pytest.approx(exact.var(axis=0).sum(), 1e-4)
    assert sf.Eigenfaces(20).fit(np.tile(X[:5], (80, 1))).n_components_ == 5
