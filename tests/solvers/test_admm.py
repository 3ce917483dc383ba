from dataclasses import dataclass

import cvxpy as cp
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from problems import unit
from scipy.optimize import nnls

import sparsefr as sf
from sparsefr.modeling import maps
from sparsefr.solvers import ADMM

GROUPS = np.repeat(np.arange(8), 5)
SHAPE = (4, 5)


def mixtures(atoms, count=3, seed=1):
    random = np.random.default_rng(seed)
    rows = [random.random(3) @ random.choice(atoms, 3, replace=False) for _ in range(count)]
    return unit(rows + 0.02 * random.standard_normal((count, atoms.shape[1])))


G = unit(np.random.default_rng(0).standard_normal((40, 20)))
F = unit(1 + 0.1 * np.random.default_rng(0).standard_normal((80, 30)))
Y = mixtures(G)


def lasso(atoms, lam=0.01, weights=None):
    return sf.Model(sf.Atoms(atoms, lam * sf.L1(weights)), loss=sf.Quadratic())


def optimum(cost, constraints=()):
    return cp.Problem(cp.Minimize(cost), list(constraints)).solve("CLARABEL")


def lasso_optimum(atoms, y, weights=0.01):
    a = cp.Variable(len(atoms))
    return optimum(cp.sum_squares(y - a @ atoms) / 2 + cp.norm1(cp.multiply(weights, a)))


def groups(a):
    return sum(cp.norm2(a[group == GROUPS]) for group in range(8))


def picture(v):
    return cp.reshape(v, SHAPE, order="C")


def variation(v):
    return sum(cp.sum(cp.abs(cp.diff(picture(v), axis=axis))) for axis in (0, 1))


def half_square(v):
    return cp.sum_squares(v) / 2


@dataclass(frozen=True)
class Box(sf.Term):
    """A user's term with a prox and no conjugate."""

    is_constraint = True

    def expression(self, v):
        return cp.abs(v) <= 0.2

    def prox(self, v, step):
        return np.clip(v, -0.2, 0.2)


DIFFERENCES = np.diff(np.eye(40), axis=0)
L1, GROUP = sf.L1(), sf.GroupL2(GROUPS)
# The atoms' penalty, Identity's penalty, the loss, and (a, e, r) ↦ the cost and any constraints.
CASES = {
    "lasso": (
        0.01 * L1,
        None,
        sf.Quadratic(),
        lambda a, e, r: [0.01 * cp.norm1(a) + half_square(r)],
    ),
    "equality": (L1, None, sf.Exact(), lambda a, e, r: [cp.norm1(a), r == 0]),
    "ball": (L1, None, sf.Ball(0.05), lambda a, e, r: [cp.norm1(a), cp.norm2(r) <= 0.05]),
    "groups": (
        0.01 * GROUP,
        None,
        sf.Quadratic(),
        lambda a, e, r: [0.01 * groups(a) + half_square(r)],
    ),
    "sparse nonnegative groups": (
        0.02 * GROUP + 0.01 * L1 + sf.NonNegative(),
        None,
        sf.Huber(0.02),
        lambda a, e, r: [
            0.02 * groups(a) + 0.01 * cp.norm1(a) + cp.sum(cp.huber(r, 0.02)) / 2,
            a >= 0,
        ],
    ),
    "nuclear": (
        sf.Quadratic(),
        None,
        sf.Nuclear(),
        lambda a, e, r: [half_square(a) + cp.normNuc(picture(r))],
    ),
    "occlusion": (L1, L1, sf.Exact(), lambda a, e, r: [cp.norm1(a) + cp.norm1(e), r == 0]),
    "occlusion in a ball": (
        L1,
        L1,
        sf.Ball(0.05),
        lambda a, e, r: [cp.norm1(a) + cp.norm1(e), cp.norm2(r) <= 0.05],
    ),
    "total variation": (
        0.02 * L1,
        0.01 * L1.of(maps.gradient),
        sf.Quadratic(),
        lambda a, e, r: [0.02 * cp.norm1(a) + 0.01 * variation(e) + half_square(r)],
    ),
    "exact total variation": (
        2 * L1,
        L1 + 0.3 * L1.of(maps.gradient),
        sf.Exact(),
        lambda a, e, r: [2 * cp.norm1(a) + cp.norm1(e) + 0.3 * variation(e), r == 0],
    ),
    "fused": (
        0.01 * L1 + 0.01 * L1.of(DIFFERENCES),
        None,
        sf.Quadratic(),
        lambda a, e, r: [0.01 * cp.norm1(a) + 0.01 * cp.norm1(cp.diff(a)) + half_square(r)],
    ),
    "smooth ridge": (
        0.01 * sf.Quadratic() + sf.Quadratic().of(DIFFERENCES),
        None,
        L1,
        lambda a, e, r: [0.01 * half_square(a) + half_square(cp.diff(a)) + cp.norm1(r)],
    ),
    "a sum of losses": (
        2 * L1,
        None,
        sf.Nuclear() + L1,
        lambda a, e, r: [2 * cp.norm1(a) + cp.normNuc(picture(r)) + cp.norm1(r)],
    ),
    "a user's term": (
        0.01 * L1 + Box(),
        None,
        sf.Quadratic(),
        lambda a, e, r: [0.01 * cp.norm1(a) + half_square(r), cp.abs(a) <= 0.2],
    ),
}


def declared(case, atoms=G):
    penalty, identity, loss, _ = CASES[case]
    blocks = [sf.Atoms(atoms, penalty), *([sf.Identity(identity)] if identity else [])]
    return sf.Model(*blocks, loss=loss)


def by_hand(case, y, atoms=G):
    a, e = cp.Variable(len(atoms)), cp.Variable(len(y)) if CASES[case][1] else 0
    cost, *constraints = CASES[case][3](a, e, y - a @ atoms - e)
    return optimum(cost, constraints)


def solved(model, queries, solver="admm"):
    solution = sf.solve(
        model, queries, solver, image_shape=SHAPE if queries.shape[-1] == 20 else None
    )
    assert set(solution.status) == {"optimal"}
    return solution


@pytest.mark.parametrize("case", CASES)
def test_matches_cvxpy_by_hand(case):
    solution = solved(declared(case), Y)
    assert solution.objective == pytest.approx([by_hand(case, y) for y in Y], rel=1.1e-4)
    assert solution.certified.all()


@pytest.mark.parametrize("case", ["lasso", "equality", "groups", "nuclear", "occlusion", "fused"])
@pytest.mark.parametrize("spread", ["small", "large", "mixed"])
def test_atoms_of_any_length(case, spread):
    sizes = {"small": 0.03, "large": 1e3, "mixed": np.geomspace(0.03, 30, 40)[:, None]}[spread]
    solution = solved(declared(case, G * sizes), Y[0])
    assert solution.objective[0] == pytest.approx(
        by_hand(case, Y[0], G * sizes), rel=2e-4, abs=1e-8
    )


@settings(max_examples=15)
@given(st.integers(0, 10**6), st.integers(2, 30), st.integers(2, 30), st.floats(-3, 0))
def test_random_lassos_of_any_shape(seed, n, m, exponent):
    random = np.random.default_rng(seed)
    atoms, y = random.standard_normal((n, m)), random.standard_normal(m)
    solution = solved(lasso(atoms, 10**exponent), y)
    assert solution.objective[0] == pytest.approx(lasso_optimum(atoms, y, 10**exponent), 2e-4, 1e-8)


def test_a_tight_tolerance_is_reached():
    assert solved(declared("groups"), Y, ADMM(tol=1e-9)).gap.max() <= 1e-9


def test_a_tie():
    code = solved(lasso(np.eye(2), 0.1), np.ones(2), ADMM(tol=1e-8)).coef["atoms"]
    np.testing.assert_allclose(code, [[0.9, 0.9]], atol=1e-4)


@pytest.mark.parametrize(
    "atoms",
    [
        np.vstack([G, G[:10]]),
        np.vstack([G, G[:10] + 1e-8 * G[10:20]]),
        np.vstack([G, -G]),
        np.vstack([G, np.zeros(20)]),
        1.0 * (G > 0),
    ],
    ids=["copies", "near copies", "opposites", "a zero atom", "zeros and ones"],
)
def test_degenerate_dictionaries(atoms):
    solution = solved(lasso(atoms), Y)
    assert solution.objective == pytest.approx([lasso_optimum(atoms, y) for y in Y], rel=1.1e-4)
    assert not solution.coef["atoms"][:, ~atoms.any(axis=1)].any()


@pytest.mark.parametrize(("atoms", "lam"), [(G, 1e-6), (F, 1e-3)])
def test_ill_conditioned_lassos_are_certified(atoms, lam):
    assert solved(lasso(atoms, lam), mixtures(atoms)).certified.all()


@pytest.mark.parametrize("factor", [1e-5, 1e5])
def test_codes_scale_with_the_query(factor):
    for plain, scaled in [(lasso(G), lasso(G, 0.01 * factor)), (declared("equality"),) * 2]:
        code = solved(scaled, Y * factor).coef["atoms"] / factor
        np.testing.assert_allclose(code, solved(plain, Y).coef["atoms"], atol=1e-6)


@pytest.mark.parametrize("lam", [1e-9, 0.0])
def test_nonnegative_least_squares(lam):
    queries = mixtures(F)
    solution = solved(sf.Model(sf.Atoms(F, lam * L1 + sf.NonNegative())), queries)
    assert solution.objective == pytest.approx([nnls(F.T, y)[1] ** 2 / 2 for y in queries], 2e-4)
    assert solution.coef["atoms"].min() >= 0


def test_weights_by_query_with_zeros():
    def weights(query, atoms):
        return np.maximum(0.3 - atoms @ query, 0)

    expected = [lasso_optimum(G, y, 0.01 * weights(y, G)) for y in Y]
    assert solved(lasso(G, 0.01, weights), Y).objective == pytest.approx(expected, rel=2e-4)


@pytest.mark.parametrize("case", CASES)
def test_a_query_of_zero_has_a_code_of_zero(case):
    assert not solved(declared(case), np.zeros(20)).coef["atoms"].any()


def test_a_large_penalty_gives_a_code_of_zero():
    assert not solved(lasso(G, 1.5), Y).coef["atoms"].any()


@pytest.mark.parametrize("atoms", [G[:10], G[:, :10] @ G[:10]], ids=["tall", "low rank"])
def test_a_query_outside_the_span_is_infeasible_and_soon(atoms):
    solution = sf.solve(declared("equality", atoms), [G[20], atoms[0] + atoms[1]], "admm")
    assert list(solution.status) == ["infeasible", "optimal"]
    assert solution.n_iter[0] <= 200


@pytest.mark.parametrize("limit", [0, 1, 25])
def test_the_iteration_limit_is_never_optimal(limit):
    solution = sf.solve(declared("equality"), Y, ADMM(max_iter=limit))
    assert set(solution.status) == {"limit"}
    assert set(solution.n_iter) == {limit}


@pytest.mark.parametrize("case", ["groups", "occlusion"])
def test_batch_mates_change_nothing(case, monkeypatch):
    queries = mixtures(G, 6) * np.geomspace(0.1, 10, 6)[:, None]
    together = solved(declared(case), queries)
    monkeypatch.setattr("sparsefr.solvers.admm.solver.BATCH_ENTRIES", 1)
    alone = solved(declared(case), queries[::-1])
    np.testing.assert_array_equal(alone.n_iter[::-1], together.n_iter)
    np.testing.assert_allclose(alone.coef["atoms"][::-1], together.coef["atoms"], atol=1e-6)


def test_the_trace_ends_at_the_answer():
    solution = solved(declared("groups"), Y[0], ADMM(trace=True))
    first, *_, last = solution.trace[0]
    assert last["objective"] == pytest.approx(solution.objective[0])
    assert first["gap"] > 100 * last["gap"]


def test_a_term_with_no_prox_is_refused_by_name():
    with pytest.raises(sf.SolverError, match=r"Custom.*no prox.*CLARABEL"):
        sf.solve(sf.Model(sf.Atoms(G, L1), loss=sf.Custom(cp.norm2)), Y, "admm")


def test_a_prox_that_gives_nan_is_an_error():
    class Broken(Box):
        def prox(self, v, step):
            return v * np.nan

    assert set(sf.solve(sf.Model(sf.Atoms(G, Broken())), Y, "admm").status) == {"error"}


@pytest.mark.parametrize("case", ["groups", "nuclear"])
def test_auto_picks_it(case):
    assert solved(declared(case), Y[0], "auto").solver == "admm"


@pytest.mark.parametrize("name", sf.models.__all__)
def test_every_named_model_is_certified_and_agrees_with_auto(name):
    random = np.random.default_rng(2)
    labels = np.repeat(np.arange(6), 8)
    pictures = 1 + 0.3 * random.random((6, 32))[labels] + 0.1 * random.random((48, 32))
    train = np.arange(48) % 8 > 0
    by_admm, by_auto = (
        sf.Classifier(name, solver, image_shape=(8, 4))
        .fit(pictures[train], labels[train])
        .solve(pictures[~train][:2])
        for solver in ("admm", "auto")
    )
    assert by_admm.certified.all()
    assert by_admm.objective == pytest.approx(
        by_auto.objective, rel=0.05 if name == "rsc" else 2e-4
    )


@pytest.mark.filterwarnings("error")
def test_a_map_with_no_rows_costs_nothing():
    penalty = 0.1 * sf.L1() + sf.L1().of(np.zeros((0, 3)))
    found = sf.solve(sf.Model(sf.Atoms(np.eye(3), penalty)), np.ones(3), "admm")
    np.testing.assert_allclose(found.coef["atoms"], 0.9, atol=1e-4)
