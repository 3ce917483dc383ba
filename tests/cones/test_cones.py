"""The cone programs' own algebra, against dense linear algebra and the cones' definitions."""

import cvxpy as cp
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sparsefr.cones.clarabel import Clarabel
from sparsefr.cones.kkt import KKT, find_ordering
from sparsefr.cones.mehrotra import PrimalDual
from sparsefr.cones.program import (
    EXPONENTIAL,
    NONNEGATIVE,
    POWER,
    SECOND_ORDER,
    SEMIDEFINITE,
    ZERO,
    Border,
    ConeProgram,
    Triplets,
    unpacking,
)


def program_of(kinds, sizes, A, b, c, P=None):
    kind, cone = np.repeat(kinds, sizes), np.repeat(np.arange(len(sizes)), sizes)
    P = Triplets.of(np.zeros((1, 1)) if P is None else P)
    return ConeProgram(P, c, 0.0, Triplets.of(A), b, kind, cone, np.resize([0.3, 0.7, 0], len(b)))


def least_product(kind, z):
    """min zᵀs over the points of the cone within a box: zero exactly if z is in the dual cone."""
    s = cp.Variable(len(z))
    inside = {
        NONNEGATIVE: lambda: s >= 0,
        SECOND_ORDER: lambda: cp.norm2(s[1:]) <= s[0],
        SEMIDEFINITE: lambda: cp.reshape(unpacking(3)[1] @ s, (2, 2), order="C") >> 0,
        EXPONENTIAL: lambda: cp.ExpCone(s[0], s[1], s[2]),
        POWER: lambda: cp.PowCone3D(s[0], s[1], s[2], 0.3),
    }[kind]()
    return cp.Problem(cp.Minimize(z @ s), [inside, cp.abs(s) <= 1]).solve("CLARABEL")


@pytest.mark.parametrize("kind", [NONNEGATIVE, SECOND_ORDER, SEMIDEFINITE, EXPONENTIAL, POWER])
def test_multipliers_are_moved_into_the_dual_cone_and_only_if_outside(kind):
    program, moved = program_of([kind], [3], np.eye(3), np.zeros(3), np.zeros(3)), []
    for z in np.random.default_rng(0).standard_normal((30, 3)):
        found = program.into_dual_cone(z)
        assert least_product(kind, found / max(np.abs(found).max(), 1)) > -1e-6
        moved.append(not np.allclose(found, z))
        assert moved[-1] == (least_product(kind, z) < -1e-6)
    assert any(moved) and not all(moved)


@settings(max_examples=30)
@given(st.integers(0, 10**6), st.integers(1, 6), st.integers(1, 8), st.booleans())
def test_the_method_agrees_with_clarabel_on_either_side_of_the_border(seed, m, k, quadratic):
    rng, sizes = np.random.default_rng(seed), [1] * (m + 8) + [3, 20]
    kinds, n = [ZERO] * m + [NONNEGATIVE] * 8 + [SECOND_ORDER] * 2, 16
    A = rng.standard_normal((sum(sizes), n)) * (rng.random((sum(sizes), n)) < 0.2)
    A[:m, :k], A[-n:], A[:m, -m:] = 0, np.eye(n), np.eye(m)
    A[[-23, -20]] = 0  # the cones' heads are constants, so the last one bounds w
    border = Border(np.arange(m), np.arange(k), rng.standard_normal((k, m)))
    b = np.concatenate([0.1 * rng.standard_normal(m), np.full(8, 3.0), [3, 0, 0, 5], np.zeros(19)])
    root = rng.standard_normal((3, n)) * quadratic
    program = program_of(kinds, sizes, A, b, rng.standard_normal(n), root.T @ root)
    method = PrimalDual(program, KKT(program, border, find_ordering(program, border)), program.c, b)
    assert any(method.error < 1e-8 for _ in method.steps(50))
    expected = Clarabel(program.with_border(border)).solve(b, {})
    assert method.objective == pytest.approx(program.objective(expected.w), rel=1e-6)
