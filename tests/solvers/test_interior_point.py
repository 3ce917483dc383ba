import cvxpy as cp
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from problems import unit

import sparsefr as sf
from sparsefr.solvers import InteriorPoint


def spotted(atoms, count=2):
    """Mixtures of three atoms, with a fifth of the pixels replaced."""
    random = np.random.default_rng(1)
    rows = np.array([random.random(3) @ random.choice(atoms, 3) for _ in range(count)])
    rows += 0.01 * random.standard_normal(rows.shape)
    return unit(np.where(random.random(rows.shape) < 0.2, random.random(rows.shape), rows))


G = unit(np.random.default_rng(0).standard_normal((40, 20)))
F = unit(1 + 0.3 * np.random.default_rng(0).standard_normal((70, 120)))
L1 = sf.L1()


def weights(query, atoms):
    return np.maximum(np.quantile(atoms @ query, 0.9) - atoms @ query, 0)


def pixel_weights(query, atoms):
    return np.where(np.arange(len(query)) % 4, np.abs(query), 0)


def huber(r, delta):
    return cp.sum(cp.huber(r, delta)) / 2


# A term, and (a, y, atoms) ↦ its cost and any constraints.
PENALTIES = {
    "l1": (0.1 * L1, lambda a, *_: [0.1 * cp.norm1(a)]),
    "elastic": (
        0.1 * L1 + sf.Quadratic(),
        lambda a, *_: [0.1 * cp.norm1(a) + cp.sum_squares(a) / 2],
    ),
    "nonnegative l1": (0.1 * L1 + sf.NonNegative(), lambda a, *_: [0.1 * cp.sum(a), a >= 0]),
    "weights with zeros": (sf.L1(weights), lambda a, y, atoms: [weights(y, atoms) @ cp.abs(a)]),
}
# Identity's penalty, the loss, and (r, y) ↦ what they cost together.
LOSSES = {
    "occlusion": (L1, sf.Exact(), lambda r, y: cp.norm1(r)),
    "l1": (None, L1, lambda r, y: cp.norm1(r)),
    "weighted l1": (None, sf.L1(pixel_weights), lambda r, y: pixel_weights(y, None) @ cp.abs(r)),
    "huber": (None, 3 * sf.Huber(0.05), lambda r, y: 3 * huber(r, 0.05)),
    "lasso with identity": (0.15 * L1, 3 * sf.Quadratic(), lambda r, y: 3 * huber(r, 0.05)),
}


def declared(atoms, penalty=L1, loss="occlusion"):
    identity, term, _ = LOSSES[loss]
    return sf.Model(
        sf.Atoms(atoms, penalty), *([sf.Identity(identity)] if identity else []), loss=term
    )


def solved(model, queries, solver="interior_point"):
    solution = sf.solve(model, queries, solver)
    assert solution.certified.all(), solution
    return solution


def occlusion_optimum(atoms, y, lam=1.0):
    a = cp.Variable(len(atoms))
    return cp.Problem(cp.Minimize(lam * cp.norm1(a) + cp.norm1(y - a @ atoms))).solve("HIGHS")


@pytest.mark.parametrize("atoms", [G, F], ids=["wide", "tall"])
@pytest.mark.parametrize("loss", LOSSES)
@pytest.mark.parametrize("penalty", PENALTIES)
def test_matches_cvxpy_by_hand(penalty, loss, atoms):
    queries = spotted(atoms)
    solution = solved(declared(atoms, PENALTIES[penalty][0], loss), queries)
    for y, objective in zip(queries, solution.objective, strict=True):
        a = cp.Variable(len(atoms))
        cost, *constraints = PENALTIES[penalty][1](a, y, atoms)
        problem = cp.Problem(cp.Minimize(cost + LOSSES[loss][2](y - a @ atoms, y)), constraints)
        assert objective == pytest.approx(problem.solve("CLARABEL"), rel=2e-6, abs=2e-8)


@pytest.mark.parametrize("nonnegative", [False, True])
def test_weights_of_zero_give_least_absolute_deviations(nonnegative):
    y, a = spotted(F)[0], cp.Variable(len(F), nonneg=nonnegative)
    penalty = sf.L1(np.zeros(len(F)))
    solution = solved(declared(F, penalty + sf.NonNegative() if nonnegative else penalty, "l1"), y)
    expected = cp.Problem(cp.Minimize(cp.norm1(y - a @ F))).solve("HIGHS")
    assert solution.objective[0] == pytest.approx(expected, rel=2e-6)


@pytest.mark.parametrize("seed", range(4))
def test_a_wide_dictionary_with_a_small_penalty(seed):
    random = np.random.default_rng(seed)
    atoms, y = random.standard_normal((180, 20)), random.standard_normal(20)
    solution = solved(declared(atoms, 1e-4 * L1), y)
    assert solution.objective[0] == pytest.approx(occlusion_optimum(atoms, y, 1e-4), rel=2e-6)


@settings(max_examples=40)
@given(
    st.integers(0, 10**6), st.integers(1, 80), st.integers(1, 60), st.floats(-3, 1), st.booleans()
)
def test_random_problems_of_any_shape(seed, n, m, exponent, whole_numbers):
    random = np.random.default_rng(seed)
    atoms, y = random.standard_normal((n, m)), random.standard_normal(m)
    atoms, y = (atoms.round(), y.round()) if whole_numbers else (atoms, y)
    solution = solved(declared(atoms, 10**exponent * L1), y)
    assert solution.objective[0] == pytest.approx(occlusion_optimum(atoms, y, 10**exponent), 2e-6)


@pytest.mark.parametrize(
    "atoms",
    [
        np.vstack([F, F[:10]]),
        np.vstack([F, F[:10] + 1e-8 * F[10:20]]),
        np.vstack([F, -F]),
        np.vstack([F, np.zeros(120)]),
        1.0 * (np.median(F) < F),
        F * np.geomspace(1e-4, 1e4, len(F))[:, None],
    ],
    ids=["copies", "near copies", "opposites", "a zero atom", "zeros and ones", "any lengths"],
)
def test_degenerate_dictionaries(atoms):
    y = spotted(F)[0]
    solution = solved(declared(atoms), y)
    assert solution.objective[0] == pytest.approx(occlusion_optimum(atoms, y), rel=2e-6)
    assert not solution.coef["atoms"][:, ~atoms.any(axis=1)].any()


def test_gross_errors_are_corrected_exactly():
    y = 2 * F[3] + F[40]
    y[::10] = 1
    solution = solved(declared(F), y)
    assert list(np.flatnonzero(solution.support["atoms"][0])) == [3, 40]
    assert list(np.flatnonzero(solution.support["identity"][0])) == list(range(0, 120, 10))
    np.testing.assert_allclose(solution.coef["atoms"][0, [3, 40]], [2, 1], atol=1e-5)


@pytest.mark.parametrize("factor", [1e-50, 1e-5, 1e5, 1e50])
def test_codes_scale_with_the_query(factor):
    code = solved(declared(F), spotted(F) * factor).coef["atoms"] / factor
    np.testing.assert_allclose(code, solved(declared(F), spotted(F)).coef["atoms"], atol=1e-7)


def test_zero_codes():
    assert not solved(declared(F), np.zeros(120)).coef["atoms"].any()
    assert not solved(declared(F, 20 * L1), spotted(F)).support["atoms"].any()


def test_a_tight_tolerance_is_reached():
    assert solved(declared(F), spotted(F), InteriorPoint(tol=1e-9)).gap.max() <= 1e-9


def test_a_tolerance_past_rounding_is_reported():
    solution = sf.solve(declared(F), spotted(F), InteriorPoint(tol=1e-30))
    assert list(solution.certified) == list(solution.gap <= 1e-30)
    assert solution.gap.max() < 1e-6


@pytest.mark.parametrize("limit", [0, 3])
def test_the_iteration_limit_is_never_optimal(limit):
    assert set(sf.solve(declared(F), spotted(F), InteriorPoint(max_iter=limit)).status) == {"limit"}


def test_other_terms_are_refused_by_name():
    with pytest.raises(sf.SolverError, match=r"Nuclear.*admm"):
        sf.solve(declared(F, sf.Nuclear((7, 10))), F[0], "interior_point")


def test_a_refit_keeps_to_the_screened_classes():
    labels = np.arange(70) // 5
    model = sf.Refit(sf.models.lasso(0.5), sf.models.occlusion())
    native, general = (
        sf.Classifier(model, solver).fit(F, labels).solve(spotted(F))
        for solver in ("auto", "CLARABEL")
    )
    assert "interior_point" in native.solver
    assert native.objective == pytest.approx(general.objective, rel=3e-6)
    assert native.objective[0] > 1.001 * occlusion_optimum(F, spotted(F)[0])
