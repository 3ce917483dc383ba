"""Classification by sparse representation: declared models, swappable solvers, certificates."""

import sys
from typing import Any

import lazy_loader

# The public names are listed in __init__.pyi, and load on first use so that commands start quickly.
_load, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)


def __getattr__(name: str) -> Any:
    found = _load(name)
    if f"{__name__}.stages" in sys.modules:  # a stage may be given the name of a model
        _load("models")
    return found
