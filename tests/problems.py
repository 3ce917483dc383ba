"""Small problems, and their solutions written by hand in cvxpy with no help from sparsefr."""

import warnings
from importlib.util import find_spec

import cvxpy as cp
import numpy as np
import pytest

import sparsefr as sf
from sparsefr.solvers.auto import NATIVE

CVXPY = ["CLARABEL", "ECOS", "OSQP", "SCS", "HIGHS"]
TEXTBOOK = ["fista", "alm", "coordinate_descent"]
PEERS = ["spams", "skglm", "celer", "sklearn"]
COLUMNS = ["direct", "active_set", "homotopy", "interior_point", "admm", *CVXPY, *TEXTBOOK, *PEERS]
# Which solver takes which model, in the order of COLUMNS. test_models asserts it both ways.
TAKES = {
    "src":          "- x x x x  x x x x x  - x -  - - - -",
    "lasso":        "- x x x x  x x x x x  x x x  x x x x",
    "esrc":         "- x x x x  x x x x x  x x x  x x x x",
    "ridge":        "x x x x x  x x x x x  x - x  - - - -",
    "sr_rls":       "- x x x x  x x x x x  x - x  - - - -",
    "bpdn":         "- x x x x  x x - x -  - - -  - - - -",
    "occlusion":    "- - - x x  x x x x x  - x -  - - - -",
    "partitioned":  "- - - x x  x x x x x  - x -  - - - -",
    "weighted_src": "- x x x x  x x x x x  x x x  - - - -",
    "group_src":    "- - - x x  x x - x -  x - -  - - - -",
    "elastic_net":  "- x x x x  x x x x x  x x x  x x x x",
    "nrc":          "- x x x x  x x x x x  x - x  - - - -",
    "crc":          "x x x x x  x x x x x  x - x  - - - -",
    "procrc":       "x x x x x  x x x x x  - - -  - - - -",
    "ssrc":         "- x x x x  x x x x x  x x x  x x x x",
    "rsc":          "- x x x x  x x x x x  x - x  - - - -",
    "nmr":          "- - - - x  x - - x -  - - -  - - - -",
    "hull":         "- x x x x  x x x x x  - - -  - - - -",
    "llc":          "x x x x x  x x x x x  - - -  - - - -",
    "sqrt_lasso":   "- - - x x  x x - x -  - - -  - - - -",
    "block_src":    "- - - x x  x x - x -  x - -  - - - -",
    "lrc":          "x x x x x  x x x x x  x - x  - - - -",
    "tptsr":        "x x x x x  x x x x x  x - x  - - - -",
    "reweighted_l1": "- x x x x  x x x x x  x x x  - - - -",
    "joint_src":    "- x x x x  x x x x x  x x x  x x x x",
}  # fmt: skip
if "ECOS" not in cp.installed_solvers():  # it is an extra on some platforms
    CVXPY.remove("ECOS")
PEERS = [name for name in PEERS if find_spec(name)]  # some have no wheels on some platforms
BACK_ENDS = ["auto", *NATIVE, *CVXPY, *TEXTBOOK, *PEERS]


def takers(name):
    """The back ends that take a named model."""
    marks = dict(zip(COLUMNS, TAKES[name].split(), strict=True), auto="x")
    return [solver for solver in BACK_ENDS if marks[solver] == "x"]


def each_taker(*names):
    """Run a test for each of these named models, on each back end that takes it."""
    pairs = [(name, solver) for name in names for solver in takers(name)]
    return pytest.mark.parametrize(("name", "solver"), pairs)


def unit(rows):
    return rows / np.linalg.norm(rows, axis=-1, keepdims=True)


def gaussian(seed=0, n=40, m=20):
    return unit(np.random.default_rng(seed).standard_normal((n, m)))


def face_like(seed=0, n=80, m=30):
    return unit(1 + 0.1 * np.random.default_rng(seed).standard_normal((n, m)))


def mixtures(atoms, count=3, seed=1):
    """Queries that mix three atoms and a little noise."""
    rng = np.random.default_rng(seed)
    picks = [atoms[rng.choice(len(atoms), 3, replace=False)] for _ in range(count)]
    mixed = np.array([rng.uniform(0.3, 1, 3) @ three for three in picks])
    return mixed + 0.01 * rng.standard_normal(mixed.shape)


def people(n_classes=5, each=6, m=20, n_queries=4, seed=0):
    """Positive samples near a subspace for each class: X, labels, Y and its labels."""
    rng = np.random.default_rng(seed)
    bases = rng.uniform(0, 1, (n_classes, 3, m)) ** 3

    def draw(labels):
        clean = np.einsum("nk,nkm->nm", rng.uniform(0.1, 1, (len(labels), 3)), bases[labels])
        return 100 * (clean + 0.05 * rng.uniform(0, 1, clean.shape))

    labels = rng.permutation(np.repeat(np.arange(n_classes), each))
    truth = np.arange(n_queries) % n_classes
    return draw(labels), labels, draw(truth), truth


def minimum(cost, constraints=()):
    problem = cp.Problem(cp.Minimize(cost), list(constraints))
    with warnings.catch_warnings(action="ignore"):  # it may stall just short of these
        problem.solve("CLARABEL", tol_gap_abs=1e-11, tol_gap_rel=1e-11, tol_feas=1e-11)
    return problem.value


def lasso_minimum(atoms, y, weights):
    x = cp.Variable(len(atoms))
    return minimum(cp.sum_squares(y - atoms.T @ x) / 2 + cp.norm1(cp.multiply(weights, x)))


def lasso_on(atoms, lam=0.01):
    return sf.Model(sf.Atoms(atoms, lam * sf.L1()), loss=sf.Quadratic())


def slack(solver):
    """How far an optimal objective may be from the true one, relatively."""
    return 2 * max(sf.solvers.resolve_solver(solver).tol or 1e-4, 1e-7)
