"""A researcher's own file, which the tests name as `users_file.py:name`."""

import os
import time

import cvxpy as cp
import numpy as np
from sklearn.neighbors import KNeighborsClassifier

import sparsefr as sf


class Cubic(sf.Term):
    def expression(self, v):
        return cp.sum(cp.power(cp.abs(v), 3))


class Mirrored(sf.Dictionary):
    def atoms(self, training):
        pictures = training.samples.reshape(-1, *training.image_shape)
        return pictures[:, :, ::-1].reshape(len(pictures), -1), training.labels


def own_rule(parts):
    return sf.rules.residual(parts)


def mine(lam=0.005):
    print("declaring")  # must not reach a command's standard output
    return sf.Model(sf.Gallery(lam * sf.L1()), rule=own_rule)


def cubic():
    return sf.Model(sf.Gallery(0.001 * sf.L1()), loss=Cubic())


def denoising():
    return sf.Model(sf.Atoms(np.eye(4), 0.5 * sf.L1()))


def mirrored():
    return sf.Model(sf.Gallery(0.01 * sf.Quadratic()), Mirrored(0.01 * sf.Quadratic()))


def neighbor():
    return KNeighborsClassifier(1)


def few_features():
    return sf.Eigenfaces(5)


def buggy():
    return 1 / 0


def buggy_rule():
    return sf.Model(sf.Gallery(0.01 * sf.Quadratic()), rule=lambda parts: parts.nothing)


class Ridge(sf.Solver):
    """Solves the `ridge` model with its default weight."""

    def solve(self, model, queries, prepared):
        gram = model.atoms @ model.atoms.T + 0.001 * np.eye(len(model.atoms))
        return sf.Answer(np.linalg.solve(gram, model.atoms @ queries.T).T)


class Liar(sf.Solver):
    def solve(self, model, queries, prepared):
        codes = np.zeros((len(queries), len(model.atoms)))
        codes[:, 0] = 1
        return sf.Answer(codes, status="optimal")


class Raising(sf.Solver):
    def solve(self, model, queries, prepared):
        raise ZeroDivisionError("oops")


class Crashing(sf.Solver):
    def solve(self, model, queries, prepared):
        os._exit(1)


class Stuck(sf.Solver):
    def solve(self, model, queries, prepared):
        return sum(range(10**15))  # in C, and holding the GIL, as ECOS does


class SlowToStart(Ridge):
    def solve(self, model, queries, prepared):
        if not os.environ.get("SLOW_TO_START"):
            os.environ["SLOW_TO_START"] = "over"
            time.sleep(1)
        return super().solve(model, queries, prepared)
