"""Transformers from samples to features."""
