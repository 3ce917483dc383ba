"""The built-in data sets, and the public ones where they are at hand."""

from types import SimpleNamespace
from urllib.error import URLError

import numpy as np
import pytest
import scipy.io
from numpy.testing import assert_array_equal

import sparsefr as sf


def counts(dataset):
    assert len(dataset.data) == len(dataset.target) == len(set(dataset.names))
    return len(dataset.data), len(set(dataset.target)), dataset.image_shape


def test_digits():
    assert counts(sf.load("digits")) == (1797, 10, (8, 8))
    assert sf.load("digits").value_range == (0, 16)
    assert sf.load("digits", image_shape=(4, 4)).data.shape == (1797, 16)


def test_olivetti(monkeypatch):
    def offline(**options):
        raise URLError("no route")

    faces = SimpleNamespace(data=np.zeros((400, 4096)), target=np.arange(400) // 10)
    monkeypatch.setattr("sklearn.datasets.fetch_olivetti_faces", lambda **options: faces)
    assert counts(sf.load("olivetti")) == (400, 40, (64, 64))
    monkeypatch.setattr("sklearn.datasets.fetch_olivetti_faces", offline)
    with pytest.raises(sf.InputError, match="needs the internet.*synthetic-faces"):
        sf.load("olivetti")


def test_unknown_sources(tmp_path):
    with pytest.raises(sf.InputError, match="no file or folder digit.*digits"):
        sf.load("digit")
    (tmp_path / "a.pkl").touch()
    with pytest.raises(sf.InputError, match="a.pkl. Give a folder"):
        sf.load(tmp_path / "a.pkl")
    with pytest.raises(sf.InputError, match=r"\(height, width\)"):
        sf.load("digits", image_shape=(0, 4))


def test_synthetic_faces_are_seeded_and_labelled():
    faces = sf.load("synthetic-faces")
    assert counts(faces) == (480, 20, (48, 42))
    assert "synthetic" in repr(faces)
    assert faces.value_range == (0, 255)
    assert_array_equal(sf.synthetic_faces(2).data, faces.data[:48])
    assert not np.array_equal(sf.synthetic_faces(2, random_state=1).data, faces.data[:48])


@pytest.mark.parametrize(
    ("option", "worn", "spared"),
    [("sunglasses", "sunglasses", slice(30, None)), ("scarves", "scarf", slice(24))],
)
def test_disguises_change_only_their_part(option, worn, spared):
    plain, disguised = sf.synthetic_faces(2, 8), sf.synthetic_faces(2, 8, **{option: 0.25})
    changed = (plain.data != disguised.data).reshape(16, 48, 42)
    assert list(changed.any(axis=(1, 2))) == [worn in name for name in disguised.names]
    assert changed.any(axis=(1, 2)).sum() == 4
    assert changed[:, spared].mean() < 0.01


def test_a_still_head_lies_near_a_lighting_subspace():
    faces = sf.synthetic_faces(1, 60, expression=0, shift=0, noise=0)
    energy = np.linalg.svd(faces.data, compute_uv=False) ** 2
    assert energy[:1].sum() < 0.9 * energy.sum()
    assert energy[:9].sum() > 0.99 * energy.sum()
    halves = faces.data.reshape(60, 48, 2, 21).sum(axis=(1, 3))
    azimuth = [int(name[-8:-4]) for name in faces.names]
    assert np.corrcoef(azimuth, halves[:, 1] - halves[:, 0])[0, 1] > 0.9


@pytest.mark.parametrize("options", [{"n_people": 0}, {"scarves": 2}, {"light_angle": 120}])
def test_bad_synthetic_options(options):
    with pytest.raises(sf.InputError, match=next(iter(options))):
        sf.synthetic_faces(**options)


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("att_faces.zip", (400, 40, (112, 92))),
        ("YaleB_32x32.mat", (2414, 38, (32, 32))),
        ("GT.mat", (750, 50, (40, 30))),
        ("USPS.mat", (9298, 10, (16, 16))),
        ("COIL20.mat", (1440, 20, (32, 32))),
    ],
)
def test_public_data_sets_load_upright(name, expected, real_data):
    dataset = sf.load(real_data / name)
    assert counts(dataset) == expected
    # Upright faces have a mean that mirrors left to right, not top to bottom.
    mean = dataset.data.mean(axis=0).reshape(dataset.image_shape)
    if name == "USPS.mat":
        assert [len(rows) for rows in dataset.split] == [7291, 2007]
        assert mean[:, 0].sum() < mean[0].sum()  # digits fill the height, but not the width
    elif name == "COIL20.mat":
        columns = scipy.io.loadmat(real_data / name)["X"].mean(axis=0)
        assert np.allclose(mean, columns.reshape(32, 32, order="F"))
    else:
        assert abs(mean - mean[:, ::-1]).sum() < abs(mean - mean[::-1]).sum()


@pytest.mark.filterwarnings("error")
def test_cropped_yale(real_data):
    faces = sf.load(real_data / "CroppedYale.zip")
    assert counts(faces) == (2414, 38, (192, 168))
    [(train, test)] = sf.LightingSplit(faces.names).split(faces.data)
    assert (len(train), len(test)) == (719, 455)
