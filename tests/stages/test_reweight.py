import numpy as np
import pytest

import sparsefr as sf
from sparsefr.solvers import ActiveSet

RANDOM = np.random.default_rng(0)
LABELS = np.repeat(np.arange(20), 12)
PEOPLE = 0.2 + 0.6 * RANDOM.random((20, 900))
X = PEOPLE[LABELS] + 0.03 * RANDOM.standard_normal((240, 900))
CLEAN = PEOPLE[:3] + 0.03 * RANDOM.standard_normal((3, 900))
SPOILED = sf.corrupt(CLEAN, "pixels:0.75", value_range=(0, 1))
L1 = 0.001 * sf.L1()


def by_distance(query, atoms):
    return np.maximum(np.quantile(atoms @ query, 0.97) - atoms @ query, 0)


MODELS = {
    "lasso": sf.Model(sf.Gallery(L1)),
    "nonnegative": sf.Model(sf.Gallery(sf.NonNegative())),
    "elastic net": sf.Model(sf.Gallery(L1 + 0.01 * sf.Quadratic())),
    "weights with zeros": sf.Model(sf.Gallery(0.01 * sf.L1(by_distance))),
    "two blocks": sf.Model(sf.Gallery(L1), sf.Variations(20 * L1)),
    "refit": sf.Refit(sf.models.lasso(0.01), sf.models.lasso(0.001)),
    "a code of zero": sf.Model(sf.Gallery(2 * sf.L1())),
}


@pytest.mark.parametrize("solver", ["active_set", "homotopy"])
@pytest.mark.parametrize("name", MODELS)
def test_a_working_set_gives_the_answer_of_the_full_problem(name, solver, monkeypatch):
    samples = np.vstack([X, X[:12], 1e-3 * X[12:14], np.zeros(900)])
    labels = np.concatenate([LABELS, LABELS[:14], [0]])
    queries = np.vstack([SPOILED[0], CLEAN[1], np.zeros(900)])
    clf = sf.Classifier(sf.Reweight(MODELS[name], rounds=3), solver)
    reduced = clf.fit(samples, labels).solve(queries)
    monkeypatch.setattr("sparsefr.solvers.active_set.solver.MIN_ENTRIES", np.inf)
    full = clf.fit(samples, labels).solve(queries)
    assert "working_set" in reduced.stats[0] and "working_set" not in full.stats[0]
    assert reduced.certified.all()
    assert reduced.objective == pytest.approx(full.objective, rel=1e-7)


def test_a_limit_on_the_working_set_is_reported():
    clf = sf.Classifier(sf.Reweight("lasso", rounds=1), ActiveSet(max_iter=1)).fit(X, LABELS)
    assert set(clf.solve(SPOILED).status) == {"limit"}


def test_rsc_sees_through_mostly_corrupted_pixels():
    solution = sf.Classifier("rsc").fit(X, LABELS).solve(SPOILED)
    assert list(solution.predictions) == [0, 1, 2]
    restored = solution.parts["gallery"] * np.linalg.norm(SPOILED, axis=1, keepdims=True)
    assert np.std(restored - CLEAN) < 0.25 * np.std(SPOILED - CLEAN)


def test_the_quantile_stays_up_for_clean_queries():
    falling, fixed = (
        sf.Classifier(sf.Reweight("lasso", 3, last_quantile=last)).fit(X, LABELS)
        for last in (0.2, None)
    )
    assert falling.solve(CLEAN).objective == pytest.approx(fixed.solve(CLEAN).objective)
    assert np.all(falling.solve(SPOILED).objective < 0.5 * fixed.solve(SPOILED).objective)


def test_the_problem_is_that_of_the_last_round():
    clf = sf.Classifier(sf.models.rsc(rounds=4)).fit(X[::6, :60], LABELS[::6])
    value = clf.problem(SPOILED[0, :60]).solve("CLARABEL")
    assert value == pytest.approx(clf.solve(SPOILED[0, :60]).objective[0], rel=1e-4)


@pytest.mark.parametrize("options", [{"last_quantile": 0}, {"momentum": 1}, {"momentum": "a"}])
def test_bad_options_are_refused(options):
    with pytest.raises(sf.ModelError, match=r"quantile|momentum"):
        sf.Reweight("lasso", **options)
