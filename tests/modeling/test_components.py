"""The built-in components pass the public checks, and the checks catch faults."""

import pickle

import cvxpy as cp
import numpy as np
import pytest
from problems import BACK_ENDS, gaussian, lasso_on, mixtures, people

import sparsefr as sf

WEIGHTS = np.linspace(0.5, 2, 12)
TERMS = [
    sf.L1(),
    0.3 * sf.L1(WEIGHTS),
    sf.L1(lambda y, atoms: np.abs(atoms @ y)),
    sf.Quadratic(WEIGHTS),
    sf.L1() + 2 * sf.Quadratic() + sf.NonNegative(),
    sf.L1() + sf.NonNegative(),
    sf.Exact(),
    sf.L2(),
    0.4 * sf.L2() + 0.1 * sf.L1(),
    sf.SumTo(2),
    sf.Bounds(-0.5, WEIGHTS),
    sf.Bounds(upper=0.3),
    sf.GroupL2(weights=[0.5, 1, 2]),
    sf.GroupL2(weights=[0, 1, 2]),
    sf.Nuclear((2, 6)),
    sf.Ball(0.7),
    sf.Ball(0.7) + sf.L1(),
    2 * sf.Huber(0.4),
    sf.Huber(0.4) + 0.1 * sf.L1(),
    sf.GroupL2(),
    0.5 * sf.GroupL2([0] * 5 + [1] * 7) + 0.2 * sf.L1(),
    sf.GroupL2() + sf.Quadratic() + sf.NonNegative(),
    0.3 * sf.Nuclear(),
    sf.L1().of(sf.maps.gradient),
    sf.Quadratic() + sf.Quadratic().of(sf.maps.disagreement),
    sf.Custom(lambda v: cp.norm(v, 3)) + sf.Constraint(lambda v: [cp.sum(v) == 1, v <= 2]),
]


@pytest.mark.parametrize("term", TERMS, ids=str)
def test_terms(term):
    sf.testing.check_term(term)


@pytest.mark.parametrize("kind", [sf.Gallery, sf.Variations, sf.Centroids, sf.Identity])
def test_dictionaries(kind):
    sf.testing.check_dictionary(kind(0.02 * sf.L1()))


@pytest.mark.parametrize(
    "rule", ["residual", "regularized_residual", "agreement", "residual_loss", "agreement_loss"]
)
def test_rules(rule):
    sf.testing.check_rule(getattr(sf.rules, rule))


@pytest.mark.parametrize("solver", BACK_ENDS)
def test_solvers(solver):
    sf.testing.check_solver(solver)


@pytest.mark.parametrize("model", ["rsc", "partitioned:grid=(2,1)", "procrc"])
def test_models(model):
    sf.testing.check_model(model)


class Absolute(sf.Term):
    def expression(self, v):
        return cp.norm1(v)


@pytest.mark.parametrize(
    ("method", "wrong"),
    [
        ("prox", lambda self, v, step: v / (1 + step)),
        ("value", lambda self, v: v.sum(axis=1)),
        ("dual_norm", lambda self, s: np.abs(s).max(axis=1) / 2),
        ("dual_norm", lambda self, s: np.abs(s).sum(axis=1)),
    ],
)
def test_a_wrong_term_is_caught(method, wrong):
    with pytest.raises(AssertionError, match=method):
        sf.testing.check_term(type("Wrong", (Absolute,), {method: wrong})())


class Liar(sf.Solver):
    def solve(self, model, queries, prepared):
        return sf.Answer(
            np.zeros((len(queries), sum(b.size for b in model.blocks))), queries, "optimal"
        )


def test_a_wrong_solver_rule_or_dictionary_is_caught():
    class Random(sf.Dictionary):
        def atoms(self, training):
            return np.random.default_rng().random((2, 12)), None

    with pytest.raises(AssertionError, match="inaccurate"):
        sf.testing.check_solver(Liar())
    with pytest.raises(AssertionError, match="highest wins"):
        sf.testing.check_rule(lambda solved: -sf.rules.residual(solved))
    with pytest.raises(AssertionError, match="Seed it"):
        sf.testing.check_dictionary(Random(sf.L1()))


def test_constraints_do_not_scale():
    with pytest.raises(sf.ModelError, match="only costs"):
        2 * sf.Ball(1)


@pytest.mark.parametrize("solver", ["auto", "SCS"])
def test_a_cost_with_a_domain_bears_zeros_that_are_just_negative(solver):
    X, labels, Y, _ = people()
    model = sf.Model(sf.Gallery(sf.Custom(lambda a: 0.01 * cp.sum(cp.power(a, 1.5)))))
    clf = sf.Classifier(model, solver).fit(X, labels)
    solution = clf.solve(Y)
    assert set(solution.status) == {"optimal"}
    assert clf.certify(Y, solution.coef["gallery"] - 0.01).infeasibility.min() > 0.009


def test_a_cost_is_no_constraint():
    with pytest.raises(sf.ModelError, match="use sf.Custom"):
        sf.Model(sf.Atoms(gaussian(), sf.Constraint(cp.norm1))).bind()


@pytest.mark.parametrize("parent", [sf.L1, sf.Huber, sf.Exact, sf.GroupL2])
def test_a_new_formula_cannot_hide_under_a_built_in_one(parent):
    with pytest.raises(sf.ModelError, match="Derive it from sf.Term"):
        type("Mine", (parent,), {"expression": lambda self, v: cp.norm2(v)})


def test_a_term_gets_the_query_or_is_refused():
    atoms, near = gaussian(), sf.L1(lambda y, atoms: np.linalg.norm(atoms - y, axis=1))

    def objective(term):
        return sf.solve(sf.Model(sf.Atoms(atoms, 0.01 * term)), mixtures(atoms)).objective

    def mine(varies, bind):
        return type("Mine", (sf.Term,), {"varies": varies, "bind": bind})()

    assert objective(mine(True, lambda _, c: near.bind(c))) == pytest.approx(objective(near))
    for varies, bind in [
        (False, lambda _, c: near.bind(c)),
        (False, lambda _, c: near),
        (True, lambda _, c: sf.Custom(cp.norm1)),
    ]:
        with pytest.raises(sf.ModelError, match="Cannot pass the query"):
            objective(mine(varies, bind))


def test_terms_keep_their_own_arrays():
    groups, matrix = np.arange(4) // 2, np.eye(4)
    term = sf.GroupL2(groups) + sf.L1().of(matrix)
    groups[:], matrix[:] = 0, 0
    assert term.bind(sf.Context(4)).value(np.array([[3.0, 4, 0, 1]])) == pytest.approx(6 + 8)


def test_arrays_of_the_wrong_shape_do_not_reach_the_kernels():
    X, labels, Y, _ = people()
    model = sf.Model(sf.Gallery(0.01 * sf.L1()), rule=lambda d: -d.distances(np.zeros((1, 20))))
    solution = sf.Classifier(model).fit(X, labels).solve(Y)
    parts = (solution.coef["gallery"] * (labels == 0)) @ (X / np.linalg.norm(X, axis=1)[:, None])
    assert solution.scores[:, 0] == pytest.approx(-np.linalg.norm(parts, axis=1))
    with pytest.raises(ValueError, match="mismatch"):
        lasso_on(X).bind().blocks[0].operator.apply(np.ones((1, len(X) + 1)))


def test_a_solver_may_name_itself():
    class Mine(sf.Solver):
        def __init__(self, name):
            self.name = name

    assert Mine("first").name == "first" and type("Plain", (sf.Solver,), {})().name == "Plain"


@pytest.mark.parametrize("name", sf.models.__all__)
def test_named_models_pickle(name):
    model = getattr(sf.models, name)()
    assert repr(pickle.loads(pickle.dumps(model))) == repr(model)


def test_numeric_methods_work_before_binding():
    v = [[3, -4]]
    assert sf.Quadratic().conjugate(v) == 12.5 and sf.L1().dual_norm(v) == 4
    assert sf.L1().prox(v, 1).tolist() == [[2, -3]] and sf.L1([1, 2]).value(v) == 11
    assert (2 * sf.L1() + sf.Quadratic()).prox(v, 1).tolist() == [[0.5, -1]]
    assert sf.NonNegative().violation(v) == 4 and sf.NonNegative().dual_norm(v) == np.inf
    assert (2 * sf.L2()).dual_norm(v) == 2.5 and sf.GroupL2([0, 0]).value(v) == 5
    assert sf.L1().of([[1, 1]]).value(v) == 1 and sf.Huber(1).conjugate(v) == 12.5


@pytest.mark.parametrize("term", [Absolute(), sf.L1().of([[1, 1]]), sf.L2() + sf.Huber(1)], ids=str)
def test_a_missing_formula_never_answers_zero(term):
    for call in (term.conjugate, term.dual_norm, lambda v: term.prox(v, 1.0)):
        with pytest.raises(sf.ModelError, match="no formula"):
            call(np.array([[3.0, -4]]))


def test_identity_alone_is_the_prox():
    found = sf.solve(sf.Model(sf.Identity(sf.L1())), [3, -0.5, -2])
    assert found.certified[0] and found.coef["identity"][0] == pytest.approx([2, 0, -1], abs=1e-6)


def test_the_stack_is_an_operator_of_all_stored_blocks():
    atoms, rng = gaussian(), np.random.default_rng(0)
    blocks = sf.Atoms(atoms[:15], name="a"), sf.Identity(), sf.Atoms(atoms[15:], name="b")
    stack = sf.Model(*blocks).bind().dictionary
    x, u = rng.standard_normal((2, 40)), rng.standard_normal((2, 20))
    assert stack.apply(x) == pytest.approx(x @ atoms) and stack.adjoint(u) == pytest.approx(
        u @ atoms.T
    )
    assert stack.expression(cp.Constant(x[0])).value == pytest.approx(x[0] @ atoms)
    assert stack.take([3, 20]).array == pytest.approx(atoms[[3, 20]])
