"""Formulations that are not built in, against cvxpy by hand: the tables of docs/performance.md.

    SPARSEFR_DATA=folder python benchmarks/formulations.py [reference] [others] [sizes] [special]

All run on one thread, and compiling is not counted for either side.
"""

import sys
import warnings

import cvxpy as cp
import numpy as np
import peers
from peers import row, split, timed, unit
from threadpoolctl import threadpool_limits

import sparsefr as sf


def squares(r):
    return cp.sum_squares(r) / 2


def l1(lam):
    return lambda a: lam * cp.norm1(a)


def convolved(a):
    """The infimal convolution of an L1 norm and a quadratic, by a variable of its own."""
    smooth = cp.Variable(a.size)
    return 0.02 * cp.norm1(a - smooth) + 5 * cp.sum_squares(smooth)


def in_groups(a):
    whole = a.size // 5 * 5
    groups = cp.reshape(a[:whole], (whole // 5, 5), order="C")
    return 0.01 * cp.sum(cp.norm(groups, 2, axis=1)) + 0.005 * cp.norm1(a)


# The penalty and the loss, as functions that give a cost, constraints, or a list of both.
REFERENCE = {
    "Huber loss": (l1(0.005), lambda r: cp.sum(cp.huber(r, 0.01)) / 2),
    "‖r‖₂": (l1(0.05), cp.norm2),
    "‖r‖₁.₅": (l1(0.1), lambda r: cp.norm(r, 1.5)),
    "‖r‖∞": (l1(0.01), cp.norm_inf),
    "quantile loss": (l1(0.3), lambda r: cp.sum(0.7 * cp.pos(r) + 0.3 * cp.neg(r))),
    "simplex": (lambda a: [a >= 0, cp.sum(a) == 1], squares),
    "affine lasso": (lambda a: [0.005 * cp.norm1(a), cp.sum(a) == 1], squares),
    "fused lasso": (lambda a: 0.003 * cp.norm1(a) + 0.003 * cp.tv(a), squares),
    "five largest": (lambda a: 0.003 * cp.norm1(a) + 0.01 * cp.sum_largest(cp.abs(a), 5), squares),
}
OTHERS = {
    "ε-insensitive loss": (l1(0.2), lambda r: cp.sum(cp.pos(cp.abs(r) - 0.005))),
    "expectile loss": (l1(0.005), lambda r: squares(cp.pos(r)) + 0.2 * squares(cp.neg(r))),
    "20 worst residuals": (l1(0.1), lambda r: cp.sum_largest(cp.abs(r), 20)),
    "‖r‖₃": (l1(0.03), lambda r: cp.norm(r, 3)),
    "bounded residuals": (l1(1), lambda r: cp.abs(r) <= 0.03),
    "L1 ball": (lambda a: cp.norm1(a) <= 1.2, squares),
    "capped codes": (lambda a: [0.01 * cp.sum(a), a >= 0, a <= 0.1], squares),
    "sparse groups": (in_groups, squares),
    "simplex, L1 loss": (lambda a: [a >= 0, cp.sum(a) == 1], cp.norm1),
    "infimal convolution": (convolved, squares),
}
OTHER_CONES = {
    "softplus loss": (l1(0.05), lambda r: cp.sum(cp.logistic(50 * r) + cp.logistic(-50 * r)) / 500),
    "entropy": (lambda a: [-0.002 * cp.sum(cp.entr(a)), cp.sum(a) == 1], squares),
    "nuclear loss": (l1(0.1), lambda r: cp.normNuc(cp.reshape(r, (5, r.size // 5), order="C"))),
}


def declared(penalty, loss):
    return sf.Model(sf.Gallery(sf.Custom(penalty)), loss=sf.Custom(loss))


def by_hand(atoms, penalty, loss, solver="CLARABEL"):
    """A function from a query to the optimum, compiled ahead with the query as a Parameter."""
    a, r = cp.Variable(len(atoms)), cp.Variable(atoms.shape[1])
    y = cp.Parameter(atoms.shape[1], value=atoms[0])
    items = [x for own in (penalty(a), loss(r)) for x in (own if type(own) is list else [own])]
    constraints = [item for item in items if isinstance(item, cp.Constraint)]
    cost = sum(item for item in items if not isinstance(item, cp.Constraint))
    problem = cp.Problem(cp.Minimize(cost), [atoms.T @ a + r == y, *constraints])
    problem.get_problem_data(solver)

    def solve(query):
        y.value = query
        try:
            return problem.solve(solver, **({"max_threads": 1} if solver == "CLARABEL" else {}))
        except cp.SolverError:
            return np.nan

    return solve


def race(X, labels, Y, pair, solver="auto", n_by_hand=2):
    """Our seconds a query, our solution, and the seconds and optima of Clarabel by hand."""
    clf = sf.Classifier(declared(*pair), solver).fit(X, labels)
    clf.solve(Y[0])
    own, solution = timed(lambda: clf.solve(Y), 0.5)
    solve, few = by_hand(unit(X), *pair), unit(Y[:n_by_hand])
    seconds, values = timed(lambda: [solve(y) for y in few], 0.5)
    assert solution.certified.all(), solution
    return own / len(Y), solution, seconds / len(few), np.array(values)


def table(formulations, data):
    X, labels, Y = split(data)
    row(data, "ms", "gap", "by hand, ms", "times faster", "objectives differ", head=True)
    ratios = []
    for name, pair in formulations.items():
        own, solution, seconds, values = race(X, labels, Y[:: len(Y) // 10][:10], pair)
        ratios.append(seconds / own)
        apart = np.abs(solution.objective[: len(values)] / values - 1).max()
        row(name, 1e3 * own, solution.gap.max(), 1e3 * seconds, ratios[-1], apart)
    row("geometric mean", "", "", "", float(np.exp(np.mean(np.log(ratios)))), "")


def reference():
    table(REFERENCE, "Yale B")


def others():
    table(OTHERS, "COIL-20")


def sizes():
    """Clarabel by hand ÷ Clarabel through sparsefr, and in brackets ÷ "auto"."""
    X, labels, Y = split("USPS")
    X, labels = np.vstack([X, np.roll(X, 1, axis=1)]), np.tile(labels, 2)
    features = sf.Eigenfaces(60).fit(X)
    X, Y = features.transform(X), features.transform(Y)
    shapes = [(40, 20), (120, 40), (1000, 60), (10_000, 60)]
    row("formulation", *(f"{n:,} × {m}" for n, m in shapes), head=True)
    for name, pair in (REFERENCE | OTHER_CONES).items():
        cells = []
        for n, m in shapes:
            count = 8 if n < 1000 else 2
            given = X[:n, :m], labels[:n], Y[:count, :m]
            (own, _, seconds, values), (auto, *_) = (
                race(*given, pair, solver, count) for solver in ("CLARABEL", "auto")
            )
            ratios = f"{seconds / own:.2g} ({seconds / auto:.2g})"
            cells.append("fails by hand" if np.isnan(values).any() else ratios)
        row(name, *cells)


def special():
    """`hull` against SPAMS, and total variation on the occlusion image."""
    X, labels, Y = split("Yale B")
    T, U = unit(X), unit(Y)
    own, solution = timed(lambda: sf.Classifier("hull").fit(X, labels).solve(Y), warm_up=True)
    seconds, codes = timed(lambda: peers.spams.decompSimplex(U.T, T.T, numThreads=1))
    excess = np.sum((U - codes.T @ T) ** 2, axis=1) / 2 / solution.objective - 1
    row("model", "ms", "gap", "SPAMS ms", "its excess", "times faster", head=True)
    times = 1e3 * own / len(Y), 1e3 * seconds / len(Y)
    row("hull", times[0], solution.gap.max(), times[1], excess.max(), seconds / own)

    faces = sf.load(peers.folder() / "CroppedYale.zip", image_shape=(96, 84))
    train, test = next(sf.LightingSplit(faces.names).split())
    Y = sf.corrupt(faces.data[test[::120]], "block:0.3", (96, 84), random_state=0)
    smooth = sf.Identity(sf.L1() + 0.5 * sf.L1().of(sf.maps.gradient))
    model = sf.Model(sf.Gallery(sf.L1()), smooth, loss=sf.Exact())
    clf = sf.Classifier(model, image_shape=(96, 84)).fit(faces.data[train], faces.target[train])
    seconds, solution = timed(lambda: clf.solve(Y), warm_up=True)
    row("model", "s", "gap", "solver", head=True)
    row("total variation", seconds / len(Y), solution.gap.max(), solution.solver)


if __name__ == "__main__":
    tables = {table.__name__: table for table in (reference, others, sizes, special)}
    with threadpool_limits(1), warnings.catch_warnings(action="ignore"):
        for wanted in sys.argv[1:] or tables:
            tables[wanted]()
