"""The textbook back ends, the adapters of outside libraries, and heuristics."""

import sys

import cvxpy as cp
import numpy as np
import pytest
from problems import PEERS, gaussian, lasso_minimum, lasso_on, minimum, mixtures, people, slack

import sparsefr as sf
from sparsefr.modeling.operators import Stack
from sparsefr.solvers import ALM, OMP, Fista

G = gaussian()
Y = mixtures(G)


@pytest.mark.parametrize(("variant", "slope"), [("ista", -1), ("fista", -2)])
def test_the_error_falls_at_the_known_rate(variant, slope):
    """The rates are those of the worst case: curvatures that spread evenly over many decades."""
    d, lam = np.logspace(0, -5, 400), 1e-16
    x = np.ones(400)  # the optimum, as y makes the subgradient zero there
    y, optimum = d * x + lam / d, np.sum((lam / d) ** 2) / 2 + lam * x.sum()
    solver = Fista(tol=1e-15, max_iter=1000, trace=True, variant=variant, restart=False)
    (trace,) = sf.solve(lasso_on(np.diag(d), lam), y, solver).trace
    k, objective = np.array(
        [(p["iteration"], p["objective"]) for p in trace if p["iteration"] > 50]
    ).T
    assert np.polyfit(np.log(k), np.log(objective - optimum), 1)[0] == pytest.approx(slope, abs=0.1)


def test_momentum_restart_and_spectral_steps_each_save_iterations():
    solvers = Fista(variant="ista"), Fista(restart=False), Fista(), Fista(variant="sparsa")
    ista, plain, restarted, sparsa = (sf.solve(lasso_on(G), Y, s).n_iter.sum() for s in solvers)
    assert restarted < plain and max(restarted, sparsa) < ista


@pytest.mark.parametrize("solver", ["ista", "sparsa", "primal_alm"])
def test_the_variants_reach_the_optimum(solver):
    solution = sf.solve(lasso_on(G), Y, solver)
    assert solution.certified.all() and solution.solver == solver
    optima = [lasso_minimum(G, y, 0.01) for y in Y]
    assert solution.objective == pytest.approx(optima, rel=slack(solver))


def test_the_primal_method_meets_an_equality():
    x, model = cp.Variable(40), sf.Model(sf.Atoms(G, sf.L1()), loss=sf.Exact())
    solution = sf.solve(model, Y[0], ALM(variant="primal"))
    assert solution.certified.all()
    assert solution.objective[0] == pytest.approx(minimum(cp.norm1(x), [x @ G == Y[0]]), rel=2e-4)


def test_fista_takes_several_blocks_and_a_huber_loss():
    blocks = sf.Atoms(G[:20], 0.02 * sf.L2(), name="a"), sf.Atoms(G[20:], sf.Bounds(0, 0.1))
    model = sf.Model(*blocks, sf.Identity(0.08 * sf.L1()), loss=2 * sf.Huber(0.05))
    a, b, e = cp.Variable(20), cp.Variable(20), cp.Variable(20)
    loss = cp.sum(cp.huber(Y[0] - a @ G[:20] - b @ G[20:] - e, 0.05))
    optimum = minimum(loss + 0.02 * cp.norm2(a) + 0.08 * cp.norm1(e), [b >= 0, b <= 0.1])
    solution = sf.solve(model, Y[0], "fista")
    assert solution.certified.all() and solution.objective[0] == pytest.approx(optimum, rel=2e-6)


def test_fista_needs_no_array_of_atoms():
    problem = sf.Classifier("lasso").fit(G, np.arange(40) % 4).fitted_.plan.problem
    free = sf.Problem(problem.blocks, problem.loss, Stack(problem.dictionary.operators, 20))
    answer = Fista().solve(free, Y, Fista().prepare(free))
    assert free.atoms is None and list(answer.status) == ["optimal"] * 3
    exact = sf.solve(lasso_on(G, 0.005), Y).coef["atoms"]
    assert answer.coef == pytest.approx(exact, abs=1e-4)


@pytest.mark.parametrize("solver", ["fista", "coordinate_descent"])
def test_a_warm_start_saves_iterations(solver):
    class Twice(sf.Stage):
        def run(self, solve, queries):
            return solve(0, queries, start=solve(0, queries))

    solution = sf.solve(Twice(lasso_on(G, 0.001)), Y, solver)
    cold = solution.stages[0].n_iter
    assert solution.certified.all() and (solution.n_iter - cold < cold).all()


@pytest.mark.parametrize("solver", ["fista", "alm", "coordinate_descent", "sklearn"])
def test_a_limit_is_reported(solver):
    limited = sf.solvers.resolve_solver(solver).with_options(max_iter=1)
    assert set(sf.solve(lasso_on(G, 0.001), Y, limited).status) == {"limit"}


@pytest.mark.parametrize("solver", PEERS)
def test_an_adapter_converts_weights_and_scales(solver):
    weights, x = np.linspace(0.5, 2, 40), cp.Variable(40)
    model = sf.Model(
        sf.Atoms(50 * G, 3 * sf.L1(weights) + sf.NonNegative()), loss=2 * sf.Quadratic()
    )
    optimum = minimum(cp.sum_squares(9 * Y[0] - 50 * x @ G) + 3 * weights @ x, [x >= 0])
    solution = sf.solve(model, 9 * Y[0], solver)
    assert solution.certified.all() and solution.objective[0] == pytest.approx(optimum, rel=2e-6)


def test_a_missing_library_says_how_to_install_it(monkeypatch):
    monkeypatch.setitem(sys.modules, "spams", None)
    with pytest.raises(sf.SolverError, match="pip install spams-bin") as caught:
        sf.testing.check_solver("spams")
    assert caught.value.refusal.kind == "missing"


@pytest.mark.parametrize(
    ("kind", "options"),
    [(Fista, {"variant": "x"}), (ALM, {"variant": "x"}), (OMP, {"n_nonzero": 0})],
)
def test_a_bad_option_is_named(kind, options):
    with pytest.raises(sf.InputError, match=next(iter(options))):
        kind(**options)


def test_omp_recovers_a_sparse_code_and_is_still_not_certified():
    atoms, code = gaussian(m=30) * np.linspace(1, 3, 40)[:, None], np.zeros(40)
    code[[3, 17]] = 2, -1
    model = sf.Model(sf.Atoms(atoms, sf.L1()), loss=sf.Exact())
    solution = sf.solve(model, [code @ atoms, np.zeros(30)], "omp")
    assert solution.coef["atoms"] == pytest.approx(np.array([code, 0 * code]), abs=1e-12)
    assert list(solution.status) == ["heuristic"] * 2 and not solution.certified.any()


def test_omp_stops_within_a_ball():
    model = sf.Model(sf.Atoms(G, sf.L1()), loss=sf.Ball(0.2))
    solution = sf.solve(model, Y[0], OMP(n_nonzero=15))
    fewer = sf.solve(model, Y[0], OMP(n_nonzero=int(solution.n_iter[0]) - 1))
    assert np.linalg.norm(solution.residual) <= 0.2 < np.linalg.norm(fewer.residual)


def test_a_heuristic_labels_and_is_marked():
    sf.testing.check_solver("omp")
    X, labels, queries, truth = people(each=12)
    assert list(sf.Classifier("src", "omp").fit(X, labels).predict(queries)) == list(truth)
    (row,) = sf.evaluate("lasso", (X, labels), solver="omp").itertuples()
    assert row.accuracy > 90 and row.failed == 0 and row.solver == "omp (heuristic)"


def test_a_heuristic_that_fails_is_not_accepted():
    class Broken(sf.Solver):
        heuristic = True

        def solve(self, problem, queries, prepared):
            return sf.Answer(np.full((len(queries), 40), np.nan))

    with pytest.raises(sf.SolverError, match="3 of 3 queries failed"):
        sf.Classifier("lasso", Broken()).fit(G, np.arange(40) % 4).predict(Y)
