"""Classifier and solve: from arrays to batches of scaled queries, and back to labels."""

from .. import models  # noqa: F401  (importing them registers their names)
