"""Dictionaries: where the atoms of each part of a query come from."""

import warnings
from typing import Any

import numpy as np
import scipy.linalg
import scipy.sparse

from ..errors import ModelError, Printable
from ..kernels.rows import largest, unit_rows
from ..validation import as_labels, as_source
from .context import InFeatures, Training, reads_pixels
from .elastic import Elastic
from .operators import as_atoms
from .term import Term

Built = tuple[Any, np.ndarray | None]


class Dictionary(Printable):
    """A set of atoms, with the penalty on their code. A subclass writes `atoms`."""

    name = ""  # of the code; by default the class's name in lower case
    symbols = ("D", "x")  # the matrix and the code, in formulas
    needs_training = True

    def __init__(self, penalty: Term | None = None, *, name: str | None = None) -> None:
        if not isinstance(penalty, Term | None):
            raise ModelError(
                f"The penalty of {type(self).__name__} must be a term, such as 0.005 * sf.L1(), "
                f"not {penalty!r}."
            )
        self.penalty = Elastic() if penalty is None else penalty
        self.name = name or self.name or type(self).__name__.lower()

    def atoms(self, training: Training) -> Built:
        """The atoms as rows, and their labels, or None if all classes share them."""
        raise ModelError(f"{type(self).__name__} must define atoms(self, training).")

    @property
    def needs_pixels(self) -> bool:
        """Whether samples must be pictures. By default, whether `atoms` asks for their shape."""
        return reads_pixels(self.atoms)

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.penalty!r})"


class Gallery(Dictionary):
    """T: the training samples, each with its label."""

    symbols = ("T", "a")

    def atoms(self, training: Training) -> Built:
        return training.samples, training.labels


def class_means(samples: np.ndarray, labels: np.ndarray) -> tuple[np.ndarray, ...]:
    """The mean of each class, the classes, and each sample's class number."""
    classes, numbers, counts = np.unique(labels, return_inverse=True, return_counts=True)
    members = scipy.sparse.csr_array((1 / counts[numbers], (numbers, np.arange(len(numbers)))))
    return members @ samples, classes, numbers


class Centroids(Dictionary):
    """P: the mean of each class (Deng, Hu and Guo 2013)."""

    symbols = ("P", "p")

    def atoms(self, training: Training) -> Built:
        means, classes, _ = class_means(training.samples, training.labels)
        return means, classes


class Subspaces(Dictionary):
    """U: an orthonormal basis of each class's span, so that ‖u_c‖₂ is the length of its part."""

    symbols = ("U", "u")

    def atoms(self, training: Training) -> Built:
        samples, classes = unit_rows(training.samples), training.classes
        bases = [scipy.linalg.orth(samples[training.labels == label].T).T for label in classes]
        return np.vstack(bases), np.repeat(classes, [len(basis) for basis in bases])


class Variations(Dictionary):
    """V: each sample minus its class mean, shared by all classes (Deng, Hu and Guo 2012).

    `source=(X, labels)` takes the variations from other people instead of the gallery.
    """

    symbols = ("V", "b")

    def __init__(
        self, penalty: Term | None = None, source: Any = None, *, name: str | None = None
    ) -> None:
        super().__init__(penalty, name=name)
        self.source = as_source(source, "Variations")

    def atoms(self, training: Training) -> Built:
        samples, labels = training.samples, training.labels
        if self.source is not None:
            samples, labels = training.transform(self.source[0]), self.source[1]
        means, _, numbers = class_means(samples, labels)
        variations = means[numbers]
        np.subtract(samples, variations, out=variations)
        # Identical samples leave rounding noise, which must not be scaled up to unit length.
        variations[largest(variations) <= 1e-11 * largest(samples)] = 0
        if not variations.any():
            warnings.warn(
                "Every variation is zero, as no class has two different samples. "
                "Pass Variations(source=(X, labels)) to take them from other people.",
                stacklevel=2,
            )
        return variations, None


class Identity(Dictionary):
    """I: one atom for each pixel, whose code is the occlusion. It is never stored as a matrix."""

    symbols = ("", "e")
    needs_pixels = True
    needs_training = False

    def atoms(self, training: Training) -> Built:
        return None, None


class Atoms(Dictionary):
    """D: atoms of your own, one a row. Without `labels`, all classes share them.

    `rows` is an array, a SciPy sparse array or a LinearOperator. The last two are never made dense,
    and so cannot pass through features. `transformed=True` says that they are features already.
    """

    needs_training = False

    def __init__(
        self,
        rows: Any,
        penalty: Term | None = None,
        labels: Any = None,
        *,
        transformed: bool = False,
        name: str | None = None,
    ) -> None:
        super().__init__(penalty, name=name)
        self.rows = as_atoms(rows, "the atoms")
        self.rows = self.rows.copy() if isinstance(self.rows, np.ndarray) else self.rows
        count, self.transformed = self.rows.shape[0], transformed
        self.labels = None if labels is None else as_labels(labels, count, "the atoms")

    def atoms(self, training: Training) -> Built:
        def transform(rows: np.ndarray) -> np.ndarray:
            return training.transform(InFeatures(rows) if self.transformed else rows)

        if isinstance(self.rows, np.ndarray):
            return transform(self.rows), self.labels
        probe = np.random.default_rng(0).random((1, self.rows.shape[1]))
        if not np.array_equal(transform(probe), probe):
            raise ModelError(
                "Sparse or matrix-free atoms cannot pass through features, a mask, Vote or Whiten. "
                "If they are features already, pass transformed=True. Otherwise pass an array."
            )
        return self.rows, self.labels
