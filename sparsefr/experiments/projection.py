"""Features that are fitted once, on training samples alone, and serve several estimators."""

from typing import Any, NamedTuple, Self

import numpy as np
from sklearn.base import clone

from ..errors import SolverError
from ..estimator.classifier import Classifier
from ..features.projections import output_shape
from ..validation import as_finite_rows


class Projection:
    """A fitted transformer and the gallery's features. With no transformer, the samples."""

    def __init__(self, features: Any, samples: np.ndarray, labels: np.ndarray) -> None:
        self.transformer, self.labels, self.gallery = clone(features, safe=False), labels, samples
        if features is not None:
            found = self.transformer.fit_transform(samples, labels)
            self.gallery = as_finite_rows(found, "the features")
        self.output_shape_ = output_shape(self.transformer)

    def transform(self, rows: np.ndarray) -> np.ndarray:
        if self.transformer is None:
            return rows
        return as_finite_rows(self.transformer.transform(rows), "the features")

    def fitted(self, estimator: Any, rows: Any = slice(None)) -> Any:
        """A copy of the estimator, fitted on the gallery's features, or on these rows of them."""
        estimator = clone(estimator, safe=False)
        if type(estimator) is Classifier and self.transformer is not None:
            estimator.set_params(features=_ForOutsideAtoms(self), image_shape=None)
        estimator.fit(self.gallery[rows].copy(), self.labels[rows].copy())  # some fit in place
        return estimator


class _ForOutsideAtoms:
    """The `features` of a Classifier that is fitted on features, but has raw outside atoms."""

    def __init__(self, projection: Projection) -> None:
        self.transform, self.output_shape_ = projection.transform, projection.output_shape_

    def __sklearn_clone__(self) -> Self:
        return self

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        return {}

    def fit_transform(self, features: np.ndarray, labels: np.ndarray) -> np.ndarray:
        return features


class Labelling(NamedTuple):
    predictions: np.ndarray
    solved: np.ndarray
    solver: str = ""


def label_queries(estimator: Any, queries: np.ndarray) -> Labelling:
    """What an estimator from `Projection.fitted` makes of queries that are features already."""
    if type(estimator) is Classifier:
        chunks = estimator.fitted_.run(
            queries, lambda s: (s.predictions, s.status == "optimal", [s.solver]), 1, raw=False
        )
        predictions, solved, names = map(np.concatenate, zip(*chunks, strict=True))
        return Labelling(predictions, solved, " + ".join(names))
    try:
        predictions = np.ravel(estimator.predict(queries.copy()))
    except SolverError as error:
        if error.predictions is None:
            raise
        return Labelling(error.predictions, np.asarray(error.status) == "optimal")
    return Labelling(predictions, np.ones(len(queries), dtype=bool))
