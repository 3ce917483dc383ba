import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.base import clone
from sklearn.metrics import roc_auc_score

import sparsefr as sf

pytestmark = pytest.mark.filterwarnings("error")


def split(faces, count=None):
    return next(sf.PerClassSplit(1, count).split(faces.data, faces.target))


@pytest.fixture(scope="module")
def faces():
    return sf.synthetic_faces(8, 16, sunglasses=0.25, scarves=0.25, light_angle=40)


@pytest.fixture(scope="module")
def fitted(faces):
    train, _ = split(faces)
    return sf.face_pipeline(faces.image_shape).fit(faces.data[train], faces.target[train])


def test_it_recognizes_disguised_faces_with_a_certificate(faces, fitted):
    _, test = split(faces)
    solution = fitted.solve(faces.data[test])
    assert solution.certified.all()
    assert np.mean(solution.predictions == faces.target[test]) >= 0.95


def test_it_clones_and_pickles(faces, fitted):
    (train, _), Y = split(faces), faces.data[::9]
    again = clone(fitted).fit(faces.data[train].astype(np.uint8), faces.target[train])
    for copy in (again, pickle.loads(pickle.dumps(fitted))):
        assert_allclose(copy.decision_function(Y), fitted.decision_function(Y), atol=1e-9)


def test_its_settings_are_parameters(faces):
    clf = sf.face_pipeline(faces.image_shape)
    clf.set_params(model__lam=2, features__curvature__grid=(2, 2), features__contrast="drop")
    solution = clf.fit(faces.data[::4], faces.target[::4]).solve(faces.data[1])
    assert not solution.coef["centroids"].any()
    assert solution.residual.shape == (1, 24 * (2 * 2 + 8 * 7))


def test_explain_draws_the_query_and_the_person(faces, fitted):
    step = fitted.explain(faces.data[0]).steps[0]
    assert np.corrcoef(step.query, faces.data[0])[0, 1] > 0.999
    assert step.gallery[0][0].startswith(faces.target[0])


@pytest.mark.parametrize("shape", [(3, 2), (8, 8), (165, 120), (480, 640)])
@pytest.mark.parametrize("labels", [["ann"], ["bob", "ann"], [7, 7, 7, 7, 7, 1, 3]])
def test_tiny_galleries_of_any_size_know_their_own_pictures(shape, labels):
    X = np.random.default_rng(0).integers(256, size=(len(labels), np.prod(shape)), dtype=np.uint8)
    assert sf.face_pipeline(shape).fit(X, labels).predict(X / 255).tolist() == labels


def test_black_pictures_match_nobody(faces):
    X, labels = faces.data[::8].copy(), faces.target[::8]
    X[:3] = 0  # the whole of one class, and part of another
    solution = sf.face_pipeline(faces.image_shape).fit(X, labels).solve(X)
    assert np.isfinite(solution.scores).all() and not solution.sci[:3].any()
    assert (solution.predictions[3:] == labels[3:]).all()
    assert not sf.face_pipeline(faces.image_shape).fit(X[:3], labels[:3]).solve(X).sci.any()


def test_a_wrong_shape_is_named(faces):
    with pytest.raises(sf.InputError, match="height, width"):
        sf.face_pipeline(None)
    with pytest.raises(sf.InputError, match="100 pixels"):
        sf.face_pipeline((10, 10)).fit(faces.data, faces.target)


@pytest.mark.parametrize("file, count", [("GT.mat", None), ("YaleB_32x32.mat", 8)])
def test_it_halves_the_errors_of_sr_rls(real_data, file, count):
    faces = sf.load(real_data / file)
    (train, test), X, labels = split(faces, count), faces.data, faces.target
    ours, theirs = (
        1 - clf.fit(X[train], labels[train]).score(X[test[::2]], labels[test[::2]])
        for clf in (sf.face_pipeline(faces.image_shape), sf.Classifier(features=sf.Eigenfaces()))
    )
    assert ours < theirs / 2


def test_its_threshold_keeps_strangers_out(real_data):
    faces = sf.load(real_data / "att_faces.zip")
    (train, test), X, labels = split(faces), faces.data, faces.target
    enrolled = np.isin(labels, np.unique(labels)[::2])
    train, known = train[enrolled[train]], enrolled[test]
    clf = sf.face_pipeline(faces.image_shape).fit(X[train], labels[train])
    sci, threshold = clf.solve(X[test]).sci, clf.sci_threshold(0.05)
    assert roc_auc_score(known, sci) > 0.97
    assert np.mean(sci[~known] > threshold) <= 0.1 and np.mean(sci[known] > threshold) >= 0.85
