import numpy as np
import pytest
import scipy.ndimage
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import sparsefr as sf

KINDS = [sf.CurvatureHistograms, sf.GradientHistograms, sf.LocalContrast]
every_kind = pytest.mark.parametrize("kind", KINDS)


def describe(kind, pictures, **settings):
    pictures = np.asarray(pictures)
    return kind(pictures.shape[1:], **settings).fit_transform(pictures.reshape(len(pictures), -1))


def textures(count, shape=(40, 30)):
    return np.random.default_rng(0).integers(256, size=(count, *shape), dtype=np.uint8)


def fullest_bin(kind, root):
    """For the middle of a picture given by its square root, as a function of x and y."""
    y, x = np.mgrid[-47.5:48, -41.5:42] / 48
    picture = (root(x, y) - root(x, y).min()) ** 2
    return describe(kind, [picture], grid=(5, 5), mirror=0).reshape(-1, 5, 5)[:, 2, 2].argmax()


@pytest.mark.parametrize("direction", range(12))
def test_a_slope_votes_for_its_direction_and_the_sign_of_its_bend(direction):
    c, s = np.cos(direction * np.pi / 6), np.sin(direction * np.pi / 6)
    assert fullest_bin(sf.GradientHistograms, lambda x, y: -np.exp(-c * x - s * y)) == direction
    assert fullest_bin(sf.GradientHistograms, lambda x, y: np.exp(c * x + s * y)) == 12 + direction


@pytest.mark.parametrize("direction", range(8))
def test_ridges_valleys_and_saddles_vote_for_their_kind_and_axis(direction):
    c, s = np.cos(direction * np.pi / 8), np.sin(direction * np.pi / 8)
    shapes = [
        lambda x, y: -((c * y - s * x) ** 2),
        lambda x, y: (c * x + s * y) ** 2,
        lambda x, y: (c * x + s * y) ** 2 - (c * y - s * x) ** 2,
    ]
    found = [fullest_bin(sf.CurvatureHistograms, shape) for shape in shapes]
    assert found == [direction, 8 + direction, 16 + direction]


def test_local_contrast_follows_its_formula():
    picture = textures(1, (96, 84))[0]
    root = np.sqrt(picture / 255)
    near, far = (scipy.ndimage.gaussian_filter(root, sigma, truncate=6) + 0.1 for sigma in (1, 2))
    expected = (near / far - 1).reshape(32, 3, 28, 3).mean(axis=(1, 3))[4:-4, 4:-4]
    found = describe(sf.LocalContrast, [picture], mirror=0).reshape(32, 28)[4:-4, 4:-4]
    assert_allclose(found / found.std(), expected / expected.std(), atol=1e-3)


@every_kind
def test_mirror_adds_the_descriptor_of_the_flipped_picture(kind):
    pictures = textures(3, (120, 100))
    plain, flipped = (describe(kind, p, mirror=0) for p in (pictures, pictures[:, :, ::-1]))
    expected = plain + 0.5 * flipped
    expected /= np.linalg.norm(expected, axis=1, keepdims=True)
    assert_allclose(describe(kind, pictures, mirror=0.5), expected, atol=3e-4)


@every_kind
@pytest.mark.parametrize("gain, offset", [(1 / 255, 0), (2 / 255, -1), (1e-200, 0), (1e300, 1e301)])
def test_the_gray_scale_does_not_count(kind, gain, offset):
    pictures = textures(2)
    assert_allclose(describe(kind, gain * pictures + offset), describe(kind, pictures), atol=3e-4)


@every_kind
def test_a_picture_of_one_gray_gives_zeros(kind):
    assert not describe(kind, np.full((3, 20, 17), [[[0]], [[0.3]], [[-7]]])).any()


@every_kind
@settings(max_examples=20)
@given(height=st.integers(1, 200), width=st.integers(1, 200), count=st.integers(1, 11))
def test_any_size_gives_rows_that_do_not_depend_on_each_other(kind, height, width, count):
    pictures = textures(count, (height, width))
    features = describe(kind, pictures)
    assert set(np.linalg.norm(features, axis=1).round(9)) <= {0, 1}
    assert_allclose(describe(kind, pictures[-1:]), features[-1:], atol=1e-6)


@every_kind
@pytest.mark.parametrize(
    "wrong, message",
    [
        ({"image_shape": None}, "needs the pictures' shape"),
        ({"image_shape": (5, 5)}, "25 pixels"),
        ({"grid": (0, 3)}, "grid"),
        ({"grid": (200, 3)}, "at most"),
        ({"mirror": -1}, "mirror"),
    ],
)
def test_wrong_settings_are_named(kind, wrong, message):
    with pytest.raises(sf.InputError, match=message):
        kind(**{"image_shape": (4, 5), **wrong}).fit(np.ones((2, 20)))
