"""Any transformer, fitted on a gallery once, so that several classifiers can share the result."""

from typing import Any

import numpy as np
from sklearn.base import clone

from ..data.pixels import Shape
from ..errors import InputError
from ..validation import as_finite_rows
from .projections import Features


class FittedFeatures:
    """A fitted copy of a transformer, or None, and the gallery's features in an array of their own.

    `image_shape` is that of the features, if they are pictures.
    """

    def __init__(self, features: Any, samples: Any, labels: Any, image_shape: Shape | None) -> None:
        self.transformer, self.image_shape = clone(features, safe=False), image_shape
        if features is None:
            self.gallery = np.array(samples, dtype=np.float64, order="C")
            return
        if not hasattr(features, "transform"):
            raise InputError(
                f"features must be a transformer, such as sf.Eigenfaces(): got {features!r}."
            )
        fitted = self.transformer
        settings = fitted.get_params() if hasattr(fitted, "get_params") else {}
        unset = [
            key for key, value in settings.items() if key.endswith("image_shape") and value is None
        ]
        if unset:
            fitted.set_params(**dict.fromkeys(unset, image_shape))
        # Outside transformers compute in the precision that they get. Ours need no wider copy.
        is_ours = any(isinstance(part, Features) for part in (fitted, *settings.values()))
        self.dtype = None if is_ours else np.float64
        given = np.asarray(samples, self.dtype)
        if hasattr(fitted, "fit_transform"):
            found = as_finite_rows(fitted.fit_transform(given, labels), "the features")
        else:
            fitted.fit(given, labels)
            found = self.transform(given)
        self.gallery = found.copy() if np.may_share_memory(found, samples) else found
        last = fitted.steps[-1][1] if hasattr(fitted, "steps") else fitted
        self.image_shape = getattr(last, "output_shape_", None)

    def transform(self, rows: np.ndarray) -> np.ndarray:
        if self.transformer is None:
            return rows
        return as_finite_rows(
            self.transformer.transform(np.asarray(rows, self.dtype)), "the features"
        )
