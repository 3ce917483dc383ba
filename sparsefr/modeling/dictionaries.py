"""Dictionaries: where the atoms of each part of a query come from."""

import warnings
from typing import Any

import numpy as np
import scipy.sparse

from ..errors import ModelError, Printable
from ..kernels.rows import largest
from ..validation import as_finite_rows, as_labels, as_source
from .context import Training, reads_pixels
from .elastic import Elastic
from .term import Term

Built = tuple[np.ndarray | None, np.ndarray | None]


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
    """D: atoms of your own, one a row. Without `labels`, all classes share them."""

    needs_training = False

    def __init__(
        self, rows: Any, penalty: Term | None = None, labels: Any = None, *, name: str | None = None
    ) -> None:
        super().__init__(penalty, name=name)
        self.rows = as_finite_rows(rows, "the atoms").copy()
        self.labels = None if labels is None else as_labels(labels, len(self.rows), "the atoms")

    def atoms(self, training: Training) -> Built:
        return training.transform(self.rows), self.labels
