"""Small copies of a gallery's pictures, through which any features can be seen as a picture."""

from functools import cached_property
from typing import Any

import numpy as np
import scipy.linalg

from ..data.pixels import Shape
from ..kernels.rows import unit_rows

_LONGEST_SIDE = 64
_MOST_EXAMPLES = 2000
_RIDGE = 1e-3


class Thumbnails:
    """The gallery's pictures, with every few pixels kept, beside their `features`."""

    def __init__(self, samples: np.ndarray, image_shape: Shape, features: np.ndarray) -> None:
        self._full_shape, self._step = image_shape, -(-max(image_shape) // _LONGEST_SIDE)
        self.shape = -(-image_shape[0] // self._step), -(-image_shape[1] // self._step)
        self.rows, self._features = self.shrink(samples), features

    def shrink(self, rows: np.ndarray) -> np.ndarray:
        """Thumbnails of full pictures, a row each."""
        kept = rows.reshape(-1, *self._full_shape)[:, :: self._step, :: self._step]
        return kept.copy().reshape(len(kept), -1)

    def decode(self, features: np.ndarray) -> np.ndarray:
        """The pictures that a ridge regression on the gallery gives for these rows of features.

        Pictures and features count at unit length. The map is linear, so parts still add up.
        """
        examples, factor, pictures = self._regression
        return scipy.linalg.cho_solve(factor, examples @ features.T).T @ pictures

    @cached_property
    def _regression(self) -> tuple[np.ndarray, Any, np.ndarray]:
        chosen = np.random.default_rng(0).permutation(len(self.rows))[:_MOST_EXAMPLES]
        examples = unit_rows(self._features[chosen])
        factor = scipy.linalg.cho_factor(examples @ examples.T + _RIDGE * np.eye(len(chosen)))
        return examples, factor, unit_rows(self.rows[chosen].astype(float))
