"""The bare calls of the peers, which the headline ratios time, and what benchmarks share."""

import functools
import os
import time
from pathlib import Path

import cvxpy as cp
import numpy as np
import spams

import sparsefr as sf

ADAPTED = ("celer", "skglm", "sklearn")
FILES = {
    "Yale B": "CroppedYale.zip",
    "ORL": "att_faces.zip",
    "USPS": "USPS.mat",
    "COIL-20": "COIL20.mat",
}


def folder():
    return Path(os.environ["SPARSEFR_DATA"])


@functools.cache
def split(name):
    """Training features, their labels and test features: 300 eigenfaces, or USPS's pixels."""
    data = sf.load(folder() / FILES[name])
    train, test = data.split or next(sf.PerClassSplit(1).split(data.data, data.target))
    X, Y = data.data[train].astype(float), data.data[test].astype(float)
    if X.shape[1] > 300:
        features = sf.Eigenfaces(300)
        X, Y = features.fit_transform(X), features.transform(Y)
    return X, data.target[train], Y


def unit(rows):
    return rows / np.linalg.norm(rows, axis=1, keepdims=True)


def with_variations(X, labels):
    means = {label: X[labels == label].mean(axis=0) for label in set(labels)}
    return unit(np.vstack([X, X - [means[label] for label in labels]]))


def timed(action, budget=2.0, warm_up=False):
    """The least processor time of the runs that fit in the budget, and the result."""
    times = []
    if warm_up:
        action()
    while sum(times) < budget and len(times) < 25:
        started = time.process_time()
        result = action()
        times.append(time.process_time() - started)
    return min(times), result


def lasso_gap(atoms, queries, codes, lam):
    """The worst relative duality gap, computed with no help from sparsefr."""
    r = queries - codes @ atoms
    primal = (r * r).sum(axis=1) / 2 + lam * np.abs(codes).sum(axis=1)
    u = r / np.maximum(1, np.abs(r @ atoms.T).max(axis=1) / lam)[:, None]
    return np.max(1 - ((u * queries).sum(axis=1) - (u * u).sum(axis=1) / 2) / primal)


def spams_lasso(atoms, queries, lam):
    """A sparse matrix with a query a column."""
    return spams.lasso(queries.T, D=atoms.T, lambda1=lam, mode=spams.PENALTY, numThreads=1)


def spams_with_gram(atoms, gram, query, lam):
    correlations = np.asfortranarray(atoms @ query.T)
    return spams.lasso(query.T, Q=gram, q=correlations, lambda1=lam, numThreads=1)


def numpy_refit(atoms, labels, queries, screened, lam=0.001):
    """The labels of SR+RLS from the codes of its screen, by the smaller system for each query."""
    classes, numbers = np.unique(labels, return_inverse=True)
    gram, members, found = atoms @ atoms.T, np.eye(len(classes))[numbers], []
    for y, code in zip(queries, screened, strict=True):
        kept = np.flatnonzero(np.isin(numbers, numbers[code != 0]))
        T = atoms[kept]
        if len(kept) <= len(y):
            a = np.linalg.solve(gram[np.ix_(kept, kept)] + lam * np.eye(len(kept)), T @ y)
        else:
            a = T @ np.linalg.solve(T.T @ T + lam * np.eye(len(y)), y)
        found.append(np.linalg.norm(y - (members[kept].T * a) @ T, axis=1).argmin())
    return classes[found]


def adapted(name, atoms, queries, lam):
    """Seconds a query and the codes, through sparsefr's adapter, which tightens the tolerance."""
    model = sf.Model(sf.Atoms(atoms, lam * sf.L1()))
    sf.solve(model, queries[:1], name)  # skglm compiles
    seconds, solution = timed(lambda: sf.solve(model, queries, name), budget=0.1)
    return (seconds - solution.setup_time) / len(queries), solution.coef["atoms"]


def by_hand(atoms, lam, solver, loss=lambda r: cp.sum_squares(r) / 2):
    """A function from a query to its code and objective, compiled ahead with y as a Parameter."""
    x, r = cp.Variable(len(atoms)), cp.Variable(atoms.shape[1])
    y = cp.Parameter(atoms.shape[1], value=atoms[0])
    problem = cp.Problem(cp.Minimize(loss(r) + lam * cp.norm1(x)), [atoms.T @ x + r == y])
    problem.get_problem_data(solver)

    def solve(query):
        y.value = query
        value = problem.solve(solver)
        return x.value, value

    return solve


def row(*cells, head=False):
    """Print a row of a Markdown table."""
    texts = [f"{cell:.3g}" if isinstance(cell, float) else str(cell) for cell in cells]
    print("\n" * head + "| " + " | ".join(texts) + " |", flush=True)
    if head:
        print("| --- " * len(cells) + "|")
