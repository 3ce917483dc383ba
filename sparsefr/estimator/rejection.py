"""Telling strangers from the people in the gallery by the SCI of their codes."""

import warnings
from dataclasses import replace
from numbers import Real

import numpy as np

from ..errors import InputError, ModelError
from .batches import Fitted

FOLDS = 10
MOST_QUERIES = 2000


def stranger_scis(fitted: Fitted, n_jobs: int | None = None) -> np.ndarray:
    """The SCI of gallery samples, each against a gallery that lacks its whole class."""
    training = fitted.plan.training
    if len(training.classes) < 3:
        raise InputError(
            "Calibrating a threshold needs 3 or more classes, as each in turn plays the stranger. "
            f"The gallery has {len(training.classes)}."
        )
    folds = np.searchsorted(training.classes, training.labels) % FOLDS
    asked = np.random.default_rng(0).permutation(len(folds)) < MOST_QUERIES
    scis = []
    for fold in np.unique(folds[asked]):
        known = folds != fold
        rest = replace(training, samples=training.samples[known], labels=training.labels[known])
        strangers = training.samples[asked & ~known]
        try:
            others = fitted.on(rest)
        except ModelError as error:
            raise ModelError(
                "Calibrating a threshold fits the model to parts of the gallery, so it cannot hold "
                f"weights, groups or labelled Atoms that presume the whole: {error}"
            ) from error
        scis += others.run(strangers, lambda solution: solution.sci, n_jobs, raw=False)
    return np.concatenate(scis)


def threshold(scis: np.ndarray, false_accept: float) -> float:
    """The value that a new stranger's SCI passes with a probability of at most `false_accept`."""
    place = int(np.ceil((len(scis) + 1) * (1 - false_accept) - 1e-9))
    if place > len(scis):
        warnings.warn(
            f"With {len(scis)} samples, the lowest false-accept rate that can be calibrated is "
            f"{1 / (len(scis) + 1):.2g}. The threshold is for that rate.",
            stacklevel=3,
        )
    return float(np.sort(scis)[min(max(place, 1), len(scis)) - 1])


def require_rate(false_accept: float) -> None:
    if not isinstance(false_accept, Real) or not 0 < false_accept < 1:
        raise InputError(
            f"A false-accept rate lies between 0 and 1, such as 0.05: got {false_accept!r}."
        )
