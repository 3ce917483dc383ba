"""Classifier and solve: from arrays to batches of scaled queries, and back to labels."""
