"""Classifier with what scikit-learn and pandas hand it."""

import contextlib
import io
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from problems import people
from sklearn.base import clone
from sklearn.decomposition import PCA
from sklearn.frozen import FrozenEstimator

import sparsefr as sf

X, LABELS, Y, TRUTH = people(each=8, n_queries=8)


@pytest.mark.parametrize("method", ["solve", "problem", "path", "explain"])
def test_a_row_with_reordered_columns_is_refused(method):
    frame = pd.DataFrame(X, columns=[f"p{number}" for number in range(20)])
    call = getattr(sf.Classifier("lasso").fit(frame, LABELS), method)
    assert call(frame.iloc[0]) is not None
    for reordered in (frame.iloc[0, ::-1], frame.iloc[[0], ::-1]):
        with pytest.raises(sf.InputError, match="same order"):
            call(reordered)


@pytest.mark.parametrize("kind", [PCA, sf.Eigenfaces])
def test_frozen_features(kind):
    frozen = FrozenEstimator(kind(12).fit(X))
    clf = sf.Classifier("lasso", features=frozen).fit(X, LABELS)
    plain = sf.Classifier("lasso").fit(frozen.transform(X), LABELS)
    assert clf.decision_function(Y) == pytest.approx(plain.decision_function(frozen.transform(Y)))
    assert sf.evaluate("lasso", (X, LABELS), features=frozen).dimension[0] == 12


def test_a_solvers_options_are_parameters():
    clf = sf.Classifier("lasso", "admm").set_params(solver__tol=1e-8, solver__max_iter=9999)
    assert clone(clf).get_params()["solver__tol"] == 1e-8
    assert clf.fit(X, LABELS).solve(Y).gap.max() <= 1e-8 < sf.solvers.resolve_solver("admm").tol
    assert clf.set_params(solver="SCS", solver__max_iters=2).solver.options == {"max_iters": 2}
    with pytest.raises(sf.InputError, match="no option 'tool'"):
        sf.Classifier().set_params(solver__tool=1)


def test_sparse_input_is_refused_with_advice():
    with pytest.raises(sf.InputError, match="sparse.*toarray"):
        sf.Classifier().fit(scipy.sparse.csr_array(X), LABELS)


class Plain(sf.Classifier):
    pass


class Contrary(sf.Classifier):
    def predict(self, X):
        return (super().predict(X) + 1) % 5


def test_a_subclass_works_in_experiments():
    table = sf.evaluate([Plain("lasso"), Contrary("lasso")], (X, LABELS), features="eigenfaces:12")
    assert table.accuracy[0] > 90 > 10 > table.accuracy[1] and set(table.solver) == {"active_set"}
    compared = sf.compare_solvers(["active_set"], (X, LABELS), Plain("lasso"), n_queries=2)
    assert list(compared.status) == ["optimal"]


def test_an_exact_loss_gets_fewer_features_than_atoms_by_default():
    faces = sf.synthetic_faces(6, 10, (16, 14))
    table = sf.evaluate(["src", "lasso"], faces, features="auto")
    assert list(table.dimension) == [10, 30]


def test_the_solver_that_ran_is_reported():
    assert sf.Classifier("ridge", "homotopy").fit(X, LABELS).solve(Y).solver == "direct"


def test_printing_needs_no_unicode():
    clf, stream = sf.Classifier().fit(X, LABELS), io.TextIOWrapper(io.BytesIO(), "cp1252")
    with contextlib.redirect_stdout(stream):
        print(clf.solve(Y), clf.model_, sf.L1(), sf.Gallery(sf.L1()), flush=True)
    text = stream.buffer.getvalue().decode("cp1252")
    assert "gap <= " in text and "Gallery(||v||_1)" in text and "\\" not in text


def test_a_stage_knows_the_named_models_in_a_fresh_process():
    program = "import sparsefr as sf; print(len(sf.Refit('lasso', 'ridge').models))"
    assert subprocess.check_output([sys.executable, "-c", program], text=True).strip() == "2"


def test_options_of_cvxpy_itself_are_accepted():
    options = {"highs_options": {"solver": "simplex"}, "canon_backend": "SCIPY"}
    solution = sf.Classifier("src", sf.solvers.Cvxpy("HIGHS", **options)).fit(X, LABELS).solve(Y[0])
    assert np.all(solution.certified)


def test_a_failure_inside_cvxpy_is_a_status(monkeypatch):
    def broken(*_):
        raise ValueError("no dual values")

    monkeypatch.setattr("cvxpy.reductions.solvers.solving_chain.SolvingChain.invert", broken)
    solution = sf.Classifier("lasso", "SCS").fit(X, LABELS).solve(Y[0])
    assert solution.status[0] == "error" and "no dual values" in solution.stats[0]["message"]
