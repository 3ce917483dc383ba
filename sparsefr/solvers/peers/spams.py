"""spams: the LARS of SPAMS (Mairal, Bach, Ponce and Sapiro 2010)."""

from dataclasses import dataclass

import numpy as np

from ...certificate.answer import Answer
from ...modeling.problem import Problem
from .base import ElasticNet, Peer


@dataclass(frozen=True)
class Spams(Peer):
    """`spams.lasso` on one thread. It follows the path to its end, and has no tolerance to set."""

    name, package = "spams", "spams-bin"
    takes_gram = True

    def solve(self, problem: Problem, queries: np.ndarray, prepared: ElasticNet) -> Answer:
        import spams

        net, Y = prepared, queries.T.copy(order="F")
        settings = {"lambda1": net.l1, "lambda2": net.l2, "pos": net.nonnegative, "numThreads": 1}
        # Its own limit on the path, four steps an atom, can end it early.
        steps = 50 * min(net.D.shape)
        given = {"D": net.D} if net.gram is None else {"Q": net.gram.T, "q": (queries @ net.D).T}
        codes = spams.lasso(Y, **given, mode=spams.PENALTY, max_length_path=steps, **settings)
        return Answer(codes.T.toarray() * net.scale, exact_zeros=True)
