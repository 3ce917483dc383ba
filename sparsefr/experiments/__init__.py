"""Experiments that give pandas tables, and the files and plots of those tables."""

import importlib
from typing import Any

# Imported on first use, as matplotlib is slow to load. lazy_loader cannot reach other packages.
_MODULES = {
    "compare_solvers": ".comparison",
    "evaluate": ".evaluation",
    "identify": ".identification",
    "plot_convergence": "..plots.charts",
    "plot_gap": "..plots.charts",
    "plot_profile": "..plots.charts",
    "plot_scaling": "..plots.charts",
    "plot_sweep": "..plots.charts",
    "reproduce": ".reproduction",
    "save_table": "..data.results",
    "summarize": "..data.results",
    "summarize_solvers": ".measuring",
}
__all__ = list(_MODULES)


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(_MODULES[name], __name__), name)


def __dir__() -> list[str]:
    return __all__
