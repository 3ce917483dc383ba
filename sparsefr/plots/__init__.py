"""Plots of codes, residuals, pictures and curves.

Each function draws on the axes that it is given, or on a new pyplot figure, and returns the axes.
Labels and titles are shown as they are written, never as formulas.
"""

from .panels import COLORS, coefficients, parts, path, pictures, residuals, robustness, roc, scores

__all__ = [
    "COLORS",
    "coefficients",
    "parts",
    "path",
    "pictures",
    "residuals",
    "robustness",
    "roc",
    "scores",
]
