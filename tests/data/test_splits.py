import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal
from sklearn.model_selection import cross_val_score
from sklearn.neighbors import KNeighborsClassifier

import sparsefr as sf


@given(st.lists(st.integers(4, 15), min_size=1, max_size=6), st.integers(0, 1000))
def test_halves_and_fewer_training_samples(sizes, seed):
    y = np.random.default_rng(seed).permutation(np.repeat(np.arange(len(sizes)), sizes))
    halves = list(sf.PerClassSplit(2, random_state=seed).split(y, y))
    fewer = sf.PerClassSplit(5, train_per_class=2, random_state=seed).split(y, y)
    for (train, test), (few, same_test) in zip(halves, fewer, strict=False):
        assert sorted([*train, *test]) == list(range(len(y)))
        assert_array_equal(np.bincount(y[train]), np.array(sizes) // 2)
        assert_array_equal(same_test, test)
        assert set(few) <= set(train)
        assert set(np.bincount(y[few])) == {2}


def test_splits_differ_and_repeat():
    y = np.repeat(["b", "a"], 20)
    splitter = sf.PerClassSplit(3)
    trains = [tuple(train) for train, _ in splitter.split(y, y)]
    assert len(set(trains)) == 3
    assert trains == [tuple(train) for train, _ in splitter.split(y, y)]
    assert tuple(next(sf.PerClassSplit(random_state=1).split(y, y))[0]) not in trains


def test_more_than_half_trains_and_the_rest_tests():
    y = np.repeat([0, 1], 10)
    train, test = next(sf.PerClassSplit(train_per_class=8).split(y, y))
    assert (len(train), len(test), len({*train, *test})) == (16, 4, 20)


def test_works_in_scikit_learn():
    digits = sf.load("digits")
    cv = sf.PerClassSplit(2, train_per_class=20)
    scores = cross_val_score(KNeighborsClassifier(1), digits.data, digits.target, cv=cv)
    assert len(scores) == 2
    assert scores.min() > 0.9


@pytest.mark.parametrize(
    ("options", "y", "message"),
    [
        ({}, ["ann", "ann", "bob"], "bob has 1"),
        ({"train_per_class": 2}, [7, 7, 7, 9, 9], "9 has 2. Lower train_per_class"),
        ({"n_splits": 0}, [0, 0], "n_splits"),
        ({"train_per_class": 0.5}, [0, 0], "train_per_class"),
        ({"random_state": -1}, [0, 0], "random_state"),
        ({}, None, "labels"),
    ],
)
def test_errors(options, y, message):
    with pytest.raises(sf.InputError, match=message):
        list(sf.PerClassSplit(**options).split(y, y))


def test_lighting_split():
    lights = ["A+000E+00", "A+035E+15", "A-020E-10", "A+050E-40", "A-110E+15", "A+025E+00"]
    [(train, test)] = sf.LightingSplit([f"yaleB01_P00{light}.pgm" for light in lights]).split()
    assert (list(train), list(test)) == ([0, 2, 5], [1])
    with pytest.raises(sf.InputError, match="Extended Yale B.*s1/1.pgm"):
        list(sf.LightingSplit(["s1/1.pgm"]).split())
