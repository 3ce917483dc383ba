import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

import sparsefr as sf

X = np.full((6, 48 * 42), 100.25)


@given(st.floats(0, 1))
def test_the_stated_fraction_of_pixels_changes(fraction):
    changed = sf.corrupt(X, f"pixels:{fraction}") != X
    assert set(changed.sum(axis=1)) == {round(fraction * X.shape[1])}


@given(st.floats(0, 1))
def test_a_block_is_one_rectangle_of_the_stated_area(fraction):
    for changed in (sf.corrupt(X, f"block:{fraction}", (48, 42)) != X).reshape(-1, 48, 42):
        height, width = changed.any(axis=1).sum(), changed.any(axis=0).sum()
        assert changed.sum() == height * width
        assert height == width or width == 42
        assert changed.mean() == pytest.approx(fraction, abs=0.025)


@pytest.mark.parametrize("spec", ["pixels:1", "block:100%"])
@pytest.mark.parametrize(("level", "white"), [(0.4, 1), (16, 16), (100, 255)])
def test_values_fill_the_range_of_the_data(spec, level, white):
    values = sf.corrupt(np.full_like(X, level), spec, (48, 42))
    assert 0 <= values.min() < 0.15 * white < 0.85 * white < values.max() <= white


@pytest.mark.parametrize("spec", ["pixels:0.3", "block:0.3"])
def test_seeded_and_different_for_each_picture(spec):
    first = sf.corrupt(X, spec, (48, 42))
    assert (X == 100.25).all()
    assert len(np.unique(first, axis=0)) == len(X)
    assert_array_equal(first, sf.corrupt(X, spec, (48, 42)))
    assert not np.array_equal(first, sf.corrupt(X, spec, (48, 42), random_state=1))


def test_a_warp_shifts_turns_and_scales_by_up_to_the_fraction():
    rows, columns = np.mgrid[:61, :41]
    ramps = (np.tile(ramp.ravel(), (300, 1)) for ramp in (columns - 20, rows - 30))
    x, y = (sf.corrupt(ramp, "warp:0.1", (61, 41)).reshape(-1, 61, 41) for ramp in ramps)
    origins = x + 1j * y  # where each pixel came from
    motion = 1 / (origins[:, 30, 21] - origins[:, 30, 20])
    shift = -motion * origins[:, 30, 20]
    for share in (shift.real / 41, shift.imag / 61, np.angle(motion, True) / 100, abs(motion) - 1):
        assert -0.1 <= share.min() < -0.09 and 0.09 < share.max() <= 0.1
    assert_array_equal(sf.corrupt(x.reshape(300, -1), "warp:0", (61, 41)), x.reshape(300, -1))


@pytest.mark.parametrize(
    "spec", ["pixels", "pixels:70", "pixels:nan", "blur:0.1", "block:0.3", "warp:0.1"]
)
def test_bad_requests(spec):
    with pytest.raises(sf.InputError, match=spec):
        sf.corrupt(X, spec)
