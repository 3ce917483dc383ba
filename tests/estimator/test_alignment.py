import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.pipeline import FeatureUnion

import sparsefr as sf

pytestmark = pytest.mark.filterwarnings("error")
SHAPE = 40, 36


@pytest.fixture(scope="module")
def faces():
    """A gallery, its labels, other pictures with the same labels, and those moved."""
    found = sf.synthetic_faces(8, 8, SHAPE, light_angle=30)
    X, Y = found.data[::2], found.data[1::2]
    return X, found.target[::2], Y, sf.corrupt(Y, "warp:0.15", SHAPE)


@pytest.fixture(scope="module")
def pipeline(faces):
    return sf.face_pipeline(SHAPE).fit(*faces[:2])


def test_the_first_proposal_undoes_the_warp(faces):
    X, labels, *_ = faces
    aligner, transform = sf.Align().learn(X, labels, SHAPE), np.array([1.05, 0.15, 0.1, -0.08])
    found, useful = aligner.propose(aligner.moved(X, np.tile(transform, (len(X), 1))))
    factor, shift = transform.view(complex)
    inverse = np.array([1 / factor, -shift / factor]).view(float)
    assert useful[:, 0].all() and np.median(abs(found[:, 0] - inverse), axis=0).max() < 0.02
    assert not aligner.propose(np.vstack([X, np.zeros_like(X[0])]))[1].any()


@pytest.mark.parametrize(
    "clf",
    [
        sf.face_pipeline(SHAPE),
        sf.Classifier("lasso", image_shape=SHAPE, align=sf.Align()),
        sf.Classifier("sr_rls", features=sf.Eigenfaces(30), image_shape=SHAPE, align=sf.Align()),
    ],
)
def test_any_model_recognizes_more_moved_pictures_and_loses_no_confidence(faces, clf):
    X, labels, _, moved = faces
    found, plain = (c.fit(X, labels).solve(moved) for c in (clf, clone(clf).set_params(align=None)))
    assert np.sum(found.predictions != labels) < np.sum(plain.predictions != labels) / 2
    assert (found.confidence >= plain.confidence).all() and found.certified.all()


def test_every_method_sees_the_same_aligned_query(faces, pipeline):
    moved = faces[3][:6]
    solution = pipeline.solve(moved)
    assert_array_equal(pipeline.predict(moved.astype(np.float32)), solution.predictions)
    assert_allclose([pipeline.solve(y).confidence[0] for y in moved], solution.confidence, 1e-3)
    assert (pipeline.certify(moved, solution.coef).status == "optimal").all()
    assert pipeline.problem(moved[0]).solve("CLARABEL") == pytest.approx(
        solution.objective[0], 1e-3
    )


def test_explain_shows_the_picture_before_and_after(faces, pipeline):
    original = faces[0][0]
    moved = np.roll(original.reshape(SHAPE), (4, -3), axis=(0, 1)).ravel()
    explanation = pipeline.explain(moved)
    assert_array_equal(explanation.unaligned[0], moved)
    likeness = np.corrcoef([original, explanation.steps[0].query, moved])[0]
    assert likeness[1] > 0.9 > likeness[2]
    assert "query\naligned" in [ax.get_title() for ax in explanation.figure.axes]
    assert pipeline.explain(original).unaligned is None


def test_the_threshold_is_calibrated_through_the_search(faces):
    X, labels, _, moved = faces
    X = np.vstack([X[:16], moved[16:]])  # as strangers, these gain from being moved back
    searching, plain = (sf.face_pipeline(SHAPE, a).fit(X, labels) for a in (sf.Align(3, 1), False))
    assert searching.reject_threshold(0.5) > plain.reject_threshold(0.5)


def test_experiments_align_too(faces):
    data = sf.Dataset(np.vstack(faces[0:3:2]), np.tile(faces[1], 2), SHAPE, np.arange(64))
    models = {"with": sf.Classifier("lasso", align=sf.Align()), "without": "lasso"}
    table = sf.evaluate(models, data, features="eigenfaces:30", corrupt="warp:0.15")
    assert table.accuracy[0] > table.accuracy[1] + 20 and list(table.dimension) == [30, 30]


def test_the_descriptors_share_work_without_changing(faces, pipeline):
    union = pipeline.features_
    plain = FeatureUnion(union.transformer_list, transformer_weights=union.transformer_weights)
    assert_allclose(union.transform(faces[3]), plain.transform(faces[3]), atol=1e-12)


@pytest.mark.parametrize(
    "settings, cause",
    [
        ({"image_shape": None}, "image_shape"),
        ({"align": True}, r"sf.Align\(\)"),
        ({"align__proposals": 0}, "proposals"),
        ({"align__margin": 0.5}, "margin"),
    ],
)
def test_mistakes_are_named(faces, settings, cause):
    clf = sf.Classifier("ridge", image_shape=SHAPE, align=sf.Align())
    with pytest.raises(sf.InputError, match="alignment moves"):
        clf.fit(*faces[:2]).solve(faces[2], mask=np.zeros(SHAPE, bool))
    with pytest.raises(sf.InputError, match=cause):
        clf.set_params(**settings).fit(*faces[:2])


def test_real_faces_are_recognized_when_moved(real_data):
    faces = sf.load(real_data / "att_faces.zip")
    clf = sf.face_pipeline(faces.image_shape).fit(faces.data[::2], faces.target[::2])
    moved = sf.corrupt(faces.data[1::4], "warp:0.15", faces.image_shape)
    assert clf.score(moved, faces.target[1::4]) >= 0.9
