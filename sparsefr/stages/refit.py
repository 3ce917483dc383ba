"""Refit: a second model on the classes that a first one used."""

from dataclasses import replace
from typing import Any

import numpy as np

from ..certificate.solution import Solution
from ..errors import ModelError
from ..modeling.context import Training
from .base import Solve, Stage, Step


class Refit(Stage):
    """Solve `screen`, keep each class that has a nonzero coefficient, and solve `refit` on those.

    The codes and the scores are the refit's, and the SCI and the confidence are the screen's. If
    the screen keeps no class, the refit gets them all.
    """

    titles = ("screen", "refit on the classes used")

    def __init__(self, screen: Any, refit: Any) -> None:
        super().__init__(screen, refit)
        self.screen, self.refit = self.models

    def steps(self, training: Training) -> list[Step]:
        return [
            Step(self.screen, name="Screen"),
            Step(self.refit, changes=["classes"], name="Refit"),
        ]

    def run(self, solve: Solve, queries: np.ndarray) -> Solution:
        screened = solve(0, queries)
        used = screened.classes_used
        if used is None:
            raise ModelError("A screen needs atoms with labels, such as those of Gallery.")
        refitted = solve(1, queries, classes=used | ~used.any(axis=1, keepdims=True))
        return replace(refitted, sci=screened.sci, confidence=screened.confidence)
