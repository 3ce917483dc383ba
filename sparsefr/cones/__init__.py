"""Cone programs as plain arrays, and two methods that solve them. Knows nothing of models."""
